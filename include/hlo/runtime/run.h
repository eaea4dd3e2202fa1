// Compiles a module and runs it, in the simulator or on a GPU.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "hlo/gpu/pipeline.h"
#include "hlo/runtime/cuda.h"
#include "hlo/runtime/simulator.h"

namespace hlo::gpu {

struct RunOptions {
  EvalOptions eval;
  CompileOptions compile;  // On a GPU, the architecture is that GPU's.
  HostFunction host;

  // Of the simulator.
  ThreadOrder order = ThreadOrder::kForward;

  // Of a GPU.
  bool use_graph = true;
  bool early_launches = true;  // In the graph, if the GPU has them.
  AlgorithmChoice algorithms = AlgorithmChoice::kFastest;
  // After the first run, this many more are timed, and then one with each launch timed by itself.
  int64_t timed_runs = 0;
  // If given, kernels run only while this file is locked. Compiling and copying go on without it.
  std::string lock_file;
  llvm::raw_ostream* log = nullptr;  // Gets the timings, and a note for what the run does without.
};

// Both may rewrite the module, which must be valid. There is an argument for each parameter.
absl::StatusOr<Literal> RunInSimulator(Module& module, std::span<const Literal> arguments,
                                       const RunOptions& options = {});
absl::StatusOr<Literal> RunOnGpu(Module& module, std::span<const Literal> arguments,
                                 const RunOptions& options = {});

// Compiles the module, which it rewrites too, and prints what ReportKernels finds.
absl::Status PrintKernelReport(Module& module, const CompileOptions& options, bool as_json,
                               llvm::raw_ostream& out);

}  // namespace hlo::gpu
