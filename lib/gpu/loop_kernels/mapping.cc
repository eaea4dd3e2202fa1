// Chooses which thread computes what, by trying tiles and ways to share terms under the cost model.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <numeric>
#include <ranges>
#include <utility>
#include <vector>

#include "hlo/ir/computation.h"
#include "lib/gpu/loop_kernels/cost.h"
#include "lib/gpu/loop_kernels/steps.h"

namespace hlo::gpu::loops {
namespace {

constexpr int64_t kMaxTileSide = 16;
constexpr int64_t kMaxUnroll = 16;
// The instructions that tiles and unrolling may grow a stage to. ptxas takes time for each.
constexpr double kMaxStageCode = 400;
// A private stage this small has no loop, so that its registers have constant indices.
constexpr int64_t kMaxPrivateElements = 64;
constexpr double kMaxPrivateCode = 1000;
constexpr int64_t kMaxGroups = 512;

Sizes RowMajorOrder(const Stage& stage) {
  Sizes order(stage.sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  return order;
}

Mapping PrivateMapping(const Stage& stage) {
  const int64_t size = Product(stage.sizes), terms = Product(stage.terms);
  Mapping mapping = {.tile = stage.sizes, .order = RowMajorOrder(stage)};
  if (size > kMaxPrivateElements) {
    std::ranges::fill(mapping.tile, 1);
    mapping.tile.back() = std::gcd(stage.sizes.back(), 4);
  }
  const double code = static_cast<double>(size) * (stage.operations + 1);
  const bool unrolls = static_cast<double>(terms) * code <= kMaxPrivateCode;
  mapping.unroll = unrolls ? terms : std::gcd(terms, 4 * code <= kMaxStageCode ? 4 : 1);
  return mapping;
}

// 1, 2, 4 and so on, as far as they divide the number.
Sizes PowersOfTwoIn(int64_t number, int64_t limit) {
  Sizes powers;
  for (int64_t power = 1; power <= limit && number % power == 0; power *= 2)
    powers.push_back(power);
  return powers;
}

// At least as many as an accumulator of this result has.
int64_t AccumulatorBytes(const Graph& graph, ArrayId first, ArrayId result) {
  const Instruction& op = *graph[first].instruction;
  if (op.Is(Opcode::kReduce))
    return ByteWidth(op.callee()->parameter(result - first)->element_type());
  int64_t part = std::max<int64_t>(ByteWidth(PartType(op.element_type())), 4);
  for (const Instruction* operand : op.operands()) {
    part = std::max<int64_t>(part, ByteWidth(PartType(operand->element_type())));
  }
  return IsComplex(op.element_type()) ? 2 * part : part;
}

class MappingSearch {
 public:
  MappingSearch(const Plan& plan, const Stage& stage)
      : plan_(plan), stage_(stage), terms_(Product(stage.terms)), budget_(RegisterBudget(plan)) {}

  // Tiles span the two longest dimensions, either of which may be the one that threads differ in.
  Mapping Run() {
    Sizes longest = RowMajorOrder(stage_);
    std::ranges::stable_sort(longest, std::greater(), [&](int64_t i) { return stage_.sizes[i]; });
    while (!longest.empty() && stage_.sizes[longest.back()] == 1) longest.pop_back();
    longest.resize(std::min<size_t>(longest.size(), 2));
    Mapping mapping = {.tile = Sizes(stage_.sizes.size(), 1), .order = RowMajorOrder(stage_)};
    best_ = mapping;
    if (longest.empty()) TryShares(mapping);
    for (size_t i = 0; i < longest.size(); ++i) {
      const int64_t fastest = longest[i], other = longest[longest.size() - 1 - i];
      mapping.order = RowMajorOrder(stage_);
      std::ranges::stable_partition(mapping.order, [&](int64_t each) { return each == fastest; });
      const int64_t other_side = stage_.is_fold && other != fastest ? kMaxTileSide : 1;
      for (const int64_t across : PowersOfTwoIn(stage_.sizes[other], other_side)) {
        for (const int64_t along : PowersOfTwoIn(stage_.sizes[fastest], 4)) {
          mapping.tile[other] = across;
          mapping.tile[fastest] = along;
          TryShares(mapping);
        }
      }
    }
    return best_;
  }

 private:
  void TryShares(Mapping mapping) {
    const int64_t tiles = Product(stage_.sizes) / Product(mapping.tile);
    const int64_t spare = std::max<int64_t>(TeamThreads(plan_) / tiles, 1);
    Sizes unrolls = PowersOfTwoIn(terms_, kMaxUnroll);
    if (terms_ <= kMaxUnroll && unrolls.back() != terms_) unrolls.push_back(terms_);
    for (const int64_t unroll : unrolls) {
      mapping.unroll = unroll;
      const int64_t steps = terms_ / unroll;
      const auto most = static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(steps, kWarp)));
      const auto fitting = static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(spare, most)));
      for (int64_t last = 0; const int64_t lanes : {int64_t{1}, fitting, most}) {
        if (std::exchange(last, lanes) == lanes) continue;
        mapping.lanes = lanes;
        mapping.groups = 1;
        Try(mapping);
        mapping.groups = std::min({spare / lanes, steps / lanes, kMaxGroups});
        if (mapping.groups > 1 && !stage_.combines) Try(mapping);
      }
    }
  }

  void Try(const Mapping& mapping) {
    Effort effort = EffortOf(plan_, stage_, mapping);
    if (Product(mapping.tile) * mapping.unroll > 1 &&
        (effort.code > kMaxStageCode || effort.registers > budget_)) {
      return;
    }
    if (mapping.groups > 1) {
      const auto partials = static_cast<double>(Product(stage_.sizes) * mapping.groups);
      if (plan_.form.team == Team::kBlock &&
          partials * 4 * static_cast<double>(stage_.arrays.size()) >
              static_cast<double>(plan_.form.shared_limit) / 3) {
        return;
      }
      const double combining = plan_.form.team == Team::kGrid ? 0 : partials / kWarp;
      effort += {.issue = combining, .cache = combining, .latency = BarrierCycles(plan_) + 150};
    }
    // Of two that are about as fast, the shorter is quicker to compile.
    const double cycles = CyclesOf(plan_, effort) * (1 + effort.code / kMaxStageCode / 20);
    if (cycles < least_) {
      least_ = cycles;
      best_ = mapping;
    }
  }

  const Plan& plan_;
  const Stage& stage_;
  int64_t terms_;
  int64_t budget_;
  Mapping best_;
  double least_ = std::numeric_limits<double>::infinity();
};

// Makes the stage write partial results, and returns the one that combines them.
Stage SplitOffCombining(Plan& plan, Stage& stage) {
  Stage combining = {.arrays = stage.arrays,
                     .sizes = stage.sizes,
                     .terms = {stage.mapping.groups},
                     .is_fold = true,
                     .combines = true,
                     .operations = stage.operations};
  for (Access& access : stage.accesses) {
    if (!access.is_write) {
      // Init values are scalars, and are needed at the end.
      if (plan.placements[access.place].size() > 1) continue;
      combining.accesses.push_back(access);
      combining.accesses.back().strides.assign(stage.sizes.size() + 1, 0);
      continue;
    }
    Access& result = combining.accesses.emplace_back(access);
    result.strides.resize(stage.sizes.size());
    result.strides.push_back(0);

    Placement partial = {.memory = OwnMemoryOf(plan.form.team), .sizes = stage.sizes};
    partial.sizes.insert(partial.sizes.begin(), stage.mapping.groups);
    partial.axes.assign(partial.sizes.size(), -1);
    const ArrayId first = access.place - plan.graph[access.place].leaf;
    access.element_bytes = AccumulatorBytes(plan.graph, first, access.place);
    access.place = static_cast<int32_t>(plan.placements.size());
    LayOut(partial, access.element_bytes);
    std::ranges::copy(partial.strides | std::views::drop(1), access.strides.begin());
    Access read = {access.place, partial.strides, access.element_bytes};
    std::ranges::rotate(read.strides, read.strides.begin() + 1);
    combining.accesses.push_back(std::move(read));
    stage.partials.push_back(access.place);
    plan.placements.push_back(std::move(partial));
  }
  combining.partials = stage.partials;
  return combining;
}

}  // namespace

void MapStages(Plan& plan) {
  for (std::vector<Phase>& phases : plan.phases) {
    for (size_t i = 0; i < phases.size(); ++i) {
      Phase combining = {.ends_in_barrier = true};
      for (Stage& stage : phases[i].stages) {
        stage.mapping = stage.is_private ? PrivateMapping(stage) : MappingSearch(plan, stage).Run();
        if (stage.mapping.groups > 1) combining.stages.push_back(SplitOffCombining(plan, stage));
        for (Access& access : stage.accesses)
          access.width = WidthOf(plan, stage, stage.mapping, access);
      }
      if (!combining.stages.empty()) phases.insert(phases.begin() + i + 1, std::move(combining));
    }
  }
}

}  // namespace hlo::gpu::loops
