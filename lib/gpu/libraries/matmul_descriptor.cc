// Reads the arguments of cublasLtMatmul off a fusion of this form, in which all but the dot is
// optional and every array has three dimensions:
//
//   activation(transpose(dot(lhs, rhs)) * constants + c + broadcast(bias))
//
// The root may also be a tuple of a GELU and its argument.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "hlo/ir/matcher.h"
#include "lib/gpu/libraries/gelu.h"
#include "lib/gpu/libraries/libraries.h"
#include "lib/gpu/libraries/matmul_epilogue.h"
#include "lib/gpu/libraries/memory_order.h"

namespace hlo::gpu {
namespace {

constexpr int64_t kMinor = 2;

// A row-major array is a column-major matrix whose rows are the minor dimension.
std::optional<Matrix> MatrixOf(Shape shape, int64_t batch) {
  if (shape.rank() != 3 || batch == kMinor ||
      std::ranges::max(shape.dimensions()) > std::numeric_limits<int32_t>::max()) {
    return std::nullopt;
  }
  const std::vector<int64_t> strides = StridesOf(shape);
  return Matrix{.type = shape.element_type(),
                .rows = shape.dimension(kMinor),
                .columns = shape.dimension(1 - batch),
                .leading_dimension = strides[1 - batch],
                .batch_stride = strides[batch]};
}

bool HasSupportedTypes(const MatmulCall& call) {
  const ElementType type = call.a.type;
  const bool has_contracted_minor = call.transpose_a && !call.transpose_b;
  if (call.activation == MatmulCall::Activation::kGelu &&
      !SuitsGelu(type, call.d.type, call.d.rows)) {
    return false;
  }
  if (AreF8Operands(type, call.b.type)) {
    const int bits = IsFloat(call.d.type) ? BitWidth(call.d.type) : 0;
    return has_contracted_minor && (bits == 16 || (bits == 32 && !call.has_bias));
  }
  if (call.b.type != type) return false;
  if (IsFloat(type)) {
    return BitWidth(type) >= 16 && (call.d.type == type || call.d.type == AccumulatorOf(type));
  }
  if (call.alpha != 1 || call.has_c || call.has_bias ||
      call.activation != MatmulCall::Activation::kNone)
    return false;
  if (IsComplex(type)) return call.d.type == type;
  return type == ElementType::kS8 && call.d.type == ElementType::kS32 && has_contracted_minor;
}

// Fills in the epilogue and the operands that it reads, and returns the value that it applies to.
Instruction* ReadEpilogue(Instruction* value, MatmulCall& call, std::vector<int64_t>& operands) {
  const Shape shape = value->shape();
  if (!IsFloat(shape.element_type())) return value;
  if (const std::optional<Gelu> gelu = GeluThatGives(value)) {
    call.activation = MatmulCall::Activation::kGelu;
    value = gelu->argument;
  }
  const auto second_operand = [&](Opcode opcode) {
    const bool matches = value->Is(opcode) && value->operand(0)->shape() == shape &&
                         value->operand(1)->shape() == shape;
    return matches ? value->operand(1) : nullptr;
  };
  Instruction* input = nullptr;
  if (Instruction* zero = second_operand(Opcode::kMaximum);
      zero && Match(zero, m::Splat(0)) && call.activation == MatmulCall::Activation::kNone) {
    call.activation = MatmulCall::Activation::kRelu;
    value = value->operand(0);
  }
  if (Instruction* bias = second_operand(Opcode::kAdd);
      bias && Match(bias, m::Broadcast(m::Parameter(&input))) &&
      input->element_type() == shape.element_type() &&
      bias->attrs<DimensionsAttrs>().dimensions == IntList{kMinor}) {
    call.has_bias = true;
    operands.push_back(input->parameter_number());
    value = value->operand(0);
  }
  if (Instruction* c = second_operand(Opcode::kAdd); c && c->Is(Opcode::kParameter)) {
    call.has_c = true;
    operands.insert(operands.begin(), c->parameter_number());
    value = value->operand(0);
  }
  std::vector<Scaling> scalings;
  for (const Literal* constant = nullptr;
       value->Is(Opcode::kMultiply, Opcode::kDivide) && second_operand(value->opcode()) &&
       Match(value->operand(1), m::AnySplat(&constant));
       value = value->operand(0)) {
    scalings.push_back({value->opcode(), constant->GetDouble()});
  }
  call.alpha = AlphaOf(scalings);
  return value;
}

}  // namespace

std::optional<LibraryCall> DescribeMatmul(Instruction* root, bool allow_tf32) {
  MatmulCall call;
  std::vector<int64_t> operands;
  if (root->Is(Opcode::kTuple)) {
    const std::optional<Gelu> gelu =
        root->operand_count() == 2 ? GeluThatGives(root->operand(0)) : std::nullopt;
    if (!gelu || gelu->argument != root->operand(1)) return std::nullopt;
    call.has_aux = true;
    root = gelu->result;
  }
  Instruction* dot = ReadEpilogue(root, call, operands);
  IntList permutation = Iota(3);
  if (dot->Is(Opcode::kTranspose)) {
    permutation = dot->attrs<DimensionsAttrs>().dimensions;
    dot = dot->operand(0);
  }
  if (!Match(dot, m::Dot(m::Parameter(), m::Parameter())) || dot->shape().rank() != 3 ||
      dot->element_type() != root->element_type()) {
    return std::nullopt;
  }
  const DotAttrs& attrs = dot->attrs<DotAttrs>();
  if (attrs.lhs_batch_dims.size() != 1 || attrs.lhs_contracting_dims.size() != 1) {
    return std::nullopt;
  }
  const int64_t batch[] = {attrs.lhs_batch_dims[0], attrs.rhs_batch_dims[0]};
  const int64_t contracted[] = {attrs.lhs_contracting_dims[0], attrs.rhs_contracting_dims[0]};
  // A supplies the rows of D, which are the result's minor dimension.
  const int a = permutation[kMinor] == 1 ? 0 : 1;
  const int b = 1 - a;
  const std::optional<Matrix> matrices[] = {MatrixOf(dot->operand(a)->shape(), batch[a]),
                                            MatrixOf(dot->operand(b)->shape(), batch[b]),
                                            MatrixOf(root->shape(), permutation.IndexOf(0))};
  if (!matrices[0] || !matrices[1] || !matrices[2]) return std::nullopt;
  call.a = *matrices[0];
  call.b = *matrices[1];
  call.d = *matrices[2];
  call.batch_count = dot->shape().dimension(0);
  call.transpose_a = contracted[a] == kMinor;
  call.transpose_b = contracted[b] != kMinor;
  call.allow_tf32 = allow_tf32 && MayUseTf32(call.a.type, attrs.operand_precision, attrs.algorithm);
  if (!HasSupportedTypes(call) || !std::isnormal(static_cast<float>(call.alpha)))
    return std::nullopt;
  operands.insert(operands.begin(),
                  {dot->operand(a)->parameter_number(), dot->operand(b)->parameter_number()});
  return LibraryCall{call, std::move(operands), Iota(call.has_aux ? 2 : 1).ToVector()};
}

}  // namespace hlo::gpu
