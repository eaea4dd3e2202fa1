#include "lib/gpu/libraries/matmul_epilogue.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "hlo/ir/matcher.h"
#include "lib/gpu/libraries/gelu.h"
#include "lib/gpu/libraries/memory_order.h"

namespace hlo::gpu {
namespace {

using Activation = MatmulCall::Activation;

constexpr size_t kMaxScalings = 4;
constexpr int kMaxDots = 8;  // That share an operand.

Instruction* SkipBitcasts(Instruction* value) {
  while (value->Is(Opcode::kBitcast) &&
         value->operand(0)->element_type() == value->element_type()) {
    value = value->operand(0);
  }
  return value;
}

// The vector that `value` repeats every `period` elements of memory, or null.
Instruction* RepeatedVector(const Instruction& value, int64_t period) {
  if (!value.Is(Opcode::kBroadcast) || m::SplatLiteral(&value)) return nullptr;
  Instruction* vector = value.operand(0);
  const Shape shape = vector->shape();
  const IntList dimensions = value.attrs<DimensionsAttrs>().dimensions;
  if (shape.element_count() != period || !shape.has_default_layout() ||
      !value.shape().has_default_layout() || shape.element_type() != value.element_type()) {
    return nullptr;
  }
  const std::vector<int64_t> from = StridesOf(shape);
  const std::vector<int64_t> to = StridesOf(value.shape());
  for (int64_t i = 0; i < shape.rank(); ++i) {
    if (shape.dimension(i) != 1 && from[i] != to[dimensions[i]]) return nullptr;
  }
  return vector;
}

// Whether the value will be in memory anyway. Otherwise a kernel computes it, and adds for free.
bool IsStored(const Instruction& value) {
  return value.Is(Opcode::kParameter, Opcode::kGetTupleElement, Opcode::kDot, Opcode::kConvolution,
                  Opcode::kFusion, Opcode::kCustomCall);
}

// Adds a scaling by `constant`, which is an operand of `op`, if the library can do it.
bool AddScaling(std::vector<Scaling>& scalings, const Instruction& op, Instruction* constant) {
  const Literal* splat = m::SplatLiteral(SkipBitcasts(constant));
  if (!splat || scalings.size() == kMaxScalings ||
      !(op.Is(Opcode::kMultiply) || (op.Is(Opcode::kDivide) && op.operand(1) == constant))) {
    return false;
  }
  scalings.push_back({op.opcode(), splat->GetDouble()});
  // With an alpha of zero the library skips the product, and would lose a NaN in it.
  if (std::isnormal(static_cast<float>(AlphaOf(scalings)))) return true;
  scalings.pop_back();
  return false;
}

// Adds `user`, which reads `value`, to the epilogue if the library can do its work.
bool Absorb(Epilogue& epilogue, Instruction* value, Instruction* user, const EpilogueRules& rules) {
  if (user->shape().layout() != value->shape().layout()) return false;
  const bool has_sum = epilogue.addend || epilogue.bias;
  if (user->Is(Opcode::kConvert)) {
    const bool is_f8 = BitWidth(rules.operand_type) == 8;
    const ElementType type = user->element_type();
    // The constants must be exact in the new type.
    const auto is_exact = [&](const Scaling& each) {
      return Literal::Float(type, each.constant).GetDouble() == each.constant;
    };
    if (has_sum || value->element_type() != ElementType::kF32 || !IsFloat(type) ||
        BitWidth(type) != 16 || (!is_f8 && type != rules.operand_type) ||
        !std::ranges::all_of(epilogue.scalings, is_exact)) {
      return false;
    }
    epilogue.type = type;
    return true;
  }
  if (!user->Is(Opcode::kAdd, Opcode::kMultiply, Opcode::kDivide, Opcode::kMaximum)) return false;
  Instruction* other = user->operand(user->operand(0) == value ? 1 : 0);
  if (other->shape() != value->shape() || user->shape() != value->shape()) return false;
  if (user->Is(Opcode::kMultiply, Opcode::kDivide)) {
    return !has_sum && AddScaling(epilogue.scalings, *user, other);
  }
  other = SkipBitcasts(other);
  if (user->Is(Opcode::kMaximum)) {
    if (!rules.allow_relu || !Match(other, m::Splat(0))) return false;
    epilogue.activation = Activation::kRelu;
    return true;
  }
  // With f8 operands, the bias may not be f32.
  const bool takes_bias = BitWidth(rules.operand_type) > 8 || BitWidth(epilogue.type) == 16;
  if (Instruction* bias = RepeatedVector(*other, rules.minor_size);
      bias && takes_bias && !epilogue.bias) {
    epilogue.bias = bias;
    return true;
  }
  if (epilogue.addend || !IsStored(*other)) return false;
  epilogue.addend = other;
  return true;
}

}  // namespace

double AlphaOf(const std::vector<Scaling>& scalings) {
  double alpha = 1;
  for (const auto& [opcode, constant] : scalings) {
    alpha = opcode == Opcode::kDivide ? alpha / constant : alpha * constant;
  }
  return alpha;
}

int64_t Epilogue::op_count() const {
  return std::ssize(scalings) + int{addend != nullptr} + int{bias != nullptr} +
         int{activation != Activation::kNone};
}

Instruction* SkipScalings(Instruction* operand, std::vector<Scaling>& scalings) {
  if (!operand->Is(Opcode::kMultiply, Opcode::kDivide)) return operand;
  for (int count = 0; const Use* use : operand->uses()) {
    if (++count > kMaxDots || !use->user()->Is(Opcode::kDot)) return operand;
  }
  while (operand->Is(Opcode::kMultiply, Opcode::kDivide) && !operand->is_root() &&
         !operand->has_control_edges()) {
    const int64_t side = m::SplatLiteral(operand->operand(1)) ? 1 : 0;
    Instruction* rest = operand->operand(1 - side);
    if (rest->shape() != operand->shape() ||
        !AddScaling(scalings, *operand, operand->operand(side)))
      break;
    // Other factors are there to make elements infinite, or to keep sums finite.
    if (const double factor = std::abs(AlphaOf({scalings.back()}));
        factor > 1 || factor < 0x1p-16) {
      scalings.pop_back();
      break;
    }
    operand = rest;
    if (!operand->has_one_use()) break;
  }
  return operand;
}

void Extend(Epilogue& epilogue, const EpilogueRules& rules) {
  Instruction* value = epilogue.last;
  for (Instruction* user; (user = MergeableUser(*value)); value = user) {
    if (user->Is(Opcode::kBitcast) && user->element_type() == value->element_type()) continue;
    if (!Absorb(epilogue, value, user, rules)) break;
    epilogue.last = user;
    if (epilogue.activation != Activation::kNone) return;
  }
  if (!rules.allow_gelu || !SuitsGelu(rules.operand_type, epilogue.type, rules.minor_size)) return;
  if (const std::optional<Gelu> gelu = GeluThatReads(value)) {
    epilogue.activation = Activation::kGelu;
    epilogue.last = gelu->result;
    if (gelu->is_shared) epilogue.aux = value;
  }
}

bool SuitsGelu(ElementType operand_type, ElementType result_type, int64_t minor_size) {
  // The library's tanh is only as accurate as these types are.
  return BitWidth(operand_type) == 16 && result_type == operand_type && minor_size % 8 == 0;
}

Instruction* BuildEpilogue(const Epilogue& epilogue, Instruction* product, LibraryFusion& fusion,
                           Builder& outside) {
  Builder& inside = fusion.inside();
  Instruction* value = product;
  const Shape shape = value->shape();
  const auto apply = [&](Opcode opcode, Instruction* other) {
    value = inside.Add(opcode, shape, {value, other});
  };
  for (const auto& [opcode, constant] : epilogue.scalings)
    apply(opcode, inside.Splat(shape, constant));
  if (epilogue.addend) {
    apply(Opcode::kAdd, fusion.Take(Reinterpret(outside, epilogue.addend, shape)));
  }
  if (epilogue.bias) {
    const Shape vector = Shape::Array(epilogue.type, {shape.dimension(2)});
    Instruction* bias = fusion.Take(Reinterpret(outside, epilogue.bias, vector));
    apply(Opcode::kAdd, inside.Broadcast(bias, shape, {2}));
  }
  if (epilogue.activation == Activation::kRelu) apply(Opcode::kMaximum, inside.Splat(shape, 0));
  if (epilogue.activation != Activation::kGelu) return value;
  Instruction* result = BuildGelu(inside, value);
  return epilogue.aux ? inside.Tuple({result, value}) : result;
}

}  // namespace hlo::gpu
