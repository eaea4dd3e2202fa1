// A value that follows a softmax, as a polynomial in the softmax's parts. Spellings of one formula
// give one polynomial.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>

namespace hlo::gpu::softmax {

// With s the scores less their largest, and sums along a row:
enum Factor : uint8_t {
  kPower,        // exp(s)
  kSum,          // sum(exp(s))
  kGradient,     // dot(d_o, v), the gradient of the weights
  kWeightedSum,  // sum(exp(s) dot(d_o, v))
  kMask,         // 1 where a score is kept, and otherwise 0
};
using Term = std::array<int, 5>;  // The exponent of each factor.
using Polynomial = std::map<Term, double>;

Polynomial Constant(double value);
Polynomial Only(Factor factor);
// a + sign b
Polynomial Sum(Polynomial a, const Polynomial& b, double sign);
Polynomial Product(const Polynomial& a, const Polynomial& b);
// Nothing unless `b` is a multiple of a power of kSum, the one factor that is never zero.
std::optional<Polynomial> Quotient(const Polynomial& a, const Polynomial& b);
// Nothing if the factors cannot express it.
std::optional<Polynomial> SumOfRow(const Polynomial& terms);

bool IsWeights(const Polynomial& value);
// Whether it is the gradient of dot(q, k).
bool IsScoreGradient(const Polynomial& value, double scale, bool has_mask);

}  // namespace hlo::gpu::softmax
