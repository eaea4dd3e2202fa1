#include "lib/eval/ops.h"

#include <algorithm>
#include <bit>

#include "hlo/eval/values.h"
#include "hlo/support/saturating.h"
#include "lib/eval/elementwise.h"
#include "lib/eval/window.h"

namespace hlo::eval {
namespace {

using enum Opcode;

int64_t DotProductCount(const Literal& lhs, const Literal& rhs, const DotAttrs& attrs) {
  const Dims rhs_free =
      OtherDims(rhs.shape().rank(), attrs.rhs_batch_dims, attrs.rhs_contracting_dims);
  return SaturatingProduct(CountOf(lhs), Product(Pick(rhs.shape().dimensions(), rhs_free)));
}

// The steps beyond one for each element of the result. Ops with a callee count theirs as they go.
int64_t ExtraSteps(const Instruction& instruction, Shape shape, Values operands) {
  const int64_t count = operands.empty() ? 0 : CountOf(operands[0]);
  switch (instruction.opcode()) {
    case kDot:
    case kRaggedDot:
    case kScaledDot:
      return SaturatingSum(
          DotProductCount(operands[0], operands[1], instruction.attrs<DotAttrs>()) / 8,
          count + CountOf(operands[1]));
    case kConvolution: {
      const auto& attrs = instruction.attrs<ConvolutionAttrs>();
      const int64_t features =
          operands[1].shape().dimension(attrs.dimensions.kernel_input_feature());
      const int64_t per_tap = SaturatingProduct(shape.element_count(), 1 + features / 8) / 2;
      return SaturatingProduct(TapCount(attrs.window),
                               std::max(2 * per_tap, 8 * kStepsPerInstruction));
    }
    case kFft:
      return SaturatingProduct(std::max(count, shape.element_count()),
                               8 * std::bit_width<uint64_t>(count));
    case kCholesky:
    case kTriangularSolve:
      return SaturatingProduct(shape.element_count(), operands[0].shape().dimensions().back());
    case kTopK:
    case kBatchNormTraining:
    case kBatchNormInference:
    case kBatchNormGrad:
      return SaturatingProduct(count, 8);
    case kGather:
    case kRngBitGenerator:
      return SaturatingProduct(shape.element_count(), 8);
    default:
      return 0;
  }
}

// Under mixed precision, an op that only moves elements also rounds them to its own type.
void ConvertData(const Instruction& instruction, Values operands) {
  if (!IsFloat(instruction.element_type())) return;
  for (Literal& operand : operands) {
    if (IsFloat(TypeOf(operand))) operand = Convert(operand, instruction.element_type());
  }
}

Literal MoveElements(const Instruction& instruction, Shape shape, Values operands) {
  ConvertData(instruction, operands);
  Literal& array = operands[0];
  switch (instruction.opcode()) {
    case kBroadcast:
      return Broadcast(array, shape, instruction.attrs<DimensionsAttrs>().dimensions);
    case kTranspose:
      return Transpose(array, instruction.attrs<DimensionsAttrs>().dimensions);
    case kReverse:
      return Reverse(array, instruction.attrs<DimensionsAttrs>().dimensions);
    case kReshape:
    case kDynamicReshape:
      return array.WithShape(shape);
    case kSetDimensionSize:
      return Resize(array, shape.dimensions());
    case kConcatenate:
      return Concatenate(operands, instruction.attrs<DimensionAttrs>().dimension);
    case kSlice:
      return Slice(array, instruction.attrs<SliceAttrs>().slice, shape);
    case kDynamicSlice:
      return DynamicSlice(array, operands.subspan(1), shape);
    case kDynamicUpdateSlice:
      return DynamicUpdateSlice(std::exchange(array, {}), operands[1], operands.subspan(2));
    case kPad:
      return Pad(array, operands[1], instruction.attrs<PadAttrs>().padding, shape);
    case kGather:
      return Gather(array, operands[1], instruction.attrs<GatherAttrs>());
    default:
      std::unreachable();
  }
}

absl::StatusOr<Literal> Convolve(const Instruction& convolution, Values operands) {
  const auto& attrs = convolution.attrs<ConvolutionAttrs>();
  if (attrs.sparsity != SparsityConfig()) {
    return Error(convolution.location(), "cannot run a convolution with a 'sparsity_config'");
  }
  return Convolution(operands[0], operands[1], attrs, convolution.element_type());
}

absl::StatusOr<Literal> Dispatch(const Instruction& instruction, Shape shape, Values operands,
                                 Context& context) {
  const ElementType type = shape.element_type();
  switch (instruction.opcode()) {
    case kIota:
      return IotaArray(shape, instruction.attrs<IotaAttrs>().dimension);
    case kBitcast:
      return Bitcast(operands[0], instruction.operand(0)->shape(), instruction.shape());
    case kBitcastConvert:
      return BitcastConvert(operands[0], type);
    case kGetDimensionSize:
      return Literal::Integer(
          type, operands[0].shape().dimension(instruction.attrs<DimensionAttrs>().dimension));
    case kScatter:
      return Scatter(instruction, operands, context);
    case kMap:
      return Map(instruction, operands, context);
    case kReduce:
      return Reduce(instruction, operands, context);
    case kReduceWindow:
      return ReduceWindow(instruction, operands, context);
    case kSelectAndScatter:
      return SelectAndScatter(instruction, operands, context);
    case kSort:
      return Sort(instruction, operands, context);
    case kTopK:
      return ConvertLeaves(TopK(operands[0], instruction.attrs<TopKAttrs>()), shape);
    case kDot:
      return Dot(operands[0], operands[1], instruction.attrs<DotAttrs>(), type);
    case kRaggedDot:
      return RaggedDot(operands, instruction.attrs<DotAttrs>(), type);
    case kScaledDot:
      return ScaledDot(operands, instruction.attrs<DotAttrs>(), type);
    case kConvolution:
      return Convolve(instruction, operands);
    case kFft:
      return Convert(Fft(operands[0], instruction.attrs<FftAttrs>()), type);
    case kCholesky:
      return Convert(Cholesky(operands[0], instruction.attrs<CholeskyAttrs>()), type);
    case kTriangularSolve:
      return Convert(
          TriangularSolve(operands[0], operands[1], instruction.attrs<TriangularSolveAttrs>()),
          type);
    case kBatchNormTraining:
    case kBatchNormInference:
    case kBatchNormGrad:
      return BatchNorm(instruction, operands);
    case kRngBitGenerator:
      return RngBitGenerator(instruction, operands[0]);
    default:
      return MoveElements(instruction, shape, operands);
  }
}

}  // namespace

absl::StatusOr<Literal> EvaluateElementwise(const ElementwiseOp& op, Shape shape, Values operands,
                                            Context& context) {
  HLO_RETURN_IF_ERROR(context.Reserve(shape.byte_size()));
  HLO_RETURN_IF_ERROR(context.Spend(SaturatingProduct(shape.element_count(), op.cost())));
  return op.Run(operands, shape);
}

Literal ConvertLeaves(const Literal& value, Shape shape) {
  if (EqualIgnoringLayout(value.shape(), shape)) return value;
  if (!shape.is_tuple()) return shape.is_array() ? Convert(value, shape.element_type()) : value;
  std::vector<Literal> elements;
  elements.reserve(shape.tuple_size());
  for (int64_t i = 0; i < shape.tuple_size(); ++i) {
    elements.push_back(ConvertLeaves(value.element(i), shape.element(i)));
  }
  return Literal::Tuple(std::move(elements));
}

Literal AsyncState(const Instruction& start, Literal operands, Literal result) {
  std::vector<Literal> state = {std::move(operands), std::move(result)};
  for (int64_t i = 2; i < start.shape().tuple_size(); ++i) {
    state.push_back(Literal::Zeros(ConcreteShape(start.shape().element(i))));
  }
  return Literal::Tuple(std::move(state));
}

Literal PackResults(Shape shape, std::vector<Literal> results) {
  if (!shape.is_tuple()) return ConvertLeaves(results[0], shape);
  return ConvertLeaves(Literal::Tuple(std::move(results)), shape);
}

absl::StatusOr<Literal> EvaluatePureOp(const Instruction& instruction, Shape shape, Values operands,
                                       Context& context) {
  if (shape.is_array() && !shape.is_dynamic() && shape.element_count() == 0 &&
      !HasDynamicSizes(instruction, operands)) {
    return Literal::Zeros(shape);
  }
  // These cost only what they change, if they may keep their operand's storage.
  const bool is_in_place = instruction.Is(kDynamicUpdateSlice, kScatter) && shape.is_array() &&
                           operands[0].is_unshared();
  if (is_in_place) {
    HLO_RETURN_IF_ERROR(context.Spend(CountOf(operands[1])));
  } else if (!instruction.Is(kReshape) || TypeOf(operands[0]) != shape.element_type()) {
    HLO_RETURN_IF_ERROR(context.Reserve(shape.byte_size()));
    HLO_RETURN_IF_ERROR(context.Spend(shape.element_count()));
  }
  HLO_RETURN_IF_ERROR(context.Spend(ExtraSteps(instruction, shape, operands)));
  return Dispatch(instruction, shape, operands, context);
}

}  // namespace hlo::eval
