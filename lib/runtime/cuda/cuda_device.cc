#if HLO_HAS_CUDA_HEADERS
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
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

  absl::Status Open(const std::string& cubin, AlgorithmChoice choice) {
    HLO_ASSIGN_OR_RETURN(context_, ActivateGpu());
    HLO_CALL_OR_RETURN(Driver(), cuStreamCreate, stream_.out(), unsigned{CU_STREAM_NON_BLOCKING});
    HLO_CALL_OR_RETURN(Driver(), cuEventCreate, start_.out(), unsigned{CU_EVENT_DEFAULT});
    HLO_CALL_OR_RETURN(Driver(), cuEventCreate, stop_.out(), unsigned{CU_EVENT_DEFAULT});
    HLO_RETURN_IF_ERROR(LoadKernels(cubin));
    HLO_RETURN_IF_ERROR(Allocate());
    return PrepareLibraryCalls(choice);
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

  absl::Status Launch(const Thunk& thunk) override {
    return About(
        thunk, std::visit([this](const auto& action) { return this->Run(action); }, thunk.action));
  }

  absl::Status ChooseAlgorithms() override { return calls_.ChooseAlgorithms(stream_.get()); }

  absl::Status BuildGraph() override {
    const auto address_of = [this](Slice slice) { return AddressOf(slice); };
    HLO_ASSIGN_OR_RETURN(PlanGraph graph, RecordGraph({this, context_, stream_.get(), address_of}));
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
    }
    return absl::OkStatus();
  }

  // One block holds all buffers, so that a failure can say how much the program needs.
  absl::Status Allocate() {
    constexpr size_t kAlignment = 256;
    size_t total = 0;
    for (const Allocation& allocation : plan_.allocations) {
      offsets_.push_back(total);
      const size_t padded = (allocation.size + kAlignment - 1) / kAlignment * kAlignment;
      if (__builtin_add_overflow(total, padded, &total)) total = SIZE_MAX;
    }
    return AllocateOnGpu(memory_.out(), total);
  }

  absl::Status PrepareLibraryCalls(AlgorithmChoice choice) {
    for (const std::vector<Thunk>& sequence : plan_.sequences) {
      for (const Thunk& thunk : sequence) {
        HLO_RETURN_IF_ERROR(About(thunk, calls_.Add(thunk, choice)));
      }
    }
    return calls_.AllocateWorkspace();
  }

  CUdeviceptr AddressOf(Slice slice) const {
    return slice ? memory_.get() + offsets_[slice.allocation] + slice.offset : 0;
  }

  absl::Status Run(const KernelThunk& thunk) {
    std::vector<uint64_t> values(thunk.arguments.size());
    std::vector<void*> arguments(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const auto* slice = std::get_if<Slice>(&thunk.arguments[i]);
      values[i] = slice ? AddressOf(*slice) : std::get<int64_t>(thunk.arguments[i]);
      arguments[i] = &values[i];
    }
    return HLO_CALL(Driver(), cuLaunchKernel, functions_[thunk.kernel],
                    static_cast<unsigned>(thunk.blocks), 1U, 1U,
                    static_cast<unsigned>(plan_.kernels[thunk.kernel].threads), 1U, 1U, 0U,
                    stream_.get(), arguments.data(), nullptr);
  }

  absl::Status Run(const LibraryThunk& thunk) {
    return calls_.Launch(thunk, stream_.get(), [this](Slice slice) { return AddressOf(slice); });
  }

  absl::Status Run(const CopyThunk& thunk) {
    return HLO_CALL(Driver(), cuMemcpyDtoDAsync, AddressOf(thunk.destination),
                    AddressOf(thunk.source), static_cast<size_t>(thunk.source.size), stream_.get());
  }

  absl::Status Run(const MemsetThunk& thunk) {
    return HLO_CALL(Driver(), cuMemsetD8Async, AddressOf(thunk.destination), thunk.value,
                    static_cast<size_t>(thunk.destination.size), stream_.get());
  }

  // RunThunks and RecordGraph keep the other kinds to themselves.
  static absl::Status Run(const auto&) { std::unreachable(); }

  const LaunchPlan& plan_;
  CUcontext context_ = nullptr;
  Owned<CUstream, DestroyStream> stream_;
  Owned<CUevent, DestroyEvent> start_;
  Owned<CUevent, DestroyEvent> stop_;
  Owned<CUmodule, UnloadModule> module_;
  std::vector<CUfunction> functions_;
  Owned<CUdeviceptr, FreeMemory> memory_;
  std::vector<size_t> offsets_;  // By allocation.
  LibraryCalls calls_;
  std::optional<PlanGraph> graph_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<CudaDevice>> OpenCudaDevice(const LaunchPlan& plan,
                                                           const std::string& cubin,
                                                           AlgorithmChoice choice) {
  auto gpu = std::make_unique<Gpu>(plan);
  HLO_RETURN_IF_ERROR(gpu->Open(cubin, choice));
  return gpu;
}

}  // namespace hlo::gpu

#endif
