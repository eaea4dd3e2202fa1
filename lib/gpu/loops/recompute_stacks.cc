// Computes a row of a stack where it is read, if that is cheaper than keeping the stack. The
// gradient of a scan saves many rows that follow from others in an op or two:
//
//   for t: as[t] = a; bs[t] = a * (1 - a)    =>    for t: as[t] = a
//   for t: f(as[t], bs[t])                         for t: f(as[t], as[t] * (1 - as[t]))
//
// A row of an iota is its index.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "hlo/ir/builder.h"
#include "lib/gpu/loops/scans.h"
#include "lib/transforms/loops/loop_state.h"
#include "lib/transforms/simplify/integer_range.h"

namespace hlo::gpu {
namespace {

using InstructionSet = absl::flat_hash_set<const Instruction*>;

// Of the expression that replaces a load.
constexpr int kMaxDepth = 3;

bool IsCheap(const Instruction& op) {
  using enum Opcode;
  return op.Is(kAdd, kSubtract, kMultiply, kNegate, kMaximum, kMinimum, kCompare, kSelect, kConvert,
               kAnd, kOr, kNot) &&
         std::ranges::all_of(op.operands(), [&](const Instruction* operand) {
           return operand->shape().dimensions() == op.shape().dimensions();
         });
}

// A stack that an earlier loop has written in full.
struct Stack {
  Instruction* loop = nullptr;
  Instruction* row_value = nullptr;
  Progression row;
};

// By the get-tuple-element that gives each.
using Stacks = absl::flat_hash_map<const Instruction*, Stack>;

// Rewrites the reads of stacks in one loop.
class Recomputer {
 public:
  Recomputer(Instruction* loop, const Trips& trips, const Stacks& stacks, Rewriter& rewriter)
      : loop_(loop), trips_(trips), stacks_(stacks), rewriter_(rewriter) {}

  // Adds the loops that may now have needless slots to `changed`.
  void Run(InstructionSet& changed) {
    std::vector<Instruction*> reads = loop_->while_body()->parameter(0)->Users();
    std::erase_if(reads, [&](const Instruction* read) { return !trips_.IsInvariant(*read); });
    for (Instruction* read : reads) {
      if (ReadIndices(*read)) changed.insert(loop_);
      if (const Stack* stack = StackOf(*read)) kept_.try_emplace(stack->row_value, read);
    }
    for (Instruction* read : reads) {
      const Stack* stack = StackOf(*read);
      if (stack && Recompute(*read, *stack)) changed.insert({loop_, stack->loop});
    }
  }

 private:
  Instruction* InitialValue(const Instruction& read) const {
    return loop_->operand(0)->operand(read.tuple_index());
  }

  const Stack* StackOf(const Instruction& read) const {
    const auto found = stacks_.find(InitialValue(read));
    return found == stacks_.end() ? nullptr : &found->second;
  }

  bool ReadIndices(const Instruction& read) {
    const Instruction& iota = *InitialValue(read);
    if (!iota.Is(Opcode::kIota) || iota.shape().rank() != 1 || !IsInteger(iota.element_type()) ||
        !RangeOf(iota.element_type()).Contains({0, trips_.count()})) {
      return false;
    }
    bool has_changed = false;
    for (Instruction* slice : read.Users()) {
      const std::optional<RowAccess> access = ReadOfRow(trips_, slice);
      if (!access) continue;
      Builder builder(slice);
      slice->ReplaceUsesWith(
          builder.Reshape(builder.Convert(access->index(), slice->element_type()), {1}));
      rewriter_.Remark(*slice, "'{}' is its index", slice->name());
      rewriter_.Count("rows of iotas replaced");
      has_changed = true;
    }
    return has_changed;
  }

  // The read of another stack that stays, and whose rows lie as those of `like` and hold `value`.
  Instruction* KeptStack(const Instruction* value, const Instruction& like) const {
    const auto found = kept_.find(value);
    if (found == kept_.end() || found->second == &like) return nullptr;
    const bool is_alike = found->second->shape().dimensions() == like.shape().dimensions() &&
                          StackOf(*found->second)->row == StackOf(like)->row;
    return is_alike ? found->second : nullptr;
  }

  bool FollowsFromOthers(Instruction* value, const Instruction& read, int depth) const {
    value = SkipReshapes(value);
    if (KeptStack(value, read) || IsSplat(*value)) return true;
    return depth < kMaxDepth && IsCheap(*value) &&
           std::ranges::all_of(
               value->operands(),
               [&](Instruction* operand) { return FollowsFromOthers(operand, read, depth + 1); });
  }

  static bool IsSplat(const Instruction& value) {
    return value.Is(Opcode::kBroadcast) && value.operand(0)->Is(Opcode::kConstant) &&
           value.operand(0)->shape().is_scalar();
  }

  // The window of `value`'s stack that `slice` takes.
  Instruction* Compute(Instruction* value, Instruction* slice) {
    value = SkipReshapes(value);
    Builder builder(slice);
    std::vector<Instruction*> operands;
    const Instruction* op = value;
    if (Instruction* other = KeptStack(value, *slice->operand(0))) {
      sources_.insert(other);
      operands.assign_range(slice->operands());
      operands[0] = other;
      op = slice;
    } else if (IsSplat(*value)) {
      operands = {builder.Clone(*value->operand(0), {})};
    } else {
      for (Instruction* operand : value->operands()) operands.push_back(Compute(operand, slice));
    }
    Instruction* result = builder.Clone(*op, operands);
    result->set_shape(Shape::Array(value->element_type(), slice->shape().dimensions()));
    return result;
  }

  bool Recompute(const Instruction& read, const Stack& stack) {
    std::vector<Instruction*> slices = read.Users();
    std::erase(slices, loop_->while_body()->root());
    const auto is_slice = [&](const Instruction* user) {
      return user->Is(Opcode::kDynamicSlice) && user->operand(0) == &read &&
             user->element_type() == read.element_type();
    };
    if (slices.empty() || sources_.contains(&read) || !InitialValue(read)->has_one_use() ||
        !std::ranges::all_of(slices, is_slice) || !FollowsFromOthers(stack.row_value, read, 0)) {
      return false;
    }
    for (Instruction* slice : slices) slice->ReplaceUsesWith(Compute(stack.row_value, slice));
    if (const auto own = kept_.find(stack.row_value); own != kept_.end() && own->second == &read) {
      kept_.erase(own);
    }
    rewriter_.Remark(*stack.row_value, "'{}' is computed again in '{}', and needs no stack",
                     stack.row_value->name(), loop_->name());
    rewriter_.Count("stacks recomputed");
    return true;
  }

  Instruction* loop_;
  const Trips& trips_;
  const Stacks& stacks_;
  Rewriter& rewriter_;
  absl::flat_hash_map<const Instruction*, Instruction*> kept_;  // Reads, by the value of a row.
  InstructionSet sources_;  // Those that others are now computed from.
};

void AddStacks(Instruction* loop, const Trips& trips, Stacks& stacks) {
  for (const Instruction* result : loop->Users()) {
    if (const auto write = WriteOfRow(*loop, trips, result->tuple_index())) {
      stacks[result] = {loop, SkipReshapes(write->op->operand(1)), write->row};
    }
  }
}

}  // namespace

absl::Status RecomputeStacks(Module& module, Rewriter& rewriter) {
  if (rewriter.layouts_matter()) return absl::OkStatus();
  Stacks stacks;
  std::vector<Instruction*> loops;
  InstructionSet changed;
  ForEachScan(rewriter, [&](Instruction* loop, const Trips& trips) {
    loops.push_back(loop);
    Recomputer(loop, trips, stacks, rewriter).Run(changed);
    AddStacks(loop, trips, stacks);
  });

  // A stack goes from the loop that writes it only after it has gone from the one that reads it.
  ValueTracer tracer(module);
  GrowthLimit limit(rewriter);
  for (Instruction* loop : std::views::reverse(loops)) {
    if (!changed.contains(loop) || loop->is_erased()) continue;
    for (Instruction* op : loop->while_body()->Snapshot()) rewriter.EraseIfDead(op);
    RemoveNeedlessSlots(loop, tracer, limit, rewriter);
  }
  return absl::OkStatus();
}

}  // namespace hlo::gpu
