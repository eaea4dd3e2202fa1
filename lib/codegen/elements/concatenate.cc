#include "lib/codegen/elements/concatenate.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "lib/codegen/elements/movement.h"
#include "lib/codegen/ssa/arithmetic.h"

namespace hlo::gpu::codegen {
namespace {

// An array as a range of another, along one dimension.
struct Part {
  Array whole;
  int64_t start = 0;
};

Part AsPart(const Context& context, Array array, int64_t dimension) {
  if (!array.node->Is(Opcode::kSlice) || context.FindStored(array)) return {array};
  const Array whole = array.node->operands[0];
  const auto slice = array.node->attrs<SliceAttrs>().slice;
  for (int64_t i = 0; i < slice.size(); ++i) {
    const bool is_cut = array.shape().dimension(i) != whole.shape().dimension(i);
    if (slice[i].stride != 1 || (is_cut && i != dimension)) return {array};
  }
  return whole.type() == array.type() ? Part{whole, slice[dimension].start} : Part{array};
}

// For a concatenate of ranges of one array, such as a roll: where in that array an element is.
Index RolledPosition(Emitter& emitter, const Node& node, std::span<const Part> parts, Index at) {
  const int64_t dimension = node.attrs<DimensionAttrs>().dimension;
  std::vector<int64_t> starts = {0};
  std::vector<int64_t> shifts;
  int64_t unit = 0;  // Keeping it out of the selection keeps the lanes of a vector together.
  for (size_t i = 0; i < parts.size(); ++i) {
    unit = std::gcd(unit, shifts.emplace_back(parts[i].start - starts.back()));
    starts.push_back(starts.back() + node.operand_shape(i).dimension(dimension));
  }
  if (unit == 0) return at;
  const auto [least, most] = std::ranges::minmax(shifts);
  Value shift =
      emitter.builder().Integer(std::max(-least, most) > INT32_MAX ? kI64 : kI32, shifts[0] / unit);
  for (size_t i = 1; i < parts.size(); ++i) {
    shift = Select(IsBelow(at, starts[i]), shift, shift.Like(shifts[i] / unit));
  }
  return Assume(at + emitter.indexer().Variable(shift, {least / unit, most / unit}) * unit,
                {0, parts[0].whole.shape().dimension(dimension) - 1});
}

// The arrays that an element of `array` takes one element of. Nothing if
// finding them takes long.
std::optional<Arrays> SourcesInStep(const Context& context, Array array) {
  constexpr size_t kMaxVisits = 96;
  Arrays visited = {array}, sources;
  for (size_t i = 0; i < visited.size(); ++i) {
    if (visited.size() > kMaxVisits) return std::nullopt;
    const Node& node = *visited[i].node;
    if (context.FindStored(visited[i]) || !IsOneToOne(node)) {
      const bool is_splat = node.Is(Opcode::kBroadcast) && node.operands[0].size() == 1;
      if (!is_splat && visited[i].size() > 1) sources.push_back(visited[i]);
      continue;
    }
    for (const Array operand : node.operands) {
      if (!std::ranges::contains(visited, operand)) visited.push_back(operand);
    }
  }
  return sources;
}

// Whether the operands have one shape and mostly the same sources, as the gates of an LSTM or the
// halves of a rotation do. Computing all of them at one place then takes few more loads than one.
bool HaveCommonSources(const Context& context, const Node& concatenate) {
  Arrays all;
  size_t total = 0;
  for (const Array operand : concatenate.operands) {
    const std::optional<Arrays> sources = SourcesInStep(context, operand);
    if (!sources || operand.size() != concatenate.operands[0].size()) return false;
    total += sources->size();
    for (const Array source : *sources) {
      if (!std::ranges::contains(all, source)) all.push_back(source);
    }
  }
  return 2 * all.size() * concatenate.operands.size() <= 3 * total;
}

}  // namespace

Task<Scalar> Concatenate(Emitter& emitter, const Node& node, const Coordinates& at) {
  const int64_t dimension = node.attrs<DimensionAttrs>().dimension;
  std::vector<Part> parts;
  for (Array operand : node.operands)
    parts.push_back(AsPart(emitter.context(), operand, dimension));
  const bool selects = !at[dimension]->terms.empty() && parts.size() <= kMaxBranchlessOperands;
  if (selects && std::ranges::count(parts, parts[0].whole, &Part::whole) == std::ssize(parts)) {
    Coordinates place = at;
    place[dimension] = RolledPosition(emitter, node, parts, at[dimension]);
    co_return co_await emitter.Read(parts[0].whole, place);
  }
  const bool shares_place = selects && HaveCommonSources(emitter.context(), node);
  Builder& builder = emitter.builder();
  Scalars result;
  Coordinates from = at;
  for (int64_t start = 0; Array operand : node.operands) {
    const Range range = {0, operand.shape().dimension(dimension) - 1};
    const Index position = at[dimension] - std::exchange(start, start + range.high + 1);
    const Value is_here = IsWithin(position, range);
    if (is_here.constant() == 0) continue;
    // The first operand stands wherever no later one does.
    const bool branches = !result.empty() && node.operands.size() > kMaxBranchlessOperands;
    if (branches) builder.BeginIf(is_here);
    from[dimension] = branches       ? Assume(position, range)
                      : shares_place ? at[dimension] % (range.high + 1)
                                     : Confine(position, range);
    const Scalars element(1, Convert(co_await emitter.Read(operand, from), node.type()));
    if (branches) {
      result = Unflatten(result, builder.EndIf(Flatten(element), Flatten(result)));
    } else {
      result = result.empty() ? element : Select(is_here, element, result);
    }
  }
  co_return result.empty() ? Zero(builder, node.type()) : result[0];
}

}  // namespace hlo::gpu::codegen
