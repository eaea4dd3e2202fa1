// Adds the copies that gpu-copy-insertion would be sure to add before a loop: of constants, and, in
// slots that the loop overwrites, of the entry's parameters and of values that fill several slots.
// Likewise for a value that the entry returns twice.
// Made before fusion, they can share a kernel, and a copy of zeros reads nothing.
//
//   while(tuple(zero, zeros, zeros))    =>    while(tuple(copy(zero), copy(zeros), copy(zeros)))
#include "absl/container/flat_hash_set.h"
#include "hlo/analysis/value_tracer.h"
#include "hlo/ir/builder.h"
#include "hlo/transforms/rewriter.h"
#include "lib/transforms/loops/control_flow.h"

namespace hlo {
namespace {

bool IsCallersToKeep(const Instruction& value) {
  const ModuleHeader& header = value.module().header();
  return value.Is(Opcode::kParameter) && value.parent()->is_entry() && header.aliases.empty() &&
         header.donors.empty();
}

void CopyInitialValues(const Instruction& loop, ValueTracer& tracer, Rewriter& rewriter) {
  Instruction* state = loop.operand(0);
  if (!state->Is(Opcode::kTuple) || !state->has_one_use() || loop.sharding()) return;
  Builder builder(state);
  absl::flat_hash_set<const Instruction*> taken;
  for (int64_t slot = 0; slot < state->operand_count(); ++slot) {
    Instruction* value = state->operand(slot);
    if (!value->shape().is_array() || value->sharding()) continue;
    const bool is_splat = value->Is(Opcode::kBroadcast) && value->operand(0)->Is(Opcode::kConstant);
    const bool needs_copy =
        value->Is(Opcode::kConstant) || (!tracer.IsInvariantSlot(loop, slot) &&
                                         (IsCallersToKeep(*value) || !taken.insert(value).second ||
                                          (is_splat && !value->has_one_use())));
    if (!needs_copy) continue;
    state->SetOperand(slot, builder.Add(Opcode::kCopy, value->shape(), {value}));
    rewriter.Remark(loop, "slot {} of '{}' starts from a copy of '{}'", slot, loop.name(),
                    value->name());
    rewriter.Count("initial values copied");
  }
}

// Each result of the entry needs a buffer of its own.
void CopyRepeatedResults(Instruction& root, Rewriter& rewriter) {
  if (!root.Is(Opcode::kTuple) || root.has_uses() || root.sharding()) return;
  Builder builder(&root);
  absl::flat_hash_set<const Instruction*> taken;
  for (int64_t index = 0; index < root.operand_count(); ++index) {
    Instruction* value = root.operand(index);
    if (!value->shape().is_array() || value->sharding() || taken.insert(value).second) continue;
    root.SetOperand(index, builder.Add(Opcode::kCopy, value->shape(), {value}));
    rewriter.Remark(root, "result {} is a copy of '{}'", index, value->name());
    rewriter.Count("results copied");
  }
}

}  // namespace

absl::Status CopyInitialValuesOfLoops(Module& module, Rewriter& rewriter) {
  ValueTracer tracer(module);
  for (const Computation* computation : module.Computations()) {
    if (computation->is_fused()) continue;
    for (const Instruction* loop : InstructionsOf(*computation, Opcode::kWhile)) {
      CopyInitialValues(*loop, tracer, rewriter);
    }
  }
  CopyRepeatedResults(*module.entry()->root(), rewriter);
  return absl::OkStatus();
}

}  // namespace hlo
