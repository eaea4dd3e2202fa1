// Writes a module as a binary message.
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "hlo/ir/id_map.h"
#include "lib/proto/conversion.h"
#include "lib/proto/wire.h"

namespace hlo::proto {
namespace {

void WriteFrames(const FrameTable& table, pb::StackFrameIndexProto& proto) {
  for (const std::string& name : table.file_names) proto.add_file_names(name);
  for (const std::string& name : table.function_names) proto.add_function_names(name);
  for (const FrameTable::FileLocation& location : table.file_locations) {
    pb::StackFrameIndexProto::FileLocation& row = *proto.add_file_locations();
    row.set_file_name_id(location.file_name_id);
    row.set_function_name_id(location.function_name_id);
    row.set_line(location.line);
    row.set_end_line(location.end_line);
    row.set_column(location.column);
    row.set_end_column(location.end_column);
  }
  for (const FrameTable::Frame& frame : table.frames) {
    pb::StackFrameIndexProto::StackFrame& row = *proto.add_stack_frames();
    row.set_file_location_id(frame.file_location_id);
    row.set_parent_frame_id(frame.parent_id);
  }
}

void WriteAliasing(const ModuleHeader& header, pb::HloModuleProto& proto) {
  using Aliases = pb::HloInputOutputAliasProto;
  for (const InputOutputAlias& alias : header.aliases) {
    Aliases::Entry& entry = *proto.mutable_input_output_alias()->add_entries();
    Append(alias.output_index, entry.mutable_output_shape_index());
    entry.set_parameter_number(alias.parameter);
    Append(alias.parameter_index, entry.mutable_parameter_shape_index());
    entry.set_kind(alias.must_alias ? Aliases::MUST_ALIAS : Aliases::MAY_ALIAS);
  }
  for (const BufferDonor& donor : header.donors) {
    pb::HloBufferDonorProto::Entry& entry = *proto.mutable_buffer_donor()->add_entries();
    entry.set_parameter_number(donor.parameter);
    Append(donor.parameter_index, entry.mutable_parameter_shape_index());
  }
}

void WarnOfLosses(const ModuleHeader& header, Conversion& conversion) {
  const std::pair<std::string_view, bool> attributes[] = {
      {"alias_passthrough_params", header.alias_passthrough_params},
      {"allow_spmd_sharding_propagation_to_parameters",
       header.propagate_sharding_to_parameters.contains(true)},
      {"allow_spmd_sharding_propagation_to_output",
       header.propagate_sharding_to_output.contains(true)},
      {"replica_count", header.replica_count != 1},
      {"num_partitions", header.num_partitions != 1},
      {"origin_recovery_table", !header.origin_recovery_table.empty()},
      {"debug_attributes", !header.debug_attributes.empty()}};
  for (const auto& [name, is_set] : attributes) {
    if (is_set) conversion.Warn(Format("'{}' is not written to the proto", name));
  }
}

void WriteHeader(const ModuleHeader& header, pb::HloModuleProto& proto) {
  proto.set_name(header.name);
  WriteAliasing(header, proto);
  if (!header.frontend_attributes.empty()) {
    WriteFrontendAttributes(header.frontend_attributes, *proto.mutable_frontend_attributes());
  }
}

// XLA counts computations from 1, and puts that number in the upper half of an instruction's id.
int64_t IdOf(const Computation& computation) { return int64_t{computation.id()} + 1; }
int64_t IdOf(const Computation& computation, int64_t position) {
  return IdOf(computation) << 32 | position;
}

// Each distinct shape and metadata is encoded once.
class ModuleWriter {
 public:
  explicit ModuleWriter(Conversion& conversion) : conversion_(conversion) {}

  std::string Write(const Module& module) {
    using Proto = pb::HloModuleProto;
    const ModuleHeader& header = module.header();
    Proto proto;
    std::string out;
    out.reserve(module.InstructionCount() * kAmpleInstructionBytes);
    for (const Computation* computation : module.CalleesFirst()) {
      const size_t start = out.size();
      WriteComputation(*computation, out);
      WrapBytes(out, Proto::kComputationsFieldNumber, start);
      if (!module.is_scheduled() || computation->is_fused()) continue;
      pb::HloScheduleProto::Entry& sequence = *proto.mutable_schedule()->add_sequences();
      sequence.set_key(IdOf(*computation));
      for (int64_t position = 0; position < computation->instruction_count(); ++position) {
        sequence.mutable_value()->add_instruction_ids(IdOf(*computation, position));
      }
    }
    conversion_.location = header.location;
    std::string signature;
    for (int64_t number = 0; const Shape parameter : header.entry_parameters) {
      PutParameter(signature, parameter, "p" + std::to_string(number++));
    }
    PutBytes(signature, pb::ProgramShapeProto::kResultFieldNumber, BytesOf(header.entry_result));
    PutBytes(out, Proto::kHostProgramShapeFieldNumber, signature);
    WriteHeader(header, proto);
    proto.set_entry_computation_name(std::string(module.entry()->name()));
    proto.set_entry_computation_id(IdOf(*module.entry()));
    if (!module.frames().frames.empty())
      WriteFrames(module.frames(), *proto.mutable_stack_frame_index());
    Encode(proto, 0, out, conversion_);
    if (out.size() > INT32_MAX) conversion_.Fail("a proto holds less than 2 GB");
    return out;
  }

 private:
  static constexpr int kInstructionDepth = 2;
  // Growing would touch each page twice, and pages that stay unused cost nothing.
  static constexpr size_t kAmpleInstructionBytes = 256;

  // These two last until the next call.
  std::string_view BytesOf(Shape shape) {
    const auto [slot, is_new] = shapes_.try_emplace(shape);
    if (!is_new) return slot->second;
    pb::ShapeProto proto;
    WriteShape(shape, proto);
    Encode(proto, kInstructionDepth + 1, slot->second, conversion_);
    return slot->second;
  }

  std::string_view BytesOf(Metadata metadata) {
    const auto [slot, is_new] =
        metadata_.try_emplace(std::pair(metadata.text(), metadata.stack_frame_id()));
    if (!is_new) return slot->second;
    metadata_proto_.Clear();
    WriteMetadata(metadata, metadata_proto_);
    Encode(metadata_proto_, kInstructionDepth + 1, slot->second, conversion_);
    return slot->second;
  }

  void PutParameter(std::string& signature, Shape shape, std::string_view name) {
    PutBytes(signature, pb::ProgramShapeProto::kParametersFieldNumber, BytesOf(shape));
    PutBytes(signature, pb::ProgramShapeProto::kParameterNamesFieldNumber, name);
  }

  void WriteComputation(const Computation& computation, std::string& out) {
    using Proto = pb::HloComputationProto;
    PutBytes(out, Proto::kNameFieldNumber, computation.name());
    ids_ = InstructionMap<int64_t>(computation);
    for (int64_t position = 0; const Instruction* instruction : computation.instructions()) {
      ids_[instruction] = IdOf(computation, position++);
      WriteInstruction(*instruction);
      PutBytes(out, Proto::kInstructionsFieldNumber, instruction_);
    }
    std::string signature;
    for (const Instruction* parameter : computation.parameters()) {
      PutParameter(signature, parameter->shape(), parameter->name());
    }
    PutBytes(signature, pb::ProgramShapeProto::kResultFieldNumber,
             BytesOf(computation.root()->shape()));
    PutBytes(out, Proto::kProgramShapeFieldNumber, signature);
    Proto proto;
    proto.set_id(IdOf(computation));
    proto.set_root_id(ids_[computation.root()]);
    proto.set_is_fusion_computation(computation.is_fused());
    proto.set_execution_thread(std::string(computation.execution_thread().view()));
    Encode(proto, kInstructionDepth - 1, out, conversion_);
  }

  void PutIds(int number, const auto& items, auto id_of) {
    if (items.empty()) return;
    packed_.clear();
    for (const auto* item : items) PutVarint(packed_, id_of(item));
    PutBytes(instruction_, number, packed_);
  }

  void WriteInstruction(const Instruction& op) {
    using Proto = pb::HloInstructionProto;
    conversion_.location = op.location();
    instruction_.clear();
    if (op.Is(Opcode::kTrace, Opcode::kHostCompute)) {
      return conversion_.Fail("a proto cannot hold {}, which XLA has removed", op.opcode());
    }
    PutBytes(instruction_, Proto::kNameFieldNumber, op.name());
    PutBytes(instruction_, Proto::kOpcodeFieldNumber, ToString(op.opcode()));
    PutBytes(instruction_, Proto::kShapeFieldNumber, BytesOf(op.shape()));
    if (!op.metadata().empty())
      PutBytes(instruction_, Proto::kMetadataFieldNumber, BytesOf(op.metadata()));
    PutInteger(instruction_, Proto::kIdFieldNumber, ids_[&op]);
    const auto id_of = [&](const Instruction* other) { return ids_[other]; };
    PutIds(Proto::kOperandIdsFieldNumber, op.operands(), id_of);
    PutIds(Proto::kControlPredecessorIdsFieldNumber, op.ControlPredecessors(), id_of);
    PutIds(Proto::kCalledComputationIdsFieldNumber, op.callees(),
           [](const Computation* callee) { return IdOf(*callee); });
    if (HasAttrs<NoAttrs>(op.opcode()) && op.annotations() == kNoAnnotations) return;
    details_proto_.Clear();
    WriteAnnotations(op.annotations(), details_proto_, conversion_);
    WriteAttributes(op, details_proto_, conversion_);
    Encode(details_proto_, kInstructionDepth, instruction_, conversion_);
  }

  Conversion& conversion_;
  absl::flat_hash_map<Shape, std::string> shapes_;
  absl::flat_hash_map<std::pair<std::string_view, uint32_t>, std::string> metadata_;
  InstructionMap<int64_t> ids_;
  // These are kept for their memory.
  pb::OpMetadata metadata_proto_;
  pb::HloInstructionProto details_proto_;
  std::string instruction_;
  std::string packed_;
};

}  // namespace

std::string WriteModule(const Module& module, Conversion& conversion) {
  conversion.location = module.header().location;
  WarnOfLosses(module.header(), conversion);
  return ModuleWriter(conversion).Write(module);
}

}  // namespace hlo::proto
