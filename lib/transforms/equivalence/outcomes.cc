#include "lib/transforms/equivalence/outcomes.h"

#include <algorithm>
#include <cmath>

#include "hlo/analysis/leaves.h"

namespace hlo::equivalence {
namespace {

// `after`, but with the elements of `before` that `keeps` picks, so that those agree.
Literal Overlay(const Literal& before, const Literal& after,
                absl::FunctionRef<bool(double)> keeps) {
  const Shape shape = before.shape();
  if (!shape.is_array() || !IsFloat(PartType(shape.element_type())) ||
      !EqualIgnoringLayout(shape, after.shape())) {
    return after;
  }
  Literal merged = Literal::Uninitialized(shape);
  const int64_t parts = IsComplex(shape.element_type()) ? 2 : 1;
  for (int64_t first = 0; first < parts * shape.element_count(); first += parts) {
    const bool kept = keeps(before.GetDouble(first)) || keeps(before.GetDouble(first + parts - 1));
    for (int64_t i = first; i < first + parts; ++i) {
      merged.SetBits(i, (kept ? before : after).GetBits(i));
    }
  }
  return merged;
}

std::optional<Difference> CompareValues(const Literal& before, Literal after,
                                        const Strictness& strictness) {
  if (strictness.skips_floats || strictness.leeway.ignores_non_finite) {
    const std::vector<Literal> old_leaves = LeavesOf(before);
    std::vector<Literal> leaves = LeavesOf(after);
    for (size_t i = 0; i < std::min(leaves.size(), old_leaves.size()); ++i) {
      leaves[i] = Overlay(old_leaves[i], leaves[i], [&](double value) {
        return strictness.skips_floats || !std::isfinite(value);
      });
    }
    after = FromLeaves(after.shape(), leaves);
  }
  return FindDifference(before, after, strictness.leeway.tolerance);
}

std::string Describe(const Effect& effect) {
  return Format("the {} '{}'", effect.instruction->opcode(), effect.instruction->name());
}

// Passes rename and copy instructions, so an effect is known by what it does.
bool SameKind(const Effect& a, const Effect& b) {
  return SameOperation(*a.instruction, *b.instruction) &&
         a.instruction->backend_config() == b.instruction->backend_config() &&
         a.operands.size() == b.operands.size();
}

Diagnostic At(const Effect& effect, std::string message) {
  return {.location = effect.instruction->location(), .message = std::move(message)};
}

// Describes lists of effects that first disagree at `position`.
Diagnostic DescribeMismatch(std::span<const Effect> before, std::span<const Effect> after,
                            size_t position) {
  if (before.size() != after.size()) {
    const bool dropped = before.size() > after.size();
    const Effect& effect = (dropped ? before : after)[position];
    return At(effect,
              Format("{} a side effect: of {} there {} now {}, and number {} {} {}",
                     dropped ? "dropped" : "added", before.size(), after.size() == 1 ? "is" : "are",
                     after.size(), position + 1, dropped ? "was" : "is", Describe(effect)));
  }
  return At(before[position],
            Format("changed side effect number {}: it was {}, and is {}", position + 1,
                   Describe(before[position]), Describe(after[position])));
}

std::optional<Diagnostic> CompareEffects(std::span<const Effect> before,
                                         std::span<const Effect> after,
                                         const Strictness& strictness) {
  const size_t common = std::min(before.size(), after.size());
  for (size_t i = 0; i < common; ++i) {
    if (!SameKind(before[i], after[i])) return DescribeMismatch(before, after, i);
    const std::optional<Difference> difference = CompareValues(
        Literal::Tuple(before[i].operands), Literal::Tuple(after[i].operands), strictness);
    if (!difference) continue;
    if (before.size() != after.size()) return DescribeMismatch(before, after, i);
    return At(before[i], Format("changed the operands of side effect number {}, {}: {}", i + 1,
                                Describe(before[i]), *difference));
  }
  if (before.size() != after.size()) return DescribeMismatch(before, after, common);
  return std::nullopt;
}

// The instruction that computes a leaf of the result, as far as tuples show it.
const Instruction& ProducerOfLeaf(const Computation& computation, int64_t leaf) {
  Instruction* root = computation.root();
  return leaf < root->shape().leaf_count() ? *LookThroughTuples(root, leaf).first : *root;
}

std::optional<Diagnostic> CompareResults(const Computation& computation, const Literal& before,
                                         const Literal& after, const Strictness& strictness) {
  const std::optional<Difference> difference = CompareValues(before, after, strictness);
  if (!difference) return std::nullopt;
  return Diagnostic{.location = ProducerOfLeaf(computation, difference->leaf).location(),
                    .message = Format("changed the result: {}", *difference)};
}

}  // namespace

std::optional<Diagnostic> FindChange(const Computation& computation,
                                     std::span<const Outcome> before,
                                     std::span<const Outcome> after, const Strictness& strictness) {
  if (before.size() != after.size()) {
    return Diagnostic{.location = computation.module().header().location,
                      .message = Format("changed the number of devices from {} to {}",
                                        before.size(), after.size())};
  }
  for (size_t device = 0; device < before.size(); ++device) {
    // A changed effect often changes the result too, and is then the better clue.
    std::optional<Diagnostic> change =
        CompareEffects(before[device].effects, after[device].effects, strictness);
    if (!change) {
      change = CompareResults(computation, before[device].result, after[device].result, strictness);
    }
    if (!change) continue;
    if (before.size() > 1) change->message += Format(", on device {}", device);
    return change;
  }
  return std::nullopt;
}

}  // namespace hlo::equivalence
