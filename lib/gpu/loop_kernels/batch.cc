// Finds the dimensions along which a loop is many independent ones.
//
// Dimensions that ops and moves carry into each other form a class. A class is mixed if an op reads
// across it, as a reduction, a slice or a reversal does, or if one array has it twice. Any other
// class can be cut into equal parts that never need each other. An array without it cannot depend
// on one with it, so each part computes such an array for itself.
#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "hlo/analysis/disjoint_sets.h"
#include "lib/gpu/loop_kernels/steps.h"

namespace hlo::gpu::loops {
namespace {

class BatchFinder {
 public:
  explicit BatchFinder(const Graph& graph)
      : graph_(graph),
        first_(NumberDimensions(graph)),
        classes_(first_.back()),
        is_everywhere_(graph.size()) {}

  Batch Run() {
    for (ArrayId id = 0; id < graph_.size(); ++id) Link(id);
    for (const Segment& segment : graph_.segments) {
      for (const Move& move : segment.moves) Link(move);
    }
    const std::vector<int64_t> extents = FindExtents();
    Batch batch;
    std::vector<int32_t> chosen;
    const ArrayId heaviest = FindHeaviest();
    for (int64_t i = 0; heaviest != kNoArray && i < graph_[heaviest].shape.rank(); ++i) {
      if (extents[ClassOf(heaviest, i)] <= 1) continue;
      chosen.push_back(ClassOf(heaviest, i));
      batch.extents.push_back(extents[chosen.back()]);
    }
    for (ArrayId id = 0; id < graph_.size(); ++id) {
      auto& axes = batch.axes.emplace_back();
      for (int64_t i = 0; i < graph_[id].shape.rank(); ++i) {
        const auto found = std::ranges::find(chosen, ClassOf(id, i));
        axes.push_back(found == chosen.end() ? -1 : static_cast<int32_t>(found - chosen.begin()));
      }
    }
    return batch;
  }

 private:
  static std::vector<int32_t> NumberDimensions(const Graph& graph) {
    std::vector<int32_t> first = {0};
    for (const Array& array : graph.arrays) {
      first.push_back(first.back() + static_cast<int32_t>(array.shape.rank()));
    }
    return first;
  }

  int32_t NumberOf(ArrayId id, int64_t dimension) const {
    return first_[id] + static_cast<int32_t>(dimension);
  }
  int32_t ClassOf(ArrayId id, int64_t dimension) { return classes_.Find(NumberOf(id, dimension)); }

  void LinkAll(ArrayId a, ArrayId b) {
    for (int64_t i = 0; i < graph_[a].shape.rank(); ++i) {
      classes_.Unite(NumberOf(a, i), NumberOf(b, i));
    }
  }

  // Any team can read any element of an input, and of a view of inputs and scalars.
  bool IsEverywhere(const Array& array) const {
    if (array.kind == Array::Kind::kInput || array.kind == Array::Kind::kRearranged) return true;
    if (array.kind != Array::Kind::kOp || !array.is_view()) return false;
    return array.operands.empty() || is_everywhere_[array.operands[0].array] ||
           graph_[array.operands[0].array].size() == 1;
  }

  void Link(ArrayId id) {
    const Array& array = graph_[id];
    is_everywhere_[id] = IsEverywhere(array);
    LinkAll(id, array.kind == Array::Kind::kOp ? id - array.leaf : array.place);
    for (const Operand& operand : array.operands) {
      if (is_everywhere_[operand.array]) continue;
      for (int64_t i = 0; i < std::ssize(operand.origins); ++i) {
        const Origin& origin = operand.origins[i];
        if (origin.dimension >= 0 && origin.dimension < array.shape.rank()) {
          classes_.Unite(NumberOf(operand.array, i), NumberOf(id, origin.dimension));
        } else {
          mixed_.push_back(NumberOf(operand.array, i));
        }
      }
    }
  }

  void Link(const Move& move) {
    const Shape part = graph_[move.source].shape, whole = graph_[move.target].shape;
    for (int64_t i = 0; i < whole.rank(); ++i) {
      if (part.dimension(i) == whole.dimension(i)) {
        classes_.Unite(NumberOf(move.source, i), NumberOf(move.target, i));
      } else {
        mixed_.insert(mixed_.end(), {NumberOf(move.source, i), NumberOf(move.target, i)});
      }
    }
  }

  // By class: the most parts that it can be cut into.
  std::vector<int64_t> FindExtents() {
    std::vector<int64_t> extents(first_.back());
    for (ArrayId id = 0; id < graph_.size(); ++id) {
      for (int64_t i = 0; i < graph_[id].shape.rank(); ++i) {
        int64_t& extent = extents[ClassOf(id, i)];
        extent = std::gcd(extent, graph_[id].shape.dimension(i));
        for (int64_t j = 0; j < i; ++j) {
          if (ClassOf(id, j) == ClassOf(id, i)) extent = 1;
        }
      }
    }
    for (const int32_t dimension : mixed_) extents[classes_.Find(dimension)] = 1;
    return extents;
  }

  // Cutting along an axis that this array lacks would only repeat the work on it.
  ArrayId FindHeaviest() const {
    ArrayId heaviest = kNoArray;
    double most = 0;
    for (ArrayId id = 0; id < graph_.size(); ++id) {
      const Array& array = graph_[id];
      const bool is_work = array.kind == Array::Kind::kSource ||
                           (array.kind == Array::Kind::kOp && !array.is_view() &&
                            !array.Is(Opcode::kDynamicUpdateSlice));
      const Segment& segment = graph_.segments[array.segment];
      const double weight = segment.runs * static_cast<double>(array.size());
      if (is_work && segment.loop_depth > 0 && weight > most) {
        heaviest = id;
        most = weight;
      }
    }
    return heaviest;
  }

  const Graph& graph_;
  std::vector<int32_t> first_;  // The number of each array's first dimension.
  DisjointSets classes_;
  std::vector<bool> is_everywhere_;
  std::vector<int32_t> mixed_;
};

}  // namespace

Batch FindBatch(const Graph& graph) { return BatchFinder(graph).Run(); }

}  // namespace hlo::gpu::loops
