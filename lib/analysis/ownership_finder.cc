// Finds the values, reads and updates of a computation, and grants each value to one update.
#include "lib/analysis/ownership_finder.h"

#include <algorithm>

#include "hlo/analysis/in_place.h"
#include "hlo/analysis/leaves.h"

namespace hlo {

using ResultKind = Signature::Result::Kind;

void Ownership::Finder::Run() {
  const Computation& computation = found_.computation_;
  const std::vector<bool>& read_only = found_.contract_.read_only;
  found_.values_.reserve(computation.instruction_count());
  found_.leaves_.reserve(computation.instruction_count());
  found_.reads_.reserve(computation.instruction_count());
  for (Instruction* parameter : computation.parameters()) {
    AddLeaves(*parameter);
    for (int64_t leaf = 0; leaf < parameter->shape().leaf_count(); ++leaf) {
      const ValueId value = Define(*parameter, leaf);
      found_.values_[value].is_read_only = !read_only.empty() && read_only[value];
    }
  }
  found_.parameter_leaf_count_ = std::ssize(found_.values_);
  for (Instruction* instruction : computation.instructions()) {
    if (!instruction->Is(Opcode::kParameter)) Visit(*instruction);
  }
  for (const ValueId value : found_.ValuesOf(*computation.root())) {
    found_.values_[value].is_result = true;
  }

  Groups::Pairs pairs;
  pairs.reserve(found_.reads_.size());
  for (const Read& read : found_.reads_) pairs.emplace_back(read.value, pairs.size());
  found_.reads_by_value_ = Groups(std::ssize(found_.values_), pairs);

  GrantUpdates();
  // The signature leaves out what only follows from this computation's homes. Otherwise a caller
  // would see the home that it chose as a reason to choose it.
  Summarize();
  if (BringConditionalsHome()) GrantUpdates();
  for (ConditionalFinder& conditional : conditionals_) {
    found_.branch_homes_.append_range(conditional.TakeHomes());
  }
}

void Ownership::Finder::AddLeaves(const Instruction& instruction) {
  found_.first_leaf_[&instruction] = std::ssize(found_.leaves_);
  found_.leaves_.resize(found_.leaves_.size() + instruction.shape().leaf_count(), kNoValue);
}

ValueId Ownership::Finder::Define(Instruction& instruction, int64_t leaf) {
  found_.values_.push_back({.instruction = &instruction,
                            .shape = LeafShape(instruction.shape(), leaf),
                            .leaf = static_cast<int32_t>(leaf),
                            .is_read_only = instruction.Is(Opcode::kConstant)});
  return LeafOf(instruction, leaf) = std::ssize(found_.values_) - 1;
}

int32_t Ownership::Finder::AddUpdate(Instruction& instruction, ValueId target) {
  found_.updates_.push_back({&instruction, target});
  return std::ssize(found_.updates_) - 1;
}

int32_t Ownership::Finder::AddUpdateThrough(int32_t read) {
  Read& through = found_.reads_[read];
  if (through.update < 0) through.update = AddUpdate(*through.reader, through.value);
  return through.update;
}

void Ownership::Finder::SetResult(int32_t update, ValueId result) {
  found_.updates_[update].result = result;
  found_.values_[result].made_by = update;
}

void Ownership::Finder::Visit(Instruction& instruction) {
  AddLeaves(instruction);
  ForEachForwardedLeaf(instruction, [&](int64_t leaf, int64_t operand, int64_t operand_leaf) {
    LeafOf(instruction, leaf) = LeafOf(*instruction.operand(operand), operand_leaf);
  });
  if (!IsView(instruction)) {
    const int32_t first_read = std::ssize(found_.reads_);
    for (int32_t operand = 0; operand < instruction.operand_count(); ++operand) {
      for (int32_t leaf = 0; const ValueId value : found_.ValuesOf(*instruction.operand(operand))) {
        found_.reads_.push_back({&instruction, value, operand, leaf++});
      }
    }
    if (instruction.Is(Opcode::kWhile)) {
      VisitLoop(instruction, first_read);
    } else if (instruction.Is(Opcode::kConditional)) {
      conditional_numbers_[&instruction] = std::ssize(conditionals_);
      conditionals_.emplace_back(*this, instruction, first_read);
    } else if (instruction.HasTrait(kControlFlow)) {
      VisitCall(instruction, first_read);
    } else {
      VisitInPlaceOp(instruction, first_read);
    }
  }
  for (int64_t leaf = 0; leaf < instruction.shape().leaf_count(); ++leaf) {
    if (LeafOf(instruction, leaf) == kNoValue) Define(instruction, leaf);
  }
}

void Ownership::Finder::VisitInPlaceOp(Instruction& instruction, int32_t first_read) {
  for (const InPlaceUpdate& update : InPlaceUpdates(instruction)) {
    const auto read = std::ranges::lower_bound(
        found_.reads_.begin() + first_read, found_.reads_.end(),
        std::pair(update.operand, update.operand_leaf), {},
        [](const Read& read) { return std::pair<int64_t, int64_t>(read.operand, read.leaf); });
    SetResult(AddUpdateThrough(read - found_.reads_.begin()),
              Define(instruction, update.result_leaf));
  }
}

void Ownership::Finder::VisitLoop(Instruction& loop, int32_t first_read) {
  const Signature& body = contracts_[loop.while_body()].signature;
  for (int32_t slot = 0; slot < std::ssize(body.results); ++slot) {
    const Signature::Result& result = body.results[slot];
    if (result.kind == ResultKind::kUnchanged && result.parameter_leaf == slot) {
      LeafOf(loop, slot) = found_.reads_[first_read + slot].value;
    } else {
      SetResult(AddUpdateThrough(first_read + slot), Define(loop, slot));
    }
  }
}

void Ownership::Finder::VisitCall(Instruction& call, int32_t first_read) {
  const Signature& callee = contracts_[call.callee()].signature;
  // An async-update may bind the rest of the parameters, and the result, later.
  const int64_t bound =
      std::min(std::ssize(found_.reads_) - first_read, std::ssize(callee.overwrites));
  const int64_t first_leaf = FirstReturnedLeaf(call);
  const int64_t returned =
      std::min(call.shape().leaf_count() - first_leaf, std::ssize(callee.results));
  for (int64_t leaf = 0; leaf < returned; ++leaf) {
    const Signature::Result& result = callee.results[leaf];
    if (result.first_twin != leaf) {
      LeafOf(call, first_leaf + leaf) = LeafOf(call, first_leaf + result.first_twin);
    } else if (result.parameter_leaf < 0 || result.parameter_leaf >= bound) {
      const ValueId value = Define(call, first_leaf + leaf);
      found_.values_[value].is_read_only = result.kind == ResultKind::kConstant;
    } else if (result.kind == ResultKind::kUnchanged) {
      LeafOf(call, first_leaf + leaf) = found_.reads_[first_read + result.parameter_leaf].value;
    } else {
      SetResult(AddUpdateThrough(first_read + result.parameter_leaf),
                Define(call, first_leaf + leaf));
    }
  }
  for (int64_t leaf = 0; leaf < bound; ++leaf) {
    if (!callee.overwrites[leaf]) continue;
    const int32_t update = AddUpdateThrough(first_read + leaf);
    if (leaf >= first_leaf) continue;
    // An async-start holds on to its operands, so from here on it holds the overwritten memory.
    if (found_.updates_[update].result == kNoValue) SetResult(update, Define(call, leaf));
    LeafOf(call, leaf) = found_.updates_[update].result;
  }
}

void Ownership::Finder::FindOrigins(bool only_granted) {
  for (ValueId id = 0; LocalValue& value : found_.values_) {
    const bool continues = value.made_by >= 0 && (!only_granted || found_.IsGranted(value.made_by));
    value.origin = continues ? found_.values_[found_.updates_[value.made_by].target].origin : id;
    ++id;
  }
}

void Ownership::Finder::GrantUpdates() {
  std::vector<LocalValue>& values = found_.values_;
  std::vector<Update>& updates = found_.updates_;
  FindOrigins(/*only_granted=*/false);
  const std::span<const ValueId> results = found_.ValuesOf(*found_.computation_.root());
  for (int64_t leaf = 0; const Home home : found_.contract_.homes) {
    ValueId value = results[leaf++];
    if (values[value].origin != home) continue;
    for (; value != home; value = updates[values[value].made_by].target) {
      updates[values[value].made_by].stays_home = true;
    }
  }

  // Of several that want one value, the last has the fewest readers to wait for.
  for (LocalValue& value : values) value.overwritten_by = -1;
  for (int32_t update = 0; update < std::ssize(updates); ++update) {
    LocalValue& target = values[updates[update].target];
    if (target.is_read_only) continue;
    if (target.overwritten_by < 0 || !updates[target.overwritten_by].stays_home) {
      target.overwritten_by = update;
    }
  }
  for (ValueId id = 0; id < std::ssize(values); ++id) {
    int32_t& update = values[id].overwritten_by;
    if (update >= 0 && !updates[update].stays_home && found_.IsNeededPastUpdate(id)) update = -1;
  }
  FindOrigins(/*only_granted=*/true);
}

void Ownership::Finder::Summarize() {
  Signature& signature = found_.signature_;
  const std::vector<LocalValue>& values = found_.values_;
  for (ValueId value = 0; value < found_.parameter_leaf_count_; ++value) {
    signature.overwrites.push_back(values[value].overwritten_by >= 0);
  }
  absl::flat_hash_map<ValueId, int32_t> first_leaves;
  for (const ValueId value : found_.ValuesOf(*found_.computation_.root())) {
    Signature::Result result;
    result.first_twin = first_leaves.try_emplace(value, signature.results.size()).first->second;
    if (const ValueId origin = values[value].origin; origin < found_.parameter_leaf_count_) {
      result.kind = origin == value ? ResultKind::kUnchanged : ResultKind::kUpdated;
      result.parameter_leaf = origin;
    } else if (values[value].is_read_only) {
      result.kind = ResultKind::kConstant;
    }
    signature.results.push_back(result);
  }
}

bool Ownership::Finder::BringConditionalsHome() {
  if (conditionals_.empty()) return false;
  const std::vector<LocalValue>& values = found_.values_;
  const std::span<const ValueId> results = found_.ValuesOf(*found_.computation_.root());
  bool tried = false;
  for (int64_t leaf = 0; const Home home : found_.contract_.homes) {
    const ValueId origin = values[results[leaf++]].origin;
    const auto number = conditional_numbers_.find(values[origin].instruction);
    if (home < 0 || number == conditional_numbers_.end() || values[origin].made_by >= 0) continue;
    ValueId last = home;
    int32_t update = values[last].overwritten_by;
    while (update >= 0 && found_.updates_[update].result != kNoValue) {
      last = found_.updates_[update].result;
      update = values[last].overwritten_by;
    }
    conditionals_[number->second].TryHome(origin, last, update);
    tried = true;
  }
  return tried;
}

}  // namespace hlo
