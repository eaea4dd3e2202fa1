// A compact hash index of names.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "hlo/support/string_map.h"

namespace hlo {

// Numbers names 0, 1, 2... in the order of addition. It holds no names, and asks name_of(number)
// for them, so a slot has 8 bytes. For tables with an entry per instruction, a general table's
// larger slots cost more in fresh pages and cache misses than all the hashing does.
class StringIndex {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  uint32_t Find(std::string_view name, auto name_of) const {
    return slots_[Probe(name, Hash(name), name_of)].number;
  }

  // The number that the name has already, or else kAbsent once it has been given the next.
  uint32_t Add(std::string_view name, auto name_of) {
    if (3 * size_t{size_} >= 2 * slots_.size()) Grow();
    const uint32_t hash = Hash(name);
    Slot& slot = slots_[Probe(name, hash, name_of)];
    if (slot.number != kAbsent) return slot.number;
    slot = {hash, size_++};
    return kAbsent;
  }

  void Clear();

 private:
  static constexpr size_t kFewestSlots = 64;

  struct Slot {
    uint32_t hash = 0;
    uint32_t number = kAbsent;
  };

  // Names are mostly numbered in sequence. Adding the last two digits to the hash of the rest gives
  // such a run neighbouring slots, so a table that has outgrown the cache seldom misses it.
  static uint32_t Hash(std::string_view name) {
    uint32_t number = 0;
    for (const uint32_t weight : {1, 10}) {
      if (name.empty() || name.back() < '0' || name.back() > '9') break;
      number += weight * (name.back() - '0');
      name.remove_suffix(1);
    }
    return HashedString(name).hash() + number;
  }

  // The first slot for the hash that is free or `is_wanted`. The names of a run take the same long
  // stride, so they stay neighbours, and leave another run in one step.
  size_t Probe(uint32_t hash, auto is_wanted) const {
    const size_t mask = slots_.size() - 1;
    const size_t stride = (hash >> 8) * uint64_t{0x9e3779b97f4a7c15} >> 32 | 1;
    for (size_t index = hash & mask;; index = (index + stride) & mask) {
      if (slots_[index].number == kAbsent || is_wanted(slots_[index])) return index;
    }
  }

  size_t Probe(std::string_view name, uint32_t hash, auto name_of) const {
    return Probe(hash,
                 [&](Slot slot) { return slot.hash == hash && name_of(slot.number) == name; });
  }

  void Grow();

  std::vector<Slot> slots_ = std::vector<Slot>(kFewestSlots);
  uint32_t size_ = 0;
};

}  // namespace hlo
