#include "hlo/gpu/trips.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "hlo/ir/builder.h"
#include "lib/transforms/loops/tuples.h"
#include "lib/transforms/simplify/integer_range.h"

namespace hlo::gpu {
namespace {

// Keeps the distance between any two values within int64_t.
constexpr int64_t kMaxMagnitude = int64_t{1} << 61;

bool IsIntegralScalar(Shape shape) {
  return shape.is_scalar() && IsIntegral(shape.element_type()) && !shape.layout().details;
}

bool IsDense(Shape shape) {
  return shape.is_array() && shape.has_default_layout() && !shape.is_dynamic() &&
         shape.element_count() > 0;
}

// The shape of the window of a dynamic-slice or dynamic-update-slice.
Shape WindowOf(const Instruction& op) {
  return WithoutIsolation(op).Is(Opcode::kDynamicSlice) ? op.shape() : op.operand(1)->shape();
}

}  // namespace

std::optional<Trips> Trips::Of(const Instruction& loop, LoopAnalysis& loops,
                               SideEffects& side_effects) {
  const Computation& body = *loop.while_body();
  if (body.caller_count() != 1 || !body.root()->Is(Opcode::kTuple) || body.root()->has_uses() ||
      !IsOnlyTakenApart(*body.parameter(0)) || side_effects.Has(*loop.while_condition())) {
    return std::nullopt;
  }
  const std::optional<CountedLoop> counter = loops.FindCounter(loop);
  if (!counter || counter->trip_count < 2 || counter->counter.size() != 1) return std::nullopt;
  return Trips(loop, *counter);
}

Trips::Trips(const Instruction& loop, const CountedLoop& counter)
    : body_(loop.while_body()),
      count_(counter.trip_count),
      counter_slot_(counter.counter[0]),
      slot_uses_(loop.shape().tuple_size()),
      values_(*body_) {
  for (const Instruction* value : body_->instructions()) {
    const std::optional<int64_t> slot = SlotOf(*value);
    if (slot) slot_uses_[*slot] += std::ranges::distance(value->uses());
    if (!IsIntegralScalar(value->shape())) continue;
    values_[value] = slot == counter_slot_
                         ? IfItFits(counter.start, counter.step, value->element_type())
                         : Evaluate(*value);
  }
}

std::optional<int64_t> Trips::SlotOf(const Instruction& value) const {
  if (!value.Is(Opcode::kGetTupleElement) || value.operand(0) != body_->parameter(0)) {
    return std::nullopt;
  }
  return value.tuple_index();
}

bool Trips::IsInvariant(const Instruction& value) const {
  const std::optional<int64_t> slot = SlotOf(value);
  return slot && SlotOf(*body_->root()->operand(*slot)) == slot;
}

bool Trips::IsUsedOnce(const Instruction& value) const {
  const std::optional<int64_t> slot = SlotOf(value);
  return slot && slot_uses_[*slot] == 1 && value.has_uses();
}

// A progression is monotonic, so it wraps around in no trip if it does not at either end.
std::optional<Progression> Trips::IfItFits(__int128 first, __int128 step, ElementType type) const {
  const IntegerRange bounds = {-kMaxMagnitude, kMaxMagnitude};
  if (!bounds.Contains({first, first}) || !bounds.Contains({step, step})) return std::nullopt;
  const WideInt last = first + step * (count_ - 1);
  const IntegerRange range = {std::min(first, last), std::max(first, last)};
  if (!bounds.Contains(range) || !RangeOf(type).Contains(range)) return std::nullopt;
  return Progression{static_cast<int64_t>(first), static_cast<int64_t>(step)};
}

// Only an outcome that is the same in all trips is a progression.
std::optional<Progression> Trips::Compare(Direction direction, Progression a, Progression b) const {
  if (direction == Direction::kEq || direction == Direction::kNe) return std::nullopt;
  const bool is_strict = direction == Direction::kLt || direction == Direction::kGt;
  if (direction == Direction::kGt || direction == Direction::kGe) std::swap(a, b);
  const auto holds = [&](int64_t trip) {
    return is_strict ? a.At(trip) < b.At(trip) : a.At(trip) <= b.At(trip);
  };
  if (holds(0) != holds(count_ - 1)) return std::nullopt;
  return Progression{holds(0) ? 1 : 0};
}

std::optional<Progression> Trips::Evaluate(const Instruction& value) const {
  using enum Opcode;
  const ElementType type = value.element_type();
  if (value.Is(kConstant)) {
    if (!value.literal().is_known()) return std::nullopt;
    return IfItFits(IntegerAt(value.literal()), 0, type);
  }
  absl::InlinedVector<Progression, 3> in;
  for (const Instruction* operand : value.operands()) {
    if (!values_[operand]) return std::nullopt;
    in.push_back(*values_[operand]);
  }
  const Instruction& op = WithoutIsolation(value);
  switch (op.opcode()) {
    case kCopy:
    case kConvert:
      return IfItFits(in[0].first, in[0].step, type);
    case kNegate:
      return IfItFits(-in[0].first, -in[0].step, type);
    case kAdd:
      return IfItFits(in[0].first + in[1].first, in[0].step + in[1].step, type);
    case kSubtract:
      return IfItFits(in[0].first - in[1].first, in[0].step - in[1].step, type);
    case kMultiply:
      if (in[0].step != 0) std::swap(in[0], in[1]);
      if (in[0].step != 0) return std::nullopt;
      return IfItFits(WideInt{in[0].first} * in[1].first, WideInt{in[0].first} * in[1].step, type);
    case kCompare:
      // A comparison may read its operands as if they had the other sign.
      if (op.attrs<CompareAttrs>().ordering != Ordering::kDefault) return std::nullopt;
      return Compare(op.attrs<CompareAttrs>().direction, in[0], in[1]);
    case kSelect:
      if (in[0].step != 0) return std::nullopt;
      if (in[0].first == 0) in[1] = in[2];
      return IfItFits(in[1].first, in[1].step, type);
    default:
      return std::nullopt;
  }
}

std::optional<Progression> Trips::StartOf(const Instruction& op) const {
  if (!WithoutIsolation(op).Is(Opcode::kDynamicSlice, Opcode::kDynamicUpdateSlice)) {
    return std::nullopt;
  }
  const Shape array = op.operand(0)->shape();
  const Shape window = WindowOf(op);
  if (!IsDense(array) || !IsDense(window) || !IsDense(op.shape()) || array.rank() == 0 ||
      array.byte_size() > kMaxMagnitude || window.element_type() != array.element_type() ||
      op.element_type() != array.element_type() || op.operand_count() <= array.rank()) {
    return std::nullopt;
  }
  const auto indices = op.operands().last(array.rank());
  Progression start;
  bool is_cut = false;
  for (int64_t i = array.rank() - 1, stride = 1; i >= 0; stride *= array.dimension(i--)) {
    const int64_t room = array.dimension(i) - window.dimension(i);
    if (is_cut && window.dimension(i) != 1) return std::nullopt;
    if (room == 0) continue;  // Any index is clamped to 0.
    is_cut = true;
    const std::optional<Progression> index = values_[indices[i]];
    if (!index) return std::nullopt;
    const auto [low, high] = std::minmax({index->first, index->At(count_ - 1)});
    if (low < 0 || high > room) return std::nullopt;
    start = {start.first + index->first * stride, start.step + index->step * stride};
  }
  return start;
}

std::optional<Progression> Trips::RowOf(const Instruction& op) const {
  const std::optional<Progression> start = StartOf(op);
  if (!start) return std::nullopt;
  const Shape array = op.operand(0)->shape();
  const int64_t row = WindowOf(op).element_count();
  if (array.dimension(0) != count_ || WindowOf(op).dimension(0) != 1 ||
      array.element_count() / count_ != row || (start->step != row && start->step != -row)) {
    return std::nullopt;
  }
  return Progression{start->first / row, start->step / row};
}

Instruction* Isolate(Instruction* op) {
  Builder inside(*op->module().AddComputation(Format("{}.alone", op->name())));
  inside.Inherit(*op);
  std::vector<Instruction*> parameters;
  for (const Instruction* operand : op->operands()) {
    parameters.push_back(inside.Parameter(std::ssize(parameters), operand->shape()));
  }
  inside.computation().set_root(inside.Clone(*op, parameters));
  FusionAttrs attrs{.kind = FusionKind::kCustom};
  // A custom fusion is only in place if it says so.
  if (op->Is(Opcode::kDynamicUpdateSlice)) attrs.aliasing = {OutputOperandAlias()};
  Instruction* fusion =
      Builder(op).Add(Opcode::kFusion, op->shape(), op->operands(), attrs, {&inside.computation()});
  op->ReplaceUsesWith(fusion);
  const std::string_view name = op->name();
  op->parent()->Erase(op);
  fusion->Rename(name);
  return fusion;
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): an instruction is never a temporary.
const Instruction& WithoutIsolation(const Instruction& instruction) {
  if (!instruction.Is(Opcode::kFusion)) return instruction;
  const Computation& fused = *instruction.callee();
  const Instruction& op = *fused.root();
  const bool is_alone = op.shape() == instruction.shape() && !op.Is(Opcode::kParameter) &&
                        std::ranges::equal(op.operands(), fused.parameters()) &&
                        std::ranges::equal(op.operands(), instruction.operands(), {},
                                           &Instruction::shape, &Instruction::shape);
  return is_alone ? op : instruction;
}
// NOLINTEND(bugprone-return-const-ref-from-parameter)

}  // namespace hlo::gpu
