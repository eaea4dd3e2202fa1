#if HLO_HAS_CUDA_HEADERS
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "hlo/runtime/cuda.h"
#include "lib/runtime/cuda/driver.h"
#include "lib/runtime/cuda/graph.h"
#include "lib/runtime/cuda/library_calls.h"

namespace hlo::gpu {
namespace {

absl::Status About(const Thunk& thunk, const absl::Status& status) {
  if (status.ok()) return status;
  return Error(thunk.instruction->location(), "running '{}': {}", thunk.instruction->name(),
               MessageOf(status));
}

class Gpu final : public CudaDevice {
 public:
  explicit Gpu(const LaunchPlan& plan) : plan_(plan) {}

  absl::Status Open(const std::string& cubin) {
    HLO_ASSIGN_OR_RETURN(context_, ActivateGpu());
    HLO_CALL_OR_RETURN(Driver(), cuStreamCreate, stream_.out(), unsigned{CU_STREAM_NON_BLOCKING});
    HLO_CALL_OR_RETURN(Driver(), cuEventCreate, start_.out(), unsigned{CU_EVENT_DEFAULT});
    HLO_CALL_OR_RETURN(Driver(), cuEventCreate, stop_.out(), unsigned{CU_EVENT_DEFAULT});
    HLO_RETURN_IF_ERROR(LoadKernels(cubin));
    return Allocate();
  }

  const LaunchPlan& plan() const override { return plan_; }

  absl::Status Write(Slice destination, std::span<const std::byte> bytes) override {
    HLO_CALL_OR_RETURN(Driver(), cuMemcpyHtoDAsync, AddressOf(destination), bytes.data(),
                       bytes.size(), stream_.get());
    return HLO_CALL(Driver(), cuStreamSynchronize, stream_.get());
  }

  absl::Status Read(Slice source, std::span<std::byte> bytes) override {
    HLO_CALL_OR_RETURN(Driver(), cuMemcpyDtoHAsync, bytes.data(), AddressOf(source), bytes.size(),
                       stream_.get());
    return HLO_CALL(Driver(), cuStreamSynchronize, stream_.get());
  }

  absl::Status Launch(const Thunk& thunk) override { return Start(thunk, /*is_early=*/false); }

  absl::Status PrepareLibraryCalls(AlgorithmChoice choice) override {
    for (const Thunk& thunk : plan_.sequences | std::views::join) {
      HLO_RETURN_IF_ERROR(About(thunk, calls_.Add(thunk, choice)));
    }
    return absl::OkStatus();
  }

  absl::Status ChooseAlgorithms() override {
    const absl::Status status = calls_.ChooseAlgorithms(stream_.get());
    return calls_.refused() ? About(*calls_.refused(), status) : status;
  }

  const LibraryDescriptor* refused_call() const override {
    const Thunk* thunk = calls_.refused();
    return thunk ? &std::get<LibraryThunk>(thunk->action).descriptor : nullptr;
  }

  absl::Status BuildGraph(bool early_launches) override {
    const auto launch = [&](const Thunk& thunk, bool follows_kernel) {
      return Start(thunk, early_launches && follows_kernel);
    };
    const auto address_of = [this](Slice slice) { return AddressOf(slice); };
    HLO_ASSIGN_OR_RETURN(PlanGraph graph,
                         RecordGraph({&plan_, context_, stream_.get(), launch, address_of}));
    graph_.emplace(std::move(graph));
    return absl::OkStatus();
  }

  absl::Status LaunchGraph() override {
    return HLO_CALL(Driver(), cuGraphLaunch, graph_->executable.get(), stream_.get());
  }

  absl::StatusOr<double> Time(absl::FunctionRef<absl::Status()> start) override {
    HLO_CALL_OR_RETURN(Driver(), cuEventRecord, start_.get(), stream_.get());
    HLO_RETURN_IF_ERROR(start());
    HLO_CALL_OR_RETURN(Driver(), cuEventRecord, stop_.get(), stream_.get());
    HLO_CALL_OR_RETURN(Driver(), cuEventSynchronize, stop_.get());
    float milliseconds = 0;
    HLO_CALL_OR_RETURN(Driver(), cuEventElapsedTime, &milliseconds, start_.get(), stop_.get());
    return milliseconds / 1e3;
  }

 private:
  absl::Status LoadKernels(const std::string& cubin) {
    if (plan_.kernels.empty()) return absl::OkStatus();
    HLO_CALL_OR_RETURN(Driver(), cuModuleLoadData, module_.out(), cubin.data());
    for (const KernelInfo& kernel : plan_.kernels) {
      HLO_CALL_OR_RETURN(Driver(), cuModuleGetFunction, &functions_.emplace_back(), module_.get(),
                         kernel.name.c_str());
      if (kernel.dynamic_shared_bytes > 0) {
        HLO_CALL_OR_RETURN(Driver(), cuFuncSetAttribute, functions_.back(),
                           CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                           static_cast<int>(kernel.dynamic_shared_bytes));
      }
      if (kernel.is_cooperative && multiprocessors_ == 0) {
        CUdevice device = 0;
        HLO_CALL_OR_RETURN(Driver(), cuCtxGetDevice, &device);
        HLO_CALL_OR_RETURN(Driver(), cuDeviceGetAttribute, &multiprocessors_,
                           CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
      }
    }
    return absl::OkStatus();
  }

  // One block holds all buffers, so that a failure can say how much the program needs.
  absl::Status Allocate() {
    size_t total = 0;
    for (const Allocation& allocation : plan_.allocations) {
      offsets_.push_back(total);
      if (__builtin_add_overflow(total, Padded(allocation.size), &total)) total = SIZE_MAX;
    }
    return AllocateOnGpu(memory_.out(), total);
  }

  CUdeviceptr AddressOf(Slice slice) const {
    return slice ? memory_.get() + offsets_[slice.allocation] + slice.offset : 0;
  }

  absl::Status Start(const Thunk& thunk, bool is_early) {
    if (const auto* kernel = std::get_if<KernelThunk>(&thunk.action)) {
      return About(thunk, RunKernel(*kernel, is_early));
    }
    if (std::holds_alternative<LibraryThunk>(thunk.action)) {
      const auto address_of = [this](Slice slice) { return AddressOf(slice); };
      return About(thunk, calls_.Launch(thunk, stream_.get(), address_of));
    }
    const auto* copy = std::get_if<CopyThunk>(&thunk.action);
    return About(thunk, copy ? Copy(*copy) : Fill(std::get<MemsetThunk>(thunk.action)));
  }

  absl::Status RunKernel(const KernelThunk& thunk, bool is_early) {
    std::vector<uint64_t> values(thunk.arguments.size());
    std::vector<void*> arguments(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const auto* slice = std::get_if<Slice>(&thunk.arguments[i]);
      values[i] = slice ? AddressOf(*slice) : std::get<Progression>(thunk.arguments[i]).first;
      arguments[i] = &values[i];
    }
    const KernelInfo& kernel = plan_.kernels[thunk.kernel];
    // Each multiprocessor has room for at least one block of a cooperative grid.
    const int64_t blocks =
        kernel.is_cooperative ? std::min<int64_t>(thunk.blocks, multiprocessors_) : thunk.blocks;
    CUlaunchAttribute attribute{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
    attribute.value.programmaticStreamSerializationAllowed = 1;
    if (kernel.is_cooperative) {
      attribute = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE};
      attribute.value.cooperative = 1;
    }
    const CUlaunchConfig config{
        .gridDimX = static_cast<unsigned>(blocks),
        .gridDimY = 1,
        .gridDimZ = 1,
        .blockDimX = static_cast<unsigned>(kernel.threads),
        .blockDimY = 1,
        .blockDimZ = 1,
        .sharedMemBytes = static_cast<unsigned>(kernel.dynamic_shared_bytes),
        .hStream = stream_.get(),
        .attrs = &attribute,
        .numAttrs = is_early || kernel.is_cooperative ? 1U : 0U};
    return HLO_CALL(Driver(), cuLaunchKernelEx, &config, functions_[thunk.kernel], arguments.data(),
                    nullptr);
  }

  absl::Status Copy(const CopyThunk& thunk) {
    return HLO_CALL(Driver(), cuMemcpyDtoDAsync, AddressOf(thunk.destination),
                    AddressOf(thunk.source), static_cast<size_t>(thunk.source.size), stream_.get());
  }

  absl::Status Fill(const MemsetThunk& thunk) {
    return HLO_CALL(Driver(), cuMemsetD8Async, AddressOf(thunk.destination), thunk.value,
                    static_cast<size_t>(thunk.destination.size), stream_.get());
  }

  const LaunchPlan& plan_;
  CUcontext context_ = nullptr;
  Owned<CUstream, DestroyStream> stream_;
  Owned<CUevent, DestroyEvent> start_;
  Owned<CUevent, DestroyEvent> stop_;
  Owned<CUmodule, UnloadModule> module_;
  std::vector<CUfunction> functions_;
  int multiprocessors_ = 0;  // Once a kernel needs to know.
  Owned<CUdeviceptr, FreeMemory> memory_;
  std::vector<size_t> offsets_;  // By allocation.
  LibraryCalls calls_;
  std::optional<PlanGraph> graph_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<CudaDevice>> OpenCudaDevice(const LaunchPlan& plan,
                                                           const std::string& cubin) {
  auto gpu = std::make_unique<Gpu>(plan);
  HLO_RETURN_IF_ERROR(gpu->Open(cubin));
  return gpu;
}

}  // namespace hlo::gpu

#endif
