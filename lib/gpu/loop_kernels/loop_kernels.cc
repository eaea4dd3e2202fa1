// Wraps each loop that is faster as one kernel in a fusion. The outermost such loop of a nest wins.
//
//   zeros = broadcast(zero)                 f = fusion(x, w), kind=kCustom,
//   t = tuple(zero, x, zeros, w)      =>        backend_config={"loop_kernel":{...}}
//   y = while(t)                            y = tuple(f{0}, f{1}, f{2}, w)
#include <algorithm>
#include <cstdint>
#include <ranges>
#include <string>
#include <vector>

#include "hlo/analysis/call_graph.h"
#include "hlo/gpu/loop_kernel.h"
#include "hlo/ir/builder.h"
#include "hlo/transforms/rewriter.h"
#include "lib/gpu/loop_kernels/steps.h"

namespace hlo::gpu {
namespace {

using loops::Choice;
using loops::Team;

// Launches have libraries, tuned skeletons and each other's tails to hide behind. A grid has none
// of those, and gains only the difference between a launch and a barrier.
constexpr double kGridMargin = 1.3;

class LoopWrapper {
 public:
  LoopWrapper(Instruction* loop, const std::vector<bool>& is_invariant)
      : loop_(loop),
        is_invariant_(is_invariant),
        outside_(loop),
        inside_(*loop->module().AddComputation(Format("{}.kernel", loop->name()))) {
    inside_.Inherit(*loop);
  }

  void Run(const loops::Form& form, Rewriter& rewriter) {
    Instruction* state = loop_->operand(0);
    const bool is_tuple = state->shape().is_tuple();
    std::vector<Instruction*> slots, initial, results;
    for (int64_t slot = 0; slot < std::ssize(is_invariant_); ++slot) {
      slots.push_back(!is_tuple                   ? state
                      : state->Is(Opcode::kTuple) ? state->operand(slot)
                                                  : outside_.GetTupleElement(state, slot));
      initial.push_back(Take(slots.back()));
    }
    Instruction* inner = inside_.Clone(*loop_, {is_tuple ? inside_.Tuple(initial) : initial[0]});
    for (int64_t slot = 0; slot < std::ssize(slots); ++slot) {
      if (!is_invariant_[slot])
        results.push_back(is_tuple ? inside_.GetTupleElement(inner, slot) : inner);
    }
    inside_.computation().set_root(inside_.Tuple(results));

    Instruction* fusion =
        outside_.Add(Opcode::kFusion, inside_.computation().root()->shape(), operands_,
                     FusionAttrs{.kind = FusionKind::kCustom}, {&inside_.computation()});
    fusion->set_annotations({.backend_config = Symbol(loops::ToBackendConfig(form))});
    for (int64_t slot = 0, next = 0; slot < std::ssize(slots); ++slot) {
      if (!is_invariant_[slot]) slots[slot] = outside_.GetTupleElement(fusion, next++);
    }
    Replace(is_tuple ? outside_.Tuple(slots) : slots[0], rewriter);
    fusion->Rename(Format("loop_{}", loop_->name()));
  }

 private:
  // The kernel makes constants and their broadcasts itself.
  Instruction* Take(Instruction* value) {
    if (!loops::IsMadeInPlace(*value)) {
      operands_.push_back(value);
      return inside_.Parameter(std::ssize(operands_) - 1, value->shape());
    }
    if (value->operands().empty()) return inside_.Clone(*value, {});
    return inside_.Clone(*value, {inside_.Clone(*value->operand(0), {})});
  }

  void Replace(Instruction* replacement, Rewriter& rewriter) {
    loop_->ReplaceUsesWith(replacement);
    rewriter.EraseIfDead(loop_);
    if (!replacement->Is(Opcode::kTuple)) return;
    for (Instruction* user : replacement->Users()) {
      if (user->Is(Opcode::kGetTupleElement)) {
        rewriter.TryReplace(user, replacement->operand(user->tuple_index()));
      }
    }
  }

  Instruction* loop_;
  const std::vector<bool>& is_invariant_;
  Builder outside_;
  Builder inside_;
  std::vector<Instruction*> operands_;
};

std::string Describe(const Choice& choice) {
  switch (choice.form.team) {
    case Team::kThread:
      return Format("{} with no barriers", Count(choice.teams, "thread"));
    case Team::kBlock:
      return Format("{} of {} threads", Count(choice.teams, "independent block"),
                    choice.form.threads);
    case Team::kGrid:
      return "a cooperative grid";
  }
  std::unreachable();
}

class LoopKernelMaker {
 public:
  LoopKernelMaker(Module& module, Rewriter& rewriter, const loops::ChoiceOptions& options)
      : rewriter_(rewriter), options_(options), planner_(module), tracer_(module) {}

  // Returns whether the loop is now a kernel.
  bool Try(Instruction* loop) {
    const loops::OrReason<Choice> choice = Choose(*loop);
    if (!choice) {
      rewriter_.Remark(*loop, "'{}' stays on the host: {}", loop->name(), choice.error());
      return false;
    }
    const double kernel = choice->seconds * 1e6, host = choice->host_seconds * 1e6;
    if (kernel * (choice->form.team == Team::kGrid ? kGridMargin : 1) >= host && !options_.team) {
      rewriter_.Remark(
          *loop,
          "'{}' stays on the host: by estimate its launches take {:.1f} us, and {} {:.1f} us",
          loop->name(), host, Describe(*choice), kernel);
      return false;
    }
    rewriter_.Remark(
        *loop, "'{}' becomes one kernel: {}; by estimate {:.1f} us, where launches take {:.1f} us",
        loop->name(), Describe(*choice), kernel, host);
    rewriter_.Count("loop kernels");
    LoopWrapper(loop, is_invariant_).Run(choice->form, rewriter_);
    return true;
  }

 private:
  loops::OrReason<Choice> Choose(const Instruction& loop) {
    if (loop.has_control_edges() || loop.sharding()) {
      return std::unexpected("it has control edges or a sharding");
    }
    if (loop.shape().depth() > 1) return std::unexpected("its state has tuples in a tuple");
    loops::OrReason<Choice> choice = planner_.Choose(loop, options_);
    if (!choice) return choice;
    is_invariant_.assign(loop.shape().leaf_count(), false);
    for (int64_t slot = 0; slot < loop.shape().tuple_size(); ++slot) {
      is_invariant_[slot] = tracer_.IsInvariantSlot(loop, slot);
    }
    if (!std::ranges::contains(is_invariant_, false)) return std::unexpected("it changes nothing");
    return choice;
  }

  Rewriter& rewriter_;
  loops::ChoiceOptions options_;
  loops::Planner planner_;
  ValueTracer tracer_;
  std::vector<bool> is_invariant_;
};

}  // namespace

absl::Status MakeLoopKernels(Module& module, Rewriter& rewriter) {
  const std::string_view team = rewriter.TextOption("team");
  const loops::ChoiceOptions options = {
      .shared_limit = std::clamp<int64_t>(rewriter.IntOption("shared-kib"), 0, 1024) << 10,
      .allows_grid = rewriter.IntOption("grid") != 0,
      .team = loops::ParseTeam(team)};
  if (team != "any" && !options.team) {
    return Error("'team' is '{}', but it must be any, thread, block or grid", team);
  }
  LoopKernelMaker maker(module, rewriter, options);
  const CallGraph graph(module);
  ComputationMap<bool> is_inside_kernel(module);
  for (Computation* computation : std::views::reverse(graph.buffer_computations())) {
    const bool is_inside = is_inside_kernel[computation] || graph.IsEmbedded(*computation);
    for (Instruction* op : computation->Snapshot()) {
      if (op->is_erased() || op->callees().empty()) continue;
      const std::vector<Computation*> callees(std::from_range, op->callees());
      if (is_inside || (op->Is(Opcode::kWhile) && !computation->is_async() && maker.Try(op))) {
        for (const Computation* callee : callees) is_inside_kernel[callee] = true;
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace hlo::gpu
