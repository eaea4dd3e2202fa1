#include "lib/codegen/loop_kernels/loop_kernel.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "hlo/analysis/kernel_cost.h"
#include "hlo/analysis/leaves.h"
#include "lib/codegen/kernels/skeletons.h"
#include "lib/codegen/loop_kernels/stage_emitter.h"
#include "lib/codegen/loop_kernels/storage.h"
#include "lib/codegen/ssa/arithmetic.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {
namespace {

using loops::ArrayId;
using loops::Marker;
using loops::Plan;
using loops::Team;
using Kind = loops::Array::Kind;

// Walks through the segments. Every thread of a team takes the same path, since all that steers it
// is a scalar which each of them has.
class ControlEmitter {
 public:
  ControlEmitter(Emitter& emitter, const Plan& plan, Storage& storage, Member member,
                 Value barrier_counter)
      : builder_(emitter.builder()),
        plan_(plan),
        segments_(plan.graph.segments),
        registers_(storage.registers()),
        stages_(emitter, plan, storage, member),
        barrier_counter_(barrier_counter) {}

  void Run() {
    for (int32_t segment = 0; segment < std::ssize(segments_); ++segment) {
      EmitPhases(segment);
      const Marker& marker = segments_[segment].marker;
      if (marker.opens_loop()) BeginLoop(segment);
      if (marker.kind == Marker::Kind::kTest) Test(marker);
      if (marker.kind == Marker::Kind::kBranch) BeginBranch(segment);
      if (marker.kind == Marker::Kind::kEnd) End(segments_[marker.partner].marker);
    }
  }

 private:
  // An open loop or branch.
  struct Scope {
    std::vector<ArrayId> states;  // Those in registers that it may change.
    Values skipped;  // Their values if the branch, or the rest of the trip, does not run.
    Value control;   // The trips so far, or the result of the test.
  };

  void EmitPhases(int32_t segment) {
    Storage::Registers moved;
    for (const loops::Move& move : segments_[segment].moves) {
      if (!move.start.empty() && registers_.contains(move.target)) {
        moved[move.target] = registers_[move.target];
      }
    }
    for (const loops::Phase& phase : plan_.phases[segment]) {
      for (const loops::Stage& stage : phase.stages) stages_.Emit(stage, segments_[segment], moved);
      if (!phase.ends_in_barrier ||
          (segment + 1 == std::ssize(segments_) && &phase == &plan_.phases[segment].back())) {
        continue;
      }
      plan_.form.team == Team::kGrid ? GridBarrier(barrier_counter_) : Barrier(builder_);
    }
    for (auto& [state, scalars] : moved) registers_[state] = std::move(scalars);
  }

  // States that are first written inside the scope end with it.
  Scope& Open(int32_t opener) {
    Scope& scope = scopes_.emplace_back();
    for (int32_t segment = opener + 1; segment <= segments_[opener].marker.partner; ++segment) {
      for (const loops::Move& move : segments_[segment].moves) {
        if (registers_.contains(move.target)) scope.states.push_back(move.target);
      }
    }
    std::ranges::sort(scope.states);
    scope.states.erase(std::ranges::unique(scope.states).begin(), scope.states.end());
    return scope;
  }

  Values Save(const Scope& scope) {
    Values values;
    for (const ArrayId state : scope.states) values.append_range(Flatten(registers_[state]));
    return values;
  }

  void Restore(const Scope& scope, const Values& values) {
    for (auto next = values.begin(); const ArrayId state : scope.states) {
      Scalars& scalars = registers_[state];
      const auto first = std::exchange(next, next + std::ssize(Flatten(scalars)));
      scalars = Unflatten(scalars, Values(first, next));
    }
  }

  void BeginLoop(int32_t opener) {
    Scope& scope = Open(opener);
    Values initial = Save(scope);
    initial.push_back(
        builder_.Integer(segments_[opener].marker.count > INT32_MAX ? kI64 : kI32, 0));
    const Values state = builder_.BeginLoop(initial);
    Restore(scope, state);
    scope.control = state.back();
  }

  void Test(const Marker& marker) {
    Scope& scope = scopes_.back();
    scope.control = registers_[marker.selector][0].value;
    scope.skipped = Save(scope);
    builder_.BeginIf(scope.control);
  }

  void BeginBranch(int32_t opener) {
    const Marker& marker = segments_[opener].marker;
    for (const loops::Move& move : segments_[marker.partner].moves) {
      const loops::Placement& placement = plan_.placements[move.target];
      if (placement.memory != loops::Memory::kRegisters) continue;
      registers_[move.target].resize(placement.size(),
                                     Zero(builder_, plan_.graph[move.target].shape.element_type()));
    }
    Scope& scope = Open(opener);
    scope.skipped = Save(scope);
    const Value selector = registers_[marker.selector][0].value;
    if (selector.type() == kBool) {
      builder_.BeginIf(marker.number == 0 ? selector : ~selector);
    } else {  // An index that is out of range picks the last.
      const bool is_last = marker.number + 1 == marker.count;
      builder_.BeginIf(Compare(is_last ? "uge" : "eq", selector, selector.Like(marker.number)));
    }
  }

  void End(const Marker& opener) {
    const Scope scope = std::move(scopes_.back());
    scopes_.pop_back();
    Values values = Save(scope);
    if (opener.kind != Marker::Kind::kRepeat) values = builder_.EndIf(values, scope.skipped);
    if (opener.kind == Marker::Kind::kRepeat) {
      values.push_back(scope.control + 1);
      values = builder_.EndLoop(values, values.back() < opener.count);
    } else if (opener.kind == Marker::Kind::kWhile) {
      values.push_back(builder_.Integer(kI32, 0));
      values = builder_.EndLoop(values, scope.control);
    }
    Restore(scope, values);
  }

  Builder& builder_;
  const Plan& plan_;
  const std::vector<loops::Segment>& segments_;
  Storage::Registers& registers_;
  StageEmitter stages_;
  Value barrier_counter_;
  std::vector<Scope> scopes_;
};

// The buffer of each input and result, by placement. Launches the kernels that rearrange inputs.
std::vector<Buffer> BindBuffers(Sequence& sequence, const Instruction& fusion, const Plan& plan,
                                std::deque<Node>& inputs) {
  const loops::Graph& graph = plan.graph;
  std::vector<Buffer> buffers(graph.size());
  for (ArrayId id = 0; id < graph.size(); ++id) {
    const loops::Array& array = graph[id];
    if (array.kind == Kind::kInput) {
      buffers[id] = {{KernelArgument::Kind::kOperand, array.input, array.leaf},
                     LeafShape(fusion.operand(array.input)->shape(), array.leaf)};
    } else if (array.kind == Kind::kRearranged) {
      const Buffer& source = buffers[array.operands[0].array];
      const Node& input =
          inputs.emplace_back(Node{.id = id, .instruction = &fusion, .shapes = {source.shape}});
      sequence.context().MarkStored({&input}, source);
      buffers[id] = sequence.AddScratch(array.shape);
      const Target targets[] = {{{&input}, buffers[id]}};
      EmitLoops(sequence, targets);
      sequence.SetSeconds(2 * static_cast<double>(array.shape.byte_size()) /
                          DeviceModel().bytes_per_second);
    } else if (plan.placements[id].memory == loops::Memory::kResult) {
      const int64_t leaf = graph[array.kind == Kind::kOutput ? id : array.output].leaf;
      buffers[id] = {{KernelArgument::Kind::kResult, 0, leaf}, LeafShape(fusion.shape(), leaf)};
    }
  }
  return buffers;
}

// Launches a kernel that clears it.
Buffer AddBarrierCounter(Sequence& sequence) {
  const Buffer counter = sequence.AddScratch(ElementType::kU32, 1);
  sequence.Launch({1, [&](Emitter& emitter, Index thread) {
                     emitter.Store(counter, thread, Zero(emitter.builder(), ElementType::kU32));
                   }});
  sequence.SetSeconds(0);
  return counter;
}

// Each is a variable of its own, so that it cancels wherever a team's origin is subtracted.
Coordinates TeamPosition(const Plan& plan, Index team) {
  Coordinates position = Space(plan.teams).Delinearize(team);
  for (Index& along : position) along = team->indexer->Variable(Emit(along), along->range);
  return position;
}

}  // namespace

void EmitLoopKernel(Sequence& sequence, const Instruction& fusion, const Plan& plan) {
  sequence.context().limits_growth = false;  // The plan has bounded it.
  std::deque<Node> inputs;
  const std::vector<Buffer> buffers = BindBuffers(sequence, fusion, plan, inputs);
  const int64_t threads = plan.form.threads;
  Emitter emitter(sequence.context());
  Builder& builder = emitter.builder();
  const Index block = BlockIndex(emitter, plan.blocks), thread = ThreadIndex(emitter, threads);
  const Index global =
      emitter.indexer().Variable(Emit(block * threads + thread), {0, plan.blocks * threads - 1});
  Index team = block;
  Member member = {thread, builder.Integer(kI32, threads)};
  Value memory, barrier_counter, is_needed = builder.Bool(true);
  switch (plan.form.team) {
    case Team::kThread:
      is_needed = IsBelow(global, loops::Product(plan.teams));
      team = Assume(global, {0, loops::Product(plan.teams) - 1});
      break;
    case Team::kBlock:
      memory = plan.memory_bytes > kMaxSharedBytes ? builder.DynamicSharedArray(plan.memory_bytes)
                                                   : builder.SharedArray(kI8, plan.memory_bytes);
      break;
    case Team::kGrid:
      team = emitter.indexer().Constant(0);
      member = {global, BlockCount(builder) * threads};
      memory = builder.Parameter(sequence.AddScratch(ElementType::kU8, plan.memory_bytes).argument);
      barrier_counter = builder.Parameter(AddBarrierCounter(sequence).argument);
      break;
  }
  builder.BeginIf(is_needed);
  Storage storage(emitter, plan, TeamPosition(plan, team), memory, buffers);
  ControlEmitter(emitter, plan, storage, member, barrier_counter).Run();
  builder.EndIf();
  sequence.Launch(emitter, plan.blocks, threads);
  if (!sequence.context().status().ok()) return;
  sequence.steps().back().kernel.is_cooperative = plan.form.team == Team::kGrid;
  sequence.SetSeconds(plan.known_seconds);
}

}  // namespace hlo::gpu::codegen
