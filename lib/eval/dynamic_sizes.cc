// Ops on arrays that are smaller than their written bounds.
//
// A value holds only its actual elements. Where an op pairs a dynamic dimension with one that is
// static, the smaller size holds for both, as in XLA. Where it reads beyond the actual size but
// within the bound, which HLO leaves open, it finds zeros.
#include <algorithm>
#include <optional>
#include <vector>

#include "hlo/support/saturating.h"
#include "lib/eval/elementwise.h"
#include "lib/eval/ops.h"
#include "lib/eval/window.h"

namespace hlo::eval {
namespace {

using enum Opcode;

// Works out the sizes to which an instruction's operands are cut or extended.
class SizeFitter {
 public:
  SizeFitter(const Instruction& op, Values operands) : op_(op), operands_(operands) {
    for (const Literal& operand : operands) sizes_.push_back(DimsOf(operand));
  }

  absl::Status Fit() {
    Constrain();
    for (bool changed = true; changed && status_.ok();) {
      changed = false;
      for (const auto& [lesser, greater] : orders_) changed |= Order(lesser, greater);
    }
    if (op_.HasTrait(kElementwise)) {
      result_ =
          *std::ranges::max_element(sizes_, {}, [](const Dims& sizes) { return sizes.size(); });
    }
    if (result_ && std::ranges::contains(*result_, kUnboundedSize)) {
      return Error(op_.location(), "the operands of {} do not tell the size of {}", op_.opcode(),
                   op_.shape());
    }
    return status_;
  }

  const Dims& sizes(int64_t operand) const { return sizes_[operand]; }
  // Unless the op tells them from its operands.
  const std::optional<Dims>& result_sizes() const { return result_; }

 private:
  struct Dim {
    int64_t operand;
    int64_t dimension;
  };

  int64_t Rank(int64_t operand) const { return sizes_[operand].size(); }
  int64_t& Size(Dim dim) { return sizes_[dim.operand][dim.dimension]; }
  int64_t Bound(Dim dim) const {
    return op_.operand(dim.operand)->shape().dimension(dim.dimension);
  }
  Dims& Result() { return result_ ? *result_ : result_.emplace(ToDims(op_.shape().dimensions())); }

  bool Order(Dim lesser, Dim greater) {
    if (Size(lesser) <= Size(greater)) return false;
    if (Bound(lesser) == kUnboundedSize || Bound(greater) == kUnboundedSize) {
      const auto [first, second] = std::minmax(lesser.operand, greater.operand);
      status_ = Error(op_.location(), "the sizes of {} and {} do not suit {}",
                      operands_[first].shape(), operands_[second].shape(), op_.opcode());
    }
    Size(lesser) = Size(greater);
    return true;
  }

  void Tie(Dim a, Dim b) {
    orders_.emplace_back(a, b);
    orders_.emplace_back(b, a);
  }

  void TieEach(int64_t a, DimSpan a_dims, int64_t b, DimSpan b_dims) {
    for (size_t i = 0; i < a_dims.size(); ++i) Tie({a, a_dims[i]}, {b, b_dims[i]});
  }

  // The operands in a range that are not scalars.
  void TieArrays(int64_t begin, int64_t end, DimSpan except = {}) {
    while (begin < end && Rank(begin) == 0) ++begin;
    for (int64_t other = begin + 1; other < end; ++other) {
      const Dims dims = OtherDims(Rank(other), except);
      TieEach(begin, dims, other, dims);
    }
  }

  // A dimension that has no bound must be at least `needed` as it is.
  void Extend(Dim dim, int64_t needed) {
    if (Bound(dim) != kUnboundedSize) {
      Size(dim) = Bound(dim);
    } else if (Size(dim) < needed) {
      status_ = Error(op_.location(), "{} needs {} in dimension {} of {}", op_.opcode(),
                      Count(needed, "element"), dim.dimension, operands_[dim.operand].shape());
    }
  }

  void ToBound(Dim dim) {
    Extend(dim, 0);
    if (Bound(dim) != kUnboundedSize) return;
    status_ = Error(op_.location(), "cannot run {} without a bound on dimension {} of {}",
                    op_.opcode(), dim.dimension, op_.operand(dim.operand)->shape());
  }

  void ToBounds(int64_t operand) {
    for (int64_t d = 0; d < Rank(operand); ++d) ToBound({operand, d});
  }

  // A size that an operand gives.
  int64_t GivenSize(int64_t operand, int64_t dimension) {
    const int64_t size = operands_[operand].GetInteger();
    const int64_t bound = op_.shape().dimension(dimension);
    if (size >= 0 && (size <= bound || bound == kUnboundedSize)) return size;
    status_ = Error(op_.location(), "the size {} is out of range for dimension {} of {}", size,
                    dimension, op_.shape());
    return 0;
  }

  void Constrain();
  void ConstrainSlicing();
  void ConstrainReshape();
  void ConstrainGather();
  void ConstrainScatter();
  void ConstrainLinearAlgebra();

  const Instruction& op_;
  Values operands_;
  std::vector<Dims> sizes_;
  std::vector<std::pair<Dim, Dim>> orders_;  // The first is at most the second.
  std::optional<Dims> result_;
  absl::Status status_;
};

void SizeFitter::Constrain() {
  const int64_t count = operands_.size();
  if (op_.HasTrait(kElementwise) || op_.Is(kMap, kSort, kReduce, kReduceWindow))
    return TieArrays(0, count);
  switch (op_.opcode()) {
    case kTranspose:
    case kReverse:
    case kTopK:
    case kGetDimensionSize:
      return;
    case kBitcastConvert:
      if (op_.shape().rank() < Rank(0)) ToBound({0, Rank(0) - 1});
      return;
    case kIota:
    case kBroadcast:
      Result();
      for (int64_t d = 0; count > 0 && d < Rank(0); ++d) {
        Result()[op_.attrs<DimensionsAttrs>().dimensions[d]] = Size({0, d});
      }
      return;
    case kSetDimensionSize: {
      const int64_t d = op_.attrs<DimensionAttrs>().dimension;
      result_ = sizes_[0];
      Result()[d] = GivenSize(1, d);
      return;
    }
    case kConcatenate:
      return TieArrays(0, count, {{op_.attrs<DimensionAttrs>().dimension}});
    case kSelectAndScatter:
      sizes_[1] = WindowedSizes(sizes_[0], op_.attrs<SelectAndScatterAttrs>().window);
      return;
    case kReshape:
    case kDynamicReshape:
      return ConstrainReshape();
    case kSlice:
    case kDynamicSlice:
    case kDynamicUpdateSlice:
    case kPad:
      return ConstrainSlicing();
    case kGather:
      return ConstrainGather();
    case kScatter:
      return ConstrainScatter();
    default:
      return ConstrainLinearAlgebra();
  }
}

void SizeFitter::ConstrainSlicing() {
  Dims& result = Result();
  if (op_.Is(kDynamicSlice, kDynamicUpdateSlice) && Rank(0) > 0) ToBounds(operands_.size() - 1);
  for (int64_t d = 0; d < Rank(0); ++d) {
    const Dim dim{0, d};
    const int64_t size = Size(dim);
    if (op_.Is(kPad)) {
      const auto [low, high, interior] = op_.attrs<PadAttrs>().padding[d];
      const Int128 padded = Int128{std::max<int64_t>(size - 1, 0)} * interior + size + low + high;
      result[d] = std::clamp<Int128>(padded, 0, INT64_MAX);
    } else if (op_.Is(kSlice)) {
      const auto [start, limit, stride] = op_.attrs<SliceAttrs>().slice[d];
      const auto count_below = [&](int64_t end) {
        return end <= start ? 0 : (end - start - 1) / stride + 1;
      };
      if (count_below(limit) == 1 || Bound(dim) == kUnboundedSize) Extend(dim, limit);
      result[d] = count_below(std::min(limit, Size(dim)));
    } else if (op_.Is(kDynamicSlice)) {
      const int64_t wanted = op_.attrs<DynamicSliceAttrs>().sizes[d];
      result[d] = wanted == Bound(dim) ? std::min(size, wanted) : wanted;
      if (wanted != Bound(dim)) Extend(dim, wanted);
    } else {
      result[d] = size;
      Extend(dim, Size({1, d}));
      orders_.emplace_back(Dim{1, d}, dim);
    }
  }
}

// A reshape splits and merges runs of dimensions. One dimension of each run takes up the slack.
void SizeFitter::ConstrainReshape() {
  const Shape from = op_.operand(0)->shape();
  const Shape to = op_.shape();
  Dims& result = Result();
  const bool is_one_run = from.is_unbounded() || to.is_unbounded() || to.element_count() == 0;
  for (int64_t d = 0; op_.Is(kDynamicReshape) && d < to.rank(); ++d)
    result[d] = GivenSize(1 + d, d);
  for (int64_t i = 0, j = 0; op_.Is(kReshape) && j < to.rank();) {
    const int64_t first_input = i;
    const int64_t first = j++;
    while (!is_one_run) {
      const int64_t read = Product(DimSpan(from.dimensions()).first(i));
      const int64_t written = Product(DimSpan(to.dimensions()).first(j));
      if (read == written) break;
      ++(read < written ? i : j);
    }
    if (is_one_run || j == to.rank()) std::tie(i, j) = std::pair(from.rank(), to.rank());
    const auto slack = std::ranges::max(std::views::iota(first, j), {}, [&](int64_t d) {
      return std::tuple(d == op_.attrs<ReshapeAttrs>().inferred_dimension,
                        to.is_dynamic_dimension(d), to.dimension(d) != 1);
    });
    result[slack] = 1;
    const DimSpan run = DimSpan(result).subspan(first, j - first);
    if (std::ranges::contains(run, kUnboundedSize)) return;
    const int64_t actual = Product(DimSpan(sizes_[0]).subspan(first_input, i - first_input));
    result[slack] = actual / std::max<int64_t>(Product(run), 1);
  }
  if (status_.ok() && Product(result) != CountOf(operands_[0])) {
    status_ =
        Error(op_.location(), "cannot reshape {} to [{}]", operands_[0].shape(), Join(result, ","));
  }
}

void SizeFitter::ConstrainGather() {
  const auto& attrs = op_.attrs<GatherAttrs>();
  TieEach(0, attrs.operand_batching_dims, 1, attrs.start_indices_batching_dims);
  if (attrs.index_vector_dim < Rank(1)) ToBound({1, attrs.index_vector_dim});
  for (const int64_t d :
       OtherDims(Rank(0), attrs.operand_batching_dims, attrs.collapsed_slice_dims)) {
    if (attrs.slice_sizes[d] != Bound({0, d})) Extend({0, d}, attrs.slice_sizes[d]);
  }
}

void SizeFitter::ConstrainScatter() {
  const auto& attrs = op_.attrs<ScatterAttrs>();
  const int64_t indices = operands_.size() / 2;
  const int64_t update = indices + 1;
  TieArrays(0, indices);
  TieArrays(update, operands_.size());
  if (attrs.index_vector_dim < Rank(indices)) ToBound({indices, attrs.index_vector_dim});
  TieEach(0, attrs.input_batching_dims, indices, attrs.scatter_indices_batching_dims);
  TieEach(indices, OtherDims(Rank(indices), {{attrs.index_vector_dim}}), update,
          OtherDims(Rank(update), attrs.update_window_dims));
  const Dims spanned = OtherDims(Rank(0), attrs.inserted_window_dims, attrs.input_batching_dims);
  for (size_t i = 0; i < spanned.size(); ++i) {
    orders_.emplace_back(Dim{update, attrs.update_window_dims[i]}, Dim{0, spanned[i]});
  }
}

void SizeFitter::ConstrainLinearAlgebra() {
  const int64_t last = Rank(0) - 1;
  if (op_.Is(kDot)) {
    const auto& attrs = op_.attrs<DotAttrs>();
    TieEach(0, attrs.lhs_batch_dims, 1, attrs.rhs_batch_dims);
    TieEach(0, attrs.lhs_contracting_dims, 1, attrs.rhs_contracting_dims);
  } else if (op_.Is(kConvolution)) {
    const auto& attrs = op_.attrs<ConvolutionAttrs>();
    ToBounds(1);
    ToBound({0, attrs.dimensions.input.feature});
    if (attrs.batch_group_count > 1) ToBound({0, attrs.dimensions.input.batch});
  } else if (op_.Is(kFft)) {
    for (int64_t i = 0; i < op_.attrs<FftAttrs>().lengths.size(); ++i) ToBound({0, last - i});
  } else if (op_.Is(kCholesky)) {
    Tie({0, last - 1}, {0, last});
  } else if (op_.Is(kTriangularSolve)) {
    Tie({0, last - 1}, {0, last});
    TieArrays(0, 2, {{op_.attrs<TriangularSolveAttrs>().left_side ? last : last - 1}});
  } else if (HasAttrs<BatchNormAttrs>(op_.opcode())) {
    const int64_t vectors_end = op_.Is(kBatchNormGrad) ? 4 : operands_.size();
    TieArrays(1, vectors_end);
    Tie({0, op_.attrs<BatchNormAttrs>().feature_index}, {1, 0});
    if (op_.Is(kBatchNormGrad)) TieEach(0, Iota(Rank(0)), 4, Iota(Rank(0)));
  } else {
    for (int64_t i = 0; i < std::ssize(operands_); ++i) ToBounds(i);
    if (op_.Is(kBitcast) && op_.shape().is_array()) Result();
  }
}

}  // namespace

bool HasDynamicSizes(const Instruction& instruction, std::span<const Literal> operands) {
  Instruction* const* written = instruction.operands().data();
  for (const Literal& operand : operands) {
    if (operand.shape().dimensions() != (*written++)->shape().dimensions()) return true;
  }
  return instruction.shape().is_dynamic() || instruction.Is(kSetDimensionSize, kDynamicReshape);
}

Literal Resize(const Literal& array, DimSpan sizes) {
  if (std::ranges::equal(array.shape().dimensions(), sizes)) return array;
  Literal result = Literal::Zeros(Shape::Array(TypeOf(array), sizes));
  View from = View::Of(array);
  View to = View::Of(result);
  for (size_t d = 0; d < sizes.size(); ++d) {
    from.sizes[d] = to.sizes[d] = std::min(from.sizes[d], sizes[d]);
  }
  CopyElements(WidthOf(array), array.bytes().data(), from, result.mutable_bytes().data(), to);
  return result;
}

absl::StatusOr<Literal> EvaluateWithDynamicSizes(const Instruction& instruction, Values operands,
                                                 Context& context) {
  SizeFitter fitter(instruction, operands);
  HLO_RETURN_IF_ERROR(fitter.Fit());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (fitter.sizes(i) == DimsOf(operands[i])) continue;
    const int64_t count = Product(fitter.sizes(i));
    HLO_RETURN_IF_ERROR(context.Reserve(SaturatingProduct(count, WidthOf(operands[i]))));
    HLO_RETURN_IF_ERROR(context.Spend(count));
    operands[i] = Resize(operands[i], fitter.sizes(i));
  }
  if (!fitter.result_sizes()) {
    return EvaluatePureOp(instruction, instruction.shape().WithDefaultLayout(), operands, context);
  }
  const Shape shape = Shape::Array(instruction.element_type(), DimSpan(*fitter.result_sizes()));
  if (instruction.HasTrait(kElementwise)) {
    return EvaluateElementwise(*ElementwiseOp::Of(instruction), shape, operands, context);
  }
  HLO_ASSIGN_OR_RETURN(const Literal result, EvaluatePureOp(instruction, shape, operands, context));
  return Resize(result, shape.dimensions());
}

}  // namespace hlo::eval
