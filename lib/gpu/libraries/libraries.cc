// Hands large dots, convolutions and FFTs to NVIDIA's libraries.
//
//   t = transpose(w)                  b0 = bitcast(x)
//   d = dot(x, t)               =>    b1 = bitcast(w)
//   y = add(d, broadcast(bias))       f = fusion(b0, b1, bias), kind=kCustom,
//                                         backend_config={"library":"cublaslt"}
//                                     y = bitcast(f)
#include "lib/gpu/libraries/libraries.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "hlo/analysis/call_graph.h"
#include "hlo/gpu/trips.h"

namespace hlo::gpu {
namespace {

constexpr std::string_view kMarks[] = {R"({"library":"cublaslt"})", R"({"library":"cudnn"})",
                                       R"({"library":"cudnn-attention"})",
                                       R"({"library":"cufft"})"};
constexpr std::string_view kNames[] = {"cublaslt", "cudnn", "attention", "cufft"};

bool IsDenseArray(const Instruction* instruction) {
  const Shape shape = instruction->shape();
  return shape.is_array() && !shape.is_dynamic() && shape.element_count() > 0 &&
         !shape.layout().details;
}

Refusal Rewrite(Instruction* op, const LibraryRules& rules, Rewriter& rewriter) {
  if (!IsDenseArray(op) || !std::ranges::all_of(op->operands(), IsDenseArray)) {
    return "an array is empty, dynamic, packed or in another memory space";
  }
  if (op->has_control_edges()) return "it has control edges";
  if (op->Is(Opcode::kDot)) return RewriteDot(op, rules, rewriter);
  if (op->Is(Opcode::kFft)) return RewriteFft(op, rules.min_products, rewriter);
  return RewriteConvolution(op, rules.min_products, rewriter);
}

}  // namespace

bool MayHoldCalls(const Computation& computation, const CallGraph& graph) {
  return !graph.IsEmbedded(computation) &&
         std::ranges::none_of(graph.CallersOf(computation), [](const CallSite& site) {
           return site.caller->Is(Opcode::kAsyncStart);
         });
}

std::optional<Opcode> CombinerOf(const Instruction& reduce) {
  const Computation& callee = *reduce.callee();
  const bool is_plain = reduce.operand_count() == 2 &&
                        std::ranges::is_permutation(callee.root()->operands(), callee.parameters());
  return is_plain ? std::optional(callee.root()->opcode()) : std::nullopt;
}

LibraryFusion::LibraryFusion(Instruction* origin)
    : origin_(origin),
      inside_(*origin->module().AddComputation(Format("{}.call", origin->name()))) {
  inside_.Inherit(*origin);
}

Instruction* LibraryFusion::Take(Instruction* operand) {
  operands_.push_back(operand);
  return inside_.Parameter(std::ssize(operands_) - 1, operand->shape());
}

Instruction* LibraryFusion::Finish(Builder& outside, Library library, Instruction* root) {
  inside_.computation().set_root(root);
  const int index = std::to_underlying(library);
  Instruction* fusion =
      outside.Add(Opcode::kFusion, root->shape(), operands_,
                  FusionAttrs{.kind = FusionKind::kCustom}, {&inside_.computation()});
  fusion->Rename(Format("{}_{}", kNames[index], origin_->name()));
  fusion->set_metadata(origin_->metadata());
  fusion->set_location(origin_->location());
  fusion->set_annotations({.backend_config = Symbol(kMarks[index])});
  return fusion;
}

bool MayUseTf32(ElementType type, List<Precision> precisions, DotAlgorithm algorithm) {
  if (PartType(type) != ElementType::kF32) return false;
  if (algorithm != DotAlgorithm::kUnset) return algorithm == DotAlgorithm::kTf32Tf32F32;
  return !precisions.contains(Precision::kHighest);
}

bool AreF8Operands(ElementType a, ElementType b) {
  constexpr ElementType kE4M3 = ElementType::kF8E4M3FN;
  constexpr ElementType kE5M2 = ElementType::kF8E5M2;
  return (a == kE4M3 && (b == kE4M3 || b == kE5M2)) || (a == kE5M2 && b == kE4M3);
}

ElementType AccumulatorOf(ElementType type) {
  if (IsInteger(type)) return ElementType::kS32;
  return BitWidth(type) < 32 ? ElementType::kF32 : type;
}

Tensor DenseTensor(std::vector<int64_t> sizes) {
  std::vector<int64_t> strides(sizes.size());
  std::exclusive_scan(sizes.rbegin(), sizes.rend(), strides.rbegin(), int64_t{1},
                      std::multiplies());
  return {std::move(sizes), std::move(strides)};
}

int PlanVersionOf(const LibraryDescriptor& descriptor) {
  if (const auto* call = std::get_if<MatmulCall>(&descriptor)) {
    return call->is_f8() || call->activation == MatmulCall::Activation::kGelu ? 2 : 1;
  }
  return std::holds_alternative<AttentionCall>(descriptor) ? 2 : 1;
}

bool IsMarkedAsLibraryCall(const Instruction& instruction) {
  return instruction.Is(Opcode::kFusion) &&
         std::ranges::contains(kMarks, instruction.backend_config());
}

bool OverwritesOperand(const LibraryDescriptor& descriptor) {
  const auto* fft = std::get_if<FftCall>(&descriptor);
  return fft && fft->type == FftType::kIrfft;
}

bool NeedsCopyOfOperand(const Instruction& instruction, const LibraryCall& call) {
  if (!OverwritesOperand(call.descriptor)) return false;
  const Instruction* value = instruction.operand(call.operands[0]);
  const auto is_private = [](const Instruction* each) {
    return each->has_one_use() && !each->is_root();
  };
  while (value->Is(Opcode::kBitcast) && is_private(value)) value = value->operand(0);
  // In a loop, a slice may be only an address within its array.
  if (!is_private(value) || WithoutIsolation(*value).Is(Opcode::kDynamicSlice)) return true;
  if (value->Is(Opcode::kGetTupleElement)) {
    const Instruction& tuple = *value->operand(0);
    const auto reads_another = [&](const Use* use) {
      const Instruction* user = use->user();
      return user == value ||
             (user->Is(Opcode::kGetTupleElement) && user->tuple_index() != value->tuple_index());
    };
    return !tuple.Is(Opcode::kFusion) || tuple.is_root() ||
           !std::ranges::all_of(tuple.uses(), reads_another);
  }
  return !value->Is(Opcode::kFusion, Opcode::kCopy) && !value->HasTrait(kElementwise);
}

std::optional<LibraryCall> DescribeLibraryCall(const Instruction& instruction, bool allow_tf32) {
  if (!IsMarkedAsLibraryCall(instruction)) return std::nullopt;
  const auto* mark = std::ranges::find(kMarks, instruction.backend_config());
  // The text may have been edited since the pass ran, so nothing is taken on trust.
  const Computation& fused = *instruction.callee();
  const bool is_plain =
      instruction.attrs<FusionAttrs>().aliasing.empty() &&
      instruction.shape() == fused.root()->shape() &&
      std::ranges::equal(instruction.operands(), fused.parameters(), {}, &Instruction::shape,
                         &Instruction::shape) &&
      std::ranges::all_of(fused.instructions(), [](const Instruction* inner) {
        return (IsDenseArray(inner) || (inner->is_root() && inner->Is(Opcode::kTuple))) &&
               inner->shape().has_default_layout();
      });
  if (!is_plain) return std::nullopt;
  switch (static_cast<Library>(mark - kMarks)) {
    case Library::kCublasLt:
      return DescribeMatmul(fused.root(), allow_tf32);
    case Library::kCudnn:
      return DescribeConvolution(fused.root(), allow_tf32);
    case Library::kCudnnAttention:
      return DescribeAttention(instruction);
    case Library::kCufft:
      return DescribeFft(fused.root());
  }
  std::unreachable();
}

absl::Status UseLibraries(Module& module, Rewriter& rewriter) {
  const bool allow_special = rewriter.IntOption("special-dots") != 0;
  const bool allow_newer = allow_special && rewriter.IntOption("plan-version") >= 2;
  const LibraryRules rules{.min_products = rewriter.IntOption("min-products"),
                           .allow_relu = allow_special,
                           .allow_gelu = allow_newer,
                           .allow_f8 = allow_newer && rewriter.IntOption("sm") >= 89};
  const CallGraph graph(module);
  for (Computation* computation : graph.buffer_computations()) {
    if (!MayHoldCalls(*computation, graph)) continue;
    for (Instruction* op : computation->Snapshot()) {
      if (op->is_erased() || !op->Is(Opcode::kDot, Opcode::kConvolution, Opcode::kFft)) continue;
      if (const Refusal refusal = Rewrite(op, rules, rewriter)) {
        rewriter.Remark(*op, "'{}' gets a generated kernel: {}", op->name(), *refusal);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace hlo::gpu
