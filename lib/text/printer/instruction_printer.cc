#include "lib/text/printer/instruction_printer.h"

#include <algorithm>

#include "lib/text/printer/annotation_printer.h"
#include "lib/text/printer/attribute_printer.h"
#include "lib/text/printer/literal_printer.h"
#include "lib/text/printer/sharding_printer.h"

namespace hlo {
namespace text {
namespace {

// Above this, XLA writes {...} unless it is asked not to.
constexpr int64_t kSmallConstantElements = 10;

bool ChainCarries(const Instruction& start, std::string_view backend_config) {
  for (const Instruction* link = &start; link; link = link->SoleUser()) {
    if (link->backend_config() == backend_config) return true;
    if (link->Is(Opcode::kAsyncDone)) break;
  }
  return backend_config.empty();
}

}  // namespace

// XLA uses the sugar for any computation of parameters and a root, even where reading it back gives
// another program. We keep the long form there.
bool IsPrintedAsSugar(const Instruction& start) {
  const Computation& wrapped = *start.callee();
  const Instruction& op = *wrapped.root();
  using enum Opcode;
  if (wrapped.instruction_count() != wrapped.parameter_count() + 1 || wrapped.caller_count() > 1 ||
      wrapped.is_entry() || !std::ranges::equal(op.operands(), wrapped.parameters())) {
    return false;
  }
  // The sugar has no place for the op's own backend_config, and a custom-call's result depends on
  // it.
  if (op.Is(kCustomCall) && !ChainCarries(start, op.backend_config())) return false;
  return !op.Is(kParameter, kConstant, kCopy, kAllGather, kAllReduce, kCollectivePermute, kSend,
                kRecv);
}

// The wrapped op, if `link` is part of a chain that is written as sugar.
const Instruction* InstructionPrinter::SugaredOp(const Instruction& link) {
  const Instruction* start = &link;
  while (start->Is(Opcode::kAsyncDone, Opcode::kAsyncUpdate) && start->operand_count() > 0) {
    start = start->operand(0);
    if (const auto known = sugared_ops_.find(start); known != sugared_ops_.end()) {
      return sugared_ops_[&link] = known->second;
    }
  }
  const bool is_sugar = start->Is(Opcode::kAsyncStart) && IsPrintedAsSugar(*start);
  return sugared_ops_[&link] = is_sugar ? start->callee()->root() : nullptr;
}

void InstructionPrinter::Write(const Instruction& instruction) {
  out_ << '%' << instruction.name() << " = " << instruction.shape().text() << ' ';
  const std::string_view spelling = ToString(instruction.opcode());
  const Instruction* op =
      instruction.Is(Opcode::kAsyncStart, Opcode::kAsyncUpdate, Opcode::kAsyncDone)
          ? SugaredOp(instruction)
          : nullptr;
  if (op) {
    out_ << ToString(op->opcode()) << spelling.substr(spelling.find('-'));
  } else {
    out_ << spelling;
  }
  WriteArguments(instruction);
  if (op && instruction.Is(Opcode::kAsyncStart)) {
    WriteSugaredAttributes(instruction, *op);
  } else {
    WriteAttributes(out_, instruction);
  }
  WriteAnnotations(instruction);
}

void InstructionPrinter::WriteOperation(const Instruction& instruction) {
  out_ << instruction.shape().text() << ' ' << ToString(instruction.opcode());
  if (instruction.operands().empty()) WriteArguments(instruction);
  WriteAttributesWithoutCallees(out_, instruction);
  WriteSharding(instruction.sharding());
  WriteFrontendAttributes(instruction.annotations().frontend_attributes);
  WriteLateAttributes(out_, instruction);
  WriteBackendConfig(instruction.annotations().backend_config);
}

void InstructionPrinter::WriteArguments(const Instruction& instruction) {
  out_ << '(';
  if (instruction.Is(Opcode::kParameter)) {
    out_ << instruction.parameter_number();
  } else if (instruction.Is(Opcode::kConstant)) {
    const Shape shape = instruction.shape();
    if (options_.elide_large_constants &&
        (shape.is_tuple() || shape.element_count() > kSmallConstantElements)) {
      out_ << "{...}";
    } else {
      WriteLiteral(out_, instruction.literal());
    }
  } else {
    out_.IndexedItems(instruction.operands(),
                      [&](const Instruction* operand) { out_ << '%' << operand->name(); });
  }
  out_ << ')';
}

void InstructionPrinter::WriteSugaredAttributes(const Instruction& start, const Instruction& op) {
  const auto& attrs = start.attrs<AsyncStartAttrs>();
  if (!attrs.execution_thread.empty()) {
    WriteString(out_ << ", async_execution_thread=", attrs.execution_thread.view());
  }
  WriteAttributes(out_, op);
  WriteSharding(op.sharding());
  if (start.annotations().frontend_attributes.empty()) {
    WriteFrontendAttributes(op.annotations().frontend_attributes);
  }
  WriteStatistics(op.annotations().statistics);
  WriteLateAttributes(out_, op);
  if (!attrs.aliasing.empty()) WriteValue(out_ << ", output_to_operand_aliasing=", attrs.aliasing);
}

void InstructionPrinter::WriteAnnotations(const Instruction& instruction) {
  const Annotations& annotations = instruction.annotations();
  WriteSharding(annotations.sharding);
  WriteFrontendAttributes(annotations.frontend_attributes);
  if (instruction.has_control_edges() && instruction.has_control_predecessors()) {
    out_ << ", control-predecessors={";
    out_.Items(instruction.ControlPredecessors(), ", ",
               [&](const Instruction* before) { out_ << '%' << before->name(); });
    out_ << '}';
  }
  WriteStatistics(annotations.statistics);
  WriteLateAttributes(out_, instruction);
  if (annotations.origin) out_ << ", origin={" << OriginText(*annotations.origin) << '}';
  if (!instruction.metadata().empty() && IsWorthPrinting(instruction.metadata())) {
    WriteMetadata(out_ << ", metadata={", instruction.metadata());
    out_ << '}';
  }
  WriteBackendConfig(annotations.backend_config);
}

void InstructionPrinter::WriteSharding(const Sharding* sharding) {
  if (!sharding) return;
  std::string& spelling = shardings_[sharding];
  if (spelling.empty())
    spelling = ToText([&](TextBuffer& out) { text::WriteSharding(out, *sharding); });
  out_ << ", sharding=" << spelling;
}

void InstructionPrinter::WriteFrontendAttributes(FrontendAttributes attributes) {
  if (!attributes.empty())
    text::WriteFrontendAttributes(out_ << ", frontend_attributes=", attributes);
}

void InstructionPrinter::WriteBackendConfig(Symbol config) {
  if (!config.empty()) WriteStringOrDictionary(out_ << ", backend_config=", config.view());
}

void InstructionPrinter::WriteStatistics(Symbol statistics) {
  if (!statistics.empty()) out_ << ", statistics={" << statistics << '}';
}

}  // namespace text

std::string PrintOperation(const Instruction& instruction) {
  return text::ToText([&](text::TextBuffer& out) {
    text::InstructionPrinter(out, {}).WriteOperation(instruction);
  });
}

std::string PrintInstruction(const Instruction& instruction, const PrintOptions& options) {
  return text::ToText(
      [&](text::TextBuffer& out) { text::InstructionPrinter(out, options).Write(instruction); });
}

}  // namespace hlo
