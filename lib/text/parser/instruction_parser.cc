// Instructions, up to the end of their operands.
#include <ranges>

#include "hlo/support/limits.h"
#include "hlo/support/suggest.h"
#include "lib/text/parser/literal_parser.h"
#include "lib/text/parser/module_parser.h"

namespace hlo::text {
namespace {

// Where a line of the rest of this body defines `name`, or null.
const char* FindLaterDefinition(std::string_view rest, std::string_view name) {
  for (const auto range : std::views::split(rest.substr(0, rest.find("\n}")), '\n')) {
    std::string_view line(range);
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    if (line.starts_with("ROOT ")) line.remove_prefix(5);
    if (line.starts_with('%')) line.remove_prefix(1);
    if (line.starts_with(name) && line.substr(name.size()).starts_with(" =")) return line.data();
  }
  return nullptr;
}

}  // namespace

Instruction* ModuleParser::ParseInstruction(Body& body) {
  Draft draft{.location = in_.Here()};
  body.current_name = draft.name = in_.Name("an instruction or '}'");
  in_.Expect('=');
  if (!is_lone_instruction_) in_.set_context("instruction", draft.name);
  Instruction* instruction = ParseRightHandSide(body, draft, false);
  if (!instruction) return nullptr;
  if (const Instruction* earlier = body.scope.Add(instruction)) {
    in_.Fail(Error(draft.location, "instruction '{}' is already defined", draft.name)
                 .Note(earlier->location(), "the first definition is here"));
  }
  return instruction;
}

Instruction* ModuleParser::ParseRightHandSide(Body& body, Draft& draft, bool is_nested) {
  if (!draft.shape && values_.shapes().AtShape()) draft.shape = values_.shapes().Parse();
  if (!ParseOpcode(draft)) return nullptr;
  if (!draft.shape && (draft.is_sugared_start || !HasTrait(draft.opcode, kInfersShape))) {
    in_.Fail(draft.opcode_location,
             "the shape of {} cannot be inferred; write it before the opcode", draft.spelling);
    return nullptr;
  }
  if (is_nested) draft.name = arena().Copy(Format("{}.anon", draft.spelling));
  ParseArguments(body, draft);
  if (!is_nested) ParseAttributes(body, draft);
  return in_.failed() ? nullptr : Complete(body, draft);
}

bool ModuleParser::ParseOpcode(Draft& draft) {
  draft.opcode_location = in_.Here();
  draft.spelling = in_.Word("an opcode");
  if (const std::optional<Opcode> opcode = hlo::ParseOpcode(draft.spelling)) [[likely]] {
    draft.opcode = *opcode;
    return true;
  }
  if (in_.failed()) return false;
  if (ParseAsyncSugar(draft) || ParseOpcodeOf2018(draft)) return true;
  const auto spellings =
      std::ranges::to<std::vector>(std::views::transform(kOpcodes, &OpcodeInfo::spelling));
  in_.Fail(draft.opcode_location, "unknown opcode '{}'{}", draft.spelling,
           DidYouMean(draft.spelling, spellings));
  return false;
}

void ModuleParser::ParseArguments(Body& body, Draft& draft) {
  if (draft.opcode == Opcode::kParameter) {
    in_.Expect('(');
    // Each parameter takes several bytes, so a higher number leaves a gap.
    const int64_t most = in_.source().text().size() / 8;
    draft.MutableAttrs<ParameterAttrs>(arena()).number =
        in_.IntegerIn(0, std::max<int64_t>(most, 1000), "the parameter number");
    in_.Expect(')');
  } else if (draft.opcode == Opcode::kConstant) {
    in_.Expect('(');
    const Literal* literal = module_->Keep(ParseLiteral(in_, values_.shapes(), draft.shape));
    draft.MutableAttrs<ConstantAttrs>(arena()).literal = literal;
    draft.shape = literal->shape();
    in_.Expect(')');
  } else {
    in_.Items('(', ')', [&] { draft.operands.push_back(ParseOperand(body)); });
  }
}

Instruction* ModuleParser::ParseOperand(Body& body) {
  const Location location = in_.Here();
  Shape written;
  if (in_.Peek() != '%' && values_.shapes().AtShape()) written = values_.shapes().Parse();
  const bool has_sigil = in_.Take('%');
  const std::string_view name = in_.PeekWord();
  if (name.empty()) [[unlikely]] {
    if (written && is_lone_instruction_) return AddImplicitParameter(body, {}, written, location);
    in_.FailExpecting("an operand");
    return nullptr;
  }
  in_.MoveTo(name.end());
  if (!has_sigil && in_.Peek() == '(') {
    in_.MoveTo(name.data());
    return ParseNestedOperand(body, written);
  }

  Instruction* operand = body.scope.Find(name);
  if (!operand) [[unlikely]] {
    if (written && is_lone_instruction_) return AddImplicitParameter(body, name, written, location);
    FailUndefined(body, "operand", name);
    return nullptr;
  }
  if (!old_results_.empty() && old_results_.contains(operand)) [[unlikely]] {
    return ValueAsOf2018(body, operand, written);
  }
  if (*in_.position() == '#') [[unlikely]]
    operand = ParseTupleAccesses(body, operand);
  if (written && operand && !Compatible(written, operand->shape())) [[unlikely]] {
    in_.Fail(Error(location, "operand '{}' is written as {}, but has shape {}", name, written,
                   operand->shape())
                 .Note(operand->location(), "it is defined here"));
  }
  return operand;
}

Instruction* ModuleParser::ParseNestedOperand(Body& body, Shape shape) {
  if (++operand_depth_ > kMaxSyntaxDepth) {
    in_.Fail(in_.Here(), "operands nest more than {} deep, which is the limit", kMaxSyntaxDepth);
  }
  Draft draft{.location = in_.Here(), .shape = shape};
  Instruction* operand = ParseRightHandSide(body, draft, true);
  --operand_depth_;
  return operand;
}

// %t#0#1
Instruction* ModuleParser::ParseTupleAccesses(Body& body, Instruction* tuple) {
  while (*in_.position() == '#') {
    const Location location = in_.Here();
    in_.Expect('#');
    const int64_t index = in_.Integer();
    const Shape shape = tuple->shape().Subshape({index});
    if (!shape) in_.Fail(location, "{} has no element {}", tuple->shape(), index);
    if (in_.failed()) return nullptr;
    Instruction*& access = tuple_accesses_[{tuple, index}];
    if (!access) {
      access = Create(body, {.name = arena().Copy(Format("{}_{}", tuple->name(), index)),
                             .location = location,
                             .shape = shape,
                             .opcode = Opcode::kGetTupleElement,
                             .operands = {tuple},
                             .attrs = arena().New(TupleIndexAttrs{index})});
    }
    tuple = access;
  }
  return tuple;
}

Instruction* ModuleParser::AddImplicitParameter(Body& body, std::string_view name, Shape shape,
                                                Location location) {
  if (body_depth_ > 1) return FailUndefined(body, "operand", name), nullptr;
  const int64_t number = body.parameter_count;
  Instruction* parameter =
      Create(body, {.name = name.empty() ? arena().Copy(Format("_{}", number)) : name,
                    .location = location,
                    .shape = shape,
                    .opcode = Opcode::kParameter,
                    .attrs = arena().New(ParameterAttrs{.number = number})});
  if (parameter) body.scope.Add(parameter);
  return parameter;
}

void ModuleParser::FailUndefined(const Body& body, std::string_view what, std::string_view name) {
  if (in_.failed()) return;
  const Location location = name.empty() ? in_.Here() : in_.LocationOf(name.data());
  if (in_.AtEnd()) return in_.FailExpecting("the rest of the operands");
  if (name == body.current_name) {
    return in_.Fail(location, "instruction '{}' is its own {}", name, what);
  }
  if (const char* later = FindLaterDefinition(in_.rest(), name)) {
    return in_.Fail(Error(location, "{} '{}' is used before its definition", what, name)
                        .Note(in_.LocationOf(later), "it is defined here"));
  }
  std::vector<std::string_view> names;
  for (const Instruction* defined : body.computation->instructions())
    names.push_back(defined->name());
  in_.Fail(location, "{} '{}' is not defined{}", what, name, DidYouMean(name, names));
}

}  // namespace hlo::text
