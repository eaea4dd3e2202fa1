// What a host must do to run a compiled module. docs/launch-plan.md specifies its JSON form.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "hlo/gpu/buffer_assignment.h"
#include "hlo/gpu/library_call.h"
#include "hlo/gpu/progression.h"

namespace llvm {
class raw_ostream;  // NOLINT(readability-identifier-naming)
}

namespace hlo::gpu {

// From this architecture on, a kernel may be launched before the previous one has ended.
inline constexpr int kEarlyLaunchSm = 90;

// A leaf of a value, in the layout of its shape. A token has no slice.
struct DeviceArray {
  Shape shape;
  Slice slice;
  // Of a dynamic array, whose elements lie as if it had its bounds: an s32 for each dimension.
  Slice sizes;
};

struct KernelInfo {
  std::string name;
  int64_t threads = 0;
  int64_t shared_bytes = 0;
  int64_t parameter_count = 0;
  int64_t dynamic_shared_bytes = 0;  // What each launch must ask for.
  // Whether its blocks wait for each other, so that all must be resident. It works with any number
  // of them, so a launch takes fewer than its thunk says if the device has no room for more.
  bool is_cooperative = false;
};

struct KernelThunk {
  // An integer steps with the innermost `for` around the thunk.
  using Argument = std::variant<Slice, Progression>;

  int64_t kernel = 0;  // In LaunchPlan::kernels.
  int64_t blocks = 1;
  std::vector<Argument> arguments;
  std::optional<double> seconds;  // See KernelLaunch.
};

struct LibraryThunk {
  LibraryDescriptor descriptor;
  std::vector<Slice> operands;
  std::vector<Slice> results;
};

// A collective, a custom-call or a transfer: work that the host must supply.
struct HostThunk {
  std::string target;  // Of a custom-call; otherwise the opcode.
  std::vector<DeviceArray> operands;
  std::vector<DeviceArray> results;
};

struct CopyThunk {
  Slice source;
  Slice destination;
};

struct MemsetThunk {
  Slice destination;
  uint8_t value = 0;
};

// An index into LaunchPlan::sequences.
using SequenceId = int64_t;

// Two slices of one size that trade places.
struct Swap {
  Slice first;
  Slice second;
};

struct ForThunk {
  int64_t trip_count = 0;
  SequenceId body = 0;
  // They hold in odd trips, for all thunks at any depth, and do not overlap each other.
  std::vector<Swap> swaps;
};

struct WhileThunk {
  SequenceId condition = 0;
  Slice predicate;
  SequenceId body = 0;
};

// A pred selects branch 0 if it is true. An s32 that is out of range selects the last branch.
struct ConditionalThunk {
  DeviceArray selector;
  std::vector<SequenceId> branches;
};

struct Thunk {
  const Instruction* instruction = nullptr;
  std::variant<KernelThunk, LibraryThunk, HostThunk, CopyThunk, MemsetThunk, ForThunk, WhileThunk,
               ConditionalThunk>
      action;
  // Memory whose contents stop mattering just before this thunk. The simulator poisons it.
  std::vector<Slice> discards;
  // Of a thunk that InTrips made: the one in the plan.
  const Thunk* origin = nullptr;

  const Thunk& planned() const { return origin ? *origin : *this; }
};

// It points into its module, which must outlive it.
struct LaunchPlan {
  const Module* module = nullptr;
  int sm = 0;                           // The 90 of sm_90.
  std::vector<Allocation> allocations;  // The last is the temporary one.
  std::vector<DeviceArray> parameters;  // The leaves of all parameters, in order.
  std::vector<DeviceArray> results;
  std::vector<KernelInfo> kernels;
  // The first is the program. Each other belongs to one thunk of an earlier sequence. They are kept
  // flat so that no depth of loops needs recursion.
  std::vector<std::vector<Thunk>> sequences;
};

// The array that a constant allocation holds, which may be unknown.
Literal ValueOf(const Allocation& constant);

// The sequences that a thunk runs.
std::vector<SequenceId> SequencesOf(const Thunk& thunk);

// Whether an address or an integer of the thunk itself has a step.
bool HasSteps(const Thunk& thunk);

// Where a run is in a counted loop.
struct Trip {
  const ForThunk* loop = nullptr;
  int64_t number = 0;
};

// The thunk with the addresses and integers that it has in these trips of the loops around it,
// which come outermost first. Nothing in it has a step.
Thunk InTrips(const Thunk& thunk, std::span<const Trip> trips);

// The oldest version of the JSON form that can describe the plan.
int VersionOf(const LaunchPlan& plan);

void PrintLaunchPlan(const LaunchPlan& plan, llvm::raw_ostream& out);

}  // namespace hlo::gpu
