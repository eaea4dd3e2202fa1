// Copies of computations and modules.
#pragma once

#include <memory>

#include "hlo/ir/id_map.h"

namespace hlo {

// For each instruction of a computation, the one that stands for it elsewhere.
using CloneMap = InstructionMap<Instruction*>;

// Copies the instructions of `source`, with the control edges among them, into `target`: just
// before `before`, or last if that is null. Instructions that `map` has already are not copied, so
// map parameters to arguments to inline. `source` must be in order. A fusion or an async-start gets
// its own copy of its computation, which cannot be shared; other callees are shared.
void CloneInto(const Computation& source, Computation& target, Instruction* before, CloneMap& map);

// Orders `to` after the control predecessors of `from`, and before its control successors.
void CopyControlEdges(const Instruction& from, Instruction& to);

// Replaces an instruction with one that differs only in its operands, and returns that.
Instruction* WithOperands(Instruction* old, Operands operands);

// A copy named NAME.clone in the same module, as CloneInto makes it. Fills `map` if it is given.
Computation* CloneComputation(const Computation& source, CloneMap* map = nullptr);

// Gives `caller` a copy of its callee, unless it is the only caller. Returns the callee.
Computation* MakeCalleeExclusive(Instruction* caller, int64_t index);

// A copy with the same names, locations and stored order. It may outlive the original.
std::unique_ptr<Module> CloneModule(const Module& source);

// A module whose entry is a copy of `entry`, with copies of everything it calls.
std::unique_ptr<Module> ExtractModule(const Computation& entry);

}  // namespace hlo
