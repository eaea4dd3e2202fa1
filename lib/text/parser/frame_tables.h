// Reads the stack-frame tables that metadata points into.
#pragma once

#include "hlo/ir/metadata.h"
#include "lib/text/parser/scanner.h"

namespace hlo::text {

// The four tables, as written, or nothing if they are absent.
FrameTable ParseFrameTables(Scanner& in);

}  // namespace hlo::text
