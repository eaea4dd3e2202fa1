#include "lib/proto/instruction_reader.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>

#include "lib/proto/wire.h"

namespace hlo::proto {
namespace {

using Proto = pb::HloInstructionProto;

// Longer details are literals or configurations, which seldom repeat.
constexpr size_t kMaxCachedBytes = 512;

}  // namespace

void InstructionReader::Start(std::string_view bytes) {
  ids_.own = 0;
  ids_.operands.clear();
  ids_.control_predecessors.clear();
  ids_.callees.clear();
  shape_ = metadata_ = {};
  auto& rest = std::get<std::string>(key_);
  rest.clear();
  bool is_sound = true;
  const bool is_whole = ForEachWireField(bytes, [&](const WireField& field) {
    switch (field.number) {
      case Proto::kNameFieldNumber:
      case Proto::kOpcodeFieldNumber:
        is_sound &= field.type == WireType::kBytes;
        break;
      case Proto::kShapeFieldNumber:
      case Proto::kMetadataFieldNumber:
        is_sound &= field.type == WireType::kBytes;
        (field.number == Proto::kShapeFieldNumber ? shape_ : metadata_) = field.bytes;
        break;
      case Proto::kIdFieldNumber:
        is_sound &= field.type == WireType::kVarint;
        ids_.own = static_cast<int64_t>(field.integer);
        break;
      case Proto::kOperandIdsFieldNumber:
        is_sound &= AppendIntegers(field, ids_.operands);
        break;
      case Proto::kControlPredecessorIdsFieldNumber:
        is_sound &= AppendIntegers(field, ids_.control_predecessors);
        break;
      case Proto::kCalledComputationIdsFieldNumber:
        is_sound &= AppendIntegers(field, ids_.callees);
        break;
      default:
        rest += field.whole;
    }
  });
  if (!is_whole || !is_sound) conversion_.Fail("the proto has a malformed HloInstructionProto");
}

Shape InstructionReader::ReadShape() {
  Shape& shape = shapes_[shape_];
  if (shape) return shape;
  pb::ShapeProto proto;
  Decode(shape_, proto, conversion_);
  return shape = proto::ReadShape(proto, conversion_);
}

Metadata InstructionReader::ReadMetadata() {
  if (metadata_.empty()) return {};
  const auto [slot, is_new] = metadata_by_bytes_.try_emplace(metadata_);
  if (!is_new) return slot->second;
  Decode(metadata_, metadata_proto_, conversion_);
  return slot->second =
             proto::ReadMetadata(metadata_proto_, conversion_.module->arena(), conversion_);
}

InstructionReader::Details InstructionReader::ReadDetails(const Operation& operation) {
  auto& [opcode, shape, operand_type, bytes] = key_;
  opcode = operation.opcode;
  shape = operation.shape;
  operand_type =
      operation.operands.empty() ? ElementType::kToken : operation.operands[0]->element_type();
  const bool is_short = bytes.size() <= kMaxCachedBytes;
  if (const auto known = is_short ? details_.find(key_) : details_.end(); known != details_.end()) {
    return known->second;
  }
  Decode(bytes, details_proto_, conversion_);
  const Details details = {ReadAttributes(details_proto_, bytes, operation, conversion_),
                           ReadAnnotations(details_proto_, shape, conversion_)};
  // No unknown constant may pass for another, and a permute's slices depend on all its operands.
  const bool is_unique =
      (opcode == Opcode::kConstant && !details_proto_.has_literal()) ||
      (HasTrait(opcode, kCollective | kAsyncStart) && operation.operands.size() > 1);
  if (is_short && !is_unique) details_.emplace(key_, details);
  return details;
}

}  // namespace hlo::proto
