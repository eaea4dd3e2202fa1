#include "lib/eval/scalar_function.h"

#include <algorithm>
#include <cstring>

#include "hlo/eval/array_ops.h"
#include "hlo/eval/values.h"
#include "hlo/ir/reducers.h"
#include "lib/eval/views.h"

namespace hlo::eval {
namespace {

// Calls are inlined within these bounds.
constexpr int kMaxInlineDepth = 8;
constexpr int64_t kMaxTranslatedInstructions = 2048;

constexpr int64_t kStepsPerLoop = 6;

}  // namespace

ScalarFunction::ScalarFunction(Context& context, const Computation& computation,
                               std::vector<ElementType> input_types,
                               std::vector<ElementType> output_types)
    : context_(context),
      computation_(computation),
      input_types_(std::move(input_types)),
      output_types_(std::move(output_types)) {
  is_compiled_ = Compile();
}

bool ScalarFunction::Compile() {
  register_types_ = input_types_;
  std::vector<Registers> arguments;
  for (const Instruction* parameter : computation_.parameters()) {
    const auto input = static_cast<Register>(arguments.size());
    const ElementType type = parameter->element_type();
    const bool converts = type != input_types_[input];
    arguments.push_back({converts ? EmitConvert(input, type) : input});
  }
  const std::optional<Registers> results = Inline(computation_, arguments, 0);
  if (!results) return false;
  for (const Register result : *results) {
    // Writing one output must not change an input that another is yet to be copied from.
    const ElementType type = output_types_[results_.size()];
    const bool copies = result < std::ssize(input_types_) || register_types_[result] != type;
    results_.push_back(copies ? EmitConvert(result, type) : result);
  }
  return true;
}

std::optional<ScalarFunction::Registers> ScalarFunction::Inline(
    const Computation& computation, std::span<const Registers> arguments, int depth) {
  translated_count_ += computation.instruction_count();
  if (depth > kMaxInlineDepth || translated_count_ > kMaxTranslatedInstructions)
    return std::nullopt;
  std::vector<Registers> values(computation.id_limit());
  std::vector<Registers> operands;
  for (const Instruction* instruction : computation.instructions()) {
    if (instruction->Is(Opcode::kParameter)) {
      values[instruction->id()] = arguments[instruction->parameter_number()];
      continue;
    }
    operands.clear();
    for (const Instruction* operand : instruction->operands()) {
      operands.push_back(values[operand->id()]);
    }
    std::optional<Registers> value = Translate(*instruction, operands, depth);
    if (!value) return std::nullopt;
    values[instruction->id()] = *std::move(value);
  }
  return values[computation.root()->id()];
}

std::optional<ScalarFunction::Registers> ScalarFunction::Translate(
    const Instruction& instruction, std::span<const Registers> operands, int depth) {
  const Shape shape = instruction.shape();
  if (shape.is_tuple() ? shape.leaf_count() > kMaxTranslatedInstructions
                       : !shape.is_array() || shape.is_dynamic() || shape.element_count() != 1) {
    return std::nullopt;
  }
  Registers leaves;
  for (const Registers& operand : operands) leaves.append_range(operand);
  switch (instruction.opcode()) {
    case Opcode::kConstant:
      if (shape.is_tuple() || !instruction.literal().is_known()) return std::nullopt;
      constants_.push_back({NewRegister(shape.element_type()), &instruction.literal()});
      return Registers{constants_.back().target};
    case Opcode::kTuple:
    case Opcode::kOptBarrier:
      return leaves;
    case Opcode::kGetTupleElement: {
      auto first = leaves.begin();
      for (int64_t i = 0; i < instruction.tuple_index(); ++i) {
        first += instruction.operand(0)->shape().element(i).leaf_count();
      }
      return Registers(first, first + shape.leaf_count());
    }
    case Opcode::kCall:
    case Opcode::kFusion:
      return Inline(*instruction.callee(), operands, depth + 1);
    case Opcode::kCopy:
    case Opcode::kReshape:
    case Opcode::kBroadcast:
      if (shape.is_tuple()) return std::nullopt;
      return Registers{EmitConvert(leaves[0], shape.element_type())};
    case Opcode::kBitcastConvert: {
      // Narrower elements have bits to spare, which depend on the type.
      const ElementType from = register_types_[leaves[0]];
      if (BitWidth(from) < 16) return std::nullopt;
      const auto copy = ElementwiseOp::Of(Opcode::kConvert, {{from}}, from);
      return Registers{Emit(*copy, leaves, shape.element_type())};
    }
    default:
      if (!instruction.HasTrait(kElementwise)) return std::nullopt;
      const std::optional<ElementwiseOp> op = ElementwiseOp::Of(instruction);
      if (!op) return std::nullopt;
      return Registers{Emit(*op, leaves, shape.element_type())};
  }
}

ScalarFunction::Register ScalarFunction::NewRegister(ElementType type) {
  register_types_.push_back(type);
  return register_types_.size() - 1;
}

ScalarFunction::Register ScalarFunction::Emit(const ElementwiseOp& op,
                                              std::span<const Register> operands,
                                              ElementType type) {
  Operation operation{.op = op, .operands = {}, .result = NewRegister(type)};
  std::ranges::copy(operands, operation.operands.begin());
  operations_.push_back(operation);
  cost_ += op.cost();
  return operation.result;
}

ScalarFunction::Register ScalarFunction::EmitConvert(Register source, ElementType type) {
  const ElementType from = register_types_[source];
  return Emit(*ElementwiseOp::Of(Opcode::kConvert, {{from}}, type), {{source}}, type);
}

bool ScalarFunction::Reads(int64_t input) const {
  return !is_compiled_ || computation_.parameter(input)->has_uses() ||
         computation_.parameter(input)->is_root() ||
         computation_.parameter(input)->element_type() != input_types_[input];
}

void ScalarFunction::AllocateRegisters(int64_t lanes) {
  lanes_ = lanes;
  storage_.resize((register_types_.size() - input_types_.size()) * lanes);
  registers_.resize(register_types_.size());
  for (size_t i = input_types_.size(); i < registers_.size(); ++i) {
    registers_[i] = reinterpret_cast<std::byte*>(&storage_[(i - input_types_.size()) * lanes]);
  }
  for (const auto [target, value] : constants_) {
    ReadView(*value, {.sizes = {lanes}, .strides = {0}}, registers_[target]);
  }
}

absl::Status ScalarFunction::Apply(std::span<const std::byte* const> inputs,
                                   std::span<std::byte* const> outputs, int64_t count) {
  if (!is_compiled_) return Interpret(inputs, outputs, count);
  int64_t steps = count * cost_ + kStepsPerLoop * (std::ssize(operations_) + std::ssize(outputs));
  if (lanes_ < std::min(count, Chunk::kSize)) {
    AllocateRegisters(std::min(count, Chunk::kSize));
    steps += translated_count_ * 4 * kStepsPerInstruction;
  }
  HLO_RETURN_IF_ERROR(context_.Spend(steps));

  std::byte** registers = registers_.data();
  for (int64_t start = 0; start < count; start += lanes_) {
    const int64_t size = std::min(lanes_, count - start);
    for (size_t i = 0; i < inputs.size(); ++i) {
      registers[i] = const_cast<std::byte*>(inputs[i]) + start * ByteWidth(input_types_[i]);
    }
    for (const auto& [op, operands, result] : operations_) {
      const std::byte* runs[] = {registers[operands[0]], registers[operands[1]],
                                 registers[operands[2]]};
      op.Run(runs, registers[result], size);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const int width = ByteWidth(output_types_[i]);
      std::memcpy(outputs[i] + start * width, registers[results_[i]], size * width);
    }
  }
  return absl::OkStatus();
}

absl::Status ScalarFunction::Interpret(std::span<const std::byte* const> inputs,
                                       std::span<std::byte* const> outputs, int64_t count) {
  std::vector<Literal> arguments(inputs.size());
  for (int64_t lane = 0; lane < count; ++lane) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Shape shape = computation_.parameter(i)->shape();
      arguments[i] = Literal::Uninitialized(shape);
      Converter(input_types_[i], shape.element_type())(
          inputs[i] + lane * ByteWidth(input_types_[i]), arguments[i].mutable_bytes().data(), 1);
    }
    HLO_ASSIGN_OR_RETURN(const Literal result, context_.Call(computation_, arguments));
    const std::vector<Literal> leaves = LeavesOf(result);
    for (size_t i = 0; i < outputs.size(); ++i) {
      Converter(TypeOf(leaves[i]), output_types_[i])(
          leaves[i].bytes().data(), outputs[i] + lane * ByteWidth(output_types_[i]), 1);
    }
  }
  return absl::OkStatus();
}

bool IsSimpleReducer(const Computation& computation) {
  const Instruction& root = *computation.root();
  return CombinesParameters(root) && root.operand(0)->shape() == root.shape() &&
         root.operand(1)->shape() == root.shape();
}

}  // namespace hlo::eval
