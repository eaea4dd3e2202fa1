// Applies algebraic identities, which are the named rules in rules/.
//
//   t = transpose(x), dimensions={1,0}
//   u = transpose(t), dimensions={1,0}
//   y = multiply(u, ones)                  =>    users of y read x
#include <algorithm>
#include <array>
#include <ranges>
#include <vector>

#include "hlo/support/suggest.h"
#include "hlo/transforms/rewriter.h"
#include "lib/transforms/simplify/rule.h"
#include "lib/transforms/simplify/splats.h"
#include "lib/transforms/simplify/sweep.h"

namespace hlo {
namespace {

// An array without elements  =>  a broadcast of zero, which needs no operand.
Instruction* EmptyArray(Instruction* instruction, const RuleContext&) {
  if (instruction->Is(Opcode::kBroadcast) && instruction->operand(0)->Is(Opcode::kConstant)) {
    return nullptr;
  }
  return FillLike(instruction, 0);
}

// The one rule for such arrays, which spares all others that case.
constexpr Rule kEmptyArrayRule = {
    "empty-array",
    OpcodeSet(kElementwise, {Opcode::kBroadcast, Opcode::kConcatenate, Opcode::kConvolution,
                             Opcode::kDot, Opcode::kDynamicSlice, Opcode::kDynamicUpdateSlice,
                             Opcode::kGather, Opcode::kPad, Opcode::kReduce, Opcode::kReshape,
                             Opcode::kReverse, Opcode::kSlice, Opcode::kTranspose}),
    EmptyArray};

std::vector<const Rule*> AllRules() {
  std::vector<const Rule*> rules = {&kEmptyArrayRule};
  for (const std::span<const Rule> family :
       {ArithmeticRules(), LogicRules(), ConversionRules(), ValueRules(), ReshapingRules(),
        SlicingRules(), IndexingRules(), ReductionRules(), ContractionRules(), SinkingRules()}) {
    for (const Rule& rule : family) rules.push_back(&rule);
  }
  return rules;
}

absl::StatusOr<std::vector<const Rule*>> EnabledRules(std::string_view disabled) {
  const std::vector<const Rule*> all = AllRules();
  std::vector<const Rule*> enabled = all;
  for (const auto part : std::views::split(disabled, '+')) {
    const std::string_view name(part);
    if (!std::ranges::contains(all, name, &Rule::name)) {
      std::vector<std::string_view> names(all.size());
      std::ranges::transform(all, names.begin(), &Rule::name);
      return Error("unknown rule '{}'{}", name, DidYouMean(name, names));
    }
    std::erase_if(enabled, [&](const Rule* rule) { return rule->name == name; });
  }
  return enabled;
}

class RuleApplier : public Simplifier {
 public:
  RuleApplier(Rewriter& rewriter, std::span<const Rule* const> rules)
      : rewriter_(rewriter), context_(rewriter) {
    for (const Rule* rule : rules) {
      for (const OpcodeInfo& info : kOpcodes) {
        if (rule->opcodes.contains(info.opcode)) RulesOf(info.opcode).push_back(rule);
      }
    }
  }

  bool Rewrite(Instruction* instruction) override {
    const std::vector<const Rule*>& rules = RulesOf(instruction->opcode());
    if (rules.empty() || IsOwned(*instruction->parent()) || !context_.IsPlain(*instruction))
      return false;
    const Shape shape = instruction->shape();
    const bool is_empty = shape.is_array() && shape.element_count() == 0 &&
                          !instruction->Is(Opcode::kGetTupleElement, Opcode::kCopy);
    for (const Rule* rule : rules) {
      if (is_empty != (rule == &kEmptyArrayRule)) continue;
      Instruction* replacement = rule->apply(instruction, context_);
      if (!replacement || !rewriter_.TryReplace(instruction, replacement)) continue;
      rewriter_.Remark(*instruction, "{} replaces '{}' by '{}'", rule->name, instruction->name(),
                       replacement->name());
      rewriter_.Count(rule->name);
      return true;
    }
    return false;
  }

 private:
  std::vector<const Rule*>& RulesOf(Opcode opcode) { return rules_[static_cast<int>(opcode)]; }

  Rewriter& rewriter_;
  RuleContext context_;
  std::array<std::vector<const Rule*>, std::size(kOpcodes)> rules_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Simplifier>> MakeRuleApplier(Rewriter& rewriter) {
  HLO_ASSIGN_OR_RETURN(const auto rules, EnabledRules(rewriter.TextOption("disable")));
  return std::make_unique<RuleApplier>(rewriter, rules);
}

absl::Status SimplifyAlgebra(Module&, Rewriter& rewriter) {
  HLO_ASSIGN_OR_RETURN(const auto rules, MakeRuleApplier(rewriter));
  return Sweep(rewriter, {rules.get()});
}

}  // namespace hlo
