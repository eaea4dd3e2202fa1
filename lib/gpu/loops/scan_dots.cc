// Takes out of a scan the dots that no later trip waits for. One large product runs near the peak
// of the GPU, where a small one in each trip mostly reads its weights.
//
//   for t: f(xs[t] . w)                =>    ps = xs . w; for t: f(ps[t])
//   for t: ys[t] = g . w               =>    for t: gs[t] = g; then ys = gs . w
//   for t: sum += xs[t] . g            =>    for t: gs[t] = g; then sum += xs . gs
//
// The large products go to a library, which may add their terms in any order, and rounds once for
// a product and its constant factor. So sums and factors are only touched in f32 and f64.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "hlo/analysis/kernel_cost.h"
#include "hlo/ir/builder.h"
#include "hlo/ir/matcher.h"
#include "hlo/support/limits.h"
#include "hlo/support/saturating.h"
#include "lib/gpu/loops/scans.h"
#include "lib/gpu/loops/stack_ops.h"
#include "lib/transforms/loops/loop_state.h"
#include "lib/transforms/loops/tuples.h"

namespace hlo::gpu {
namespace {

// A factor of about 1 brings no product near overflow or underflow, wherever it is applied.
constexpr double kMaxFactor = 1 << 16;

bool IsWideFloat(ElementType type) {
  return type == ElementType::kF32 || type == ElementType::kF64;
}

// Follows operand 0 back through reshapes and transposes. The value comes first in the result.
std::vector<Instruction*> ViewsOf(Instruction* value) {
  std::vector<Instruction*> chain = {value};
  while (chain.back()->Is(Opcode::kReshape, Opcode::kTranspose)) {
    chain.push_back(chain.back()->operand(0));
  }
  return chain;
}

// Applies the views of such a chain to another source.
Instruction* ApplyViews(Builder& builder, const std::vector<Instruction*>& chain,
                        Instruction* source) {
  for (const Instruction* view : chain | std::views::reverse | std::views::drop(1)) {
    source = builder.Clone(*view, {source});
  }
  return source;
}

class DotMover {
 public:
  DotMover(Instruction* loop, const Trips& trips, Rewriter& rewriter)
      : loop_(loop),
        trips_(trips),
        rewriter_(rewriter),
        before_(loop),
        room_(static_cast<double>(rewriter.IntOption("max-mib")) * (1 << 20)) {}

  // Returns whether any dot has moved.
  bool Run() {
    for (Instruction* op : loop_->while_body()->instructions()) {
      if (IsWorthACall(*op)) PlanHoist(op);
      const std::optional<Progression> value = trips_.ValueOf(*op);
      if (!index_ && IsInteger(op->element_type()) &&
          (value == Progression{0, 1} || value == Progression{trips_.count() - 1, -1})) {
        index_ = op;
      }
    }
    for (int64_t slot = 0; slot < loop_->shape().tuple_size(); ++slot) {
      if (!PlanStackedDot(slot)) PlanSum(slot);
    }
    if (hoists_.empty() && sinks_.empty()) return false;
    Apply();
    return true;
  }

 private:
  // An operand's value in all trips.
  struct Rows {
    Instruction* value = nullptr;
    const Literal* factor = nullptr;  // By which `value` has yet to be multiplied.
    Instruction* index = nullptr;     // Of the row that has this trip's.
    std::optional<int64_t> slot;      // Of the stack, if the loop has it already.
  };

  struct Hoist {
    Instruction* dot;
    Instruction* index;
    Instruction* stack;
  };

  // A sum has both operands as rows, and a stacked dot all but the invariant one.
  struct Sink {
    int64_t slot;
    std::vector<Instruction*> views;  // From what the slot receives, back to the dot.
    std::array<std::optional<Rows>, 2> operands;
  };

  bool IsWorthACall(const Instruction& op) const {
    return op.Is(Opcode::kDot) && op.operand_count() == 2 && op.shape().rank() < kMaxRank &&
           op.operand(0)->shape().rank() < kMaxRank && op.operand(1)->shape().rank() < kMaxRank &&
           op.shape().element_count() > 0 &&
           AllTrips(op.shape().element_count()) * static_cast<double>(TermsPerElement(op)) >=
               static_cast<double>(rewriter_.IntOption("min-products"));
  }

  double AllTrips(int64_t amount) const {
    return static_cast<double>(amount) * static_cast<double>(trips_.count());
  }

  // Books the memory of new stacks, if each trip gains from writing and reading `row_bytes` in
  // place of a launch that moves `saved_bytes`.
  bool Pays(const Instruction& dot, int64_t row_bytes, double saved_bytes) {
    const DeviceModel device;
    if (2 * static_cast<double>(row_bytes) >
        saved_bytes + device.launch_seconds * device.bytes_per_second) {
      rewriter_.Remark(dot, "'{}' stays in its loop, where it is large enough", dot.name());
      return false;
    }
    if (AllTrips(row_bytes) > room_) {
      rewriter_.Remark(dot, "'{}' stays in its loop: its rows would take too much memory",
                       dot.name());
      return false;
    }
    room_ -= AllTrips(row_bytes);
    return true;
  }

  bool IsInvariant(Instruction* value) const { return trips_.IsInvariant(*ViewsOf(value).back()); }

  Instruction* InitialValue(int64_t slot) const { return loop_->operand(0)->operand(slot); }

  Instruction* Outside(Builder& builder, Instruction* invariant) const {
    const std::vector<Instruction*> chain = ViewsOf(invariant);
    return ApplyViews(builder, chain, InitialValue(chain.back()->tuple_index()));
  }

  void PlanHoist(Instruction* dot) {
    for (const int side : {0, 1}) {
      const std::optional<RowAccess> read = ReadOfRow(trips_, dot->operand(side));
      Instruction* other = dot->operand(1 - side);
      if (!read || !IsInvariant(other) ||
          !Pays(*dot, dot->shape().byte_size(), static_cast<double>(other->shape().byte_size()))) {
        continue;
      }
      Instruction* rows = before_.Reshape(InitialValue(read->slot),
                                          WithLeading(trips_.count(), dot->operand(side)->shape()));
      hoists_.push_back(
          {dot, read->index(), DotOfRows(before_, *dot, side, rows, Outside(before_, other))});
    }
  }

  // The rows of an operand of `dot`, in the order that `index` gives.
  Rows RowsOf(const Instruction& dot, int side, Instruction* index) const {
    Rows rows{.value = dot.operand(side), .index = index};
    Instruction* unscaled = nullptr;
    const Literal* factor = nullptr;
    if (IsWideFloat(dot.element_type()) && rows.value->element_type() == dot.element_type() &&
        Match(rows.value, m::Multiply(m::Any(&unscaled), m::AnySplat(&factor))) &&
        unscaled->element_type() == dot.element_type() &&
        std::abs(factor->GetDouble()) <= kMaxFactor &&
        std::abs(factor->GetDouble()) >= 1 / kMaxFactor) {
      rows = {unscaled, factor, index};
    }
    const std::optional<RowAccess> read = ReadOfRow(trips_, rows.value);
    if (read && read->row == trips_.ValueOf(*index)) rows.slot = read->slot;
    return rows;
  }

  std::pair<const Instruction*, int64_t> KeyOf(const Rows& rows) const {
    return {rows.value, trips_.ValueOf(*rows.index)->step};
  }

  bool NeedsNewStack(const std::optional<Rows>& rows) const {
    return rows && !rows->slot && !new_slots_.contains(KeyOf(*rows));
  }

  bool PlanSink(const Sink& sink, double saved_bytes) {
    int64_t row_bytes = 0;
    for (const std::optional<Rows>& rows : sink.operands) {
      if (NeedsNewStack(rows))
        row_bytes = SaturatingSum(row_bytes, rows->value->shape().byte_size());
    }
    if (!Pays(*sink.views.back(), row_bytes, saved_bytes)) return false;
    for (const std::optional<Rows>& rows : sink.operands) {
      if (!NeedsNewStack(rows)) continue;
      new_slots_[KeyOf(*rows)] = loop_->shape().tuple_size() + std::ssize(new_stacks_);
      new_stacks_.push_back(*rows);
    }
    sinks_.push_back(sink);
    return true;
  }

  bool IsSoleUseOfDot(const std::vector<Instruction*>& views) const {
    return IsWorthACall(*views.back()) &&
           std::ranges::all_of(views,
                               [&](const Instruction* view) {
                                 return view->has_one_use() &&
                                        view->element_type() == views.back()->element_type();
                               }) &&
           !std::ranges::contains(hoists_, views.back(), &Hoist::dot);
  }

  bool PlanStackedDot(int64_t slot) {
    const std::optional<RowAccess> write = WriteOfRow(*loop_, trips_, slot);
    if (!write) return false;
    Sink sink{slot, ViewsOf(write->op->operand(1))};
    const Instruction& dot = *sink.views.back();
    if (&dot != SkipReshapes(sink.views.front()) || !IsSoleUseOfDot(sink.views)) return false;
    const int side = IsInvariant(dot.operand(1)) ? 0 : 1;
    if (!IsInvariant(dot.operand(1 - side))) return false;
    sink.operands[side] = RowsOf(dot, side, write->index());
    return PlanSink(sink, static_cast<double>(dot.operand(1 - side)->shape().byte_size()));
  }

  void PlanSum(int64_t slot) {
    Instruction* sum = loop_->while_body()->root()->operand(slot);
    if (!sum->Is(Opcode::kAdd) || !sum->has_one_use() || !IsWideFloat(sum->element_type())) return;
    const int side = trips_.SlotOf(*sum->operand(0)) == slot ? 0 : 1;
    Sink sink{slot, ViewsOf(sum->operand(1 - side))};
    const Instruction& dot = *sink.views.back();
    if (trips_.SlotOf(*sum->operand(side)) != slot || !trips_.IsUsedOnce(*sum->operand(side)) ||
        !IsSoleUseOfDot(sink.views) || dot.element_type() != sum->element_type()) {
      return;
    }
    // An operand that is a row already decides the order.
    Instruction* index = index_;
    for (Instruction* operand : dot.operands()) {
      if (const std::optional<RowAccess> read = ReadOfRow(trips_, operand)) index = read->index();
    }
    if (!index) return;
    sink.operands = {RowsOf(dot, 0, index), RowsOf(dot, 1, index)};
    PlanSink(sink, 2 * static_cast<double>(sum->shape().byte_size()));
  }

  void Apply() {
    std::vector<Instruction*> initial;
    for (const Rows& rows : new_stacks_) {
      const Shape shape = rows.value->shape();
      initial.push_back(
          before_.Splat(Shape::Array(shape.element_type(), WithLeading(trips_.count(), shape)), 0));
    }
    for (const Hoist& hoist : hoists_) initial.push_back(hoist.stack);
    const std::vector<Instruction*> results = loop_->Users();
    const std::vector<Instruction*> stacks = AppendSlots(loop_, initial, rewriter_);
    for (const auto [rows, stack] : std::views::zip(new_stacks_, stacks)) WriteRow(rows, stack);

    absl::flat_hash_map<int64_t, Instruction*> sunk;
    Builder after = BuilderAfter(loop_);
    for (const Sink& sink : sinks_) sunk[sink.slot] = ComputeAfter(after, sink);
    for (Instruction* result : results) {
      if (sunk.contains(result->tuple_index()))
        result->ReplaceUsesWith(sunk[result->tuple_index()]);
    }
    for (const auto [hoist, stack] :
         std::views::zip(hoists_, stacks | std::views::drop(new_stacks_.size()))) {
      ReadRow(hoist, stack);
    }
  }

  void WriteRow(const Rows& rows, Instruction* stack) {
    Instruction* root = loop_->while_body()->root();
    Builder builder(root);
    root->SetOperand(stack->tuple_index(), WithRow(builder, stack, rows.index, rows.value));
  }

  void ReadRow(const Hoist& hoist, Instruction* stack) {
    Builder builder(hoist.dot);
    hoist.dot->ReplaceUsesWith(RowAt(builder, stack, hoist.index, hoist.dot->shape()));
    rewriter_.Remark(*hoist.dot, "'{}' is computed for all trips before '{}'", hoist.dot->name(),
                     loop_->name());
    rewriter_.Count("dots hoisted");
    rewriter_.EraseIfDead(hoist.dot);
  }

  // The slot's value after the loop.
  Instruction* ComputeAfter(Builder& after, const Sink& sink) {
    const Instruction& dot = *sink.views.back();
    rewriter_.Remark(dot, "'{}' is computed for all trips after '{}'", dot.name(), loop_->name());
    rewriter_.Count("dots sunk");
    std::array<Instruction*, 2> operands{};
    double factor = 1;
    for (const int side : {0, 1}) {
      const std::optional<Rows>& rows = sink.operands[side];
      if (!rows) {
        operands[side] = Outside(after, dot.operand(side));
        continue;
      }
      if (rows->factor) factor *= rows->factor->GetDouble();
      operands[side] = rows->slot ? after.Reshape(InitialValue(*rows->slot),
                                                  WithLeading(trips_.count(), rows->value->shape()))
                                  : after.GetTupleElement(loop_, new_slots_.at(KeyOf(*rows)));
    }
    const bool is_sum = sink.operands[0] && sink.operands[1];
    const int side = sink.operands[0] ? 0 : 1;
    Instruction* value = is_sum ? SumOfDots(after, dot, operands[0], operands[1])
                                : DotOfRows(after, dot, side, operands[side], operands[1 - side]);
    if (factor != 1) {
      value = after.Add(Opcode::kMultiply, value->shape(),
                        {value, after.Splat(value->shape(), factor)});
    }
    Instruction* initial = InitialValue(sink.slot);
    if (!is_sum) return after.Reshape(value, initial->shape().dimensions());
    value = ApplyViews(after, sink.views, value);
    // A sum of products starts from zero anyway.
    if (Match(initial, m::Splat(0))) return value;
    return after.Add(Opcode::kAdd, initial->shape(), {initial, value});
  }

  Instruction* loop_;
  const Trips& trips_;
  Rewriter& rewriter_;
  Builder before_;
  double room_;                   // For new stacks, in bytes.
  Instruction* index_ = nullptr;  // Any value that numbers the trips.
  std::vector<Hoist> hoists_;
  std::vector<Sink> sinks_;
  std::vector<Rows> new_stacks_;
  absl::flat_hash_map<std::pair<const Instruction*, int64_t>, int64_t> new_slots_;
};

}  // namespace

absl::Status MoveDotsOutOfScans(Module& module, Rewriter& rewriter) {
  if (rewriter.layouts_matter()) return absl::OkStatus();
  ValueTracer tracer(module);
  GrowthLimit limit(rewriter);
  ForEachScan(rewriter, [&](Instruction* loop, const Trips& trips) {
    if (DotMover(loop, trips, rewriter).Run()) RemoveNeedlessSlots(loop, tracer, limit, rewriter);
  });
  return absl::OkStatus();
}

}  // namespace hlo::gpu
