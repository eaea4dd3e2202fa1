#include "lib/transforms/equivalence/trials.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "hlo/eval/values.h"
#include "hlo/ir/float_format.h"
#include "hlo/support/saturating.h"

namespace hlo::equivalence {
namespace {

enum class Values : uint8_t {
  kOrdinary,
  kSpecial,       // Here and there, by chance.
  kNegativeZero,  // Everywhere, since some faults need it in two operands at once.
  kSpread,        // Between the ordinary and the extreme, where a module's own bounds lie.
  kEdges,         // In turn, so that over kEdgeCount trials even a scalar has each of them.
};
using enum Values;

constexpr int kEdgeCount = 8;

struct Mix {
  int trials;
  Values floats;
  Values integers;
};

// A NaN hides whatever else reaches its element, and an extreme integer may make a loop endless, so
// each kind of special value is also tried without the other. Longer checks start over at the top.
constexpr Mix kMixes[] = {
    {1, kOrdinary, kOrdinary},       {1, kSpecial, kOrdinary}, {1, kOrdinary, kSpecial},
    {1, kNegativeZero, kSpecial},    {4, kSpread, kSpread},    {kEdgeCount, kEdges, kOrdinary},
    {kEdgeCount, kOrdinary, kEdges}, {6, kSpecial, kSpecial},  {2, kOrdinary, kOrdinary},
};

const Mix& MixOf(int trial) {
  for (size_t row = 0;; row = (row + 1) % std::size(kMixes)) {
    trial -= kMixes[row].trials;
    if (trial < 0) return kMixes[row];
  }
}

bool IsFloating(Shape leaf) { return IsFloat(PartType(leaf.element_type())); }

void SetEdge(Literal& array, int64_t index, uint64_t turn) {
  const ElementType type = PartType(array.shape().element_type());
  if (IsFloat(type)) {
    const double infinity = std::numeric_limits<double>::infinity();
    const double largest = LargestFinite(type);
    const double edges[kEdgeCount] = {0.0,          -0.0,    infinity, -infinity,
                                      std::nan(""), largest, -largest, DecodeFloat(type, 1)};
    array.SetDouble(index, edges[turn % kEdgeCount]);
    return;
  }
  const uint64_t top = uint64_t{1} << (BitWidth(type) - 1);
  const uint64_t width = BitWidth(type);
  const uint64_t edges[kEdgeCount] = {0, 1, UINT64_MAX, top, top - 1, top + 1, width, width - 1};
  array.SetInteger(index, static_cast<int64_t>(edges[turn % kEdgeCount]));
}

// `turn` must go up by one from trial to trial.
Literal Draw(Shape leaf, Values values, uint64_t seed, uint64_t turn) {
  Literal array =
      RandomLiteral(leaf, seed, values == kSpecial ? ValueMix::kSpecial : ValueMix::kOrdinary);
  const ElementType type = leaf.element_type();
  if (values == kOrdinary || values == kSpecial || !(IsInteger(type) || IsFloating(leaf))) {
    return array;
  }
  std::mt19937_64 bits(seed);
  for (int64_t i = 0; i < (IsComplex(type) ? 2 : 1) * array.shape().element_count(); ++i) {
    const int scale = static_cast<int>(bits() % 16);
    if (values == kEdges) {
      SetEdge(array, i, turn + i);
    } else if (IsInteger(type)) {
      array.SetInteger(i, static_cast<int64_t>(bits()) >> (60 - scale));
    } else {
      array.SetDouble(i, values == kSpread ? std::ldexp(array.GetDouble(i), scale - 4) : -0.0);
    }
  }
  return array;
}

int64_t ArgumentBytes(const Computation& computation) {
  int64_t bytes = 0;
  for (const Instruction* parameter : computation.parameters()) {
    bytes = SaturatingSum(bytes, parameter->shape().byte_size());
  }
  return bytes;
}

}  // namespace

bool Trial::has_special_floats() const { return MixOf(number_).floats != kOrdinary; }
bool Trial::has_special_integers() const { return MixOf(number_).integers != kOrdinary; }

std::vector<std::vector<Literal>> Trial::ArgumentsFor(const Computation& computation) const {
  // Inputs that differ among devices test collectives, but may also send the devices down different
  // branches and so into a deadlock. Half of the trials have them.
  const int64_t devices = DeviceCount(computation.module(), {});
  const bool fit = ArgumentBytes(computation) <= options_->limits.max_bytes / devices;
  std::vector<std::vector<Literal>> arguments(fit && number_ % 2 == 1 ? devices : 1);

  const Mix& mix = MixOf(number_);
  uint64_t turn = number_;
  std::minstd_rand seeds(seed() * 1'000'003 + number_ + 1);
  for (std::vector<Literal>& list : arguments) {
    for (const Instruction* parameter : computation.parameters()) {
      std::vector<Literal> leaves;
      for (Shape leaf : parameter->shape().Leaves()) {
        leaves.push_back(Draw(leaf, IsFloating(leaf) ? mix.floats : mix.integers, seeds(), turn));
        turn += 1 + seed();
      }
      list.push_back(FromLeaves(parameter->shape(), leaves));
    }
  }
  return arguments;
}

absl::StatusOr<const std::vector<Outcome>*> Subject::Run(const Trial& trial, int64_t max_steps) {
  Attempt& attempt = attempts_[trial.number()];
  if (!attempt.outcomes.ok() && attempt.max_steps < max_steps) {
    attempt = {max_steps, Interpret(trial, max_steps)};
  }
  HLO_RETURN_IF_ERROR(attempt.outcomes.status());
  return &*attempt.outcomes;
}

absl::StatusOr<std::vector<Outcome>> Subject::Interpret(const Trial& trial, int64_t max_steps) {
  const int64_t max_bytes = options_->limits.max_bytes;
  if (const int64_t bytes = ArgumentBytes(*computation_); bytes > max_bytes) {
    return Error(computation_->location(), "its arguments take {} bytes, and the limit is {}",
                 bytes, max_bytes);
  }
  int64_t steps = 0;
  const EvalOptions options = {.limits = {.max_steps = max_steps, .max_bytes = max_bytes},
                               .seed = trial.seed() + trial.number(),
                               .opaque_calls = true,
                               .stand_in_constants = true,
                               .record_effects = true,
                               .steps_taken = &steps};
  auto outcomes = Evaluate(*computation_, trial.ArgumentsFor(*computation_), options);
  longest_run_steps_ = std::max(longest_run_steps_, steps);
  total_steps_ += steps;
  return outcomes;
}

}  // namespace hlo::equivalence
