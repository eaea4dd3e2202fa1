// This follows cuDNN rather than HLO, so that it checks the kernel that repairs the difference: a
// causal mask skips keys, a row without weight gives zeros, and the gradients trust o and stats.
#include "lib/runtime/simulator/attention_model.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "hlo/eval/array_ops.h"
#include "hlo/eval/physical.h"
#include "hlo/support/error.h"

namespace hlo::gpu {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

using Row = std::span<double>;

// The buffer of a tensor, as doubles.
class Array {
 public:
  Array() = default;
  Array(ElementType type, Tensor tensor, std::span<const std::byte> bytes)
      : shape_(Shape::Array(type, {std::ssize(bytes) / ByteWidth(type)})),
        tensor_(std::move(tensor)) {
    const Literal values = eval::Convert(LoadPhysical(shape_, bytes), ElementType::kF64);
    values_.assign_range(values.data<double>());
  }

  bool Fits() const {
    int64_t last = tensor_.offset;
    for (size_t i = 0; i < tensor_.sizes.size(); ++i)
      last += (tensor_.sizes[i] - 1) * tensor_.strides[i];
    return !shape_ || (tensor_.strides.back() == 1 && last < std::ssize(values_));
  }

  // Heads are counted as `heads` of them in all.
  Row At(int64_t batch, int64_t head, int64_t heads, int64_t position) {
    const std::vector<int64_t>& sizes = tensor_.sizes;
    const std::vector<int64_t>& strides = tensor_.strides;
    return Row(values_).subspan(tensor_.offset + batch % sizes[0] * strides[0] +
                                    head / (heads / sizes[1]) * strides[1] + position * strides[2],
                                sizes[3]);
  }

  // Leaves the rest of the buffer as it is, which may hold other results.
  void ForEachRow(absl::FunctionRef<void(Row)> visit) {
    const std::vector<int64_t>& sizes = tensor_.sizes;
    for (int64_t row = 0; row < sizes[0] * sizes[1] * sizes[2]; ++row) {
      visit(At(row / sizes[2] / sizes[1], row / sizes[2] % sizes[1], sizes[1], row % sizes[2]));
    }
  }

  void Store(std::span<std::byte> bytes) {
    Literal values = Literal::Uninitialized(shape_.WithElementType(ElementType::kF64));
    std::ranges::copy(values_, values.mutable_data<double>().begin());
    values = eval::Convert(values, shape_.element_type());
    const int64_t width = ByteWidth(shape_.element_type());
    ForEachRow([&](Row row) {
      const int64_t start = (row.data() - values_.data()) * width;
      std::ranges::copy(values.bytes().subspan(start, row.size() * width), bytes.begin() + start);
    });
  }

 private:
  Shape shape_;
  Tensor tensor_;
  std::vector<double> values_;
};

double Dot(Row a, Row b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

void AddMultiple(Row sums, double factor, Row row) {
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += factor * row[i];
}

class AttentionModel {
 public:
  AttentionModel(const AttentionCall& call, std::span<const std::span<const std::byte>> operands,
                 std::span<const std::span<std::byte>> results)
      : call_(call), results_(results) {
    const Tensor stats = DenseTensor({call.q.sizes[0], call.q.sizes[1], call.q.sizes[2], 1});
    auto operand = operands.begin();
    q_ = {call.type, call.q, *operand++};
    k_ = {call.type, call.k, *operand++};
    v_ = {call.type, call.v, *operand++};
    if (call.bias) bias_ = {call.type, *call.bias, *operand++};
    o_ = {call.type, call.o, call.gradients ? *operand++ : results[0]};
    stats_ = {ElementType::kF32, stats, call.gradients ? *operand++ : results[1]};
    outputs_ = {&o_, &stats_};
    if (!call.gradients) return;
    d_o_ = {call.type, call.gradients->o, *operand};
    d_q_ = {call.type, call.gradients->q, results[0]};
    d_k_ = {call.type, call.gradients->k, results[1]};
    d_v_ = {call.type, call.gradients->v, results[2]};
    outputs_ = {&d_q_, &d_k_, &d_v_};
  }

  absl::Status Run() {
    for (const Array* array : {&q_, &k_, &v_, &bias_, &o_, &stats_, &d_o_, &d_q_, &d_k_, &d_v_}) {
      if (!array->Fits())
        return Error("a tensor does not fit its buffer, or its depth is not minor");
    }
    for (Array* output : outputs_) output->ForEachRow([](Row row) { std::ranges::fill(row, 0); });
    for (batch_ = 0; batch_ < call_.q.sizes[0]; ++batch_) {
      for (head_ = 0; head_ < call_.q.sizes[1]; ++head_) {
        for (int64_t i = 0; i < call_.q.sizes[2]; ++i) call_.gradients ? Backward(i) : Forward(i);
      }
    }
    for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i]->Store(results_[i]);
    return absl::OkStatus();
  }

 private:
  Row At(Array& array, int64_t position) const {
    return array.At(batch_, head_, call_.q.sizes[1], position);
  }

  std::vector<double> Scores(int64_t i) {
    std::vector<double> scores(call_.mask == AttentionCall::Mask::kCausal ? i + 1
                                                                          : call_.k.sizes[2]);
    for (int64_t j = 0; j < std::ssize(scores); ++j) {
      scores[j] = static_cast<float>(call_.scale * Dot(At(q_, i), At(k_, j)) +
                                     (call_.bias ? At(bias_, i)[j] : 0));
    }
    return scores;
  }

  void Forward(int64_t i) {
    const std::vector<double> scores = Scores(i);
    double largest = -kInfinity;
    for (const double score : scores) largest = std::fmax(largest, score);
    if (largest == -kInfinity) largest = 0;
    double sum = 0;
    for (const double score : scores) sum += std::exp(score - largest);
    for (int64_t j = 0; j < std::ssize(scores); ++j) {
      AddMultiple(At(o_, i), sum == 0 ? 0 : std::exp(scores[j] - largest) / sum, At(v_, j));
    }
    At(stats_, i)[0] = largest + std::log(sum);
  }

  void Backward(int64_t i) {
    const std::vector<double> scores = Scores(i);
    const double mean = Dot(At(d_o_, i), At(o_, i));
    for (int64_t j = 0; j < std::ssize(scores); ++j) {
      const double weight = std::exp(scores[j] - At(stats_, i)[0]);
      const double gradient = call_.scale * weight * (Dot(At(d_o_, i), At(v_, j)) - mean);
      AddMultiple(At(d_q_, i), gradient, At(k_, j));
      AddMultiple(At(d_k_, j), gradient, At(q_, i));
      AddMultiple(At(d_v_, j), weight, At(d_o_, i));
    }
  }

  const AttentionCall& call_;
  std::span<const std::span<std::byte>> results_;
  Array q_, k_, v_, bias_, o_, stats_, d_o_, d_q_, d_k_, d_v_;
  std::vector<Array*> outputs_;
  int64_t batch_ = 0;
  int64_t head_ = 0;
};

}  // namespace

absl::Status Model(const AttentionCall& call, std::span<const std::span<const std::byte>> operands,
                   std::span<const std::span<std::byte>> results) {
  return AttentionModel(call, operands, results).Run();
}

}  // namespace hlo::gpu
