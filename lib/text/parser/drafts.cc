// From what was written to an instruction: defaults, inferred shapes and shapes that are rebuilt.
#include <algorithm>

#include "hlo/ir/threads.h"
#include "hlo/ir/verifier.h"
#include "hlo/support/limits.h"
#include "lib/text/parser/module_parser.h"

namespace hlo::text {
namespace {

Ordering NaturalOrdering(ElementType type) {
  if (IsFloat(PartType(type))) return Ordering::kFloat;
  return IsSigned(type) ? Ordering::kSigned : Ordering::kUnsigned;
}

Shape FirstElement(Shape shape) { return shape.Subshape({0}); }

// For these opcodes XLA ignores all or part of the written shape. Null if it cannot be rebuilt.
Shape RebuiltShape(const Draft& draft) {
  const auto with_context = [](Shape data) {
    return data ? Shape::Tuple({data, Shape::Scalar(ElementType::kU32), Shape::Token()}) : Shape();
  };
  const auto with_token = [](Shape data) {
    return data ? Shape::Tuple({data, Shape::Token()}) : Shape();
  };
  switch (draft.opcode) {
    case Opcode::kSend:
      return with_context(draft.operands[0]->shape());
    case Opcode::kRecv:
      return with_context(FirstElement(draft.shape));
    case Opcode::kRecvDone:
      return with_token(FirstElement(draft.operands[0]->shape()));
    case Opcode::kInfeed:
      return with_token(FirstElement(draft.shape));
    case Opcode::kSendDone:
    case Opcode::kOutfeed:
    case Opcode::kAfterAll:
      return Shape::Token();
    case Opcode::kAddDependency:
      return draft.operands[0]->shape();
    default:
      return {};
  }
}

}  // namespace

Instruction* ModuleParser::Complete(Body& body, Draft& draft) {
  const Shape written = draft.shape;
  const size_t written_operand_count = draft.operands.size();
  if (!draft.is_sugared_start) TranslateFrom2018(body, draft);

  const int64_t operand_count = InfoOf(draft.opcode).operand_count;
  if (operand_count != kVariadic && operand_count != std::ssize(draft.operands)) [[unlikely]] {
    in_.Fail(draft.opcode_location, "{} takes {}, but has {}", draft.spelling,
             Count(operand_count, "operand"), draft.operands.size());
  }
  if (!in_.failed()) CheckRequiredAttributes(draft);
  if (in_.failed()) return nullptr;
  ApplyDefaults(draft);
  if (draft.is_sugared_start) WrapSugaredStart(draft);
  if (const Shape rebuilt = RebuiltShape(draft)) draft.shape = rebuilt;

  Instruction* instruction = Create(body, draft);
  if (!instruction) return nullptr;
  if (instruction->Is(Opcode::kAsyncStart, Opcode::kAsyncUpdate, Opcode::kAsyncDone)) {
    FinishAsync(*instruction, draft);
  } else if (instruction->HasTrait(kSideEffect) && written != instruction->shape()) {
    NoteResultOf2018(*instruction, written, written_operand_count < draft.operands.size());
  }
  return instruction;
}

void ModuleParser::ApplyDefaults(Draft& draft) {
  if (draft.opcode == Opcode::kCompare) {
    Ordering& ordering = draft.MutableAttrs<CompareAttrs>(arena()).ordering;
    if (ordering == NaturalOrdering(draft.operands[0]->element_type()))
      ordering = Ordering::kDefault;
  } else if (draft.opcode == Opcode::kOutfeed) {
    Shape& shape = draft.MutableAttrs<OutfeedAttrs>(arena()).shape;
    if (!shape) shape = draft.operands[0]->shape();
  } else if (draft.opcode == Opcode::kAsyncStart) {
    Symbol& thread = draft.MutableAttrs<AsyncStartAttrs>(arena()).execution_thread;
    thread = ThreadNamed(thread.view());
  }
}

Instruction* ModuleParser::Create(Body& body, const Draft& draft) {
  Computation& computation = *body.computation;
  if (draft.opcode == Opcode::kParameter) {
    const int64_t number = static_cast<const ParameterAttrs*>(draft.attrs)->number;
    if (number < computation.parameter_count() && computation.parameter(number)) {
      in_.Fail(Error(draft.location, "parameter number {} is already used", number)
                   .Note(computation.parameter(number)->location(), "by this parameter"));
    }
    ++body.parameter_count;
  }
  if (in_.failed()) return nullptr;

  Instruction* instruction = computation.Create(
      {draft.opcode, draft.shape, draft.operands, draft.attrs, draft.callees, draft.name});
  instruction->set_location(draft.location);
  instruction->set_metadata(draft.metadata);
  for (Instruction* predecessor : draft.control_predecessors) {
    instruction->AddControlPredecessor(predecessor);
  }
  if (!draft.shape) InferOmittedShape(*instruction);
  if (in_.failed()) return nullptr;
  if (draft.annotations != kNoAnnotations) {
    Annotations annotations = draft.annotations;
    if (annotations.sharding) {
      annotations.sharding = SpreadOverLeaves(annotations.sharding, instruction->shape());
    }
    instruction->set_annotations(annotations);
  }
  return instruction;
}

bool ModuleParser::RequireDefined(const Computation& callee, const Instruction& caller) {
  if (callee.root()) return true;
  in_.Fail(caller.location(), "'{}' calls a computation that is not defined above it",
           caller.name());
  return false;
}

void ModuleParser::InferOmittedShape(Instruction& instruction) {
  const Location location = instruction.location();
  for (const Computation* callee : instruction.callees()) {
    if (!RequireDefined(*callee, instruction)) return;
  }
  for (const Instruction* operand : instruction.operands()) {
    if (operand->shape().has_valid_layout()) continue;
    return in_.Fail(operand->location(), "the layout of {} is not a permutation of its dimensions",
                    operand->shape());
  }
  if (instruction.Is(Opcode::kBroadcast)) {
    // Here alone, 'dimensions' means sizes to put in front.
    const Shape operand = instruction.operand(0)->shape();
    std::vector<int64_t> sizes = instruction.attrs<DimensionsAttrs>().dimensions.ToVector();
    sizes.append_range(operand.dimensions());
    if (!operand.is_array() || sizes.size() > kMaxRank ||
        (!sizes.empty() && std::ranges::min(sizes) < 0)) {
      return in_.Fail(location, "cannot broadcast {} to the sizes {}", operand, IntList(sizes));
    }
    return instruction.set_shape(Shape::Array(operand.element_type(), sizes));
  }
  const absl::StatusOr<Shape> shape = InferShape(instruction);
  if (!shape.ok()) return in_.Fail(shape.status());
  instruction.set_shape(*shape);
}

}  // namespace hlo::text
