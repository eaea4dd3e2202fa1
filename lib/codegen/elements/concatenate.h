// An element of a concatenate, with as few loads and branches as its operands allow.
#pragma once

#include "lib/codegen/elements/emitter.h"

namespace hlo::gpu::codegen {

// Up to this many operands of a concatenate are all computed, which keeps vectors whole.
inline constexpr size_t kMaxBranchlessOperands = 4;

Task<Scalar> Concatenate(Emitter& emitter, const Node& node, const Coordinates& at);

}  // namespace hlo::gpu::codegen
