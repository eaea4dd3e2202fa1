// Runs a few blocks of a kernel of any size, to count its memory traffic.
#pragma once

#include <string>

#include "hlo/gpu/launch_plan.h"
#include "hlo/runtime/kernel_report.h"
#include "lib/runtime/simulator/jit.h"
#include "lib/runtime/simulator/machine.h"

namespace hlo::gpu {

class Sampler {
 public:
  // `ir` defines the kernel. All of its arrays hold zeros.
  absl::StatusOr<Traffic> Measure(const std::string& ir, const KernelInfo& kernel,
                                  const KernelThunk& launch);

 private:
  Machine machine_{ThreadOrder::kForward, 0};
  Jit jit_;
};

}  // namespace hlo::gpu
