#include "lib/gpu/libraries/softmax_polynomial.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

namespace hlo::gpu::softmax {
namespace {

bool AreClose(const Polynomial& a, const Polynomial& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.first == y.first && std::abs(x.second - y.second) <= 1e-6 * std::abs(y.second);
  });
}

}  // namespace

Polynomial Constant(double value) { return {{Term(), value}}; }

Polynomial Only(Factor factor) {
  Term term = {};
  term[factor] = 1;
  return {{term, 1}};
}

Polynomial Sum(Polynomial a, const Polynomial& b, double sign) {
  for (const auto& [term, coefficient] : b) a[term] += sign * coefficient;
  return a;
}

Polynomial Product(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [left, x] : a) {
    for (const auto& [right, y] : b) {
      Term term;
      std::ranges::transform(left, right, term.begin(), std::plus());
      product[term] += x * y;
    }
  }
  return product;
}

std::optional<Polynomial> Quotient(const Polynomial& a, const Polynomial& b) {
  const auto& [term, coefficient] = *b.begin();
  if (b.size() != 1 || term != Term{0, term[kSum], 0, 0, 0}) return std::nullopt;
  return Product(a, {{{0, -term[kSum], 0, 0, 0}, 1 / coefficient}});
}

std::optional<Polynomial> SumOfRow(const Polynomial& terms) {
  Polynomial sum;
  for (const auto& [original, coefficient] : terms) {
    Term term = original;
    if (term[kPower] != 1 || term[kGradient] > 1 || term[kMask] != 0) return std::nullopt;
    ++term[term[kGradient] == 0 ? kSum : kWeightedSum];
    term[kPower] = term[kGradient] = 0;
    sum[term] += coefficient;
  }
  return sum;
}

bool IsWeights(const Polynomial& value) { return AreClose(value, {{{1, -1, 0, 0, 0}, 1}}); }

bool IsScoreGradient(const Polynomial& value, double scale, bool has_mask) {
  const int mask = has_mask ? 1 : 0;
  return AreClose(value, {{{1, -1, 1, 0, mask}, scale}, {{1, -2, 0, 1, mask}, -scale}});
}

}  // namespace hlo::gpu::softmax
