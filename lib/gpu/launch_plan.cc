#include "hlo/gpu/launch_plan.h"

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <span>
#include <variant>
#include <vector>

#include "hlo/analysis/leaves.h"

namespace hlo::gpu {
namespace {

// Visits the slices that a thunk names, whether it is const or not. Swaps do not count.
template <typename AnyThunk, typename Visit>
void ForEachSlice(AnyThunk& thunk, Visit visit) {
  const auto visit_array = [&](auto& array) {
    visit(array.slice);
    visit(array.sizes);
  };
  std::ranges::for_each(thunk.discards, visit);
  if (auto* launch = std::get_if<KernelThunk>(&thunk.action)) {
    for (auto& argument : launch->arguments) {
      if (auto* slice = std::get_if<Slice>(&argument)) visit(*slice);
    }
  } else if (auto* call = std::get_if<LibraryThunk>(&thunk.action)) {
    std::ranges::for_each(call->operands, visit);
    std::ranges::for_each(call->results, visit);
  } else if (auto* host = std::get_if<HostThunk>(&thunk.action)) {
    std::ranges::for_each(host->operands, visit_array);
    std::ranges::for_each(host->results, visit_array);
  } else if (auto* copy = std::get_if<CopyThunk>(&thunk.action)) {
    visit(copy->source);
    visit(copy->destination);
  } else if (auto* memset = std::get_if<MemsetThunk>(&thunk.action)) {
    visit(memset->destination);
  } else if (auto* loop = std::get_if<WhileThunk>(&thunk.action)) {
    visit(loop->predicate);
  } else if (auto* choice = std::get_if<ConditionalThunk>(&thunk.action)) {
    visit_array(choice->selector);
  }
}

void ApplySwaps(std::span<const Swap> swaps, Slice& slice) {
  for (const auto& [first, second] : swaps) {
    if (!slice.Overlaps(first) && !slice.Overlaps(second)) continue;
    const auto [from, to] = slice.Overlaps(first) ? Swap{first, second} : Swap{second, first};
    slice = {to.allocation, to.offset + (slice.offset - from.offset), slice.size};
    return;
  }
}

}  // namespace

Literal ValueOf(const Allocation& constant) {
  const Shape whole = constant.constant->shape();
  const Shape shape = LeafShape(whole, constant.constant_leaf);
  Literal value = constant.constant->literal();
  for (const int64_t index : IndexOfLeaf(whole, constant.constant_leaf)) {
    if (value.elements().empty()) return Literal::Unknown(shape);
    value = Literal(value.element(index));
  }
  return value.is_known() ? value.WithShape(shape) : Literal::Unknown(shape);
}

std::vector<SequenceId> SequencesOf(const Thunk& thunk) {
  if (const auto* loop = std::get_if<ForThunk>(&thunk.action)) return {loop->body};
  if (const auto* loop = std::get_if<WhileThunk>(&thunk.action)) {
    return {loop->condition, loop->body};
  }
  if (const auto* choice = std::get_if<ConditionalThunk>(&thunk.action)) return choice->branches;
  return {};
}

bool HasSteps(const Thunk& thunk) {
  bool has_steps = false;
  ForEachSlice(thunk, [&](const Slice& slice) { has_steps |= slice.step != 0; });
  if (const auto* launch = std::get_if<KernelThunk>(&thunk.action)) {
    for (const KernelThunk::Argument& argument : launch->arguments) {
      const auto* integer = std::get_if<Progression>(&argument);
      has_steps |= integer && integer->step != 0;
    }
  }
  return has_steps;
}

Thunk InTrips(const Thunk& thunk, std::span<const Trip> trips) {
  Thunk result = thunk;
  result.origin = &thunk.planned();
  if (trips.empty()) return result;
  const int64_t innermost = trips.back().number;
  ForEachSlice(result, [&](Slice& slice) {
    slice = {slice.allocation, slice.offset + slice.step * innermost, slice.size};
  });
  if (auto* launch = std::get_if<KernelThunk>(&result.action)) {
    for (KernelThunk::Argument& argument : launch->arguments) {
      if (auto* integer = std::get_if<Progression>(&argument)) *integer = {integer->At(innermost)};
    }
  }
  for (const Trip& trip : std::views::reverse(trips)) {
    if (trip.number % 2 == 0 || trip.loop->swaps.empty()) continue;
    ForEachSlice(result, [&](Slice& slice) { ApplySwaps(trip.loop->swaps, slice); });
  }
  return result;
}

int VersionOf(const LaunchPlan& plan) {
  const auto is_newer = [](const Thunk& thunk) {
    const auto* loop = std::get_if<ForThunk>(&thunk.action);
    const auto* call = std::get_if<LibraryThunk>(&thunk.action);
    return HasSteps(thunk) || (loop && !loop->swaps.empty()) ||
           (call && PlanVersionOf(call->descriptor) > 1);
  };
  const auto has_newer_launch = [](const KernelInfo& kernel) {
    return kernel.dynamic_shared_bytes > 0 || kernel.is_cooperative;
  };
  const bool needs_version_2 = std::ranges::any_of(plan.sequences | std::views::join, is_newer) ||
                               std::ranges::any_of(plan.kernels, has_newer_launch);
  return needs_version_2 ? 2 : 1;
}

}  // namespace hlo::gpu
