#include "hlo/support/escape.h"

#include "absl/strings/escaping.h"

namespace hlo {

std::string Escape(std::string_view text) { return absl::CEscape({text.data(), text.size()}); }

std::optional<std::string> Unescape(std::string_view escaped) {
  std::string text;
  if (!absl::CUnescape({escaped.data(), escaped.size()}, &text)) return std::nullopt;
  return text;
}

size_t FindClosingQuote(std::string_view text, size_t start) {
  const char quote = text[start];
  for (size_t end = text.find(quote, start + 1); end != text.npos;
       end = text.find(quote, end + 1)) {
    size_t backslashes = 0;
    while (text[end - 1 - backslashes] == '\\') ++backslashes;
    if (backslashes % 2 == 0) return end;
  }
  return text.npos;
}

}  // namespace hlo
