// Attention through cuDNN. It recognises these graphs, and runs each as a fused kernel.
#include <array>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "lib/runtime/cuda/cudnn_graph.h"
#include "lib/runtime/cuda/prepared_call.h"

namespace hlo::gpu {

#if HLO_HAS_CUDNN
namespace {

using cudnn::Value;

constexpr ElementType kF32 = ElementType::kF32;
constexpr int64_t kHead = 1;
constexpr int64_t kRow = 2;
constexpr int64_t kColumn = 3;

Tensor Transposed(Tensor tensor) {
  std::swap(tensor.sizes[kRow], tensor.sizes[kColumn]);
  std::swap(tensor.strides[kRow], tensor.strides[kColumn]);
  return tensor;
}

std::vector<int64_t> WithSize(std::vector<int64_t> sizes, int64_t dimension, int64_t size) {
  sizes[dimension] = size;
  return sizes;
}

class AttentionGraph {
 public:
  explicit AttentionGraph(const AttentionCall& call)
      : call_(call),
        score_sizes_(WithSize(call.q.sizes, kColumn, call.k.sizes[kRow])),
        row_sizes_(WithSize(call.q.sizes, kColumn, 1)),
        q_(NextOperand(call.type, call.q)),
        k_(NextOperand(call.type, Transposed(call.k))),
        v_(NextOperand(call.type, call.gradients ? Transposed(call.v) : call.v)),
        scale_(graph_.Constant(static_cast<float>(call.scale))) {
    if (call.bias) bias_ = NextOperand(call.type, *call.bias);
  }

  Prepared Build(AlgorithmChoice choice) && {
    call_.gradients ? AddBackward(*call_.gradients, choice) : AddForward();
    return std::move(graph_).Finish(
        {.choice = choice, .max_workspace_bytes = std::numeric_limits<int64_t>::max()});
  }

 private:
  Value NextOperand(ElementType type, const Tensor& tensor) {
    return graph_.Operand(operand_count_++, type, tensor);
  }

  Value Scores() {
    Value scores = graph_.Matmul(q_, k_, graph_.Virtual(kF32, score_sizes_));
    scores = graph_.Pointwise(CUDNN_POINTWISE_MUL, scores, scale_);
    return call_.bias ? graph_.Pointwise(CUDNN_POINTWISE_ADD, scores, bias_) : scores;
  }

  Value Causal(const Value& scores) {
    if (call_.mask != AttentionCall::Mask::kCausal) return scores;
    const Value is_kept = graph_.IndexIsAtLeast(scores, kRow, kColumn);
    return graph_.Select(is_kept, scores, graph_.Constant(-std::numeric_limits<float>::infinity()));
  }

  void AddForward() {
    const Value scores = Causal(Scores());
    const Value largest =
        graph_.Reduce(CUDNN_REDUCE_TENSOR_MAX, scores, graph_.Virtual(kF32, row_sizes_));
    const Value powers = graph_.Pointwise(CUDNN_POINTWISE_EXP,
                                          graph_.Pointwise(CUDNN_POINTWISE_SUB, scores, largest));
    const Value sum =
        graph_.Reduce(CUDNN_REDUCE_TENSOR_ADD, powers, graph_.Virtual(kF32, row_sizes_));
    const Value logarithm = graph_.Pointwise(CUDNN_POINTWISE_LOG, sum);
    graph_.Pointwise(CUDNN_POINTWISE_ADD, largest, logarithm,
                     graph_.Result(1, kF32, DenseTensor(row_sizes_)));
    const Value weights = graph_.Pointwise(CUDNN_POINTWISE_DIV, powers, sum,
                                           graph_.Virtual(call_.type, score_sizes_));
    graph_.Matmul(weights, v_, graph_.Result(0, call_.type, call_.o));
  }

  // result = x' y, summed over the heads that share one of the result.
  void AddKeyGradient(const Value& x, const Value& y, int64_t index, const Tensor& tensor) {
    const Value transposed = graph_.Reshape(x, graph_.Virtual(call_.type, Transposed(x.tensor)));
    const Value result = graph_.Result(index, call_.type, tensor);
    const std::vector<int64_t> by_head = WithSize(tensor.sizes, kHead, score_sizes_[kHead]);
    if (by_head == tensor.sizes) {
      graph_.Matmul(transposed, y, result);
      return;
    }
    graph_.Reduce(CUDNN_REDUCE_TENSOR_ADD,
                  graph_.Matmul(transposed, y, graph_.Virtual(call_.type, by_head)), result);
  }

  void AddBackward(const AttentionCall::Gradients& gradients, AlgorithmChoice choice) {
    const Value o = NextOperand(call_.type, call_.o);
    const Value stats = NextOperand(kF32, DenseTensor(row_sizes_));
    const Value d_o = NextOperand(call_.type, gradients.o);

    const Value products =
        graph_.Pointwise(CUDNN_POINTWISE_MUL, d_o, o, graph_.Virtual(kF32, call_.o.sizes));
    Value mean = graph_.Reduce(CUDNN_REDUCE_TENSOR_ADD, products, graph_.Virtual(kF32, row_sizes_));
    // The graph must have a place for dropout's factor.
    mean =
        graph_.Pointwise(CUDNN_POINTWISE_MUL, mean, graph_.Constant(1), graph_.Scratch(row_sizes_));

    const Value weights = graph_.Pointwise(
        CUDNN_POINTWISE_EXP, Causal(graph_.Pointwise(CUDNN_POINTWISE_SUB, Scores(), stats)));
    AddKeyGradient(weights, d_o, 2, gradients.v);

    Value d_scores = graph_.Matmul(d_o, v_, graph_.Virtual(kF32, score_sizes_));
    d_scores = graph_.Pointwise(CUDNN_POINTWISE_SUB, d_scores, mean);
    d_scores = graph_.Pointwise(CUDNN_POINTWISE_MUL, d_scores, weights);
    d_scores = graph_.Pointwise(CUDNN_POINTWISE_MUL, d_scores, scale_);
    AddKeyGradient(d_scores, q_, 1, gradients.k);

    const Value k = graph_.Reshape(k_, graph_.Virtual(call_.type, call_.k));
    const Value d_q = graph_.Result(0, call_.type, gradients.q);
    if (choice == AlgorithmChoice::kReproducible) {
      graph_.Matmul(d_scores, k, d_q);
      return;
    }
    // This form selects the engine that sums dq with atomics, which is faster and needs less
    // memory.
    graph_.Pointwise(CUDNN_POINTWISE_IDENTITY,
                     graph_.Matmul(d_scores, k, graph_.Scratch(call_.q.sizes)), {}, d_q);
  }

  const AttentionCall& call_;
  std::vector<int64_t> score_sizes_;
  std::vector<int64_t> row_sizes_;
  cudnn::Graph graph_;
  int64_t operand_count_ = 0;
  Value q_;
  Value k_;  // Transposed,
  Value v_;  // as this is in the backward graph.
  Value scale_;
  Value bias_;
};

// Older versions accept these graphs too, but NVIDIA's own front end refuses them or works around
// their faults.
absl::Status CheckVersion(const AttentionCall& call) {
  const bool has_ragged_keys = call.gradients && call.k.sizes[kRow] % 128 != 0;
  const std::array oldest = has_ragged_keys ? std::array{9, 15, 1} : std::array{9, 10, 2};
  HLO_ASSIGN_OR_RETURN(const std::array version, cudnn::LoadedVersion());
  if (version >= oldest) return absl::OkStatus();
  return Error("it needs cuDNN {}.{}.{} or later", oldest[0], oldest[1], oldest[2]);
}

}  // namespace

Prepared Prepare(const AttentionCall& call, AlgorithmChoice choice) {
  HLO_RETURN_IF_ERROR(CheckVersion(call));
  return AttentionGraph(call).Build(choice);
}

#else

Prepared Prepare(const AttentionCall&, AlgorithmChoice) {
  return BuiltWithout("the headers of cuDNN 9");
}

#endif

}  // namespace hlo::gpu
