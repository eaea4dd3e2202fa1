#include "hlo/ir/clone.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "hlo/support/format.h"

namespace hlo {
namespace {

bool OwnsCallee(const Instruction& instruction) {
  return instruction.Is(Opcode::kFusion, Opcode::kAsyncStart);
}

// Copies what `map` lacks. `callee_for` gives the computation that a copy calls.
void CopyInstructions(
    const Computation& source, Computation& target, Instruction* before, CloneMap& map,
    absl::FunctionRef<Computation*(const Instruction&, Computation*)> callee_for) {
  absl::InlinedVector<Instruction*, 8> operands;
  absl::InlinedVector<Computation*, 2> callees;
  for (const Instruction* original : source.instructions()) {
    if (map[original]) continue;
    operands.clear();
    callees.clear();
    for (const Instruction* operand : original->operands()) operands.push_back(map[operand]);
    for (Computation* callee : original->callees())
      callees.push_back(callee_for(*original, callee));
    const std::string_view name = target.module().UniqueLastingName(original->name());
    Instruction* copy = target.CreateCopy(*original, operands, callees, name, before);
    map[original] = copy;
    if (!original->has_control_edges()) continue;
    for (const Instruction* predecessor : original->ControlPredecessors()) {
      copy->AddControlPredecessor(map[predecessor]);
    }
  }
}

Computation* AddEmptyCopy(const Computation& source, Module& module, std::string_view name) {
  Computation* copy = module.AddComputation(name);
  copy->set_location(source.location());
  copy->set_execution_thread(source.execution_thread());
  return copy;
}

// x.clone for x and for x.clone.2, so that clones of clones do not get ever longer names.
Computation* AddEmptyClone(const Computation& source) {
  const std::string_view stem = source.name().substr(0, source.name().rfind(".clone"));
  return AddEmptyCopy(source, source.module(), Format("{}.clone", stem));
}

// Copies the header, the frames and the `chosen` computations, in their order.
std::unique_ptr<Module> CopyComputations(const Module& source,
                                         const std::vector<Computation*>& chosen,
                                         const Computation& entry) {
  auto module = std::make_unique<Module>();
  module->ShareStorageOf(source);
  module->header() = source.header();
  module->frames() = source.frames();
  ComputationMap<Computation*> copies(source);
  for (const Computation* original : chosen) {
    copies[original] = AddEmptyCopy(*original, *module, original->name());
  }
  for (const Computation* original : chosen) {
    CloneMap map(*original);
    CopyInstructions(*original, *copies[original], nullptr, map,
                     [&](const Instruction&, Computation* callee) { return copies[callee]; });
    copies[original]->set_root(map[original->root()]);
  }
  module->set_entry(copies[&entry]);
  return module;
}

}  // namespace

void CloneInto(const Computation& source, Computation& target, Instruction* before, CloneMap& map) {
  std::vector<std::pair<const Computation*, Computation*>> unfilled;
  const auto callee_for = [&](const Instruction& caller, Computation* callee) {
    return OwnsCallee(caller) ? unfilled.emplace_back(callee, AddEmptyClone(*callee)).second
                              : callee;
  };
  CopyInstructions(source, target, before, map, callee_for);
  while (!unfilled.empty()) {
    const auto [original, copy] = unfilled.back();
    unfilled.pop_back();
    CloneMap inner(*original);
    CopyInstructions(*original, *copy, nullptr, inner, callee_for);
    copy->set_root(inner[original->root()]);
  }
}

void CopyControlEdges(const Instruction& from, Instruction& to) {
  for (Instruction* before : from.ControlPredecessors()) to.AddControlPredecessor(before);
  for (Instruction* after : from.ControlSuccessors()) after->AddControlPredecessor(&to);
}

Instruction* WithOperands(Instruction* old, Operands operands) {
  Computation& parent = *old->parent();
  Instruction* copy = parent.CreateCopy(*old, operands, old->callees(), old->name(), old);
  CopyControlEdges(*old, *copy);
  old->ReplaceUsesWith(copy);
  parent.Erase(old);
  return copy;
}

Computation* CloneComputation(const Computation& source, CloneMap* map) {
  Computation* copy = AddEmptyClone(source);
  CloneMap copies(source);
  CloneInto(source, *copy, nullptr, copies);
  copy->set_root(copies[source.root()]);
  if (map) *map = std::move(copies);
  return copy;
}

Computation* MakeCalleeExclusive(Instruction* caller, int64_t index) {
  const Computation& callee = *caller->callee(index);
  if (callee.caller_count() > 1) caller->SetCallee(index, CloneComputation(callee));
  return caller->callee(index);
}

std::unique_ptr<Module> CloneModule(const Module& source) {
  return CopyComputations(source, source.Computations(), *source.entry());
}

std::unique_ptr<Module> ExtractModule(const Computation& entry) {
  std::vector<Computation*> reached = {const_cast<Computation*>(&entry)};
  ComputationMap<bool> seen;
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const Instruction* caller : reached[next]->instructions()) {
      for (Computation* callee : caller->callees()) {
        if (!std::exchange(seen[callee], true)) reached.push_back(callee);
      }
    }
  }
  std::ranges::sort(reached, {}, &Computation::id);
  std::unique_ptr<Module> module = CopyComputations(entry.module(), reached, entry);
  if (entry.is_entry()) return module;

  const ModuleHeader& header = entry.module().header();
  module->header() = {.name = std::string(entry.name()),
                      .location = entry.location(),
                      .is_scheduled = header.is_scheduled,
                      .replica_count = header.replica_count,
                      .num_partitions = header.num_partitions};
  module->DeriveEntryLayout();
  return module;
}

}  // namespace hlo
