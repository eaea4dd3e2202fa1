#include "lib/codegen/plan/lowering.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "hlo/analysis/loop_analysis.h"
#include "hlo/analysis/side_effects.h"
#include "hlo/gpu/buffer_assignment.h"
#include "hlo/gpu/unwritten_stacks.h"
#include "hlo/ir/matcher.h"

namespace hlo::gpu {
namespace {

bool HaveSameBytes(Shape a, Shape b) {
  if (a.element_type() != b.element_type() ||
      a.layout().element_bits() != b.layout().element_bits()) {
    return false;
  }
  const auto order_of = [](Shape shape) {
    std::vector<int64_t> order = shape.layout().minor_to_major.ToVector();
    std::erase_if(order, [&](int64_t dimension) { return shape.dimension(dimension) == 1; });
    return order;
  };
  return order_of(a) == order_of(b);
}

// Whether the first leaves of the result are laid out as the operand's are.
bool IsPlainCopy(const Instruction& copy) {
  const std::vector<Shape> from = copy.operand(0)->shape().Leaves();
  const std::vector<Shape> to = copy.shape().Leaves();
  return std::ranges::equal(from, std::span(to).first(from.size()), HaveSameBytes);
}

// The one byte that makes up the whole result, if there is one.
std::optional<uint8_t> RepeatedByte(const Instruction& instruction) {
  const bool is_fusion = instruction.Is(Opcode::kFusion);
  const Instruction* value = is_fusion ? instruction.callee()->root() : &instruction;
  const Literal* splat = value->shape().is_array() ? m::SplatLiteral(value) : nullptr;
  if (!splat || splat->shape().element_type() != instruction.element_type() ||
      instruction.shape().layout().element_bits() != 0) {
    return std::nullopt;
  }
  const auto element = splat->bytes().first(ByteWidth(instruction.element_type()));
  if (std::ranges::count(element, element[0]) != std::ssize(element)) return std::nullopt;
  return std::to_integer<uint8_t>(element[0]);
}

// Whether `parts` are the padded form of `array` and the size of each dimension.
bool ArePartsOf(std::span<const Shape> parts, Shape array) {
  return array.is_array() && array.is_dynamic() && std::ssize(parts) == array.rank() + 1 &&
         parts[0].dimensions() == array.dimensions() && HaveSameBytes(parts[0], array) &&
         std::ranges::count(parts.subspan(1), Shape::Scalar(ElementType::kS32)) == array.rank();
}

Lowering LowerCustomCall(const Instruction& call) {
  const Symbol target = call.attrs<CustomCallAttrs>().target;
  std::vector<Shape> operands;
  for (const Instruction* operand : call.operands()) operands.push_back(operand->shape());
  if (target == "PadToStatic" && operands.size() == 1 &&
      ArePartsOf(call.shape().elements().ToVector(), operands[0])) {
    return lowering::PadToStatic();
  }
  if (target == "SliceToDynamic" && ArePartsOf(operands, call.shape())) {
    return lowering::SliceToDynamic();
  }
  return lowering::Host();
}

class Lowerer {
 public:
  Lowerer(const Module& module, const LibraryOptions& libraries, const TripValues& trip_values,
          KernelSet& kernels)
      : module_(module),
        libraries_(libraries),
        trip_values_(trip_values),
        kernels_(kernels),
        loops_(module) {}

  absl::StatusOr<Lowerings> Run() {
    Lowerings lowerings;
    // Depth first, so that kernels are numbered and named in the order in which they run.
    for (pending_.push_back(module_.entry()->first()); !pending_.empty();) {
      const Instruction* instruction = pending_.back();
      pending_.pop_back();
      if (instruction->next()) pending_.push_back(instruction->next());
      HLO_ASSIGN_OR_RETURN(Lowering lowering, Lower(*instruction));
      lowerings.Set(instruction, std::move(lowering));
    }
    return lowerings;
  }

 private:
  void Enter(const Computation* callee) { pending_.push_back(callee->first()); }

  Lowering LowerLoop(const Instruction& loop) {
    std::optional<int64_t> trip_count;
    if (!side_effects_.Has(*loop.while_condition())) trip_count = loops_.TripCount(loop);
    if (trip_count == 0) return lowering::Nothing();
    Enter(loop.while_body());
    if (!trip_count) Enter(loop.while_condition());
    return lowering::Loop{trip_count};
  }

  absl::StatusOr<Lowering> Lower(const Instruction& instruction) {
    using enum Opcode;
    const ModuleHeader& header = module_.header();
    if (trip_values_.IsFree(instruction) || IsLeftUnwritten(instruction))
      return lowering::Nothing();
    switch (instruction.opcode()) {
      case kParameter:
      case kConstant:
      case kTuple:
      case kGetTupleElement:
      case kBitcast:
      case kOptBarrier:
      case kAddDependency:
      case kDomain:
      case kAfterAll:
      case kAsyncUpdate:
      case kAsyncDone:
      case kCopyDone:
        return lowering::Nothing();
      case kCall:
      case kAsyncStart:
        Enter(instruction.callee());
        return lowering::Call();
      case kWhile:
        return LowerLoop(instruction);
      case kConditional:
        for (size_t i = instruction.callees().size(); i-- > 0;) Enter(instruction.callee(i));
        return lowering::Conditional();
      case kReplicaId:
        return header.replica_count == 1 ? Lowering(lowering::Fill()) : lowering::Host();
      case kPartitionId:
        return header.num_partitions == 1 ? Lowering(lowering::Fill()) : lowering::Host();
      case kCopy:
      case kCopyStart:
        if (IsPlainCopy(instruction) && !trip_values_.IntegerFor(instruction, 0)) {
          return lowering::Copy();
        }
        break;
      case kCustomCall:
        return LowerCustomCall(instruction);
      default:
        if (instruction.HasTrait(kCollective | kSideEffect)) return lowering::Host();
    }
    return LowerArithmetic(instruction);
  }

  absl::StatusOr<Lowering> LowerArithmetic(const Instruction& instruction) {
    if (instruction.shape().element_count() == 0) return lowering::Nothing();
    if (const std::optional<uint8_t> byte = RepeatedByte(instruction)) return lowering::Fill{*byte};
    if (libraries_.enabled) {
      if (auto call = DescribeLibraryCall(instruction, libraries_.allow_tf32)) {
        if (!std::holds_alternative<AttentionCall>(call->descriptor)) return *std::move(call);
        HLO_ASSIGN_OR_RETURN(InstructionKernels repair, kernels_.AddRepair(instruction, *call));
        return lowering::RepairedCall{*std::move(call), std::move(repair)};
      }
    }
    std::vector<int64_t> by_value;
    for (int64_t operand = 0; operand < instruction.operand_count(); ++operand) {
      if (trip_values_.IntegerFor(instruction, operand)) by_value.push_back(operand);
    }
    HLO_ASSIGN_OR_RETURN(InstructionKernels kernels, kernels_.Add(instruction, by_value));
    return kernels;
  }

  const Module& module_;
  const LibraryOptions& libraries_;
  const TripValues& trip_values_;
  KernelSet& kernels_;
  LoopAnalysis loops_;
  SideEffects side_effects_;
  std::vector<const Instruction*> pending_;
};

}  // namespace

absl::StatusOr<Lowerings> LowerInstructions(const Module& module, const LibraryOptions& libraries,
                                            const TripValues& trip_values, KernelSet& kernels) {
  return Lowerer(module, libraries, trip_values, kernels).Run();
}

std::vector<int64_t> ScratchOffsets(const Instruction& instruction, const Lowering& lowering) {
  std::vector<int64_t> offsets = {0};
  const auto* repaired = std::get_if<lowering::RepairedCall>(&lowering);
  if (const auto* kernels =
          repaired ? &repaired->kernels : std::get_if<InstructionKernels>(&lowering)) {
    for (const int64_t bytes : kernels->scratch_bytes) {
      int64_t end = 0;
      if (__builtin_add_overflow(offsets.back() + kBufferAlignment - 1, bytes, &end) ||
          end > INT64_MAX - kBufferAlignment) {
        end = INT64_MAX - kBufferAlignment;  // AssignBuffers refuses this.
      }
      offsets.push_back(end / kBufferAlignment * kBufferAlignment);
    }
  } else if (const auto* call = std::get_if<LibraryCall>(&lowering);
             call && NeedsCopyOfOperand(instruction, *call)) {
    offsets.push_back(instruction.operand(call->operands[0])->shape().byte_size());
  }
  return offsets;
}

}  // namespace hlo::gpu
