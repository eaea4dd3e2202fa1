#include "hlo/runtime/run.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "hlo/codegen/cubin.h"
#include "hlo/codegen/program.h"
#include "hlo/ir/clone.h"
#include "hlo/runtime/cuda.h"
#include "hlo/runtime/kernel_report.h"
#include "hlo/transforms/pass_manager.h"
#include "lib/runtime/profile.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo::gpu {
namespace {

absl::StatusOr<Program> Compile(Module& module, const CompileOptions& options, uint64_t seed) {
  std::vector<PassInfo> passes = StandardPasses();
  passes.append_range(GpuPasses());
  const std::string text =
      Format("{},{}", OptimizationPipeline(module, options, seed), BackendPipeline());
  HLO_ASSIGN_OR_RETURN(const Pipeline pipeline, ParsePipeline(text, passes));
  PassManager manager({.passes = {.fast_math = options.fast_math}});
  HLO_RETURN_IF_ERROR(manager.Run(pipeline, module));
  return BuildProgram(module, options);
}

// Runs `work` while this process holds the lock on a file.
absl::Status WithLock(const std::string& path, absl::FunctionRef<absl::Status()> work) {
  std::error_code error;
  llvm::raw_fd_ostream file(path, error, llvm::sys::fs::OF_Append);
  if (error) return Error("cannot open '{}': {}", path, error.message());
  llvm::Expected<llvm::sys::fs::FileLocker> lock = file.lock();
  if (!lock) return Error("cannot lock '{}': {}", path, llvm::toString(lock.takeError()));
  return work();
}

absl::StatusOr<std::unique_ptr<CudaDevice>> Load(const Program& program,
                                                 const CompileOptions& compile) {
  std::string cubin;
  if (!program.plan.kernels.empty()) {
    HLO_ASSIGN_OR_RETURN(cubin, CompileToCubin(program.kernels, compile));
  }
  return OpenCudaDevice(program.plan, cubin);
}

// Changes the options so that they avoid such a call, and returns what is given up.
std::string_view Avoid(const LibraryDescriptor& call, LibraryOptions& options) {
  if (std::holds_alternative<AttentionCall>(call) && std::exchange(options.use_attention, false)) {
    return "cuDNN's attention";
  }
  const auto* dot = std::get_if<MatmulCall>(&call);
  if (dot && (dot->activation != MatmulCall::Activation::kNone || dot->is_f8()) &&
      std::exchange(options.use_special_dots, false)) {
    return "cuBLASLt's activations and f8";
  }
  options.enabled = false;
  return "libraries";
}

class GpuRun {
 public:
  GpuRun(CudaDevice& device, std::span<const Literal> arguments, const RunOptions& options)
      : device_(device), arguments_(arguments), options_(options) {}

  absl::StatusOr<Literal> Run() {
    HLO_RETURN_IF_ERROR(device_.PrepareLibraryCalls(options_.algorithms));
    HLO_RETURN_IF_ERROR(WriteConstants(device_, options_.eval));
    HLO_RETURN_IF_ERROR(WriteArguments(device_, arguments_));
    const auto launch = [this] { return Launch(); };
    HLO_RETURN_IF_ERROR(options_.lock_file.empty() ? launch()
                                                   : WithLock(options_.lock_file, launch));
    return ReadResult(device_);
  }

 private:
  absl::Status Launch() {
    HLO_RETURN_IF_ERROR(device_.ChooseAlgorithms());
    if (options_.use_graph) BuildGraph();
    HLO_RETURN_IF_ERROR(device_.Time([&] { return Start(); }).status());
    return options_.timed_runs > 0 ? Measure() : absl::OkStatus();
  }

  void BuildGraph() {
    const bool wants_early = options_.early_launches && device_.plan().sm >= kEarlyLaunchSm;
    const absl::Status first = device_.BuildGraph(wants_early);
    has_graph_ = first.ok() || (wants_early && device_.BuildGraph(/*early_launches=*/false).ok());
    if (first.ok()) return;
    Log(Format("note: running without {}: {}\n", has_graph_ ? "early launches" : "a CUDA graph",
               MessageOf(first)));
  }

  void Log(const std::string& text) const {
    if (options_.log) *options_.log << text;
  }

  absl::Status Start() {
    return has_graph_ ? device_.LaunchGraph() : RunThunks(device_, options_.host);
  }

  // A run overwrites the parameters that results alias.
  absl::Status RestoreArguments() {
    for (const Allocation& allocation : device_.plan().allocations) {
      if (allocation.kind == Allocation::Kind::kParameter && allocation.output_leaf >= 0) {
        return WriteArguments(device_, arguments_);
      }
    }
    return absl::OkStatus();
  }

  // The profile comes first, so that the results are those of a run that was timed.
  absl::Status Measure() {
    HLO_RETURN_IF_ERROR(RestoreArguments());
    HLO_ASSIGN_OR_RETURN(const std::string table, ProfileLaunches(device_, options_.host));
    std::vector<double> seconds;
    while (std::ssize(seconds) < options_.timed_runs) {
      HLO_RETURN_IF_ERROR(RestoreArguments());
      HLO_ASSIGN_OR_RETURN(seconds.emplace_back(), device_.Time([&] { return Start(); }));
    }
    Log(SummarizeRuns(std::move(seconds)) + table);
    return absl::OkStatus();
  }

  CudaDevice& device_;
  std::span<const Literal> arguments_;
  const RunOptions& options_;
  bool has_graph_ = false;
};

}  // namespace

absl::StatusOr<Literal> RunInSimulator(Module& module, std::span<const Literal> arguments,
                                       const RunOptions& options) {
  HLO_ASSIGN_OR_RETURN(const Program program, Compile(module, options.compile, options.eval.seed));
  const KernelSet& kernels = program.kernels;
  const auto source = [&](int64_t kernel) {
    return LlvmIr(kernels.kernels().subspan(kernel, 1), kernels.options());
  };
  HLO_ASSIGN_OR_RETURN(
      const std::unique_ptr<Device> device,
      OpenSimulator(
          program.plan, source,
          {.order = options.order, .seed = options.eval.seed, .limits = options.eval.limits}));
  HLO_RETURN_IF_ERROR(WriteConstants(*device, options.eval));
  HLO_RETURN_IF_ERROR(WriteArguments(*device, arguments));
  HLO_RETURN_IF_ERROR(RunThunks(*device, options.host));
  return ReadResult(*device);
}

absl::Status PrintKernelReport(Module& module, const CompileOptions& options, bool as_json,
                               llvm::raw_ostream& out) {
  HLO_ASSIGN_OR_RETURN(const Program program, Compile(module, options, 0));
  HLO_ASSIGN_OR_RETURN(const std::vector<KernelReport> reports, ReportKernels(program, options));
  (as_json ? PrintKernelJson : PrintKernelTable)(reports, out);
  return absl::OkStatus();
}

absl::StatusOr<Literal> RunOnGpu(Module& module, std::span<const Literal> arguments,
                                 const RunOptions& options) {
  HLO_ASSIGN_OR_RETURN(const GpuInfo gpu, FindGpu());
  CompileOptions compile = options.compile;
  compile.architecture = Format("sm_{}", gpu.sm);
  if (options.timed_runs > 0 && options.log) *options.log << "device: " << gpu.name << "\n";
  // Only a library can say whether it has an algorithm for a call on this GPU.
  while (true) {
    const std::unique_ptr<Module> copy = CloneModule(module);
    HLO_ASSIGN_OR_RETURN(const Program program, Compile(*copy, compile, options.eval.seed));
    HLO_ASSIGN_OR_RETURN(const std::unique_ptr<CudaDevice> device, Load(program, compile));
    absl::StatusOr<Literal> result = GpuRun(*device, arguments, options).Run();
    if (!device->refused_call()) return result;
    const std::string_view loss = Avoid(*device->refused_call(), compile.libraries);
    if (options.log) {
      *options.log << Format("note: running without {}: {}\n", loss, MessageOf(result.status()));
    }
  }
}

}  // namespace hlo::gpu
