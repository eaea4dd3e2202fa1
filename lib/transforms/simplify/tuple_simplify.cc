// Reads a tuple element where it was made, and does not rebuild a tuple that exists.
//
//   t = tuple(a, b)
//   y = get-tuple-element(t), index=1                    =>    users of y read b
//
//   u = tuple(get-tuple-element(p), index=0,
//             get-tuple-element(p), index=1)             =>    users of u read p
#include "hlo/transforms/rewriter.h"
#include "lib/transforms/loops/tuples.h"

namespace hlo {
namespace {

// The tuple that `tuple` puts together again, or null.
Instruction* RebuiltTuple(const Instruction& tuple) {
  Instruction* whole = nullptr;
  for (int64_t index = 0; const Instruction* element : tuple.operands()) {
    if (!element->Is(Opcode::kGetTupleElement) || element->tuple_index() != index++ ||
        element->has_control_predecessors() || (whole && whole != element->operand(0))) {
      return nullptr;
    }
    whole = element->operand(0);
  }
  return whole && whole->shape().tuple_size() == tuple.operand_count() ? whole : nullptr;
}

Instruction* ForwardedElement(const Instruction& read, Rewriter& rewriter) {
  const Instruction& tuple = *read.operand(0);
  if (!tuple.Is(Opcode::kTuple)) return nullptr;
  if (tuple.has_control_predecessors()) {
    rewriter.Remark(read, "'{}' stays, as its users must wait for the control predecessors of '{}'",
                    read.name(), tuple.name());
    return nullptr;
  }
  return tuple.operand(read.tuple_index());
}

}  // namespace

bool ForwardTupleElement(Instruction* instruction, Rewriter& rewriter) {
  Instruction* source = nullptr;
  if (instruction->Is(Opcode::kTuple)) source = RebuiltTuple(*instruction);
  if (instruction->Is(Opcode::kGetTupleElement)) source = ForwardedElement(*instruction, rewriter);
  if (!source || !rewriter.TryReplace(instruction, source)) return false;
  rewriter.Remark(*instruction, "'{}' is '{}'", instruction->name(), source->name());
  rewriter.Count("tuple reads forwarded");
  return true;
}

void ForwardTupleElements(Computation& computation, Rewriter& rewriter) {
  if (!computation.MayHave(Opcode::kTuple)) return;
  // Operands come first, so nested tuples collapse in one sweep.
  for (Instruction* instruction : computation.instructions()) {
    ForwardTupleElement(instruction, rewriter);
  }
}

absl::Status SimplifyTuples(Computation& computation, Rewriter& rewriter) {
  ForwardTupleElements(computation, rewriter);
  return absl::OkStatus();
}

}  // namespace hlo
