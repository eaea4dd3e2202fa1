// Merges instructions that compute the same value, and computations that are identical.
//
//   a = add(x, y)                                a = add(x, y)
//   b = add(y, x)                          =>
//   r = reduce(a, z), to_apply=sum               r = reduce(a, z), to_apply=sum
//   s = reduce(b, z), to_apply=sum.clone         users of s read r
#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "hlo/transforms/rewriter.h"
#include "lib/transforms/simplify/computation_classes.h"
#include "lib/transforms/simplify/sweep.h"

namespace hlo {
namespace {

constexpr int kMaxOperandsSearched = 3;
constexpr int kMaxUsesSearched = 4;

bool SameOperands(const Instruction& a, const Instruction& b) {
  return std::ranges::equal(a.operands(), b.operands()) ||
         (a.HasTrait(kCommutative) && a.operand(0) == b.operand(1) && a.operand(1) == b.operand(0));
}

size_t HashWithOperands(size_t hash, const Instruction& instruction) {
  if (instruction.HasTrait(kCommutative)) {
    const uint32_t lhs = instruction.operand(0)->id();
    const uint32_t rhs = instruction.operand(1)->id();
    return absl::HashOf(hash, std::min(lhs, rhs), std::max(lhs, rhs));
  }
  for (const Instruction* operand : instruction.operands()) {
    hash = absl::HashOf(hash, operand->id());
  }
  return hash;
}

class DuplicateMerger : public Simplifier {
 public:
  explicit DuplicateMerger(Rewriter& rewriter) : rewriter_(rewriter), classes_(rewriter) {}

  void Enter(Computation& computation) override {
    table_.clear();
    is_seen_.assign(computation.id_limit(), false);
  }

  bool Finish(Computation& computation) override {
    if (!computation.is_entry()) classes_.Add(computation);
    return classes_.LeaderOf(&computation) != &computation && !IsOwned(computation);
  }

  bool Rewrite(Instruction* instruction) override {
    ShareCallees(instruction);  // It leaves the instruction in place, so it is no rewrite.
    if (!IsOnlyAValue(*instruction)) return false;
    Instruction* twin = FindOrAdd(instruction);
    if (twin == instruction) return false;
    rewriter_.Remark(*instruction, "'{}' is merged into '{}'", instruction->name(), twin->name());
    rewriter_.Count("instructions merged");
    instruction->ReplaceUsesWith(twin);
    rewriter_.EraseIfDead(instruction);
    return true;
  }

 private:
  void ShareCallees(Instruction* caller) {
    for (int64_t index = 0; index < std::ssize(caller->callees()); ++index) {
      Computation* callee = caller->callee(index);
      Computation* leader = classes_.LeaderOf(callee);
      if (leader == callee || leader->is_erased() || IsOwned(*callee)) continue;
      rewriter_.Remark(*caller, "'{}' calls '{}', which is identical to '{}'", caller->name(),
                       leader->name(), callee->name());
      caller->SetCallee(index, leader);
      rewriter_.module().EraseIfUnused(callee);
      if (callee->is_erased()) rewriter_.Count("computations merged");
    }
  }

  // Whether nothing but its value tells the instruction from a twin.
  bool IsOnlyAValue(const Instruction& instruction) {
    switch (instruction.opcode()) {
      case Opcode::kParameter:
      case Opcode::kOptBarrier:  // Two barriers are how a program asks for two evaluations.
      case Opcode::kDomain:
      case Opcode::kAsyncUpdate:
        return false;
      case Opcode::kCustomCall:  // One without operands makes a fresh buffer or handle.
        if (instruction.operands().empty()) return false;
        break;
      case Opcode::kCopy:  // Under a schedule it is there to give the value a second buffer.
        if (rewriter_.module().is_scheduled()) return false;
        break;
      default:
        break;
    }
    return !instruction.HasTrait(kAsyncStart | kAsyncDone) && !instruction.shape().has_token() &&
           !instruction.shape().has_buffer() && !instruction.has_control_edges() &&
           !rewriter_.HasSideEffect(instruction);
  }

  bool AreTwins(const Instruction& a, const Instruction& b) const {
    return a.opcode() == b.opcode() && SameOperands(a, b) && classes_.AreAlike(a, b);
  }

  // An earlier twin, or else the instruction itself.
  //
  // Twins use the same values, and most values have few uses, so a look at those spares most of the
  // hashing. A use only ever moves toward the front of its list: an instruction that was near the
  // front of one is found there later, and any other is in the table.
  Instruction* FindOrAdd(Instruction* instruction) {
    if (instruction->id() >= is_seen_.size()) is_seen_.resize(2 * instruction->id() + 1);
    is_seen_[instruction->id()] = true;
    if (instruction->operand_count() > kMaxOperandsSearched) return FindOrAddInTable(instruction);
    if (std::ranges::any_of(instruction->operands(), &Instruction::has_one_use)) return instruction;
    for (const Instruction* operand : instruction->operands()) {
      int count = 0;
      for (const Use* use : operand->uses()) {
        if (++count > kMaxUsesSearched) break;
        Instruction* user = use->user();
        if (user != instruction && user->id() < is_seen_.size() && is_seen_[user->id()] &&
            AreTwins(*user, *instruction)) {
          return user;
        }
      }
      if (count <= kMaxUsesSearched) return instruction;
    }
    return FindOrAddInTable(instruction);
  }

  // Different instructions with one hash take the keys that follow it. An entry goes stale when its
  // instruction is erased or gets other operands; that is harmless, as entries are compared in
  // full.
  Instruction* FindOrAddInTable(Instruction* instruction) {
    for (size_t hash = HashWithOperands(classes_.HashOf(*instruction), *instruction);; ++hash) {
      Instruction*& entry = table_[hash];
      if (!entry || entry->is_erased()) entry = instruction;
      if (entry == instruction || AreTwins(*entry, *instruction)) return entry;
    }
  }

  Rewriter& rewriter_;
  ComputationClasses classes_;
  absl::flat_hash_map<size_t, Instruction*> table_;
  std::vector<bool> is_seen_;  // By id: visited, and only a value.
};

}  // namespace

std::unique_ptr<Simplifier> MakeDuplicateMerger(Rewriter& rewriter) {
  return std::make_unique<DuplicateMerger>(rewriter);
}

absl::Status MergeDuplicates(Module&, Rewriter& rewriter) {
  return Sweep(rewriter, {MakeDuplicateMerger(rewriter).get()});
}

}  // namespace hlo
