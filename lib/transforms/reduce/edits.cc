#include "lib/transforms/reduce/edits.h"

#include "hlo/ir/builder.h"
#include "lib/transforms/loops/tuples.h"

namespace hlo::reduce {
namespace {

// More zeros than this are shorter as a broadcast.
constexpr int64_t kMaxFillerElements = 8;

}  // namespace

std::vector<Instruction*> AllInstructions(const Module& module) {
  std::vector<Instruction*> all;
  all.reserve(module.InstructionCount());
  for (const Computation* computation : module.Computations()) {
    for (Instruction* instruction : computation->instructions()) all.push_back(instruction);
  }
  return all;
}

std::vector<Instruction*> Choose(const Module& module, Choice& choice,
                                 absl::FunctionRef<bool(const Instruction&)> eligible) {
  std::vector<Instruction*> chosen;
  for (Instruction* instruction : AllInstructions(module)) {
    if (eligible(*instruction) && choice.Take()) chosen.push_back(instruction);
  }
  return chosen;
}

bool IsFiller(const Instruction& instruction) {
  switch (instruction.opcode()) {
    case Opcode::kParameter:
    case Opcode::kTuple:
      return true;
    case Opcode::kConstant:
      return instruction.shape().element_count() <= kMaxFillerElements;
    case Opcode::kAfterAll:
      return instruction.operand_count() == 0;
    case Opcode::kBroadcast:
      return instruction.operand(0)->Is(Opcode::kConstant) &&
             instruction.operand(0)->shape().is_scalar();
    default:
      return false;
  }
}

bool IsUnused(const Instruction& instruction) {
  return !instruction.is_erased() && !instruction.has_uses() && !instruction.is_root();
}

void EraseUnused(std::vector<Instruction*> pending) {
  while (!pending.empty()) {
    Instruction* instruction = pending.back();
    pending.pop_back();
    Computation& parent = *instruction->parent();
    if (!IsUnused(*instruction)) continue;
    if (instruction->Is(Opcode::kParameter) && !parent.is_entry()) continue;
    pending.append_range(instruction->operands());
    parent.Erase(instruction);
  }
}

void SetTupleShape(Instruction& instruction, Shape shape) {
  Restructure(instruction, shape);
  Annotations annotations = instruction.annotations();
  annotations.sharding = nullptr;
  instruction.set_annotations(annotations);
}

Instruction* StandIns::Zeros(Computation& computation, Shape shape) {
  const std::pair<const Computation*, Shape> key(&computation, shape);
  if (const auto made = zeros_.find(key); made != zeros_.end()) return made->second;
  Instruction* zeros = MakeZeros(computation, shape);
  zeros_.emplace(key, zeros);
  return zeros;
}

Instruction* StandIns::MakeZeros(Computation& computation, Shape shape) {
  Builder builder(computation);
  if (shape.is_token()) return builder.Add(Opcode::kAfterAll, shape, {});
  if (shape.is_tuple()) {
    std::vector<Instruction*> elements;
    for (const Shape element : shape.elements()) {
      elements.push_back(Zeros(computation, element));
      if (!elements.back()) return nullptr;
    }
    return builder.Tuple(elements);
  }
  if (!shape.is_array() || shape.is_unbounded()) return nullptr;
  shape = shape.WithDynamicMask(0);
  if (shape.element_count() <= kMaxFillerElements) return builder.Constant(Literal::Zeros(shape));
  return builder.Broadcast(Zeros(computation, Shape::Scalar(shape.element_type())), shape);
}

Instruction* StandIns::Input(Computation& computation, Shape shape) {
  if (!computation.is_entry() || shape.has_token() || shape.has_buffer()) {
    return Zeros(computation, shape);
  }
  return Builder(computation).Parameter(computation.parameter_count(), shape);
}

}  // namespace hlo::reduce
