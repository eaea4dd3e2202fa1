// Compiles kernels for the host.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "lib/runtime/simulator/machine.h"

namespace llvm {
class Function;
namespace orc {
class LLJIT;
}
}  // namespace llvm

namespace hlo::gpu {

class Jit {
 public:
  Jit();
  ~Jit();

  // `ir` is a module for NVPTX. The code lasts as long as this does, and runs only on `machine`.
  // `instrument` may first insert a probe.
  absl::StatusOr<HostKernel> Compile(const std::string& ir, const std::string& kernel,
                                     Machine& machine,
                                     const std::function<void(llvm::Function&)>& instrument = {});

 private:
  absl::Status Start();

  std::unique_ptr<llvm::orc::LLJIT> jit_;
  std::string errors_;
  int compiled_ = 0;
};

}  // namespace hlo::gpu
