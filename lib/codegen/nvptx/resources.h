// Reads what `ptxas --verbose` says of each kernel.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "hlo/codegen/cubin.h"

namespace hlo::gpu::codegen {

absl::StatusOr<std::vector<KernelResources>> ParseResources(std::string_view log,
                                                            std::span<const Kernel> kernels);

}  // namespace hlo::gpu::codegen
