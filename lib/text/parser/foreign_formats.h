// Recognises files that are not HLO text at all.
#pragma once

#include <string_view>

#include "hlo/support/error.h"

namespace hlo::text {

// An error that says what `text` is, if it is a known kind of thing. For text that failed to parse,
// from its first token on, which is at `start`.
absl::Status NameForeignFormat(std::string_view text, Location start);

}  // namespace hlo::text
