#include "hlo/support/string_index.h"

#include <algorithm>
#include <utility>

namespace hlo {

void StringIndex::Clear() {
  size_ = 0;
  if (slots_.size() == kFewestSlots) {
    std::ranges::fill(slots_, Slot());
  } else {
    slots_ = std::vector<Slot>(kFewestSlots);
  }
}

void StringIndex::Grow() {
  // Moving entries costs more than spare room does, until the table outgrows the cache.
  const size_t factor = slots_.size() < (size_t{1} << 16) ? 4 : 2;
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(factor * slots_.size()));
  for (const Slot slot : old) {
    if (slot.number != kAbsent) slots_[Probe(slot.hash, [](Slot) { return false; })] = slot;
  }
}

}  // namespace hlo
