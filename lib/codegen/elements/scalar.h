// One element of an array, and the elementwise ops on it.
#pragma once

#include <span>
#include <vector>

#include "hlo/ir/element_type.h"
#include "lib/codegen/ssa/builder.h"

namespace hlo {
class Instruction;
class Literal;
}  // namespace hlo

namespace hlo::gpu::codegen {

// pred is an i1, and an integer has exactly its width. A float below 32 bits is held as its
// encoding, so that moving it costs nothing and every op has to round it.
struct Scalar {
  ElementType type = ElementType::kPred;
  Value value;
  Value imaginary;  // Null unless the type is complex.
};

// The elements at one place in the results of an op.
using Scalars = std::vector<Scalar>;

// The type of Scalar::value, and of each part of an unpacked element in memory.
Type RegisterType(ElementType type);
Type MemoryType(ElementType type);
constexpr int PartCount(ElementType type) { return IsComplex(type) ? 2 : 1; }

// The values that make up scalars, and scalars of the same types from other values.
Values Flatten(const Scalars& scalars);
Scalars Unflatten(const Scalars& like, const Values& values);

Scalar Zero(Builder& builder, ElementType type);
Scalar LiteralElement(Builder& builder, const Literal& literal, int64_t index);

// One value of the memory type per part.
Values ToMemory(const Scalar& scalar);
Scalar FromMemory(ElementType type, std::span<const Value> parts);
// An integer of the type's width. FromBits ignores higher bits.
Value ToBits(const Scalar& scalar);
Scalar FromBits(ElementType type, Value bits);

Scalar Select(Value condition, const Scalar& if_true, const Scalar& if_false);
Scalars Select(Value condition, const Scalars& if_true, const Scalars& if_false);

// An f16 or a bf16 as LLVM's half or bfloat.
Value AsNarrowFloat(const Scalar& scalar);
// The exact value of a float, as a float or a double.
Value Widen(const Scalar& scalar);
// Rounds a float or a double once, as EncodeFloat does.
Scalar Round(Value value, ElementType type);
// As HLO's convert.
Scalar Convert(const Scalar& scalar, ElementType type);
Value ReducePrecision(Value value, int64_t exponent_bits, int64_t mantissa_bits);

// An elementwise instruction. The result's value is null if there is no such op for these types.
Scalar ApplyElementwise(const Instruction& instruction, Scalars operands);
// Of two scalars with one type.
Scalar Add(const Scalar& a, const Scalar& b);
Scalar Multiply(const Scalar& a, const Scalar& b);

}  // namespace hlo::gpu::codegen
