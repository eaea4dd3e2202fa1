// Ops that combine many elements of a padded array, and so must not see its padding.
#include <algorithm>

#include "hlo/ir/float_format.h"
#include "hlo/ir/reducers.h"
#include "lib/transforms/expand/dynamic/padded.h"

namespace hlo::expand {
namespace {

bool IsTrivial(const WindowDimension& window) {
  return window.size == 1 && window.stride == 1 && window.padding_low == 0 &&
         window.padding_high == 0 && window.base_dilation == 1;
}

Value WindowCount(Value size, const WindowDimension& window) {
  if (!size || IsTrivial(window)) return size;
  Value length = Convert(size, ElementType::kS64);
  if (window.base_dilation != 1) length = length + Max(length - 1, 0) * (window.base_dilation - 1);
  const Value padded = length + (window.padding_low + window.padding_high);
  const int64_t extent = (window.size - 1) * window.window_dilation + 1;
  const Value count = (padded - extent) / window.stride + 1;
  return Convert(Select(padded >= extent, count, 0), ElementType::kS32);
}

// The operands of a reduction, with a value that it ignores in the padding of `dimensions`. HLO
// asks that of the initial value, but a simple reducer need not rely on it.
std::vector<Value> MaskedForReduction(const Instruction& op, PaddedOperands operands,
                                      IntList dimensions) {
  std::vector<Value> data = DataOf(operands);
  const int64_t count = op.operand_count() / 2;
  for (int64_t i = 0; i < count; ++i) {
    const Value neutral = NeutralFor(*op.callee(), data[i]);
    data[i] = operands[i].Masked(dimensions, neutral ? neutral : data[count + i]);
  }
  return data;
}

// The value that comes last in topk's total order.
Value Worst(Value like, bool is_largest) {
  const ElementType type = like.type();
  if (IsFloat(type) && FormatOf(type).has_sign() &&
      FormatOf(type).special_values != SpecialValues::kNanNegativeZero) {
    Literal extreme = Literal::Zeros(Shape::Scalar(type));
    extreme.SetBits(0, ~uint64_t{0} >> (64 - BitWidth(type) + (is_largest ? 0 : 1)));
    return {like.builder(), like.builder().Constant(std::move(extreme))};
  }
  return Identity(like.builder(), is_largest ? Opcode::kMaximum : Opcode::kMinimum, type);
}

}  // namespace

Value NeutralFor(const Computation& reducer, Value like) {
  const Instruction& root = *reducer.root();
  const bool is_simple = reducer.instruction_count() == 3 && CombinesParameters(root) &&
                         (!IsComplex(like.type()) || root.Is(Opcode::kAdd));
  return is_simple ? Identity(like.builder(), root.opcode(), like.type()) : Value();
}

Padded PadReduce(const Instruction& op, PaddedOperands operands) {
  const std::vector<Value> sizes = TieAll(operands);
  const IntList reduced = op.attrs<ReduceAttrs>().dimensions;
  Padded result = {Reapply(op, MaskedForReduction(op, operands, reduced))};
  for (const int64_t d : OtherDimensions(std::ssize(sizes), reduced))
    result.sizes.push_back(sizes[d]);
  return result;
}

Padded PadReduceWindow(const Instruction& op, PaddedOperands operands) {
  std::vector<Value> sizes = TieAll(operands);
  const Window window = op.attrs<ReduceWindowAttrs>().window;
  std::vector<int64_t> windowed;
  for (int64_t d = 0; d < window.size(); ++d) {
    if (!IsTrivial(window[d])) windowed.push_back(d);
    sizes[d] = WindowCount(sizes[d], window[d]);
  }
  return {Reapply(op, MaskedForReduction(op, operands, windowed)), sizes};
}

PadResult PadSelectAndScatter(const Instruction& op, PaddedOperands operands) {
  const Window window = op.attrs<SelectAndScatterAttrs>().window;
  for (int64_t d = 0; d < window.size(); ++d) {
    if (operands[0].is_dynamic(d) && !IsTrivial(window[d])) {
      return std::unexpected("its windows move along a dynamic dimension");
    }
  }
  return Padded{Reapply(op, {operands[0].data, operands[1].Zeroed(), operands[2].data}),
                operands[0].sizes};
}

// One more operand marks the padding, which sorts last.
Padded PadSort(const Instruction& op, PaddedOperands operands) {
  const std::vector<Value> sizes = TieAll(operands);
  const auto& attrs = op.attrs<SortAttrs>();
  std::vector<Value> data = DataOf(operands);
  const Value is_actual = operands[0].IsActual({attrs.dimension});
  if (!is_actual) return {Reapply(op, data), sizes};

  data.push_back(is_actual);
  std::vector<Shape> parameters;
  for (const Value operand : data)
    parameters.insert(parameters.end(), 2, Shape::Scalar(operand.type()));
  Computation* comparator =
      MakeComputation(is_actual, op.callee()->name(), parameters, [&](Values all) {
        const Values marks = all.last(2);
        const Value precedes = Inline(*op.callee(), all.first(all.size() - 2));
        return marks[0] & (precedes | ~marks[1]);
      });
  std::vector<Value> sorted = Unpack(Make(Opcode::kSort, {}, data, attrs, {comparator}));
  sorted.pop_back();
  const Shape written = op.shape();
  for (int64_t i = 0; Value& array : sorted) {
    array = Convert(array, (written.is_tuple() ? written.element(i++) : written).element_type());
  }
  return {written.is_tuple() ? Tuple(sorted) : sorted[0], sizes};
}

// The padding loses every tie, as it has the higher indices.
Padded PadTopK(const Instruction& op, const Padded& input) {
  const auto& attrs = op.attrs<TopKAttrs>();
  const int64_t row = input.data.rank() - 1;
  Padded result = {Reapply(op, {input.Masked({row}, Worst(input.data, attrs.largest))}),
                   input.sizes};
  if (input.is_dynamic(row)) result.sizes[row] = Min(input.sizes[row], attrs.k);
  return result;
}

// Both sides are masked, since zero times infinity is not zero.
Padded PadDot(const Instruction& op, PaddedOperands operands) {
  const auto& attrs = op.attrs<DotAttrs>();
  Padded& lhs = operands[0];
  Padded& rhs = operands[1];
  TieEach(lhs, attrs.lhs_batch_dims, rhs, attrs.rhs_batch_dims);
  TieEach(lhs, attrs.lhs_contracting_dims, rhs, attrs.rhs_contracting_dims);
  Padded result = {Reapply(
      op, {lhs.Masked(attrs.lhs_contracting_dims, 0), rhs.Masked(attrs.rhs_contracting_dims, 0)})};
  for (const int64_t d : attrs.lhs_batch_dims) result.sizes.push_back(lhs.sizes[d]);
  for (const int64_t d :
       OtherDimensions(lhs.data.rank(), attrs.lhs_batch_dims, attrs.lhs_contracting_dims)) {
    result.sizes.push_back(lhs.sizes[d]);
  }
  for (const int64_t d :
       OtherDimensions(rhs.data.rank(), attrs.rhs_batch_dims, attrs.rhs_contracting_dims)) {
    result.sizes.push_back(rhs.sizes[d]);
  }
  return result;
}

Padded PadConvolution(const Instruction& op, PaddedOperands operands) {
  const auto& attrs = op.attrs<ConvolutionAttrs>();
  const auto& [in, kernel, out] = attrs.dimensions;
  const Padded& input = operands[0];
  std::vector<Value> sizes(input.data.rank());
  const bool keeps_batch = attrs.batch_group_count == 1;
  if (keeps_batch) sizes[out.batch] = input.sizes[in.batch];
  for (int64_t i = 0; i < attrs.window.size(); ++i) {
    sizes[out.spatial[i]] = WindowCount(input.sizes[in.spatial[i]], attrs.window[i]);
  }
  const Value masked =
      keeps_batch ? input.Masked(Without(Iota(input.data.rank()), in.batch), 0) : input.Zeroed();
  return {Reapply(op, {masked, operands[1].Zeroed()}), sizes};
}

// The matrix is continued as the identity, which keeps the padding apart from the actual system.
Padded PadTriangular(const Instruction& op, PaddedOperands operands) {
  Padded& a = operands[0];
  const int64_t rows = a.data.rank() - 2;
  const int64_t columns = rows + 1;
  const bool solves = op.Is(Opcode::kTriangularSolve);
  const bool is_from_left = solves && op.attrs<TriangularSolveAttrs>().left_side;
  Tie(a.sizes[rows], a.sizes[columns]);
  TieAll(operands, is_from_left ? columns : rows);
  a.sizes[rows] = a.sizes[columns] = a.sizes[is_from_left ? rows : columns];

  std::vector<Value> data = DataOf(operands);
  if (a.is_dynamic(rows)) {
    const Value row = IotaOf(a.data.builder(), ElementType::kS32, a.data.sizes(), rows);
    data[0] = a.Masked({rows, columns},
                       Equal(row, IotaOf(row.builder(), row.type(), row.sizes(), columns)));
    if (solves) data[1] = operands[1].Masked({is_from_left ? rows : columns}, 0);
  }
  return {Reapply(op, data), operands.back().sizes};
}

}  // namespace hlo::expand
