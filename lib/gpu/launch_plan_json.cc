// Prints a launch plan as JSON, one buffer, kernel or launch to a line.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "hlo/eval/physical.h"
#include "hlo/gpu/launch_plan.h"
#include "hlo/gpu/plan_time.h"
#include "hlo/text/printer.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo::gpu {
namespace {

std::string Quote(std::string_view text) {
  std::string quoted;
  llvm::raw_string_ostream(quoted) << llvm::json::Value(
      llvm::json::isUTF8(text) ? std::string(text) : llvm::json::fixUTF8(text));
  return quoted;
}

template <typename Range, typename Print>
std::string ArrayOf(const Range& items, Print print) {
  std::string text = "[";
  for (const auto& item : items) {
    if (text.size() > 1) text += ", ";
    text += print(item);
  }
  return text + "]";
}

std::string Numbers(std::span<const int64_t> numbers) { return "[" + Join(numbers) + "]"; }

std::string StepField(int64_t step) { return step == 0 ? "" : Format(R"(, "step": {})", step); }

std::string SliceFields(const Slice& slice) {
  return Format(R"("buffer": {}, "offset": {}, "bytes": {}{})", slice.allocation, slice.offset,
                slice.size, StepField(slice.step));
}

std::string SliceJson(const Slice& slice) { return "{" + SliceFields(slice) + "}"; }

std::string SwapJson(const Swap& swap) {
  return Format("[{}, {}]", SliceJson(swap.first), SliceJson(swap.second));
}

std::string ShapeFields(Shape shape) {
  std::string fields = Format(R"("type": "{}", "dimensions": {}, "minor_to_major": {})",
                              shape.element_type(), Numbers(shape.dimensions().ToVector()),
                              Numbers(shape.layout().minor_to_major.ToVector()));
  if (const int64_t bits = shape.layout().element_bits()) {
    fields += Format(R"(, "element_bits": {})", bits);
  }
  return fields;
}

std::string ArrayJson(const DeviceArray& array) {
  if (!array.slice) return Format(R"({{"type": "{}"}})", array.shape.element_type());
  return Format("{{{}, {}{}}}", ShapeFields(array.shape), SliceFields(array.slice),
                array.sizes ? R"(, "sizes": )" + SliceJson(array.sizes) : "");
}

std::string ConstantFields(const Allocation& allocation) {
  const Literal value = ValueOf(allocation);
  std::string fields =
      Format(R"("name": {}, {}, )", Quote(allocation.constant->name()), ShapeFields(value.shape()));
  if (!value.is_known()) return fields + R"("supplied_by_caller": true)";
  std::vector<std::byte> bytes(value.shape().byte_size());
  StorePhysical(value, value.shape(), bytes);
  const std::string_view data(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return fields + Format(R"("data": "{}")", llvm::encodeBase64(data));
}

std::string BufferJson(const Allocation& allocation) {
  constexpr std::string_view kKinds[] = {"parameter", "output", "constant", "temp"};
  std::string text = Format(R"({{"kind": "{}", "bytes": {})",
                            kKinds[std::to_underlying(allocation.kind)], allocation.size);
  if (allocation.kind == Allocation::Kind::kParameter) {
    text += Format(R"(, "parameter": {}, "leaf": {}, "overwritten": {})", allocation.parameter,
                   allocation.parameter_leaf, allocation.output_leaf >= 0);
  } else if (allocation.kind == Allocation::Kind::kConstant) {
    text += ", " + ConstantFields(allocation);
  }
  return text + "}";
}

std::string KernelJson(const KernelInfo& kernel) {
  std::string text =
      Format(R"({{"name": {}, "threads": {}, "static_shared_bytes": {}, "parameters": {})",
             Quote(kernel.name), kernel.threads, kernel.shared_bytes, kernel.parameter_count);
  if (kernel.dynamic_shared_bytes > 0) {
    text += Format(R"(, "dynamic_shared_bytes": {})", kernel.dynamic_shared_bytes);
  }
  return text + (kernel.is_cooperative ? R"(, "cooperative": true})" : "}");
}

std::string MatrixJson(const Matrix& matrix) {
  return Format(
      R"({{"type": "{}", "rows": {}, "columns": {}, "leading_dimension": {}, "batch_stride": {}}})",
      matrix.type, matrix.rows, matrix.columns, matrix.leading_dimension, matrix.batch_stride);
}

std::string DescriptorFields(const MatmulCall& call) {
  constexpr std::string_view kEpilogues[4][2] = {{"none", "bias"},
                                                 {"relu", "relu_bias"},
                                                 {"gelu", "gelu_bias"},
                                                 {"gelu_aux", "gelu_aux_bias"}};
  return Format(
      R"("library": "cublaslt", "op": "matmul", "a": {}, "b": {}, "d": {}, "batch_count": {}, )"
      R"("transpose_a": {}, "transpose_b": {}, "alpha": {}, "beta": {}, "epilogue": "{}", )"
      R"("compute_type": "{}", "allow_tf32": {})",
      MatrixJson(call.a), MatrixJson(call.b), MatrixJson(call.d), call.batch_count,
      call.transpose_a, call.transpose_b, call.alpha, call.has_c ? 1 : 0,
      kEpilogues[std::to_underlying(call.activation) + int{call.has_aux}][call.has_bias],
      AccumulatorOf(call.a.type), call.allow_tf32);
}

std::string TensorJson(const Tensor& tensor) {
  return Format(R"({{"sizes": {}, "strides": {}}})", Numbers(tensor.sizes),
                Numbers(tensor.strides));
}

std::string DescriptorFields(const ConvolutionCall& call) {
  constexpr std::string_view kModes[] = {"forward", "backward_data", "backward_filter"};
  return Format(
      R"("library": "cudnn", "op": "convolution_{}", "type": "{}", "x": {}, "w": {}, "y": {}, )"
      R"("padding": {}, "strides": {}, "dilations": {}, "groups": {}, "compute_type": "{}", )"
      R"("allow_tf32": {})",
      kModes[std::to_underlying(call.mode)], call.type, TensorJson(call.x), TensorJson(call.w),
      TensorJson(call.y), Numbers(call.padding), Numbers(call.strides), Numbers(call.dilations),
      call.groups, AccumulatorOf(call.type), call.allow_tf32);
}

std::string DescriptorFields(const AttentionCall& call) {
  std::string fields =
      Format(R"("library": "cudnn", "op": "attention_{}", "type": "{}", "scale": {}, "causal": {})",
             call.gradients ? "backward" : "forward", call.type, call.scale,
             call.mask == AttentionCall::Mask::kCausal);
  const auto add = [&](std::string_view key, const Tensor& tensor) {
    fields += Format(R"(, "{}": {{"sizes": {}, "strides": {}, "offset": {}}})", key,
                     Numbers(tensor.sizes), Numbers(tensor.strides), tensor.offset);
  };
  add("q", call.q);
  add("k", call.k);
  add("v", call.v);
  if (call.bias) add("bias", *call.bias);
  add("o", call.o);
  if (!call.gradients) return fields;
  add("do", call.gradients->o);
  add("dq", call.gradients->q);
  add("dk", call.gradients->k);
  add("dv", call.gradients->v);
  return fields;
}

std::string DescriptorFields(const FftCall& call) {
  constexpr std::string_view kTypes[] = {"fft", "ifft", "rfft", "irfft"};
  return Format(R"("library": "cufft", "op": "{}", "type": "{}", "lengths": {}, "batch_count": {})",
                kTypes[std::to_underlying(call.type)], call.is_double ? "f64" : "f32",
                Numbers(call.lengths), call.batch_count);
}

std::string Microseconds(double seconds) { return Format("{:.6g}", seconds * 1e6); }

// The last keys of a thunk.
std::string EstimateFields(const ThunkCost& cost) {
  return Format(R"(, "estimated_bytes": {:.6g}, "estimated_flops": {:.6g}, "estimated_us": {}}})",
                cost.work.bytes, cost.work.flops, Microseconds(cost.seconds));
}

class PlanPrinter {
 public:
  PlanPrinter(const LaunchPlan& plan, llvm::raw_ostream& out)
      : plan_(plan), time_(plan), out_(out) {}

  void Print() {
    out_ << Format("{{\n  \"version\": {},\n  \"module\": {},\n  \"arch\": \"sm_{}\",\n",
                   VersionOf(plan_), Quote(plan_.module->header().name), plan_.sm);
    out_ << Format("  \"temp_bytes\": {},\n", plan_.allocations.back().size);
    out_ << Format("  \"estimated_us\": {},\n", Microseconds(time_.total().seconds));
    PrintList("buffers", plan_.allocations, BufferJson);
    PrintList("parameters", plan_.parameters, ArrayJson);
    PrintList("results", plan_.results, ArrayJson);
    PrintList("kernels", plan_.kernels, KernelJson);
    out_ << R"(  "thunks": [)";
    for (open_.push_back({.sequence = 0, .after = "\n}\n"}); !open_.empty();) PrintNext();
  }

 private:
  // A list of thunks whose opening bracket has been printed, or will have been once it is on top.
  struct OpenList {
    SequenceId sequence = 0;
    std::string after;  // Follows its closing bracket.
    int64_t depth = 1;
    size_t position = 0;
  };

  template <typename Item>
  void PrintList(std::string_view key, const std::vector<Item>& items,
                 std::string (*print)(const Item&)) {
    out_ << Format("  \"{}\": [", key);
    for (const Item& item : items) {
      out_ << (&item == items.data() ? "\n    " : ",\n    ") << print(item);
    }
    out_ << (items.empty() ? "],\n" : "\n  ],\n");
  }

  // The cap keeps the text linear in the depth of the loops.
  void StartLine(int64_t depth) { (out_ << "\n").indent(2 * std::min<int64_t>(depth, 16)); }

  void PrintNext() {
    OpenList& list = open_.back();
    const std::vector<Thunk>& thunks = plan_.sequences[list.sequence];
    depth_ = list.depth;
    if (list.position == thunks.size()) {
      if (!thunks.empty()) StartLine(depth_);
      out_ << "]" << list.after;
      open_.pop_back();
      return;
    }
    if (list.position > 0) out_ << ",";
    StartLine(depth_ + 1);
    ending_ = EstimateFields(time_.Of(list.sequence, list.position));
    const Thunk& thunk = thunks[list.position++];
    instruction_ = thunk.instruction;
    std::visit([this](const auto& action) { PrintThunk(action); }, thunk.action);
    if (SequencesOf(thunk).empty()) out_ << ending_;
  }

  void Open(SequenceId sequence, std::string after) {
    open_.push_back({.sequence = sequence, .after = std::move(after), .depth = depth_ + 1});
  }

  void Start(std::string_view kind) {
    out_ << Format(R"({{"kind": "{}", "name": {}, )", kind, Quote(instruction_->name()));
  }

  void PrintThunk(const KernelThunk& thunk) {
    const auto argument_json = [](const KernelThunk::Argument& argument) {
      if (const auto* slice = std::get_if<Slice>(&argument)) return SliceJson(*slice);
      const auto [first, step] = std::get<Progression>(argument);
      return Format(R"({{"value": {}{}}})", first, StepField(step));
    };
    const KernelInfo& kernel = plan_.kernels[thunk.kernel];
    Start("kernel");
    out_ << Format(R"("kernel": {}, "grid": [{}, 1, 1], "block": [{}, 1, 1], "arguments": {})",
                   Quote(kernel.name), thunk.blocks, kernel.threads,
                   ArrayOf(thunk.arguments, argument_json));
  }

  void PrintThunk(const LibraryThunk& thunk) {
    Start("library");
    out_ << std::visit([](const auto& call) { return DescriptorFields(call); }, thunk.descriptor)
         << Format(R"(, "operands": {}, "result": {})", ArrayOf(thunk.operands, SliceJson),
                   SliceJson(thunk.results[0]));
    if (thunk.results.size() == 1) return;
    out_ << R"(, "other_results": )" << ArrayOf(std::span(thunk.results).subspan(1), SliceJson);
  }

  void PrintThunk(const HostThunk& thunk) {
    const bool is_collective =
        instruction_->HasTrait(kCollective) ||
        instruction_->Is(Opcode::kAllGatherDone, Opcode::kAllReduceDone,
                         Opcode::kCollectivePermuteDone, Opcode::kReplicaId, Opcode::kPartitionId);
    Start(is_collective ? "collective" : "library");
    if (!is_collective) out_ << R"("library": "host", )";
    out_ << Format(R"("op": "{}", )", instruction_->opcode());
    if (instruction_->Is(Opcode::kCustomCall)) {
      out_ << Format(R"("target": {}, "backend_config": {}, )", Quote(thunk.target),
                     Quote(instruction_->backend_config()));
    } else if (instruction_->callees().size() == 1) {
      out_ << Format(R"("reduction": "{}", )", instruction_->callee()->root()->opcode());
    }
    out_ << Format(R"("hlo": {}, "operands": {}, "results": {})",
                   Quote(PrintInstruction(*instruction_)), ArrayOf(thunk.operands, ArrayJson),
                   ArrayOf(thunk.results, ArrayJson));
  }

  void PrintThunk(const CopyThunk& thunk) {
    Start("copy");
    out_ << Format(R"("source": {}, "destination": {})", SliceJson(thunk.source),
                   SliceJson(thunk.destination));
  }

  void PrintThunk(const MemsetThunk& thunk) {
    Start("memset");
    out_ << Format(R"("destination": {}, "value": {})", SliceJson(thunk.destination),
                   int{thunk.value});
  }

  void PrintThunk(const ForThunk& thunk) {
    Start("for");
    out_ << Format(R"("trip_count": {}, )", thunk.trip_count);
    if (!thunk.swaps.empty()) out_ << Format(R"("swaps": {}, )", ArrayOf(thunk.swaps, SwapJson));
    out_ << R"("body": [)";
    Open(thunk.body, ending_);
  }

  void PrintThunk(const WhileThunk& thunk) {
    Start("while");
    out_ << Format(R"("predicate": {}, "condition": [)", SliceJson(thunk.predicate));
    Open(thunk.body, ending_);
    Open(thunk.condition, R"(, "body": [)");
  }

  void PrintThunk(const ConditionalThunk& thunk) {
    Start("conditional");
    out_ << Format(R"("selector": {}, "branches": [[)", ArrayJson(thunk.selector));
    for (size_t index = thunk.branches.size(); index-- > 0;) {
      Open(thunk.branches[index], index + 1 == thunk.branches.size() ? "]" + ending_ : ", [");
    }
  }

  const LaunchPlan& plan_;
  PlanTime time_;
  llvm::raw_ostream& out_;
  std::vector<OpenList> open_;
  const Instruction* instruction_ = nullptr;
  std::string ending_;  // Of the thunk that is being printed.
  int64_t depth_ = 0;
};

}  // namespace

void PrintLaunchPlan(const LaunchPlan& plan, llvm::raw_ostream& out) {
  PlanPrinter(plan, out).Print();
}

}  // namespace hlo::gpu
