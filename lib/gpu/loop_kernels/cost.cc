#include "lib/gpu/loop_kernels/cost.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <ranges>

#include "hlo/analysis/kernel_cost.h"
#include "lib/gpu/loop_kernels/steps.h"

namespace hlo::gpu::loops {
namespace {

constexpr double kCyclesPerSecond = 1.7e9;
constexpr double kSchedulers = 4;
constexpr int64_t kLineBytes = 128;
constexpr int64_t kVectorBytes = 16;
// What a multiprocessor holds, if each thread may have 64 registers.
constexpr int64_t kResidentThreads = 1024;
constexpr int64_t kResidentBlocks = 32;
constexpr int64_t kResidentSharedBytes = 228 << 10;

// A level of the memory hierarchy, as one multiprocessor sees it.
struct Level {
  double latency = 0;
  double cycles_per_byte = 0;
};

Level LevelOf(const Plan& plan, const Placement& placement) {
  if (placement.memory == Memory::kShared) return {30, 0};
  if (placement.memory == Memory::kInput && placement.bytes <= 32 << 10) return {40, 0};
  const int64_t bytes = plan.form.team == Team::kGrid ? std::max(placement.bytes, plan.memory_bytes)
                                                      : placement.bytes;
  return bytes <= 24 << 20 ? Level{300, 1.0 / 24} : Level{700, 1.0 / 11};
}

double Real(int64_t number) { return static_cast<double>(number); }
double Rounds(double work, int64_t workers) { return std::ceil(work / Real(workers)); }

int64_t ResidentBlocks(const Plan& plan) {
  if (plan.form.team == Team::kGrid) return 1;
  const int64_t room = std::min({kResidentBlocks, kResidentThreads / plan.form.threads,
                                 kResidentSharedBytes / (plan.memory_bytes + 1024)});
  return std::max<int64_t>(std::min(room, (plan.blocks - 1) / kMultiprocessors + 1), 1);
}

// The stride from one term to the next, or 0.
int64_t TermStride(const Stage& stage, const Access& access) {
  for (size_t i = stage.terms.size(); i-- > 0;) {
    if (const int64_t stride = access.strides[stage.sizes.size() + i]) return stride;
  }
  return 0;
}

// The passes through the cache that one instruction of a warp takes.
double Wavefronts(const Stage& stage, const Mapping& mapping, const Access& access, int64_t width,
                  bool is_shared) {
  int64_t lanes_left = kWarp, distinct = 1, lines = 1, conflicts = 1;
  int64_t span = width * access.element_bytes;
  const auto spread = [&](int64_t count, int64_t elements) {
    count = std::min(count, lanes_left);
    lanes_left = std::max<int64_t>(lanes_left / count, 1);
    const int64_t bytes = std::min<int64_t>(elements, 1 << 30) * access.element_bytes;
    if (bytes == 0 || count == 1) return;
    distinct *= count;
    conflicts = std::max(conflicts, count * std::gcd(bytes, kLineBytes) / kLineBytes);
    if (bytes < kLineBytes) span = std::max(span, bytes * count);
    if (bytes >= kLineBytes) lines *= count;
  };
  const int64_t term_step = TermStride(stage, access) * mapping.unroll;
  spread(mapping.lanes, term_step);
  for (const int64_t i : mapping.order) {
    spread(stage.sizes[i] / mapping.tile[i], access.strides[i] * mapping.tile[i]);
  }
  spread(mapping.groups, term_step * mapping.lanes);
  const int64_t bytes = width * access.element_bytes;
  const double least = std::max(Rounds(Real(distinct * bytes), kLineBytes), Real(bytes) / 8);
  return std::max(least,
                  is_shared ? Real(conflicts) : Real(lines) * Rounds(Real(span), kLineBytes));
}

// The distinct elements of an access in a box of these sizes.
double Footprint(const Stage& stage, const Access& access, const Sizes& sizes, double terms) {
  double elements = TermStride(stage, access) == 0 ? 1 : terms;
  for (size_t i = 0; i < sizes.size(); ++i) elements *= access.strides[i] == 0 ? 1 : Real(sizes[i]);
  return elements;
}

// The instructions, and their passes through the cache, of one warp for a step or for a work item.
struct Counts {
  double instructions = 0;
  double wavefronts = 0;
  double latency = 0;
};

double BytesOf(const Plan& plan, const Stage& stage, const Access& access) {
  const double elements = Footprint(stage, access, stage.sizes, Real(Product(stage.terms)));
  return std::min(elements * Real(access.element_bytes), Real(plan.placements[access.place].bytes));
}

bool UsesTensorCores(const Array& array) {
  if (!array.Is(Opcode::kDot, Opcode::kConvolution)) return false;
  const Instruction& op = *array.instruction;
  const List<Precision> precisions = op.Is(Opcode::kDot)
                                         ? op.attrs<DotAttrs>().operand_precision
                                         : op.attrs<ConvolutionAttrs>().operand_precision;
  return !precisions.contains(Precision::kHighest) || op.element_type() != ElementType::kF32;
}

double HostSeconds(const Plan& plan, const Stage& stage, const DeviceModel& device) {
  double bytes = 0;
  for (const Access& access : stage.accesses) bytes += BytesOf(plan, stage, access);
  const bool uses_tensor_cores = std::ranges::any_of(
      stage.arrays, [&](ArrayId id) { return UsesTensorCores(plan.graph[id]); });
  const double flops = Real(Product(stage.sizes)) * Real(Product(stage.terms)) * stage.operations *
                       device.instructions_per_flop;
  return std::max(
      bytes / device.bytes_per_second,
      flops / (uses_tensor_cores ? device.tensor_flops_per_second / 2 : device.flops_per_second));
}

}  // namespace

int64_t TeamThreads(const Plan& plan) {
  if (plan.form.team == Team::kThread) return 1;
  return plan.form.threads * (plan.form.team == Team::kGrid ? plan.blocks : 1);
}

int64_t RegisterBudget(const Plan& plan) {
  return ResidentBlocks(plan) * plan.form.threads > kResidentThreads / 2 ? 36 : 80;
}

int64_t WidthOf(const Plan& plan, const Stage& stage, const Mapping& mapping,
                const Access& access) {
  if (plan.placements[access.place].memory == Memory::kRegisters) return 1;
  int64_t run = TermStride(stage, access) == 1 ? mapping.unroll : 1;
  for (size_t i = 0; i < stage.sizes.size(); ++i) {
    if (access.strides[i] == 1) run = std::max(run, mapping.tile[i]);
  }
  int64_t width = std::gcd(run, kVectorBytes / access.element_bytes);
  for (const int64_t stride : access.strides) width = stride > 1 ? std::gcd(width, stride) : width;
  return width;
}

Effort& Effort::operator+=(const Effort& other) {
  issue += other.issue;
  cache += other.cache;
  memory += other.memory;
  latency += other.latency;
  code += other.code;
  return *this;
}

Effort EffortOf(const Plan& plan, const Stage& stage, const Mapping& mapping) {
  const double tile = Real(Product(mapping.tile));
  const double points = tile * Real(mapping.unroll);
  const double shares = Real(mapping.lanes * mapping.groups);
  const double items = Real(Product(stage.sizes)) / tile * shares;
  const double steps = std::ceil(Real(Product(stage.terms)) / Real(mapping.unroll) / shares);
  const bool is_grid = plan.form.team == Team::kGrid;
  const bool has_loop = steps > 1 || (stage.is_private && items > 1);
  const double shuffles = std::log2(Real(mapping.lanes));
  // Of the block, or of the part of a grid, that one multiprocessor runs.
  const double block_warps = Real(plan.form.threads / kWarp);
  double warps = stage.is_private ? block_warps * items : Rounds(items, kWarp);
  if (is_grid && !stage.is_private) {
    warps = std::max(warps / Real(plan.blocks), std::min(warps, block_warps));
  }

  Effort effort;
  Counts step = {points * stage.operations + (has_loop ? 4 : 0)};
  Counts item = {stage.is_private && items == 1 ? 0 : 6 + 3 * Real(std::ssize(stage.sizes))};
  item.instructions += tile * shuffles * (stage.operations + 2);
  item.latency = shuffles * 30;
  double registers = 0;
  for (const Access& access : stage.accesses) {
    const Placement& placement = plan.placements[access.place];
    const double elements = Footprint(stage, access, mapping.tile, Real(mapping.unroll));
    Counts& counts = access.is_write ? item : step;
    if (placement.memory == Memory::kRegisters) {  // An unknown index takes a chain of selects.
      if (access.is_indirect || has_loop)
        counts.instructions += elements * 2 * Real(placement.size() - 1);
      continue;
    }
    const int64_t width = WidthOf(plan, stage, mapping, access);
    const double instructions = elements / Real(width);
    const Level level = LevelOf(plan, placement);
    const bool is_per_thread = plan.form.team == Team::kThread && level.cycles_per_byte > 0;
    counts.instructions += instructions + 1;
    counts.wavefronts +=
        instructions * (stage.is_private ? (is_per_thread ? 4 : 1)
                                         : Wavefronts(stage, mapping, access, width,
                                                      placement.memory == Memory::kShared));
    if (!access.is_write) counts.latency = std::max(counts.latency, level.latency);
    const double copies = is_per_thread ? Real(plan.form.threads)
                          : is_grid     ? 1 / Real(plan.blocks)
                                        : 1;
    effort.memory += BytesOf(plan, stage, access) * level.cycles_per_byte * copies;
    // Loads from shared memory are quick enough to be issued just before their use.
    registers += elements * std::max(Real(access.element_bytes) / 4, 1.0) *
                 (access.is_write || placement.memory != Memory::kShared ? 1 : 0.5);
  }
  const double instructions = steps * step.instructions + item.instructions;
  effort.issue = warps * instructions / kSchedulers;
  effort.cache = warps * (steps * step.wavefronts + item.wavefronts);
  // An instruction waits four cycles for the last, unless other elements give it company.
  const double rounds = stage.is_private ? items : Rounds(items, TeamThreads(plan));
  effort.latency =
      rounds * (instructions * std::max(4 / tile, 1.5) + steps * step.latency + item.latency);
  effort.code = step.instructions + item.instructions;
  effort.registers = static_cast<int64_t>(registers);
  return effort;
}

double CyclesOf(const Plan& plan, const Effort& effort) {
  const double blocks = Real(ResidentBlocks(plan));
  const double bounds[] = {blocks * effort.issue, blocks * effort.cache, blocks * effort.memory,
                           effort.latency};
  // They overlap, but never perfectly.
  return 0.75 * std::ranges::max(bounds) + 0.25 * std::ranges::fold_left(bounds, 0.0, std::plus());
}

double BarrierCycles(const Plan& plan) {
  const DeviceModel device;
  return kCyclesPerSecond *
         (plan.form.team == Team::kGrid ? device.grid_barrier_seconds : device.barrier_seconds);
}

KernelEstimate EstimateKernel(const Plan& plan) {
  KernelEstimate estimate;
  double cycles = 0, known_cycles = 0;
  for (size_t segment = 0; segment < plan.phases.size(); ++segment) {
    for (const Phase& phase : plan.phases[segment]) {
      Effort effort = {.latency = phase.ends_in_barrier ? BarrierCycles(plan) : 0};
      for (const Stage& stage : phase.stages) effort += EffortOf(plan, stage, stage.mapping);
      cycles += plan.graph.segments[segment].runs * CyclesOf(plan, effort);
      known_cycles += plan.graph.segments[segment].known_runs * CyclesOf(plan, effort);
      estimate.code += effort.code;
    }
  }
  // The blocks of the last wave have their multiprocessors more to themselves.
  const double waves =
      std::max(Rounds(Real(plan.blocks), kMultiprocessors) / Real(ResidentBlocks(plan)), 1.0);
  const double seconds_per_cycle = (waves + std::ceil(waves)) / 2 / kCyclesPerSecond;
  estimate.seconds = DeviceModel().launch_seconds + cycles * seconds_per_cycle;
  estimate.known_seconds = known_cycles * seconds_per_cycle;
  return estimate;
}

double HostSeconds(const Plan& plan) {
  const DeviceModel device;
  double seconds = 0;
  for (size_t number = 0; number < plan.phases.size(); ++number) {
    const Segment& segment = plan.graph.segments[number];
    double launches = 0, work = 0;
    for (const Phase& phase : plan.phases[number]) {
      launches += std::ranges::all_of(phase.stages, &Stage::is_private) ? 0 : 1;
      for (const Stage& stage : phase.stages) work += HostSeconds(plan, stage, device);
    }
    if (!segment.moves.empty()) launches = std::max(launches, 1.0);
    seconds += segment.runs * (launches * device.launch_seconds + work);
  }
  return seconds;
}

}  // namespace hlo::gpu::loops
