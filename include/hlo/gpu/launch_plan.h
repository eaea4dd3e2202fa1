// What a host must do to run a compiled module. docs/launch-plan.md specifies its JSON form.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "hlo/gpu/buffer_assignment.h"
#include "hlo/gpu/library_call.h"

namespace llvm {
class raw_ostream;  // NOLINT(readability-identifier-naming)
}

namespace hlo::gpu {

// Grows when a host that was written for the previous version would misread a plan.
inline constexpr int kLaunchPlanVersion = 1;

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
};

struct KernelThunk {
  using Argument = std::variant<Slice, int64_t>;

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

struct ForThunk {
  int64_t trip_count = 0;
  SequenceId body = 0;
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

void PrintLaunchPlan(const LaunchPlan& plan, llvm::raw_ostream& out);

}  // namespace hlo::gpu
