// The scores are matched op by op, from the exponential back to the dot of q and k. What follows
// the exponential has many spellings, above all in gradients, so it is matched by what it computes:
// each value is a polynomial in the softmax's parts, and each dot that reads one is told by that.
#include "lib/gpu/libraries/attention_match.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <expected>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "hlo/analysis/dot_sides.h"
#include "hlo/ir/matcher.h"
#include "lib/gpu/libraries/libraries.h"
#include "lib/gpu/libraries/softmax_polynomial.h"

namespace hlo::gpu {
namespace {

using softmax::Polynomial;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// These keep the cost of a match constant, and its recursion shallow.
constexpr int kMaxSteps = 400;
constexpr size_t kMaxTerms = 8;
constexpr int kMaxSplits = 4;

std::optional<double> SplatOf(const Instruction* value) {
  const Literal* literal = m::SplatLiteral(value);
  return literal && IsFloat(value->element_type()) ? std::optional(literal->GetDouble())
                                                   : std::nullopt;
}

bool IsReduce(Instruction* op, Opcode combiner, double initial) {
  return op->Is(Opcode::kReduce) && CombinerOf(*op) == combiner &&
         SplatOf(op->operand(1)) == initial;
}

bool SameAxes(const AxisOrder& a, const AxisOrder& b) { return std::ranges::is_permutation(a, b); }

class Matcher {
 public:
  // `sizes` are those of the exponential's axes.
  Matcher(Instruction* exponential, const std::vector<int64_t>& sizes) : power_{exponential} {
    for (const int64_t size : sizes) power_.order.push_back(axes().Add(size));
  }

  Attention& attention() { return found_; }

  // Returns why it is not attention, or nothing.
  std::optional<std::string_view> Run() {
    if (!MatchScores()) return "";
    const bool is_understood = MatchUsers();
    if (!found_.v.array) return "";
    if (!is_understood) return "its weights are used for more than attention and its gradients";
    for (Instruction* op : inner_) {
      const auto is_known = [&](const Use* use) {
        return inner_.contains(use->user()) || dots_.contains(use->user());
      };
      if (op->is_root() || !std::ranges::all_of(op->uses(), is_known)) {
        return "something else reads its scores or its weights";
      }
      if (op->has_control_edges() || op->sharding()) return "it has control edges or shardings";
    }
    return std::nullopt;
  }

 private:
  Axes& axes() { return found_.axes; }
  bool Spend() { return --steps_ > 0; }

  static OrderedArray Operand(const OrderedArray& value, int64_t index) {
    return {value.array->operand(index), value.order};
  }

  // Skips what renames or rounds an intermediate value, and notes that the call will replace it.
  OrderedArray Inner(OrderedArray value, bool may_narrow = true) {
    while (Spend()) {
      inner_.insert(value.array);
      const Instruction& op = *value.array;
      std::optional<OrderedArray> next = axes().OperandOf(value);
      if (op.Is(Opcode::kConvert) && IsFloat(op.operand(0)->element_type()) &&
          BitWidth(op.element_type()) >= 16 &&
          (may_narrow || BitWidth(op.element_type()) > BitWidth(op.operand(0)->element_type()))) {
        next = Operand(value, 0);
      } else if (IsReduce(value.array, Opcode::kAdd, 0) &&
                 op.shape().element_count() == op.operand(0)->shape().element_count()) {
        next = Operand(value, 0);
      }
      if (!next) break;
      value = *std::move(next);
    }
    return value;
  }

  // Skips what renames or widens an operand of the call.
  OrderedArray Outer(OrderedArray value, bool may_repeat = false) {
    Axes unsplit = axes();  // An operand is taken as it is, rather than have an axis split.
    while (Spend()) {
      const Instruction& op = *value.array;
      std::optional<OrderedArray> next = unsplit.OperandOf(value);
      if (op.Is(Opcode::kConvert) && op.element_type() == ElementType::kF32 &&
          IsFloat(op.operand(0)->element_type()) && BitWidth(op.operand(0)->element_type()) == 16) {
        next = Operand(value, 0);
      }
      if (!next || (next->order.size() != value.order.size() && !may_repeat)) break;
      value = *std::move(next);
    }
    return value;
  }

  // The operand of a reduce along the key axis.
  std::optional<OrderedArray> RowOf(const OrderedArray& reduce) {
    const std::optional<AxisGroups> kept = axes().Group(reduce.order, reduce.array->shape());
    if (!kept || std::ranges::contains(reduce.order, found_.key)) return std::nullopt;
    const Shape shape = reduce.array->operand(0)->shape();
    const IntList reduced = reduce.array->attrs<ReduceAttrs>().dimensions;
    OrderedArray row{reduce.array->operand(0)};
    for (int64_t i = 0, next = 0; i < shape.rank(); ++i) {
      if (!reduced.contains(i)) {
        row.order.append_range((*kept)[next++]);
      } else if (shape.dimension(i) == axes().size(found_.key)) {
        row.order.push_back(found_.key);
      } else if (shape.dimension(i) != 1) {
        return std::nullopt;
      }
    }
    return SameAxes(row.order, power_.order) ? std::optional(row) : std::nullopt;
  }

  // Gives `axis` to the one dimension of size above 1 among `dimensions`.
  bool Label(Shape shape, IntList dimensions, int64_t axis, AxisGroups& groups) {
    int count = 0;
    for (const int64_t dimension : dimensions) {
      if (shape.dimension(dimension) == 1) continue;
      if (shape.dimension(dimension) != axes().size(axis)) return false;
      groups[dimension] = {axis};
      ++count;
    }
    return count == 1;
  }

  // The operands of a dot that gives scores, the one with the key axis last.
  std::optional<std::array<OrderedArray, 2>> FactorsOf(const OrderedArray& dot, int64_t depth) {
    const std::optional<AxisGroups> result = axes().Group(dot.order, dot.array->shape());
    if (!result) return std::nullopt;
    std::array<OrderedArray, 2> factors;
    for (int64_t next = SideOf(*dot.array, 0).batch.size(); const int side : {0, 1}) {
      Instruction* operand = dot.array->operand(side);
      const DotSide dimensions = SideOf(*dot.array, side);
      AxisGroups groups(operand->shape().rank());
      for (int64_t i = 0; const int64_t each : dimensions.batch) groups[each] = (*result)[i++];
      for (const int64_t each : dimensions.free) groups[each] = (*result)[next++];
      if (!Label(operand->shape(), dimensions.contracted, depth, groups)) return std::nullopt;
      factors[side] = Outer({operand, Joined(groups)});
    }
    if (std::ranges::contains(factors[0].order, found_.key)) std::swap(factors[0], factors[1]);
    return factors;
  }

  int64_t AddDepthOf(const Instruction& dot) {
    return axes().Add(SizeAlong(dot.operand(0)->shape(), SideOf(dot, 0).contracted));
  }

  Mask MaskOf(const OrderedArray& select, bool is_inverted) {
    Mask mask{Outer(Operand(select, 0), /*may_repeat=*/true), is_inverted};
    while (mask.predicate.array->Is(Opcode::kNot) && Spend()) {
      mask = {Outer(Operand(mask.predicate, 0), /*may_repeat=*/true), !mask.is_inverted};
    }
    return mask;
  }

  // exp(s - max(s)), where the largest is that along the key axis.
  bool MatchScores() {
    inner_.insert(power_.array);
    const OrderedArray shifted = Inner(Operand(power_, 0));
    if (!shifted.array->Is(Opcode::kSubtract)) return false;
    OrderedArray largest = Inner(Operand(shifted, 1), /*may_narrow=*/false);
    for (const int side : {0, 1}) {
      if (largest.array->Is(Opcode::kMaximum) &&
          SplatOf(largest.array->operand(side)) == -kInfinity) {
        largest = Inner(Operand(largest, 1 - side), /*may_narrow=*/false);
      }
    }
    const AxisOrder keys = Besides(power_.order, largest.order);
    if (keys.size() != 1 || !IsReduce(largest.array, Opcode::kMaximum, -kInfinity)) return false;
    found_.key = keys[0];
    const std::optional<OrderedArray> row = RowOf(largest);
    const OrderedArray scores = Inner(Operand(shifted, 0), /*may_narrow=*/false);
    return row && Inner(*row, /*may_narrow=*/false) == scores && MatchProduct(Unmasked(scores));
  }

  OrderedArray Unmasked(const OrderedArray& scores) {
    if (!scores.array->Is(Opcode::kSelect)) return Inner(scores);
    for (const int kept : {1, 2}) {
      if (const std::optional<double> other = SplatOf(scores.array->operand(3 - kept))) {
        found_.mask = MaskOf(scores, kept == 2);
        found_.masked_score = *other;
        return Inner(Operand(scores, kept));
      }
    }
    return scores;
  }

  // scale dot(q, k) + bias, in which either operand of the sum may be the bias.
  bool MatchProduct(const OrderedArray& scores) {
    if (!scores.array->Is(Opcode::kAdd)) return MatchScaledDot(scores);
    const absl::flat_hash_set<Instruction*> before = inner_;
    for (const int side : {0, 1}) {
      inner_ = before;
      found_.bias = Outer(Operand(scores, 1 - side), /*may_repeat=*/true);
      if (MatchScaledDot(Inner(Operand(scores, side)))) return true;
    }
    return false;
  }

  bool MatchScaledDot(OrderedArray value) {
    found_.scale = 1;
    while (value.array->Is(Opcode::kMultiply, Opcode::kDivide) && Spend()) {
      const bool divides = value.array->Is(Opcode::kDivide);
      const int side = divides || SplatOf(value.array->operand(1)) ? 1 : 0;
      const std::optional<double> factor = SplatOf(value.array->operand(side));
      if (!factor) return false;
      found_.scale *= divides ? 1 / *factor : *factor;
      value = Inner(Operand(value, 1 - side));
    }
    if (!value.array->Is(Opcode::kDot) || !SameAxes(value.order, power_.order)) return false;
    found_.depth = AddDepthOf(*value.array);
    const auto factors = FactorsOf(value, found_.depth);
    if (!factors) return false;
    found_.q = (*factors)[0];
    found_.k = (*factors)[1];
    found_.batch = Among(Among(found_.q.order, found_.k.order), power_.order);
    found_.queries = Besides(found_.q.order, found_.k.order);
    return SameAxes(found_.k.order, Joined({found_.batch, {found_.key, found_.depth}}));
  }

  // Takes the first array that plays a part, and expects the same one later.
  static bool Agree(OrderedArray& known, const OrderedArray& array, const AxisOrder& axes) {
    if (!known.array) known = array;
    return known == array && SameAxes(array.order, axes);
  }

  AxisOrder QueryAxes(int64_t depth) const {
    return Joined({found_.batch, found_.queries, {depth}});
  }
  AxisOrder KeyAxes(int64_t depth) const { return Joined({found_.batch, {found_.key, depth}}); }

  void SetValueDepth(int64_t size) {
    if (!std::exchange(has_value_depth_, true)) found_.value_depth = axes().Add(size);
  }

  bool MatchWeightGradient(const OrderedArray& dot) {
    SetValueDepth(axes().size(AddDepthOf(*dot.array)));
    const auto factors = FactorsOf(dot, found_.value_depth);
    return factors && Agree(found_.d_o, (*factors)[0], QueryAxes(found_.value_depth)) &&
           Agree(found_.v, (*factors)[1], KeyAxes(found_.value_depth));
  }

  std::optional<Polynomial> Evaluate(const OrderedArray& operand) {
    if (const std::optional<double> constant = SplatOf(operand.array)) {
      return softmax::Constant(*constant);
    }
    const OrderedArray value = Inner(operand);
    if (const auto known = values_.find(value.array); known != values_.end()) {
      return known->second.first == value.order ? std::optional(known->second.second)
                                                : std::nullopt;
    }
    std::optional<Polynomial> result = Spend() ? EvaluateOp(value) : std::nullopt;
    if (!result || result->size() > kMaxTerms) return std::nullopt;
    values_[value.array] = {value.order, *result};
    return result;
  }

  std::optional<Polynomial> EvaluateOp(const OrderedArray& value) {
    Instruction* op = value.array;
    if (value == power_) return Only(softmax::kPower);
    if (op->Is(Opcode::kDot)) {
      return MatchWeightGradient(value) ? std::optional(Only(softmax::kGradient)) : std::nullopt;
    }
    if (IsReduce(op, Opcode::kAdd, 0)) return EvaluateSum(value);
    if (op->Is(Opcode::kSelect)) {
      const int kept = SplatOf(op->operand(2)) == 0 ? 1 : 2;
      if (SplatOf(op->operand(3 - kept)) != 0 || MaskOf(value, kept == 2) != found_.mask) {
        return std::nullopt;
      }
      return Evaluate(Operand(value, kept)).transform([](const Polynomial& x) {
        return softmax::Product(x, Only(softmax::kMask));
      });
    }
    if (!op->Is(Opcode::kNegate, Opcode::kAdd, Opcode::kSubtract, Opcode::kMultiply,
                Opcode::kDivide)) {
      return std::nullopt;
    }
    const std::optional<Polynomial> a = Evaluate(Operand(value, 0));
    if (!a) return std::nullopt;
    if (op->Is(Opcode::kNegate)) return softmax::Sum({}, *a, -1);
    const std::optional<Polynomial> b = Evaluate(Operand(value, 1));
    if (!b) return std::nullopt;
    if (op->Is(Opcode::kMultiply)) return softmax::Product(*a, *b);
    if (!op->Is(Opcode::kDivide)) return softmax::Sum(*a, *b, op->Is(Opcode::kAdd) ? 1 : -1);
    return softmax::Quotient(*a, *b);
  }

  std::optional<Polynomial> EvaluateSum(const OrderedArray& reduce) {
    return RowOf(reduce)
        .and_then([&](const OrderedArray& row) { return Evaluate(row); })
        .and_then(softmax::SumOfRow);
  }

  // Walks from the exponential, through what has the size of the scores, to the dots.
  bool MatchUsers() {
    std::vector<OrderedArray> pending = {power_};
    absl::flat_hash_set<const Instruction*> seen;
    while (!pending.empty()) {
      const OrderedArray value = std::move(pending.back());
      pending.pop_back();
      for (const Use* use : value.array->uses()) {
        Instruction* user = use->user();
        if (!Spend()) return false;
        if (user->Is(Opcode::kDot)) {
          if (!MatchDot(user, static_cast<int>(use->operand_index()), value)) return false;
        } else if (!user->Is(Opcode::kReduce) && seen.insert(user).second) {
          std::optional<OrderedArray> next = axes().Through(value, user);
          if (user->HasTrait(kElementwise)) next = {user, value.order};
          if (!next) return false;
          pending.push_back(*std::move(next));
        }
      }
    }
    return true;
  }

  // A dot of the weights or of the gradient of the scores, which is the operand on `side`.
  bool MatchDot(Instruction* dot, int side, const OrderedArray& value) {
    const std::optional<Polynomial> polynomial = Evaluate(value);
    const std::optional<AxisGroups> own = axes().Group(value.order, value.array->shape());
    if (!polynomial || !own || !dots_.insert(dot).second) return false;
    const bool is_weights = softmax::IsWeights(*polynomial);
    if (!is_weights &&
        !softmax::IsScoreGradient(*polynomial, found_.scale, found_.mask.has_value())) {
      return false;
    }

    const DotSide near = SideOf(*dot, side);
    const DotSide far = SideOf(*dot, 1 - side);
    Instruction* operand = dot->operand(1 - side);
    if (is_weights) SetValueDepth(SizeAlong(operand->shape(), far.free));
    const int64_t depth = is_weights ? found_.value_depth : found_.depth;
    AxisGroups groups(operand->shape().rank());
    if (!Label(operand->shape(), far.free, depth, groups)) return false;
    AxisOrder batch, free;
    for (int64_t i = 0; i < near.batch.size(); ++i) {
      batch.append_range(groups[far.batch[i]] = (*own)[near.batch[i]]);
    }
    for (int64_t i = 0; i < near.contracted.size(); ++i) {
      groups[far.contracted[i]] = (*own)[near.contracted[i]];
    }
    for (const int64_t each : near.free) free.append_range((*own)[each]);
    free.insert(side == 0 ? free.end() : free.begin(), depth);

    const OrderedArray other = Outer({operand, Joined(groups)});
    const OrderedArray result{dot, Joined({batch, free})};
    if (std::ranges::contains(free, found_.key)) {
      return Agree(is_weights ? found_.d_o : found_.q, other, QueryAxes(depth)) &&
             Agree(is_weights ? found_.d_v : found_.d_k, result, KeyAxes(depth));
    }
    return Agree(is_weights ? found_.v : found_.k, other, KeyAxes(depth)) &&
           Agree(is_weights ? found_.o : found_.d_q, result, QueryAxes(depth));
  }

  OrderedArray power_;
  Attention found_;
  bool has_value_depth_ = false;
  int steps_ = kMaxSteps;
  absl::flat_hash_set<Instruction*> inner_;
  absl::flat_hash_set<const Instruction*> dots_;
  absl::flat_hash_map<const Instruction*, std::pair<AxisOrder, Polynomial>> values_;
};

}  // namespace

std::expected<Attention, std::string_view> MatchAttention(Instruction* exponential) {
  const Shape shape = exponential->shape();
  if (shape.is_dynamic() || shape.element_count() == 0 || !IsFloat(shape.element_type())) {
    return std::unexpected("");
  }
  std::vector<int64_t> sizes = shape.dimensions().ToVector();
  std::erase(sizes, 1);
  // A dimension of the softmax may be two of a dot, as heads are under grouped queries.
  for (int splits = 0;; ++splits) {
    Matcher matcher(exponential, sizes);
    const std::optional<std::string_view> failure = matcher.Run();
    if (!failure) return std::move(matcher.attention());
    const std::optional<Axes::Split> split = matcher.attention().axes.wanted_split();
    if (!split || split->axis >= std::ssize(sizes) || splits == kMaxSplits) {
      return std::unexpected(*failure);
    }
    sizes[split->axis] /= split->outer;
    sizes.insert(sizes.begin() + split->axis, split->outer);
  }
}

}  // namespace hlo::gpu
