#include "lib/view/summary.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "hlo/analysis/leaves.h"
#include "lib/view/labels.h"

namespace hlo::view {
namespace {

constexpr size_t kLargestArrays = 10;

// Keeps the `limit` costliest. Equal ones keep their order.
template <typename Item, typename CostOf>
void SortByCost(std::vector<Item>& items, CostOf cost_of, size_t limit = SIZE_MAX) {
  std::vector<std::tuple<double, double, size_t>> keys;
  keys.reserve(items.size());
  for (const Item& item : items) {
    const Cost cost = std::invoke(cost_of, item);
    keys.emplace_back(-cost.flops, -cost.bytes, keys.size());
  }
  std::vector<Item> sorted(std::min(limit, items.size()));
  std::ranges::partial_sort(keys, keys.begin() + std::ssize(sorted));
  for (size_t i = 0; i < sorted.size(); ++i) sorted[i] = std::move(items[std::get<2>(keys[i])]);
  items = std::move(sorted);
}

class Grouping {
 public:
  // An empty name is left out. The others must stay where they are.
  void Add(std::string_view name, const Cost& cost) {
    if (name.empty()) return;
    const auto [position, is_new] = by_address_.try_emplace(name.data());
    if (is_new) {
      position->second = by_name_.try_emplace(name, groups_.size()).first->second;
      if (position->second == groups_.size()) groups_.push_back({std::string(name)});
    }
    ++groups_[position->second].count;
    groups_[position->second].cost += cost;
  }

  std::vector<Group> Finish() {
    std::ranges::sort(groups_, {}, &Group::name);
    SortByCost(groups_, &Group::cost);
    return std::move(groups_);
  }

 private:
  absl::flat_hash_map<std::string_view, size_t> by_name_;
  absl::flat_hash_map<const void*, size_t> by_address_;  // Spares hashing most names.
  std::vector<Group> groups_;
};

}  // namespace

absl::StatusOr<Summary> Summarize(const Module& module) {
  HLO_ASSIGN_OR_RETURN(MemoryUse memory, EstimateMemory(module));
  Summary summary{module, Costs(module), std::move(memory)};
  SourceLines source_lines;
  Grouping ops;
  Grouping lines;
  for (const Computation* computation : module.Computations()) {
    for (const Instruction* instruction : computation->instructions()) {
      const Cost share = summary.costs.ShareOf(*instruction);
      ops.Add(ToString(instruction->opcode()), share);
      lines.Add(source_lines.Of(*instruction), share);
      summary.custom_calls += instruction->Is(Opcode::kCustomCall);
      if (!instruction->Is(Opcode::kWhile)) continue;
      summary.loops.push_back(instruction);
      summary.unknown_trip_counts += !summary.costs.TripCount(*instruction);
    }
  }
  summary.ops = ops.Finish();
  summary.lines = lines.Finish();
  SortByCost(summary.loops, [&](const Instruction* loop) { return summary.costs.Of(*loop); });
  const auto size_of = [](const Array& array) {
    return Cost{.bytes = static_cast<double>(LeafBytes(array.shape))};
  };
  SortByCost(summary.memory.arrays, size_of, kLargestArrays);
  return summary;
}

}  // namespace hlo::view
