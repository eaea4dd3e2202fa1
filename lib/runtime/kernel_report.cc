#include "hlo/runtime/kernel_report.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <string_view>
#include <variant>
#include <vector>

#include "hlo/gpu/plan_time.h"
#include "lib/runtime/simulator/sampler.h"
#include "llvm/Support/MathExtras.h"

namespace hlo::gpu {
namespace {

// What one multiprocessor of sm_90 holds, and the units in which it hands that out.
constexpr int64_t kWarpSize = 32;
constexpr int64_t kMaxWarps = 64;
constexpr int64_t kMaxBlocks = 32;
constexpr int64_t kQuarters = 4;
constexpr int64_t kRegistersPerQuarter = 16384;
constexpr int64_t kRegisterUnit = 256;
constexpr int64_t kSharedBytes = 228 << 10;
constexpr int64_t kReservedSharedBytes = 1 << 10;  // For each block.
constexpr int64_t kSharedUnit = 128;

constexpr double kMaxSectorRatio = 1.25;
// Below a megabyte, the launch takes longer than the traffic does.
constexpr double kLeastBoundedSectors = (1 << 20) / 32.0;

int64_t ResidentBlocks(int64_t threads, int64_t registers, int64_t shared_bytes) {
  const int64_t warp_registers =
      llvm::alignTo(std::max<int64_t>(registers, 1) * kWarpSize, kRegisterUnit);
  const int64_t warps = std::min(kMaxWarps, kQuarters * (kRegistersPerQuarter / warp_registers));
  const int64_t block_bytes = llvm::alignTo(shared_bytes + kReservedSharedBytes, kSharedUnit);
  return std::clamp<int64_t>(std::min(warps * kWarpSize / threads, kSharedBytes / block_bytes), 1,
                             kMaxBlocks);
}

std::string_view FormOf(const Instruction& instruction) {
  const auto has = [&](const auto& test) {
    return instruction.Is(Opcode::kFusion)
               ? std::ranges::any_of(instruction.callee()->instructions(), test)
               : test(&instruction);
  };
  using enum Opcode;
  for (const Opcode opcode : {kWhile, kSort, kScatter, kFft, kConvolution, kDot, kGather,
                              kSelectAndScatter, kReduceWindow, kReduce}) {
    if (has([&](const Instruction* op) { return op->Is(opcode); })) return ToString(opcode);
  }
  return has([](const Instruction* op) { return TransposesMemory(*op); }) ? "transpose" : "loop";
}

// Whether more threads would halve its time.
bool IsStarved(const KernelReport& report, const Cost& work) {
  const DeviceModel device;
  const auto seconds = [&](double threads) {
    return device.launch_seconds + device.Seconds(work.bytes, work.flops, threads);
  };
  return seconds(static_cast<double>(report.blocks * report.threads)) >
         2 * seconds(std::numeric_limits<double>::infinity());
}

std::vector<std::string_view> MissesOf(const KernelReport& report, const Cost& work) {
  const Traffic& traffic = report.traffic;
  const bool streams =
      (report.form == "loop" || report.form == "reduce" || report.form == "transpose") &&
      traffic.least_sectors >= kLeastBoundedSectors;
  std::vector<std::string_view> misses;
  if (report.resources.spill_bytes > 0) misses.emplace_back("spills");
  if (report.form != "while" && IsStarved(report, work)) misses.emplace_back("threads");
  if (streams && traffic.sectors > kMaxSectorRatio * traffic.least_sectors) {
    misses.emplace_back("sectors");
  }
  if (streams && traffic.widest_bytes < Traffic::kWideBytes) misses.emplace_back("width");
  if (traffic.shared_turns > traffic.least_shared_turns) misses.emplace_back("conflicts");
  return misses;
}

class Reporter {
 public:
  Reporter(const Program& program, const Progress& progress)
      : program_(program), progress_(progress), time_(program.plan) {}

  absl::StatusOr<std::vector<KernelReport>> Run(std::span<const KernelResources> resources) {
    const LaunchPlan& plan = program_.plan;
    std::vector<KernelReport> reports(plan.kernels.size());
    for (SequenceId id = 0; id < std::ssize(plan.sequences); ++id) {
      for (size_t position = 0; position < plan.sequences[id].size(); ++position) {
        const Thunk& thunk = plan.sequences[id][position];
        const auto* launch = std::get_if<KernelThunk>(&thunk.action);
        if (!launch) continue;
        const ThunkCost& cost = time_.Of(id, position);
        KernelReport& report = reports[launch->kernel];
        if (report.name.empty()) {
          report.form = FormOf(*thunk.instruction);
          report.resources = resources[launch->kernel];
          HLO_RETURN_IF_ERROR(Measure(*launch, report));
          report.misses = MissesOf(report, cost.work);
        }
        report.launches += time_.RunsOf(id);
        report.seconds += time_.RunsOf(id) * cost.seconds;
      }
    }
    std::erase_if(reports, [](const KernelReport& report) { return report.name.empty(); });
    std::ranges::stable_sort(reports, std::greater(), &KernelReport::seconds);
    return reports;
  }

 private:
  absl::Status Measure(const KernelThunk& launch, KernelReport& report) {
    const KernelInfo& kernel = program_.plan.kernels[launch.kernel];
    if (progress_) {
      progress_(Format("sampling kernel {} of {}", ++measured_, program_.plan.kernels.size()));
    }
    report.name = kernel.name;
    report.blocks = launch.blocks;
    report.threads = kernel.threads;
    const int64_t resident = ResidentBlocks(kernel.threads, report.resources.registers,
                                            kernel.shared_bytes + kernel.dynamic_shared_bytes);
    report.occupancy = static_cast<double>(resident * kernel.threads) / (kMaxWarps * kWarpSize);
    report.waves =
        static_cast<double>(launch.blocks) / static_cast<double>(resident * kMultiprocessors);
    const KernelSet& kernels = program_.kernels;
    const absl::StatusOr<Traffic> traffic = sampler_.Measure(
        LlvmIr(kernels.kernels().subspan(launch.kernel, 1), kernels.options()), kernel, launch);
    if (!traffic.ok()) return Error("in kernel '{}', {}", kernel.name, MessageOf(traffic.status()));
    report.traffic = *traffic;
    return absl::OkStatus();
  }

  const Program& program_;
  const Progress& progress_;
  PlanTime time_;
  Sampler sampler_;
  int64_t measured_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<KernelReport>> ReportKernels(const Program& program,
                                                        const CompileOptions& options) {
  HLO_ASSIGN_OR_RETURN(const std::vector<KernelResources> resources,
                       ResourcesOf(program.kernels, options));
  auto reports = Reporter(program, options.progress).Run(resources);
  if (options.progress) options.progress({});
  return reports;
}

}  // namespace hlo::gpu
