// What is known at compile time about each trip of a counted loop.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hlo/analysis/loop_analysis.h"
#include "hlo/analysis/side_effects.h"
#include "hlo/gpu/progression.h"
#include "hlo/ir/id_map.h"

namespace hlo::gpu {

// Describes the body as it was at construction, in which the stored order must be valid.
class Trips {
 public:
  // Needs a loop that runs at least twice, has its body to itself, and keeps its state in a tuple
  // that the body takes apart and builds anew. Its condition may not have a side effect.
  static std::optional<Trips> Of(const Instruction& loop, LoopAnalysis& loops,
                                 SideEffects& side_effects);

  int64_t count() const { return count_; }
  int64_t counter_slot() const { return counter_slot_; }

  // Of an integer or pred scalar in the body.
  std::optional<Progression> ValueOf(const Instruction& value) const { return values_[&value]; }

  // The slot that `value` reads, if it is a get-tuple-element of the body's parameter.
  std::optional<int64_t> SlotOf(const Instruction& value) const;
  // Whether `value` reads a slot that the body hands on as it is.
  bool IsInvariant(const Instruction& value) const;
  // Whether `value` reads a slot, and has the one use that the body makes of that.
  bool IsUsedOnce(const Instruction& value) const;

  // The first element of the window of a dynamic-slice or dynamic-update-slice, which may be
  // isolated. Nothing unless the window is contiguous and its start is never clamped.
  std::optional<Progression> StartOf(const Instruction& op) const;
  // The index along the first dimension, if the window is one row and visits each row once.
  std::optional<Progression> RowOf(const Instruction& op) const;

 private:
  Trips(const Instruction& loop, const CountedLoop& counter);
  std::optional<Progression> Evaluate(const Instruction& value) const;
  std::optional<Progression> Compare(Direction direction, Progression a, Progression b) const;
  std::optional<Progression> IfItFits(__int128 first, __int128 step, ElementType type) const;

  const Computation* body_;
  int64_t count_;
  int64_t counter_slot_;
  std::vector<int64_t> slot_uses_;
  InstructionMap<std::optional<Progression>> values_;
};

// Puts an op in a custom fusion of its own with the same operands, so that no kernel absorbs it.
Instruction* Isolate(Instruction* op);
// The op inside such a fusion, or else the instruction itself.
const Instruction& WithoutIsolation(const Instruction& instruction);

}  // namespace hlo::gpu
