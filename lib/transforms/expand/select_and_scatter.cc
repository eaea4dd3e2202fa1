// Finds the position that each window selects, and scatters the source there.
//
//   select-and-scatter(x, source, init)   =>   (_, positions) = reduce-window(x, iota)
//                                              scatter(broadcast(init), positions, source)
//
// Where an element lies in only a few windows, it can instead ask each whether it was selected.
// That needs no atomics, keeps the order of the updates, and fuses with its neighbours.
#include <span>
#include <vector>

#include "hlo/support/saturating.h"
#include "lib/transforms/expand/expander.h"

namespace hlo {
namespace expand {
namespace {

// The position of padding. A window of nothing else scatters out of bounds, which drops its value.
constexpr int64_t kNowhere = -1;
constexpr int64_t kMaxWindowsPerElement = 9;

// Of two (value, position) pairs, the one that `select` keeps. It is asked about them in the order
// of their positions, whichever order the reduction takes.
Value Choose(const Computation& select, Values pairs) {
  const Value is_ordered = pairs[1] < pairs[3];
  const Value first = Select(is_ordered, pairs[0], pairs[2]);
  const Value second = Select(is_ordered, pairs[2], pairs[0]);
  const Value first_position = Min(pairs[1], pairs[3]);
  const Value second_position = Max(pairs[1], pairs[3]);
  const Value is_selected = Inline(select, {first, second});
  const Value keeps_first = is_selected & (first_position > kNowhere);
  return Tuple(
      {Select(keeps_first, first, second), Select(keeps_first, first_position, second_position)});
}

// In row-major order.
Value Positions(Value x) {
  const int64_t count = x.shape().element_count();
  return Reshape(IotaOf(x.builder(), IndexType(count), {count}, 0), x.sizes());
}

Value SelectPositions(const Instruction& op, Value x) {
  Builder& builder = x.builder();
  const Value positions = Positions(x);
  const Value zero = Scalar(builder, x.type(), 0);
  const Value nowhere = Scalar(builder, positions.type(), kNowhere);
  Computation* choose = MakeComputation(
      zero, "select_position", {zero.shape(), nowhere.shape(), zero.shape(), nowhere.shape()},
      [&](Values pairs) { return Choose(*op.callee(SelectAndScatterAttrs::kSelect), pairs); });
  return Element(Make(Opcode::kReduceWindow, {}, {x, positions, zero, nowhere},
                      ReduceWindowAttrs{op.attrs<SelectAndScatterAttrs>().window}, {choose}),
                 1);
}

Value ExpandSelectAndScatter(const Instruction& op, Values operands) {
  const Value x = operands[0];
  const int64_t count = x.shape().element_count();
  const Value initial = Broadcast(Convert(operands[2], op.element_type()), {count});
  if (count == 0) return Reshape(initial, x.sizes());
  const Value positions = SelectPositions(op, x);
  const ScatterAttrs attrs = {.inserted_window_dims = {0},
                              .scatter_dims_to_operand_dims = {0},
                              .index_vector_dim = positions.rank()};
  return Reshape(Make(Opcode::kScatter, {}, {initial, positions, operands[1]}, attrs,
                      {op.callee(SelectAndScatterAttrs::kScatter)}),
                 x.sizes());
}

// The most windows that an element lies in, along one dimension.
int64_t Overlaps(const WindowDimension& window) {
  return SaturatingProduct(window.size - 1, window.window_dilation) / window.stride + 1;
}

bool HasFewOverlaps(const Instruction& op) {
  int64_t count = 1;
  for (int64_t i = 0; const WindowDimension& window : op.attrs<SelectAndScatterAttrs>().window) {
    if (window.base_dilation != 1 || window.padding_low < 0 || window.padding_low >= window.size ||
        window.stride > op.shape().dimension(i++)) {
      return false;
    }
    count = SaturatingProduct(count, Overlaps(window));
  }
  return count <= kMaxWindowsPerElement && op.operand(1)->shape().element_count() > 0 &&
         op.operand(1)->element_type() == op.element_type() &&
         op.callee(SelectAndScatterAttrs::kScatter)->root()->element_type() == op.element_type();
}

// For each element of the result, the value of the last window that starts at or before it, or of
// the one that is `back` windows earlier in each dimension.
Value Spread(const Instruction& op, Value per_window, std::span<const int64_t> back, Term none) {
  std::vector<PadDimension> padding;
  for (int64_t i = 0; const WindowDimension& window : op.attrs<SelectAndScatterAttrs>().window) {
    const int64_t length = per_window.size(i) * window.stride;
    if (window.stride > 1) {
      per_window = Reshape(Repeat(per_window, i + 1, window.stride),
                           With(Without(per_window.sizes(), i), i, length));
    }
    const int64_t low = back[i] * window.stride - window.padding_low;
    padding.push_back({low, op.shape().dimension(i++) - length - low});
  }
  return Make(Opcode::kPad, {}, {per_window, Scalar(per_window.builder(), per_window.type(), none)},
              PadAttrs{padding});
}

Value ExpandByGathering(const Instruction& op, Values operands) {
  const Value x = operands[0];
  const Value selected = SelectPositions(op, x);
  const Value own = Positions(x);
  std::vector<int64_t> overlaps;
  int64_t count = 1;
  for (const WindowDimension& window : op.attrs<SelectAndScatterAttrs>().window) {
    count *= overlaps.emplace_back(Overlaps(window));
  }
  Value result = Broadcast(Convert(operands[2], op.element_type()), x.sizes());
  std::vector<int64_t> back(overlaps.size());
  while (count-- > 0) {
    for (int64_t i = std::ssize(back) - 1, rest = count; i >= 0; rest /= overlaps[i--]) {
      back[i] = rest % overlaps[i];
    }
    const Value next = Make(Opcode::kMap, {}, {result, Spread(op, operands[1], back, 0)},
                            MapAttrs{}, {op.callee(SelectAndScatterAttrs::kScatter)});
    result = Select(Equal(Spread(op, selected, back, kNowhere), own), next, result);
  }
  return result;
}

}  // namespace
}  // namespace expand

absl::Status ExpandSelectAndScatters(Module& module, Rewriter& rewriter) {
  const bool gathers = rewriter.IntOption("gather") != 0;
  const auto matches = [&](const Instruction& op) {
    return op.Is(Opcode::kSelectAndScatter) && (!gathers || expand::HasFewOverlaps(op));
  };
  return expand::ExpandAll(
      module, rewriter,
      {matches, gathers ? expand::ExpandByGathering : expand::ExpandSelectAndScatter});
}

}  // namespace hlo
