// Recognises what happens to HLO text on its way through logs, chats, terminals and full disks.
#pragma once

#include <string_view>

#include "lib/text/parser/scanner.h"

namespace hlo::text {

// The error of a scanner that has failed, reworded if its cause is a known one. `text` is what it
// was given, from the first token on.
absl::Status ExplainFailure(const Scanner& in, std::string_view text);

}  // namespace hlo::text
