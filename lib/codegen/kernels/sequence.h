// The launches of one instruction while they are being emitted, and what all skeletons need.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "hlo/codegen/kernels.h"
#include "lib/codegen/elements/emitter.h"

namespace hlo::gpu::codegen {

// The threads that keep a large GPU busy: about half of what an H100 holds at once.
inline constexpr int64_t kThreadsToFillDevice = int64_t{1} << 17;

inline constexpr int64_t kLoopThreads = 128;  // Of a block that runs pieces.

// An array and the buffer that a kernel is to write it to.
struct Target {
  Array array;
  Buffer buffer;
};

// Independent threads that each do the same work.
struct Piece {
  int64_t threads = 0;
  std::function<void(Emitter& emitter, Index thread)> emit;
};

class Sequence {
 public:
  struct Step {
    Kernel kernel;
    KernelLaunch launch;
  };

  Sequence(const Instruction& instruction, const KernelOptions& options)
      : instruction_(instruction), context_(options) {}

  Context& context() { return context_; }
  std::vector<Step>& steps() { return steps_; }
  const std::vector<int64_t>& scratch_bytes() const { return scratch_bytes_; }

  // With the dimensions and their order of `shape`, but never packed.
  Buffer AddScratch(Shape shape);
  Buffer AddScratch(ElementType type, int64_t count);

  void Launch(Emitter& emitter, int64_t blocks, int64_t threads);
  // Gives each piece its own blocks of one kernel, or of a few if there are very many.
  void Launch(std::span<const Piece> pieces);
  void Launch(const Piece& piece) { Launch(std::span(&piece, 1)); }
  // Replaces the estimate for the last launch, if there is one.
  void SetSeconds(double seconds) {
    if (!steps_.empty()) steps_.back().launch.seconds = seconds;
  }

  // How many neighbouring elements a thread should take, of `count` that compute `roots`. It
  // divides `run`, and is small for long code and for few elements.
  int64_t VectorWidth(std::span<const Array> roots, int64_t count, int64_t run) const;
  // How many vectors of that width a thread should load before it waits for any: a power of two.
  int64_t VectorsAtOnce(std::span<const Array> roots, int64_t count, int64_t width) const;
  // About how many machine instructions an element of `roots` takes.
  int64_t CodeSize(std::span<const Array> roots) const;

 private:
  // The element sizes of the stored arrays of at least `count` elements that `roots` need.
  std::vector<int64_t> BulkWidths(std::span<const Array> roots, int64_t count) const;

  const Instruction& instruction_;
  Context context_;
  std::vector<Step> steps_;
  std::vector<int64_t> scratch_bytes_;
};

Index ThreadIndex(Emitter& emitter, int64_t threads);
Index BlockIndex(Emitter& emitter, int64_t blocks);

// Slots in shared memory that each hold scalars of some types.
class SharedScalars {
 public:
  SharedScalars(Builder& builder, Scalars like, int64_t count, int least_bits = 8);

  Scalars Load(Index slot) const;
  void Store(Index slot, const Scalars& scalars) const;

 private:
  Type SlotType(Value value) const;

  Scalars like_;
  int least_bits_;
  Values arrays_;  // One per value of Flatten(like_).
};

// The shared memory that a kernel may declare, and what one slot takes of it.
inline constexpr int64_t kMaxSharedBytes = 48 * 1024;
int64_t ByteSize(const Scalars& scalars);

Scalars ShuffleXor(const Scalars& scalars, int64_t mask);
Scalars ShuffleUp(const Scalars& scalars, int64_t distance);

}  // namespace hlo::gpu::codegen
