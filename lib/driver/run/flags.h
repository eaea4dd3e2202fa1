// The command line of hlo-run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hlo/eval/interpreter.h"
#include "hlo/eval/values.h"

namespace hlo::run {

struct Flags {
  std::string file;
  std::string platform;
  std::vector<std::string> inputs;
  std::vector<std::string> expected;
  std::string output_dir;
  bool split_input_file = false;
  std::optional<std::string> kernel_report;  // Its format.
  Tolerance tolerance;
  EvalOptions options;
};

// Nothing after a bad flag, which has been reported.
std::optional<Flags> ParseFlags(int argc, char** argv);

}  // namespace hlo::run
