#include "lib/runtime/profile.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace hlo::gpu {
namespace {

class Profiler final : public Device {
 public:
  explicit Profiler(CudaDevice& device) : device_(device) {}

  const LaunchPlan& plan() const override { return device_.plan(); }
  absl::Status Write(Slice destination, std::span<const std::byte> bytes) override {
    return device_.Write(destination, bytes);
  }
  absl::Status Read(Slice source, std::span<std::byte> bytes) override {
    return device_.Read(source, bytes);
  }

  absl::Status Launch(const Thunk& thunk) override {
    HLO_ASSIGN_OR_RETURN(const double seconds, device_.Time([&] { return device_.Launch(thunk); }));
    const auto [position, is_new] = positions_.try_emplace(&thunk.planned(), rows_.size());
    if (is_new) rows_.push_back({&thunk.planned()});
    rows_[position->second].seconds += seconds;
    ++rows_[position->second].launches;
    total_seconds_ += seconds;
    return absl::OkStatus();
  }

  std::string Table() {
    std::ranges::stable_sort(rows_, std::greater(), &Row::seconds);
    std::string table = "    total ms  share  launches  instruction (what runs)\n";
    for (const Row& row : rows_) {
      table += Format("{:12.3f} {:5.1f}% {:9}  {} ({})\n", row.seconds * 1e3,
                      total_seconds_ > 0 ? 100 * row.seconds / total_seconds_ : 0, row.launches,
                      row.thunk->instruction->name(), WhatRuns(*row.thunk));
    }
    return table;
  }

 private:
  struct Row {
    const Thunk* thunk = nullptr;
    double seconds = 0;
    int64_t launches = 0;
  };

  std::string WhatRuns(const Thunk& thunk) const {
    if (const auto* launch = std::get_if<KernelThunk>(&thunk.action)) {
      return "kernel " + plan().kernels[launch->kernel].name;
    }
    if (std::holds_alternative<LibraryThunk>(thunk.action)) return "library";
    return std::holds_alternative<CopyThunk>(thunk.action) ? "copy" : "memset";
  }

  CudaDevice& device_;
  absl::flat_hash_map<const Thunk*, size_t> positions_;
  std::vector<Row> rows_;
  double total_seconds_ = 0;
};

}  // namespace

std::string SummarizeRuns(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  return Format("{}: median {:.4f} ms, least {:.4f} ms, most {:.4f} ms\n",
                Count(std::ssize(seconds), "run"), seconds[seconds.size() / 2] * 1e3,
                seconds.front() * 1e3, seconds.back() * 1e3);
}

absl::StatusOr<std::string> ProfileLaunches(CudaDevice& device, const HostFunction& host) {
  Profiler profiler(device);
  HLO_RETURN_IF_ERROR(RunThunks(profiler, host));
  return profiler.Table();
}

}  // namespace hlo::gpu
