// Gives each call, loop and branch its own copy of the computations that it runs, so that one place
// in memory can be chosen for each value. Reducers and the like stay shared.
//
//   a = call(x), to_apply=f    =>    a = call(x), to_apply=f
//   b = call(y), to_apply=f          b = call(y), to_apply=f.clone
#include <cstdint>
#include <utility>
#include <vector>

#include "hlo/ir/clone.h"
#include "hlo/support/saturating.h"
#include "hlo/transforms/rewriter.h"

namespace hlo {
namespace {

bool NeedsOwnCallees(const Instruction& caller) {
  return caller.HasTrait(kControlFlow) || caller.Is(Opcode::kFusion);
}

// Sharing can double at each level of calls, so the result is measured before it is built.
absl::Status CheckFlatSize(const std::vector<Computation*>& callees_first, Rewriter& rewriter) {
  ComputationMap<int64_t> sizes(rewriter.module());
  ComputationMap<bool> stays_shared(rewriter.module());
  int64_t total = 0;
  for (const Computation* computation : callees_first) {
    int64_t size = computation->instruction_count();
    for (const Instruction* caller : computation->instructions()) {
      for (const Computation* callee : caller->callees()) {
        if (NeedsOwnCallees(*caller)) {
          size = SaturatingSum(size, sizes[callee]);
        } else if (!std::exchange(stays_shared[callee], true)) {
          total = SaturatingSum(total, sizes[callee]);
        }
      }
    }
    sizes[computation] = size;
    if (computation->caller_count() == 0) total = SaturatingSum(total, size);
  }
  if (total == rewriter.module().InstructionCount()) return absl::OkStatus();
  return rewriter.CheckSize(total, rewriter.module().entry()->location(),
                            "flattening the call graph");
}

}  // namespace

absl::Status FlattenCallGraph(Module& module, Rewriter& rewriter) {
  std::vector<Computation*> pending = module.CalleesFirst();
  HLO_RETURN_IF_ERROR(CheckFlatSize(pending, rewriter));
  ComputationMap<bool> is_known(module);
  for (const Computation* computation : pending) is_known[computation] = true;

  // Callers come first, and the last caller of a computation keeps the original.
  while (!pending.empty()) {
    const Computation* computation = pending.back();
    pending.pop_back();
    if (!computation->has_callees()) continue;
    for (Instruction* caller = computation->last(); caller; caller = caller->previous()) {
      for (int64_t index = std::ssize(caller->callees()) - 1; index >= 0; --index) {
        const Computation* shared = caller->callee(index);
        if (NeedsOwnCallees(*caller) && MakeCalleeExclusive(caller, index) != shared) {
          rewriter.Remark(*caller, "'{}' gets its own copy of '{}'", caller->name(),
                          shared->name());
          rewriter.Count("computations cloned");
        }
        Computation* callee = caller->callee(index);
        if (!std::exchange(is_known[callee], true)) pending.push_back(callee);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace hlo
