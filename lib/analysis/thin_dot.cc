#include "hlo/analysis/thin_dot.h"

#include <algorithm>
#include <cstdint>

#include "hlo/analysis/dot_sides.h"
#include "hlo/support/saturating.h"

namespace hlo {
namespace {

constexpr int64_t kMaxRows = 16;
constexpr int64_t kLeastTerms = 128;
// A block takes whole sums, so fewer columns than this would leave most of a GPU idle.
constexpr int64_t kLeastColumns = 512;

bool IsDotOfFloats(const Instruction& instruction) {
  const auto is_plain = [](const Instruction* array) {
    return IsFloat(array->element_type()) && BitWidth(array->element_type()) <= 32 &&
           !array->shape().is_dynamic() && array->shape().element_count() > 0;
  };
  return instruction.Is(Opcode::kDot) && is_plain(&instruction) &&
         std::ranges::all_of(instruction.operands(), is_plain);
}

}  // namespace

DotSizes SizesOfDot(const Instruction& dot) {
  const Shape lhs = dot.operand(0)->shape();
  const DotSide side = SideOf(dot, 0);
  const int64_t left = SizeAlong(lhs, side.free);
  const int64_t right = SizeAlong(dot.operand(1)->shape(), SideOf(dot, 1).free);
  return {.batch = SizeAlong(lhs, side.batch),
          .rows = std::min(left, right),
          .columns = std::max(left, right),
          .terms = SizeAlong(lhs, side.contracted),
          .wide_operand = left > right ? 0 : 1};
}

bool IsThinDot(const Instruction& instruction) {
  if (!IsDotOfFloats(instruction)) return false;
  const DotSizes sizes = SizesOfDot(instruction);
  return sizes.rows <= kMaxRows && sizes.terms >= kLeastTerms && sizes.terms % kThinPatch == 0 &&
         sizes.columns % kThinPatch == 0 &&
         SaturatingProduct(sizes.batch, sizes.columns) >= kLeastColumns;
}

bool IsLimitedByMemory(const Instruction& instruction) {
  return IsThinDot(instruction) ||
         (IsDotOfFloats(instruction) && SizesOfDot(instruction).rows == 1);
}

}  // namespace hlo
