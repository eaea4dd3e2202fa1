#include "lib/driver/formats.h"

#include "hlo/driver/protos.h"
#include "hlo/text/parser.h"
#include "lib/driver/sibling.h"

namespace hlo {
namespace {

absl::Status NoProtos() {
  return Error("this program was built without protos; hlo-opt converts them to text and back");
}

std::optional<ProtoEncoding> EncodingNamed(std::string_view name) {
  if (name == "pb") return ProtoEncoding::kBinary;
  if (name == "pbtxt") return ProtoEncoding::kText;
  return std::nullopt;
}

absl::StatusOr<std::optional<ProtoEncoding>> InputEncoding(const OptFlags& flags) {
  if (flags.format.empty()) return EncodingOfPath(flags.input);
  const std::optional<ProtoEncoding> encoding = EncodingNamed(flags.format);
  if (encoding || flags.format == "hlo" || flags.format == "txt") return encoding;
  return Error("unknown format '{}'; the formats are hlo, pb and pbtxt", flags.format);
}

// XLA's flag is a boolean, and writes text.
absl::StatusOr<std::optional<ProtoEncoding>> OutputEncoding(const OptFlags& flags,
                                                            const Stage& stage) {
  const std::optional<ProtoEncoding> by_path = EncodingOfPath(flags.output);
  if (flags.emit_proto == "false") return std::nullopt;
  if (!flags.emit_proto) return stage.writes_module ? by_path : std::nullopt;
  if (!stage.writes_module) {
    return Error("--emit-proto writes a module, which '{}' does not give", stage.name);
  }
  if (flags.emit_proto->empty() || flags.emit_proto == "true") {
    return by_path.value_or(ProtoEncoding::kText);
  }
  if (const std::optional<ProtoEncoding> named = EncodingNamed(*flags.emit_proto)) return named;
  return Error("--emit-proto takes pb or pbtxt, not '{}'", *flags.emit_proto);
}

}  // namespace

std::optional<ProtoEncoding> EncodingOfPath(std::string_view path) {
  if (path.ends_with(".pb")) return ProtoEncoding::kBinary;
  for (const std::string_view extension : {".pbtxt", ".txtpb", ".textproto"}) {
    if (path.ends_with(extension)) return ProtoEncoding::kText;
  }
  return std::nullopt;
}

absl::StatusOr<std::unique_ptr<Module>> ReadModule(std::shared_ptr<const Source>& source,
                                                   std::string_view part,
                                                   decltype(&ReadProto) read_proto) {
  const std::optional<ProtoEncoding> encoding = EncodingOfPath(source->name());
  if (!encoding || part.starts_with("HloModule ")) return ParseModule(source, part);
  if (!read_proto) return NoProtos();
  const auto warn = [&](const Diagnostic& warning) {
    ReportDiagnostic(warning, source.get(), source->name());
  };
  return read_proto(source, part, {*encoding, warn});
}

absl::StatusOr<Formats> PrepareFormats(const OptFlags& flags, const Stage& stage,
                                       const ProtoSupport& protos) {
  Formats formats;
  HLO_ASSIGN_OR_RETURN(formats.input, InputEncoding(flags));
  HLO_ASSIGN_OR_RETURN(formats.output, OutputEncoding(flags, stage));
  if (formats.input == ProtoEncoding::kBinary &&
      (flags.split_input_file || flags.verify_diagnostics)) {
    return Error("a binary proto has no comments for --split-input-file or --verify-diagnostics");
  }
  if ((!formats.input && !formats.output) || (protos.read && protos.write)) return formats;
  if (protos.delegate) HLO_RETURN_IF_ERROR(protos.delegate());
  return NoProtos();
}

void AddProtos(OptConfig& config, const char* sibling, char** argv) {
  config.protos.delegate = [sibling, argv] {
    return Become(sibling, argv, "a proto needs a second program");
  };
}

}  // namespace hlo
