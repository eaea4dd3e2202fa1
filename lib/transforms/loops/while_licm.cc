// Computes before a loop what every trip would compute alike, and carries it in a new slot.
//
//   body {                                        h = exponential(w)
//     w = get-tuple-element(state), index=1       while(tuple(x, h))
//     e = exponential(w)                    =>    body {
//     ROOT tuple(add(x, e), w)                      e = get-tuple-element(state), index=1
//   }                                               ROOT tuple(add(x, e), e)
//                                                 }
//
// A new slot is live throughout the loop. So it must either take the place of slots that are at
// least as large, or be tiny beside what it is computed from, as the result of a reduction is.
#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "hlo/analysis/disjoint_sets.h"
#include "hlo/analysis/loop_analysis.h"
#include "hlo/ir/clone.h"
#include "hlo/transforms/rewriter.h"
#include "lib/transforms/loops/loop_state.h"
#include "lib/transforms/loops/tuples.h"

namespace hlo {
namespace {

constexpr int64_t kTinyBytes = 64;
constexpr int64_t kTinyShare = 64;

// The body may never run, so what moves must be sure to end and to concern nobody else.
bool MayMove(const Instruction& instruction, Rewriter& rewriter) {
  return !instruction.HasTrait(kControlFlow | kCollective | kAsyncStart | kAsyncDone) &&
         !instruction.Is(Opcode::kParameter, Opcode::kCustomCall, Opcode::kOptBarrier,
                         Opcode::kDomain, Opcode::kAsyncUpdate) &&
         !instruction.shape().has_token() && !instruction.shape().is_dynamic() &&
         !instruction.has_control_edges() && !rewriter.HasSideEffect(instruction);
}

// These cost nothing once they are fused, so they only move along with a user.
bool IsWorthASlot(const Instruction& instruction) {
  return !instruction.Is(Opcode::kGetTupleElement, Opcode::kTuple, Opcode::kBroadcast,
                         Opcode::kReshape, Opcode::kBitcast, Opcode::kTranspose, Opcode::kSlice,
                         Opcode::kReverse, Opcode::kCopy);
}

// Chooses the values that get slots.
class HoistPlan {
 public:
  HoistPlan(const Instruction& loop, ValueTracer& tracer, Rewriter& rewriter)
      : loop_(loop),
        body_(*loop.while_body()),
        facts_(body_),
        linked_slots_(loop.shape().tuple_size()),
        groups_(loop.shape().tuple_size()) {
    FindInvariants(tracer, rewriter);
    Choose();
    if (RestrictGrowingGroups(rewriter)) Choose();
  }

  // Last to first.
  const std::vector<Instruction*>& chosen() const { return chosen_; }

 private:
  struct Facts {
    bool is_invariant = false;
    bool is_needed_inside = false;
    int64_t source_bytes = 0;  // Of the largest slot that it depends on.
    int64_t slot = -1;         // Any one that it depends on.
  };

  // Slots that feed one invariant value belong to one group.
  struct Group {
    __int128 growth = 0;
    bool takes_only_tiny = false;
  };

  bool IsRead(const Instruction& instruction) const {
    return instruction.Is(Opcode::kGetTupleElement) && instruction.operand(0) == body_.parameter(0);
  }

  bool IsTiny(const Instruction& value) const {
    return value.shape().byte_size() <=
           std::max(kTinyBytes, facts_[&value].source_bytes / kTinyShare);
  }

  Group& GroupOf(int64_t slot) { return groups_[linked_slots_.Find(slot)]; }

  void FindInvariants(ValueTracer& tracer, Rewriter& rewriter) {
    for (const Instruction* instruction : body_.instructions()) {
      Facts& facts = facts_[instruction];
      if (IsRead(*instruction)) {
        facts = {.is_invariant = tracer.IsInvariantSlot(loop_, instruction->tuple_index()),
                 .source_bytes = instruction->shape().byte_size(),
                 .slot = instruction->tuple_index()};
        continue;
      }
      facts.is_invariant =
          !instruction->is_root() &&
          std::ranges::all_of(instruction->operands(),
                              [&](auto* operand) { return facts_[operand].is_invariant; }) &&
          MayMove(*instruction, rewriter);
      if (!facts.is_invariant) continue;
      for (const Instruction* operand : instruction->operands()) {
        const Facts& input = facts_[operand];
        if (input.slot < 0) continue;
        if (facts.slot >= 0) linked_slots_.Unite(input.slot, facts.slot);
        facts.slot = input.slot;
        facts.source_bytes = std::max(facts.source_bytes, input.source_bytes);
      }
    }
  }

  // What depends on no slot is left to constant folding.
  bool Deserves(const Instruction& value) {
    const Facts& facts = facts_[&value];
    if (facts.slot < 0 || !IsWorthASlot(value)) return false;
    return IsTiny(value) || (value.shape().byte_size() <= facts.source_bytes &&
                             !GroupOf(facts.slot).takes_only_tiny);
  }

  void Choose() {
    chosen_.clear();
    for (const Instruction* instruction : body_.instructions()) {
      facts_[instruction].is_needed_inside = !facts_[instruction].is_invariant;
    }
    for (Instruction* value = body_.last(); value; value = value->previous()) {
      if (!facts_[value].is_needed_inside) continue;
      if (facts_[value].is_invariant && Deserves(*value)) {
        chosen_.push_back(value);
        continue;
      }
      for (int64_t index = 0; const Instruction* operand : value->operands()) {
        const bool is_passed_on = value->is_root() && value->Is(Opcode::kTuple) &&
                                  IsRead(*operand) && operand->tuple_index() == index;
        if (!is_passed_on) facts_[operand].is_needed_inside = true;
        ++index;
      }
    }
  }

  // Returns whether any group's new slots would outweigh those that it frees.
  bool RestrictGrowingGroups(Rewriter& rewriter) {
    if (chosen_.empty()) return false;
    const Instruction& state = *body_.parameter(0);
    const Instruction& tested = *loop_.while_condition()->parameter(0);
    if (IsOnlyTakenApart(state) && IsOnlyTakenApart(tested) && !rewriter.HasSideEffect(loop_)) {
      std::vector<bool> stays = ReadElements(tested);
      for (const Use* use : state.uses()) {
        if (facts_[use->user()].is_needed_inside) stays[use->user()->tuple_index()] = true;
      }
      for (int64_t slot = 0; slot < std::ssize(stays); ++slot) {
        if (!stays[slot]) GroupOf(slot).growth -= state.shape().element(slot).byte_size();
      }
    }
    for (const Instruction* value : chosen_) {
      if (!IsTiny(*value)) GroupOf(facts_[value].slot).growth += value->shape().byte_size();
    }
    bool has_restricted = false;
    for (const Instruction* value : chosen_) {
      Group& group = GroupOf(facts_[value].slot);
      if (group.growth <= 0 || IsTiny(*value)) continue;
      rewriter.Remark(*value, "'{}' is invariant, but carrying it would take more memory",
                      value->name());
      group.takes_only_tiny = has_restricted = true;
    }
    return has_restricted;
  }

  const Instruction& loop_;
  const Computation& body_;
  InstructionMap<Facts> facts_;
  DisjointSets linked_slots_;
  std::vector<Group> groups_;  // By the name of each set.
  std::vector<Instruction*> chosen_;
};

// Computes the values before the loop, with all that they depend on.
std::vector<Instruction*> CopyOut(Instruction* loop, const std::vector<Instruction*>& values) {
  const Computation& body = *loop->while_body();
  InstructionMap<bool> is_wanted(body);
  for (const Instruction* value : values) is_wanted[value] = true;
  for (const Instruction* value = body.last(); value; value = value->previous()) {
    if (!is_wanted[value]) continue;
    for (const Instruction* operand : value->operands()) is_wanted[operand] = true;
  }

  Builder builder(loop);
  CloneMap copies(body);
  for (const Instruction* value : body.instructions()) {
    if (!is_wanted[value] || value == body.parameter(0)) continue;
    if (value->Is(Opcode::kGetTupleElement) && value->operand(0) == body.parameter(0)) {
      copies[value] = loop->operand(0)->operand(value->tuple_index());
      continue;
    }
    std::vector<Instruction*> operands;
    for (const Instruction* operand : value->operands()) operands.push_back(copies[operand]);
    copies[value] = builder.Clone(*value, operands);
    if (value->Is(Opcode::kFusion)) MakeCalleeExclusive(copies[value], 0);
  }
  std::vector<Instruction*> results;
  results.reserve(values.size());
  for (const Instruction* value : values) results.push_back(copies[value]);
  return results;
}

// Returns false if the body has nothing to hoist.
bool Hoist(Instruction* loop, ValueTracer& tracer, GrowthLimit& limit, Rewriter& rewriter) {
  const Computation* planned_body = loop->while_body();
  std::vector<Instruction*> values = HoistPlan(*loop, tracer, rewriter).chosen();
  if (values.empty()) return false;
  if (!OpenLoop(loop, limit)) return true;
  if (loop->while_body() != planned_body) values = HoistPlan(*loop, tracer, rewriter).chosen();
  std::ranges::reverse(values);

  const std::vector<Instruction*> reads = AppendSlots(loop, CopyOut(loop, values), rewriter);
  for (const auto [value, read] : std::views::zip(values, reads)) {
    rewriter.Remark(*value, "hoisted '{}' out of '{}'", value->name(), loop->name());
    value->ReplaceUsesWith(read);
  }
  for (Instruction* value : values) rewriter.EraseIfDead(value);
  rewriter.Count("values hoisted", std::ssize(values));
  RemoveNeedlessSlots(loop, tracer, limit, rewriter);
  return true;
}

}  // namespace

absl::Status HoistLoopInvariants(Module& module, Rewriter& rewriter) {
  LoopAnalysis loops(module);
  ValueTracer tracer(module);
  GrowthLimit limit(rewriter);
  // Many loops may share a long body, with a condition that has a say in the plan.
  absl::flat_hash_set<std::pair<const Computation*, const Computation*>> fruitless;
  // Inner loops come first, so that a value can leave a whole nest.
  for (const Computation* computation : module.CalleesFirst()) {
    for (Instruction* loop : InstructionsOf(*computation, Opcode::kWhile)) {
      if (loop->is_erased()) continue;
      std::string_view obstacle = ObstacleToChangingSlots(loop, rewriter);
      if (loops.TripCount(*loop).value_or(2) < 2) obstacle = "it runs once at most";
      const std::pair callees(loop->while_body(), loop->while_condition());
      if (!obstacle.empty()) {
        rewriter.Remark(*loop, "nothing is hoisted out of '{}': {}", loop->name(), obstacle);
      } else if (!fruitless.contains(callees) && !Hoist(loop, tracer, limit, rewriter)) {
        fruitless.insert(callees);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace hlo
