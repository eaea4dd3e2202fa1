// The steps from a loop to its plan, in their order.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "hlo/gpu/loop_kernel.h"

namespace hlo::gpu::loops {

// graph.cc

// Whether a kernel should compute this initial value itself, rather than load it.
bool IsMadeInPlace(const Instruction& value);
// Of a while, or of a fusion that holds one.
OrReason<Graph> BuildGraph(const Instruction& instruction, ValueTracer& tracer,
                           LoopAnalysis& analysis);

// moves.cc

// Lets states continue each other in place, turns updates of a state into moves of a slice, and
// gives each move a kSource. `scopes` numbers the body, condition or branch of each segment.
void RefineMoves(Graph& graph, const std::vector<int32_t>& scopes);

// origins.cc

// Fills in the origins of every operand.
void FindOrigins(Graph& graph);
// The sizes of the dimensions that a fold runs over, in the order of Origin.
Sizes TermSizes(const Graph& graph, const Array& fold);

// batch.cc

// The axes along which the loop is many independent ones.
struct Batch {
  Sizes extents;  // The elements along each axis. The last is the most minor.
  std::vector<absl::InlinedVector<int32_t, 4>> axes;  // By array and dimension; -1 for none.
};
Batch FindBatch(const Graph& graph);

// memory.cc

// How many teams there are along each axis.
Sizes TeamsFor(const Batch& batch, const Form& form);
// Sets the teams of the plan's form, and a placement for each array. Those of ops get no memory.
void CutArrays(Plan& plan, const Batch& batch);
// What a team keeps to itself.
constexpr Memory OwnMemoryOf(Team team) {
  constexpr Memory kByTeam[] = {Memory::kRegisters, Memory::kShared, Memory::kScratch};
  return kByTeam[std::to_underlying(team)];
}
// Sets the strides and the bytes of a placement in such memory.
void LayOut(Placement& placement, int64_t element_bytes);
// Once there are phases, gives those placements offsets. Those never needed at once may overlap.
void AssignOffsets(Plan& plan);

// stages.cc

// Sets the plan's phases, and the memory of the ops that they store. Stages get no mapping yet.
OrReason<void> MakeStages(Plan& plan);

// mapping.cc

// Chooses each stage's mapping, and adds the stages that combine partial results.
void MapStages(Plan& plan);

}  // namespace hlo::gpu::loops
