// Flattens a nest of loops into a graph. Slots that never change and the operands of branches
// dissolve: their readers read the array outside.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "hlo/analysis/leaves.h"
#include "hlo/gpu/library_call.h"
#include "hlo/ir/literal.h"
#include "hlo/support/format.h"
#include "lib/gpu/loop_kernels/steps.h"

namespace hlo::gpu::loops {
namespace {

// These bound the recursion below, the time to plan and the time to assemble the kernel.
constexpr int kMaxDepth = 8;
constexpr int64_t kMaxSteps = 20'000;
constexpr int64_t kMaxArrays = 3000;
constexpr int64_t kMaxLeaves = 256;
constexpr int64_t kMaxRank = 16;
constexpr int64_t kMaxConstantBytes = 256 << 10;
// The trips of a loop that is not counted, for estimates.
constexpr double kAssumedTrips = 32;
// A smaller matrix is not worth a launch that transposes it.
constexpr int64_t kLeastRearrangedElements = 4096;

using Ids = std::vector<ArrayId>;

bool IsPlain(Shape shape) {
  return shape.is_array() && !shape.is_dynamic() && shape.element_count() > 0 &&
         shape.rank() <= kMaxRank && !shape.layout().details;
}

bool HasElementCode(const Instruction& op) {
  using enum Opcode;
  if (op.Is(kConvolution)) return op.attrs<ConvolutionAttrs>().sparsity == SparsityConfig();
  if (op.Is(kDynamicSlice, kDynamicUpdateSlice)) {
    return op.shape().rank() > 0 && op.operands().back()->shape().rank() == 0;
  }
  return op.HasTrait(kElementwise) ||
         op.Is(kConstant, kIota, kBitcastConvert, kBroadcast, kTranspose, kReverse, kReshape,
               kConcatenate, kSlice, kPad, kGather, kMap, kReduce, kReduceWindow, kDot);
}

class GraphBuilder {
 public:
  GraphBuilder(ValueTracer& tracer, LoopAnalysis& analysis)
      : tracer_(tracer), analysis_(analysis) {}

  OrReason<Graph> Run(const Instruction& instruction) {
    graph_.segments.emplace_back();
    scopes_.push_back(0);
    slack_ = instruction.Is(Opcode::kWhile) ? 1 : 2;
    const Ids results =
        instruction.Is(Opcode::kWhile) ? AddOutermost(instruction) : AddFusion(instruction);
    for (int32_t leaf = 0; const ArrayId result : results) {
      const ArrayId output = Add(Array::Kind::kOutput, instruction, graph_[result].shape);
      graph_.arrays[output].leaf = leaf++;
      AddMove(result, output);
    }
    if (!reason_.empty()) return std::unexpected(reason_);
    RefineMoves(graph_, scopes_);
    FindOrigins(graph_);
    return std::move(graph_);
  }

 private:
  // Building goes on to the end of the instruction, so callers need not check.
  template <typename... Args>
  void Refuse(FormatString<Args...> pattern, const Args&... args) {
    if (reason_.empty()) reason_ = Format(pattern, args...);
  }

  ArrayId Add(Array::Kind kind, const Instruction& instruction, Shape shape) {
    if (!IsPlain(shape)) Refuse("'{}' has the shape {}", instruction.name(), shape);
    if (graph_.size() == slack_ * kMaxArrays) Refuse("it has more than {} ops", kMaxArrays);
    graph_.arrays.push_back({.kind = kind,
                             .instruction = &instruction,
                             .shape = shape.WithDefaultLayout(),
                             .segment = CurrentSegment(),
                             .place = graph_.size()});
    return graph_.size() - 1;
  }

  Ids AddLeaves(Array::Kind kind, const Instruction& instruction) {
    if (!HasFewLeaves(instruction)) return {};
    Ids ids;
    for (int32_t leaf = 0; const Shape shape : instruction.shape().Leaves()) {
      ids.push_back(Add(kind, instruction, shape));
      graph_.arrays.back().leaf = leaf++;
    }
    return ids;
  }

  bool HasFewLeaves(const Instruction& instruction) {
    if (instruction.shape().leaf_count() > kMaxLeaves) {
      Refuse("'{}' has more than {} arrays", instruction.name(), kMaxLeaves);
    }
    return reason_.empty();
  }

  int32_t CurrentSegment() const { return static_cast<int32_t>(graph_.segments.size()) - 1; }

  void AddMove(ArrayId source, ArrayId target) {
    graph_.segments.back().moves.push_back({source, target});
  }

  // Ends the segment. The next one is like it, but in a scope of its own.
  int32_t Open(Marker marker, double runs) {
    const int32_t opener = CurrentSegment();
    Segment& last = graph_.segments.back();
    last.marker = marker;
    graph_.segments.push_back(
        {.loop_depth = last.loop_depth + (marker.opens_loop() ? 1 : 0),
         .runs = last.runs * runs,
         .known_runs = last.known_runs * (marker.kind == Marker::Kind::kWhile ? 1 : runs)});
    scopes_.push_back(opener + 1);
    return opener;
  }

  void Close(int32_t opener) {
    graph_.segments.back().marker = {.kind = Marker::Kind::kEnd, .partner = opener};
    Segment& outer = graph_.segments[opener];
    outer.marker.partner = CurrentSegment();
    graph_.segments.push_back(
        {.loop_depth = outer.loop_depth, .runs = outer.runs, .known_runs = outer.known_runs});
    scopes_.push_back(scopes_[opener]);
  }

  Ids AddFusion(const Instruction& fusion) {
    std::vector<Ids> arguments;
    for (const Instruction* operand : fusion.operands()) {
      arguments.push_back(AddLeaves(Array::Kind::kInput, *operand));
      for (const ArrayId id : arguments.back()) graph_.arrays[id].input = std::ssize(arguments) - 1;
    }
    return Inline(*fusion.callee(), arguments);
  }

  // As the fusion would be that the loop-kernels pass makes of it.
  Ids AddOutermost(const Instruction& loop) {
    if (!HasFewLeaves(loop)) return {};
    const Instruction& state = *loop.operand(0);
    Ids initial;
    if (state.Is(Opcode::kTuple)) {
      for (const Instruction* value : state.operands()) initial.append_range(AddInitial(*value));
    } else {
      initial = AddInitial(state);
    }
    Ids results = reason_.empty() ? AddLoop(loop, initial) : Ids();
    std::erase_if(results, [&](ArrayId id) { return graph_[id].kind != Array::Kind::kState; });
    return results;
  }

  Ids AddInitial(const Instruction& value) {
    if (!IsMadeInPlace(value)) return AddLeaves(Array::Kind::kInput, value);
    return AddOp(value, value.operands().empty() ? Ids() : AddInitial(*value.operand(0)));
  }

  Ids Inline(const Computation& computation, const std::vector<Ids>& arguments) {
    if (depth_ == slack_ * kMaxDepth)
      Refuse("its loops, branches and calls nest more than {} deep", depth_);
    ++depth_;
    absl::flat_hash_map<const Instruction*, Ids> values;
    for (const Instruction* instruction : computation.instructions()) {
      steps_ += 1 + instruction->operand_count();
      if (steps_ > slack_ * kMaxSteps) Refuse("it has more than {} ops and operands", kMaxSteps);
      if (!HasFewLeaves(*instruction)) break;
      std::vector<Ids> operands;
      for (const Instruction* operand : instruction->operands())
        operands.push_back(values[operand]);
      values[instruction] = instruction->Is(Opcode::kParameter)
                                ? arguments[instruction->parameter_number()]
                                : AddInstruction(*instruction, operands);
    }
    --depth_;
    return reason_.empty() ? std::move(values[computation.root()]) : Ids();
  }

  Ids AddInstruction(const Instruction& instruction, const std::vector<Ids>& operands) {
    if (instruction.Is(Opcode::kGetTupleElement)) {
      const auto first = operands[0].begin() +
                         FirstLeafOf(instruction.operand(0)->shape(), instruction.tuple_index());
      return Ids(first, first + instruction.shape().leaf_count());
    }
    Ids leaves;
    for (const Ids& operand : operands) leaves.append_range(operand);
    switch (instruction.opcode()) {
      case Opcode::kTuple:
      case Opcode::kCopy:
      case Opcode::kOptBarrier:
        return leaves;
      case Opcode::kCall:
      case Opcode::kFusion:
        if (IsMarkedAsLibraryCall(instruction))
          Refuse("it holds the library call '{}'", instruction.name());
        return Inline(*instruction.callee(), operands);
      case Opcode::kWhile:
        return AddLoop(instruction, leaves);
      case Opcode::kConditional:
        return AddConditional(instruction, operands);
      default:
        return AddOp(instruction, leaves);
    }
  }

  Ids AddOp(const Instruction& op, Ids operands) {
    if (!HasElementCode(op)) Refuse("it holds the {} '{}'", op.opcode(), op.name());
    if (op.Is(Opcode::kConstant) &&
        (!op.shape().is_array() || !op.literal().is_known() ||
         (op.shape().byte_size() > kMaxConstantBytes && !op.literal().IsSplat()))) {
      Refuse("the constant '{}' is large, elided or a tuple", op.name());
    }
    if (!reason_.empty()) return {};
    if (op.Is(Opcode::kDot)) Rearrange(op, operands);
    Ids results = AddLeaves(Array::Kind::kOp, op);
    if (results.empty()) return results;
    for (const ArrayId operand : operands) graph_.arrays[results[0]].operands.push_back({operand});
    return results;
  }

  // In a product of two matrices, neighbouring threads take neighbouring rows of one, so those
  // should be neighbours in memory. For an input, one transposition serves all trips.
  void Rearrange(const Instruction& dot, Ids& operands) {
    const auto& attrs = dot.attrs<DotAttrs>();
    if (dot.shape().rank() < 2 || !attrs.lhs_batch_dims.empty()) return;
    for (int side = 0; side < 2; ++side) {
      const ArrayId input = operands[side];
      const Shape shape = graph_[input].shape;
      if (graph_[input].kind != Array::Kind::kInput || shape.rank() != 2 ||
          shape.element_count() < kLeastRearrangedElements ||
          (side == 0 ? attrs.lhs_contracting_dims : attrs.rhs_contracting_dims) != IntList{1}) {
        continue;
      }
      auto [slot, is_new] = rearranged_.try_emplace(input);
      if (is_new) {
        slot->second = Add(Array::Kind::kRearranged, *graph_[input].instruction, shape);
        graph_.arrays.back().shape = shape.WithLayout({IntList{0, 1}});
        graph_.arrays.back().operands = {{input}};
      }
      operands[side] = slot->second;
    }
  }

  // The leaves of the state that a trip may change.
  std::vector<size_t> ChangingLeaves(const Instruction& loop) {
    if (!loop.shape().is_tuple()) return {0};
    std::vector<size_t> changing;
    size_t first = 0;
    for (int64_t slot = 0; slot < loop.shape().tuple_size(); ++slot) {
      const size_t end = first + loop.shape().element(slot).leaf_count();
      if (tracer_.IsInvariantSlot(loop, slot)) first = end;
      for (; first < end; ++first) changing.push_back(first);
    }
    return changing;
  }

  Ids AddLoop(const Instruction& loop, Ids state) {
    const std::optional<int64_t> trips = analysis_.TripCount(loop);
    const std::vector<size_t> changing = ChangingLeaves(loop);
    const std::vector<Shape> shapes = loop.shape().Leaves();
    for (const size_t leaf : changing) {
      const ArrayId slot = Add(Array::Kind::kState, loop, shapes[leaf]);
      AddMove(std::exchange(state[leaf], slot), slot);
    }
    const bool is_counted = trips > 0;
    const int32_t opener =
        is_counted
            ? Open({.kind = Marker::Kind::kRepeat, .count = *trips}, static_cast<double>(*trips))
            : Open({.kind = Marker::Kind::kWhile}, trips ? 1 : kAssumedTrips);
    // A counted loop's condition is not emitted, but must be one that could be left out.
    if (is_counted) {
      RefuseSideEffects(*loop.while_condition());
    } else if (const Ids test = Inline(*loop.while_condition(), {state}); reason_.empty()) {
      Open({.kind = Marker::Kind::kTest, .selector = AddSelector(loop, test[0])}, 1);
    }
    for (const size_t leaf : changing) graph_.arrays[state[leaf]].segment = CurrentSegment();
    const Ids next = Inline(*loop.while_body(), {state});
    if (!reason_.empty()) return {};
    for (const size_t leaf : changing) AddMove(next[leaf], state[leaf]);
    Close(opener);
    for (const size_t leaf : changing) {
      const ArrayId result = Add(Array::Kind::kState, loop, shapes[leaf]);
      graph_.arrays[result].place = std::exchange(state[leaf], result);
    }
    return state;
  }

  void RefuseSideEffects(const Computation& condition) {
    for (const Instruction* instruction : condition.instructions()) {
      if (instruction->HasOwnSideEffect() || instruction->HasTrait(kCollective) ||
          !instruction->callees().empty()) {
        Refuse("its condition holds the {} '{}'", instruction->opcode(), instruction->name());
      }
    }
  }

  ArrayId AddSelector(const Instruction& user, ArrayId value) {
    const ArrayId selector = Add(Array::Kind::kState, user, graph_[value].shape);
    AddMove(value, selector);
    return selector;
  }

  Ids AddConditional(const Instruction& conditional, const std::vector<Ids>& operands) {
    const ArrayId selector = AddSelector(conditional, operands[0][0]);
    Ids results = AddLeaves(Array::Kind::kState, conditional);
    const int64_t count = std::ssize(conditional.callees());
    for (int64_t number = 0; number < count; ++number) {
      const int32_t opener =
          Open({Marker::Kind::kBranch, selector, number, count}, 1 / static_cast<double>(count));
      const Ids values = Inline(*conditional.callee(number), {operands[number + 1]});
      if (!reason_.empty()) return {};
      for (size_t leaf = 0; leaf < results.size(); ++leaf) AddMove(values[leaf], results[leaf]);
      Close(opener);
    }
    return results;
  }

  ValueTracer& tracer_;
  LoopAnalysis& analysis_;
  Graph graph_;
  std::vector<int32_t> scopes_;  // By segment.
  absl::flat_hash_map<ArrayId, ArrayId> rearranged_;
  int slack_ = 1;  // On the limits, so that a loop which met them still does inside its fusion.
  int depth_ = 0;
  int64_t steps_ = 0;
  std::string reason_;
};

}  // namespace

bool IsMadeInPlace(const Instruction& value) {
  const Instruction& source = value.Is(Opcode::kBroadcast) ? *value.operand(0) : value;
  return !value.has_control_edges() && source.Is(Opcode::kConstant) && source.shape().is_scalar() &&
         source.literal().is_known();
}

OrReason<Graph> BuildGraph(const Instruction& instruction, ValueTracer& tracer,
                           LoopAnalysis& analysis) {
  return GraphBuilder(tracer, analysis).Run(instruction);
}

}  // namespace hlo::gpu::loops
