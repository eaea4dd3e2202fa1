// Between bytes and one message, with what the schema says may be lost or refused on the way.
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <string>
#include <string_view>

#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/wire_format_lite.h"
#include "lib/proto/conversion.h"
#include "lib/proto/wire.h"
#include "llvm/Support/JSON.h"

namespace hlo::proto {
namespace {

using google::protobuf::Descriptor;

// Null for a field that the schema lacks, or has with another type.
const FieldDescriptor* Find(const Descriptor& type, const WireField& wire) {
  using Format = google::protobuf::internal::WireFormatLite;
  const FieldDescriptor* field = type.FindFieldByNumber(wire.number);
  if (!field || (wire.type == WireType::kBytes && field->is_packable())) return field;
  const int expected = Format::WireTypeForFieldType(static_cast<Format::FieldType>(field->type()));
  return static_cast<int>(wire.type) == expected ? field : nullptr;
}

std::string_view NameOf(const Descriptor& type) {
  return std::string_view(type.full_name()).substr(type.file()->package().size() + 1);
}

// The text format writes every NaN as "nan".
template <typename Float>
void WarnOfLostNans(std::string_view packed, Conversion& conversion) {
  using Bytes = std::array<char, sizeof(Float)>;
  const auto plain = std::bit_cast<Bytes>(std::numeric_limits<Float>::quiet_NaN());
  for (Bytes bytes; packed.size() >= bytes.size(); packed.remove_prefix(bytes.size())) {
    std::memcpy(bytes.data(), packed.data(), bytes.size());
    if (!std::isnan(std::bit_cast<Float>(bytes)) || bytes == plain) continue;
    return conversion.Warn(
        "a text proto drops the sign and payload of a NaN; a binary one keeps them");
  }
}

// Refuses what XLA's parser would.
void CheckReadable(std::string_view bytes, const Descriptor& type, int depth,
                   Conversion& conversion) {
  if (depth > kMaxMessageDepth) {
    return conversion.Fail("tuples nest too deep for a proto, whose messages nest up to {} deep",
                           kMaxMessageDepth);
  }
  ForEachWireField(bytes, [&](const WireField& wire) {
    if (wire.type != WireType::kBytes) return;
    const FieldDescriptor& field = *type.FindFieldByNumber(wire.number);
    if (field.message_type()) {
      CheckReadable(wire.bytes, *field.message_type(), depth + 1, conversion);
    } else if (field.type() == FieldDescriptor::TYPE_STRING && !llvm::json::isUTF8(wire.bytes)) {
      conversion.Fail("a proto's '{}' must be UTF-8, but one here is not", field.name());
    } else if (conversion.is_text() && field.type() == FieldDescriptor::TYPE_FLOAT) {
      WarnOfLostNans<float>(wire.bytes, conversion);
    } else if (conversion.is_text() && field.type() == FieldDescriptor::TYPE_DOUBLE) {
      WarnOfLostNans<double>(wire.bytes, conversion);
    }
  });
}

}  // namespace

void WarnOfDroppedFields(std::string_view bytes, const Descriptor& type, Conversion& conversion) {
  ForEachWireField(bytes, [&](const WireField& wire) {
    const FieldDescriptor* field = Find(type, wire);
    if (!field) {
      conversion.Warn(Format("unknown field {} of {} is dropped", wire.number, NameOf(type)));
    } else if (field->options().deprecated()) {
      conversion.Warn(Format("field '{}' of {} is not kept", field->name(), NameOf(type)));
    } else if (field->message_type()) {
      WarnOfDroppedFields(wire.bytes, *field->message_type(), conversion);
    }
  });
}

void Decode(std::string_view bytes, Message& message, Conversion& conversion) {
  if (message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return WarnOfDroppedFields(bytes, *message.GetDescriptor(), conversion);
  }
  message.Clear();
  conversion.Fail("the proto has a malformed {}", NameOf(*message.GetDescriptor()));
}

void Encode(const Message& message, int depth, std::string& out, Conversion& conversion) {
  const size_t start = out.size();
  if (!message.AppendToString(&out)) return conversion.Fail("a proto holds less than 2 GB");
  CheckReadable(std::string_view(out).substr(start), *message.GetDescriptor(), depth, conversion);
}

}  // namespace hlo::proto
