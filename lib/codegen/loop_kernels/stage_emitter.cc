#include "lib/codegen/loop_kernels/stage_emitter.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "lib/codegen/elements/folds.h"
#include "lib/codegen/elements/movement.h"
#include "lib/codegen/kernels/sequence.h"
#include "lib/codegen/ssa/arithmetic.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {
namespace {

using loops::ArrayId;
using loops::Product;
using loops::Stage;
using Kind = loops::Array::Kind;

// Whether the fold's threads all start from its init value, which must otherwise count once.
bool StartsFromSeed(const Stage& stage, const Node& fold) {
  return IsContraction(fold) || stage.mapping.lanes * stage.mapping.groups == 1;
}

Values FlattenAll(const std::vector<std::vector<Scalars>>& totals) {
  Values values;
  for (const Scalars& total : std::views::join(totals)) values.append_range(Flatten(total));
  return values;
}

void UnflattenAll(std::vector<std::vector<Scalars>>& totals, std::span<const Value> values) {
  for (Scalars& total : std::views::join(totals)) {
    const size_t count = Flatten(total).size();
    total = Unflatten(total, Values(std::from_range, values.first(count)));
    values = values.subspan(count);
  }
}

Coordinates Prepend(Index first, Coordinates rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

}  // namespace

StageEmitter::StageEmitter(Emitter& emitter, const loops::Plan& plan, Storage& storage,
                           Member member)
    : emitter_(emitter), plan_(plan), graph_(plan.graph), storage_(storage), member_(member) {
  for (ArrayId id = 0; id < graph_.size(); ++id) AddNode(id);
  emitter_.set_reader([this](Array array, const Coordinates& at) { return ReadStored(array, at); });
}

void StageEmitter::AddNode(ArrayId id) {
  const loops::Array& array = graph_[id];
  const bool is_op = array.kind == Kind::kOp;
  is_stored_.push_back(!is_op && array.kind != Kind::kSource);
  Node& node =
      nodes_.emplace_back(Node{.id = id,
                               .opcode = is_op ? array.instruction->opcode() : Opcode::kCopy,
                               .instruction = array.instruction,
                               .shapes = {array.shape}});
  for (const loops::Operand& operand : array.operands)
    node.operands.push_back(arrays_[operand.array]);
  if (array.Is(Opcode::kConstant)) node.literal = array.instruction->literal();
  const int32_t leaf = is_op ? array.leaf : 0;
  if (leaf > 0) nodes_[id - leaf].shapes.push_back(array.shape);
  arrays_.push_back({&nodes_[id - leaf], leaf});
}

std::optional<Scalar> StageEmitter::ReadStored(Array array, const Coordinates& at) {
  const int64_t id = array.node->id + array.leaf;
  if (!is_stored_[id]) return std::nullopt;
  return storage_.Load(graph_.arrays[id].place, array.type(), at);
}

void StageEmitter::Emit(const Stage& stage, const loops::Segment& segment,
                        Storage::Registers& moved) {
  storage_.Begin(stage);
  ForEachItem(stage, [&](const Item& item) {
    if (stage.is_fold) return EmitFolds(stage, item);
    stage.moves.empty() ? EmitArrays(stage, item) : EmitMoves(stage, segment, item, moved);
  });
  if (stage.mapping.groups > 1) return;
  for (const ArrayId id : stage.arrays) {
    std::fill_n(is_stored_.begin() + id, graph_[id].result_count(), true);
  }
}

void StageEmitter::ForEachItem(const Stage& stage, absl::FunctionRef<void(const Item&)> emit) {
  Builder& builder = emitter_.builder();
  Indexer& indexer = emitter_.indexer();
  const loops::Mapping& mapping = stage.mapping;
  loops::Sizes counts = stage.sizes;
  for (size_t i = 0; i < counts.size(); ++i) counts[i] /= mapping.tile[i];
  const Space tiles(counts, mapping.order), tile(mapping.tile);
  const int64_t items = tiles.size() * mapping.groups * mapping.lanes;
  const auto emit_item = [&](Index number) {
    const Index rest = Confine(number / mapping.lanes, {0, items / mapping.lanes - 1});
    Item item = {.group = rest / tiles.size(), .lane = number % mapping.lanes};
    item.is_writer = IsBelow(number, items) & IsBelow(item.lane, 1);
    const Coordinates corner = tiles.Delinearize(rest % tiles.size());
    for (int64_t i = 0; i < tile.size(); ++i) {
      Coordinates& point = item.points.emplace_back(tile.Delinearize(indexer.Constant(i)));
      for (size_t j = 0; j < point.size(); ++j) point[j] = point[j] + corner[j] * mapping.tile[j];
    }
    emit(item);
  };
  if (stage.is_private) {
    if (items == 1) return emit_item(indexer.Constant(0));
    CountedLoop loop(indexer.Constant(0), items, 1);
    emit_item(loop.counter());
    loop.End();
    return;
  }
  // Shuffles need whole warps.
  const int64_t count = mapping.lanes > 1 ? CeilDivide(items, kWarpSize) * kWarpSize : items;
  builder.BeginIf(IsBelow(member_.number, count));
  const Index first = Assume(member_.number, {0, count - 1});
  if (count <= plan_.form.threads) {
    emit_item(first);
  } else {
    const Type type = count > INT32_MAX / 2 ? kI64 : kI32;
    const Value number = builder.BeginLoop({ZeroExtend(codegen::Emit(first), type)})[0];
    emit_item(indexer.Variable(number, {0, count - 1}));
    const Value next = number + ZeroExtend(member_.team_size, type);
    builder.EndLoop({next}, next < count);
  }
  builder.EndIf();
}

Coordinates StageEmitter::Whole(ArrayId id, const Coordinates& point) const {
  Coordinates at = storage_.OriginOf(id);
  for (size_t i = 0; i < at.size(); ++i) at[i] = at[i] + point[i];
  return at;
}

std::vector<Element> StageEmitter::Compute(ArrayId id, const Item& item) {
  std::vector<Element> elements;
  for (const Coordinates& point : item.points) {
    const Coordinates at = Whole(id, point);
    elements.push_back({at, emitter_.Read(arrays_[id], at).Run()});
  }
  return elements;
}

void StageEmitter::EmitArrays(const Stage& stage, const Item& item) {
  std::vector<std::pair<ArrayId, std::vector<Element>>> results;
  for (const ArrayId first : stage.arrays) {
    for (ArrayId id = first; id < first + graph_[first].result_count(); ++id) {
      results.emplace_back(id, Compute(id, item));
    }
  }
  for (const auto& [id, elements] : results) storage_.Store(id, elements, storage_.registers());
}

// All loads come before the first store, since a move may read what another replaces.
void StageEmitter::EmitMoves(const Stage& stage, const loops::Segment& segment, const Item& item,
                             Storage::Registers& moved) {
  std::vector<std::vector<Element>> results;
  for (const int32_t number : stage.moves) {
    const loops::Move& move = segment.moves[number];
    const Shape whole = graph_[move.target].shape;
    Arrays indices;
    for (const ArrayId index : move.start) indices.push_back(arrays_[index]);
    const Coordinates start =
        indices.empty()
            ? Coordinates()
            : SliceStart(emitter_, indices, whole, graph_[move.source].shape.dimensions()).Run();
    for (auto& [at, scalar] : results.emplace_back(Compute(move.source, item))) {
      for (size_t i = 0; i < start.size(); ++i) at[i] = at[i] + start[i];
      scalar = Convert(scalar, whole.element_type());
    }
  }
  for (size_t i = 0; i < results.size(); ++i) {
    storage_.Store(segment.moves[stage.moves[i]].target, results[i], moved);
  }
}

void StageEmitter::EmitFolds(const Stage& stage, const Item& item) {
  Totals totals = FoldTerms(stage, item);
  for (size_t i = 0; i < totals.size(); ++i) {
    const Node& fold = nodes_[stage.arrays[i]];
    const bool needs_seed = !StartsFromSeed(stage, fold) && stage.mapping.groups == 1;
    for (Scalars& total : totals[i]) {
      // Lane 0 always has the earlier terms on the left.
      for (int64_t mask = 1; mask < stage.mapping.lanes; mask *= 2) {
        total = Combine(emitter_, fold, total, ShuffleXor(total, mask)).Run();
      }
      if (needs_seed) total = Combine(emitter_, fold, Seed(emitter_, fold).Run(), total).Run();
    }
  }
  if (stage.is_private) return StoreTotals(stage, item, totals);
  emitter_.builder().BeginIf(item.is_writer);
  StoreTotals(stage, item, totals);
  emitter_.builder().EndIf();
}

StageEmitter::Totals StageEmitter::FoldTerms(const Stage& stage, const Item& item) {
  const loops::Mapping& mapping = stage.mapping;
  Builder& builder = emitter_.builder();
  Totals totals;
  for (const ArrayId id : stage.arrays) {
    totals.emplace_back(item.points.size(), Seed(emitter_, nodes_[id]).Run());
  }
  const int64_t steps = Product(stage.terms) / mapping.unroll;
  const int64_t shares = mapping.lanes * mapping.groups;
  Index step = item.group * mapping.lanes + item.lane;
  std::optional<CountedLoop> loop;
  if (steps > shares) {
    loop.emplace(step, steps, shares, FlattenAll(totals));
    step = loop->counter();
    UnflattenAll(totals, loop->state());
  }
  for (int64_t term = 0; term < mapping.unroll; ++term) {
    for (size_t i = 0; i < totals.size(); ++i) {
      const bool may_be_first = term == 0 && !StartsFromSeed(stage, nodes_[stage.arrays[i]]);
      const Value is_first = may_be_first ? IsBelow(step, shares) : builder.Bool(false);
      for (size_t j = 0; j < item.points.size(); ++j) {
        totals[i][j] =
            AddTerm(stage, i, item.points[j], step * mapping.unroll + term, totals[i][j], is_first);
      }
    }
  }
  if (loop) UnflattenAll(totals, loop->End(FlattenAll(totals)));
  return totals;
}

Scalars StageEmitter::AddTerm(const Stage& stage, size_t number, const Coordinates& point,
                              Index term, const Scalars& total, Value is_first) {
  const ArrayId id = stage.arrays[number];
  const Node& fold = nodes_[id];
  Scalars next;
  if (stage.combines) {
    for (int32_t place = FirstPartialOf(stage, number); const Scalar& like : total) {
      next.push_back(storage_.Load(stage.partials[place++], like.type, Prepend(term, point)));
    }
  } else {
    const Coordinates at = Whole(id, point), terms = Space(stage.terms).Delinearize(term);
    if (fold.Is(Opcode::kDot) && loops::ContractsProducts(*fold.instruction)) {
      const Value left = Factor(emitter_, fold, 0, at, terms).Run().value;
      const Value right = Factor(emitter_, fold, 1, at, terms).Run().value;
      return {{total[0].type, Intrinsic("fma", {left, right, total[0].value})}};
    }
    next = Term(emitter_, fold, at, terms).Run();
  }
  return Select(is_first, next, Combine(emitter_, fold, total, next).Run());
}

void StageEmitter::StoreTotals(const Stage& stage, const Item& item, const Totals& totals) {
  const bool is_partial = stage.mapping.groups > 1;
  for (size_t i = 0; i < totals.size(); ++i) {
    for (int32_t leaf = 0; leaf < graph_[stage.arrays[i]].result_count(); ++leaf) {
      const ArrayId id = stage.arrays[i] + leaf;
      std::vector<Element> elements;
      for (const auto& [point, total] : std::views::zip(item.points, totals[i])) {
        elements.push_back(
            is_partial ? Element{Prepend(item.group, point), total[leaf]}
                       : Element{Whole(id, point), Convert(total[leaf], arrays_[id].type())});
      }
      storage_.Store(is_partial ? stage.partials[FirstPartialOf(stage, i) + leaf] : id, elements,
                     storage_.registers());
    }
  }
}

int32_t StageEmitter::FirstPartialOf(const Stage& stage, size_t number) const {
  int64_t first = 0;
  for (const ArrayId id : std::span(stage.arrays).first(number)) first += graph_[id].result_count();
  return static_cast<int32_t>(first);
}

}  // namespace hlo::gpu::codegen
