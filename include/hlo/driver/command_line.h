// What the project's programs share at start-up.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace llvm::cl {
class OptionCategory;
}

namespace hlo {

// Flags in this category are the ones that --help shows.
llvm::cl::OptionCategory& FlagCategory();

// Of the flags in that category, without dashes and sorted.
std::vector<std::string_view> FlagNames();

// An error that fits the unknown flag `name` better than the usual one, or else OK.
using FlagExplainer = std::function<absl::Status(std::string_view name)>;

// Prepares the process for signals and crashes, parses the flags, and exits after --help and
// --version. Returns false after a bad flag. `examples` ends the help.
bool ParseCommandLine(int argc, char** argv, std::string_view program, std::string_view overview,
                      std::string_view examples, const FlagExplainer& explain = nullptr);

}  // namespace hlo
