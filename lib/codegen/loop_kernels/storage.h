// The arrays that a loop kernel keeps, as one of its threads sees them.
#pragma once

#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "hlo/gpu/loop_kernel.h"
#include "lib/codegen/elements/emitter.h"

namespace hlo::gpu::codegen {

struct Element {
  Coordinates at;
  Scalar scalar;
};

// Coordinates are those of the whole array, and must lie in the team's part of it.
class Storage {
 public:
  // The elements of each placement that is in registers, in the order of its strides.
  using Registers = absl::flat_hash_map<int32_t, Scalars>;

  // `team` is its position along each batch axis, and `memory` where its own memory starts.
  // `buffers` has those of inputs and results, by placement.
  Storage(Emitter& emitter, const loops::Plan& plan, Coordinates team, Value memory,
          std::span<const Buffer> buffers)
      : emitter_(emitter),
        plan_(plan),
        team_(std::move(team)),
        memory_(memory),
        buffers_(buffers) {}

  // Where the team's part starts.
  Coordinates OriginOf(int32_t place) const;

  // Forgets what was loaded, and takes the widths of the stage's accesses.
  void Begin(const loops::Stage& stage);
  Scalar Load(int32_t place, ElementType type, const Coordinates& at);
  // `registers` gets what goes to registers, so that it may differ from those that loads see.
  void Store(int32_t place, std::span<const Element> elements, Registers& registers);

  Registers& registers() { return registers_; }

 private:
  Index OffsetOf(int32_t place, const Coordinates& at) const;
  Value AddressOf(int32_t place, ElementType type, Index offset) const;
  int64_t LanesFor(int32_t place, ElementType type, Index offset) const;
  void StoreInMemory(int32_t place, std::span<const Element> elements);

  Emitter& emitter_;
  const loops::Plan& plan_;
  Coordinates team_;
  Value memory_;
  std::span<const Buffer> buffers_;
  Registers registers_;
  absl::flat_hash_map<int32_t, int64_t> widths_;
  // By placement, offset and lanes.
  absl::flat_hash_map<std::tuple<int32_t, int64_t, int64_t>, Value> loaded_;
};

}  // namespace hlo::gpu::codegen
