#include "hlo/runtime/cuda.h"

#if HLO_HAS_CUDA_HEADERS
#include <algorithm>
#include <cstddef>

#include "lib/runtime/cuda/driver.h"

namespace hlo::gpu {
namespace {

// Conditional nodes with several bodies came in 12.8, and a cubin needs a driver of its own major
// version.
constexpr int kOldestDriver = std::max(12080, CUDA_VERSION / 1000 * 1000);

std::string VersionText(int version) {
  return Format("{}.{}", version / 1000, version % 1000 / 10);
}

absl::StatusOr<CUdevice> StartDriver() {
  constexpr std::string_view kHint = "--platform=gpu-sim runs the same kernels without one";
  if (!Driver().load_error().empty()) {
    return Error("there is no GPU to run on: NVIDIA's driver is not installed ({}); {}",
                 Driver().load_error(), kHint);
  }
  if (const absl::Status status = HLO_CALL(Driver(), cuInit, 0U); !status.ok()) {
    return Error("there is no GPU to run on: {}; {}", MessageOf(status), kHint);
  }
  int version = 0;
  HLO_CALL_OR_RETURN(Driver(), cuDriverGetVersion, &version);
  if (version < kOldestDriver) {
    return Error("NVIDIA's driver is too old: it supports CUDA {}, but this program needs {}",
                 VersionText(version), VersionText(kOldestDriver));
  }
  CUdevice device = 0;
  HLO_CALL_OR_RETURN(Driver(), cuDeviceGet, &device, 0);
  return device;
}

}  // namespace

SharedLibrary& Driver() {
  static auto* library = new SharedLibrary("libcuda.so.1", [](SharedLibrary& self, int status) {
    auto* explain = reinterpret_cast<decltype(&cuGetErrorString)>(self.Find("cuGetErrorString"));
    const char* words = nullptr;
    return explain && explain(static_cast<CUresult>(status), &words) == CUDA_SUCCESS ? words
                                                                                     : nullptr;
  });
  return *library;
}

absl::StatusOr<GpuInfo> FindGpu() {
  HLO_ASSIGN_OR_RETURN(const CUdevice device, StartDriver());
  char name[256] = {};
  int major = 0;
  int minor = 0;
  HLO_CALL_OR_RETURN(Driver(), cuDeviceGetName, name, int{sizeof(name)} - 1, device);
  HLO_CALL_OR_RETURN(Driver(), cuDeviceGetAttribute, &major,
                     CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  HLO_CALL_OR_RETURN(Driver(), cuDeviceGetAttribute, &minor,
                     CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  GpuInfo gpu{name, major * 10 + minor};
  if (gpu.sm >= 80) return gpu;
  return Error("the GPU, {}, is sm_{}, but the kernels need sm_80 or later", gpu.name, gpu.sm);
}

absl::StatusOr<CUcontext> ActivateGpu() {
  HLO_ASSIGN_OR_RETURN(const CUdevice device, StartDriver());
  // It is never released, because the libraries' handles last as long as the process.
  CUcontext context = nullptr;
  HLO_CALL_OR_RETURN(Driver(), cuDevicePrimaryCtxRetain, &context, device);
  HLO_CALL_OR_RETURN(Driver(), cuCtxSetCurrent, context);
  return context;
}

absl::Status AllocateOnGpu(CUdeviceptr* memory, size_t bytes) {
  absl::Status status = HLO_CALL(Driver(), cuMemAlloc, memory, std::max<size_t>(bytes, 1));
  if (status.ok() || Driver().last_status() != CUDA_ERROR_OUT_OF_MEMORY) return status;
  size_t available = 0;
  size_t total = 0;
  HLO_CALL_OR_RETURN(Driver(), cuMemGetInfo, &available, &total);
  return Error("the GPU has too little memory: the program needs {} MiB, and {} of {} MiB are free",
               (bytes >> 20) + (bytes % (1 << 20) != 0 ? 1 : 0), available >> 20, total >> 20);
}

absl::Status FreeMemory(CUdeviceptr memory) { return HLO_CALL(Driver(), cuMemFree, memory); }
absl::Status UnloadModule(CUmodule module) { return HLO_CALL(Driver(), cuModuleUnload, module); }
absl::Status DestroyStream(CUstream stream) { return HLO_CALL(Driver(), cuStreamDestroy, stream); }
absl::Status DestroyEvent(CUevent event) { return HLO_CALL(Driver(), cuEventDestroy, event); }
absl::Status DestroyGraph(CUgraph graph) { return HLO_CALL(Driver(), cuGraphDestroy, graph); }
absl::Status DestroyExecutableGraph(CUgraphExec graph) {
  return HLO_CALL(Driver(), cuGraphExecDestroy, graph);
}

}  // namespace hlo::gpu

#else

namespace hlo::gpu {

absl::StatusOr<GpuInfo> FindGpu() {
  return Error(
      "this program cannot use a GPU, because it was built without the headers of the CUDA Toolkit "
      "12.8 or later; --platform=gpu-sim runs the same kernels without one");
}

absl::StatusOr<std::unique_ptr<CudaDevice>> OpenCudaDevice(const LaunchPlan&, const std::string&) {
  return FindGpu().status();
}

}  // namespace hlo::gpu

#endif
