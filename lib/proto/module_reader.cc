// Builds a module from its message, with every guarantee that the text parser gives.
#include <algorithm>
#include <ranges>

#include "hlo/ir/attribute_fields.h"
#include "hlo/ir/frames.h"
#include "hlo/ir/id_map.h"
#include "hlo/ir/names.h"
#include "hlo/ir/threads.h"
#include "hlo/support/escape.h"
#include "lib/proto/conversion.h"
#include "lib/proto/instruction_reader.h"
#include "lib/text/parser/header_parser.h"

namespace hlo::proto {
namespace {

// The upper half of an instruction's id is its computation's, which references may leave out.
uint32_t LocalId(int64_t id) { return static_cast<uint32_t>(id); }

// Or kVariadic.
int64_t CalleeCount(const Operation& operation) {
  if (operation.opcode == Opcode::kConditional) {
    return operation.operands[0]->element_type() == ElementType::kPred ? 2 : kVariadic;
  }
  int64_t count = 0;
  WithAttrsType(operation.opcode, [&]<typename Attrs>() {
    ForEachField<Attrs>(operation.opcode, [&]<typename Field>(const Field& field) {
      if constexpr (std::is_same_v<Field, CalleeField>) {
        count = field.position == CalleeField::kAllCallees ? kVariadic : count + 1;
      }
    });
  });
  return count;
}

FrameTable ReadFrames(const pb::StackFrameIndexProto& proto) {
  FrameTable table{
      .file_names = {proto.file_names().begin(), proto.file_names().end()},
      .function_names = {proto.function_names().begin(), proto.function_names().end()}};
  for (const auto& row : proto.file_locations()) {
    table.file_locations.emplace_back(row.file_name_id(), row.function_name_id(), row.line(),
                                      row.end_line(), row.column(), row.end_column());
  }
  for (const auto& row : proto.stack_frames()) {
    table.frames.emplace_back(row.file_location_id(), row.parent_frame_id());
  }
  return table;
}

void ReadAliasing(const pb::HloModuleProto& proto, ModuleHeader& header) {
  for (const auto& entry : proto.input_output_alias().entries()) {
    header.aliases.push_back({ListOf(entry.output_shape_index()), entry.parameter_number(),
                              ListOf(entry.parameter_shape_index()),
                              entry.kind() == pb::HloInputOutputAliasProto::MUST_ALIAS});
  }
  for (const auto& entry : proto.buffer_donor().entries()) {
    header.donors.push_back({entry.parameter_number(), ListOf(entry.parameter_shape_index())});
  }
  text::SortAliasing(header);
}

// An id may name only what comes earlier in the message, so neither graph can have a cycle. The
// stored order is that of the ids, or the schedule.
class ModuleReader {
 public:
  ModuleReader(const pb::HloModuleProto& proto, Module& module, Conversion& conversion)
      : proto_(proto), module_(module), conversion_(conversion), fields_(conversion) {}

  void Read(const ModulePart& whole) {
    for (const auto& entry : proto_.schedule().sequences())
      sequences_[entry.key()] = &entry.value();
    std::vector<std::pair<int64_t, Computation*>> order;
    pb::HloComputationProto proto;
    for (const ComputationPart& part : whole.computations) {
      conversion_.location = part.location;
      Decode(part.rest, proto, conversion_);
      Computation* computation = ReadComputation(proto, part);
      if (conversion_.failed()) return;
      if (!computations_.emplace(proto.id(), computation).second) {
        return conversion_.Fail("computation id {} is already used", proto.id());
      }
      order.emplace_back(proto.id(), computation);
    }
    std::ranges::sort(order);
    module_.Reorder(std::ranges::to<std::vector>(std::views::values(order)));

    conversion_.location = whole.location;
    for (const auto& entry : proto_.schedule().sequences())
      FindComputation(entry.key(), "scheduled");
    Computation* entry = FindComputation(proto_.entry_computation_id(), "entry");
    if (conversion_.failed()) return;
    module_.set_entry(entry);
    ReadHeader();
    module_.frames() = ReadFrames(proto_.stack_frame_index());
    CompactFrames(module_);
  }

 private:
  void ReadHeader() {
    ModuleHeader& header = module_.header();
    header.name = SanitizeName(proto_.name());
    header.location = conversion_.location;
    header.is_scheduled = proto_.has_schedule();
    header.frontend_attributes = ReadFrontendAttributes(proto_.frontend_attributes());
    ReadAliasing(proto_, header);
    if (!proto_.has_host_program_shape()) return module_.DeriveEntryLayout();
    for (const pb::ShapeProto& parameter : proto_.host_program_shape().parameters()) {
      header.entry_parameters.push_back(ReadShape(parameter, conversion_));
    }
    header.entry_result = ReadShape(proto_.host_program_shape().result(), conversion_);
  }

  Computation* FindComputation(int64_t id, std::string_view role) {
    if (const auto found = computations_.find(id); found != computations_.end())
      return found->second;
    conversion_.Fail("the {} computation has id {}, but none that comes earlier does", role, id);
    return nullptr;
  }

  Instruction* FindInstruction(int64_t id, std::string_view role) {
    if (const auto found = scope_.find(LocalId(id)); found != scope_.end()) return found->second;
    conversion_.Fail("{} has id {}, but no earlier instruction of its computation does", role, id);
    return nullptr;
  }

  Computation* ReadComputation(const pb::HloComputationProto& proto, const ComputationPart& part) {
    Computation& computation = *module_.AddComputation(SanitizeName(part.name));
    computation.set_location(part.location);
    computation.set_execution_thread(ThreadNamed(proto.execution_thread()));
    scope_ = {};
    scope_.reserve(part.instructions.size());
    parameter_count_ = std::ranges::count(part.instructions, "parameter", &InstructionPart::opcode);
    std::vector<std::pair<uint32_t, Instruction*>> order;
    order.reserve(part.instructions.size());
    for (const InstructionPart& inner : part.instructions) {
      conversion_.location = inner.location;
      fields_.Start(inner.bytes);
      const int64_t id = fields_.ids().own;
      Instruction* instruction = ReadInstruction(inner, computation);
      if (!scope_.emplace(LocalId(id), instruction).second) {
        conversion_.Fail("instruction id {} is already used", id);
      }
      if (conversion_.failed()) return nullptr;
      order.emplace_back(LocalId(id), instruction);
    }

    conversion_.location = part.location;
    Instruction* root = FindInstruction(proto.root_id(), "the root");
    if (!root) return nullptr;
    computation.set_root(root);
    if (const auto sequence = sequences_.find(proto.id()); sequence != sequences_.end()) {
      ReadSequence(*sequence->second, computation);
    } else if (!std::ranges::is_sorted(order)) {
      std::ranges::sort(order);
      computation.Reorder(std::ranges::to<std::vector>(std::views::values(order)));
      computation.RestoreOrder();
    }
    return &computation;
  }

  void ReadSequence(const pb::HloScheduleProto::Sequence& sequence, Computation& computation) {
    InstructionMap<bool> is_listed(computation);
    std::vector<Instruction*> order;
    for (const int64_t id : sequence.instruction_ids()) {
      Instruction* instruction = FindInstruction(id, "a step of the schedule");
      if (!instruction) return;
      std::vector<Instruction*> needed = instruction->ControlPredecessors();
      needed.append_range(instruction->operands());
      for (const Instruction* earlier : needed) {
        if (is_listed[earlier]) continue;
        return conversion_.Fail("the schedule must have '{}' before '{}'", earlier->name(),
                                instruction->name());
      }
      if (std::exchange(is_listed[instruction], true)) {
        return conversion_.Fail("the schedule has '{}' twice", instruction->name());
      }
      order.push_back(instruction);
    }
    for (const Instruction* instruction : computation.instructions()) {
      if (is_listed[instruction]) continue;
      return conversion_.Fail("the schedule lacks '{}'", instruction->name());
    }
    computation.Reorder(order);
  }

  std::vector<Instruction*> ReadOperands(Opcode opcode) {
    std::vector<Instruction*> operands;
    operands.reserve(fields_.ids().operands.size());
    for (const int64_t id : fields_.ids().operands)
      operands.push_back(FindInstruction(id, "an operand"));
    const int64_t count = InfoOf(opcode).operand_count;
    if (count != kVariadic && count != std::ssize(operands)) {
      conversion_.Fail("{} takes {}, but has {}", opcode, Count(count, "operand"), operands.size());
    } else if (opcode == Opcode::kConditional && operands.empty()) {
      conversion_.Fail("conditional needs a selector");
    }
    return operands;
  }

  std::vector<Computation*> ReadCallees(const Operation& operation) {
    const Opcode opcode = operation.opcode;
    // Older XLA repeats the start's.
    if (opcode == Opcode::kAsyncUpdate || opcode == Opcode::kAsyncDone) return {};
    std::vector<Computation*> callees;
    for (const int64_t id : fields_.ids().callees) {
      callees.push_back(FindComputation(id, "called"));
    }
    if (const int64_t count = CalleeCount(operation);
        count != kVariadic && count != std::ssize(callees)) {
      conversion_.Fail("{} calls {}, but has {}", opcode, Count(count, "computation"),
                       callees.size());
    }
    return callees;
  }

  // Distinct numbers below the count of parameters leave no gap.
  void CheckParameterNumber(int64_t number, const Computation& computation) {
    if (number < 0 || number >= parameter_count_) {
      conversion_.Fail("parameter number {} is out of range: '{}' has {}", number,
                       computation.name(), Count(parameter_count_, "parameter"));
    } else if (number < computation.parameter_count() && computation.parameter(number)) {
      conversion_.Fail("parameter number {} is already used", number);
    }
  }

  // Null after some errors.
  Instruction* ReadInstruction(const InstructionPart& part, Computation& computation) {
    const std::optional<Opcode> opcode = ParseOpcode(part.opcode);
    if (!opcode || *opcode == Opcode::kTrace || *opcode == Opcode::kHostCompute) {
      conversion_.Fail("unknown opcode '{}'", Escape(part.opcode));
      return nullptr;
    }
    const std::vector<Instruction*> operands = ReadOperands(*opcode);
    Operation operation{*opcode, fields_.ReadShape(), operands};
    if (*opcode == Opcode::kConstant)
      operation.shape = ShapeOfLiteral(operation.shape, conversion_);
    if (conversion_.failed()) return nullptr;
    const std::vector<Computation*> callees = ReadCallees(operation);
    const auto [attrs, annotations] = fields_.ReadDetails(operation);
    if (*opcode == Opcode::kParameter) {
      CheckParameterNumber(static_cast<const ParameterAttrs*>(attrs)->number, computation);
    }
    std::vector<Instruction*> predecessors;
    for (const int64_t id : fields_.ids().control_predecessors) {
      predecessors.push_back(FindInstruction(id, "a control predecessor"));
    }
    if (conversion_.failed()) return nullptr;

    Instruction* instruction = computation.Create(
        {*opcode, operation.shape, operands, attrs, callees, module_.UniqueName(part.name)});
    instruction->set_location(conversion_.location);
    instruction->set_metadata(fields_.ReadMetadata());
    if (annotations != kNoAnnotations) instruction->set_annotations(annotations);
    for (Instruction* predecessor : predecessors) instruction->AddControlPredecessor(predecessor);
    return instruction;
  }

  const pb::HloModuleProto& proto_;
  Module& module_;
  Conversion& conversion_;
  InstructionReader fields_;
  absl::flat_hash_map<int64_t, Computation*> computations_;
  absl::flat_hash_map<int64_t, const pb::HloScheduleProto::Sequence*> sequences_;
  // Of the computation that is being read.
  absl::flat_hash_map<uint32_t, Instruction*> scope_;
  int64_t parameter_count_ = 0;
};

}  // namespace

std::unique_ptr<Module> ReadModule(const ModulePart& part, Conversion& conversion) {
  conversion.location = Location();
  WarnOfDroppedFields(part.rest_of_snapshot, *pb::HloSnapshot::descriptor(), conversion);
  WarnOfDroppedFields(part.rest_of_proto, *pb::HloProto::descriptor(), conversion);
  google::protobuf::Arena arena;
  auto& proto = *google::protobuf::Arena::CreateMessage<pb::HloModuleProto>(&arena);
  Decode(part.rest, proto, conversion);
  auto module = std::make_unique<Module>();
  conversion.input = &proto;
  conversion.module = module.get();
  ModuleReader(proto, *module, conversion).Read(part);
  return conversion.failed() ? nullptr : std::move(module);
}

}  // namespace hlo::proto
