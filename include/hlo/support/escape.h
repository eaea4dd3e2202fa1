// The escapes of HLO's strings, which are C's.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hlo {

// Quotes, backslashes and bytes that are not printable ASCII become escapes.
std::string Escape(std::string_view text);

// Fails on an unknown or incomplete escape.
std::optional<std::string> Unescape(std::string_view escaped);

// The position of the quote that closes the one at `start`, or npos.
size_t FindClosingQuote(std::string_view text, size_t start);

}  // namespace hlo
