#include "hlo/proto/proto.h"

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "google/protobuf/text_format.h"
#include "hlo/ir/names.h"
#include "lib/proto/conversion.h"
#include "lib/proto/wire.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo::proto {
namespace {

// The bytes do not say which message they are, so this takes the first reading that has a module.
std::optional<ModulePart> SplitBinaryModule(std::string_view bytes) {
  for (const FileKind kind : {FileKind::kSnapshot, FileKind::kProto, FileKind::kModule}) {
    if (std::optional<ModulePart> module = SplitModule(bytes, kind)) return module;
  }
  return std::nullopt;
}

// A line for the module, and for each computation and instruction, where their locations point.
std::string Outline(ModulePart& module) {
  std::string_view name;
  ForEachWireField(module.rest, [&](const WireField& field) {
    if (field.Is(pb::HloModuleProto::kNameFieldNumber, WireType::kBytes)) name = field.bytes;
  });
  module.location = Location(0);
  std::string text = "HloModule " + SanitizeName(name);
  for (ComputationPart& computation : module.computations) {
    computation.location = Location(text.append("\n").size());
    text.append("%").append(SanitizeName(computation.name));
    for (InstructionPart& op : computation.instructions) {
      op.location = Location(text.append("\n  ").size());
      text.append("%").append(SanitizeName(op.name)).append(" = ").append(SanitizeName(op.opcode));
    }
  }
  return text += '\n';
}

}  // namespace
}  // namespace hlo::proto

namespace hlo {

absl::StatusOr<std::unique_ptr<Module>> ReadProto(std::shared_ptr<const Source>& source,
                                                  std::string_view part,
                                                  const ProtoOptions& options) {
  if (part.size() > INT32_MAX) {
    return Error("'{}' has {} bytes, but a proto holds less than 2 GB", source->name(),
                 part.size());
  }
  if (part.starts_with("HloModule ")) {
    return Error(Location(part.data() - source->text().data()),
                 "this is HLO text, not a proto; give --format=hlo");
  }
  proto::Conversion conversion(options);
  const google::protobuf::LogSilencer silencer;
  std::string bytes;
  std::optional<proto::ModulePart> split =
      conversion.is_text() ? proto::SplitTextModule(*source, part, bytes, conversion)
                           : proto::SplitBinaryModule(part);
  HLO_RETURN_IF_ERROR(conversion.status());
  if (!split) {
    return Error("'{}' is not a whole binary HloModuleProto, HloProto or HloSnapshot",
                 source->name())
        .Note({}, "for a proto as text, give --format=pbtxt");
  }
  const std::shared_ptr<const Source> file = source;  // The parts point into it.
  if (!conversion.is_text()) source = Source::FromText(proto::Outline(*split), source->name());
  std::unique_ptr<Module> module = proto::ReadModule(*split, conversion);
  HLO_RETURN_IF_ERROR(conversion.status());
  return module;
}

absl::Status WriteProto(const Module& module, llvm::raw_ostream& out, const ProtoOptions& options) {
  proto::Conversion conversion(options);
  const google::protobuf::LogSilencer silencer;
  std::string bytes = proto::WriteModule(module, conversion);
  HLO_RETURN_IF_ERROR(conversion.status());
  if (conversion.is_text()) {
    google::protobuf::Arena arena;
    auto& message = *google::protobuf::Arena::CreateMessage<pb::HloModuleProto>(&arena);
    message.ParseFromString(bytes);
    google::protobuf::TextFormat::PrintToString(message, &bytes);
  }
  out << bytes;
  return absl::OkStatus();
}

}  // namespace hlo
