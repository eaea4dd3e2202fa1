// Where each array of a scheduled module lives in device memory.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "hlo/ir/id_map.h"
#include "hlo/support/error.h"

namespace hlo::gpu {

// What libraries assume of an address.
inline constexpr int64_t kBufferAlignment = 256;

// A block of device memory that exists for a whole run.
struct Allocation {
  enum class Kind : uint8_t { kParameter, kOutput, kConstant, kTemp };

  Kind kind = Kind::kTemp;
  int64_t size = 0;
  // Of kParameter: which leaf of which parameter of the entry.
  int64_t parameter = -1;
  int64_t parameter_leaf = -1;
  // The leaf of the entry's result that is here at the end of a run, or -1. A kOutput has one, and
  // so does a kParameter that input_output_alias names; no other parameter is written.
  int64_t output_leaf = -1;
  // Of kConstant: which leaf of which constant instruction. It is never written.
  const Instruction* constant = nullptr;
  int64_t constant_leaf = -1;
};

// A part of an allocation. Tokens have none, and test false.
struct Slice {
  int64_t allocation = -1;
  int64_t offset = 0;
  int64_t size = 0;
  // In a launch plan: how far it moves in each trip of the innermost `for` around its thunk.
  int64_t step = 0;

  explicit operator bool() const { return allocation >= 0; }
  bool operator==(const Slice&) const = default;
  bool Overlaps(const Slice& other) const {
    return allocation == other.allocation && offset < other.offset + other.size &&
           other.offset < offset + size;
  }
};

struct BufferOptions {
  // Every offset is a multiple of this power of two.
  int64_t alignment = kBufferAlignment;
  // The bytes of working memory that an instruction needs while it runs. It is asked once about
  // each instruction that has slices.
  std::function<int64_t(const Instruction&)> scratch_bytes;
  // Whether the steps of a loop, call or conditional may overlap in time, as they do when it runs
  // as one kernel. Nothing that it touches then reuses the memory of anything else that it touches.
  std::function<bool(const Instruction&)> runs_unordered;
  // Whether a copy's operand and result share their memory with nothing else that its computation
  // touches.
  std::function<bool(const Instruction&)> keeps_apart;
};

// Covers the entry and the computations that it reaches through call, while, conditional and
// async-start; fused and per-element computations have no buffers. A tuple has no memory of its
// own, so only leaves have slices, numbered as in Shape::Leaves.
//
// These need no work at run time, because both sides have the same slices: tuple,
// get-tuple-element, bitcast, opt-barrier, add-dependency and domain; a callee's parameters and the
// caller's operands; a callee's root and the caller's result; a loop's operand and its result.
//
// A result that InPlaceUpdates lists (hlo/analysis/in_place.h) has the slice of its operand. Any
// other result overlaps no operand, with one exception: an elementwise op, a copy or a fusion may
// get exactly the slice of an operand that each result element reads only at its own position.
class BufferAssignment {
 public:
  // Parameters by number and leaf, then outputs by leaf, then constants, then one kTemp.
  std::span<const Allocation> allocations() const { return allocations_; }
  int64_t temp_allocation() const { return std::ssize(allocations_) - 1; }
  int64_t temp_bytes() const { return allocations_.back().size; }

  // One for each leaf of the instruction's shape.
  std::span<const Slice> SlicesOf(const Instruction& instruction) const {
    const Entry& entry = entries_[instruction.parent()][&instruction];
    return std::span(slices_).subspan(entry.first_slice, instruction.shape().leaf_count());
  }
  Slice SliceOf(const Instruction& instruction, int64_t leaf = 0) const {
    return SlicesOf(instruction)[leaf];
  }
  // What BufferOptions::scratch_bytes asked for; false if that was 0.
  Slice ScratchOf(const Instruction& instruction) const {
    const Entry& entry = entries_[instruction.parent()][&instruction];
    return entry.has_scratch ? slices_[entry.first_slice + instruction.shape().leaf_count()]
                             : Slice();
  }

 private:
  friend class BufferAssigner;

  struct Entry {
    int64_t first_slice = 0;
    bool has_scratch = false;  // Its slice follows those of the leaves.
  };

  std::vector<Allocation> allocations_;
  std::vector<Slice> slices_;
  ComputationMap<InstructionMap<Entry>> entries_;
};

// The module must be scheduled, have a flat call graph and have the copies of gpu-copy-insertion.
absl::StatusOr<BufferAssignment> AssignBuffers(const Module& module,
                                               const BufferOptions& options = {});

// The text of --stage=buffer-assignment.
std::string PrintBufferAssignment(const Module& module, const BufferAssignment& assignment);

// Replays the schedule over the slices, and fails if an instruction would read memory that no
// longer holds its operand.
absl::Status CheckBufferAssignment(const Module& module, const BufferAssignment& assignment);

}  // namespace hlo::gpu
