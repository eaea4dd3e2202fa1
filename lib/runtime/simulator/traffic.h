// Turns the accesses of single threads into what a GPU's memory system sees of them.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "hlo/runtime/kernel_report.h"

namespace hlo::gpu {

// A load, a store or an atomic update in a kernel's code.
struct AccessSite {
  int64_t bytes = 0;
  bool reads = false;
  bool writes = false;
  bool is_shared = false;
};

// The n-th visits of one site by the threads of a warp are one request.
class TrafficMeter {
 public:
  // `array_bytes` has the size of each argument.
  TrafficMeter(std::span<const AccessSite> sites, std::span<const int64_t> array_bytes,
               int64_t threads);

  // `offset` is within the argument `array`, or within any shared array.
  void Record(int64_t site, int64_t thread, int64_t array, int64_t offset);
  void EndBlock();

  // Of a grid whose blocks are on average like those that have ended.
  Traffic Extrapolate(int64_t blocks) const;

 private:
  static constexpr int kLanes = 32;
  static constexpr int64_t kIdle = -1;

  // For each lane, an offset with the number of its array in the high bits.
  using Request = std::array<int64_t, kLanes>;

  struct ArrayCounts {
    double size = 0;
    double bytes_read = 0;  // Distinct within a block, as are the next two.
    double bytes_written = 0;
    double sectors_read = 0;
    double sectors_written = 0;  // By each request.
  };

  class BlockCache;

  void CountGlobal(const AccessSite& site, const Request& request, BlockCache& cache);
  void CountShared(const AccessSite& site, const Request& request);

  std::span<const AccessSite> sites_;
  std::vector<ArrayCounts> arrays_;
  std::vector<uint32_t> visits_;                // By thread, then site.
  std::vector<std::vector<Request>> requests_;  // By warp, then site.
  Traffic sums_;
};

}  // namespace hlo::gpu
