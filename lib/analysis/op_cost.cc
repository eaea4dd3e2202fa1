// What single ops cost, and how they read their operands.
#include <algorithm>

#include "hlo/analysis/kernel_cost.h"
#include "hlo/analysis/thin_dot.h"
#include "hlo/support/saturating.h"

namespace hlo {
namespace {

// Whether a thread can loop over the terms of an element by itself. Windows overlap, so their
// terms are mostly in the cache.
bool HasFewTerms(const Instruction& instruction) {
  return TermsPerElement(instruction) <= (instruction.Is(Opcode::kReduceWindow) ? 32 : 16);
}

int64_t ProductOf(Shape shape, IntList dimensions) {
  int64_t product = 1;
  for (const int64_t dimension : dimensions) {
    product = SaturatingProduct(product, shape.dimension(dimension));
  }
  return product;
}

// The contiguous dimension, or -1 if all have size 1.
int64_t MinorDimension(Shape shape) {
  for (const int64_t dimension : shape.layout().minor_to_major) {
    if (shape.dimension(dimension) > 1) return dimension;
  }
  return -1;
}

bool IsPlainArray(Shape shape) {
  return shape.is_array() && !shape.is_dynamic() && shape.element_count() > 0 &&
         shape.layout().memory_space() == 0;
}

bool HasPlainShapes(const Instruction& instruction) {
  const Shape result = instruction.shape();
  const bool is_variadic =
      result.is_tuple() &&
      instruction.Is(Opcode::kReduce, Opcode::kReduceWindow, Opcode::kSort, Opcode::kScatter);
  return (is_variadic ? std::ranges::all_of(result.elements(), IsPlainArray)
                      : IsPlainArray(result)) &&
         std::ranges::all_of(instruction.operands(), IsPlainArray, &Instruction::shape);
}

double FlopsOfOpcode(Opcode opcode) {
  switch (opcode) {
    case Opcode::kConstant:
    case Opcode::kReshape:
    case Opcode::kBitcast:
    case Opcode::kBitcastConvert:
    case Opcode::kCopy:
    case Opcode::kGetTupleElement:
      return 0;
    case Opcode::kGather:
    case Opcode::kPad:
    case Opcode::kConcatenate:
    case Opcode::kDot:
    case Opcode::kReduce:
    case Opcode::kReduceWindow:
      return 4;
    case Opcode::kDivide:
    case Opcode::kRemainder:
    case Opcode::kSqrt:
      return 12;
    case Opcode::kRsqrt:
    case Opcode::kMap:
      return 4;
    case Opcode::kPower:
    case Opcode::kAtan2:
      return 50;
    default:
      return HasAttrs<AccuracyAttrs>(opcode) ? 20 : 1;
  }
}

}  // namespace

int64_t TermsPerElement(const Instruction& instruction) {
  switch (instruction.opcode()) {
    case Opcode::kReduce:
      return ProductOf(instruction.operand(0)->shape(),
                       instruction.attrs<ReduceAttrs>().dimensions);
    case Opcode::kDot:
      return ProductOf(instruction.operand(0)->shape(),
                       instruction.attrs<DotAttrs>().lhs_contracting_dims);
    case Opcode::kReduceWindow:
      return std::ranges::fold_left(instruction.attrs<ReduceWindowAttrs>().window, int64_t{1},
                                    [](int64_t product, const WindowDimension& dimension) {
                                      return SaturatingProduct(product, dimension.size);
                                    });
    default:
      return 1;
  }
}

FusionRole RoleOf(const Instruction& instruction) {
  if (!HasPlainShapes(instruction)) return FusionRole::kNone;
  const auto if_long = [&](FusionRole role) {
    return HasFewTerms(instruction) ? FusionRole::kLoop : role;
  };
  switch (instruction.opcode()) {
    case Opcode::kIota:
    case Opcode::kCopy:
    case Opcode::kBitcast:
    case Opcode::kBitcastConvert:
    case Opcode::kBroadcast:
    case Opcode::kTranspose:
    case Opcode::kReverse:
    case Opcode::kReshape:
    case Opcode::kConcatenate:
    case Opcode::kSlice:
    case Opcode::kDynamicSlice:
    case Opcode::kDynamicUpdateSlice:
    case Opcode::kPad:
    case Opcode::kGather:
    case Opcode::kMap:
      return FusionRole::kLoop;
    case Opcode::kReduce:
      return if_long(FusionRole::kReduction);
    case Opcode::kReduceWindow:
      return if_long(FusionRole::kRoot);
    case Opcode::kDot:
      return if_long(IsLimitedByMemory(instruction) ? FusionRole::kRoot : FusionRole::kNone);
    case Opcode::kSort:
    case Opcode::kScatter:
      return FusionRole::kRoot;
    default:
      return instruction.HasTrait(kElementwise) ? FusionRole::kLoop : FusionRole::kNone;
  }
}

bool IsFreeView(const Instruction& instruction) {
  return instruction.Is(Opcode::kBitcast) ||
         (instruction.Is(Opcode::kReshape) && instruction.shape().has_default_layout() &&
          instruction.operand(0)->shape().has_default_layout() &&
          instruction.element_type() == instruction.operand(0)->element_type());
}

bool TransposesMemory(const Instruction& instruction) {
  if (!instruction.Is(Opcode::kTranspose, Opcode::kCopy)) return false;
  int64_t minor = MinorDimension(instruction.shape());
  if (minor >= 0 && instruction.Is(Opcode::kTranspose)) {
    minor = instruction.attrs<DimensionsAttrs>().dimensions[minor];
  }
  return minor != MinorDimension(instruction.operand(0)->shape());
}

bool ReadsInStep(const Instruction& instruction, int64_t operand) {
  if (instruction.Is(Opcode::kGetTupleElement)) return true;
  const Shape input = instruction.operand(operand)->shape();
  const Shape result = instruction.shape();
  if (result.is_tuple() || input.element_count() != result.element_count()) return false;
  if (instruction.Is(Opcode::kBitcast)) {
    return input.has_default_layout() && result.has_default_layout();
  }
  if (instruction.Is(Opcode::kBroadcast, Opcode::kTranspose)) {
    return result.element_count() == 1 ||
           std::ranges::is_sorted(instruction.attrs<DimensionsAttrs>().dimensions);
  }
  return instruction.HasTrait(kElementwise) ||
         instruction.Is(Opcode::kCopy, Opcode::kReshape, Opcode::kMap, Opcode::kBitcastConvert,
                        Opcode::kReduce);
}

double FlopsPerElement(const Instruction& instruction) {
  const ElementType type = instruction.element_type();
  const double width = (IsComplex(type) ? 4 : 1) * (BitWidth(PartType(type)) == 64 ? 2 : 1);
  const int64_t terms = HasFewTerms(instruction) ? TermsPerElement(instruction) : 1;
  return width * FlopsOfOpcode(instruction.opcode()) * static_cast<double>(terms);
}

}  // namespace hlo
