#include "hlo/gpu/pipeline.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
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

// A causal mask that was handed to a loop is then unused.
constexpr std::string_view kUseAttention = "gpu-attention,while-simplify,dce";
constexpr std::string_view kMakeLoopKernels = "flatten-call-graph,loop-kernels(shared-kib={})";
constexpr std::string_view kLayOut = "flatten-call-graph,layout-assignment";
constexpr std::string_view kCallLibraries =
    "gpu-libraries(sm={},plan-version={},special-dots={:d})";
// Library calls each ask for their own transposes, which are often the same.
constexpr std::string_view kTidy = "cse,flatten-call-graph,unwritten-stacks";
constexpr std::string_view kUseTrips = "isolate-trip-values";
constexpr std::string_view kFuse = "copy-loop-inputs,fusion(multi-output=1)";
constexpr std::string_view kBackend = "schedule,gpu-copy-insertion";

// The 90 of "sm_90". A name that is not valid is reported when code is generated.
int SmOf(const CompileOptions& options) {
  int sm = 0;
  return absl::SimpleAtoi(absl::StripPrefix(options.architecture, "sm_"), &sm) ? sm : 0;
}

// The most shared memory that a block can ask for.
int SharedKibOf(int sm) {
  if (sm == 90 || sm == 100 || sm == 103 || sm == 110) return 227;
  return sm == 80 || sm == 87 ? 163 : 99;
}

}  // namespace

std::string OptimizationPipeline(const Module& module, const CompileOptions& options,
                                 uint64_t seed) {
  const bool optimize = !module.is_scheduled();
  const bool has_version_2 = options.plan_version >= 2;
  const LibraryOptions& libraries = options.libraries;
  std::vector<std::string> steps;
  const auto add = [&](bool applies, std::string_view step) {
    if (applies) steps.emplace_back(step);
  };
  add(true, kMakeStatic);
  add(true, Format(kExpand, static_cast<int64_t>(seed)));
  add(optimize, StandardPipeline());
  add(optimize, kShapeControlFlow);
  add(optimize && libraries.enabled, kMoveDots);
  add(optimize && libraries.enabled && libraries.use_attention && has_version_2, kUseAttention);
  add(optimize && options.loop_kernels && has_version_2,
      Format(kMakeLoopKernels, SharedKibOf(SmOf(options))));
  add(optimize, kRotate);
  add(true, kLayOut);
  add(libraries.enabled,
      Format(kCallLibraries, SmOf(options), options.plan_version, libraries.use_special_dots));
  add(optimize, kTidy);
  add(optimize && has_version_2, kUseTrips);
  add(optimize, kFuse);
  return Join(steps, ",");
}

std::string_view BackendPipeline() { return kBackend; }

}  // namespace hlo::gpu
