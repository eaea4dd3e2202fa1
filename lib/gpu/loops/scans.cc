#include "lib/gpu/loops/scans.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "hlo/analysis/call_graph.h"
#include "lib/transforms/loops/loop_state.h"
#include "lib/transforms/loops/tuples.h"

namespace hlo::gpu {
namespace {

// Whether OpenLoop would have nothing to do that Trips does not ask for as well.
bool IsOpen(Instruction* loop) {
  return loop->operand(0)->Is(Opcode::kTuple) && loop->operand(0)->has_one_use() &&
         !loop->operand(0)->is_root() && loop->while_condition()->caller_count() == 1 &&
         std::ranges::all_of(ViewsOfState(loop),
                             [](const Instruction* view) { return IsOnlyTakenApart(*view); });
}

// Whether nothing is said of any instruction that a rewrite could lose.
bool IsPlain(const Computation& body) {
  return std::ranges::none_of(body.instructions(), [](const Instruction* instruction) {
    return instruction->sharding() || instruction->has_control_edges() ||
           instruction->shape().is_dynamic();
  });
}

}  // namespace

void ForEachScan(Rewriter& rewriter,
                 absl::FunctionRef<void(Instruction* loop, const Trips& trips)> visit) {
  const Module& module = rewriter.module();
  if (!MayHave(module, Opcode::kWhile)) return;
  LoopAnalysis loops(module);
  SideEffects side_effects;
  const CallGraph graph(module);
  for (const Computation* computation : graph.buffer_computations()) {
    if (computation->is_erased() || graph.IsEmbedded(*computation)) continue;
    for (Instruction* loop : InstructionsOf(*computation, Opcode::kWhile)) {
      if (loop->is_erased() || side_effects.Has(*loop) ||
          !ObstacleToChangingSlots(loop, rewriter).empty() || !IsOpen(loop) ||
          !IsPlain(*loop->while_body())) {
        continue;
      }
      loop->while_body()->RestoreOrder();
      if (const auto trips = Trips::Of(*loop, loops, side_effects)) visit(loop, *trips);
    }
  }
}

std::optional<RowAccess> ReadOfRow(const Trips& trips, Instruction* value) {
  Instruction* slice = SkipReshapes(value);
  if (!slice->Is(Opcode::kDynamicSlice) || !trips.IsInvariant(*slice->operand(0))) {
    return std::nullopt;
  }
  return trips.RowOf(*slice).transform(
      [&](Progression row) { return RowAccess{slice, slice->operand(0)->tuple_index(), row}; });
}

std::optional<RowAccess> WriteOfRow(const Instruction& loop, const Trips& trips, int64_t slot) {
  Instruction* update = loop.while_body()->root()->operand(slot);
  if (!update->Is(Opcode::kDynamicUpdateSlice) || !update->has_one_use() ||
      trips.SlotOf(*update->operand(0)) != slot || !trips.IsUsedOnce(*update->operand(0))) {
    return std::nullopt;
  }
  return trips.RowOf(*update).transform(
      [&](Progression row) { return RowAccess{update, slot, row}; });
}

Instruction* SkipReshapes(Instruction* value) {
  while (value->Is(Opcode::kReshape) &&
         value->element_type() == value->operand(0)->element_type()) {
    value = value->operand(0);
  }
  return value;
}

}  // namespace hlo::gpu
