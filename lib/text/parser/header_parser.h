// Reads the first line of a module.
#pragma once

#include "hlo/ir/module.h"
#include "lib/text/parser/value_parser.h"

namespace hlo::text {

// Reads what follows "HloModule". Returns whether an entry layout that is derived, because none is
// written, must have default dimension orders, as it does in XLA once the header configures
// anything.
bool ParseHeader(ValueParser& values, ModuleHeader& header);

// Puts aliases and donors in XLA's order, and drops the donors that repeat.
void SortAliasing(ModuleHeader& header);

}  // namespace hlo::text
