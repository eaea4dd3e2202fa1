// The values in loop bodies that a host can supply without a launch, since it knows the trip.
//
// A scalar that follows from the counter is an integer argument of the kernels that read it. A
// window of an array in the loop's state is an address that moves: a dynamic-slice is read where it
// lies, and what a dynamic-update-slice would store is written there in the first place.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "hlo/gpu/progression.h"
#include "hlo/ir/module.h"

namespace hlo::gpu {

// Where in an array of the loop's state a value lies.
struct MovingWindow {
  const Instruction* array = nullptr;
  Progression offset;  // In bytes.
};

class TripValues {
 public:
  // Knows nothing.
  TripValues() = default;
  explicit TripValues(const Module& module);

  // What `reader` may take in place of its operand, which then need not be in memory.
  std::optional<Progression> IntegerFor(const Instruction& reader, int64_t operand) const;
  // Where a leaf lies, if not in the buffer that is assigned to it.
  const MovingWindow* WindowOf(const Instruction& value, int64_t leaf) const;

  // Whether nothing has to run for the instruction, as all its readers do one of the above.
  bool IsFree(const Instruction& instruction) const { return free_.contains(&instruction); }

 private:
  friend class TripValueFinder;
  using Leaf = std::pair<const Instruction*, int64_t>;

  absl::flat_hash_map<Leaf, Progression> integers_;
  absl::flat_hash_map<Leaf, MovingWindow> windows_;
  absl::flat_hash_set<const Instruction*> free_;
};

}  // namespace hlo::gpu
