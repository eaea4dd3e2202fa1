// The simulated device: memory that remembers which of its bytes hold a value, and the thunks.
#include "hlo/runtime/simulator.h"

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "lib/runtime/simulator/jit.h"
#include "lib/runtime/simulator/library_model.h"
#include "lib/runtime/simulator/machine.h"

namespace hlo::gpu {
namespace {

// In the steps of EvalLimits.
constexpr int64_t kStepsPerThunk = 1000;
constexpr int64_t kStepsPerThread = 8;

struct Free {
  void operator()(void* memory) const { std::free(memory); }
};

struct Buffer {
  std::unique_ptr<std::byte, Free> data;
  std::unique_ptr<uint8_t, Free> written;
  bool is_writable = true;
};

class Simulator final : public Device {
 public:
  Simulator(const LaunchPlan& plan, KernelSource source, const SimulatorOptions& options)
      : plan_(plan),
        source_(std::move(source)),
        limits_(options.limits),
        machine_(options.order, options.seed),
        kernels_(plan.kernels.size()) {}

  absl::Status Allocate() {
    int64_t budget = limits_.max_bytes;
    for (const Allocation& allocation : plan_.allocations) {
      using enum Allocation::Kind;
      const bool is_input = allocation.kind == kParameter || allocation.kind == kConstant;
      if (!is_input) budget -= allocation.size;
      if (budget < 0) {
        return Error("the plan's buffers need more than {}; --max-memory raises the limit",
                     Count(limits_.max_bytes, "byte"));
      }
      // malloc's alignment, 16, is all that kernels may assume.
      const size_t size = std::max<int64_t>(allocation.size, 1);
      Buffer& buffer = buffers_.emplace_back();
      buffer.data.reset(static_cast<std::byte*>(std::malloc(size)));
      buffer.written.reset(static_cast<uint8_t*>(std::calloc(size, 1)));
      buffer.is_writable = !is_input || allocation.output_leaf >= 0;
      if (!buffer.data || !buffer.written) {
        return Error("the host has no memory for a buffer of {}", Count(allocation.size, "byte"));
      }
    }
    return absl::OkStatus();
  }

  const LaunchPlan& plan() const override { return plan_; }

  absl::Status Write(Slice destination, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, ArrayAt(destination).data);
    MarkWritten(destination, true);
    return absl::OkStatus();
  }

  absl::Status Read(Slice source, std::span<std::byte> bytes) override {
    HLO_RETURN_IF_ERROR(Charge(kStepsPerThunk));
    HLO_ASSIGN_OR_RETURN(const std::span<const std::byte> found, WrittenBytes(source));
    std::ranges::copy(found, bytes.begin());
    return absl::OkStatus();
  }

  absl::Status Launch(const Thunk& thunk) override {
    for (const Slice& slice : thunk.discards) MarkWritten(slice, false);
    absl::Status status = Charge(kStepsPerThunk);
    if (status.ok()) {
      status = std::visit([this](const auto& action) { return this->Run(action); }, thunk.action);
    }
    if (status.ok() || !thunk.instruction) return status;
    return Error(thunk.instruction->location(), "simulating '{}': {}", thunk.instruction->name(),
                 MessageOf(status));
  }

 private:
  GlobalArray ArrayAt(Slice slice) const {
    if (!slice) return {};
    assert(slice.offset + slice.size <= plan_.allocations[slice.allocation].size);
    const Buffer& buffer = buffers_[slice.allocation];
    return {buffer.data.get() + slice.offset, buffer.written.get() + slice.offset, slice.size,
            buffer.is_writable};
  }

  void MarkWritten(Slice slice, bool written) {
    if (slice.size > 0) std::memset(ArrayAt(slice).written, written ? 1 : 0, slice.size);
  }

  absl::StatusOr<std::span<const std::byte>> WrittenBytes(Slice slice) const {
    const GlobalArray array = ArrayAt(slice);
    if (const void* gap = std::memchr(array.written, 0, array.size)) {
      return Error("byte {} of the {} at offset {} of buffer {} is read, but was never written",
                   static_cast<const uint8_t*>(gap) - array.written, slice.size, slice.offset,
                   slice.allocation);
    }
    return std::span<const std::byte>(array.data, array.size);
  }

  absl::StatusOr<GlobalArray> Destination(Slice slice) const {
    if (buffers_[slice.allocation].is_writable) return ArrayAt(slice);
    return Error("it writes to buffer {}, which is a constant or a parameter", slice.allocation);
  }

  absl::Status Charge(int64_t steps) {
    if (steps > limits_.max_steps - steps_) {
      return Error("the run takes more than {} steps; --max-steps raises the limit",
                   limits_.max_steps);
    }
    steps_ += steps;
    return absl::OkStatus();
  }

  absl::Status Run(const KernelThunk& thunk) {
    const KernelInfo& info = plan_.kernels[thunk.kernel];
    const auto failure = [&](const std::string& what) -> absl::Status {
      return Error("in kernel '{}', {}", info.name, what);
    };
    if (thunk.blocks < 1 || thunk.blocks > std::numeric_limits<int32_t>::max() ||
        info.threads < 1 || info.threads > Machine::kMaxThreads ||
        thunk.arguments.size() > Machine::kMaxArguments) {
      return failure(Format("{} of {} with {} is more than a GPU can launch",
                            Count(thunk.blocks, "block"), Count(info.threads, "thread"),
                            Count(std::ssize(thunk.arguments), "argument")));
    }
    HLO_RETURN_IF_ERROR(Charge(thunk.blocks * info.threads * kStepsPerThread));
    HostKernel& kernel = kernels_[thunk.kernel];
    if (!kernel.run) {
      absl::StatusOr<HostKernel> compiled =
          jit_.Compile(source_(thunk.kernel), info.name, machine_);
      if (!compiled.ok()) return failure(MessageOf(compiled.status()));
      kernel = *std::move(compiled);
      if (info.is_cooperative && !kernel.shared_bytes.empty()) {
        return failure("the simulator has no shared memory for a cooperative grid");
      }
      SetLaunchOptions(kernel, info.dynamic_shared_bytes, info.is_cooperative);
    }
    std::vector<GlobalArray> arguments(thunk.arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (const auto* slice = std::get_if<Slice>(&thunk.arguments[i])) {
        arguments[i] = ArrayAt(*slice);
      } else {
        machine_.registers().integers[i] = std::get<Progression>(thunk.arguments[i]).first;
      }
    }
    const int64_t allowed = machine_.steps_left() = limits_.max_steps - steps_;
    const auto fault = machine_.Launch(kernel, arguments, thunk.blocks, info.threads);
    HLO_RETURN_IF_ERROR(
        Charge(machine_.steps_left() < 0 ? INT64_MAX : allowed - machine_.steps_left()));
    return fault ? failure(*fault) : absl::OkStatus();
  }

  absl::Status Run(const LibraryThunk& thunk) {
    const auto* matmul = std::get_if<MatmulCall>(&thunk.descriptor);
    const auto is_aligned = [](const Slice& slice) { return slice.offset % kBufferAlignment == 0; };
    if (!std::ranges::all_of(thunk.operands, is_aligned) ||
        !std::ranges::all_of(thunk.results, is_aligned)) {
      return Error("one of its arrays is not aligned to {} bytes", kBufferAlignment);
    }
    std::vector<std::span<const std::byte>> operands;
    for (const Slice& operand : thunk.operands) {
      const bool is_c = matmul && matmul->has_c && operands.size() == 2;
      for (const Slice& result : thunk.results) {
        if (operand.Overlaps(result) && !(is_c && operand == thunk.results[0])) {
          return Error("its result overlaps an operand");
        }
      }
      HLO_ASSIGN_OR_RETURN(operands.emplace_back(), WrittenBytes(operand));
    }
    std::vector<std::span<std::byte>> results;
    for (const Slice& slice : thunk.results) {
      HLO_ASSIGN_OR_RETURN(const GlobalArray result, Destination(slice));
      HLO_RETURN_IF_ERROR(Charge(result.size));
      results.emplace_back(result.data, result.size);
    }
    HLO_RETURN_IF_ERROR(ModelLibraryCall(thunk.descriptor, operands, results));
    for (const Slice& slice : thunk.results) MarkWritten(slice, true);
    if (OverwritesOperand(thunk.descriptor)) MarkWritten(thunk.operands[0], false);
    return absl::OkStatus();
  }

  // Copying what was never written is harmless until something reads the copy.
  absl::Status Run(const CopyThunk& thunk) {
    if (thunk.source.Overlaps(thunk.destination) || thunk.source.size != thunk.destination.size) {
      return Error("its source and destination overlap, or differ in size");
    }
    const GlobalArray source = ArrayAt(thunk.source);
    HLO_ASSIGN_OR_RETURN(const GlobalArray destination, Destination(thunk.destination));
    std::memcpy(destination.data, source.data, source.size);
    std::memcpy(destination.written, source.written, source.size);
    return Charge(source.size / 8);
  }

  absl::Status Run(const MemsetThunk& thunk) {
    HLO_ASSIGN_OR_RETURN(const GlobalArray destination, Destination(thunk.destination));
    std::memset(destination.data, thunk.value, destination.size);
    MarkWritten(thunk.destination, true);
    return Charge(destination.size / 8);
  }

  // RunThunks keeps the other kinds to itself.
  static absl::Status Run(const auto&) { std::unreachable(); }

  const LaunchPlan& plan_;
  KernelSource source_;
  EvalLimits limits_;
  int64_t steps_ = 0;
  std::vector<Buffer> buffers_;
  Machine machine_;
  Jit jit_;
  std::vector<HostKernel> kernels_;  // Each is compiled at its first launch.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenSimulator(const LaunchPlan& plan, KernelSource source,
                                                      const SimulatorOptions& options) {
  auto simulator = std::make_unique<Simulator>(plan, std::move(source), options);
  HLO_RETURN_IF_ERROR(simulator->Allocate());
  return simulator;
}

}  // namespace hlo::gpu
