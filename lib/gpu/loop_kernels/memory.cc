// Cuts arrays into the parts of teams, and finds memory for those parts.
#include <algorithm>
#include <cstdint>
#include <numeric>
#include <ranges>
#include <vector>

#include "hlo/support/saturating.h"
#include "lib/gpu/libraries/memory_order.h"
#include "lib/gpu/loop_kernels/steps.h"

namespace hlo::gpu::loops {
namespace {

constexpr int64_t kVectorBytes = 16;
// All banks of shared memory.
constexpr int64_t kBankBytes = 128;
// Larger states stay in their results, if they can.
constexpr int64_t kMaxThreadState = 32;
constexpr int64_t kMaxBlockStateBytes = 32 << 10;

int64_t GreatestDivisor(int64_t number, int64_t limit) {
  int64_t divisor = std::min(number, limit);
  while (number % divisor != 0) --divisor;
  return divisor;
}

bool StaysInResult(const Plan& plan, const Array& state, const Placement& placement) {
  if (state.output == kNoArray || placement.size() == 1) return false;
  if (!state.is_read && !state.is_replaced) return true;
  // Teams that have the same part could not each update it at their own pace.
  if (!AxesWithout(plan, placement).empty()) return false;
  switch (plan.form.team) {
    case Team::kThread:
      return placement.size() > kMaxThreadState;
    case Team::kBlock:
      return placement.size() > kMaxBlockStateBytes / ByteWidth(state.shape.element_type());
    case Team::kGrid:
      return true;
  }
  std::unreachable();
}

Memory MemoryOf(const Plan& plan, ArrayId id) {
  const Array& array = plan.graph[id];
  const Placement& placement = plan.placements[id];
  switch (array.kind) {
    case Array::Kind::kInput:
    case Array::Kind::kRearranged:
      return Memory::kInput;
    case Array::Kind::kOutput:
      return Memory::kResult;
    case Array::Kind::kState:
      if (array.place != id) return Memory::kNone;
      if (StaysInResult(plan, array, placement)) return Memory::kResult;
      return placement.size() == 1 ? Memory::kRegisters : OwnMemoryOf(plan.form.team);
    default:
      return Memory::kNone;
  }
}

// The phases from the first write of a placement to the last that may need it.
struct Life {
  int32_t place = 0;
  int64_t first = INT64_MAX;
  int64_t last = 0;
};

std::vector<Life> FindLives(const Plan& plan) {
  std::vector<int64_t> starts = {0};
  for (const auto& phases : plan.phases) starts.push_back(starts.back() + std::ssize(phases));
  std::vector<Life> lives(plan.placements.size());
  std::vector<int32_t> loops;  // The segments before those that are open.
  for (int32_t segment = 0; segment < std::ssize(plan.phases); ++segment) {
    for (int64_t now = starts[segment]; const Phase& phase : plan.phases[segment]) {
      for (const Access& access :
           phase.stages | std::views::transform(&Stage::accesses) | std::views::join) {
        Life& life = lives[access.place];
        life = {access.place, std::min(life.first, now), std::max(life.last, now)};
        // What a loop finds in memory, it needs again on the next trip.
        for (const int32_t opener : loops) {
          if (life.first >= starts[opener + 1]) continue;
          life.last =
              std::max(life.last, starts[plan.graph.segments[opener].marker.partner + 1] - 1);
        }
      }
      ++now;
    }
    const Marker& marker = plan.graph.segments[segment].marker;
    if (marker.opens_loop()) loops.push_back(segment);
    if (marker.kind == Marker::Kind::kEnd && !loops.empty() && loops.back() == marker.partner) {
      loops.pop_back();
    }
  }
  std::erase_if(lives, [&](const Life& life) {
    const Memory memory = plan.placements[life.place].memory;
    return life.first > life.last || (memory != Memory::kShared && memory != Memory::kScratch);
  });
  std::ranges::stable_sort(lives, {}, &Life::first);
  return lives;
}

}  // namespace

int64_t Product(const Sizes& sizes) { return std::ranges::fold_left(sizes, 1, SaturatingProduct); }

Sizes AxesWithout(const Plan& plan, const Placement& placement) {
  Sizes axes;
  for (int32_t axis = 0; axis < std::ssize(plan.teams); ++axis) {
    if (plan.teams[axis] > 1 && !std::ranges::contains(placement.axes, axis)) axes.push_back(axis);
  }
  return axes;
}

Sizes TeamsFor(const Batch& batch, const Form& form) {
  Sizes teams = batch.extents;
  int64_t room = form.batch;
  for (int64_t& count : std::views::reverse(teams)) {
    const int64_t taken = form.team == Team::kGrid ? count : GreatestDivisor(count, room);
    count /= taken;
    room = std::max<int64_t>(room / taken, 1);
  }
  return teams;
}

void CutArrays(Plan& plan, const Batch& batch) {
  plan.teams = TeamsFor(batch, plan.form);
  plan.placements.assign(plan.graph.size(), {});
  for (ArrayId id = 0; id < plan.graph.size(); ++id) {
    const Shape shape = plan.graph[id].shape;
    Placement& placement = plan.placements[id];
    for (int64_t i = 0; const int32_t axis : batch.axes[id]) {
      const int64_t parts = axis < 0 ? 1 : plan.teams[axis];
      placement.axes.push_back(parts > 1 ? axis : -1);
      placement.sizes.push_back(shape.dimension(i++) / parts);
    }
    placement.memory = MemoryOf(plan, id);
    if (placement.memory == Memory::kInput || placement.memory == Memory::kResult) {
      const std::vector<int64_t> strides = StridesOf(shape);
      placement.strides.assign(strides.begin(), strides.end());
      placement.bytes = shape.byte_size();
    } else if (placement.memory != Memory::kNone) {
      LayOut(placement, ByteWidth(shape.element_type()));
    }
  }
}

// In shared memory the longest dimension is the contiguous one, since threads are likeliest to
// differ in it, and padding puts the elements of a column in different banks.
void LayOut(Placement& placement, int64_t element_bytes) {
  const Sizes& sizes = placement.sizes;
  Sizes order(sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  const bool is_shared = placement.memory == Memory::kShared;
  if (is_shared && !order.empty()) {
    const auto longest = std::ranges::max_element(order, {}, [&](int64_t i) { return sizes[i]; });
    std::rotate(order.begin(), longest, longest + 1);
  }
  placement.strides.resize(sizes.size());
  int64_t stride = 1;
  for (const int64_t dimension : order) {
    placement.strides[dimension] = stride;
    const bool is_row = stride == 1 && sizes[dimension] < placement.size();
    stride = SaturatingProduct(stride, sizes[dimension]);
    if (is_shared && is_row && stride % (kBankBytes / element_bytes) == 0) {
      stride = SaturatingSum(stride, kVectorBytes / element_bytes);
    }
  }
  placement.bytes = SaturatingProduct(stride, element_bytes);
}

void AssignOffsets(Plan& plan) {
  const int64_t alignment = plan.form.team == Team::kGrid ? kBankBytes : kVectorBytes;
  plan.memory_bytes = 0;
  std::vector<Life> live;  // By offset.
  for (const Life& life : FindLives(plan)) {
    std::erase_if(live, [&](const Life& other) { return other.last < life.first; });
    Placement& placement = plan.placements[life.place];
    placement.offset = 0;
    auto next = live.begin();
    for (; next != live.end(); ++next) {
      const Placement& other = plan.placements[next->place];
      if (other.offset - placement.offset >= placement.bytes) break;
      placement.offset = SaturatingSum(SaturatingSum(other.offset, other.bytes), alignment - 1) /
                         alignment * alignment;
    }
    live.insert(next, life);
    plan.memory_bytes =
        std::max(plan.memory_bytes, SaturatingSum(placement.offset, placement.bytes));
  }
}

}  // namespace hlo::gpu::loops
