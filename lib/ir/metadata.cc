#include "hlo/ir/metadata.h"

#include <algorithm>
#include <charconv>

#include "hlo/support/escape.h"
#include "hlo/support/format.h"

namespace hlo {
namespace {

constexpr std::string_view kOpType = "op_type=\"";
constexpr std::string_view kOpName = "op_name=\"";

// The text before the op_name field, the name, and the text after, all without separators.
struct AroundOpName {
  std::string_view before;
  std::string_view name;
  std::string_view after;
};

AroundOpName SplitAtOpName(std::string_view text) {
  const auto take = [&](size_t size) {
    const std::string_view field = text.substr(0, size);
    text.remove_prefix(std::min(size + 1, text.size()));
    return field;
  };
  AroundOpName parts;
  if (text.starts_with(kOpType))
    parts.before = take(FindClosingQuote(text, kOpType.size() - 1) + 1);
  if (text.starts_with(kOpName)) {
    const size_t quote = FindClosingQuote(text, kOpName.size() - 1);
    parts.name = take(quote + 1).substr(kOpName.size(), quote - kOpName.size());
  }
  parts.after = text;
  return parts;
}

std::string Spell(const std::string& value) { return '"' + Escape(value) + '"'; }
std::string Spell(const std::optional<std::string>& value) { return Spell(*value); }
std::string Spell(int64_t value) { return std::to_string(value); }
std::string Spell(const std::vector<int64_t>& values) { return "{" + Join(values, ",") + "}"; }

// Each Take reads a value that Spell wrote from the front of `text`.
void Take(std::string_view& text, std::string& value) {
  const size_t quote = FindClosingQuote(text, 0);
  value = *Unescape(text.substr(1, quote - 1));
  text.remove_prefix(quote + 1);
}

void Take(std::string_view& text, std::optional<std::string>& value) {
  Take(text, value.emplace());
}

void Take(std::string_view& text, int64_t& value) {
  text = {std::from_chars(text.begin(), text.end(), value).ptr, text.end()};
}

void Take(std::string_view& text, std::vector<int64_t>& values) {
  while (text.front() != '}') {
    text.remove_prefix(1);
    Take(text, values.emplace_back());
  }
  text.remove_prefix(1);
}

}  // namespace

Metadata Metadata::Encode(const MetadataFields& fields, Arena& arena) {
  std::string text;
  MetadataFields::ForEach(fields, [&]<typename T>(std::string_view name, const T& value) {
    if (value == T()) return;
    text.append(text.empty() ? "" : " ").append(name).append("=").append(Spell(value));
  });
  return {arena.Copy(text), fields.stack_frame_id};
}

MetadataFields Metadata::Decode() const {
  MetadataFields fields{.stack_frame_id = stack_frame_id_};
  std::string_view rest = text();
  MetadataFields::ForEach(fields, [&](std::string_view name, auto& value) {
    if (!rest.starts_with(name)) return;
    rest.remove_prefix(name.size() + 1);
    Take(rest, value);
    if (!rest.empty()) rest.remove_prefix(1);
  });
  return fields;
}

std::string_view Metadata::escaped_op_name() const { return SplitAtOpName(text()).name; }

Metadata Metadata::WithOpName(std::initializer_list<std::string_view> parts, Arena& arena) const {
  const auto [before, name, after] = SplitAtOpName(text());
  size_t size = before.size() + kOpName.size() + after.size() + 3;
  for (const std::string_view part : parts) size += part.size();

  char* const start = static_cast<char*>(arena.Allocate(size));
  char* end = start;
  const auto append = [&](std::string_view piece) { end = std::ranges::copy(piece, end).out; };
  append(before);
  if (!before.empty()) append(" ");
  append(kOpName);
  for (const std::string_view part : parts) append(part);
  append(after.empty() ? "\"" : "\" ");
  append(after);
  return {{start, end}, stack_frame_id_};
}

}  // namespace hlo
