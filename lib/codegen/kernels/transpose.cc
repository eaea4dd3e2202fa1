// A loop kernel that stages some inputs in shared memory, so that both reads and writes coalesce.
//
// It looks for no particular op. It asks at which offsets the inputs are read for position p of the
// result. If an input's offset steps by 1 with the digit (p / inner) % extent, the positions form
// planes of `extent` rows by `inner` columns. A block reads a tile of that input down the columns,
// and computes the tile of the results along the rows.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <ranges>

#include "lib/codegen/kernels/skeletons.h"
#include "lib/codegen/ssa/arithmetic.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {
namespace {

// A side of a tile is a warp long, or twice that in a large array.
constexpr int64_t kLeastElementsForLongSides = 1 << 20;
// Narrower slots would share banks.
constexpr int kLeastSlotBits = 32;
// With a shorter side, the direct accesses of a warp already share their sectors.
constexpr int64_t kLeastSide = 8;
constexpr int64_t kLeastElements = 1024;

// factor * ((p / divisor) % modulus), where a modulus of 0 means none.
struct Digit {
  int64_t divisor;
  int64_t modulus;
  int64_t factor;
};

struct StagedInput {
  Array array;
  int64_t constant = 0;
  std::vector<Digit> digits;
};

struct Tiling {
  int64_t inner = 0;
  int64_t extent = 0;
  std::vector<StagedInput> inputs;
  int64_t slot_bytes = 0;
};

// One more than a row is long, so that a column lies in different banks.
int64_t Pitch(int64_t columns) { return columns + 1; }

bool MayTranspose(const Context& context, std::span<const Target> targets) {
  auto is_stored_oddly = [&](Array array) {
    const Buffer* buffer = context.FindStored(array);
    return buffer && !buffer->shape.has_default_layout();
  };
  Arrays roots;
  for (const Target& target : targets) {
    if (!target.buffer.shape.has_default_layout() || is_stored_oddly(target.array)) return true;
    roots.push_back(target.array);
  }
  return std::ranges::any_of(context.Region(roots), [&](const Node* node) {
    return node->Is(Opcode::kTranspose, Opcode::kBitcast) ||
           std::ranges::any_of(node->operands, is_stored_oddly);
  });
}

Scalars ReadTargets(Emitter& emitter, std::span<const Target> targets, Index position) {
  Scalars elements;
  for (const auto& [array, buffer] : targets) {
    elements.push_back(
        emitter.Read(array, PhysicalSpace(buffer.shape).Delinearize(position)).Run());
  }
  return elements;
}

// Nothing unless the offset is made only of digits of the position.
std::optional<StagedInput> AsDigits(const Access& access, Index position) {
  StagedInput input = {access.array, access.offset->constant};
  for (const IndexTerm& term : access.offset->terms) {
    if (term.atom->base != position) return std::nullopt;
    input.digits.push_back({term.atom->divisor, term.atom->modulus, term.factor});
  }
  return input;
}

Tiling FindTiling(Context& context, std::span<const Target> targets) {
  const int64_t count = targets[0].array.size();
  Emitter probe(context);
  const Index position = ThreadIndex(probe, count);
  ReadTargets(probe, targets, position);

  absl::flat_hash_map<std::pair<const Node*, int64_t>, std::vector<Index>> offsets;
  for (const auto& [array, offset] : probe.accesses())
    offsets[{array.node, array.leaf}].push_back(offset);
  Tiling tiling;
  for (const Access& access : probe.accesses()) {
    // An input is replaced as a whole, so it must be read at only one place.
    const std::vector<Index> all =
        std::exchange(offsets[{access.array.node, access.array.leaf}], {});
    if (all.empty() || std::ranges::count(all, access.offset) != std::ssize(all)) continue;
    const std::optional<StagedInput> input = AsDigits(access, position);
    if (!input || access.array.size() < kLeastElements) continue;
    auto fast =
        std::ranges::find(input->digits, 1, [](const Digit& d) { return std::abs(d.factor); });
    if (fast == input->digits.end()) continue;
    const int64_t inner = fast->divisor;
    const int64_t extent = fast->modulus > 0 ? fast->modulus : count / inner;
    const int64_t bytes = std::max<int64_t>(ByteWidth(access.array.type()), kLeastSlotBits / 8);
    // An input that is broadcast along the rows is read well as it is.
    const bool moves_along_rows = std::ranges::contains(input->digits, 1, &Digit::divisor);
    if (!moves_along_rows || std::min(inner, extent) < kLeastSide ||
        count % (inner * extent) != 0 ||
        (tiling.slot_bytes + bytes) * kWarpSize * Pitch(kWarpSize) > kMaxSharedBytes) {
      continue;
    }
    if (tiling.inputs.empty()) tiling = {inner, extent};
    if (inner != tiling.inner || extent != tiling.extent) continue;
    tiling.inputs.push_back(*input);
    tiling.slot_bytes += bytes;
  }
  return tiling;
}

Scalar LoadInput(Emitter& emitter, const StagedInput& input, Index position) {
  Index offset = emitter.indexer().Constant(input.constant);
  for (const Digit& digit : input.digits) {
    const Index quotient = position / digit.divisor;
    offset = offset + (digit.modulus > 0 ? quotient % digit.modulus : quotient) * digit.factor;
  }
  return emitter.Load(*emitter.context().FindStored(input.array), offset);
}

class TileKernel {
 public:
  TileKernel(Sequence& sequence, std::span<const Target> targets, const Tiling& tiling)
      : sequence_(sequence),
        emitter_(sequence.context()),
        targets_(targets),
        tiling_(tiling),
        count_(targets[0].array.size()),
        rows_(SideFor(tiling.extent)),
        columns_(SideFor(tiling.inner)),
        threads_(rows_ * columns_ > 2048 ? 256 : 128),
        tiles_(std::array{count_ / (tiling.inner * tiling.extent), CeilDivide(tiling.extent, rows_),
                          CeilDivide(tiling.inner, columns_)}),
        tile_(tiles_.Delinearize(BlockIndex(emitter_, tiles_.size()))),
        thread_(ThreadIndex(emitter_, threads_)) {}

  void Run() {
    Scalars like;
    for (const StagedInput& input : tiling_.inputs) {
      like.push_back(Zero(emitter_.builder(), input.array.type()));
    }
    const SharedScalars shared(emitter_.builder(), like, rows_ * Pitch(columns_), kLeastSlotBits);
    Fill(shared);
    Barrier(emitter_.builder());
    Drain(shared);
    sequence_.Launch(emitter_, tiles_.size(), threads_);
  }

 private:
  // An element of the tile. One that is past an edge stands for a real one.
  struct Cell {
    Index position;
    Index slot;
    Value is_real;
  };

  int64_t SideFor(int64_t length) const {
    constexpr int64_t kLong = 2 * kWarpSize;
    const bool wastes_little =
        CeilDivide(length, kLong) * kLong * 8 <= CeilDivide(length, kWarpSize) * kWarpSize * 9;
    return count_ >= kLeastElementsForLongSides && wastes_little &&
                   tiling_.slot_bytes * kLong * Pitch(kLong) <= kMaxSharedBytes
               ? kLong
               : kWarpSize;
  }

  // In one step a warp covers `width` lines of 32 elements, and so each bank once per lane.
  Cell CellAt(Index step, int64_t width, int64_t lane, bool lanes_go_down) const {
    const int64_t pieces = (lanes_go_down ? rows_ : columns_) / kWarpSize;
    const Index warp = step * (threads_ / kWarpSize) + thread_ / kWarpSize;
    const Index first = thread_ % kWarpSize * width;
    const Index along = warp % pieces * kWarpSize + first % kWarpSize + lane;
    const Index across = warp / pieces * width + first / kWarpSize;
    const Index tile_row = lanes_go_down ? along : across;
    const Index tile_column = lanes_go_down ? across : along;
    const Index row = tile_[1] * rows_ + tile_row;
    const Index column = tile_[2] * columns_ + tile_column;
    return {(tile_[0] * tiling_.extent + Confine(row, {0, tiling_.extent - 1})) * tiling_.inner +
                Confine(column, {0, tiling_.inner - 1}),
            tile_row * Pitch(columns_) + tile_column,
            IsBelow(row, tiling_.extent) & IsBelow(column, tiling_.inner)};
  }

  int64_t StepsFor(int64_t width) const { return rows_ * columns_ / (threads_ * width); }

  void Fill(const SharedScalars& shared) {
    const Arrays inputs(std::from_range,
                        std::views::transform(tiling_.inputs, &StagedInput::array));
    const int64_t width = sequence_.VectorWidth(inputs, count_, tiling_.extent);
    emitter_.set_vector_width(width);
    std::vector<std::pair<Index, Scalars>> loaded;
    for (int64_t i = 0; i < StepsFor(width) * width; ++i) {
      const Cell cell = CellAt(emitter_.indexer().Constant(i / width), width, i % width,
                               /*lanes_go_down=*/true);
      Scalars& values = loaded.emplace_back(cell.slot, Scalars()).second;
      for (const StagedInput& input : tiling_.inputs) {
        values.push_back(LoadInput(emitter_, input, cell.position));
      }
    }
    for (const auto& [slot, values] : loaded) shared.Store(slot, values);
  }

  void Drain(const SharedScalars& shared) {
    const Arrays roots(std::from_range, std::views::transform(targets_, &Target::array));
    const int64_t width = sequence_.VectorWidth(roots, count_, tiling_.inner);
    emitter_.set_vector_width(width);
    CountedLoop loop(emitter_.indexer().Constant(0), StepsFor(width), 1);
    auto cell_at = [&](int64_t lane) {
      return CellAt(loop.counter(), width, lane, /*lanes_go_down=*/false);
    };
    emitter_.builder().BeginIf(cell_at(0).is_real);
    std::vector<std::vector<Placed>> elements(targets_.size());
    for (int64_t lane = 0; lane < width; ++lane) {
      const Cell cell = cell_at(lane);
      for (size_t i = 0; const Scalar& value : shared.Load(cell.slot)) {
        emitter_.Substitute(tiling_.inputs[i++].array, value);
      }
      for (size_t i = 0; const Scalar& value : ReadTargets(emitter_, targets_, cell.position)) {
        elements[i++].push_back({cell.position, value});
      }
    }
    for (size_t i = 0; i < targets_.size(); ++i) emitter_.Store(targets_[i].buffer, elements[i]);
    emitter_.builder().EndIf();
    loop.End();
  }

  Sequence& sequence_;
  Emitter emitter_;
  std::span<const Target> targets_;
  const Tiling& tiling_;
  int64_t count_;
  int64_t rows_;  // Of a tile.
  int64_t columns_;
  int64_t threads_;
  Space tiles_;
  Coordinates tile_;
  Index thread_;
};

}  // namespace

bool TryEmitTranspose(Sequence& sequence, std::span<const Target> targets) {
  const int64_t count = targets[0].array.size();
  if (count < kLeastElements || !MayTranspose(sequence.context(), targets)) return false;
  const Tiling tiling = FindTiling(sequence.context(), targets);
  if (tiling.inputs.empty()) return false;
  TileKernel(sequence, targets, tiling).Run();
  return true;
}

}  // namespace hlo::gpu::codegen
