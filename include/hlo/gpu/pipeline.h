// The passes that take a module to the point where each instruction is one launch.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "hlo/transforms/pass.h"

namespace hlo {
class Source;
}

namespace hlo::gpu {

struct LibraryOptions {
  // Otherwise every op gets a generated kernel, and the cubin is self-contained.
  bool enabled = true;
  // Lets a library round f32 operands to TF32 where the op's precision does.
  bool allow_tf32 = true;
  // Otherwise attention is separate dots and a softmax, and needs no cuDNN.
  bool use_attention = true;
  // Otherwise a call of cuBLASLt has no activation and no operands of f8.
  bool use_special_dots = true;
};

// Is told what a compilation is busy with, perhaps by several threads at once, and "" at its end.
using Progress = std::function<void(std::string_view status)>;

// Grows when a host that was written for the previous version would misread a plan.
inline constexpr int kLaunchPlanVersion = 2;

struct CompileOptions {
  std::string architecture = "sm_90";
  bool fast_math = false;
  LibraryOptions libraries;
  bool loop_kernels = true;  // Whether a loop may become one kernel.
  // If set, the PTX has .loc lines that point into this text, which the module was parsed from.
  const Source* line_info = nullptr;
  int threads = 0;  // 0 for all cores.
  Progress progress;
  int plan_version = kLaunchPlanVersion;  // The newest that the host understands.
};

// What can be written of a module that has been through both pipelines below.
enum class Artifact : uint8_t { kBuffers, kThunks, kLlvm, kLinkedLlvm, kPtx, kCubin };

// The passes of lib/gpu/passes.def.
std::vector<PassInfo> GpuPasses();

// Optimizes, lays out and fuses. A module that is scheduled already keeps its fusions and its
// order.
// `seed` is that of the rng op.
std::string OptimizationPipeline(const Module& module, const CompileOptions& options,
                                 uint64_t seed = 0);

// Then schedules it, and lets it share buffers.
std::string_view BackendPipeline();

}  // namespace hlo::gpu
