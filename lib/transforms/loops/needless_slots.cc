// Finds and removes the slots that a loop can do without.
#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "lib/transforms/loops/constant_slots.h"
#include "lib/transforms/loops/loop_state.h"
#include "lib/transforms/loops/tuples.h"

namespace hlo {
namespace {

class SlotRemover {
 public:
  SlotRemover(Instruction* loop, ValueTracer& tracer, Rewriter& rewriter)
      : loop_(loop),
        rewriter_(rewriter),
        slot_count_(loop->shape().tuple_size()),
        has_side_effect_(rewriter.HasSideEffect(*loop)) {
    for (int64_t slot = 0; slot < slot_count_; ++slot) {
      is_invariant_.push_back(tracer.IsInvariantSlot(*loop, slot));
    }
    if (!has_side_effect_) constants_ = FindConstantSlots(*loop, tracer);
  }

  void Run(GrowthLimit& limit) {
    const std::vector<int64_t> twins = FindTwins();
    const bool can_shrink =
        !constants_.empty() || !twins.empty() || std::ranges::contains(FindLiveSlots(), false);
    const bool is_open = can_shrink && OpenLoop(loop_, limit);
    ForwardResults();
    if (is_open) {
      SinkConstants(*loop_->while_body(), LoopPart::kBody, constants_, rewriter_);
      SinkConstants(*loop_->while_condition(), LoopPart::kCondition, constants_, rewriter_);
      if (!twins.empty()) ReadTwins(twins);
      const std::vector<bool> is_live = FindLiveSlots();
      const int64_t removed = std::ranges::count(is_live, false);
      KeepSlots(loop_, is_live, rewriter_);
      rewriter_.Remark(*loop_, "removed {} of the {} of '{}'", removed, Count(slot_count_, "slot"),
                       loop_->name());
      rewriter_.Count("slots removed", removed);
    }
    rewriter_.EraseIfDead(loop_);
  }

 private:
  // Whether the result may be read before the loop. Reading it after the loop may be all that
  // orders a reader behind the loop's side effects.
  bool IsForwardable(int64_t slot) const {
    return is_invariant_[slot] && !has_side_effect_ && !loop_->shape().element(slot).has_token();
  }

  void ForwardResults() {
    Builder builder(loop_);
    for (Instruction* read : loop_->Users()) {
      if (!read->Is(Opcode::kGetTupleElement) || !IsForwardable(read->tuple_index())) continue;
      rewriter_.Remark(*read, "'{}' is read before '{}', which does not change it", read->name(),
                       loop_->name());
      rewriter_.Count("results forwarded");
      read->ReplaceUsesWith(ElementOf(builder, loop_->operand(0), read->tuple_index()));
      read->parent()->Erase(read);
    }
  }

  // For each slot, the first one that always has the same value. Empty if all differ.
  std::vector<int64_t> FindTwins() const {
    const Instruction& initial = *loop_->operand(0);
    const Instruction& root = *loop_->while_body()->root();
    if (!initial.Is(Opcode::kTuple) || !root.Is(Opcode::kTuple)) return {};
    absl::flat_hash_map<std::pair<const Instruction*, const Instruction*>, int64_t> firsts;
    std::vector<int64_t> twins;
    for (int64_t slot = 0; slot < slot_count_; ++slot) {
      const Instruction* next = is_invariant_[slot] ? nullptr : root.operand(slot);
      twins.push_back(firsts.try_emplace({initial.operand(slot), next}, slot).first->second);
    }
    if (std::ssize(firsts) == slot_count_) twins.clear();
    return twins;
  }

  void ReadTwins(const std::vector<int64_t>& twins) {
    for (const Instruction* view : ViewsOfState(loop_)) {
      for (const Use* use : view->uses()) {
        Instruction& read = *use->user();
        const int64_t twin = twins[read.tuple_index()];
        if (twin != read.tuple_index()) read.set_attrs(TupleIndexAttrs{twin});
      }
    }
  }

  static std::vector<bool> UsedSlots(const Instruction& view) {
    std::vector<bool> is_used(view.shape().tuple_size(), !IsOnlyTakenApart(view));
    for (const Use* use : view.uses()) {
      const Instruction& read = *use->user();
      if (read.Is(Opcode::kGetTupleElement) && (read.has_uses() || read.is_root())) {
        is_used[read.tuple_index()] = true;
      }
    }
    return is_used;
  }

  // A slot is live if it reaches the condition, a user of the loop, a side effect or a live slot.
  std::vector<bool> FindLiveSlots() const {
    const Computation& body = *loop_->while_body();
    const Instruction* root = body.root();
    const Instruction* state = body.parameter(0);
    std::vector<bool> is_live(slot_count_);
    std::vector<const Instruction*> pending;
    const auto keep = [&](int64_t slot) {
      if (!is_live[slot]) pending.push_back(root->Is(Opcode::kTuple) ? root->operand(slot) : root);
      is_live[slot] = true;
    };

    const std::vector<bool> is_tested = UsedSlots(*loop_->while_condition()->parameter(0));
    const std::vector<bool> is_result = UsedSlots(*loop_);
    for (int64_t slot = 0; slot < slot_count_; ++slot) {
      if (is_tested[slot] || (is_result[slot] && !IsForwardable(slot))) keep(slot);
    }
    // Many loops may share a long body.
    if (!std::ranges::contains(is_live, false)) return is_live;
    for (const Instruction* instruction : body.instructions()) {
      if (instruction->has_control_edges() ||
          (has_side_effect_ && rewriter_.HasSideEffect(*instruction))) {
        pending.push_back(instruction);
      }
    }

    InstructionMap<bool> is_seen(body);
    while (!pending.empty()) {
      const Instruction* needed = pending.back();
      pending.pop_back();
      if (std::exchange(is_seen[needed], true)) continue;
      if (needed == state) return std::vector<bool>(slot_count_, true);
      if (needed->Is(Opcode::kGetTupleElement) && needed->operand(0) == state) {
        keep(needed->tuple_index());
      } else {
        pending.append_range(needed->operands());
      }
    }
    return is_live;
  }

  Instruction* loop_;
  Rewriter& rewriter_;
  int64_t slot_count_;
  bool has_side_effect_;
  std::vector<bool> is_invariant_;
  std::vector<ConstantSlot> constants_;
};

}  // namespace

void RemoveNeedlessSlots(Instruction* loop, ValueTracer& tracer, GrowthLimit& limit,
                         Rewriter& rewriter) {
  SlotRemover(loop, tracer, rewriter).Run(limit);
}

}  // namespace hlo
