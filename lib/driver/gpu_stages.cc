#include "hlo/driver/gpu_stages.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "hlo/driver/command_line.h"
#include "hlo/driver/gpu_flags.h"
#include "hlo/driver/progress_line.h"
#include "hlo/transforms/rewriter.h"
#include "lib/driver/features.h"
#include "lib/driver/sibling.h"
#include "lib/driver/target_config.h"
#include "llvm/Support/CommandLine.h"

namespace hlo {
namespace {

namespace cl = llvm::cl;

struct StageFlags {
  cl::cat category{FlagCategory()};
  cl::opt<std::string> platform{"platform", cl::value_desc("gpu"), category,
                                cl::desc("Compile for NVIDIA GPUs, after any other passes")};
  cl::opt<std::string> architecture{"arch", cl::value_desc("sm_NN"), category,
                                    cl::desc("The GPU to compile for (default: sm_90)")};
  cl::opt<std::string> target_config{"xla_gpu_target_config_filename", cl::value_desc("file"),
                                     category,
                                     cl::desc("Take --arch from XLA's description of a GPU")};
  cl::opt<bool> line_info{"line-info", category,
                          cl::desc("Give the PTX .loc lines that point into the input")};
  cl::opt<unsigned> threads{"threads", cl::value_desc("n"), category,
                            cl::desc("Compile kernels on this many threads (default: all cores)")};
  cl::opt<int> plan_version{"plan-version", cl::value_desc("n"), category,
                            cl::init(gpu::kLaunchPlanVersion),
                            cl::desc("The newest version of the launch plan that the host reads")};
};

// The first call registers them. They are not globals, since hlo-run has a --platform of its own.
StageFlags& Flags() {
  static StageFlags flags;
  return flags;
}

struct ArtifactStage {
  std::string_view name;
  std::string_view summary;
  gpu::Artifact artifact;
};

constexpr ArtifactStage kArtifactStages[] = {
    {"buffer-assignment", "Where each array lies in GPU memory", gpu::Artifact::kBuffers},
    {"thunks", "The launch plan, as JSON", gpu::Artifact::kThunks},
    {"llvm", "The kernels as LLVM IR", gpu::Artifact::kLlvm},
    {"llvm-before-optimizations", "The same as llvm", gpu::Artifact::kLlvm},
    {"llvm-after-optimizations", "The LLVM IR that becomes PTX, with libdevice inlined",
     gpu::Artifact::kLinkedLlvm},
    {"ptx", "The kernels as PTX", gpu::Artifact::kPtx},
    {"cubin", "The kernels as machine code for --arch", gpu::Artifact::kCubin},
};

gpu::CompileOptions OptionsFromFlags(const StageContext& context) {
  const StageFlags& flags = Flags();
  gpu::CompileOptions options{.fast_math = context.pass_options.fast_math,
                              .libraries = LibraryOptionsFromFlags(),
                              .loop_kernels = LoopKernelsFromFlags(),
                              .line_info = flags.line_info ? &context.source : nullptr,
                              .threads = static_cast<int>(std::min<unsigned>(flags.threads, 1024)),
                              .plan_version = flags.plan_version};
  if (flags.architecture.getNumOccurrences() > 0 || !flags.target_config.empty()) {
    options.architecture = flags.architecture;
  }
  return options;
}

absl::Status Optimize(const StageContext& context) {
  return context.run_passes(gpu::OptimizationPipeline(context.module, OptionsFromFlags(context)));
}

absl::Status RunBothPipelines(const StageContext& context) {
  HLO_RETURN_IF_ERROR(Optimize(context));
  return context.run_passes(gpu::BackendPipeline());
}

// Runs `before` ahead of what the configuration does already.
void Prepend(OptConfig& config, const std::function<absl::Status(const Stage&)>& before) {
  config.prepare = [before, rest = std::move(config.prepare)](const Stage& stage) {
    HLO_RETURN_IF_ERROR(before(stage));
    return rest ? rest(stage) : absl::OkStatus();
  };
}

absl::Status CheckPlatform(const Stage& stage) {
  const std::string& platform = Flags().platform;
  if (platform.empty()) return absl::OkStatus();
  // XLA's hlo-opt also calls it CUDA.
  if (platform != "gpu" && platform != "CUDA") {
    return Error("unknown platform '{}'; the only one is gpu", platform);
  }
  if (stage.name != kAnalysisStage) return absl::OkStatus();
  return Error(
      "--print-analysis does not compile for a platform; give it the output of "
      "--stage=hlo-backend");
}

bool NeedsCode(const Stage& stage) {
  return std::ranges::contains(kArtifactStages, stage.name, &ArtifactStage::name);
}

// The code generator knows which architectures there are. Earlier stages only need the number.
absl::Status CheckArchitecture(const Stage& stage) {
  llvm::StringRef name = Flags().architecture;
  if (Flags().architecture.getNumOccurrences() == 0 || NeedsCode(stage)) return absl::OkStatus();
  if (unsigned sm = 0; name.consume_front("sm_") && !name.getAsInteger(10, sm))
    return absl::OkStatus();
  return Error("--arch is '{}', but must be a name such as sm_90", Flags().architecture.getValue());
}

absl::Status CheckPlanVersion(const Stage&) {
  const int version = Flags().plan_version;
  if (version >= 1 && version <= gpu::kLaunchPlanVersion) return absl::OkStatus();
  return Error("--plan-version is {}, but must be from 1 to {}", version, gpu::kLaunchPlanVersion);
}

absl::Status ApplyTargetConfig(const Stage&) {
  StageFlags& flags = Flags();
  if (flags.target_config.empty()) return absl::OkStatus();
  HLO_ASSIGN_OR_RETURN(const std::string found, ArchitectureOfTargetConfig(flags.target_config));
  if (flags.architecture.getNumOccurrences() == 0) {
    flags.architecture = found;
  }
  if (flags.architecture == found) return absl::OkStatus();
  return Error("--arch is {}, but '{}' describes {}", flags.architecture.getValue(),
               flags.target_config.getValue(), found);
}

}  // namespace

void AddGpuStages(OptConfig& config, ArtifactWriter* write) {
  Flags();
  config.passes.append_range(gpu::GpuPasses());
  const std::vector<Stage> standard = StandardStages();
  for (Stage& stage : config.stages) {
    if (!std::ranges::contains(standard, stage.name, &Stage::name)) continue;
    if (stage.name == "hlo") stage.summary = "HLO text; with --platform=gpu, optimized and fused";
    stage.run = [write = stage.run](const StageContext& context) {
      if (!Flags().platform.empty()) HLO_RETURN_IF_ERROR(Optimize(context));
      return write(context);
    };
  }
  config.stages.push_back({.name = "hlo-backend",
                           .summary = "HLO text for a GPU, scheduled and with its copies",
                           .run =
                               [](const StageContext& context) {
                                 HLO_RETURN_IF_ERROR(RunBothPipelines(context));
                                 return context.write_module();
                               },
                           .writes_module = true});
  for (const ArtifactStage& stage : kArtifactStages) {
    const auto run = [write, artifact = stage.artifact](const StageContext& context) {
      HLO_RETURN_IF_ERROR(RunBothPipelines(context));
      ProgressLine line("compiling");
      gpu::CompileOptions options = OptionsFromFlags(context);
      options.progress = [&](std::string_view status) { line.Set(status); };
      return write(artifact, context.module, options, context.out);
    };
    config.stages.push_back(
        {stage.name, stage.summary, run, stage.artifact == gpu::Artifact::kCubin});
  }
  Prepend(config, ApplyTargetConfig);
  Prepend(config, CheckArchitecture);
  Prepend(config, CheckPlanVersion);
  Prepend(config, CheckPlatform);
}

void AddGpuStages(OptConfig& config, const char* sibling, char** argv) {
  AddGpuStages(config, nullptr);
  Prepend(config, [sibling, argv](const Stage& stage) {
    return NeedsCode(stage) ? Become(sibling, argv, "this stage needs the code generator")
                            : absl::OkStatus();
  });
}

}  // namespace hlo
