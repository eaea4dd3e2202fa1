// Protos for the programs. The driver does not link protobuf, so each passes in what it has.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "hlo/driver/opt_main.h"

namespace hlo {

// A program on HloOptMain that links hlo::proto sets config.protos to {ReadProto, WriteProto}. This
// is for one that does not, so as to start sooner. A run that reads or writes a proto replaces the
// process with the program `sibling`, from the same directory, and gives it `argv`.
void AddProtos(OptConfig& config, const char* sibling, char** argv);

// Nothing for HLO text.
std::optional<ProtoEncoding> EncodingOfPath(std::string_view path);

// Reads `part` of the source as text, or as a proto if the source's extension says so. `read_proto`
// is ReadProto, which may replace the source, or null.
absl::StatusOr<std::unique_ptr<Module>> ReadModule(std::shared_ptr<const Source>& source,
                                                   std::string_view part,
                                                   decltype(&ReadProto) read_proto);

}  // namespace hlo
