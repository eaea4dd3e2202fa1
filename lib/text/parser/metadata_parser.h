// Reads metadata.
#pragma once

#include "hlo/ir/module.h"
#include "lib/text/parser/scanner.h"

namespace hlo::text {

// {op_name="..." ...}. What is already in printed form stays a slice of the input.
Metadata ParseMetadata(Scanner& in, Arena& arena);

}  // namespace hlo::text
