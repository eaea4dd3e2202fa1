// Compiles kernels to PTX and to machine code. It needs the CUDA Toolkit, but no GPU.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "hlo/codegen/kernels.h"
#include "hlo/gpu/pipeline.h"

namespace hlo::gpu {

// The 90 of "sm_90", or an error that lists the architectures.
absl::StatusOr<int> ParseArchitecture(std::string_view name);

// LLVM runs on up to `options.threads` threads, and ptxas on all cores. The bytes are the same for
// any number. Of the other options, only `progress` counts.
// They fail with what to install if the toolkit is missing, or if the build has HLO_CUDA=OFF.
absl::StatusOr<std::string> CompileToPtx(const KernelSet& kernels,
                                         const CompileOptions& options = {});
absl::StatusOr<std::string> CompileToCubin(const KernelSet& kernels,
                                           const CompileOptions& options = {});

// What ptxas gives each thread of a kernel.
struct KernelResources {
  int64_t registers = 0;
  int64_t stack_bytes = 0;
  int64_t spill_bytes = 0;  // Over the stores that spill.
};

// Compiles the kernels as CompileToCubin does.
absl::StatusOr<std::vector<KernelResources>> ResourcesOf(const KernelSet& kernels,
                                                         const CompileOptions& options = {});

// The LLVM IR that the back end gets, with libdevice inlined. It needs the toolkit too.
absl::StatusOr<std::string> LinkedLlvmIr(const KernelSet& kernels);

}  // namespace hlo::gpu
