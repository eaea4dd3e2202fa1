// An integer that changes by the same amount in each trip of a loop.
#pragma once

#include <cstdint>

namespace hlo::gpu {

struct Progression {
  int64_t first = 0;
  int64_t step = 0;

  // Trips count from 0. The loop must have that many, or the result may overflow.
  int64_t At(int64_t trip) const { return first + step * trip; }
  bool operator==(const Progression&) const = default;
};

}  // namespace hlo::gpu
