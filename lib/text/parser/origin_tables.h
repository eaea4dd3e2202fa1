// Reads the header's two tables about origins. No pass looks into them, so each becomes the text
// that XLA would print for it.
#pragma once

#include <string>

#include "lib/text/parser/scanner.h"

namespace hlo::text {

// { {"old"} : {"new" {1}}, "MODULE" ... }
std::string ParseRecoveryTable(Scanner& in);

// { {"a"}:({...},{...}), ... }
std::string ParseDebugAttributes(Scanner& in);

}  // namespace hlo::text
