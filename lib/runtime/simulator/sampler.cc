#include "lib/runtime/simulator/sampler.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <numbers>
#include <numeric>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "lib/runtime/simulator/probes.h"
#include "lib/runtime/simulator/traffic.h"

namespace hlo::gpu {
namespace {

constexpr int64_t kMaxSampledBlocks = 64;
// A step is an access or a trip of one thread. No block starts after this many.
constexpr int64_t kMaxSteps = 1 << 19;
// Over the threads of a block. Its loops then end early.
constexpr int64_t kMaxTrips = 1 << 18;

struct Unmap {
  void operator()(std::byte* pages) const { munmap(pages, size); }
  size_t size = 0;
};

// One launch of a kernel, on arrays of which only the pages that it touches take any memory.
class Sample final : public Probe {
 public:
  Sample(Machine& machine, int64_t threads) : machine_(machine), trips_(threads) {}

  absl::Status Bind(const KernelThunk& launch) {
    for (const KernelThunk::Argument& argument : launch.arguments) {
      const auto* integer = std::get_if<Progression>(&argument);
      machine_.registers().integers[arrays_.size()] = integer ? integer->first : 0;
      const auto* slice = std::get_if<Slice>(&argument);
      HLO_RETURN_IF_ERROR(AddArray(slice ? slice->size : 0));
    }
    return absl::OkStatus();
  }

  Traffic Run(const HostKernel& kernel, std::vector<AccessSite> sites, int64_t blocks) {
    sites_ = std::move(sites);
    std::vector<int64_t> sizes;
    sizes.reserve(arrays_.size());
    for (const GlobalArray& array : arrays_) sizes.push_back(array.size);
    TrafficMeter meter(sites_, sizes, std::ssize(trips_));
    meter_ = &meter;
    // Steps of the golden ratio spread any number of blocks evenly over the grid.
    auto stride = static_cast<int64_t>(static_cast<double>(blocks) / std::numbers::phi);
    while (std::gcd(stride, blocks) != 1) ++stride;
    for (int64_t i = 0; i < std::min(blocks, kMaxSampledBlocks) && steps_ < kMaxSteps; ++i) {
      block_ = ((blocks / 2) + (i * stride)) % blocks;
      std::ranges::fill(trips_, 0);
      // A block that runs alone, on zeros and with shortened loops, may fault through no bug.
      is_cut_short_ |= machine_.Launch(kernel, arrays_, 1, std::ssize(trips_)).has_value();
      meter.EndBlock();
    }
    Traffic traffic = meter.Extrapolate(blocks);
    traffic.is_cut_short = is_cut_short_;
    return traffic;
  }

  uint32_t BlockId() override { return block_; }

  void OnAccess(uint32_t number, uint64_t pointer) override {
    const AccessSite& site = sites_[number];
    ++steps_;
    const int64_t array = Machine::ArrayOf(pointer);
    const auto offset = static_cast<int64_t>(pointer - Machine::PointerTo(array));
    if (array < 0 || offset < 0) return;  // A constant table, or a fault.
    if (!site.is_shared) {
      if (array >= std::ssize(arrays_) || offset + site.bytes > arrays_[array].size) return;
      std::memset(arrays_[array].written + offset, 1, site.bytes);
    }
    meter_->Record(number, machine_.registers().thread, site.is_shared ? 0 : array, offset);
  }

  // Each thread has its own share, so that all of them leave a loop after the same trip.
  bool MayRepeat() override {
    ++steps_;
    const bool may_repeat = ++trips_[machine_.registers().thread] * std::ssize(trips_) <= kMaxTrips;
    is_cut_short_ |= !may_repeat;
    return may_repeat;
  }

 private:
  absl::Status AddArray(int64_t size) {
    const size_t mapped = (2 * static_cast<size_t>(size)) + 1;
    void* pages = mmap(nullptr, mapped, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) {
      return Error("the host has no addresses for an array of {}", Count(size, "byte"));
    }
    std::byte* data = pages_.emplace_back(static_cast<std::byte*>(pages), Unmap{mapped}).get();
    arrays_.push_back({data, reinterpret_cast<uint8_t*>(data + size), size});
    return absl::OkStatus();
  }

  Machine& machine_;
  std::vector<std::unique_ptr<std::byte, Unmap>> pages_;
  std::vector<GlobalArray> arrays_;
  std::vector<AccessSite> sites_;
  TrafficMeter* meter_ = nullptr;
  uint32_t block_ = 0;
  std::vector<int64_t> trips_;  // By thread.
  int64_t steps_ = 0;
  bool is_cut_short_ = false;
};

}  // namespace

absl::StatusOr<Traffic> Sampler::Measure(const std::string& ir, const KernelInfo& kernel,
                                         const KernelThunk& launch) {
  Sample sample(machine_, kernel.threads);
  HLO_RETURN_IF_ERROR(sample.Bind(launch));
  std::vector<AccessSite> sites;
  const auto instrument = [&](llvm::Function& function) { sites = InsertProbe(function, sample); };
  HLO_ASSIGN_OR_RETURN(HostKernel code, jit_.Compile(ir, kernel.name, machine_, instrument));
  SetLaunchOptions(code, kernel.dynamic_shared_bytes, /*is_cooperative=*/false);  // One block runs.
  return sample.Run(code, std::move(sites), launch.blocks);
}

}  // namespace hlo::gpu
