// The ways to make a module smaller, and the surgery that they share.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "hlo/ir/module.h"

namespace hlo::reduce {

// An edit asks about each place where it could act, in an order that depends only on the module,
// and acts on those that it is given. So the search can bisect any edit without knowing its places.
class Choice {
 public:
  Choice(int64_t begin, int64_t end) : begin_(begin), end_(end) {}

  bool Take() {
    const int64_t place = asked_++;
    return begin_ <= place && place < end_;
  }
  int64_t asked() const { return asked_; }

 private:
  int64_t begin_;
  int64_t end_;
  int64_t asked_ = 0;
};

// Edits keep the module valid where that is easy; the search discards what is not. They leave the
// header, stored order, parameter numbers and computations that lose their callers to `Draft`.
using Edit = void(Module&, Choice&);

// computations.cc
Edit DropUncalled, MakeEntry, InlineCallees;
// instructions.cc
Edit CutOut, ReplaceWithParameters, ReplaceWithZeros, MakeResult, ForwardFirstOperand,
    ForwardLastOperand, MergeFillers;
// slots.cc
Edit DropUnusedInputs, DropOperands, DropTupleSlots;
// attributes.cc
Edit DropMetadata, DropAttributes, DropHeaderFields;
// shapes.cc
Edit SizesToOne, AxesToOne, HalveSizes, TrimSizes, DropUnitDimensions, DropLayouts;

// A copy of a module to be edited.
class Draft {
 public:
  explicit Draft(const Module& original);

  Module& module() { return *module_; }
  // Brings the rest of the module in line with an edit. Returns whether it is then valid.
  bool Settle();

 private:
  struct Value {
    const Instruction* instruction;
    Shape shape;  // Before the edit.
  };

  bool IsInEntry(const Instruction* instruction) const;
  void SettleEntryLayout();
  void SettleAliases();

  std::unique_ptr<Module> module_;
  std::vector<Computation*> used_;
  std::vector<Value> parameters_;
  Value root_;
  std::vector<const Instruction*> results_;  // The root's operands, if it is a tuple.
};

// All of them, in stored order.
std::vector<Instruction*> AllInstructions(const Module& module);

// Offers each instruction that is `eligible`, and returns those taken.
std::vector<Instruction*> Choose(const Module& module, Choice& choice,
                                 absl::FunctionRef<bool(const Instruction&)> eligible);

// Whether it is of the kinds that stand in for removed ops, and so does not count as an op.
bool IsFiller(const Instruction& instruction);

bool IsUnused(const Instruction& instruction);

// Erases those that are unused, side effects or not, and then likewise their operands. Only the
// entry loses parameters.
void EraseUnused(std::vector<Instruction*> pending);

// Changes the shape of a tuple, and drops the annotations that described its old elements.
void SetTupleShape(Instruction& instruction, Shape shape);

// Makes values to take the place of removed ones.
class StandIns {
 public:
  // Null if the shape has no zeros, as an opaque or unbounded one has not.
  Instruction* Zeros(Computation& computation, Shape shape);
  // A new parameter in the entry, where nothing has to pass it. Elsewhere, zeros.
  Instruction* Input(Computation& computation, Shape shape);

 private:
  Instruction* MakeZeros(Computation& computation, Shape shape);

  absl::flat_hash_map<std::pair<const Computation*, Shape>, Instruction*> zeros_;
};

}  // namespace hlo::reduce
