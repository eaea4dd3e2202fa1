// Most fusions are one kernel. An op that needs a skeleton of its own, or that would be recomputed
// too often, ends a stage: its result is stored, in its result buffer if it has one and otherwise
// in scratch memory, and later stages load it.
#include "lib/codegen/kernels/stages.h"

#include <algorithm>
#include <ranges>

#include "hlo/analysis/in_place.h"
#include "hlo/analysis/thin_dot.h"
#include "hlo/support/error.h"
#include "lib/codegen/elements/folds.h"
#include "lib/codegen/elements/windows.h"
#include "lib/codegen/kernels/skeletons.h"

namespace hlo::gpu::codegen {
namespace {

// The most steps that loops within loops may take for one element.
constexpr int64_t kMaxNestedSteps = 256;

using Skeleton = void(Sequence& sequence, const Node& node, Buffers results);

Skeleton* OwnSkeleton(const Node& node) {
  if (node.Is(Opcode::kScatter)) return EmitScatter;
  if (node.Is(Opcode::kSort)) return EmitSort;
  if (node.Is(Opcode::kFft)) return EmitFft;
  if (IsScan(node)) return EmitScan;
  if (node.Is(Opcode::kDot) && IsThinDot(*node.instruction)) return EmitThinProduct;
  return IsMatrixProduct(node) ? EmitMatrixProduct : nullptr;
}

// How many elements of an operand one thread reads for one element of the node.
int64_t LoopSteps(const Node& node) {
  if (IsFold(node)) return TermSpace(node).size();
  if (node.Is(Opcode::kReduceWindow))
    return WindowSpace(node.attrs<ReduceWindowAttrs>().window).size();
  if (!node.Is(Opcode::kSelectAndScatter)) return 1;
  const int64_t window = WindowSpace(node.attrs<SelectAndScatterAttrs>().window).size();
  return SaturatingProduct(window, window);
}

// The same memory, seen as the operand of the bitcasts that end in the target.
Target SkipBitcasts(Target target) {
  auto same_memory = [](Shape a, Shape b) {
    return a.layout() == b.layout() && a.element_type() == b.element_type() && !IsPacked(a);
  };
  while (target.array.node->Is(Opcode::kBitcast) &&
         same_memory(target.array.shape(), target.buffer.shape)) {
    const Node& bitcast = *target.array.node;
    const Shape source = bitcast.instruction->operand(0)->shape();
    if (IsPacked(source) || source.element_type() != bitcast.type()) break;
    target = {bitcast.operands[0], {target.buffer.argument, source}};
  }
  return target;
}

Array SkipBitcasts(Array array) {
  while (array.node->Is(Opcode::kBitcast)) array = array.node->operands[0];
  return array;
}

class Stages {
 public:
  Stages(Sequence& sequence, const Instruction& instruction, const Graph& graph)
      : sequence_(sequence),
        context_(sequence.context()),
        instruction_(instruction),
        graph_(graph) {}

  std::vector<UpdatedResult> Run() {
    BindArguments();
    if (!context_.status().ok()) return {};
    Arrays roots;
    for (const Target& target : pending_) roots.push_back(target.array);
    const std::vector<const Node*> region = context_.Region(roots);
    const std::vector<bool> is_shared = FindSharedNodes(region);
    std::vector<int64_t> steps(graph_.nodes().size());
    for (const Node* node : region) {
      if (Skeleton* skeleton = OwnSkeleton(*node)) {
        EmitOwnStage(*node, skeleton);
      } else if (is_shared[node->id]) {
        StoreInScratch(*node);
      } else {
        steps[node->id] = LimitNesting(*node, steps);
      }
    }
    EmitLastStage();
    return std::move(updated_);
  }

 private:
  void BindArguments() {
    for (Array input : graph_.inputs()) {
      const Node& node = *input.node;
      const auto kind = std::ranges::binary_search(context_.by_value, node.input)
                            ? KernelArgument::Kind::kValue
                            : KernelArgument::Kind::kOperand;
      context_.MarkStored(input, {{kind, node.input, node.input_leaf}, node.shape()});
      CheckShape(node.shape());
    }
    for (int64_t leaf = 0; Shape shape : instruction_.shape().Leaves()) {
      const Target target = {graph_.outputs()[leaf],
                             {{KernelArgument::Kind::kResult, 0, leaf}, shape}};
      if (shape.is_array() && shape.element_count() > 0) pending_.push_back(target);
      CheckShape(shape);
      ++leaf;
    }
    for (const Node& node : graph_.nodes()) {
      const bool has_effect = !node.Is(Opcode::kParameter) && node.instruction->HasOwnSideEffect();
      if (has_effect) Emitter(context_).Unsupported(node);
      for (Shape shape : node.shapes) {
        if (shape.is_unbounded()) CheckShape(shape);
      }
    }
    in_place_ = InPlaceUpdates(instruction_);
  }

  void CheckShape(Shape shape) {
    if (shape.is_unbounded() ||
        (shape.is_array() && IsPacked(shape) && 8 % StoredBits(shape) != 0)) {
      context_.Fail(Error(instruction_.location(),
                          "the shape {} is not supported yet in GPU kernels", shape));
    }
  }

  // Nodes that elementwise ops alone do not keep at one place. They matter only after overgrowth.
  std::vector<bool> FindSharedNodes(std::span<const Node* const> region) const {
    std::vector<bool> is_shared(graph_.nodes().size());
    if (context_.limits_growth) return is_shared;
    constexpr int64_t kAtResult = 0;
    std::vector<int64_t> places(is_shared.size(), kAtResult);
    std::vector<bool> is_used(is_shared.size());
    int64_t last_place = kAtResult;
    for (const Node* node : std::views::reverse(region)) {
      if (is_shared[node->id]) places[node->id] = ++last_place;
      for (Array operand : node->operands) {
        const int64_t id = operand.node->id;
        const int64_t place =
            HasTrait(node->opcode, kElementwise) ? places[node->id] : ++last_place;
        if (is_used[id] && places[id] != place && !operand.node->operands.empty())
          is_shared[id] = true;
        is_used[id] = true;
        places[id] = place;
      }
    }
    return is_shared;
  }

  // Returns the steps that a thread takes for one element of the node.
  int64_t LimitNesting(const Node& node, std::vector<int64_t>& steps) {
    if (IsSharedFold(node)) return 1;
    const int64_t own = std::max<int64_t>(LoopSteps(node), 1);
    int64_t most = 1;
    for (Array operand : node.operands) {
      int64_t& nested = steps[operand.node->id];
      if (own > 1 && nested > 1 && SaturatingProduct(own, nested) > kMaxNestedSteps) {
        StoreInScratch(*operand.node);
        nested = 1;
      }
      most = std::max(most, nested);
    }
    return SaturatingProduct(own, most);
  }

  void MarkStored(const Node& node, Buffers buffers) {
    for (Array array : node.results()) context_.MarkStored(array, buffers[array.leaf]);
  }

  // Not in a result buffer, which may be that of an operand that later stages read.
  void StoreInScratch(const Node& node) {
    std::vector<Target> targets;
    for (Array array : node.results())
      targets.push_back({array, sequence_.AddScratch(array.shape())});
    EmitTargets(targets);
    for (const Target& target : targets) context_.MarkStored(target.array, target.buffer);
  }

  // Takes the pending result that each array of the node is, or else new scratch memory.
  std::vector<Buffer> TakeBuffers(const Node& node) {
    std::vector<Buffer> buffers;
    for (Array array : node.results()) {
      auto result = std::ranges::find_if(pending_, [&](const Target& target) {
        return SkipBitcasts(target).array == array && !IsPacked(target.buffer.shape);
      });
      if (result == pending_.end()) {
        buffers.push_back(sequence_.AddScratch(array.shape()));
      } else {
        buffers.push_back(SkipBitcasts(*result).buffer);
        pending_.erase(result);
      }
    }
    return buffers;
  }

  // Whether the buffer may be taken to hold `initial` already. If so, the caller is told to see to
  // it.
  bool ClaimInPlace(const Buffer& buffer, Array initial) {
    const Node& source = *SkipBitcasts(initial).node;
    if (buffer.argument.kind != KernelArgument::Kind::kResult || IsPacked(buffer.shape) ||
        !source.Is(Opcode::kParameter)) {
      return false;
    }
    const bool is_listed = std::ranges::any_of(in_place_, [&](const InPlaceUpdate& update) {
      return update.result_leaf == buffer.argument.leaf && update.operand == source.input &&
             update.operand_leaf == source.input_leaf;
    });
    if (is_listed) updated_.push_back({buffer.argument.leaf, source.input, source.input_leaf});
    return is_listed;
  }

  void EmitOwnStage(const Node& node, Skeleton* skeleton) {
    StoreSharedFolds(node.operands);
    const std::vector<Buffer> buffers = TakeBuffers(node);
    if (node.Is(Opcode::kScatter)) {
      std::vector<Target> copies;
      for (size_t i = 0; i < buffers.size(); ++i) {
        if (!ClaimInPlace(buffers[i], node.operands[i]))
          copies.push_back({node.operands[i], buffers[i]});
      }
      EmitLoops(sequence_, copies);
    }
    skeleton(sequence_, node, buffers);
    MarkStored(node, buffers);
  }

  std::vector<const Node*> SharedFolds(std::span<const Array> roots) const {
    std::vector<const Node*> folds = context_.Region(roots);
    std::erase_if(folds, [](const Node* node) { return !IsSharedFold(*node); });
    return folds;
  }

  // Gives each fold that `roots` need a stage of its own.
  void StoreSharedFolds(std::span<const Array> roots) {
    for (const Node* fold : SharedFolds(roots)) {
      const std::vector<Buffer> buffers = TakeBuffers(*fold);
      std::vector<Target> targets;
      for (Array array : fold->results()) targets.push_back({array, buffers[array.leaf]});
      TryEmitSharedFolds(sequence_, std::span(&fold, 1), targets);
      MarkStored(*fold, buffers);
    }
  }

  static Arrays ArraysOf(std::span<const Target> targets) {
    return Arrays(std::from_range, std::views::transform(targets, &Target::array));
  }

  // The short reductions, if the targets are of their size and of their operand's. In a loop, each
  // size would have its own blocks, and read the inputs again.
  std::vector<const Node*> ShortFoldsBesideOperand(std::span<const Target> targets) const {
    const auto [least, most] = std::ranges::minmax(
        std::views::transform(targets, [](const Target& target) { return target.array.size(); }));
    if (least == most || least < kThreadsToFillDevice) return {};
    std::vector<const Node*> folds = context_.Region(ArraysOf(targets));
    std::erase_if(folds, [&](const Node* node) {
      return !node->Is(Opcode::kReduce) || node->operands[0].size() != most ||
             node->shape().element_count() != least;
    });
    const auto fits = [&](const Target& target) { return FitsBesideFold(*folds[0], target); };
    if (!folds.empty() && !std::ranges::all_of(targets, fits)) folds.clear();
    return folds;
  }

  // Writes, and removes, the targets that fit in one kernel with all the folds that any target
  // needs.
  bool TryEmitWithFolds(std::vector<Target>& targets, std::span<const Target> updates) {
    std::vector<const Node*> folds = SharedFolds(ArraysOf(targets));
    if (folds.empty() && updates.empty() && !targets.empty()) {
      folds = ShortFoldsBesideOperand(targets);
    }
    if (folds.empty()) return false;
    std::vector<Target> beside, others;
    for (const Target& target : targets)
      (FitsBesideFold(*folds[0], target) ? beside : others).push_back(target);
    if (!SharedFolds(ArraysOf(others)).empty() || !SharedFolds(ArraysOf(updates)).empty() ||
        !TryEmitSharedFolds(sequence_, folds, beside)) {
      return false;
    }
    targets = std::move(others);
    return true;
  }

  void EmitTargets(std::vector<Target> targets) {
    if (!TryEmitWithFolds(targets, {})) StoreSharedFolds(ArraysOf(targets));
    EmitLoops(sequence_, targets);
  }

  void EmitLastStage() {
    std::vector<Target> updates;
    std::erase_if(pending_, [&](const Target& result) {
      const Target target = SkipBitcasts(result);
      const Node& node = *target.array.node;
      if (!node.Is(Opcode::kDynamicUpdateSlice) || !ClaimInPlace(target.buffer, node.operands[0]))
        return false;
      updates.push_back(target);
      return true;
    });
    if (!TryEmitWithFolds(pending_, updates)) {
      Arrays roots = ArraysOf(pending_);
      roots.append_range(ArraysOf(updates));
      StoreSharedFolds(roots);
    }
    EmitLoops(sequence_, pending_, updates);
  }

  Sequence& sequence_;
  Context& context_;
  const Instruction& instruction_;
  const Graph& graph_;
  std::vector<Target> pending_;  // Results that no stage has written yet.
  std::vector<InPlaceUpdate> in_place_;
  std::vector<UpdatedResult> updated_;
};

}  // namespace

std::vector<UpdatedResult> EmitStages(Sequence& sequence, const Instruction& instruction,
                                      const Graph& graph) {
  return Stages(sequence, instruction, graph).Run();
}

}  // namespace hlo::gpu::codegen
