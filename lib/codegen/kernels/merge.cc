#include "lib/codegen/kernels/merge.h"

#include <utility>
#include <vector>

#include "lib/codegen/ssa/arithmetic.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {

Value FindSplit(const Runs& runs, Value output,
                absl::FunctionRef<Value(Value right, Value left)> comes_first) {
  Builder& builder = output.builder();
  const Values bounds = builder.BeginLoop(
      {Max(runs.begin, output - (runs.end - runs.middle)), Min(output, runs.middle)});
  const Value is_open = bounds[0] < bounds[1];
  const Value probe = (bounds[0] + bounds[1]) >> 1;
  const Value is_later = comes_first(runs.middle + output - 1 - probe, probe);
  const Value low = Select(is_open & ~is_later, probe + 1, bounds[0]);
  const Value high = Select(is_later, probe, bounds[1]);
  return builder.EndLoop({low, high}, low < high)[0];
}

Index ClampedTo(Emitter& emitter, Value position, int64_t count) {
  return emitter.indexer().Variable(Intrinsic("umin", {position, position.Like(count - 1)}),
                                    {0, count - 1});
}

MergeSlots::MergeSlots(Emitter& emitter, const Scalars& like, int64_t threads, int64_t share,
                       Less less)
    : emitter_(emitter),
      share_(share),
      count_(threads * share),
      less_(std::move(less)),
      shared_(emitter.builder(), like, count_),
      first_(ThreadIndex(emitter, threads) * share) {}

Scalars MergeSlots::Load(Value slot) const {
  return shared_.Load(ClampedTo(emitter_, slot, count_));
}

// By counting, for each entry, those that go before it. Entries stay in their registers meanwhile,
// so whatever the comparator computes from one side alone is computed once.
void MergeSlots::SortShares(Value limit) const {
  std::vector<Scalars> entries(share_);
  Values ranks(share_);
  for (int64_t later = 0; later < share_; ++later) {
    entries[later] = shared_.Load(first_ + later);
    ranks[later] = limit.Like(later);
    for (int64_t earlier = 0; earlier < later; ++earlier) {
      const Value overtakes = ZeroExtend(
          (Emit(first_ + later) < limit) & less_(entries[later], entries[earlier]), kI32);
      ranks[earlier] = ranks[earlier] + overtakes;
      ranks[later] = ranks[later] - overtakes;
    }
  }
  for (int64_t i = 0; i < share_; ++i) {
    shared_.Store(first_ + emitter_.indexer().Variable(ranks[i], {0, share_ - 1}), entries[i]);
  }
  Barrier(emitter_.builder());
}

void MergeSlots::Merge(const Runs& runs) const {
  const Value output = Min(Emit(first_), runs.end);
  Value left = FindSplit(runs, output, [&](Value from_right, Value from_left) {
    const Scalars entry = Load(from_right);
    return less_(entry, Load(from_left));
  });
  Value right = runs.middle + output - left;
  Scalars a = Load(left);
  Scalars b = Load(right);
  std::vector<Scalars> merged;
  while (true) {
    const Value takes_right = (right < runs.end) & ((left >= runs.middle) | less_(b, a));
    merged.push_back(Select(takes_right, b, a));
    if (std::ssize(merged) == share_) break;
    const Value slot = Select(takes_right, right, left) + 1;
    const Scalars next = Load(slot);
    left = Select(takes_right, left, slot);
    right = Select(takes_right, slot, right);
    a = Select(takes_right, a, next);
    b = Select(takes_right, next, b);
  }
  Barrier(emitter_.builder());
  for (int64_t i = 0; i < share_; ++i) shared_.Store(first_ + i, merged[i]);
  Barrier(emitter_.builder());
}

}  // namespace hlo::gpu::codegen
