// What --summary reports.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hlo/analysis/costs.h"
#include "lib/view/peak_memory.h"

namespace hlo::view {

// The instructions that have one opcode, or one source line.
struct Group {
  std::string name;
  int64_t count = 0;
  Cost cost;
};

// Each list has its costliest or largest first.
struct Summary {
  const Module& module;
  Costs costs;
  MemoryUse memory;
  std::vector<Group> ops;
  std::vector<Group> lines;
  std::vector<const Instruction*> loops;
  int64_t unknown_trip_counts = 0;
  int64_t custom_calls = 0;
};

// The module must be valid. Of `memory.arrays`, it keeps the ten largest.
absl::StatusOr<Summary> Summarize(const Module& module);

}  // namespace hlo::view
