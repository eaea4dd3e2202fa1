// Conversions between element types. Each rounds once.
#include <cmath>
#include <limits>

#include "hlo/ir/float_format.h"
#include "lib/codegen/elements/scalar.h"
#include "lib/codegen/ssa/arithmetic.h"

namespace hlo::gpu::codegen {
namespace {

constexpr Type kHalf = Type::Float(16);
constexpr Type kBfloat = {Type::Kind::kBfloat, 16};
constexpr int kSingleMantissaBits = 23;
constexpr int kSingleBias = 127;
constexpr uint32_t kSingleInfinity = 0x7f800000;
constexpr uint32_t kSingleNan = 0x7fc00000;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Of a type of 8 bits or fewer.
Value DecodeSmall(Value encoding, ElementType type) {
  const FloatFormat format = FormatOf(type);
  const Value code = ZeroExtend(encoding, kI32);
  const uint32_t sign_bit = format.has_sign() ? 1U << (format.bits - 1) : 0;
  const Value magnitude = code & ~sign_bit;
  Value bits = magnitude << (kSingleMantissaBits - format.mantissa_bits());
  if (format.has_sign()) {
    // Read as a float, the fields are off only by the bias, denormals included.
    bits = Bitcast(Bitcast(bits, kF32) * std::ldexp(1.0, kSingleBias - format.bias), kI32);
  } else {
    bits = Max(bits, 1 << (kSingleMantissaBits - 1));  // The least value is a denormal float.
  }
  const uint64_t largest = EncodeFloat(type, LargestFinite(type));
  if (format.special_values == SpecialValues::kNanNegativeZero) {
    bits = Select(Equal(code, sign_bit), bits.Like(kSingleNan), bits);
  } else if (format.has_nan()) {
    bits = Select(magnitude > largest, bits.Like(kSingleNan), bits);
  }
  if (format.has_infinity()) {
    bits = Select(Equal(magnitude, largest + 1), bits.Like(kSingleInfinity), bits);
  }
  return Bitcast(bits | (code & sign_bit) << (32 - format.bits), kF32);
}

// Drops the low `count` bits, rounding to nearest with ties to even. They are left unspecified.
Value RoundOffBits(Value bits, int64_t count) {
  return bits + (bits >> count & 1) + ((int64_t{1} << (count - 1)) - 1);
}

// The exponent and mantissa fields of the nearest value, where the exponent may overflow.
Value RoundMagnitude(Value absolute, const FloatFormat& format) {
  const int dropped = kSingleMantissaBits - format.mantissa_bits();
  const Value bits = Bitcast(absolute, kI32);
  if (!format.has_sign()) {
    // A tie goes up, but 1.5 times the least value is not at a float's half-way mark.
    constexpr int kHalfWay = 1 << (kSingleMantissaBits - 1);
    return Select(bits < 3 * kHalfWay / 2, bits.Like(0), (bits + kHalfWay) >> dropped);
  }
  const Value normal = (RoundOffBits(bits, dropped) >> dropped) -
                       ((kSingleBias - format.bias) << format.mantissa_bits());
  // Adding a float whose last place is the least denormal leaves the count of those in its low
  // bits.
  const double least_normal = std::ldexp(1.0, 1 - format.bias);
  const Value anchor = absolute.Like(std::ldexp(least_normal, dropped));
  const Value denormal = Bitcast(absolute + anchor, kI32) - Bitcast(anchor, kI32);
  return Select(absolute < least_normal, denormal, normal);
}

Value EncodeSmall(Value value, ElementType type) {
  const FloatFormat format = FormatOf(type);
  const Value is_negative = Bitcast(value, kI32) < 0;
  const Value magnitude = RoundMagnitude(Abs(value), format);
  auto special = [&](double number) {
    return Select(is_negative, magnitude.Like(EncodeFloat(type, -number)),
                  magnitude.Like(EncodeFloat(type, number)));
  };
  Value code = magnitude;
  Value is_nan = IsNan(value);
  if (format.has_sign()) {
    code = code | ZeroExtend(is_negative, kI32) << (format.bits - 1);
  } else {
    is_nan = is_nan | (value <= 0.0);
  }
  if (format.special_values == SpecialValues::kNanNegativeZero) {
    code = Select(Equal(magnitude, 0), magnitude, code);
  }
  code = Select(magnitude > EncodeFloat(type, LargestFinite(type)), special(kInfinity), code);
  code = Select(is_nan, special(std::numeric_limits<double>::quiet_NaN()), code);
  return ZeroExtend(code, RegisterType(type));
}

// A float that rounds to any narrower type as the double would: an inexact one is made odd.
Value RoundToOddSingle(Value wide) {
  const Value nearest = Cast("fptrunc", wide, kF32);
  const Value back = Cast("fpext", nearest, kF64);
  const Value bits = Bitcast(nearest, kI32);
  const Value truncated = bits - ZeroExtend(Abs(back) > Abs(wide), kI32);
  return Bitcast(Select(Compare("one", back, wide), truncated | 1, bits), kF32);
}

Scalar IntegerToFloat(Value value, bool is_signed, ElementType type) {
  const std::string_view instruction = is_signed ? "sitofp" : "uitofp";
  const int bits = value.type().bits;
  if (bits < 32) value = (is_signed ? SignExtend : ZeroExtend)(value, kI32);
  if (BitWidth(type) >= 32) return {type, Cast(instruction, value, RegisterType(type))};
  if (bits <= 16) return Round(Cast(instruction, value, kF32), type);
  if (bits == 64) {
    // A double holds 53 bits. Those that it may lose matter only in whether any is set.
    constexpr int64_t kLowBits = (1 << 11) - 1;
    const Value sticky = (value | ((value & kLowBits) + kLowBits)) & ~kLowBits;
    const Value size = is_signed ? Select(value < 0, -value, value) : value;
    value = Select(Equal(size >> 53, 0), value, sticky);
  }
  return Round(Cast(instruction, value, kF64), type);
}

// Saturates, and takes NaN to 0.
Value FloatToInteger(Value value, ElementType type) {
  const Type result = RegisterType(type);
  const bool is_signed = IsSigned(type);
  const int value_bits = result.bits - (is_signed ? 1 : 0);
  const double limit = std::ldexp(1.0, value_bits);
  const uint64_t largest = value_bits == 0 ? 0 : ~uint64_t{0} >> (64 - value_bits);
  Value integer = Cast(is_signed ? "fptosi" : "fptoui", value, result.bits == 64 ? kI64 : kI32);
  integer = Select(value >= limit, integer.Like(largest), integer);
  integer =
      Select(value <= (is_signed ? -limit : 0.0), integer.Like(is_signed ? ~largest : 0), integer);
  return ZeroExtend(Select(IsNan(value), integer.Like(0), integer), result);
}

Scalar ConvertReal(const Scalar& scalar, ElementType type) {
  if (scalar.type == type) return scalar;
  const bool is_float = IsFloat(scalar.type);
  const Value value = is_float ? Widen(scalar) : scalar.value;
  if (type == ElementType::kPred) return {type, NotEqual(value, 0)};
  if (IsFloat(type)) {
    return is_float ? Round(value, type) : IntegerToFloat(value, IsSigned(scalar.type), type);
  }
  if (is_float) return {type, FloatToInteger(value, type)};
  return {type, (IsSigned(scalar.type) ? SignExtend : ZeroExtend)(value, RegisterType(type))};
}

}  // namespace

Value AsNarrowFloat(const Scalar& scalar) {
  return Bitcast(scalar.value, scalar.type == ElementType::kF16 ? kHalf : kBfloat);
}

Value Widen(const Scalar& scalar) {
  if (BitWidth(scalar.type) >= 32) return scalar.value;
  if (scalar.value.constant()) {
    return scalar.value.builder().Float(kF32, DecodeFloat(scalar.type, *scalar.value.constant()));
  }
  switch (scalar.type) {
    case ElementType::kBF16:
      return Bitcast(ZeroExtend(scalar.value, kI32) << 16, kF32);
    case ElementType::kF16:
      return Cast("fpext", AsNarrowFloat(scalar), kF32);
    default:
      return DecodeSmall(scalar.value, scalar.type);
  }
}

Scalar Round(Value value, ElementType type) {
  if (type == ElementType::kF64) return {type, Cast("fpext", value, kF64)};
  if (type == ElementType::kF32) return {type, Cast("fptrunc", value, kF32)};
  if (value.type() == kF64) value = RoundToOddSingle(value);
  if (BitWidth(type) < 16) return {type, EncodeSmall(value, type)};
  return {type, Bitcast(Cast("fptrunc", value, type == ElementType::kF16 ? kHalf : kBfloat), kI16)};
}

Scalar Convert(const Scalar& scalar, ElementType type) {
  if (scalar.type == type) return scalar;
  const ElementType from = PartType(scalar.type);
  Scalar result = ConvertReal({from, scalar.value}, PartType(type));
  result.type = type;
  if (IsComplex(type)) {
    result.imaginary = IsComplex(scalar.type)
                           ? ConvertReal({from, scalar.imaginary}, PartType(type)).value
                           : result.value.Like(0);
  }
  return result;
}

Value ReducePrecision(Value value, int64_t exponent_bits, int64_t mantissa_bits) {
  const FloatFormat format = FormatOf(value.type() == kF32 ? ElementType::kF32 : ElementType::kF64);
  const uint64_t sign_bit = uint64_t{1} << (format.bits - 1);
  Value bits = Bitcast(value, Type::Integer(format.bits));
  if (const int64_t dropped = format.mantissa_bits() - mantissa_bits; dropped > 0) {
    bits = RoundOffBits(bits, dropped) & -(int64_t{1} << dropped);
  }
  if (exponent_bits < format.exponent_bits) {
    const int64_t bias = (int64_t{1} << (exponent_bits - 1)) - 1;
    const Value sign = bits & sign_bit;
    const Value exponent = (bits & ~sign_bit) >> format.mantissa_bits();
    const Value infinity = sign | Bitcast(value.Like(kInfinity), bits.type());
    bits = Select(exponent > format.bias + bias, infinity, bits);
    bits = Select(exponent <= format.bias - bias, sign, bits);
  }
  return Select(IsNan(value), value, Bitcast(bits, value.type()));
}

}  // namespace hlo::gpu::codegen
