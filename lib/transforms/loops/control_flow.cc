#include "lib/transforms/loops/control_flow.h"

#include <algorithm>
#include <memory>
#include <ranges>
#include <utility>

#include "hlo/ir/clone.h"
#include "lib/transforms/loops/tuples.h"
#include "lib/transforms/simplify/sweep.h"

namespace hlo {
namespace {

constexpr int64_t kShareOfLimit = 20;

// What a dissolved site computed may decide the next one. Left to the other passes of a fixpoint,
// such a chain would take a round for each link.
class ChainFolder {
 public:
  explicit ChainFolder(Rewriter& rewriter)
      : rewriter_(rewriter),
        folder_(MakeConstantFolder(rewriter, {.max_elements = 1, .max_steps = 10'000})) {}

  // Folds the scalars before `site`, back to where the last call ended.
  void FoldUpTo(const Instruction& site) {
    std::vector<Instruction*> stretch;
    for (Instruction* next = site.previous(); next && !std::exchange(is_seen_[next], true);
         next = next->previous()) {
      stretch.push_back(next);
    }
    for (Instruction* instruction : std::views::reverse(stretch)) {
      if (instruction->is_erased() || ForwardTupleElement(instruction, rewriter_)) continue;
      if (instruction->callees().empty()) folder_->Rewrite(instruction);
    }
  }

 private:
  Rewriter& rewriter_;
  std::unique_ptr<Simplifier> folder_;
  InstructionMap<bool> is_seen_;
};

}  // namespace

bool MayHave(const Module& module, Opcode opcode) {
  return std::ranges::any_of(module.Computations(),
                             [&](const Computation* each) { return each->MayHave(opcode); });
}

std::vector<Instruction*> InstructionsOf(const Computation& computation, Opcode opcode) {
  std::vector<Instruction*> found;
  if (computation.is_erased() || !computation.MayHave(opcode)) return found;
  for (Instruction* instruction : computation.instructions()) {
    if (instruction->Is(opcode)) found.push_back(instruction);
  }
  return found;
}

void DissolveOutsideIn(Opcode opcode, Rewriter& rewriter,
                       absl::FunctionRef<bool(Instruction*)> dissolve) {
  for (Computation* computation : std::views::reverse(rewriter.module().CalleesFirst())) {
    std::vector<Instruction*> pending = InstructionsOf(*computation, opcode);
    std::ranges::reverse(pending);
    std::vector<Instruction*> operands;
    std::optional<ChainFolder> chain;
    while (!pending.empty()) {
      Instruction* site = pending.back();
      pending.pop_back();
      if (site->is_erased()) continue;
      if (chain) chain->FoldUpTo(*site);
      const uint32_t first_new_id = computation->id_limit();
      const Instruction* after = site->next();
      if (!dissolve(site)) continue;
      // Only a site that an earlier round had to leave suggests a chain.
      if (!chain && rewriter.last_seen_revision() > 0) chain.emplace(rewriter);
      operands.append_range(site->operands());
      for (Computation* callee : site->callees()) rewriter.module().EraseIfUnused(callee);
      for (Instruction* added = after ? after->previous() : computation->last();
           added && added->id() >= first_new_id; added = added->previous()) {
        if (added->Is(opcode)) pending.push_back(added);
      }
    }
    if (operands.empty()) continue;
    ForwardTupleElements(*computation, rewriter);
    for (Instruction* operand : operands) rewriter.EraseIfDead(operand);
  }
}

bool GrowthLimit::Allow(const Instruction& cause, int64_t instruction_count) {
  if (instruction_count == 0) return true;
  if (!size_) size_ = rewriter_.module().InstructionCount();
  const int64_t limit = rewriter_.options().max_instructions / kShareOfLimit;
  if (instruction_count > limit - *size_) {
    rewriter_.Remark(cause, "'{}' stays: copies of its computations would take the module past {}",
                     cause.name(), Count(limit, "instruction"));
    return false;
  }
  *size_ += instruction_count;
  return true;
}

bool GrowthLimit::Unshare(Instruction* caller) {
  int64_t copied = 0;
  for (const Computation* callee : caller->callees()) {
    if (callee->caller_count() > 1) copied += callee->instruction_count();
  }
  if (!Allow(*caller, copied)) return false;
  for (int64_t index = 0; index < std::ssize(caller->callees()); ++index) {
    MakeCalleeExclusive(caller, index);
  }
  return true;
}

}  // namespace hlo
