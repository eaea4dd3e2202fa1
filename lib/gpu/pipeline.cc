#include "hlo/gpu/pipeline.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hlo/ir/module.h"

namespace hlo::gpu {
namespace {

// The other expanders decline dynamic shapes.
constexpr std::string_view kMakeStatic =
    "call-inline(may-decline=1),expand-mixed-precision,expand-batch-norm,"
    "dynamic-padder,call-inline(may-decline=1)";

// Leaves only ops that a kernel or a library implements.
constexpr std::string_view kExpand =
    "expand-rng,expand-rng-state(seed={}),expand-rng-bit-generator,"
    "expand-cholesky,expand-triangular-solve,expand-ragged-dot,"
    "expand-scan,expand-topk,expand-stochastic-convert,expand-select-and-scatter(gather=1),"
    "expand-one-hot-scatter";

// For the loops and branches that the host will run.
constexpr std::string_view kShapeControlFlow =
    "flatten-call-graph,speculate-branches,recompute-stacks,simplify";
constexpr std::string_view kMoveDots = "scan-dots";
constexpr std::string_view kRotate = "rotate-loops";

constexpr std::string_view kUseAttention = "gpu-attention";
constexpr std::string_view kLayOut = "flatten-call-graph,layout-assignment";
constexpr std::string_view kCallLibraries = "gpu-libraries";
// Library calls each ask for their own transposes, which are often the same.
constexpr std::string_view kTidy = "cse,flatten-call-graph,unwritten-stacks";
constexpr std::string_view kUseTrips = "isolate-trip-values";
constexpr std::string_view kFuse = "copy-loop-inputs,fusion(multi-output=1)";
constexpr std::string_view kBackend = "schedule,gpu-copy-insertion";

}  // namespace

std::string OptimizationPipeline(const Module& module, const CompileOptions& options,
                                 uint64_t seed) {
  const bool optimize = !module.is_scheduled();
  const std::string expand = Format(kExpand, static_cast<int64_t>(seed));
  std::vector<std::string_view> steps = {kMakeStatic, expand};
  if (optimize) steps.push_back(StandardPipeline());
  if (optimize) steps.push_back(kShapeControlFlow);
  if (optimize && options.libraries.enabled) steps.push_back(kMoveDots);
  if (optimize && options.libraries.enabled && options.libraries.use_attention &&
      options.plan_version >= 2) {
    steps.push_back(kUseAttention);
  }
  if (optimize) steps.push_back(kRotate);
  steps.push_back(kLayOut);
  if (options.libraries.enabled) steps.push_back(kCallLibraries);
  if (optimize) steps.push_back(kTidy);
  if (optimize && options.plan_version >= 2) steps.push_back(kUseTrips);
  if (optimize) steps.push_back(kFuse);
  return Join(steps, ",");
}

std::string_view BackendPipeline() { return kBackend; }

}  // namespace hlo::gpu
