#include "hlo/analysis/in_place.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "hlo/analysis/kernel_cost.h"
#include "hlo/analysis/leaves.h"
#include "hlo/ir/literal.h"

namespace hlo {
namespace {

using Updates = std::vector<InPlaceUpdate>;
using InstructionSet = absl::flat_hash_set<const Instruction*>;

// Whether element i of one lies at the same byte offset as element i of the other.
bool SameArrangement(Shape a, Shape b) {
  return a.is_array() && b.is_array() && a.dimensions() == b.dimensions() &&
         ByteWidth(a.element_type()) == ByteWidth(b.element_type()) &&
         (a.layout() == b.layout() || a.element_count() <= 1);
}

bool SameStorage(Shape a, Shape b) {
  return a.element_type() == b.element_type() && SameArrangement(a, b);
}

// Whether each element of the result reads only the same element of this operand.
bool IsElementwiseOn(const Instruction& user, const Instruction& operand) {
  return (user.HasTrait(kElementwise) ||
          user.Is(Opcode::kCopy, Opcode::kMap, Opcode::kBitcastConvert)) &&
         user.shape().is_array() && user.shape().dimensions() == operand.shape().dimensions();
}

// How many leading operands the op updates, each into the result leaf of the same number.
int64_t UpdatedOperandCount(const Instruction& instruction) {
  switch (instruction.opcode()) {
    case Opcode::kDynamicUpdateSlice:
      return 1;
    case Opcode::kScatter:
      return instruction.operand_count() / 2;
    case Opcode::kSort:
    case Opcode::kAllReduceStart:
      return instruction.operand_count();
    default:
      return 0;
  }
}

void AddAliases(const Instruction& instruction, List<OutputOperandAlias> aliases,
                Updates& updates) {
  for (const OutputOperandAlias& alias : aliases) {
    const int64_t to = FirstLeafAt(instruction.shape(), alias.output_index);
    const int64_t from =
        FirstLeafAt(instruction.operand(alias.operand)->shape(), alias.operand_index);
    const int64_t count = instruction.shape().Subshape(alias.output_index).leaf_count();
    for (int64_t leaf = 0; leaf < count; ++leaf) {
      updates.push_back({to + leaf, alias.operand, from + leaf});
    }
  }
}

// A collective that writes parts of operand 1, which is its result from `first_leaf` on.
void AddOutputOperand(const Instruction& instruction, int64_t first_leaf, Updates& updates) {
  const int64_t count = instruction.operand(1)->shape().leaf_count();
  if (first_leaf + count > instruction.shape().leaf_count()) return;
  for (int64_t leaf = 0; leaf < count; ++leaf) updates.push_back({first_leaf + leaf, 1, leaf});
}

bool SameIndex(const Instruction* a, const Instruction* b) {
  return a == b || (a->Is(Opcode::kConstant) && b->Is(Opcode::kConstant) &&
                    a->shape() == b->shape() && a->literal() == b->literal());
}

// Whether `slice` reads just the elements that `update` overwrites, each only for its replacement.
bool ReadsWhatItReplaces(const Instruction& slice, const Instruction& update) {
  if (!slice.Is(Opcode::kDynamicSlice) || !update.Is(Opcode::kDynamicUpdateSlice) ||
      slice.operand(0) != update.operand(0) ||
      slice.shape().dimensions() != update.operand(1)->shape().dimensions() ||
      !std::ranges::equal(slice.operands().subspan(1), update.operands().subspan(2), SameIndex)) {
    return false;
  }
  InstructionSet seen;
  for (std::vector<const Instruction*> pending = {&slice}; !pending.empty();) {
    const Instruction* value = pending.back();
    pending.pop_back();
    for (const Use* use : value->uses()) {
      const Instruction* user = use->user();
      if (user == &update && use->operand_index() == 1) continue;
      // A reshape keeps the order of elements, so a round trip ends where it began.
      const bool keeps_order =
          user->Is(Opcode::kReshape) ||
          (user->Is(Opcode::kBitcast) && user->shape().has_default_layout() &&
           value->shape().has_default_layout() && user->element_type() == value->element_type());
      if (!keeps_order && !IsElementwiseOn(*user, *value)) return false;
      if (seen.insert(user).second) pending.push_back(user);
    }
  }
  return true;
}

// The parameter that is operand `index` of a fused `update`, if nothing can see it half updated.
const Instruction* UpdatedParameter(const Instruction& update, int64_t index) {
  const Instruction* source = update.operand(index);
  for (const Use* use : source->uses()) {
    if (use->user() == &update && use->operand_index() == index) continue;
    if (use->operand_index() != 0 || !ReadsWhatItReplaces(*use->user(), update)) return nullptr;
  }
  while (source->Is(Opcode::kBitcast)) {
    source = source->operand(0);
    if (!source->has_one_use()) return nullptr;
  }
  return source->Is(Opcode::kParameter) ? source : nullptr;
}

bool OnlyFeedsResult(const Instruction& instruction) {
  return instruction.is_root() || instruction.has_one_use();
}

// Whether each element of a variadic op's result is taken once, and goes straight to the root.
bool ElementsOnlyFeedResult(const Instruction& variadic) {
  absl::flat_hash_set<int64_t> taken;
  return std::ranges::all_of(variadic.uses(), [&](const Use* use) {
    const Instruction& user = *use->user();
    return user.Is(Opcode::kGetTupleElement) && taken.insert(user.tuple_index()).second;
  });
}

std::optional<InPlaceUpdate> FusedUpdate(const Instruction& fusion, int64_t result_leaf) {
  auto [update, leaf] = LookThroughTuples(fusion.callee()->root(), result_leaf);
  if (!SameStorage(LeafShape(update->shape(), leaf), LeafShape(fusion.shape(), result_leaf)))
    return {};
  while (update->Is(Opcode::kBitcast) && OnlyFeedsResult(*update)) update = update->operand(0);
  if (!OnlyFeedsResult(*update)) return {};
  if (update->Is(Opcode::kGetTupleElement)) {
    leaf = update->tuple_index();
    update = update->operand(0);
    if (UpdatedOperandCount(*update) == 0 || !ElementsOnlyFeedResult(*update)) return {};
  }
  if (leaf >= UpdatedOperandCount(*update) ||
      !SameStorage(LeafShape(update->shape(), leaf), update->operand(leaf)->shape())) {
    return {};
  }
  const Instruction* parameter = UpdatedParameter(*update, leaf);
  if (!parameter) return {};
  const int64_t operand = parameter->parameter_number();
  if (!SameStorage(parameter->shape(), fusion.operand(operand)->shape())) return {};
  return InPlaceUpdate{result_leaf, operand, 0};
}

void AddFusedUpdates(const Instruction& fusion, Updates& updates) {
  AddAliases(fusion, fusion.attrs<FusionAttrs>().aliasing, updates);
  if (fusion.attrs<FusionAttrs>().kind == FusionKind::kCustom) return;
  const Updates declared = updates;
  for (int64_t leaf = 0; leaf < fusion.shape().leaf_count(); ++leaf) {
    const std::optional<InPlaceUpdate> update = FusedUpdate(fusion, leaf);
    if (update && !std::ranges::contains(declared, update->operand, &InPlaceUpdate::operand)) {
      updates.push_back(*update);
    }
  }
}

// Whether the results of this size are all alike, so that one thread writes an element of each.
bool HasAlikeResults(const Instruction& fusion, Shape result) {
  return std::ranges::all_of(fusion.shape().Leaves(), [&](Shape leaf) {
    return leaf.element_count() != result.element_count() ||
           (leaf.dimensions() == result.dimensions() && leaf.layout() == result.layout());
  });
}

bool IsPlainLoop(const Instruction& fusion) {
  return std::ranges::none_of(fusion.callee()->instructions(), [](const Instruction* fused) {
    return !fused->callees().empty() || UpdatedOperandCount(*fused) > 0 ||
           fused->Is(Opcode::kDot, Opcode::kConvolution, Opcode::kTranspose, Opcode::kFft);
  });
}

// Whether all folds of the fusion are like this one. The thread that reads a term is then also the
// one that writes that element of a result, and does so afterwards.
bool HasOnlyFoldsLike(const Instruction& fusion, const Instruction& reduce) {
  return std::ranges::all_of(fusion.callee()->instructions(), [&](const Instruction* fused) {
    if (!fused->Is(Opcode::kReduce) || RoleOf(*fused) != FusionRole::kReduction) {
      return !fused->Is(Opcode::kDot, Opcode::kScaledDot, Opcode::kConvolution) &&
             (!fused->Is(Opcode::kReduce) || RoleOf(*fused) == FusionRole::kLoop);
    }
    return fused->operand(0)->shape().dimensions() == reduce.operand(0)->shape().dimensions() &&
           fused->attrs<ReduceAttrs>().dimensions == reduce.attrs<ReduceAttrs>().dimensions;
  });
}

bool FusionMayOverwrite(const Instruction& fusion, int64_t result_leaf, int64_t operand) {
  // The answer for each operand can cost the whole fusion.
  constexpr int64_t kMaxOperands = 1024;
  if (fusion.operand_count() > kMaxOperands) return false;
  const Shape input = fusion.operand(operand)->shape();
  const Shape output = LeafShape(fusion.shape(), result_leaf);
  if (!input.is_array() || !output.is_array() || input.element_count() != output.element_count() ||
      LeafBytes(input) != LeafBytes(output)) {
    return false;
  }
  const Instruction* result = LookThroughTuples(fusion.callee()->root(), result_leaf).first;
  const Instruction* parameter = fusion.callee()->parameter(operand);
  bool is_row_major = input.has_default_layout() && output.has_default_layout();
  bool is_reshaped = false;
  const Instruction* reduction = nullptr;
  int64_t results_reached = 0;
  InstructionSet reached = {parameter};
  for (std::vector<const Instruction*> pending = {parameter}; !pending.empty();) {
    const Instruction* value = pending.back();
    pending.pop_back();
    is_row_major &= value->shape().has_default_layout();
    results_reached += value->is_root() ? 1 : 0;
    for (const Use* use : value->uses()) {
      const Instruction* user = use->user();
      if (user->is_root() && user->Is(Opcode::kTuple)) {
        ++results_reached;
        continue;
      }
      if (RoleOf(*user) == FusionRole::kReduction && !value->shape().is_scalar()) {
        reduction = user;
        continue;
      }
      if (user->Is(Opcode::kReshape, Opcode::kBitcast) &&
          user->shape().element_count() == input.element_count()) {
        is_reshaped = true;
      } else if (!IsElementwiseOn(*user, *value)) {
        return false;
      }
      if (reached.insert(user).second) pending.push_back(user);
    }
  }
  if (is_reshaped ? !is_row_major : !SameArrangement(input, output)) return false;
  if (reduction && (is_reshaped || !HasOnlyFoldsLike(fusion, *reduction))) return false;
  if (results_reached == 1 && reached.contains(result)) return true;
  // The parts of a concatenate are written by threads of their own.
  if (!HasAlikeResults(fusion, output) || result->Is(Opcode::kConcatenate)) return false;
  return reduction ? reached.contains(result) : IsPlainLoop(fusion);
}

}  // namespace

Updates InPlaceUpdates(const Instruction& instruction) {
  Updates updates;
  switch (instruction.opcode()) {
    case Opcode::kFusion:
      AddFusedUpdates(instruction, updates);
      break;
    case Opcode::kCustomCall:
      AddAliases(instruction, instruction.attrs<CustomCallAttrs>().aliasing, updates);
      break;
    case Opcode::kRaggedAllToAll:
      AddOutputOperand(instruction, 0, updates);
      break;
    case Opcode::kCollectivePermute:
    case Opcode::kCollectivePermuteStart:
      if (instruction.operand_count() == 4 &&
          !instruction.attrs<CollectivePermuteAttrs>().slice_sizes.empty()) {
        const bool is_start = instruction.Is(Opcode::kCollectivePermuteStart);
        AddOutputOperand(instruction, is_start ? FirstLeafOf(instruction.shape(), 1) : 0, updates);
      }
      break;
    default:
      for (int64_t i = 0; i < UpdatedOperandCount(instruction); ++i) {
        if (SameStorage(LeafShape(instruction.shape(), i), instruction.operand(i)->shape())) {
          updates.push_back({i, i, 0});
        }
      }
      return updates;
  }
  std::ranges::stable_sort(updates, {}, &InPlaceUpdate::result_leaf);
  updates.erase(std::ranges::unique(updates, {}, &InPlaceUpdate::result_leaf).begin(),
                updates.end());
  // Two results cannot both have one operand's memory: the first that asks for it does.
  absl::flat_hash_set<std::pair<int64_t, int64_t>> taken;
  std::erase_if(updates, [&](const InPlaceUpdate& update) {
    return !taken.emplace(update.operand, update.operand_leaf).second;
  });
  return updates;
}

bool MayOverwriteOperand(const Instruction& instruction, int64_t result_leaf, int64_t operand) {
  if (instruction.Is(Opcode::kFusion)) return FusionMayOverwrite(instruction, result_leaf, operand);
  const Instruction& source = *instruction.operand(operand);
  if (instruction.Is(Opcode::kReshape)) {
    return source.shape().has_default_layout() && instruction.shape().has_default_layout() &&
           source.element_type() == instruction.element_type() && !source.shape().is_dynamic();
  }
  return IsElementwiseOn(instruction, source) &&
         SameArrangement(source.shape(), instruction.shape());
}

}  // namespace hlo
