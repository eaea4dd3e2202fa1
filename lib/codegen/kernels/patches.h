// An order of threads under which those of a block share what they load.
//
// Where neighbours along a major dimension read the same elements, as in a stencil or behind a
// large broadcast, a block takes a patch rather than a run: each of its warps has the same columns
// of the next row. The cache then serves all but the first.
#pragma once

#include <cstdint>
#include <span>

#include "lib/codegen/elements/emitter.h"

namespace hlo::gpu::codegen {

class PatchOrder {
 public:
  // Leaves positions as they are.
  PatchOrder() = default;
  // For blocks of `threads` that go through `space` in vectors of `width`, to compute `roots`.
  PatchOrder(const Context& context, std::span<const Array> roots, const Space& space,
             int64_t width, int64_t threads);

  // The vector to take in place of this one. No two give the same.
  Index operator()(Index vector) const;

 private:
  int64_t rows_ = 1;           // Of a patch.
  int64_t warps_per_row_ = 1;  // Of the space.
};

}  // namespace hlo::gpu::codegen
