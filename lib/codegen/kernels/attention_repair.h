// The kernel that makes the results of cuDNN's attention those of HLO.
#pragma once

#include <cstdint>
#include <vector>

#include "hlo/gpu/library_call.h"
#include "lib/codegen/kernels/sequence.h"

namespace hlo::gpu::codegen {

// The call's operands are the instruction's, and `results` has the leaf of each of its results.
void EmitAttentionRepair(Sequence& sequence, const AttentionCall& call,
                         const std::vector<int64_t>& results);

}  // namespace hlo::gpu::codegen
