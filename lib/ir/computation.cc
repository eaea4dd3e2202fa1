#include "hlo/ir/computation.h"

#include <algorithm>
#include <ranges>

#include "hlo/ir/id_map.h"
#include "hlo/ir/post_order.h"

namespace hlo {

bool Computation::is_entry() const { return module_->entry() == this; }

void Computation::MarkChanged() { revision_ = module_->MarkChanged(); }

void Computation::set_root(Instruction* root) {
  assert(root->parent() == this);
  if (std::exchange(root_, root) != root) MarkChanged();
}

std::vector<Instruction*> Computation::Snapshot() const {
  std::vector<Instruction*> order;
  order.reserve(instruction_count_);
  for (Instruction* instruction : instructions()) order.push_back(instruction);
  return order;
}

void Computation::Insert(Instruction* instruction, Instruction* before) {
  assert(!before || !before->is_erased());
  instruction->next_ = before;
  instruction->previous_ = std::exchange(before ? before->previous_ : last_, instruction);
  (instruction->previous_ ? instruction->previous_->next_ : first_) = instruction;
}

void Computation::Remove(Instruction* instruction) {
  (instruction->previous_ ? instruction->previous_->next_ : first_) = instruction->next_;
  (instruction->next_ ? instruction->next_->previous_ : last_) = instruction->previous_;
}

void Computation::CountCall(const Instruction& caller, Computation& callee, int delta) {
  callee_count_ += delta;
  callee.caller_count_ += delta;
  if (caller.Is(Opcode::kFusion)) callee.fusion_count_ += delta;
  if (caller.Is(Opcode::kAsyncStart)) callee.async_count_ += delta;
}

Instruction* Computation::Create(const NewInstruction& parts, Instruction* before) {
  const size_t bytes = sizeof(Instruction) + parts.operands.size() * (sizeof(void*) + sizeof(Use)) +
                       parts.callees.size() * sizeof(void*);
  auto* instruction = new (module_->arena().Allocate(bytes)) Instruction;
  instruction->opcode_ = parts.opcode;
  instruction->id_ = id_limit_++;
  instruction->operand_count_ = parts.operands.size();
  instruction->callee_count_ = parts.callees.size();
  instruction->name_ = parts.name.data();
  instruction->name_size_ = parts.name.size();
  instruction->shape_ = parts.shape;
  instruction->parent_ = this;
  instruction->attrs_ = parts.attrs ? parts.attrs : DefaultAttrsOf(parts.opcode);
  for (int64_t index = 0; Instruction* operand : parts.operands) {
    assert(operand->parent() == this && !operand->is_erased());
    instruction->Link(index++, operand);
  }
  for (int64_t index = 0; Computation* callee : parts.callees) {
    instruction->callee_slots()[index++] = callee;
    CountCall(*instruction, *callee, +1);
  }
  if (instruction->Is(Opcode::kParameter)) {
    const size_t number = instruction->parameter_number();
    if (number >= parameters_.size()) parameters_.resize(number + 1);
    parameters_[number] = instruction;
  }
  Insert(instruction, before);
  ++instruction_count_;
  opcodes_[static_cast<size_t>(parts.opcode)] = true;
  MarkChanged();
  return instruction;
}

Instruction* Computation::CreateCopy(const Instruction& original, Operands operands,
                                     Callees callees, std::string_view name, Instruction* before) {
  if (&original.module() != module_) module_->ShareStorageOf(original.module());
  Instruction* copy = Create(
      {original.opcode(), original.shape(), operands, original.attrs_, callees, name}, before);
  copy->annotations_ = original.annotations_;
  copy->metadata_ = original.metadata_;
  copy->location_ = original.location_;
  return copy;
}

void Computation::Absorb(Computation& source, Operands arguments, Instruction* before) {
  assert(source.module_ == module_ && arguments.size() == source.parameters_.size());
  for (Instruction* instruction : source.instructions()) {
    if (instruction->Is(Opcode::kParameter)) continue;
    source.Remove(instruction);
    --source.instruction_count_;
    instruction->parent_ = this;
    instruction->id_ = id_limit_++;
    Insert(instruction, before);
    ++instruction_count_;
    opcodes_[static_cast<size_t>(instruction->opcode())] = true;
    callee_count_ += instruction->callee_count_;
    for (int64_t index = 0; index < instruction->operand_count(); ++index) {
      const Instruction* operand = instruction->operand(index);
      if (operand->parent_ != &source) continue;
      instruction->SetOperand(index, arguments[operand->parameter_number()]);
    }
  }
  source.callee_count_ = 0;
  for (const auto [parameter, argument] : std::views::zip(source.parameters_, arguments)) {
    if (!parameter->has_control_edges()) continue;
    for (Instruction* after : parameter->ControlSuccessors()) {
      if (after->parent_ == this) after->AddControlPredecessor(argument);
    }
    parameter->DropControlEdges();
  }
  MarkChanged();
}

void Computation::Erase(Instruction* instruction) {
  assert(instruction->parent() == this && !instruction->is_erased());
  assert(!instruction->has_uses() && instruction != root_);
  for (int64_t i = 0; i < instruction->operand_count(); ++i) instruction->Unlink(i);
  for (Computation* callee : instruction->callees()) CountCall(*instruction, *callee, -1);
  instruction->DropControlEdges();
  if (instruction->Is(Opcode::kParameter)) {
    Instruction*& slot = parameters_[instruction->parameter_number()];
    if (slot == instruction) slot = nullptr;
  }
  Remove(instruction);
  instruction->erased_ = true;
  --instruction_count_;
  MarkChanged();
}

void Computation::RenumberParameters() {
  std::erase(parameters_, nullptr);
  for (int64_t number = 0; Instruction* parameter : parameters_) {
    ParameterAttrs attrs = parameter->attrs<ParameterAttrs>();
    if (std::exchange(attrs.number, number) != number)
      parameter->SetAttrBytes(&attrs, sizeof(attrs));
    ++number;
  }
}

void Computation::Move(Instruction* instruction, Instruction* before) {
  if (instruction == before || instruction->next_ == before) return;
  Remove(instruction);
  Insert(instruction, before);
  MarkChanged();
}

void Computation::Reorder(Operands order) {
  assert(order.size() == instruction_count_);
  if (std::ranges::equal(order, instructions())) return;
  first_ = last_ = nullptr;
  for (Instruction* instruction : order) Insert(instruction, nullptr);
  MarkChanged();
}

bool Computation::IsInOrder() const {
  InstructionMap<bool> is_passed(*this);
  const auto has_passed = [&](const Instruction* instruction) { return is_passed[instruction]; };
  for (const Instruction* instruction : instructions()) {
    if (!std::ranges::all_of(instruction->operands(), has_passed) ||
        (instruction->has_control_edges() &&
         !std::ranges::all_of(instruction->ControlPredecessors(), has_passed))) {
      return false;
    }
    is_passed[instruction] = true;
  }
  return true;
}

Instruction* Computation::RestoreOrder() {
  if (IsInOrder()) return nullptr;
  PostOrderWalk walk(*this);
  for (Instruction* instruction : instructions()) {
    if (Instruction* on_cycle = walk.Visit(instruction)) return on_cycle;
  }
  Reorder(walk.order());
  return nullptr;
}

}  // namespace hlo
