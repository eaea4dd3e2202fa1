// Records a plan as a CUDA graph, so that the host waits for no predicate.
#pragma once

#include <functional>

#include "hlo/gpu/launch_plan.h"
#include "lib/runtime/cuda/driver.h"

namespace hlo::gpu {

struct GraphContext {
  const LaunchPlan* plan = nullptr;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  // Puts a kernel, library, copy or memset thunk on `stream`, where it is captured. It is told
  // whether the graph's last node is a kernel.
  std::function<absl::Status(const Thunk&, bool follows_kernel)> launch;
  std::function<CUdeviceptr(Slice)> address_of;
};

struct PlanGraph {
  Owned<CUmodule, UnloadModule> steering;  // The kernels that set conditions.
  Owned<CUdeviceptr, FreeMemory> counters;
  Owned<CUgraph, DestroyGraph> graph;
  Owned<CUgraphExec, DestroyExecutableGraph> executable;
};

absl::StatusOr<PlanGraph> RecordGraph(const GraphContext& context);

}  // namespace hlo::gpu
