// Map, reduce, reduce-window and select-and-scatter. Each applies its computation to many outputs
// at a time.
#include <algorithm>
#include <cstring>
#include <optional>

#include "hlo/support/saturating.h"
#include "lib/eval/ops.h"
#include "lib/eval/scalar_function.h"
#include "lib/eval/window.h"

namespace hlo::eval {
namespace {

// A simple reducer first combines this many neighbours, and then their results, and so on. The
// rounding error of a long sum then grows with the logarithm of its length.
constexpr int64_t kBlockSize = 32;

std::vector<ElementType> TypesOf(std::span<const Literal> arrays) {
  std::vector<ElementType> types;
  for (const Literal& array : arrays) types.push_back(TypeOf(array));
  return types;
}

// Folds elements of the inputs into accumulators that start from the initial values.
class Reducer {
 public:
  // The operands are the inputs and then the initial values. They become the reducer's own types.
  Reducer(Context& context, const Computation& computation, Values operands)
      : count_(operands.size() / 2),
        inits_(ConvertToParameters(computation, operands).last(count_)),
        function_(context, computation, ParameterTypes(operands), TypesOf(inits_)),
        inputs_(2 * count_),
        outputs_(count_) {}

  std::vector<Literal> NewAccumulators(DimSpan sizes) const {
    std::vector<Literal> accumulators;
    for (const Literal& init : inits_) accumulators.push_back(Writable(Broadcast(init, sizes, {})));
    return accumulators;
  }

  // accumulators[to + i] = reducer(accumulators[to + i], elements[from + i]) for i below `count`.
  absl::Status Fold(Values accumulators, int64_t to, std::span<const Literal> elements,
                    int64_t from, int64_t count) {
    for (int64_t i = 0; i < count_; ++i) {
      inputs_[i] = outputs_[i] =
          accumulators[i].mutable_bytes().data() + to * WidthOf(accumulators[i]);
      inputs_[count_ + i] = elements[i].bytes().data() + from * WidthOf(elements[i]);
    }
    return function_.Apply(inputs_, outputs_, count);
  }

 private:
  static Values ConvertToParameters(const Computation& computation, Values operands) {
    for (size_t i = 0; i < operands.size(); ++i) {
      const Instruction* parameter =
          computation.parameter((i + operands.size() / 2) % operands.size());
      operands[i] = Convert(operands[i], parameter->element_type());
    }
    return operands;
  }

  static std::vector<ElementType> ParameterTypes(Values operands) {
    std::vector<ElementType> types = TypesOf(operands);
    std::ranges::rotate(types, types.begin() + types.size() / 2);
    return types;
  }

  int64_t count_;
  Values inits_;
  ScalarFunction function_;
  std::vector<const std::byte*> inputs_;
  std::vector<std::byte*> outputs_;
};

// Shortens a row-major matrix of `rows` by `width` to one row for each block of rows.
absl::StatusOr<Literal> ReduceBlocks(Reducer& reducer, const Literal& matrix, int64_t rows,
                                     int64_t width) {
  const int64_t block_count = (rows + kBlockSize - 1) / kBlockSize;
  const auto row_of_each_block = [&](int64_t row) {
    return View{.offset = row * width,
                .sizes = {(rows - row + kBlockSize - 1) / kBlockSize, width},
                .strides = {kBlockSize * width, 1}};
  };
  Literal sums = NewArray(TypeOf(matrix), {{block_count, width}});
  Literal terms = Literal::Uninitialized(sums.shape());
  ReadView(matrix, row_of_each_block(0), sums.mutable_bytes().data());
  for (int64_t row = 1; row < kBlockSize; ++row) {
    const View view = row_of_each_block(row);
    ReadView(matrix, view, terms.mutable_bytes().data());
    HLO_RETURN_IF_ERROR(reducer.Fold({&sums, 1}, 0, {&terms, 1}, 0, view.count()));
  }
  return sums;
}

// A window that reaches from each element to one end of a single dimension, as in a cumulative sum.
struct Prefix {
  int64_t dimension;
  bool is_reversed;
};

std::optional<Prefix> AsPrefix(Window window, DimSpan sizes) {
  std::optional<Prefix> prefix;
  for (int64_t d = 0; d < window.size(); ++d) {
    const WindowDimension& w = window[d];
    if (w.stride != 1 || w.base_dilation != 1 || w.window_dilation != 1) return std::nullopt;
    if (w.size == 1 && w.padding_low == 0 && w.padding_high == 0) continue;
    const auto [least, most] = std::minmax(w.padding_low, w.padding_high);
    if (prefix || w.size < sizes[d] || least != 0 || most != w.size - 1) return std::nullopt;
    prefix = {d, w.padding_low == 0};
  }
  return prefix;
}

// Each window's result is one step on from its neighbour's.
absl::Status ReducePrefixes(Reducer& reducer, Values inputs, Values results, Prefix prefix) {
  const int64_t rank = inputs[0].shape().rank();
  View order = View::Of(inputs[0]).Select(
      Concat({{prefix.dimension}}, OtherDims(rank, {{prefix.dimension}})));
  const int64_t length = order.sizes[0];
  if (prefix.is_reversed) order.Narrow(0, length - 1, length, -1);
  const int64_t width = order.count() / length;
  std::vector<Literal> rows = reducer.NewAccumulators({{length, width}});
  for (Literal& input : inputs) input = Flatten(input, order);
  for (int64_t start = 0; start < length * width; start += width) {
    for (Literal& row : rows) {
      std::byte* current = row.mutable_bytes().data() + start * WidthOf(row);
      if (start > 0) std::memcpy(current, current - width * WidthOf(row), width * WidthOf(row));
    }
    HLO_RETURN_IF_ERROR(reducer.Fold(rows, start, inputs, start, width));
  }
  for (size_t i = 0; i < rows.size(); ++i) WriteView(results[i], order, rows[i].bytes().data());
  return absl::OkStatus();
}

// Calls visit(input box, output box) for each tap that meets any element, in row-major order.
absl::Status ForEachTap(Window window, const Literal& input, const Literal& output,
                        Context& context,
                        absl::FunctionRef<absl::Status(const View&, const View&)> visit) {
  if (CountOf(input) == 0 || CountOf(output) == 0) return absl::OkStatus();
  HLO_RETURN_IF_ERROR(context.Spend(SaturatingProduct(TapCount(window), 2 * kStepsPerInstruction)));
  const Dims sizes = WindowSizes(window);
  Dims tap(sizes.size());
  do {
    View from = View::Of(input);
    View to = View::Of(output);
    if (!NarrowToTap(window, tap, 0, from, to)) continue;
    HLO_RETURN_IF_ERROR(context.Spend(to.count()));
    HLO_RETURN_IF_ERROR(visit(from, to));
  } while (NextIndex(tap, sizes));
  return absl::OkStatus();
}

// For each window, the position of the element that `select` prefers, or -1 if it has none.
absl::StatusOr<Literal> SelectPositions(const Computation& select, Window window,
                                        const Literal& array, IntList sizes, Context& context) {
  const ElementType type = TypeOf(array);
  ScalarFunction keeps_first(context, select, {type, type}, {ElementType::kPred});
  Literal positions = Writable(Broadcast(Literal::Integer(ElementType::kS64, -1), sizes, {}));
  int64_t* best = positions.mutable_data<int64_t>().data();
  Literal firsts = NewArray(type, sizes);
  Literal seconds = NewArray(type, sizes);
  std::vector<std::byte> verdicts(CountOf(positions));
  const auto visit = [&](const View& from, const View& to) {
    const std::vector<int64_t> candidates = from.Offsets();
    const std::vector<int64_t> windows = to.Offsets();
    std::vector<int64_t> contested;
    std::vector<int64_t> holders;
    std::vector<int64_t> challengers;
    for (size_t i = 0; i < windows.size(); ++i) {
      if (best[windows[i]] < 0) {
        best[windows[i]] = candidates[i];
        continue;
      }
      contested.push_back(windows[i]);
      holders.push_back(best[windows[i]]);
      challengers.push_back(candidates[i]);
    }
    GatherElements(WidthOf(array), array.bytes().data(), holders, firsts.mutable_bytes().data());
    GatherElements(WidthOf(array), array.bytes().data(), challengers,
                   seconds.mutable_bytes().data());
    HLO_RETURN_IF_ERROR(keeps_first.Apply({{firsts.bytes().data(), seconds.bytes().data()}},
                                          std::array{verdicts.data()}, contested.size()));
    for (size_t i = 0; i < contested.size(); ++i) {
      if (verdicts[i] == std::byte{0}) best[contested[i]] = challengers[i];
    }
    return absl::OkStatus();
  };
  HLO_RETURN_IF_ERROR(ForEachTap(window, array, positions, context, visit));
  return positions;
}

}  // namespace

absl::StatusOr<Literal> Map(const Instruction& map, Values operands, Context& context) {
  const Shape shape = operands.empty() ? map.shape() : operands[0].shape();
  Literal result = NewArray(map.element_type(), shape.dimensions());
  std::vector<const std::byte*> inputs;
  for (const Literal& operand : operands) inputs.push_back(operand.bytes().data());
  ScalarFunction function(context, *map.callee(), TypesOf(operands), {map.element_type()});
  HLO_RETURN_IF_ERROR(
      function.Apply(inputs, std::array{result.mutable_bytes().data()}, CountOf(result)));
  return result;
}

absl::StatusOr<Literal> Reduce(const Instruction& reduce, Values operands, Context& context) {
  Reducer reducer(context, *reduce.callee(), operands);
  const Values inputs = operands.first(operands.size() / 2);
  const View whole = View::Of(inputs[0]);
  const Dims kept = OtherDims(whole.sizes.size(), reduce.attrs<ReduceAttrs>().dimensions);
  std::vector<Literal> results = reducer.NewAccumulators(Pick(whole.sizes, kept));
  if (CountOf(inputs[0]) == 0) return PackResults(reduce.shape(), std::move(results));

  // Each input becomes a matrix with a column for each output.
  const View order = whole.Select(Concat(OtherDims(whole.sizes.size(), kept), kept));
  for (Literal& input : inputs) input = Flatten(input, order);
  const int64_t width = CountOf(results[0]);
  int64_t rows = whole.count() / width;
  while (rows > kBlockSize && IsSimpleReducer(*reduce.callee())) {
    HLO_ASSIGN_OR_RETURN(inputs[0], ReduceBlocks(reducer, inputs[0], rows, width));
    rows = CountOf(inputs[0]) / width;
  }
  for (int64_t row = 0; row < rows; ++row) {
    HLO_RETURN_IF_ERROR(reducer.Fold(results, 0, inputs, row * width, width));
  }
  return PackResults(reduce.shape(), std::move(results));
}

absl::StatusOr<Literal> ReduceWindow(const Instruction& reduce, Values operands, Context& context) {
  Reducer reducer(context, *reduce.callee(), operands);
  const Values inputs = operands.first(operands.size() / 2);
  const Window window = reduce.attrs<ReduceWindowAttrs>().window;
  const Dims sizes = WindowedSizes(DimsOf(inputs[0]), window);
  HLO_RETURN_IF_ERROR(context.Reserve(Product(sizes)));
  std::vector<Literal> results = reducer.NewAccumulators(sizes);

  const std::optional<Prefix> prefix = AsPrefix(window, DimsOf(inputs[0]));
  if (prefix && CountOf(inputs[0]) > 0 &&
      (!prefix->is_reversed || IsSimpleReducer(*reduce.callee()))) {
    HLO_RETURN_IF_ERROR(ReducePrefixes(reducer, inputs, results, *prefix));
    return PackResults(reduce.shape(), std::move(results));
  }

  std::vector<Literal> sums = reducer.NewAccumulators(sizes);
  std::vector<Literal> terms;
  for (const Literal& input : inputs) terms.push_back(NewArray(TypeOf(input), sizes));
  const auto visit = [&](const View& from, const View& to) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      ReadView(inputs[i], from, terms[i].mutable_bytes().data());
      ReadView(results[i], to, sums[i].mutable_bytes().data());
    }
    HLO_RETURN_IF_ERROR(reducer.Fold(sums, 0, terms, 0, to.count()));
    for (size_t i = 0; i < inputs.size(); ++i) WriteView(results[i], to, sums[i].bytes().data());
    return absl::OkStatus();
  };
  HLO_RETURN_IF_ERROR(ForEachTap(window, inputs[0], results[0], context, visit));
  return PackResults(reduce.shape(), std::move(results));
}

absl::StatusOr<Literal> SelectAndScatter(const Instruction& instruction, Values operands,
                                         Context& context) {
  const Literal& source = operands[1];
  HLO_ASSIGN_OR_RETURN(const Literal positions,
                       SelectPositions(*instruction.callee(SelectAndScatterAttrs::kSelect),
                                       instruction.attrs<SelectAndScatterAttrs>().window,
                                       operands[0], source.shape().dimensions(), context));
  const ElementType type = instruction.element_type();
  Literal result =
      Writable(Broadcast(Convert(operands[2], type), operands[0].shape().dimensions(), {}));
  ScalarFunction combine(context, *instruction.callee(SelectAndScatterAttrs::kScatter),
                         {type, TypeOf(source)}, {type});
  const std::byte* value = source.bytes().data();
  for (const int64_t position : positions.data<int64_t>()) {
    if (position >= 0) {
      std::byte* target = result.mutable_bytes().data() + position * ByteWidth(type);
      HLO_RETURN_IF_ERROR(combine.Apply({{target, value}}, {&target, 1}, 1));
    }
    value += WidthOf(source);
  }
  return result;
}

}  // namespace hlo::eval
