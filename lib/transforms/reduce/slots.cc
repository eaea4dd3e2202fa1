// Edits that leave fewer parameters, operands and tuple elements.
#include <algorithm>

#include "hlo/ir/clone.h"
#include "lib/transforms/reduce/edits.h"

namespace hlo::reduce {
namespace {

using enum Opcode;

bool CanLoseOperand(const Instruction& user, int64_t index) {
  if (user.Is(kCall, kFusion)) {
    return user.callee()->caller_count() == 1 && IsUnused(*user.callee()->parameter(index));
  }
  if (user.Is(kTuple)) return !user.has_uses() && (!user.is_root() || user.parent()->is_entry());
  return user.Is(kCustomCall, kAfterAll);
}

// Keeps the operands at `positions`, and what is listed for each.
void KeepOperands(Instruction* user, const std::vector<int64_t>& positions) {
  std::vector<Instruction*> operands;
  std::vector<Shape> shapes;
  for (const int64_t position : positions) {
    operands.push_back(user->operand(position));
    shapes.push_back(operands.back()->shape());
  }
  user = WithOperands(user, operands);
  if (user->Is(kTuple)) SetTupleShape(*user, Shape::Tuple(shapes));
  if (!user->Is(kCustomCall)) return;
  CustomCallAttrs attrs = user->attrs<CustomCallAttrs>();
  if (!attrs.operand_layout_constraints) return;
  for (size_t i = 0; i < positions.size(); ++i) {
    shapes[i] = (*attrs.operand_layout_constraints)[positions[i]];
  }
  attrs.operand_layout_constraints = List<Shape>(shapes);
  user->set_attrs(attrs);
}

// Whether the op takes and gives tuples of any elements, as a sort or a reduce does not.
bool PassesTuplesOn(const Instruction& instruction) {
  return instruction.Is(kTuple, kGetTupleElement, kParameter, kWhile, kConditional, kCall, kFusion,
                        kCopy, kOptBarrier, kAddDependency, kDomain, kCustomCall);
}

// Drops a slot from every tuple of one shape. That keeps a loop's state, its body and its condition
// in agreement, however they nest, without following any value.
class SlotDropper {
 public:
  SlotDropper(const std::vector<Instruction*>& all, Choice& choice) {
    for (const Instruction* instruction : all) {
      if (PassesTuplesOn(*instruction)) continue;
      Offer(instruction->shape(), nullptr);
      for (const Instruction* operand : instruction->operands()) Offer(operand->shape(), nullptr);
      for (const Computation* callee : instruction->callees()) {
        Offer(callee->root()->shape(), nullptr);
      }
    }
    for (const Instruction* instruction : all) Offer(instruction->shape(), &choice);
  }

  // For each element of a tuple, its new position, or -1 if it goes.
  const std::vector<int64_t>& PositionsIn(Shape tuple) const {
    return positions_.at(tuple.WithDefaultLayout());
  }

  Shape Narrow(Shape shape) {
    if (!shape.is_tuple()) return shape;
    if (const auto known = narrowed_.find(shape); known != narrowed_.end()) return known->second;
    std::vector<Shape> elements;
    for (int64_t index = 0; const int64_t position : PositionsIn(shape)) {
      if (position >= 0) elements.push_back(Narrow(shape.element(index)));
      ++index;
    }
    return narrowed_[shape] = Shape::Tuple(elements);
  }

 private:
  // Without a choice, the slots stay. The first offer of a shape settles it.
  void Offer(Shape shape, Choice* choice) {
    if (!shape.is_tuple() || positions_.contains(shape.WithDefaultLayout())) return;
    std::vector<int64_t> positions;
    for (int64_t kept = 0; const Shape element : shape.elements()) {
      positions.push_back(choice && choice->Take() ? -1 : kept++);
      Offer(element, choice);
    }
    positions_.emplace(shape.WithDefaultLayout(), std::move(positions));
  }

  absl::flat_hash_map<Shape, std::vector<int64_t>> positions_;
  absl::flat_hash_map<Shape, Shape> narrowed_;
};

}  // namespace

void DropUnusedInputs(Module& module, Choice& choice) {
  EraseUnused(Choose(module, choice, [](const Instruction& instruction) {
    return instruction.Is(kParameter) && instruction.parent()->is_entry() && IsUnused(instruction);
  }));
}

void DropOperands(Module& module, Choice& choice) {
  std::vector<std::pair<Instruction*, std::vector<int64_t>>> chosen;
  for (Instruction* user : AllInstructions(module)) {
    std::vector<int64_t> kept;
    for (int64_t index = 0; index < user->operand_count(); ++index) {
      if (!CanLoseOperand(*user, index) || !choice.Take()) kept.push_back(index);
    }
    if (std::ssize(kept) < user->operand_count()) chosen.emplace_back(user, std::move(kept));
  }
  std::vector<Instruction*> operands;
  for (const auto& [user, kept] : chosen) {
    operands.append_range(user->operands());
    for (int64_t index = 0; user->Is(kCall, kFusion) && index < user->operand_count(); ++index) {
      Computation& callee = *user->callee();
      if (!std::ranges::binary_search(kept, index)) callee.Erase(callee.parameter(index));
    }
    KeepOperands(user, kept);
  }
  EraseUnused(std::move(operands));
}

void DropTupleSlots(Module& module, Choice& choice) {
  const std::vector<Instruction*> all = AllInstructions(module);
  SlotDropper dropper(all, choice);
  for (Instruction* read : all) {
    if (!read->Is(kGetTupleElement)) continue;
    read->set_attrs(
        TupleIndexAttrs{dropper.PositionsIn(read->operand(0)->shape())[read->tuple_index()]});
  }
  std::vector<Instruction*> dropped;
  for (Instruction* instruction : all) {
    const Shape shape = instruction->shape();
    if (dropper.Narrow(shape) == shape) continue;
    if (instruction->Is(kTuple)) {
      std::vector<Instruction*> kept;
      for (int64_t index = 0; const int64_t position : dropper.PositionsIn(shape)) {
        (position >= 0 ? kept : dropped).push_back(instruction->operand(index++));
      }
      instruction = WithOperands(instruction, kept);
    }
    SetTupleShape(*instruction, dropper.Narrow(shape));
  }
  EraseUnused(std::move(dropped));

  StandIns stand_ins;
  for (Instruction* read : all) {
    if (read->is_erased() || !read->Is(kGetTupleElement) || read->tuple_index() >= 0) continue;
    if (!IsUnused(*read)) {
      Instruction* replacement = stand_ins.Input(*read->parent(), read->shape());
      if (!replacement) return;
      read->ReplaceUsesWith(replacement);
    }
    read->parent()->Erase(read);
  }
}

}  // namespace hlo::reduce
