// Trips are first made as calls of the body, so that the inliner relays their control edges.
#include "lib/transforms/loops/loop_trips.h"

#include <vector>

#include "hlo/ir/builder.h"
#include "hlo/ir/clone.h"
#include "hlo/transforms/inliner.h"
#include "lib/transforms/loops/tuples.h"

namespace hlo {
namespace {

std::vector<Instruction*> CallRepeatedly(Builder builder, Computation* body, Instruction* state,
                                         int64_t count, Rewriter& rewriter) {
  std::vector<Instruction*> calls;
  for (int64_t trip = 0; trip < count; ++trip) {
    state = builder.Add(Opcode::kCall, body->root()->shape(), {state}, {}, {body});
    // A side effect need not touch the state, but must still follow those of the trip before.
    if (trip > 0 && rewriter.HasSideEffect(*body)) state->AddControlPredecessor(calls.back());
    calls.push_back(state);
  }
  return calls;
}

std::vector<Instruction*> CallBefore(Instruction* loop, int64_t count, Rewriter& rewriter) {
  std::vector<Instruction*> calls =
      CallRepeatedly(Builder(loop), loop->while_body(), loop->operand(0), count, rewriter);
  for (Instruction* call : calls) CopyControlEdges(*loop, *call);
  return calls;
}

// The names in a body already include the loop's, so they are not extended.
void InlineAll(const std::vector<Instruction*>& calls) {
  for (Instruction* call : calls) InlineComputation(*call->callee(), call->operands(), call);
}

}  // namespace

std::string_view ObstacleToCopyingTrips(const Instruction& loop, Rewriter& rewriter) {
  if (rewriter.HasSideEffect(*loop.while_condition())) return "its condition has a side effect";
  if (loop.sharding()) return "its state is sharded";
  return {};
}

void ReplaceWithTrips(Instruction* loop, int64_t count, Rewriter& rewriter) {
  const std::vector<Instruction*> calls = CallBefore(loop, count, rewriter);
  loop->ReplaceUsesWith(calls.back());
  loop->parent()->Erase(loop);
  InlineAll(calls);
  for (Computation* callee : loop->callees()) rewriter.module().EraseIfUnused(callee);
}

void PeelTrips(Instruction* loop, int64_t count, Rewriter& rewriter) {
  if (count == 0) return;
  const std::vector<Instruction*> calls = CallBefore(loop, count, rewriter);
  loop->SetOperand(0, calls.back());
  if (rewriter.HasSideEffect(*loop)) loop->AddControlPredecessor(calls.back());
  InlineAll(calls);
}

void JoinTrips(Instruction* loop, int64_t count, Rewriter& rewriter) {
  Computation* body = loop->while_body();
  Computation* joined = rewriter.module().AddComputation(Format("{}.unrolled", body->name()));
  joined->set_location(body->location());
  joined->set_execution_thread(body->execution_thread());
  Builder builder(*joined);
  builder.Inherit(*body->parameter(0));
  Instruction* state = builder.Clone(*body->parameter(0), {});
  const std::vector<Instruction*> calls = CallRepeatedly(builder, body, state, count, rewriter);
  joined->set_root(calls.back());
  loop->SetCallee(WhileAttrs::kBody, joined);
  InlineAll(calls);
  ForwardTupleElements(*joined, rewriter);
  rewriter.module().EraseIfUnused(body);
}

}  // namespace hlo
