// Removes loops that run at most once, and makes the state of the others small and flat.
//
//   w = while(tuple(0, x, x, tuple(y), 2, unused))    =>    w = while(tuple(0, x, y))
#include <algorithm>
#include <ranges>
#include <vector>

#include "hlo/analysis/loop_analysis.h"
#include "hlo/ir/id_map.h"
#include "hlo/transforms/rewriter.h"
#include "lib/transforms/loops/loop_state.h"
#include "lib/transforms/loops/loop_trips.h"
#include "lib/transforms/loops/tuples.h"

namespace hlo {
namespace {

bool RemoveShortLoop(Instruction* loop, LoopAnalysis& loops, GrowthLimit& limit,
                     Rewriter& rewriter) {
  const int64_t trips = loops.TripCount(*loop).value_or(INT64_MAX);
  if (trips > 1) return false;
  std::string_view obstacle = ObstacleToCopyingTrips(*loop, rewriter);
  if (trips == 1 && Lookup(loop->annotations().frontend_attributes,
                           "skip-simplify-while-loops_trip-count-one") == "true") {
    obstacle = "a frontend attribute asks to keep it";
  }
  if (trips == 0 && loop->has_control_edges()) obstacle = "it has control edges";
  if (!obstacle.empty()) {
    rewriter.Remark(*loop, "'{}' runs {}, but {}", loop->name(), Count(trips, "time"), obstacle);
    return false;
  }
  if (trips == 0) {
    loop->ReplaceUsesWith(loop->operand(0));
    loop->parent()->Erase(loop);
  } else {
    const Computation& body = *loop->while_body();
    if (!limit.Allow(*loop, body.caller_count() > 1 ? body.instruction_count() : 0)) return false;
    ReplaceWithTrips(loop, 1, rewriter);
  }
  rewriter.Remark(*loop, "removed '{}', which runs {}", loop->name(), Count(trips, "time"));
  rewriter.Count("loops removed");
  return true;
}

void AppendLeaves(Builder& builder, Instruction* value, std::vector<Instruction*>& leaves) {
  if (!value->shape().is_tuple()) return leaves.push_back(value);
  for (int64_t index = 0; index < value->shape().tuple_size(); ++index) {
    AppendLeaves(builder, builder.GetTupleElement(value, index), leaves);
  }
}

// A value of `shape`, from the slots of `view` that begin at `slot`.
Instruction* Assemble(Builder& builder, Shape shape, Instruction* view, int64_t& slot) {
  if (!shape.is_tuple()) return builder.GetTupleElement(view, slot++);
  std::vector<Instruction*> elements;
  for (const Shape element : shape.elements()) {
    elements.push_back(Assemble(builder, element, view, slot));
  }
  return builder.Tuple(elements);
}

// The state of an asynchronous op is a tuple that has to reach its other end whole.
bool MayCarryAsyncState(const Instruction& loop) {
  return std::ranges::any_of(
             loop.while_body()->instructions(),
             [](const Instruction* inner) { return inner->HasTrait(kAsyncStart | kAsyncDone); }) ||
         (loop.operand(0)->Is(Opcode::kTuple) &&
          std::ranges::any_of(loop.operand(0)->operands(), [](const Instruction* initial) {
            return initial->HasTrait(kAsyncStart) || initial->Is(Opcode::kAsyncUpdate);
          }));
}

// Adds a slot for each leaf of the nested ones, and removes those.
void FlattenState(Instruction* loop, Rewriter& rewriter) {
  const Shape state = loop->shape();
  Computation& body = *loop->while_body();
  Builder before_loop(loop);
  Builder before_root(body.root());
  std::vector<Instruction*> initial_leaves;
  std::vector<Instruction*> next_leaves;
  std::vector<int64_t> first_leaf;
  std::vector<bool> kept;
  for (int64_t slot = 0; slot < state.tuple_size(); ++slot) {
    first_leaf.push_back(state.tuple_size() + std::ssize(initial_leaves));
    kept.push_back(!state.element(slot).is_tuple());
    if (kept.back()) continue;
    AppendLeaves(before_loop, loop->operand(0)->operand(slot), initial_leaves);
    AppendLeaves(before_root, body.root()->operand(slot), next_leaves);
  }
  AppendSlots(loop, initial_leaves, rewriter);
  for (Instruction* leaf : next_leaves) {
    body.root()->SetOperand(std::ssize(kept), leaf);
    kept.push_back(true);
  }
  for (Instruction* view : ViewsOfState(loop)) {
    for (Instruction* read : view->Users()) {
      if (kept[read->tuple_index()]) continue;
      Builder builder(read);
      int64_t slot = first_leaf[read->tuple_index()];
      read->ReplaceUsesWith(Assemble(builder, read->shape(), view, slot));
    }
  }
  KeepSlots(loop, kept, rewriter);
  for (Computation* callee : loop->callees()) ForwardTupleElements(*callee, rewriter);
  rewriter.Remark(*loop, "flattened the nested tuples in the state of '{}'", loop->name());
  rewriter.Count("states flattened");
}

void SimplifyStates(Computation& computation, ValueTracer& tracer, GrowthLimit& limit,
                    Rewriter& rewriter) {
  const std::vector<Instruction*> loops = InstructionsOf(computation, Opcode::kWhile);
  bool has_flattened = false;
  for (Instruction* loop : loops) {
    if (loop->is_erased() || loop->shape().depth() < 2 ||
        !ObstacleToChangingSlots(loop, rewriter).empty()) {
      continue;
    }
    if (MayCarryAsyncState(*loop)) {
      rewriter.Remark(*loop, "the state of '{}' stays nested: it may hold that of an async op",
                      loop->name());
    } else if (OpenLoop(loop, limit)) {
      FlattenState(loop, rewriter);
      has_flattened = true;
    }
  }
  if (has_flattened) ForwardTupleElements(computation, rewriter);

  // What a later loop stops reading, an earlier one need not make.
  for (Instruction* loop : std::views::reverse(loops)) {
    if (loop->is_erased()) continue;
    const std::string_view obstacle = ObstacleToChangingSlots(loop, rewriter);
    if (obstacle.empty()) {
      RemoveNeedlessSlots(loop, tracer, limit, rewriter);
    } else {
      rewriter.Remark(*loop, "the slots of '{}' stay: {}", loop->name(), obstacle);
    }
  }
}

}  // namespace

absl::Status SimplifyLoops(Module& module, Rewriter& rewriter) {
  GrowthLimit limit(rewriter);
  LoopAnalysis loops(module);
  DissolveOutsideIn(Opcode::kWhile, rewriter, [&](Instruction* loop) {
    return RemoveShortLoop(loop, loops, limit, rewriter);
  });
  ValueTracer tracer(module);
  ComputationMap<uint64_t> simplified_at(module);
  for (Computation* computation : module.CalleesFirst()) {
    SimplifyStates(*computation, tracer, limit, rewriter);
    simplified_at[computation] = computation->revision();
  }
  // What a loop stops carrying, those inside it need not make.
  for (Computation* computation : std::views::reverse(module.CalleesFirst())) {
    if (computation->revision() == simplified_at[computation]) continue;
    SimplifyStates(*computation, tracer, limit, rewriter);
  }
  return absl::OkStatus();
}

}  // namespace hlo
