// What becomes of the outcome of a run.
#pragma once

#include <span>
#include <string>

#include "lib/driver/run/flags.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo::run {

// A line for each side effect and, if `with_results`, one for each leaf.
void PrintOutcomes(std::span<const Outcome> outcomes, bool with_results, llvm::raw_ostream& out);

// N.npy for each array of the first device, and deviceD/N.npy for the others.
absl::Status WriteResults(std::span<const Outcome> outcomes, const std::string& directory);

// Compares the results with the --expect files.
absl::Status CheckResults(std::span<const Outcome> outcomes, const Flags& flags);

}  // namespace hlo::run
