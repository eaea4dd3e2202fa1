#include "hlo/support/error.h"

#include <cstring>

#include "absl/strings/cord.h"

namespace hlo {
namespace {

// The payload is the diagnostics in a row, each a header and then its message.
constexpr char kPayloadKey[] = "hlo/diagnostics";

struct Header {
  Location location;
  uint32_t message_size;
};

}  // namespace

Error::Error(Location location, std::string message, Formatted) {
  diagnostics_.push_back({Severity::kError, location, std::move(message)});
}

Error::Error(const absl::Status& status) : diagnostics_(DiagnosticsOf(status)) {}
Error::Error(Error&&) noexcept = default;
Error& Error::operator=(Error&&) noexcept = default;
Error::~Error() = default;

void Error::AddNote(Location location, std::string message) {
  diagnostics_.push_back({Severity::kNote, location, std::move(message)});
}

Error::operator absl::Status() const {
  std::string payload;
  for (const Diagnostic& diagnostic : diagnostics_) {
    const Header header{diagnostic.location, static_cast<uint32_t>(diagnostic.message.size())};
    payload.append(reinterpret_cast<const char*>(&header), sizeof(header));
    payload += diagnostic.message;
  }
  absl::Status status = absl::InvalidArgumentError(diagnostics_.front().message);
  status.SetPayload(kPayloadKey, absl::Cord(absl::string_view(payload)));
  return status;
}

std::vector<Diagnostic> DiagnosticsOf(const absl::Status& status) {
  const auto cord = status.GetPayload(kPayloadKey);
  if (!cord) return {{.message = MessageOf(status)}};
  const std::string payload(*cord);
  std::vector<Diagnostic> diagnostics;
  for (size_t offset = 0; offset < payload.size();) {
    Header header;
    std::memcpy(&header, payload.data() + offset, sizeof(header));
    diagnostics.push_back({offset == 0 ? Severity::kError : Severity::kNote, header.location,
                           payload.substr(offset + sizeof(header), header.message_size)});
    offset += sizeof(header) + header.message_size;
  }
  return diagnostics;
}

std::string MessageOf(const absl::Status& status) { return std::string(status.message()); }

}  // namespace hlo
