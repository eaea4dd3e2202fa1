// Emits a nest of loops as one kernel, as hlo/gpu/loop_kernel.h plans it.
#pragma once

#include "hlo/gpu/loop_kernel.h"
#include "lib/codegen/kernels/sequence.h"

namespace hlo::gpu::codegen {

// Appends the kernel, and before it any that prepare its inputs.
void EmitLoopKernel(Sequence& sequence, const Instruction& fusion, const loops::Plan& plan);

}  // namespace hlo::gpu::codegen
