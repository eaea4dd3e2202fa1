#include "tools/hlo-run/platforms.h"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hlo/driver/command_line.h"
#include "hlo/driver/gpu_flags.h"
#include "hlo/driver/progress_line.h"
#include "hlo/runtime/agreement.h"
#include "hlo/runtime/run.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo {
namespace {

namespace cl = llvm::cl;

cl::opt<bool> fast_math("fast-math", cl::cat(FlagCategory()),
                        cl::desc("gpu, gpu-sim: allow code that changes floating-point results"));
cl::opt<gpu::ThreadOrder> thread_order(
    "thread-order", cl::cat(FlagCategory()), cl::desc("gpu-sim: the order of blocks and threads"),
    cl::values(clEnumValN(gpu::ThreadOrder::kForward, "forward", "From the first (default)"),
               clEnumValN(gpu::ThreadOrder::kReverse, "reverse", "From the last"),
               clEnumValN(gpu::ThreadOrder::kShuffled, "shuffled", "As --seed decides")));
cl::opt<bool> cross_check("cross-check", cl::cat(FlagCategory()),
                          cl::desc("gpu, gpu-sim: also interpret, and fail if the results differ"));
cl::opt<unsigned> repeat("repeat", cl::value_desc("n"), cl::cat(FlagCategory()),
                         cl::desc("gpu: time this many more runs, and profile each launch"));
cl::opt<bool> no_graph("no-graph", cl::cat(FlagCategory()),
                       cl::desc("gpu: launch from the host, not as one CUDA graph"));
cl::opt<bool> no_early_launch("no-early-launch", cl::cat(FlagCategory()),
                              cl::desc("gpu: start no kernel before the previous one has ended"));
cl::opt<bool> reproducible(
    "reproducible", cl::cat(FlagCategory()),
    cl::desc("gpu: do not time library algorithms, and take only those that repeat their bits"));
cl::opt<std::string> lock(
    "lock", cl::value_desc("file"), cl::cat(FlagCategory()),
    cl::desc("gpu: launch only while holding this lock, so that runs do not disturb each other"));

// Devices can take turns on one GPU if none needs to know which it is.
absl::Status CheckDevicesAreAlike(const Module& module, int64_t devices) {
  if (devices == 1) return absl::OkStatus();
  for (const Computation* computation : module.Computations()) {
    for (const Instruction* op : computation->instructions()) {
      if (!op->Is(Opcode::kReplicaId, Opcode::kPartitionId, Opcode::kRng,
                  Opcode::kRngGetAndUpdateState)) {
        continue;
      }
      return Error(op->location(),
                   "'{}' differs among the module's {} devices, which only the interpreter can run",
                   op->name(), devices);
    }
  }
  return absl::OkStatus();
}

gpu::CompileOptions CompileOptionsFromFlags(ProgressLine& line) {
  return {.fast_math = fast_math,
          .libraries = LibraryOptionsFromFlags(),
          .loop_kernels = LoopKernelsFromFlags(),
          .progress = [&line](std::string_view status) { line.Set(status); }};
}

absl::Status ReportKernels(Module& module, bool as_json, llvm::raw_ostream& out) {
  ProgressLine line("measuring");
  return gpu::PrintKernelReport(module, CompileOptionsFromFlags(line), as_json, out);
}

template <auto kRun>
absl::StatusOr<std::vector<Outcome>> CompileAndRun(Module& module,
                                                   std::span<const std::vector<Literal>> arguments,
                                                   const EvalOptions& options) {
  const int64_t devices = DeviceCount(module, options);
  HLO_RETURN_IF_ERROR(CheckDevicesAreAlike(module, devices));
  ProgressLine line("compiling");
  gpu::RunOptions run{.eval = options,
                      .compile = CompileOptionsFromFlags(line),
                      .order = thread_order,
                      .use_graph = !no_graph,
                      .early_launches = !no_early_launch,
                      .algorithms = reproducible ? gpu::AlgorithmChoice::kReproducible
                                                 : gpu::AlgorithmChoice::kFastest,
                      .timed_runs = repeat,
                      .lock_file = lock,
                      .log = &llvm::errs()};
  std::vector<Outcome> interpreted;
  if (cross_check) {  // First, since compiling rewrites the module.
    HLO_ASSIGN_OR_RETURN(interpreted, Interpret(module, arguments, options));
    run.compile.libraries.allow_tf32 = false;  // The interpreter has no TF32.
  }
  std::vector<Outcome> outcomes;
  for (const std::vector<Literal>& own : arguments) {
    HLO_ASSIGN_OR_RETURN(Literal result, kRun(module, own, run));
    if (cross_check) {
      HLO_RETURN_IF_ERROR(gpu::CheckAgreement(interpreted[outcomes.size()].result, result));
    }
    outcomes.push_back({std::move(result)});
  }
  outcomes.resize(devices, Outcome(outcomes.front()));  // One list of arguments serves them all.
  return outcomes;
}

absl::StatusOr<std::vector<Outcome>> InterpretAlone(Module& module,
                                                    std::span<const std::vector<Literal>> arguments,
                                                    const EvalOptions& options) {
  if (cross_check) {
    return Error(
        "--cross-check compares with the interpreter, so it needs --platform=gpu or gpu-sim");
  }
  return Interpret(module, arguments, options);
}

// There is no time worth reporting but a GPU's.
template <Platform kRun>
absl::StatusOr<std::vector<Outcome>> Untimed(Module& module,
                                             std::span<const std::vector<Literal>> arguments,
                                             const EvalOptions& options) {
  if (repeat > 0) return Error("--repeat times a GPU, so it needs --platform=gpu");
  return kRun(module, arguments, options);
}

}  // namespace

std::vector<NamedPlatform> Platforms() {
  return {
      {"interpreter", Untimed<InterpretAlone>},
      {"gpu-sim", Untimed<CompileAndRun<gpu::RunInSimulator>>, ReportKernels},
      {"gpu", CompileAndRun<gpu::RunOnGpu>},
  };
}

}  // namespace hlo
