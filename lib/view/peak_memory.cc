#include "lib/view/peak_memory.h"

#include <algorithm>
#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"
#include "hlo/analysis/call_graph.h"
#include "hlo/analysis/in_place.h"
#include "hlo/analysis/leaves.h"

namespace hlo::view {
namespace {

using ByteCount = __int128;  // Wide enough for any sum of arrays.

struct ParameterLeaf {
  int64_t number = -1;  // Or -1 for an array that is not a parameter's.
  int64_t leaf = 0;
};

// What a caller needs to know of a computation.
struct Frame {
  ByteCount peak = 0;  // A callee's parameters and results are its caller's, and do not count.
  std::vector<ParameterLeaf> results;
};

class Scan {
 public:
  Scan(const Computation& computation, const ComputationMap<Frame>& frames, MemoryUse& use)
      : computation_(computation), frames_(frames), use_(use), leaves_(computation) {}

  Frame Run() {
    buffers_.reserve(computation_.instruction_count());
    for (const Instruction* instruction : computation_.instructions()) {
      Visit(*instruction);
      ++step_;
    }
    Frame frame;
    for (const int32_t id : leaves_[computation_.root()]) {
      Buffer& result = buffers_[id];
      result.last = step_;
      if (!computation_.is_entry()) result.bytes = 0;
      frame.results.push_back(result.parameter);
    }
    frame.peak = FindPeak();
    return frame;
  }

 private:
  using Leaves = absl::InlinedVector<int32_t, 4>;  // Positions in buffers_.

  struct Buffer {
    int64_t bytes = 0;
    int64_t first = 0;
    int64_t last = 0;
    int64_t overwritten_at = -1;
    ParameterLeaf parameter;
  };

  void Visit(const Instruction& instruction) {
    Leaves& leaves = leaves_[&instruction];
    leaves.assign(instruction.shape().leaf_count(), -1);
    const auto buffer_of = [&](int64_t operand, int64_t leaf) {
      return leaves_[instruction.operand(operand)][leaf];
    };
    ForEachForwardedLeaf(instruction, [&](int64_t leaf, int64_t operand, int64_t operand_leaf) {
      leaves[leaf] = buffer_of(operand, operand_leaf);
    });
    if (instruction.Is(Opcode::kCall, Opcode::kWhile)) {
      const bool is_loop = instruction.Is(Opcode::kWhile);
      for (int64_t leaf = 0; const ParameterLeaf& from : frames_[instruction.callee()].results) {
        if (from.number >= 0 && (!is_loop || from.leaf == leaf)) {
          leaves[leaf] = buffer_of(from.number, from.leaf);
        } else if (is_loop) {
          buffers_[buffer_of(0, leaf)].overwritten_at = step_;
        }
        ++leaf;
      }
    }
    for (const InPlaceUpdate& update : InPlaceUpdates(instruction)) {
      buffers_[buffer_of(update.operand, update.operand_leaf)].overwritten_at = step_;
    }
    if (!IsView(instruction)) {
      for (const Instruction* operand : instruction.operands()) {
        for (const int32_t id : leaves_[operand]) buffers_[id].last = step_;
      }
    }
    for (int64_t leaf = 0; leaf < std::ssize(leaves); ++leaf) {
      if (leaves[leaf] < 0) leaves[leaf] = Allocate(instruction, leaf);
    }
  }

  int32_t Allocate(const Instruction& instruction, int64_t leaf) {
    const Shape shape = LeafShape(instruction.shape(), leaf);
    Buffer buffer{.bytes = LeafBytes(shape), .first = step_, .last = step_};
    if (instruction.Is(Opcode::kParameter)) {
      buffer.parameter = {instruction.parameter_number(), leaf};
      if (!computation_.is_entry()) buffer.bytes = 0;
    }
    // The result of control flow is listed where its callee makes it.
    if (buffer.bytes > 0 && !instruction.HasTrait(kControlFlow)) {
      use_.arrays.push_back({&instruction, shape});
    }
    if (instruction.Is(Opcode::kParameter, Opcode::kConstant)) {  // They last for the whole run.
      (instruction.Is(Opcode::kParameter) ? use_.parameter_bytes : use_.constant_bytes) +=
          static_cast<double>(buffer.bytes);
      buffer.bytes = 0;
    }
    buffers_.push_back(buffer);
    return static_cast<int32_t>(buffers_.size() - 1);
  }

  ByteCount FindPeak() {
    std::vector<ByteCount> changes(step_ + 2);
    for (const Buffer& buffer : buffers_) {
      changes[buffer.first] += buffer.bytes;
      changes[buffer.last + (buffer.overwritten_at == buffer.last ? 0 : 1)] -= buffer.bytes;
    }
    ByteCount live = 0;
    ByteCount peak = -1;
    for (int64_t step = 0; const Instruction* instruction : computation_.instructions()) {
      live += changes[step++];
      ByteCount inside = 0;
      if (instruction->HasTrait(kControlFlow)) {
        for (const Computation* callee : instruction->callees()) {
          inside = std::max(inside, frames_[callee].peak);
        }
      }
      if (live + inside <= peak) continue;
      peak = live + inside;
      if (computation_.is_entry()) use_.peak_at = instruction;
    }
    return peak;
  }

  const Computation& computation_;
  const ComputationMap<Frame>& frames_;
  MemoryUse& use_;
  InstructionMap<Leaves> leaves_;
  std::vector<Buffer> buffers_;
  int64_t step_ = 0;
};

}  // namespace

absl::StatusOr<MemoryUse> EstimateMemory(const Module& module) {
  HLO_RETURN_IF_ERROR(CheckLeafCount(module));
  const CallGraph graph(module);
  ComputationMap<Frame> frames(module);
  MemoryUse use;
  use.arrays.reserve(module.InstructionCount());
  for (const Computation* computation : graph.buffer_computations()) {
    frames[computation] = Scan(*computation, frames, use).Run();
  }
  use.peak_bytes =
      static_cast<double>(frames[module.entry()].peak) + use.parameter_bytes + use.constant_bytes;
  return use;
}

}  // namespace hlo::view
