// The steps of a stable merge sort within a block's shared memory.
//
// A comparator that is no consistent order may lose or repeat elements, but every access stays in
// bounds.
#pragma once

#include <cstdint>
#include <functional>

#include "lib/codegen/kernels/sequence.h"

namespace hlo::gpu::codegen {

// Two sorted runs, [begin, middle) and [middle, end).
struct Runs {
  Value begin;
  Value middle;
  Value end;
};

// The first element of the left run that the merge does not put before position `output`.
// `comes_first` compares the elements at two positions, which may be out of range if nothing
// depends on the answer.
Value FindSplit(const Runs& runs, Value output,
                absl::FunctionRef<Value(Value right, Value left)> comes_first);

// The position if it is in [0, count), and otherwise one that is.
Index ClampedTo(Emitter& emitter, Value position, int64_t count);

// Entries in shared memory, of which each thread has `share` consecutive ones. Every slot must hold
// a value, every thread must take each step, and each step ends in a barrier.
class MergeSlots {
 public:
  using Less = std::function<Value(const Scalars& a, const Scalars& b)>;

  MergeSlots(Emitter& emitter, const Scalars& like, int64_t threads, int64_t share, Less less);

  const SharedScalars& shared() const { return shared_; }

  // Each thread sorts those of its entries that are below `limit`.
  void SortShares(Value limit) const;
  // Each thread fills its slots from the merge of the runs that they lie in.
  void Merge(const Runs& runs) const;

 private:
  Scalars Load(Value slot) const;

  Emitter& emitter_;
  int64_t share_;
  int64_t count_;
  Less less_;
  SharedScalars shared_;
  Index first_;  // The thread's first slot.
};

}  // namespace hlo::gpu::codegen
