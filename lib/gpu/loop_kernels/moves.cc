// Makes moves write as little as they can.
//
//   slot <- dynamic-update-slice(slot, x, i)    =>    slot[i] <- x
//   inner <- outer; ...; outer <- inner         =>    both have one place, and neither move is left
#include <algorithm>
#include <cstdint>
#include <ranges>
#include <utility>
#include <vector>

#include "lib/gpu/loop_kernels/steps.h"

namespace hlo::gpu::loops {
namespace {

// Each slice of one target costs a barrier.
constexpr size_t kMaxRounds = 8;

class MoveRefiner {
 public:
  MoveRefiner(Graph& graph, const std::vector<int32_t>& scopes)
      : graph_(graph), scopes_(scopes), uses_(graph.size()), is_continued_(graph.size()) {}

  void Run() {
    FindUses();
    for (int32_t segment = 0; segment < std::ssize(graph_.segments); ++segment) {
      const Marker& marker = graph_.segments[segment].marker;
      if (marker.opens_loop()) {
        ContinueInLoop(segment);
      } else if (marker.kind == Marker::Kind::kBranch && marker.number == 0) {
        ContinueInBranches(segment);
      }
    }
    // A state only ever continues an earlier one.
    for (Array& array : graph_.arrays) array.place = graph_[array.place].place;
    for (int32_t segment = 0; segment < std::ssize(graph_.segments); ++segment) {
      for (const Move& move : std::exchange(graph_.segments[segment].moves, {})) {
        Refine(move, segment);
      }
    }
    MarkReadStates();
  }

 private:
  struct Uses {
    int32_t count = 0;
    int32_t first_segment = INT32_MAX;
    int32_t last_segment = 0;
  };

  void FindUses() {
    const auto use = [&](ArrayId id, int32_t segment) {
      Uses& uses = uses_[id];
      uses = {uses.count + 1, std::min(uses.first_segment, segment),
              std::max(uses.last_segment, segment)};
    };
    for (const Array& array : graph_.arrays) {
      for (const Operand& operand : array.operands) use(operand.array, array.segment);
    }
    for (int32_t segment = 0; segment < std::ssize(graph_.segments); ++segment) {
      for (const Move& move : graph_.segments[segment].moves) use(move.source, segment);
    }
  }

  // The value, and then what each dynamic-update-slice on the way updates.
  std::vector<ArrayId> ChainOf(ArrayId value) const {
    std::vector<ArrayId> chain = {value};
    while (graph_[chain.back()].Is(Opcode::kDynamicUpdateSlice) && chain.size() <= kMaxRounds) {
      chain.push_back(graph_[chain.back()].operands[0].array);
    }
    return chain;
  }

  // A state from further out would be needed again on the next trip.
  bool MayContinue(ArrayId base, ArrayId target, int32_t segment) const {
    const Array& state = graph_[base];
    return state.kind == Array::Kind::kState && scopes_[state.segment] == scopes_[segment] &&
           !is_continued_[base] && graph_[target].place == target &&
           state.shape == graph_[target].shape;
  }

  void Continue(ArrayId base, ArrayId target) {
    is_continued_[base] = true;
    graph_.arrays[target].place = base;
  }

  void ContinueInLoop(int32_t segment) {
    for (const Move& move : graph_.segments[segment].moves) {
      const std::vector<ArrayId> chain = ChainOf(move.source);
      if (MayContinue(chain.back(), move.target, segment) &&
          std::ranges::all_of(chain, [&](ArrayId id) { return uses_[id].count == 1; })) {
        Continue(chain.back(), move.target);
      }
    }
  }

  void ContinueInBranches(int32_t segment) {
    std::vector<int32_t> ends;
    for (int32_t opener = segment; std::ssize(ends) < graph_.segments[segment].marker.count;) {
      ends.push_back(graph_.segments[opener].marker.partner);
      opener = ends.back() + 1;
    }
    for (const int32_t end : ends) {
      for (const Move& move : graph_.segments[end].moves) {
        const ArrayId base = ChainOf(move.source).back();
        if (MayContinue(base, move.target, segment) && uses_[base].first_segment > segment &&
            uses_[base].last_segment <= ends.back()) {
          Continue(base, move.target);
        }
      }
    }
  }

  ArrayId AddSource(ArrayId value, int32_t segment) {
    graph_.arrays.push_back({.kind = Array::Kind::kSource,
                             .instruction = graph_[value].instruction,
                             .shape = graph_[value].shape.WithDefaultLayout(),
                             .operands = {{value}},
                             .segment = segment,
                             .place = graph_.size()});
    return graph_.size() - 1;
  }

  void Refine(const Move& move, int32_t segment) {
    std::vector<Move>& moves = graph_.segments[segment].moves;
    const ArrayId target = graph_[move.target].place;
    std::vector<ArrayId> chain = ChainOf(move.source);
    if (graph_[chain.back()].place != target) {
      moves.push_back({AddSource(move.source, segment), target});
      graph_.arrays[target].is_replaced |= scopes_[segment] != 0;
      Array& state = graph_.arrays[graph_[move.source].place];
      if (graph_[target].kind == Array::Kind::kOutput && state.kind == Array::Kind::kState &&
          state.output == kNoArray) {
        state.output = target;
        final_sources_.push_back(moves.back().source);
      }
      return;
    }
    chain.pop_back();
    for (int32_t round = 0; const ArrayId update : std::views::reverse(chain)) {
      const std::vector<Operand> operands = graph_[update].operands;
      moves.push_back({AddSource(operands[1].array, segment), target, {}, round++});
      for (const Operand& index : std::span(operands).subspan(2)) {
        moves.back().start.push_back(index.array);
      }
    }
  }

  void MarkReadStates() {
    std::vector<bool> is_needed(graph_.size());
    for (const Segment& segment : graph_.segments) {
      for (const Move& move : segment.moves) {
        is_needed[move.source] = true;
        for (const ArrayId index : move.start) is_needed[index] = true;
      }
    }
    for (const ArrayId source : final_sources_) is_needed[source] = false;
    for (ArrayId id = graph_.size(); id-- > 0;) {
      if (!is_needed[id]) continue;
      const Array& array = graph_[id];
      if (array.kind == Array::Kind::kState) graph_.arrays[array.place].is_read = true;
      if (array.kind == Array::Kind::kOp) is_needed[id - array.leaf] = true;
      for (const Operand& operand : array.operands) is_needed[operand.array] = true;
    }
  }

  Graph& graph_;
  const std::vector<int32_t>& scopes_;
  std::vector<Uses> uses_;
  std::vector<bool> is_continued_;
  std::vector<ArrayId> final_sources_;  // Of the moves from a state to its output.
};

}  // namespace

void RefineMoves(Graph& graph, const std::vector<int32_t>& scopes) {
  MoveRefiner(graph, scopes).Run();
}

}  // namespace hlo::gpu::loops
