// Decides which arrays a team stores, and orders the stages that compute them into phases.
//
// From the moves backwards, each array learns the sites at which stages need it. It is computed at
// each of them, unless that would repeat enough work to be worth a stage and a barrier.
#include <algorithm>
#include <cstdint>
#include <ranges>
#include <tuple>
#include <utility>
#include <vector>

#include "hlo/analysis/kernel_cost.h"
#include "hlo/ir/computation.h"
#include "hlo/support/format.h"
#include "hlo/support/saturating.h"
#include "lib/gpu/loop_kernels/steps.h"

namespace hlo::gpu::loops {
namespace {

// In operations for one element, with all that they need: what may be computed at several sites,
// and what may be computed once for each element of a broadcast.
constexpr double kCheapToCopy = 8;
constexpr double kCheapToRepeat = 4;
constexpr size_t kMaxCopies = 4;
constexpr int64_t kMaxSites = 40'000;
// One thread folds this many terms sooner than its team could share them.
constexpr int64_t kMaxPrivateTerms = 16;
constexpr int64_t kMaxRegisterElements = 64;
constexpr size_t kMaxArraysPerStage = 8;

struct Coordinate {
  uint32_t mask = 0;  // The stage's dimensions that it varies with.
  uint64_t path = 0;  // 0 if it is that one dimension itself. Equal for equal functions.

  bool operator==(const Coordinate&) const = default;
};
using Coordinates = absl::InlinedVector<Coordinate, 4>;

// One function from the points of a stage to the elements of an array.
struct Site {
  int32_t root = 0;
  Coordinates at;
  bool repeats = false;  // Whether an op on the way reads elements more than once.
  bool is_indirect = false;
  double share = 1;  // Of the stage's points, those that need it.

  bool operator==(const Site&) const = default;
};

// A stage before it is merged with others.
struct Root {
  Stage stage;
  int32_t segment = 0;
  int32_t level = 0;        // Its phase, or for moves their round.
  ArrayId shaped_like = 0;  // An array that the stage's points are the elements of.
  std::vector<ArrayId> reads;
};

double OperationsOf(const Graph& graph, const Array& array) {
  if (array.kind != Array::Kind::kOp || array.is_view()) return 0;
  const Instruction& op = *array.instruction;
  const double applied =
      op.callees().empty()
          ? 0
          : static_cast<double>(op.callee()->instruction_count() - op.callee()->parameter_count());
  switch (op.opcode()) {
    case Opcode::kDot:
      return ContractsProducts(op) ? 1 : 2;
    case Opcode::kReduce:
    case Opcode::kMap:
      return applied;
    case Opcode::kReduceWindow:
      return (applied + 4) * static_cast<double>(TermsPerElement(op));
    case Opcode::kConvolution: {
      const int64_t outputs = op.attrs<ConvolutionAttrs>().dimensions.kernel_output_feature();
      const Shape kernel = graph[array.operands[1].array].shape;
      return 8 * static_cast<double>(kernel.element_count()) /
             static_cast<double>(kernel.dimension(outputs));
    }
    default:
      return FlopsPerElement(op);
  }
}

bool HasLoop(const Array& array) {
  return array.is_fold() || array.Is(Opcode::kReduceWindow, Opcode::kConvolution);
}

Coordinates Identity(const Sizes& sizes, size_t first = 0) {
  Coordinates at;
  for (const int64_t size : sizes)
    at.push_back({size > 1 ? uint32_t{1} << (first + at.size()) : 0});
  return at;
}

uint32_t MaskOf(const Coordinates& at) {
  uint32_t mask = 0;
  for (const Coordinate& coordinate : at) mask |= coordinate.mask;
  return mask;
}

Coordinates PointsOf(const Stage& stage) {
  Coordinates at = Identity(stage.sizes);
  const Coordinates terms = Identity(stage.terms, stage.sizes.size());
  at.insert(at.end(), terms.begin(), terms.end());
  return at;
}

class Stager {
 public:
  explicit Stager(Plan& plan)
      : plan_(plan), graph_(plan.graph), is_forced_(graph_.size()), cones_(graph_.size()) {}

  OrReason<void> Run() {
    FindCones();
    while (!Trace()) {
    }
    if (site_count_ > kMaxSites) return std::unexpected("its code would be too long");
    for (ArrayId id = 0; id < graph_.size(); ++id) {
      const Placement& placement = plan_.placements[id];
      if (placement.memory == Memory::kRegisters && placement.size() > kMaxRegisterElements) {
        return std::unexpected(
            Format("'{}' is too large for registers", graph_[id].instruction->name()));
      }
    }
    MakePhases();
    return {};
  }

 private:
  Placement& PlaceOf(ArrayId id) { return plan_.placements[graph_[id].place]; }

  // Counts shared operands once for each use, so it errs towards storing.
  void FindCones() {
    for (ArrayId id = 0; id < graph_.size(); ++id) {
      const Array& array = graph_[id];
      if (plan_.placements[id].size() == 1) continue;
      cones_[id] = 1;
      if (array.kind == Array::Kind::kOp && !HasLoop(array)) {
        cones_[id] = OperationsOf(graph_, array);
        for (const Operand& operand : array.operands) cones_[id] += cones_[operand.array];
      }
    }
  }

  // Returns false if a move would overwrite what another thread has yet to read. Its source is then
  // stored the next time.
  bool Trace() {
    roots_.clear();
    sites_.assign(graph_.size(), {});
    site_count_ = 0;
    is_safe_ = true;
    for (int32_t segment = 0; segment < std::ssize(graph_.segments); ++segment) AddMoves(segment);
    for (ArrayId id = graph_.size(); id-- > 0 && site_count_ <= kMaxSites;) {
      const Array& array = graph_[id];
      if (array.kind == Array::Kind::kOp || array.kind == Array::Kind::kSource) {
        if (array.leaf == 0) Compute(id);
      } else {
        for (const Site& site : sites_[id]) AddRead(id, site);
      }
    }
    return is_safe_;
  }

  void AddSite(ArrayId id, Site site) {
    ++site_count_;
    // Only neighbours are compared, since an array may have very many.
    const auto recent = sites_[id] | std::views::reverse | std::views::take(16);
    if (!std::ranges::contains(recent, site)) sites_[id].push_back(std::move(site));
  }

  bool HaveOneShape(ArrayId a, ArrayId b) const {
    const Placement &first = plan_.placements[a], &second = plan_.placements[b];
    return first.sizes == second.sizes && first.axes == second.axes;
  }

  bool IsPrivate(Memory memory) const {
    return plan_.form.team == Team::kThread || memory == Memory::kRegisters;
  }

  void AddMoves(int32_t segment) {
    const std::vector<Move>& moves = graph_.segments[segment].moves;
    const auto first = std::ssize(roots_);
    for (int32_t number = 0; number < std::ssize(moves); ++number) {
      const Move& move = moves[number];
      const ArrayId from = graph_[graph_[move.source].operands[0].array].place;
      if (graph_[from].output == move.target && PlaceOf(from).memory == Memory::kResult) continue;
      const Memory memory = PlaceOf(move.target).memory;
      auto root = std::find_if(roots_.begin() + first, roots_.end(), [&](const Root& other) {
        return other.level == move.round && HaveOneShape(other.shaped_like, move.source) &&
               other.stage.is_private == IsPrivate(memory);
      });
      if (root == roots_.end()) {
        const Stage stage = {.sizes = PlaceOf(move.source).sizes, .is_private = IsPrivate(memory)};
        root = roots_.insert(root, {stage, segment, move.round, move.source});
      }
      root->stage.moves.push_back(number);
      const Site site = {static_cast<int32_t>(root - roots_.begin()), PointsOf(root->stage)};
      AddSite(move.source, site);
      for (const ArrayId index : move.start) AddSite(index, {site.root});
      AddAccess(move.target, {site.root, site.at, false, !move.start.empty()}, /*is_write=*/true);
    }
  }

  void AddAccess(ArrayId id, const Site& site, bool is_write) {
    Stage& stage = roots_[site.root].stage;
    const Placement& placement = PlaceOf(id);
    Access access = {.place = graph_[id].place,
                     .strides = Sizes(stage.sizes.size() + stage.terms.size()),
                     .element_bytes = ByteWidth(graph_[id].shape.element_type()),
                     .is_write = is_write,
                     .is_indirect = site.is_indirect};
    for (size_t from = 0; from < site.at.size(); ++from) {
      for (size_t to = 0; to < access.strides.size(); ++to) {
        int64_t& stride = access.strides[to];
        if ((site.at[from].mask >> to & 1) != 0 &&
            (stride == 0 || placement.strides[from] < stride)) {
          stride = placement.strides[from];
        }
      }
    }
    stage.accesses.push_back(std::move(access));
  }

  void AddRead(ArrayId id, const Site& site) {
    Root& root = roots_[site.root];
    root.reads.push_back(id);
    AddAccess(id, site, /*is_write=*/false);
    if (root.stage.moves.empty() || PlaceOf(id).memory == Memory::kRegisters) return;
    // A thread loads all its elements before it stores any, so it may replace those that it reads.
    const std::vector<Move>& moves = graph_.segments[root.segment].moves;
    for (int32_t number = 0; number < std::ssize(moves); ++number) {
      if (moves[number].target != graph_[id].place ||
          (moves[number].start.empty() && std::ranges::contains(root.stage.moves, number) &&
           site.at == PointsOf(root.stage))) {
        continue;
      }
      for (const int32_t own : root.stage.moves) is_forced_[moves[own].source] = true;
      is_safe_ = false;
    }
  }

  bool Repeats(const Array& array, const Site& site) const {
    const Root& root = roots_[site.root];
    return site.repeats || MaskOf(site.at) != MaskOf(PointsOf(root.stage)) ||
           graph_.segments[root.segment].loop_depth > graph_.segments[array.segment].loop_depth;
  }

  bool IsTooLarge(ArrayId id) {
    const int64_t size = PlaceOf(id).size();
    if (plan_.form.team == Team::kThread) return size > kMaxRegisterElements / 2;
    return plan_.form.team == Team::kBlock &&
           size > plan_.form.shared_limit / 2 / ByteWidth(graph_[id].shape.element_type());
  }

  bool ShouldStore(ArrayId id) {
    const Array& array = graph_[id];
    if (array.Is(Opcode::kConstant)) return false;
    if (is_forced_[id] || HasLoop(array) || PlaceOf(id).size() == 1) return true;
    if (array.is_view() || IsTooLarge(id)) return false;
    const std::vector<Site>& sites = sites_[id];
    if (sites.size() > (cones_[id] > kCheapToCopy ? 1 : kMaxCopies)) return true;
    return std::ranges::any_of(sites, [&](const Site& site) {
      return Repeats(array, site) &&
             (cones_[id] > kCheapToRepeat || site.repeats || roots_[site.root].stage.is_fold);
    });
  }

  // A thread's coordinates are constants, so it knows which operand each element comes from.
  bool IsResolved(const Array& array) const {
    return plan_.form.team == Team::kThread && array.Is(Opcode::kConcatenate, Opcode::kPad);
  }

  void Compute(ArrayId id) {
    const Array& array = graph_[id];
    const auto results = std::views::iota(id, id + static_cast<ArrayId>(array.result_count()));
    for (const ArrayId result : results) plan_.placements[result].memory = Memory::kNone;
    if (std::ranges::all_of(results, [&](ArrayId result) { return sites_[result].empty(); }))
      return;
    if (ShouldStore(id)) Store(id);
    for (const Site& site : sites_[id]) {
      if (!IsResolved(array)) {
        roots_[site.root].stage.operations += site.share * OperationsOf(graph_, array);
      }
      for (size_t i = 0; i < array.operands.size(); ++i) Follow(id, i, site);
    }
  }

  // Gives the op a stage, whose site takes the place of all others.
  void Store(ArrayId id) {
    const Array& array = graph_[id];
    Stage stage = {.arrays = {id}, .sizes = PlaceOf(id).sizes, .is_fold = array.is_fold()};
    if (stage.is_fold) stage.terms = TermSizes(graph_, array);
    const bool is_small = PlaceOf(id).size() == 1 && Product(stage.terms) <= kMaxPrivateTerms;
    const Memory memory = is_small ? Memory::kRegisters : OwnMemoryOf(plan_.form.team);
    stage.is_private = IsPrivate(memory);
    const Site own = {static_cast<int32_t>(roots_.size()), PointsOf(stage)};
    roots_.push_back({std::move(stage), array.segment, 0, id});
    for (ArrayId result = id; result < id + array.result_count(); ++result) {
      Placement& placement = plan_.placements[result];
      placement.memory = memory;
      LayOut(placement, ByteWidth(graph_[result].shape.element_type()));
      for (const Site& site : sites_[result]) AddRead(result, site);
      AddAccess(result, {own.root, Identity(placement.sizes)}, /*is_write=*/true);
    }
    sites_[id] = {own};
  }

  void Follow(ArrayId id, size_t number, const Site& site) {
    using enum Opcode;
    const Array& array = graph_[id];
    const Operand& operand = array.operands[number];
    const bool is_window = array.Is(kReduceWindow, kConvolution);
    const bool is_indexed = (number == 0 && array.Is(kGather, kDynamicSlice)) ||
                            (number == 1 && array.Is(kDynamicUpdateSlice));
    const bool is_spread = array.Is(kPad, kDynamicUpdateSlice, kGather) &&
                           array.size() / 2 > graph_[operand.array].size();
    Site next = {site.root,
                 {},
                 site.repeats || is_window || is_spread,
                 site.is_indirect || is_window || is_indexed,
                 site.share};
    if (IsResolved(array)) {
      next.share *=
          static_cast<double>(graph_[operand.array].size()) / static_cast<double>(array.size());
    }
    for (const Origin& origin : operand.origins) {
      Coordinate& coordinate = next.at.emplace_back();
      if (origin.kind == Origin::Kind::kSame) coordinate = site.at[origin.dimension];
      if (origin.kind == Origin::Kind::kSame || origin.kind == Origin::Kind::kFixed) continue;
      coordinate.path = (id + 1) * 4096 + number * 32 + next.at.size();
      for (size_t i = 0; i < site.at.size(); ++i) {
        if ((origin.mask >> i & 1) == 0) continue;
        coordinate.mask |= site.at[i].mask;
        coordinate.path = (coordinate.path * 1'000'003 + site.at[i].path) * 8191 + site.at[i].mask;
      }
      coordinate.path |= uint64_t{1} << 63;
    }
    AddSite(operand.array, std::move(next));
  }

  void MakePhases() {
    plan_.phases.assign(graph_.segments.size(), {});
    std::vector<int32_t> ready(graph_.size());  // The first phase that may read each array.
    for (Root& root : std::views::reverse(roots_)) {
      if (root.stage.arrays.empty()) continue;
      for (const ArrayId read : root.reads) {
        if (graph_[read].segment == root.segment) root.level = std::max(root.level, ready[read]);
      }
      const ArrayId id = root.stage.arrays[0];
      std::fill_n(ready.begin() + id, graph_[id].result_count(),
                  root.level + (root.stage.is_private ? 0 : 1));
      Add(root, root.level);
    }
    std::vector<int32_t> first_of_moves;
    first_of_moves.reserve(plan_.phases.size());
    for (const auto& phases : plan_.phases) first_of_moves.push_back(std::ssize(phases));
    for (Root& root : roots_) {
      if (!root.stage.moves.empty()) Add(root, first_of_moves[root.segment] + root.level);
    }
    for (Phase& phase : std::views::join(plan_.phases)) Finish(phase);
  }

  void Add(Root& root, int32_t level) {
    std::vector<Phase>& phases = plan_.phases[root.segment];
    phases.resize(std::max<size_t>(phases.size(), level + 1));
    std::vector<Stage>& stages = phases[level].stages;
    const Stage& stage = root.stage;
    const auto same = std::ranges::find_if(stages, [&](const Stage& other) {
      return !stage.is_private && !other.is_private && stage.moves.empty() &&
             other.arrays.size() < kMaxArraysPerStage && other.is_fold == stage.is_fold &&
             other.terms == stage.terms && HaveOneShape(other.arrays[0], root.shaped_like);
    });
    if (same == stages.end()) {
      stages.push_back(stage);
      return;
    }
    same->arrays.append_range(stage.arrays);
    same->operations += stage.operations;
    same->accesses.append_range(stage.accesses);
  }

  void Finish(Phase& phase) {
    // The others of the phase may read what the private ones leave in registers.
    std::ranges::stable_partition(phase.stages, &Stage::is_private);
    for (Stage& stage : phase.stages) {
      std::vector<Access> distinct;
      for (Access& access : stage.accesses) {
        const Memory memory = plan_.placements[access.place].memory;
        phase.ends_in_barrier |= plan_.form.team != Team::kThread && memory != Memory::kRegisters &&
                                 memory != Memory::kInput;
        const auto recent = distinct | std::views::reverse | std::views::take(16);
        if (!stage.is_fold || !std::ranges::contains(recent, access)) distinct.push_back(access);
      }
      stage.accesses = std::move(distinct);
    }
  }

  Plan& plan_;
  const Graph& graph_;
  std::vector<bool> is_forced_;
  std::vector<double> cones_;  // The operations for one element, back to what is surely stored.
  std::vector<Root> roots_;
  std::vector<std::vector<Site>> sites_;
  int64_t site_count_ = 0;
  bool is_safe_ = true;
};

}  // namespace

OrReason<void> MakeStages(Plan& plan) { return Stager(plan).Run(); }

}  // namespace hlo::gpu::loops
