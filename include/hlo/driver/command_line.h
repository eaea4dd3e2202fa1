// What the project's programs share at start-up.
#pragma once

#include <string_view>

namespace llvm::cl {
class OptionCategory;
}

namespace hlo {

// Flags in this category are the ones that --help shows.
llvm::cl::OptionCategory& FlagCategory();

// Prepares the process for signals and crashes, parses the flags, and exits after --help and
// --version. Returns false after a bad flag. `examples` ends the help.
bool ParseCommandLine(int argc, char** argv, std::string_view program, std::string_view overview,
                      std::string_view examples);

}  // namespace hlo
