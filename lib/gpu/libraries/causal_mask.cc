// Tells a causal mask from others: a comparison of two iotas, or a constant that holds its values.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "hlo/ir/matcher.h"
#include "lib/gpu/libraries/attention_match.h"

namespace hlo::gpu {
namespace {

constexpr int kMaxSteps = 64;

// Goes back through what renames a value, and out of the loops that carry it unchanged.
OrderedArray OriginOf(OrderedArray value, Axes& axes, ValueTracer& tracer) {
  while (tracer.Spend()) {
    const ValueTracer::Value source = tracer.Source({value.array});
    // The array is only read, but its type is that of arrays that are rewritten.
    if (source.path.empty()) value.array = const_cast<Instruction*>(source.instruction);
    std::optional<OrderedArray> operand = axes.OperandOf(value);
    if (!operand) break;
    value = *std::move(operand);
  }
  return value;
}

// The axis that the value counts along.
std::optional<int64_t> CountedAxis(const OrderedArray& value, Axes& axes) {
  const Instruction& iota = *value.array;
  if (!iota.Is(Opcode::kIota) || !IsInteger(iota.element_type()) ||
      BitWidth(iota.element_type()) < 32) {
    return std::nullopt;
  }
  const std::optional<AxisGroups> groups = axes.Group(value.order, iota.shape());
  if (!groups) return std::nullopt;
  const AxisOrder& counted = (*groups)[iota.attrs<IotaAttrs>().dimension];
  return counted.size() == 1 ? std::optional(counted[0]) : std::nullopt;
}

std::optional<int64_t> RowOfComparison(const Mask& mask, Attention& attention,
                                       ValueTracer& tracer) {
  const Instruction& compare = *mask.predicate.array;
  std::optional<int64_t> sides[2];
  for (const int side : {0, 1}) {
    sides[side] =
        CountedAxis(OriginOf({compare.operand(side), mask.predicate.order}, attention.axes, tracer),
                    attention.axes);
  }
  // row >= key, key <= row, or their opposites.
  const Direction direction = compare.attrs<CompareAttrs>().direction;
  if (sides[1] == attention.key &&
      direction == (mask.is_inverted ? Direction::kLt : Direction::kGe)) {
    return sides[0];
  }
  if (sides[0] == attention.key &&
      direction == (mask.is_inverted ? Direction::kGt : Direction::kLe)) {
    return sides[1];
  }
  return std::nullopt;
}

std::optional<int64_t> RowOfConstant(const Mask& mask, const Attention& attention) {
  const AxisOrder& order = mask.predicate.order;
  const Literal& values = mask.predicate.array->literal();
  if (!values.is_known() || order.size() != 2 || order[1] != attention.key) return std::nullopt;
  const int64_t keys = attention.axes.size(attention.key);
  for (int64_t i = 0; i < values.shape().element_count(); ++i) {
    const bool is_kept = (values.GetInteger(i) != 0) != mask.is_inverted;
    if (is_kept != (i % keys <= i / keys)) return std::nullopt;
  }
  return order[0];
}

}  // namespace

std::optional<int64_t> CausalAxis(Attention& attention, ValueTracer& tracer) {
  if (!attention.mask) return std::nullopt;
  tracer.Begin(kMaxSteps);
  const Mask mask{OriginOf(attention.mask->predicate, attention.axes, tracer),
                  attention.mask->is_inverted};
  std::optional<int64_t> row;
  if (mask.predicate.array->Is(Opcode::kCompare)) row = RowOfComparison(mask, attention, tracer);
  if (mask.predicate.array->Is(Opcode::kConstant)) row = RowOfConstant(mask, attention);
  const bool is_square = row && std::ranges::contains(attention.queries, *row) &&
                         attention.axes.size(*row) == attention.axes.size(attention.key);
  return is_square ? row : std::nullopt;
}

}  // namespace hlo::gpu
