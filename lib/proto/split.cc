// Finds the module in a binary file, and cuts it into its computations and instructions.
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/proto/conversion.h"
#include "lib/proto/wire.h"

namespace hlo::proto {
namespace {

// Moves the messages of the field `number` to `taken`, and the other fields to `rest`.
bool Take(std::string_view bytes, int number, std::vector<std::string_view>& taken,
          std::string& rest) {
  return ForEachWireField(bytes, [&](const WireField& field) {
    if (field.Is(number, WireType::kBytes)) return taken.push_back(field.bytes);
    rest += field.whole;
  });
}

bool SplitInstruction(std::string_view bytes, InstructionPart& part) {
  using Proto = pb::HloInstructionProto;
  part.bytes = bytes;
  // These two nearly always come first.
  for (WireField field; !bytes.empty() && (part.name.empty() || part.opcode.empty());) {
    if (!TakeField(bytes, field)) return false;
    if (field.Is(Proto::kNameFieldNumber, WireType::kBytes)) part.name = field.bytes;
    if (field.Is(Proto::kOpcodeFieldNumber, WireType::kBytes)) part.opcode = field.bytes;
  }
  return true;
}

bool SplitComputation(std::string_view bytes, ComputationPart& part) {
  using Proto = pb::HloComputationProto;
  size_t count = 0;
  ForEachWireField(bytes, [&](const WireField& field) {
    count += field.Is(Proto::kInstructionsFieldNumber, WireType::kBytes);
  });
  part.instructions.reserve(count);
  bool is_sound = true;
  const bool is_whole = ForEachWireField(bytes, [&](const WireField& field) {
    if (field.Is(Proto::kInstructionsFieldNumber, WireType::kBytes)) {
      is_sound &= SplitInstruction(field.bytes, part.instructions.emplace_back());
    } else if (field.Is(Proto::kNameFieldNumber, WireType::kBytes)) {
      part.name = field.bytes;
    } else if (field.number != Proto::kProgramShapeFieldNumber) {  // It follows from the rest.
      part.rest += field.whole;
    }
  });
  return is_whole && is_sound;
}

}  // namespace

std::optional<ModulePart> SplitModule(std::string_view bytes, FileKind kind) {
  static_assert(int{pb::HloSnapshot::kHloFieldNumber} == pb::HloProto::kHloModuleFieldNumber);
  ModulePart module;
  const auto unwrap = [&](std::string& rest) {
    std::vector<std::string_view> inner;
    if (!Take(bytes, pb::HloProto::kHloModuleFieldNumber, inner, rest) || inner.size() != 1) {
      return false;
    }
    bytes = inner[0];
    return true;
  };
  if (kind == FileKind::kSnapshot && !unwrap(module.rest_of_snapshot)) return std::nullopt;
  if (kind != FileKind::kModule && !unwrap(module.rest_of_proto)) return std::nullopt;
  std::vector<std::string_view> computations;
  if (!Take(bytes, pb::HloModuleProto::kComputationsFieldNumber, computations, module.rest) ||
      computations.empty()) {
    return std::nullopt;
  }
  for (const std::string_view computation : computations) {
    if (!SplitComputation(computation, module.computations.emplace_back())) return std::nullopt;
  }
  return module;
}

}  // namespace hlo::proto
