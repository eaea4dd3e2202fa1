// How long a loop takes as one kernel, and as launches.
#pragma once

#include <cstdint>

#include "hlo/gpu/loop_kernel.h"

namespace hlo::gpu::loops {

// Those of an H100.
inline constexpr int64_t kMultiprocessors = 132;
inline constexpr int64_t kWarp = 32;

// The threads that share a stage.
int64_t TeamThreads(const Plan& plan);
// The registers that a thread may fill with the elements of a stage.
int64_t RegisterBudget(const Plan& plan);

// What a stage takes under one mapping.
struct Effort {
  // Cycles in which a multiprocessor is busy with one block's share.
  double issue = 0;
  double cache = 0;   // Shared memory and the first-level cache.
  double memory = 0;  // All beyond.
  // Cycles from start to end if nothing else runs.
  double latency = 0;
  double code = 0;  // Instructions.
  int64_t registers = 0;

  Effort& operator+=(const Effort& other);
};
Effort EffortOf(const Plan& plan, const Stage& stage, const Mapping& mapping);
// With as many blocks as share a multiprocessor.
double CyclesOf(const Plan& plan, const Effort& effort);
double BarrierCycles(const Plan& plan);

// The elements of an access that one instruction can move.
int64_t WidthOf(const Plan& plan, const Stage& stage, const Mapping& mapping, const Access& access);

struct KernelEstimate {
  double seconds = 0;
  double known_seconds = 0;  // As in Plan.
  double code = 0;
};
KernelEstimate EstimateKernel(const Plan& plan);
// The plan is that for a grid, each of whose phases would be a launch. It needs no mappings.
double HostSeconds(const Plan& plan);

}  // namespace hlo::gpu::loops
