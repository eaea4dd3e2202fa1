// Moves the condition of a loop without a known trip count to the end of its body. There it fuses
// with what computes the state, where it would otherwise take launches of its own and read the
// state again.
//
//   while (test(x)) x = f(x)    =>    p = test(x); while (p) { x = f(x); p = test(x) }
#include <algorithm>
#include <cstdint>
#include <string_view>

#include "hlo/analysis/call_graph.h"
#include "hlo/analysis/loop_analysis.h"
#include "hlo/ir/builder.h"
#include "hlo/ir/clone.h"
#include "hlo/transforms/rewriter.h"
#include "lib/transforms/loops/loop_state.h"

namespace hlo::gpu {
namespace {

std::string_view Obstacle(Instruction* loop, LoopAnalysis& loops, Rewriter& rewriter) {
  const Computation& condition = *loop->while_condition();
  const Instruction& test = *condition.root();
  if (test.Is(Opcode::kGetTupleElement, Opcode::kConstant, Opcode::kParameter)) {
    return "its condition computes nothing";
  }
  if (rewriter.HasSideEffect(condition) ||
      std::ranges::any_of(condition.instructions(), [](const Instruction* op) {
        return op->HasTrait(kCollective | kControlFlow) || op->Is(Opcode::kCustomCall) ||
               op->has_control_edges();
      })) {
    return "its condition does more than compute";
  }
  if (loops.TripCount(*loop)) return "it is counted, so its condition never runs";
  return ObstacleToChangingSlots(loop, rewriter);
}

// The condition of a state, which is a tuple instruction.
Instruction* TestBefore(Instruction* user, const Computation& condition, Instruction* state) {
  CloneMap copies(condition);
  copies[condition.parameter(0)] = state;
  for (const Instruction* read : condition.parameter(0)->Users()) {
    copies[read] = state->operand(read->tuple_index());
  }
  CloneInto(condition, *user->parent(), user, copies);
  return copies[condition.root()];
}

void Rotate(Instruction* loop, Rewriter& rewriter) {
  Computation& condition = *loop->while_condition();
  Computation& body = *loop->while_body();
  Instruction* first = TestBefore(loop, condition, loop->operand(0));
  Instruction* next = TestBefore(body.root(), condition, body.root());
  Instruction* unused = AppendSlots(loop, {first}, rewriter).front();
  const int64_t slot = unused->tuple_index();
  body.root()->SetOperand(slot, next);
  rewriter.EraseIfDead(unused);
  Instruction* test = condition.root();
  condition.set_root(Builder(test).GetTupleElement(condition.parameter(0), slot));
  rewriter.EraseIfDead(test);
}

}  // namespace

absl::Status RotateLoops(Module& module, Rewriter& rewriter) {
  if (!MayHave(module, Opcode::kWhile)) return absl::OkStatus();
  LoopAnalysis loops(module);
  GrowthLimit limit(rewriter);
  const CallGraph graph(module);
  for (const Computation* computation : graph.buffer_computations()) {
    if (computation->is_erased() || graph.IsEmbedded(*computation)) continue;
    for (Instruction* loop : InstructionsOf(*computation, Opcode::kWhile)) {
      if (const std::string_view obstacle = Obstacle(loop, loops, rewriter); !obstacle.empty()) {
        rewriter.Remark(*loop, "'{}' is not rotated: {}", loop->name(), obstacle);
      } else if (limit.Allow(*loop, 2 * loop->while_condition()->instruction_count()) &&
                 OpenLoop(loop, limit)) {
        loop->while_condition()->RestoreOrder();
        Rotate(loop, rewriter);
        rewriter.Remark(*loop, "'{}' computes its condition at the end of its body", loop->name());
        rewriter.Count("loops rotated");
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace hlo::gpu
