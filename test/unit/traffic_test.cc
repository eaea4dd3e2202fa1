#include "lib/runtime/simulator/traffic.h"

#include <cstdint>
#include <initializer_list>

#include "gtest/gtest.h"

namespace hlo::gpu {
namespace {

constexpr int64_t kArrayBytes[] = {1 << 30};

// One warp visits the site once for each of `starts`, with its lanes `stride` bytes apart.
Traffic Measure(const AccessSite& site, int64_t stride, std::initializer_list<int64_t> starts = {0},
                int64_t blocks = 1) {
  TrafficMeter meter({&site, 1}, kArrayBytes, 32);
  for (int64_t lane = 0; lane < 32; ++lane) {
    for (const int64_t start : starts) meter.Record(0, lane, 0, start + (lane * stride));
  }
  meter.EndBlock();
  return meter.Extrapolate(blocks);
}

TEST(Traffic, CountsSectors) {
  const AccessSite load = {.bytes = 4, .reads = true};
  EXPECT_EQ(Measure(load, 4).sectors, 4);
  EXPECT_EQ(Measure(load, 4, {4}).sectors, 5);
  EXPECT_EQ(Measure(load, 0).sectors, 1);
  EXPECT_EQ(Measure(load, 64).sectors, 32);
  EXPECT_EQ(Measure(load, 64).least_sectors, 4);
  EXPECT_EQ(Measure(load, 4, {0}, 1000).sectors, 4000);
}

TEST(Traffic, CachesReadsButNotWrites) {
  const Traffic read = Measure({.bytes = 4, .reads = true}, 8, {0, 4});
  EXPECT_EQ(read.sectors, 8);
  EXPECT_EQ(read.requested_sectors, 16);
  EXPECT_EQ(read.least_requested_sectors, 8);
  const Traffic written = Measure({.bytes = 4, .writes = true}, 8, {0, 4});
  EXPECT_EQ(written.sectors, 16);
  EXPECT_EQ(written.least_sectors, 8);
}

TEST(Traffic, CountsBankConflicts) {
  const auto ratio = [](int64_t bytes, int64_t stride) {
    const Traffic traffic = Measure({.bytes = bytes, .reads = true, .is_shared = true}, stride);
    return traffic.shared_turns / traffic.least_shared_turns;
  };
  EXPECT_EQ(ratio(4, 4), 1);
  EXPECT_EQ(ratio(4, 0), 1);  // A broadcast.
  EXPECT_EQ(ratio(1, 1), 1);  // So are the bytes of one word.
  EXPECT_EQ(ratio(4, 8), 2);
  EXPECT_EQ(ratio(4, 128), 32);
  EXPECT_EQ(ratio(4, 132), 1);
  EXPECT_EQ(ratio(16, 16), 1);
  EXPECT_EQ(ratio(16, 128), 8);
  EXPECT_EQ(ratio(16, 144), 1);
}

}  // namespace
}  // namespace hlo::gpu
