// What can be measured of a program's kernels without a GPU. docs/kernel-report.md defines the
// figures.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "hlo/codegen/cubin.h"
#include "hlo/codegen/program.h"

namespace hlo::gpu {

// The report is for an H100.
inline constexpr int64_t kMultiprocessors = 132;

// Of one launch, as the simulator counts it in a sample of the blocks.
struct Traffic {
  static constexpr int64_t kWideBytes = 16;

  // Sectors of 32 bytes that pass between the multiprocessors and the L2 cache.
  double sectors = 0;
  double least_sectors = 0;
  // Of global memory, summed over the accesses of warps.
  double requested_sectors = 0;
  double least_requested_sectors = 0;
  double requested_bytes = 0;
  double wide_bytes = 0;  // Those in accesses of kWideBytes.
  int64_t widest_bytes = 0;
  // Of shared memory. A bank conflict costs a turn.
  double shared_turns = 0;
  double least_shared_turns = 0;

  int64_t sampled_blocks = 0;
  bool is_cut_short = false;  // Whether the sums are of only the start of each block.
};

// It points into the program.
struct KernelReport {
  std::string_view name;
  std::string_view form;  // Its most demanding op, or "loop".
  double launches = 0;    // In one run, counted as PlanTime counts them.
  double seconds = 0;     // Estimated, for all of those.

  // The rest is of its first launch.
  int64_t blocks = 0;
  int64_t threads = 0;
  KernelResources resources;
  double occupancy = 0;  // The share of a multiprocessor's warps that it can keep there.
  double waves = 0;      // Its blocks, over those that the device holds at once.
  Traffic traffic;
  std::vector<std::string_view> misses;  // The bounds that it breaks.
};

// The slowest first. It needs ptxas.
absl::StatusOr<std::vector<KernelReport>> ReportKernels(const Program& program,
                                                        const CompileOptions& options);

void PrintKernelTable(std::span<const KernelReport> reports, llvm::raw_ostream& out);
void PrintKernelJson(std::span<const KernelReport> reports, llvm::raw_ostream& out);

}  // namespace hlo::gpu
