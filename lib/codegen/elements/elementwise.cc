// The elementwise ops. Floats below 32 bits are computed as floats and rounded after each op.
#include <algorithm>
#include <limits>
#include <string_view>

#include "hlo/ir/float_format.h"
#include "hlo/ir/instruction.h"
#include "hlo/support/format.h"
#include "lib/codegen/elements/complex.h"
#include "lib/codegen/elements/scalar.h"
#include "lib/codegen/ssa/arithmetic.h"

namespace hlo::gpu::codegen {
namespace {

struct NamedFunction {
  Opcode opcode;
  std::string_view name;
};

constexpr NamedFunction kLibraryFunctions[] = {
    {Opcode::kAcos, "acos"},        {Opcode::kAcosh, "acosh"},
    {Opcode::kAsin, "asin"},        {Opcode::kAsinh, "asinh"},
    {Opcode::kAtanh, "atanh"},      {Opcode::kCbrt, "cbrt"},
    {Opcode::kCosine, "cos"},       {Opcode::kCosh, "cosh"},
    {Opcode::kErf, "erf"},          {Opcode::kExponential, "exp"},
    {Opcode::kLog, "log"},          {Opcode::kExponentialMinusOne, "expm1"},
    {Opcode::kLogPlusOne, "log1p"}, {Opcode::kRsqrt, "rsqrt"},
    {Opcode::kSine, "sin"},         {Opcode::kSinh, "sinh"},
    {Opcode::kTan, "tan"},          {Opcode::kTanh, "tanh"},
};

constexpr NamedFunction kIntrinsics[] = {
    {Opcode::kAbs, "fabs"},
    {Opcode::kCeil, "ceil"},
    {Opcode::kFloor, "floor"},
    {Opcode::kRoundNearestAfz, "round"},
    {Opcode::kRoundNearestEven, "roundeven"},
    {Opcode::kSqrt, "sqrt"},
};

Value FloatUnary(Opcode opcode, Value x) {
  for (const NamedFunction& function : kLibraryFunctions) {
    if (function.opcode == opcode) return Math(function.name, {x});
  }
  for (const NamedFunction& function : kIntrinsics) {
    if (function.opcode == opcode) return Intrinsic(function.name, {x});
  }
  switch (opcode) {
    case Opcode::kNegate:
      return -x;
    case Opcode::kSign:
      return Select(Compare("one", x, x.Like(0)), CopySign(x.Like(1), x), x);
    case Opcode::kLogistic: {
      // exp(-|x|) cannot overflow, so results that are tiny keep their digits.
      const Value small = Math("exp", {-Abs(x)});
      return Select(x < 0, small, x.Like(1)) / (1 + small);
    }
    case Opcode::kReal:
      return x;
    case Opcode::kImag:
      return x.Like(0);
    default:
      return {};
  }
}

Value FloatBinary(Opcode opcode, Value a, Value b) {
  switch (opcode) {
    case Opcode::kAdd:
      return a + b;
    case Opcode::kSubtract:
      return a - b;
    case Opcode::kMultiply:
      return a * b;
    case Opcode::kDivide:
      return a / b;
    case Opcode::kMaximum:
      return Max(a, b);
    case Opcode::kMinimum:
      return Min(a, b);
    case Opcode::kRemainder:
      return Math("fmod", {a, b});
    case Opcode::kPower:
      return Math("pow", {a, b});
    case Opcode::kAtan2:
      return Math("atan2", {a, b});
    default:
      return {};
  }
}

Value IntegerUnary(Opcode opcode, Value x, bool is_signed) {
  switch (opcode) {
    case Opcode::kAbs:
      return is_signed ? Select(x < 0, -x, x) : x;
    case Opcode::kNegate:
      return -x;
    case Opcode::kNot:
      return ~x;
    case Opcode::kSign: {
      const Value is_nonzero = ZeroExtend(NotEqual(x, 0), x.type());
      return is_signed ? Select(x < 0, x.Like(-1), is_nonzero) : is_nonzero;
    }
    case Opcode::kPopcnt:
      return Intrinsic("ctpop", {x});
    case Opcode::kCountLeadingZeros:
      return Intrinsic("ctlz", {x, x.builder().Bool(false)});
    case Opcode::kReal:
      return x;
    default:
      return {};
  }
}

// x / 0 is all ones and x % 0 is x. Dividing by 1 for -1 avoids the one overflow.
Value Divide(Value a, Value b, bool is_signed, bool wants_remainder) {
  const Type type = a.type();
  if (type.bits < 8) {
    auto* extend = is_signed ? SignExtend : ZeroExtend;
    return ZeroExtend(Divide(extend(a, kI32), extend(b, kI32), is_signed, wants_remainder), type);
  }
  const std::string instruction =
      Format("{}{}", is_signed ? 's' : 'u', wants_remainder ? "rem" : "div");
  if (b.constant() && b.constant() != 0 && b.id() != b.Like(-1).id())
    return Binary(instruction, a, b);
  const Value is_zero = Equal(b, 0);
  const Value negates = is_signed ? Equal(b, -1) : a.builder().Bool(false);
  const Value result = Binary(instruction, a, Select(is_zero | negates, b.Like(1), b));
  if (wants_remainder) return Select(is_zero, a, result);
  return Select(is_zero, a.Like(-1), Select(negates, -a, result));
}

Value IntegerPower(Value base, Value exponent, bool is_signed) {
  Builder& builder = base.builder();
  if (base.type() == kBool) return base | ~exponent;
  const Values state = builder.BeginLoop({base.Like(1), base, exponent});
  const Value product = Select(ZeroExtend(state[2], kBool), state[0] * state[1], state[0]);
  const Value rest = state[2] >> 1;
  const Value power = builder.EndLoop({product, state[1] * state[1], rest}, NotEqual(rest, 0))[0];
  if (!is_signed) return power;
  // Of the negative powers, only those of 1 and -1 are not 0.
  return Select((exponent < 0) & NotEqual(base, 1) & NotEqual(base, -1), base.Like(0), power);
}

Value Shift(Opcode opcode, Value a, Value count) {
  const int bits = a.type().bits;
  const Value in_range = Compare("ule", count, count.Like(bits - 1));
  const bool is_known = count.constant() && *count.constant() < static_cast<uint64_t>(bits);
  if (opcode == Opcode::kShiftRightArithmetic) {
    return Binary("ashr", a, is_known ? count : Select(in_range, count, count.Like(bits - 1)));
  }
  const Value shifted = opcode == Opcode::kShiftLeft ? a << count : a >> count;
  return is_known ? shifted : Select(in_range, shifted, a.Like(0));
}

Value IntegerBinary(Opcode opcode, Value a, Value b, ElementType type) {
  const bool is_signed = IsSigned(type);
  switch (opcode) {
    case Opcode::kAdd:
      return type == ElementType::kPred ? a | b : a + b;
    case Opcode::kSubtract:
      return a - b;
    case Opcode::kMultiply:
      return a * b;
    case Opcode::kMulhi: {
      const Type wide = Type::Integer(2 * a.type().bits);
      auto* extend = is_signed ? SignExtend : ZeroExtend;
      return ZeroExtend(extend(a, wide) * extend(b, wide) >> a.type().bits, a.type());
    }
    case Opcode::kDivide:
    case Opcode::kRemainder:
      return Divide(a, b, is_signed, opcode == Opcode::kRemainder);
    case Opcode::kPower:
      return IntegerPower(a, b, is_signed);
    case Opcode::kMaximum:
      return Intrinsic(is_signed ? "smax" : "umax", {a, b});
    case Opcode::kMinimum:
      return Intrinsic(is_signed ? "smin" : "umin", {a, b});
    case Opcode::kAnd:
      return a & b;
    case Opcode::kOr:
      return a | b;
    case Opcode::kXor:
      return a ^ b;
    case Opcode::kShiftLeft:
    case Opcode::kShiftRightArithmetic:
    case Opcode::kShiftRightLogical:
      return Shift(opcode, a, b);
    default:
      return {};
  }
}

// An integer that orders as the float does in IEEE 754's total order.
Value TotalOrderKey(Value bits) {
  return bits ^ Binary("ashr", bits, bits.Like(bits.type().bits - 1)) >> 1;
}

Value CompareScalars(const CompareAttrs& attrs, const Scalar& a, const Scalar& b) {
  constexpr std::string_view kRelations[] = {"eq", "ne", "lt", "le", "gt", "ge"};
  const std::string_view relation = kRelations[std::to_underlying(attrs.direction)];
  const bool is_equality = attrs.direction == Direction::kEq || attrs.direction == Direction::kNe;
  auto compare_integers = [&](Value x, Value y, bool is_signed) {
    return Compare(Format("{}{}", is_equality ? "" : is_signed ? "s" : "u", relation), x, y);
  };
  auto compare_floats = [&](Value x, Value y) {
    return Compare(Format("{}{}", attrs.direction == Direction::kNe ? 'u' : 'o', relation), x, y);
  };
  if (IsComplex(a.type)) {
    return Select(Equal(a.value, b.value), compare_floats(a.imaginary, b.imaginary),
                  compare_floats(a.value, b.value));
  }
  if (!IsFloat(a.type)) return compare_integers(a.value, b.value, IsSigned(a.type));
  const Value x = Widen(a);
  const Value y = Widen(b);
  if (attrs.ordering != Ordering::kTotalOrder) return compare_floats(x, y);
  // Widening may change a NaN's payload, and with it the order.
  const bool as_is = a.type == b.type && FormatOf(a.type).has_infinity();
  const Type bits = Type::Integer(x.type().bits);
  return compare_integers(TotalOrderKey(as_is ? ToBits(a) : Bitcast(x, bits)),
                          TotalOrderKey(as_is ? ToBits(b) : Bitcast(y, bits)), true);
}

Scalar FromComplex(std::optional<Complex> z, ElementType type) {
  if (!z) return {};
  return Convert({z->re.type() == kF32 ? ElementType::kC64 : ElementType::kC128, z->re, z->im},
                 type);
}

Scalar FromFloat(Value value, ElementType type) {
  return value.is_null() ? Scalar() : Round(value, type);
}

Scalar ApplyUnary(Opcode opcode, const Scalar& x, ElementType type) {
  if (IsComplex(x.type)) {
    if (opcode == Opcode::kAbs) return Round(Math("hypot", {x.value, x.imaginary}), type);
    if (opcode == Opcode::kReal) return Round(x.value, type);
    if (opcode == Opcode::kImag) return Round(x.imaginary, type);
    return FromComplex(ComplexUnary(opcode, {x.value, x.imaginary}), type);
  }
  if (!IsFloat(x.type)) return {type, IntegerUnary(opcode, x.value, IsSigned(x.type))};
  if (opcode == Opcode::kIsFinite) {
    return {type, Abs(Widen(x)) < std::numeric_limits<double>::infinity()};
  }
  if (type == x.type && BitWidth(type) == 16) {
    // Rounding would lose the sign of a NaN, which the total order sees.
    constexpr int kSignBit = 0x8000;
    if (opcode == Opcode::kNegate) return {type, x.value ^ kSignBit};
    if (opcode == Opcode::kAbs) return {type, x.value & ~kSignBit};
  }
  return FromFloat(FloatUnary(opcode, Widen(x)), type);
}

Scalar ApplyBinary(Opcode opcode, const Scalar& a, const Scalar& b, ElementType type) {
  if (IsComplex(a.type)) {
    return FromComplex(ComplexBinary(opcode, {a.value, a.imaginary}, {b.value, b.imaginary}), type);
  }
  if (!IsFloat(a.type)) return {type, IntegerBinary(opcode, a.value, b.value, type)};
  if (opcode == Opcode::kComplex) return FromComplex(Complex{Widen(a), Widen(b)}, type);
  const bool is_exact_in_floats =
      opcode == Opcode::kAdd || opcode == Opcode::kSubtract || opcode == Opcode::kMultiply;
  if (is_exact_in_floats && BitWidth(type) == 16 && a.type == type && b.type == type) {
    // The hardware's own op rounds as the detour through a float would, and needs no conversion.
    return {type, Bitcast(FloatBinary(opcode, AsNarrowFloat(a), AsNarrowFloat(b)), kI16)};
  }
  return FromFloat(FloatBinary(opcode, Widen(a), Widen(b)), type);
}

// Under mixed precision, an op computes in doubles if any operand or its result has them.
void Promote(Scalars& operands, ElementType result) {
  auto has_doubles = [](ElementType type) { return PartType(type) == ElementType::kF64; };
  if (!has_doubles(result) && std::ranges::none_of(operands, has_doubles, &Scalar::type)) return;
  for (Scalar& operand : operands) {
    if (IsFloat(operand.type)) operand = Convert(operand, ElementType::kF64);
    if (IsComplex(operand.type)) operand = Convert(operand, ElementType::kC128);
  }
}

}  // namespace

Scalar Add(const Scalar& a, const Scalar& b) { return ApplyBinary(Opcode::kAdd, a, b, a.type); }

Scalar Multiply(const Scalar& a, const Scalar& b) {
  return ApplyBinary(Opcode::kMultiply, a, b, a.type);
}

Scalar ApplyElementwise(const Instruction& instruction, Scalars operands) {
  const ElementType type = instruction.element_type();
  if (instruction.Is(Opcode::kConvert)) return Convert(operands[0], type);
  Promote(operands, type);
  switch (instruction.opcode()) {
    case Opcode::kCompare:
      return {type, CompareScalars(instruction.attrs<CompareAttrs>(), operands[0], operands[1])};
    case Opcode::kSelect:
      return Select(operands[0].value, Convert(operands[1], type), Convert(operands[2], type));
    case Opcode::kClamp: {
      const Scalar above = ApplyBinary(Opcode::kMaximum, operands[0], operands[1], type);
      return ApplyBinary(Opcode::kMinimum, above, operands[2], type);
    }
    case Opcode::kReducePrecision: {
      const auto& attrs = instruction.attrs<ReducePrecisionAttrs>();
      return Round(ReducePrecision(Widen(operands[0]), attrs.exponent_bits, attrs.mantissa_bits),
                   type);
    }
    case Opcode::kStochasticConvert:
      return {};
    default:
      if (operands.size() == 1) return ApplyUnary(instruction.opcode(), operands[0], type);
      return ApplyBinary(instruction.opcode(), operands[0], operands[1], type);
  }
}

}  // namespace hlo::gpu::codegen
