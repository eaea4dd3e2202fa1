// The flags of hlo-opt that belong to no feature of their own.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "hlo/transforms/pass.h"

namespace hlo {

struct OptFlags {
  std::string input;
  std::string output;
  std::string pipeline;  // -O and --passes, in the order in which they were given.
  std::string stage;
  std::string extract;
  std::string format;
  std::optional<std::string> emit_proto;  // Empty if it is given without a value.
  bool list_passes = false;
  bool list_stages = false;
  bool no_verify = false;
  bool verify_each = false;
  bool elide_large_constants = false;
  bool split_input_file = false;
  bool verify_diagnostics = false;
  bool fast_math = false;
  int64_t max_instructions = 0;
  bool print_after_all = false;
  bool time_passes = false;
  bool stats = false;
  bool remarks = false;
};

// Empty after a bad flag, which has been reported.
std::optional<OptFlags> ParseOptFlags(int argc, char** argv,
                                      std::span<const PassInfo> known_passes);

}  // namespace hlo
