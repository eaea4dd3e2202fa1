#include "lib/runtime/simulator/traffic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"

namespace hlo::gpu {
namespace {

constexpr int64_t kSectorBytes = 32;
constexpr int64_t kBanks = 32;
constexpr int64_t kBankBytes = 4;
constexpr int kArrayShift = 48;
// An array of this size stays in a multiprocessor's cache from block to block.
constexpr double kCachedArrayBytes = 64 << 10;

using Places = absl::InlinedVector<int64_t, 32>;

// The distinct units of `unit` bytes in which the active lanes' accesses start.
Places Distinct(std::span<const int64_t> addresses, int64_t unit) {
  Places places;
  for (const int64_t address : addresses) {
    if (address >= 0) places.push_back(address / unit);
  }
  std::ranges::sort(places);
  places.erase(std::ranges::unique(places).begin(), places.end());
  return places;
}

double SectorsOf(double bytes) { return std::ceil(bytes / kSectorBytes); }

}  // namespace

// Which bytes of each sector a block has touched.
class TrafficMeter::BlockCache {
 public:
  // Accesses are aligned to their size, so none crosses a sector.
  void Touch(const AccessSite& site, int64_t address) {
    const auto mask = static_cast<uint32_t>(
        ((uint64_t{1} << std::min(site.bytes, kSectorBytes)) - 1) << address % kSectorBytes);
    Masks& masks = sectors_[address / kSectorBytes];
    if (site.reads) masks.read |= mask;
    if (site.writes) masks.written |= mask;
  }

  // The sums are whole numbers, so the order of the table does not show in them.
  void AddTo(std::span<ArrayCounts> arrays) const {
    for (const auto& [sector, masks] : sectors_) {
      ArrayCounts& array = arrays[sector * kSectorBytes >> kArrayShift];
      array.bytes_read += std::popcount(masks.read);
      array.bytes_written += std::popcount(masks.written);
      array.sectors_read += masks.read != 0 ? 1 : 0;
    }
  }

 private:
  struct Masks {
    uint32_t read = 0;
    uint32_t written = 0;
  };

  absl::flat_hash_map<int64_t, Masks> sectors_;
};

TrafficMeter::TrafficMeter(std::span<const AccessSite> sites, std::span<const int64_t> array_bytes,
                           int64_t threads)
    : sites_(sites),
      visits_(threads * sites.size()),
      requests_((threads + kLanes - 1) / kLanes * sites.size()) {
  for (const int64_t size : array_bytes) arrays_.push_back({.size = static_cast<double>(size)});
}

void TrafficMeter::Record(int64_t site, int64_t thread, int64_t array, int64_t offset) {
  std::vector<Request>& requests = requests_[(thread / kLanes * sites_.size()) + site];
  const uint32_t visit = visits_[(thread * sites_.size()) + site]++;
  if (visit == requests.size()) requests.emplace_back().fill(kIdle);
  requests[visit][thread % kLanes] = array << kArrayShift | offset;
}

void TrafficMeter::EndBlock() {
  BlockCache cache;
  for (size_t i = 0; i < requests_.size(); ++i) {
    const AccessSite& site = sites_[i % sites_.size()];
    for (const Request& request : requests_[i]) {
      site.is_shared ? CountShared(site, request) : CountGlobal(site, request, cache);
    }
    requests_[i].clear();
  }
  cache.AddTo(arrays_);
  std::ranges::fill(visits_, 0);
  ++sums_.sampled_blocks;
}

void TrafficMeter::CountGlobal(const AccessSite& site, const Request& request, BlockCache& cache) {
  const Places addresses = Distinct(request, 1);
  for (const int64_t address : addresses) cache.Touch(site, address);
  const Places sectors = Distinct(request, kSectorBytes);
  if (site.writes) {
    for (const int64_t sector : sectors) {
      ++arrays_[sector * kSectorBytes >> kArrayShift].sectors_written;
    }
  }
  const auto bytes = static_cast<double>(std::ssize(addresses) * site.bytes);
  sums_.requested_sectors += static_cast<double>(sectors.size());
  sums_.least_requested_sectors += SectorsOf(bytes);
  sums_.requested_bytes += bytes;
  sums_.wide_bytes += site.bytes >= Traffic::kWideBytes ? bytes : 0;
  sums_.widest_bytes = std::max(sums_.widest_bytes, site.bytes);
}

// The lanes are served in groups whose accesses could fill the banks once. A group takes a turn for
// each word that it needs of its busiest bank.
void TrafficMeter::CountShared(const AccessSite& site, const Request& request) {
  const int64_t group = kBanks * kBankBytes / std::max(site.bytes, kBankBytes);
  for (int64_t first = 0; first < kLanes; first += group) {
    const Places words = Distinct(std::span(request).subspan(first, group), kBankBytes);
    if (words.empty()) continue;
    std::array<int, kBanks> turns = {};
    for (const int64_t word : words) ++turns[word % kBanks];
    sums_.shared_turns += std::ranges::max(turns);
    ++sums_.least_shared_turns;
  }
}

Traffic TrafficMeter::Extrapolate(int64_t blocks) const {
  Traffic traffic = sums_;
  const double scale = static_cast<double>(blocks) / static_cast<double>(sums_.sampled_blocks);
  for (double* sum :
       {&traffic.requested_sectors, &traffic.least_requested_sectors, &traffic.requested_bytes,
        &traffic.wide_bytes, &traffic.shared_turns, &traffic.least_shared_turns}) {
    *sum = std::round(*sum * scale);
  }
  for (const ArrayCounts& array : arrays_) {
    double read = scale * array.sectors_read;
    if (array.size <= kCachedArrayBytes) {
      read = std::min(read, kMultiprocessors * SectorsOf(array.size));
    }
    traffic.sectors += std::round(read + (scale * array.sectors_written));
    traffic.least_sectors += SectorsOf(std::min(array.size, scale * array.bytes_read)) +
                             SectorsOf(std::min(array.size, scale * array.bytes_written));
  }
  return traffic;
}

}  // namespace hlo::gpu
