// Something that runs launch plans: a GPU, or the simulator.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "hlo/eval/interpreter.h"
#include "hlo/gpu/launch_plan.h"

namespace hlo::gpu {

// A device that holds the kernels and the memory of one plan. Work happens in the order of the
// calls, though perhaps after they return; an error may then come from a later call.
class Device {
 public:
  virtual ~Device() = default;

  virtual const LaunchPlan& plan() const = 0;
  virtual absl::Status Write(Slice destination, std::span<const std::byte> bytes) = 0;
  virtual absl::Status Read(Slice source, std::span<std::byte> bytes) = 0;
  // Takes a kernel, library, copy or memset thunk, as InTrips gives it.
  virtual absl::Status Launch(const Thunk& thunk) = 0;
};

// Does the work of a collective, a custom-call or a transfer.
using HostFunction = std::function<absl::Status(const Thunk&, Device&)>;

// Fills the constants. One that is '{...}' is an error, unless `options` asks for stand-ins.
absl::Status WriteConstants(Device& device, const EvalOptions& options);

// Takes one value for each parameter of the entry.
absl::Status WriteArguments(Device& device, std::span<const Literal> arguments);

// Runs the plan with the host in charge of loops and branches. Without `host`, reaching a thunk
// that needs one is an error that names it.
absl::Status RunThunks(Device& device, const HostFunction& host = nullptr);

absl::StatusOr<Literal> ReadResult(Device& device);

}  // namespace hlo::gpu
