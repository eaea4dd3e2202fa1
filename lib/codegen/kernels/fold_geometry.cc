#include "lib/codegen/kernels/fold_geometry.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "lib/codegen/kernels/sequence.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {
namespace {

constexpr int64_t kRowThreads = 128;
constexpr int64_t kMaxRowTeam = 512;
// A row that is read several times gets a whole multiprocessor, so that it stays in the cache.
constexpr int64_t kMaxRereadingTeam = 1024;
constexpr int64_t kSectorElements = 8;
// A split is worth its second launch only if it spares a thread this many waits for memory.
constexpr int64_t kLeastTripsToSplit = 4;

int64_t PowerOfTwoAtMost(int64_t n) { return std::bit_floor<uint64_t>(std::max<int64_t>(n, 1)); }
int64_t PowerOfTwoAtLeast(int64_t n) { return std::bit_ceil<uint64_t>(n); }

}  // namespace

FoldGeometry ChooseTeams(FoldGeometry geometry, bool rereads) {
  const int64_t elements = geometry.elements;
  const int64_t most = PowerOfTwoAtMost(geometry.steps());
  if (geometry.is_row) {
    // Fewer threads have less to combine, as long as they fill the device.
    const int64_t share = std::clamp<int64_t>(
        SaturatingProduct(elements, geometry.steps()) / (2 * kThreadsToFillDevice), 2,
        std::max<int64_t>(geometry.steps_at_once, 2));
    const int64_t wanted = PowerOfTwoAtLeast(CeilDivide(geometry.steps(), share));
    geometry.team = std::min({most, rereads ? kMaxRereadingTeam : kMaxRowTeam, wanted});
    if (geometry.team >= std::min(wanted, most)) {
      geometry.steps_at_once = CeilDivide(geometry.steps(), geometry.team);
    }
    geometry.teams = std::min(kRowThreads / geometry.team, PowerOfTwoAtLeast(elements));
  } else {
    // A small fold waits less if a block takes only a sector of each row.
    const bool is_small = SaturatingProduct(elements, geometry.terms) <= 8 * kThreadsToFillDevice;
    const int64_t teams = std::min(is_small ? kSectorElements / geometry.width : kWarpSize,
                                   PowerOfTwoAtLeast(geometry.groups()));
    const int64_t wanted = PowerOfTwoAtMost(kThreadsToFillDevice / geometry.groups());
    geometry.team = std::min({most, kColumnThreads / teams, wanted});
    geometry.teams = std::min(kColumnThreads / geometry.team, PowerOfTwoAtLeast(geometry.groups()));
  }
  geometry.teams = std::max(geometry.teams, CeilDivide(kWarpSize, geometry.team));
  if (const int64_t trips = geometry.unsplit_trips(); trips > kLeastTripsToSplit) {
    geometry.splits = PowerOfTwoAtMost(std::min(
        kThreadsToFillDevice / SaturatingProduct(geometry.blocks(), geometry.threads()), trips));
  }
  return geometry;
}

}  // namespace hlo::gpu::codegen
