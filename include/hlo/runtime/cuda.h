// Runs plans on an NVIDIA GPU. The driver and the libraries are loaded when they are first needed.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "hlo/runtime/device.h"

namespace hlo::gpu {

struct GpuInfo {
  std::string name;
  int sm = 0;  // The 90 of sm_90.
};

// The first GPU that CUDA_VISIBLE_DEVICES leaves, or what keeps it from being used.
absl::StatusOr<GpuInfo> FindGpu();

// How to choose among the algorithms that a library offers for a call.
enum class AlgorithmChoice : uint8_t {
  kFastest,       // By timing them, so another process may choose one that rounds differently.
  kReproducible,  // The first that gives the same bits in every run.
};

// All work goes to one stream.
class CudaDevice : public Device {
 public:
  // Asks the libraries how they could run each call. It launches nothing, and must come first.
  virtual absl::Status PrepareLibraryCalls(AlgorithmChoice choice) = 0;
  // Tries the algorithms of each library call, and times them if there are several. Touches none of
  // the plan's memory, and must come before BuildGraph.
  virtual absl::Status ChooseAlgorithms() = 0;
  // The call that a library could not run, if that is why one of those two failed.
  virtual const LibraryDescriptor* refused_call() const = 0;
  // Records the whole plan, loops and branches included, as one CUDA graph. After a failure,
  // RunThunks still works, and so does another try. With `early_launches`, a kernel is set up while
  // the previous one runs, which needs kEarlyLaunchSm.
  virtual absl::Status BuildGraph(bool early_launches) = 0;
  virtual absl::Status LaunchGraph() = 0;
  // Waits for what `start` puts on the stream, and returns the seconds that the GPU spent on it.
  virtual absl::StatusOr<double> Time(absl::FunctionRef<absl::Status()> start) = 0;
};

// Loads the kernels and allocates. The plan must outlive the device.
absl::StatusOr<std::unique_ptr<CudaDevice>> OpenCudaDevice(const LaunchPlan& plan,
                                                           const std::string& cubin);

}  // namespace hlo::gpu
