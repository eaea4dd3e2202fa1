// Computations that combine two values.
#pragma once

#include "hlo/ir/computation.h"

namespace hlo {

// Whether `op` is a commutative and associative op of the two parameters of its computation, so
// that a reduction by it may group and order its elements as it likes. Types are not looked at.
inline bool CombinesParameters(const Instruction& op) {
  return op.parent()->parameter_count() == 2 && op.HasTrait(kCommutative) &&
         !op.Is(Opcode::kMulhi) && op.operand(0) != op.operand(1) &&
         op.operand(0)->Is(Opcode::kParameter) && op.operand(1)->Is(Opcode::kParameter);
}

}  // namespace hlo
