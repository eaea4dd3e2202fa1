// Recognises what happens to HLO text on its way through logs, chats, terminals and full disks.
#pragma once

#include <cstddef>
#include <string_view>

#include "lib/text/parser/scanner.h"

namespace hlo::text {

// What to do about a known kind of damage where a reader has failed, or nothing.
std::string_view DamageAt(std::string_view text, size_t offset);

// The error of a scanner that has failed, reworded if its cause is a known one. `text` is what it
// was given, from the first token on.
absl::Status ExplainFailure(const Scanner& in, std::string_view text);

}  // namespace hlo::text
