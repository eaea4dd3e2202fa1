// Data movement and tuples.
#include "lib/transforms/expand/value.h"
#include "lib/transforms/loops/tuples.h"

namespace hlo::expand {
namespace {

IntList Resized(IntList sizes, int64_t dimension, int64_t size) {
  return With(Without(sizes, dimension), dimension, size);
}

// Appends start indices that are 0 but in one dimension.
void AppendStart(std::vector<Value>& operands, int64_t dimension, Value start) {
  const int64_t rank = operands[0].rank();
  const Value zero = rank > 1 ? Scalar(start.builder(), start.type(), 0) : start;
  for (int64_t i = 0; i < rank; ++i) operands.push_back(i == dimension ? start : zero);
}

}  // namespace

IntList Without(IntList list, int64_t position) {
  std::vector<int64_t> entries = list.ToVector();
  entries.erase(entries.begin() + position);
  return entries;
}

IntList With(IntList list, int64_t position, int64_t entry) {
  std::vector<int64_t> entries(list.begin(), list.begin() + position);
  entries.push_back(entry);
  entries.append_range(std::span(list).subspan(position));
  return entries;
}

Value Broadcast(Value x, IntList sizes, IntList dimensions) {
  if (x.sizes() == sizes && dimensions == Iota(sizes.size())) return x;
  return Make(Opcode::kBroadcast, Shape::Array(x.type(), sizes), {x}, DimensionsAttrs{dimensions});
}

Value Repeat(Value x, int64_t dimension, int64_t count) {
  return Broadcast(x, With(x.sizes(), dimension, count), Without(Iota(x.rank() + 1), dimension));
}

Value Reshape(Value x, IntList sizes) { return {x.builder(), x.builder().Reshape(x.get(), sizes)}; }

Value Transpose(Value x, IntList permutation) {
  if (permutation == Iota(x.rank())) return x;
  std::vector<int64_t> sizes;
  for (const int64_t dimension : permutation) sizes.push_back(x.size(dimension));
  return Make(Opcode::kTranspose, Shape::Array(x.type(), sizes), {x}, DimensionsAttrs{permutation});
}

Value Reverse(Value x, IntList dimensions) {
  return dimensions.empty() ? x : Make(Opcode::kReverse, {}, {x}, DimensionsAttrs{dimensions});
}

Value Slice(Value x, int64_t dimension, int64_t start, int64_t limit) {
  if (start == 0 && limit == x.size(dimension)) return x;
  std::vector<SliceDimension> ranges;
  for (const int64_t size : x.sizes()) ranges.push_back({.limit = size});
  ranges[dimension] = {start, limit};
  return Make(Opcode::kSlice, {}, {x}, SliceAttrs{ranges});
}

Value Concatenate(Values parts, int64_t dimension) {
  return parts.size() == 1 ? parts[0]
                           : Make(Opcode::kConcatenate, {}, parts, DimensionAttrs{dimension});
}

Value Stack(Values parts, int64_t dimension) {
  std::vector<Value> layers;
  for (const Value part : parts) layers.push_back(Reshape(part, With(part.sizes(), dimension, 1)));
  return Concatenate(layers, dimension);
}

Value PadTo(Value x, int64_t dimension, int64_t size, Term filler) {
  if (size == x.size(dimension)) return x;
  std::vector<PadDimension> padding(x.rank());
  padding[dimension].high = size - x.size(dimension);
  return Make(Opcode::kPad, {}, {x, Scalar(x.builder(), x.type(), filler)}, PadAttrs{padding});
}

Value At(Value x, int64_t dimension, int64_t index) {
  return Reshape(Slice(x, dimension, index, index + 1), Without(x.sizes(), dimension));
}

Value At(Value x, int64_t dimension, Value index) {
  std::vector<Value> operands = {x};
  AppendStart(operands, dimension, index);
  const Value part = Make(Opcode::kDynamicSlice, {}, operands,
                          DynamicSliceAttrs{Resized(x.sizes(), dimension, 1)});
  return Reshape(part, Without(x.sizes(), dimension));
}

Value Update(Value x, int64_t dimension, Value start, Value part) {
  std::vector<Value> operands = {x, part};
  AppendStart(operands, dimension, start);
  return Make(Opcode::kDynamicUpdateSlice, {}, operands);
}

Value Tuple(Values elements) {
  Builder& builder = elements[0].builder();
  return {builder, builder.Tuple(InstructionsOf(elements))};
}

Value Element(Value tuple, int64_t index) {
  return {tuple.builder(), hlo::ElementOf(tuple.builder(), tuple.get(), index)};
}

std::vector<Value> Unpack(Value value) {
  if (!value.shape().is_tuple()) return {value};
  std::vector<Value> elements;
  elements.reserve(value.shape().tuple_size());
  for (int64_t i = 0; i < value.shape().tuple_size(); ++i) elements.push_back(Element(value, i));
  return elements;
}

}  // namespace hlo::expand
