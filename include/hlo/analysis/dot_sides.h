// The dimensions of each operand of a dot, by the part that they play.
#pragma once

#include <cstdint>
#include <vector>

#include "hlo/ir/dimensions.h"
#include "hlo/ir/instruction.h"
#include "hlo/support/saturating.h"

namespace hlo {

struct DotSide {
  IntList batch;
  IntList contracted;
  std::vector<int64_t> free;
};

inline DotSide SideOf(const Instruction& dot, int side) {
  const DotAttrs& attrs = dot.attrs<DotAttrs>();
  const IntList batch = side == 0 ? attrs.lhs_batch_dims : attrs.rhs_batch_dims;
  const IntList contracted = side == 0 ? attrs.lhs_contracting_dims : attrs.rhs_contracting_dims;
  return {batch, contracted, OtherDimensions(dot.operand(side)->shape().rank(), batch, contracted)};
}

inline int64_t SizeAlong(Shape shape, IntList dimensions) {
  int64_t size = 1;
  for (const int64_t each : dimensions) size = SaturatingProduct(size, shape.dimension(each));
  return size;
}

}  // namespace hlo
