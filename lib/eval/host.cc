#include "lib/eval/host.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

#include "hlo/eval/platform.h"
#include "hlo/eval/values.h"
#include "hlo/support/saturating.h"
#include "llvm/Support/xxhash.h"

namespace hlo::eval {
namespace {

using enum Opcode;

// A pass may change a NaN's sign and payload, so they do not count.
uint64_t HashValue(uint64_t hash, const Literal& value) {
  for (Literal leaf : LeavesOf(value)) {
    if (!leaf.shape().is_array() || !leaf.is_known()) continue;
    hash = Random::Mix(hash, llvm::xxh3_64bits(leaf.shape().text_without_layout()));
    if (IsFloat(PartType(TypeOf(leaf)))) {
      leaf =
          Writable(Convert(leaf, IsComplex(TypeOf(leaf)) ? ElementType::kC128 : ElementType::kF64));
      for (double& part : leaf.mutable_data<double>()) {
        if (std::isnan(part)) part = std::numeric_limits<double>::quiet_NaN();
      }
    }
    const std::span<const uint8_t> bytes = leaf.data<uint8_t>();
    hash = Random::Mix(hash, llvm::xxh3_64bits({bytes.data(), bytes.size()}));
  }
  return hash;
}

uint64_t HashCall(uint64_t seed, const Instruction& call, Values operands) {
  uint64_t hash = Random::Mix(seed, llvm::xxh3_64bits(call.backend_config()));
  if (call.Is(kCustomCall)) {
    const auto& attrs = call.attrs<CustomCallAttrs>();
    hash = Random::Mix(hash, llvm::xxh3_64bits(attrs.target.view()));
    if (attrs.literal) hash = HashValue(hash, *attrs.literal);
  }
  for (const Literal& operand : operands) hash = HashValue(hash, operand);
  return hash;
}

}  // namespace

Literal TransferState(Literal data) {
  return Literal::Tuple(
      {std::move(data), Literal::Integer(ElementType::kU32, 0), Literal::Zeros(Shape::Token())});
}

Literal WithToken(Literal data) {
  return Literal::Tuple({std::move(data), Literal::Zeros(Shape::Token())});
}

absl::Status Host::Record(const Instruction& instruction, Values operands, Context& context) {
  if (!options_->record_effects || !instruction.HasOwnSideEffect()) return absl::OkStatus();
  HLO_RETURN_IF_ERROR(context.Reserve(sizeof(Effect) + operands.size_bytes()));
  effects_.push_back({&instruction, {operands.begin(), operands.end()}});
  return absl::OkStatus();
}

absl::StatusOr<Literal> Host::Run(const Instruction& instruction, Values operands,
                                  Context& context) {
  const Shape shape = ConcreteShape(instruction.shape());
  HLO_RETURN_IF_ERROR(context.Reserve(shape.byte_size()));
  HLO_RETURN_IF_ERROR(context.Spend(SaturatingProduct(shape.element_count(), 4)));
  switch (instruction.opcode()) {
    case kRng:
      return Rng(instruction, operands);
    case kRngGetAndUpdateState: {
      Literal state = Literal::Uninitialized(shape);
      std::memcpy(state.mutable_bytes().data(), &rng_state_, sizeof(rng_state_));
      rng_state_ += static_cast<uint64_t>(instruction.attrs<RngStateAttrs>().delta);
      return state;
    }
    case kInfeed:
    case kRecvDone:
      return Unknowable(instruction, shape, Draw().Bits());
    case kCustomCall:
      if (Literal result = BuiltinCustomCall(instruction, operands)) return result;
      [[fallthrough]];
    case kHostCompute:
      for (const Literal& operand : operands) HLO_RETURN_IF_ERROR(context.Spend(CountOf(operand)));
      return Unknowable(instruction, shape, HashCall(options_->seed, instruction, operands));
    case kSend:
      return TransferState(operands[0]);
    default:
      return Literal::Zeros(shape);
  }
}

absl::StatusOr<Literal> Host::Unknowable(const Instruction& instruction, Shape shape,
                                         uint64_t seed) const {
  if (options_->opaque_calls) return RandomLiteral(shape, seed);
  const std::string cause =
      instruction.Is(kCustomCall)
          ? Format("its target \"{}\" is unknown", instruction.attrs<CustomCallAttrs>().target)
          : "its value comes from the host";
  return Error(instruction.location(), "cannot run '{}': {}", instruction.name(), cause)
      .Note({}, "hlo-run --opaque-calls makes up a value");
}

Literal Host::Rng(const Instruction& rng, Values operands) {
  Literal result = Literal::Uninitialized(ConcreteShape(rng.shape()));
  Random& random = Draw();
  if (!IsFloat(rng.element_type())) {
    const int64_t low = operands[0].GetInteger();
    const uint64_t range = operands[1].GetInteger() - static_cast<uint64_t>(low);
    for (int64_t i = 0; i < CountOf(result); ++i) {
      result.SetInteger(i, low + (range == 0 ? 0 : random.Bits() % range));
    }
    return result;
  }
  const double a = operands[0].GetDouble(0);
  const double b = operands[1].GetDouble(0);
  for (int64_t i = 0; i < CountOf(result); ++i) {
    const double fraction = random.Fraction();
    if (rng.attrs<RngAttrs>().distribution == Distribution::kNormal) {
      const double radius = std::sqrt(-2 * std::log1p(-fraction));
      result.SetDouble(i, a + b * radius * std::cos(2 * std::numbers::pi * random.Fraction()));
      continue;
    }
    result.SetDouble(i, std::lerp(a, b, fraction));
    // Rounding may reach the upper limit, which the range excludes.
    if (result.GetDouble(i) == b) result.SetDouble(i, a);
  }
  return result;
}

}  // namespace hlo::eval

namespace hlo {

Literal StandInFor(const Instruction& constant, uint64_t seed) {
  return RandomLiteral(constant.shape(), eval::Random::Mix(seed, constant.location().offset()));
}

}  // namespace hlo
