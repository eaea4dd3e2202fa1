#include "lib/transforms/simplify/sweep.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "lib/transforms/changed_computations.h"

namespace hlo {
namespace {

class Worklist {
 public:
  explicit Worklist(absl::Span<Simplifier* const> simplifiers) : simplifiers_(simplifiers) {}

  void Run(Computation& computation) {
    states_.assign(computation.id_limit(), State::kQueued);
    for (Simplifier* simplifier : simplifiers_) simplifier->Enter(computation);
    is_first_round_ = true;
    for (Instruction* instruction : computation.instructions()) Settle(instruction);
    is_first_round_ = false;
    // Second visits wait for the end of a round, so that a user of many values gets only one.
    while (!next_round_.empty()) {
      for (Instruction* instruction : std::exchange(next_round_, {})) Settle(instruction);
    }
  }

 private:
  enum class State : uint8_t { kIdle, kQueued, kForgotten };

  // Visits the instruction, and then what is made to replace it.
  void Settle(Instruction* instruction) {
    for (stack_.push_back(instruction); !stack_.empty();) {
      Instruction* next = stack_.back();
      stack_.pop_back();
      if (!next->is_erased()) Visit(next);
    }
  }

  void Visit(Instruction* instruction) {
    states_[instruction->id()] = State::kIdle;
    const Computation& computation = *instruction->parent();
    const uint32_t first_new_id = computation.id_limit();
    Instruction* const follower = instruction->next();
    users_.clear();
    if (!is_first_round_) NoteIdleUsers(*instruction);

    const auto rewrites = [&](Simplifier* simplifier) { return simplifier->Rewrite(instruction); };
    if (!std::ranges::any_of(simplifiers_, rewrites)) return;

    states_.resize(computation.id_limit(), State::kQueued);
    for (Instruction* made = follower ? follower->previous() : computation.last();
         made && made->id() >= first_new_id; made = made->previous()) {
      stack_.push_back(made);
    }
    for (Instruction* user : users_) VisitAgain(user);
    Forget(instruction);
  }

  // In the first round there are none: users come after their operands.
  void NoteIdleUsers(const Instruction& instruction) {
    for (const Use* use : instruction.uses()) {
      if (states_[use->user()->id()] == State::kIdle) users_.push_back(use->user());
    }
  }

  void VisitAgain(Instruction* instruction) {
    State& state = states_[instruction->id()];
    if (state != State::kIdle) return;
    state = State::kQueued;
    next_round_.push_back(instruction);
  }

  // What was erased may have left a value with one user, which some rules wait for.
  void Forget(Instruction* replaced) {
    for (pending_.assign(1, replaced); !pending_.empty();) {
      Instruction* instruction = pending_.back();
      pending_.pop_back();
      if (!instruction->is_erased()) {
        if (instruction->has_one_use()) VisitAgain(instruction->SoleUser());
      } else if (std::exchange(states_[instruction->id()], State::kForgotten) !=
                 State::kForgotten) {
        pending_.append_range(instruction->operands());
      }
    }
  }

  absl::Span<Simplifier* const> simplifiers_;
  bool is_first_round_ = true;
  std::vector<State> states_;
  std::vector<Instruction*> stack_;
  std::vector<Instruction*> next_round_;
  std::vector<Instruction*> users_;
  std::vector<Instruction*> pending_;
};

}  // namespace

absl::Status Sweep(Rewriter& rewriter, absl::Span<Simplifier* const> simplifiers) {
  Worklist worklist(simplifiers);
  const auto visit = [&](Computation& computation) {
    worklist.Run(computation);
    return absl::OkStatus();
  };
  const auto finish = [&](Computation& computation) {
    bool are_callers_due = false;
    for (Simplifier* simplifier : simplifiers) are_callers_due |= simplifier->Finish(computation);
    return are_callers_due;
  };
  return VisitChangedComputations(rewriter, visit, finish);
}

}  // namespace hlo
