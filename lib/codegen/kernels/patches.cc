#include "lib/codegen/kernels/patches.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "hlo/support/saturating.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {
namespace {

// Slices that start further apart share too little within a patch.
constexpr int64_t kMaxStencilReach = 4;
// A smaller array stays in the cache of each multiprocessor.
constexpr int64_t kLeastBroadcastBytes = 256 << 10;

// The distance between neighbours along a dimension.
int64_t PitchOf(const Space& space, int64_t dimension) {
  int64_t pitch = 1;
  for (const int64_t each : space.minor_to_major()) {
    if (each == dimension) break;
    pitch = SaturatingProduct(pitch, space.sizes()[each]);
  }
  return pitch;
}

// The distances in `space` between elements that read the same. An op that rearranges them on the
// way makes these wrong, which costs nothing: a warp still has a run.
std::vector<int64_t> PitchesOfReuse(std::span<const Node* const> region, const Space& space) {
  std::vector<int64_t> pitches;
  absl::flat_hash_map<const Node*, const Node*> last_slice;
  for (const Node* node : region) {
    const Shape shape = node->shape();
    if (node->Is(Opcode::kBroadcast) &&
        node->operand_shape(0).byte_size() >= kLeastBroadcastBytes && shape.element_count() > 0 &&
        space.size() % shape.element_count() == 0) {
      // A smaller one is taken to be widened later, as rows and then columns are in upsampling.
      const int64_t widening = space.size() / shape.element_count();
      for (const int64_t i :
           OtherDimensions(shape.rank(), node->attrs<DimensionsAttrs>().dimensions)) {
        pitches.push_back(PitchOf(PhysicalSpace(shape), i) * widening);
      }
    }
    if (!node->Is(Opcode::kSlice, Opcode::kReduceWindow) ||
        shape.rank() != std::ssize(space.sizes())) {
      continue;
    }
    const Node* other = node->Is(Opcode::kSlice)
                            ? std::exchange(last_slice[node->operands[0].node], node)
                            : nullptr;
    for (int64_t i = 0; i < shape.rank(); ++i) {
      int64_t reach = 0;
      if (node->Is(Opcode::kReduceWindow)) {
        const WindowDimension& window = node->attrs<ReduceWindowAttrs>().window[i];
        reach = std::min(window.size - window.stride, kMaxStencilReach);
      } else if (other && other->shape().dimensions() == shape.dimensions()) {
        reach = std::abs(node->attrs<SliceAttrs>().slice[i].start -
                         other->attrs<SliceAttrs>().slice[i].start);
      }
      if (reach > 0 && reach <= kMaxStencilReach) pitches.push_back(PitchOf(space, i));
    }
  }
  std::ranges::sort(pitches);
  return pitches;
}

}  // namespace

PatchOrder::PatchOrder(const Context& context, std::span<const Array> roots, const Space& space,
                       int64_t width, int64_t threads) {
  for (const int64_t pitch : PitchesOfReuse(context.Region(roots), space)) {
    if (pitch < threads * width || pitch % (kWarpSize * width) != 0) continue;
    rows_ = std::gcd(space.size() / pitch, std::max<int64_t>(threads / kWarpSize, 1));
    warps_per_row_ = pitch / (kWarpSize * width);
    if (rows_ > 1) return;
  }
}

Index PatchOrder::operator()(Index vector) const {
  if (rows_ == 1) return vector;
  const Index warp = vector / kWarpSize;
  const Index patch = warp / rows_;
  const Index row = patch / warps_per_row_ * rows_ + warp % rows_;
  return (row * warps_per_row_ + patch % warps_per_row_) * kWarpSize + vector % kWarpSize;
}

}  // namespace hlo::gpu::codegen
