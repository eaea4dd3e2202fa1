// The loop kernel: a thread computes a few neighbouring elements of each array of one size.
#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include "lib/codegen/elements/concatenate.h"
#include "lib/codegen/elements/movement.h"
#include "lib/codegen/kernels/patches.h"
#include "lib/codegen/kernels/skeletons.h"
#include "lib/codegen/ssa/arithmetic.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {
namespace {

// Parts of a result that one thread handles; more would be long code for few threads.
constexpr size_t kMaxPartsPerPiece = 16;
constexpr int64_t kSectorBytes = 32;
constexpr int64_t kMaxThinCode = 32;

// Copies `source` into a box of a buffer.
struct Write {
  Array source;
  Buffer buffer;
  const Node* update = nullptr;  // The dynamic-update-slice that says where the box is,
  int64_t dimension = -1;        // or else the dimension in which it does not start at 0.
  int64_t start = 0;
};

Space SpaceOf(const Write& write) {
  return Space(write.source.shape().dimensions(), write.buffer.shape.layout().minor_to_major);
}

Placed EmitElement(Emitter& emitter, const Write& write, Index position) {
  const IntList sizes = write.source.shape().dimensions();
  Coordinates at = SpaceOf(write).Delinearize(position);
  const Scalar element = emitter.Read(write.source, at).Run();
  if (write.update) {
    const auto indices = std::span(write.update->operands).subspan(2);
    const Coordinates start = SliceStart(emitter, indices, write.buffer.shape, sizes).Run();
    for (size_t i = 0; i < at.size(); ++i) at[i] = at[i] + start[i];
  } else if (write.dimension >= 0) {
    at[write.dimension] = at[write.dimension] + write.start;
  }
  return {emitter.OffsetOf(write.buffer, at), element};
}

// Whether that many neighbours of the source make an aligned vector in the buffer.
bool StoresVectors(const Write& write, int64_t width) {
  const Shape box = write.source.shape();
  const Shape whole = write.buffer.shape;
  int64_t run = 1;
  for (const int64_t dimension : whole.layout().minor_to_major) {
    if (box.dimension(dimension) != whole.dimension(dimension)) {
      const int64_t start = write.update ? 1 : write.start;
      return run * std::gcd(std::gcd(box.dimension(dimension), whole.dimension(dimension)), start) %
                 width ==
             0;
    }
    run *= whole.dimension(dimension);
  }
  return true;
}

Piece PieceOf(Sequence& sequence, const std::vector<Write>& writes) {
  const int64_t count = writes[0].source.size();
  Arrays sources;
  int64_t width = kVectorBytes;
  for (const Write& write : writes) {
    sources.push_back(write.source);
    width = std::min(width, kVectorBytes / ByteWidth(write.buffer.shape.element_type()));
  }
  width = std::min(width, sequence.VectorWidth(sources, count, count));
  // Stores of single elements coalesce only if neighbouring threads have neighbouring ones.
  const bool is_vector =
      std::ranges::all_of(writes, [&](const Write& write) { return StoresVectors(write, width); });
  const PatchOrder order(sequence.context(), sources, SpaceOf(writes[0]), is_vector ? width : 1,
                         kLoopThreads);
  return {count / width, [=](Emitter& emitter, Index thread) {
            emitter.set_vector_width(is_vector ? width : 1);
            std::vector<std::vector<Placed>> elements(writes.size());
            for (size_t i = 0; i < writes.size(); ++i) {
              for (int64_t lane = 0; lane < width; ++lane) {
                const Index position = is_vector ? order(thread) * width + lane
                                                 : order(thread + lane * (count / width));
                elements[i].push_back(EmitElement(emitter, writes[i], position));
              }
            }
            for (size_t i = 0; i < writes.size(); ++i) emitter.Store(writes[i].buffer, elements[i]);
          }};
}

// The byte of a packed array at `position`. Bits past the last element are 0.
Value PackByte(Emitter& emitter, const Target& target, Index position) {
  const int bits = StoredBits(target.buffer.shape);
  const int64_t count = target.array.size();
  Value byte = emitter.builder().Integer(kI8, 0);
  for (int lane = 0; lane < 8 / bits; ++lane) {
    const Index offset = position * (8 / bits) + lane;
    const Coordinates at =
        PhysicalSpace(target.buffer.shape).Delinearize(Confine(offset, {0, count - 1}));
    const Value field = ToMemory(emitter.Read(target.array, at).Run())[0] & ((1 << bits) - 1);
    byte = byte | Select(IsBelow(offset, count), field << lane * bits, byte.Like(0));
  }
  return byte;
}

// Elements that share a byte have to be written by one thread.
Piece PackedPieceOf(const std::vector<Target>& targets) {
  return {CeilDivide(targets[0].array.size(), 8 / StoredBits(targets[0].buffer.shape)),
          [targets](Emitter& emitter, Index thread) {
            Values bytes;
            for (const Target& target : targets) bytes.push_back(PackByte(emitter, target, thread));
            for (size_t i = 0; i < targets.size(); ++i) {
              Store(emitter.AddressOf(targets[i].buffer, thread), bytes[i]);
            }
          }};
}

// Whether a concatenate is better computed whole, because an operand's runs are shorter than a
// sector. Parts are written far apart in time, so the device would write such sectors twice.
bool Interleaves(const Sequence& sequence, const Target& target) {
  const Node& concatenate = *target.array.node;
  const Shape whole = target.buffer.shape;
  const int64_t dimension = concatenate.attrs<DimensionAttrs>().dimension;
  int64_t bytes = ByteWidth(whole.element_type());
  for (const int64_t each : whole.layout().minor_to_major) {
    if (each == dimension) break;
    bytes *= whole.dimension(each);
  }
  if (bytes * whole.dimension(dimension) == whole.byte_size()) return false;
  Arrays thin, wide;
  for (const Array operand : concatenate.operands) {
    (bytes * operand.shape().dimension(dimension) < kSectorBytes ? thin : wide).push_back(operand);
  }
  // Every thread then computes every operand.
  return !thin.empty() && concatenate.operands.size() <= kMaxBranchlessOperands &&
         wide.size() <= 1 && sequence.CodeSize(thin) <= kMaxThinCode;
}

// Each operand of a concatenate goes straight to its place, so no thread has to choose among them.
void AddParts(const Target& target, std::vector<Write>& parts) {
  const int64_t dimension = target.array.node->attrs<DimensionAttrs>().dimension;
  for (int64_t start = 0; Array operand : target.array.node->operands) {
    parts.push_back({operand, target.buffer, nullptr, dimension, start});
    start += operand.shape().dimension(dimension);
  }
}

}  // namespace

void EmitLoops(Sequence& sequence, std::span<const Target> targets,
               std::span<const Target> updates) {
  std::map<std::pair<int64_t, int>, std::vector<Target>> packed;
  std::map<int64_t, std::vector<Target>> whole;
  std::vector<Write> parts;
  for (const Target& target : targets) {
    if (target.array.size() == 0) continue;
    if (IsPacked(target.buffer.shape)) {
      packed[{target.array.size(), StoredBits(target.buffer.shape)}].push_back(target);
    } else if (target.array.node->Is(Opcode::kConcatenate) &&
               !sequence.context().FindStored(target.array) && !Interleaves(sequence, target)) {
      AddParts(target, parts);
    } else {
      whole[target.array.size()].push_back(target);
    }
  }
  for (const auto& [array, buffer] : updates)
    parts.push_back({array.node->operands[1], buffer, array.node});

  std::map<int64_t, std::vector<Write>> writes;
  for (const auto& [size, group] : whole) {
    if (TryEmitTranspose(sequence, group)) continue;
    for (const Target& target : group) writes[size].push_back({target.array, target.buffer});
  }
  std::vector<Piece> pieces;
  for (const Write& part : parts) {
    if (part.source.size() == 0) continue;
    std::vector<Write>& group = writes[part.source.size()];
    if (group.size() >= kMaxPartsPerPiece)
      pieces.push_back(PieceOf(sequence, std::exchange(group, {})));
    group.push_back(part);
  }
  for (const auto& group : std::views::values(writes)) pieces.push_back(PieceOf(sequence, group));
  for (const auto& group : std::views::values(packed)) pieces.push_back(PackedPieceOf(group));
  sequence.Launch(pieces);
}

}  // namespace hlo::gpu::codegen
