// The flags that hlo-opt and hlo-run share for compiling for a GPU.
#pragma once

#include "hlo/gpu/pipeline.h"

namespace hlo {

gpu::LibraryOptions LibraryOptionsFromFlags();
bool LoopKernelsFromFlags();

}  // namespace hlo
