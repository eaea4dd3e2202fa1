// How long a launch plan should take, by the model that fusion uses. It is an estimate:
// docs/performance.md says how far it is from measured times.
#pragma once

#include <cstddef>
#include <vector>

#include "hlo/analysis/costs.h"
#include "hlo/analysis/kernel_cost.h"
#include "hlo/gpu/launch_plan.h"

namespace hlo::gpu {

struct ThunkCost {
  Cost work;
  double seconds = 0;
};

// A loop whose trips are not known counts one, and a conditional counts its slowest branch. What
// the host supplies counts only a launch.
class PlanTime {
 public:
  explicit PlanTime(const LaunchPlan& plan, const DeviceModel& device = {});

  const ThunkCost& total() const { return sequences_.front().total; }
  // Of one run of a thunk, with the sequences that it runs.
  const ThunkCost& Of(SequenceId sequence, size_t position) const {
    return sequences_[sequence].thunks[position];
  }
  // How often a sequence runs in one run of the plan, if each branch is taken every time.
  double RunsOf(SequenceId sequence) const { return sequences_[sequence].runs; }

 private:
  class Estimator;

  struct Sequence {
    std::vector<ThunkCost> thunks;
    ThunkCost total;
    double runs = 1;
  };

  std::vector<Sequence> sequences_;
};

}  // namespace hlo::gpu
