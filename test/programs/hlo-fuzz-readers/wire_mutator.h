// Edits of a binary proto that keep the lengths of the messages around them right.
#pragma once

#include <string>
#include <string_view>

#include "test/programs/hlo-fuzz/random.h"

namespace hlo::fuzz {

// Changes, drops, repeats or adds one field, at any depth.
std::string MutateMessage(std::string_view message, Random& random);

}  // namespace hlo::fuzz
