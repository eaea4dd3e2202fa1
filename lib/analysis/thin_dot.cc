#include "hlo/analysis/thin_dot.h"

#include <algorithm>
#include <cstdint>

#include "hlo/ir/dimensions.h"
#include "hlo/support/saturating.h"

namespace hlo {
namespace {

constexpr int64_t kMaxRows = 16;
constexpr int64_t kLeastTerms = 128;
// A block takes whole sums, so fewer columns than this would leave most of a GPU idle.
constexpr int64_t kLeastColumns = 512;

int64_t SizeAlong(Shape shape, IntList dimensions) {
  int64_t size = 1;
  for (const int64_t each : dimensions) size = SaturatingProduct(size, shape.dimension(each));
  return size;
}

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
  const DotAttrs& attrs = dot.attrs<DotAttrs>();
  const Shape lhs = dot.operand(0)->shape();
  const Shape rhs = dot.operand(1)->shape();
  const int64_t left =
      SizeAlong(lhs, OtherDimensions(lhs.rank(), attrs.lhs_batch_dims, attrs.lhs_contracting_dims));
  const int64_t right =
      SizeAlong(rhs, OtherDimensions(rhs.rank(), attrs.rhs_batch_dims, attrs.rhs_contracting_dims));
  return {.batch = SizeAlong(lhs, attrs.lhs_batch_dims),
          .rows = std::min(left, right),
          .columns = std::max(left, right),
          .terms = SizeAlong(lhs, attrs.lhs_contracting_dims),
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
