#include "lib/gpu/libraries/gelu.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "hlo/ir/matcher.h"
#include "lib/transforms/expand/value.h"

namespace hlo::gpu {
namespace {

constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kCubic = 0.044715;
// GELU reads its argument five times, and its gradient a few more.
constexpr int kMaxUses = 16;

// A constant that is `value` as the instruction's type holds it.
auto Rounded(double value) {
  return m::Any().Where("a constant of GELU", [value](const Instruction* found) {
    const Literal* literal = m::SplatLiteral(found);
    return literal && IsFloat(found->element_type()) &&
           literal->IsSplatOf(Literal::Float(found->element_type(), value).GetDouble());
  });
}

// Whether `tanh` is the hyperbolic tangent in the GELU of `x`.
bool IsTanhOfGelu(Instruction* tanh, Instruction* x) {
  const auto same = m::Same(&x);
  const auto cube =
      m::AnyOf(m::Multiply(m::Multiply(same, same), same), m::Power(same, m::Splat(3)));
  return Match(tanh, m::Tanh(m::Multiply(m::Add(same, m::Multiply(cube, Rounded(kCubic))),
                                         Rounded(kSlope))));
}

}  // namespace

std::optional<Gelu> GeluThatGives(Instruction* result) {
  Instruction* x = nullptr;
  Instruction* tanh = nullptr;
  const auto sum = m::Add(m::Tanh(&tanh), m::Splat(1));
  const auto half = m::Splat(0.5);
  if (!Match(result, m::AnyOf(m::Multiply(m::Any(&x), m::Multiply(sum, half)),
                              m::Multiply(m::Multiply(m::Any(&x), half), sum))) ||
      !IsTanhOfGelu(tanh, x)) {
    return std::nullopt;
  }
  std::vector<const Instruction*> steps = {result};
  for (size_t i = 0; i < steps.size(); ++i) {
    if (steps[i]->shape() != x->shape() || steps[i]->has_control_edges()) return std::nullopt;
    if (steps[i] == x) continue;
    for (const Instruction* operand : steps[i]->operands()) {
      if (!m::SplatLiteral(operand) && !std::ranges::contains(steps, operand))
        steps.push_back(operand);
    }
  }
  const auto is_read_elsewhere = [&](const Instruction* step) {
    return step != result &&
           (step->is_root() || std::ranges::any_of(step->uses(), [&](const Use* use) {
              return !std::ranges::contains(steps, use->user());
            }));
  };
  return Gelu{x, result, std::ranges::any_of(steps, is_read_elsewhere)};
}

std::optional<Gelu> GeluThatReads(Instruction* argument) {
  for (int count = 0; const Use* use : argument->uses()) {
    if (++count > kMaxUses) break;
    for (Instruction* result : {use->user(), use->user()->SoleUser()}) {
      const std::optional<Gelu> gelu = result ? GeluThatGives(result) : std::nullopt;
      if (gelu && gelu->argument == argument) return gelu;
    }
  }
  return std::nullopt;
}

Instruction* BuildGelu(Builder& builder, Instruction* argument) {
  const expand::Value x(builder, argument);
  const expand::Value tanh = expand::Unary(Opcode::kTanh, (x + x * x * x * kCubic) * kSlope);
  return (x * ((tanh + 1) * 0.5)).get();
}

}  // namespace hlo::gpu
