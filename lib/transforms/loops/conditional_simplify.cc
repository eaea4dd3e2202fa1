// Removes conditionals that have no real choice, and narrows what the others take and give.
//
//   conditional(true, a, b), true_computation=f, false_computation=g    =>    f(a)
//   conditional(p, a, b), whose branches only hand on their operands    =>    select(p, a, b)
#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "hlo/analysis/value_tracer.h"
#include "hlo/transforms/inliner.h"
#include "hlo/transforms/rewriter.h"
#include "lib/transforms/loops/control_flow.h"
#include "lib/transforms/loops/selects.h"
#include "lib/transforms/loops/tuples.h"

namespace hlo {
namespace {

constexpr int kStepsPerSelector = 64;

std::optional<int64_t> KnownBranch(const Instruction& conditional, ValueTracer& tracer) {
  const int64_t last = std::ssize(conditional.callees()) - 1;
  const auto is_like_first = [&](int64_t branch) {
    return conditional.callee(branch) == conditional.callee(0) &&
           conditional.operand(1 + branch) == conditional.operand(1);
  };
  if (std::ranges::all_of(std::views::iota(int64_t{0}, last + 1), is_like_first)) return 0;

  tracer.Begin(kStepsPerSelector);
  const Literal* selector = tracer.Source({conditional.operand(0)}).literal();
  if (!selector) return std::nullopt;
  const int64_t value = selector->GetInteger();
  if (selector->shape().element_type() == ElementType::kPred) return value != 0 ? 0 : 1;
  return value < 0 || value > last ? last : value;
}

bool DoesNoWork(const Computation* branch) {
  return std::ranges::all_of(branch->instructions(), [](const Instruction* instruction) {
    return instruction->Is(Opcode::kParameter, Opcode::kConstant, Opcode::kBroadcast,
                           Opcode::kTuple, Opcode::kGetTupleElement) &&
           !instruction->has_control_edges() && !instruction->sharding() &&
           !instruction->shape().is_dynamic();
  });
}

bool IsASelect(const Instruction& conditional, const Rewriter& rewriter) {
  return conditional.callees().size() == 2 &&
         std::ranges::all_of(conditional.callees(), DoesNoWork) &&
         MayBecomeSelects(conditional, rewriter);
}

bool Dissolve(Instruction* conditional, ValueTracer& tracer, GrowthLimit& limit,
              Rewriter& rewriter) {
  const std::string_view name = conditional->name();
  if (conditional->sharding()) {
    rewriter.Remark(*conditional, "'{}' stays: it is sharded", name);
    return false;
  }
  if (const std::optional<int64_t> known = KnownBranch(*conditional, tracer)) {
    const Computation& branch = *conditional->callee(*known);
    if (!limit.Allow(*conditional, branch.caller_count() > 1 ? branch.instruction_count() : 0)) {
      return false;
    }
    rewriter.Remark(*conditional, "'{}' always takes '{}'", name, branch.name());
    rewriter.Count("branches inlined");
    InlineComputation(branch, {conditional->operand(1 + *known)}, conditional);
    return true;
  }
  if (!IsASelect(*conditional, rewriter)) {
    rewriter.Remark(*conditional, "'{}' stays: its selector is not a constant", name);
    return false;
  }
  rewriter.Remark(*conditional, "'{}' becomes a select, as its branches compute nothing", name);
  rewriter.Count("selects made");
  ReplaceWithSelects(conditional);
  return true;
}

bool MayNarrow(const Instruction& tuple) { return !tuple.sharding() && !tuple.has_control_edges(); }

void RemoveUnusedResults(Instruction* conditional, GrowthLimit& limit, Rewriter& rewriter) {
  if (conditional->sharding() || !IsOnlyTakenApart(*conditional)) return;
  const std::vector<bool> is_used = ReadElements(*conditional);
  const int64_t unused = std::ranges::count(is_used, false);
  const auto may_narrow_root = [](const Computation* branch) { return MayNarrow(*branch->root()); };
  if (unused == 0 || !std::ranges::all_of(conditional->callees(), may_narrow_root) ||
      !limit.Unshare(conditional)) {
    return;
  }
  KeepElements(*conditional, is_used);
  for (Computation* branch : conditional->callees()) KeepResults(*branch, is_used, rewriter);
  rewriter.Remark(*conditional, "removed {} of '{}'", Count(unused, "unused result"),
                  conditional->name());
  rewriter.Count("results removed", unused);
}

void RemoveUnusedOperands(Instruction* conditional, GrowthLimit& limit, Rewriter& rewriter) {
  bool is_unshared = false;
  for (int64_t branch = 0; branch < std::ssize(conditional->callees()); ++branch) {
    const Instruction& parameter = *conditional->callee(branch)->parameter(0);
    Instruction* operand = conditional->operand(1 + branch);
    if (!IsOnlyTakenApart(parameter) || !MayNarrow(parameter) || !MayNarrow(*operand) ||
        parameter.attrs<ParameterAttrs>().replication) {
      continue;
    }
    const std::vector<bool> is_used = ReadElements(parameter);
    const int64_t unused = std::ranges::count(is_used, false);
    if (unused == 0) continue;
    if (!std::exchange(is_unshared, true) && !limit.Unshare(conditional)) return;
    KeepElements(*conditional->callee(branch)->parameter(0), is_used);
    Builder builder(conditional);
    conditional->SetOperand(1 + branch, SelectElements(builder, operand, is_used));
    rewriter.EraseIfDead(operand);
    rewriter.Remark(*conditional, "removed {} from the operand of '{}'",
                    Count(unused, "unused element"), conditional->callee(branch)->name());
    rewriter.Count("operands removed", unused);
  }
}

}  // namespace

absl::Status SimplifyConditionals(Module& module, Rewriter& rewriter) {
  ValueTracer tracer(module);
  GrowthLimit limit(rewriter);
  DissolveOutsideIn(Opcode::kConditional, rewriter, [&](Instruction* conditional) {
    return Dissolve(conditional, tracer, limit, rewriter);
  });

  // Disuse spreads inwards from results, and outwards from operands.
  const auto narrow = [&](const Computation& computation, auto& remove_unused) {
    for (Instruction* conditional :
         std::views::reverse(InstructionsOf(computation, Opcode::kConditional))) {
      if (!conditional->is_erased()) remove_unused(conditional, limit, rewriter);
    }
  };
  for (const Computation* computation : std::views::reverse(module.CalleesFirst())) {
    narrow(*computation, RemoveUnusedResults);
  }
  for (const Computation* computation : module.CalleesFirst()) {
    narrow(*computation, RemoveUnusedOperands);
  }
  return absl::OkStatus();
}

}  // namespace hlo
