// Removes what nothing needs: instructions, computations, and parameters and outputs of fusions.
//
//   f = (f32[4], f32[4]) fusion(a, b)           f = f32[4] fusion(a)
//   x = get-tuple-element(f), index=0     =>    ROOT r = negate(f)
//   unused = add(a, b)
//   ROOT r = negate(x)
#include <algorithm>
#include <vector>

#include "hlo/ir/builder.h"
#include "hlo/ir/clone.h"
#include "hlo/transforms/rewriter.h"
#include "lib/transforms/loops/tuples.h"

namespace hlo {
namespace {

// The code of a custom fusion is written elsewhere, for the signature that it has.
bool MayChangeSignature(const Instruction& instruction) {
  return instruction.Is(Opcode::kFusion) && instruction.callee()->caller_count() == 1 &&
         instruction.attrs<FusionAttrs>().kind != FusionKind::kCustom;
}

bool RemoveUnusedOutputs(Instruction& fusion, Rewriter& rewriter) {
  Computation& fused = *fusion.callee();
  Instruction* root = fused.root();
  if (!root->Is(Opcode::kTuple) || root->has_control_edges() || fusion.sharding() ||
      !IsOnlyTakenApart(fusion)) {
    return false;
  }
  std::vector<bool> is_used = ReadElements(fusion);
  FusionAttrs attrs = fusion.attrs<FusionAttrs>();
  for (const OutputOperandAlias& alias : attrs.aliasing) {
    if (alias.output_index.empty()) return false;
    is_used[alias.output_index.front()] = true;
  }
  const int64_t used_count = std::ranges::count(is_used, true);
  if (used_count == root->operand_count() || used_count == 0) return false;
  rewriter.Remark(fusion, "removed {} of '{}'",
                  Count(root->operand_count() - used_count, "unused output"), fusion.name());
  rewriter.Count("fusion outputs", root->operand_count() - used_count);

  const std::vector<int64_t> positions = KeepElements(fusion, is_used);
  KeepResults(fused, is_used, rewriter);
  std::vector<OutputOperandAlias> aliasing = attrs.aliasing.ToVector();
  for (OutputOperandAlias& alias : aliasing) {
    std::vector<int64_t> index = alias.output_index.ToVector();
    index.front() = positions[index.front()];
    alias.output_index = index;
  }
  attrs.aliasing = aliasing;
  fusion.set_attrs(attrs);
  return true;
}

// A fusion with one output left needs no tuple.
void UnwrapSoleOutput(Instruction& fusion) {
  Computation& fused = *fusion.callee();
  Instruction* root = fused.root();
  if (root->operand_count() != 1 || !root->operand(0)->has_one_use() ||
      !fusion.attrs<FusionAttrs>().aliasing.empty()) {
    return;
  }
  const std::vector<Instruction*> reads = fusion.Users();
  for (const Instruction* read : reads) {
    if (read->has_control_edges() || read->has_annotations()) return;
  }
  fused.set_root(root->operand(0));
  fused.Erase(root);
  fusion.set_shape(fusion.shape().element(0));
  for (Instruction* read : reads) {
    read->ReplaceUsesWith(&fusion);
    read->parent()->Erase(read);
  }
}

void RemoveUnusedParameters(Instruction* fusion, Rewriter& rewriter) {
  Computation& fused = *fusion->callee();
  const auto is_unused = [](const Instruction* parameter) {
    return !parameter->has_uses() && !parameter->is_root() && !parameter->has_control_edges();
  };
  if (std::ranges::none_of(fused.parameters(), is_unused)) return;

  FusionAttrs attrs = fusion->attrs<FusionAttrs>();
  std::vector<OutputOperandAlias> aliasing = attrs.aliasing.ToVector();
  std::vector<bool> is_aliased(fusion->operand_count());
  for (const OutputOperandAlias& alias : aliasing) is_aliased[alias.operand] = true;
  std::vector<Instruction*> operands;
  std::vector<int64_t> positions;
  for (int64_t number = 0; number < fusion->operand_count(); ++number) {
    positions.push_back(std::ssize(operands));
    if (is_unused(fused.parameter(number)) && !is_aliased[number]) {
      fused.Erase(fused.parameter(number));
    } else {
      operands.push_back(fusion->operand(number));
    }
  }
  const int64_t removed = fusion->operand_count() - std::ssize(operands);
  if (removed == 0) return;
  rewriter.Remark(*fusion, "removed {} of '{}'", Count(removed, "unused operand"), fusion->name());
  rewriter.Count("fusion parameters", removed);

  fused.RenumberParameters();
  for (OutputOperandAlias& alias : aliasing) alias.operand = positions[alias.operand];
  attrs.aliasing = aliasing;
  fusion->set_attrs(attrs);
  WithOperands(fusion, operands);
}

void RemoveUncalledComputations(Module& module, Rewriter& rewriter) {
  for (Computation* computation : module.Computations()) {
    if (computation->is_entry() || computation->is_erased() || computation->caller_count() > 0) {
      continue;
    }
    rewriter.Remark(*computation->root(), "removed '{}', which nothing calls", computation->name());
    rewriter.Count("uncalled computations");
    module.EraseIfUnused(computation);
  }
}

}  // namespace

absl::Status EliminateDeadCode(Computation& computation, Rewriter& rewriter) {
  // Users come first, so one sweep finds everything.
  for (Instruction* next = computation.last(); next;) {
    Instruction* instruction = std::exchange(next, next->previous());
    if (rewriter.IsDead(*instruction)) {
      rewriter.Remark(*instruction, "removed '{}', which nothing uses", instruction->name());
      rewriter.Count("instructions");
      computation.Erase(instruction);
      for (Computation* callee : instruction->callees()) rewriter.module().EraseIfUnused(callee);
    } else if (MayChangeSignature(*instruction)) {
      if (RemoveUnusedOutputs(*instruction, rewriter)) UnwrapSoleOutput(*instruction);
      RemoveUnusedParameters(instruction, rewriter);
    } else if (rewriter.wants_remarks() && !instruction->has_uses() && !instruction->is_root() &&
               !instruction->Is(Opcode::kParameter)) {
      rewriter.Remark(*instruction, "'{}' is unused, but has {}", instruction->name(),
                      instruction->has_control_edges() ? "control edges" : "a side effect");
    }
  }
  // The entry is visited whenever anything that it reaches has changed.
  if (computation.is_entry()) RemoveUncalledComputations(rewriter.module(), rewriter);
  return absl::OkStatus();
}

}  // namespace hlo
