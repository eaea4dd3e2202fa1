#include "lib/text/printer/annotation_printer.h"

#include <cstring>

#include "hlo/support/escape.h"
#include "lib/text/parser/scanner.h"

namespace hlo::text {
namespace {

constexpr std::string_view kPayloadKey = "metadata_payload=";

// Where the payload, which is always the last field, starts; or the size if there is none.
size_t PayloadStart(std::string_view text) {
  if (!text.ends_with('"')) return text.size();
  // Inside a string a backslash precedes each quote, so only a string's first follows an '='.
  const char* quote = text.end() - 1;
  do {
    quote = static_cast<const char*>(memrchr(text.data(), '"', quote - text.data()));
  } while (quote[-1] != '=');
  const std::string_view before(text.data(), quote);
  return before.ends_with(kPayloadKey) ? before.size() - kPayloadKey.size() : text.size();
}

void WriteOrigin(TextBuffer& out, const Origin& origin) {
  if (origin.kind == Origin::Kind::kSyntheticCall) {
    out << "[synthetic_call]";
  } else if (origin.kind == Origin::Kind::kTuple) {
    out << '(';
    out.Items(origin.elements, ", ", [&](const Origin* element) { WriteOrigin(out, *element); });
    out << ')';
  } else {
    out << '{';
    if (!origin.instruction.empty() || !origin.index.empty()) {
      WriteString(out, origin.instruction.view());
    }
    if (!origin.index.empty()) (out << ' ').Integers(origin.index);
    out << '}';
  }
}

}  // namespace

void WriteString(TextBuffer& out, std::string_view text) { out << '"' << Escape(text) << '"'; }

void WriteStringOrDictionary(TextBuffer& out, std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpaces);
  if (first != text.npos && text[first] == '{' && !text.contains('\0') &&
      first + DictionaryLength(text.substr(first)) == text.find_last_not_of(kSpaces) + 1) {
    out << text;
  } else {
    WriteString(out, text);
  }
}

void WriteFrontendAttributes(TextBuffer& out, FrontendAttributes attributes) {
  out << '{';
  out.Items(attributes, ",", [&](const FrontendAttribute& attribute) {
    // A proto may have any key.
    const std::string_view key = attribute.key.view();
    IsWord(key) ? void(out << key) : WriteString(out, key);
    WriteStringOrDictionary(out << '=', attribute.value.view());
  });
  out << '}';
}

std::string OriginText(const Origin& origin) {
  return ToText([&](TextBuffer& out) { WriteOrigin(out, origin); });
}

bool IsWorthPrinting(Metadata metadata) {
  const std::string_view text = metadata.text();
  if (metadata.stack_frame_id() != 0 || text.starts_with("op_") ||
      text.starts_with("source_file")) {
    return true;
  }
  if (text.empty()) return false;
  const MetadataFields fields = metadata.Decode();
  return !fields.scheduling_name.empty() || fields.payload;
}

void WriteMetadata(TextBuffer& out, Metadata metadata) {
  const std::string_view text = metadata.text();
  if (metadata.stack_frame_id() == 0) {
    out << text;
    return;
  }
  const size_t payload = PayloadStart(text);
  out << text.substr(0, payload);
  if (payload == text.size() && payload > 0) out << ' ';
  out << "stack_frame_id=" << metadata.stack_frame_id();
  if (payload < text.size()) out << ' ' << text.substr(payload);
}

std::string MetadataText(Metadata metadata) {
  return ToText([&](TextBuffer& out) { WriteMetadata(out, metadata); });
}

}  // namespace hlo::text
