// Kernels in which a team of threads shares the terms of each element of some folds.
//
// Neighbouring threads must read neighbouring memory. In a *row* kernel they are therefore one
// team, and in a *column* kernel they belong to different teams. A team combines by shuffles, and
// between warps through shared memory, after which every member has the total. So a later fold or a
// result of the operand's size may use it, as in softmax. If teams would be too few, each element
// is split over several blocks, and a second kernel combines their partial totals.
#include <algorithm>
#include <optional>

#include "lib/codegen/elements/folds.h"
#include "lib/codegen/elements/movement.h"
#include "lib/codegen/kernels/fold_geometry.h"
#include "lib/codegen/kernels/patches.h"
#include "lib/codegen/kernels/skeletons.h"
#include "lib/codegen/ssa/arithmetic.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {
namespace {

// One thread loops over up to this many terms.
constexpr int64_t kMaxUnsharedTerms = 16;
// Folds that feed each other cannot be split, and are better apart if they are long and few.
constexpr int64_t kMaxForgoneSplits = 4;
constexpr int64_t kMaxForgoneTrips = 16;

// A target, and the one-to-one ops that lead to it from a place that the kernel knows.
struct Output {
  Target target;
  std::vector<const Node*> path;
  bool is_traced = false;  // If not, any element of the same row-major position will do.
};

Output Trace(const Context& context, const Target& target,
             absl::FunctionRef<bool(Array)> is_origin) {
  struct Visit {
    Array array;
    int64_t user;
  };
  std::vector<Visit> visits = {{target.array, -1}};
  absl::flat_hash_set<const Node*> seen;
  for (int64_t i = 0; i < std::ssize(visits); ++i) {
    const Array array = visits[i].array;
    if (is_origin(array)) {
      Output output = {target, {}, true};
      for (int64_t at = visits[i].user; at >= 0; at = visits[at].user)
        output.path.push_back(visits[at].array.node);
      return output;
    }
    if (context.FindStored(array) || !IsOneToOne(*array.node) || !seen.insert(array.node).second)
      continue;
    for (Array operand : array.node->operands) {
      if (operand.size() == array.size()) visits.push_back({operand, i});
    }
  }
  return {target};
}

// What one kernel has to do.
struct Job {
  std::vector<std::vector<const Node*>> levels;  // The folds, each after those that it needs.
  std::vector<Output> reduced;                   // Of the size of a fold,
  std::vector<Output> full;                      // and of the size of its operand.
  bool full_needs_last_level = false;
  FoldGeometry geometry;
  PatchOrder order;  // Of the steps of a row kernel.
  // For each accumulator of the folds: partial totals to fold instead of the terms, or to write.
  std::vector<Buffer> partials_in;
  std::vector<Buffer> partials_out;

  bool rereads() const { return levels.size() > 1 || full_needs_last_level; }
};

class FoldKernel {
 public:
  FoldKernel(Emitter& emitter, const Job& job)
      : emitter_(emitter),
        builder_(emitter.builder()),
        job_(job),
        geometry_(job.geometry),
        lead_(*job.levels[0][0]) {
    const Index thread = ThreadIndex(emitter, geometry_.threads());
    const Index block = BlockIndex(emitter, geometry_.blocks());
    member_ = geometry_.is_row ? thread % geometry_.team : thread / geometry_.teams;
    team_ = geometry_.is_row ? thread / geometry_.team : thread % geometry_.teams;
    const int64_t blocks_per_split = geometry_.blocks() / geometry_.splits;
    split_ = block / blocks_per_split;
    // A team past the end repeats the last one's work, since it has to keep up with the shuffles.
    const Index group = block % blocks_per_split * geometry_.teams + team_;
    is_real_ = IsBelow(group, geometry_.groups());
    for (int64_t lane = 0; lane < geometry_.element_width(); ++lane) {
      elements_.push_back(Confine(group, {0, geometry_.groups() - 1}) * geometry_.element_width() +
                          lane);
      places_.push_back(ResultSpace(lead_).Delinearize(elements_.back()));
    }
    emitter.set_vector_width(geometry_.width);
  }

  void Run() {
    for (const std::vector<const Node*>& folds : job_.levels) {
      const bool writes_full = &folds == &job_.levels.back() && !job_.full_needs_last_level;
      Totals totals = Sweep(folds, writes_full);
      for (size_t i = 0; i < totals.size(); ++i) CombineWithinWarp(FoldOf(folds, i), totals[i]);
      CombineBetweenWarps(folds, totals);
      if (!job_.partials_out.empty()) return WritePartials(totals);
      Provide(folds, totals);
    }
    if (job_.full_needs_last_level) Sweep({}, /*writes_full=*/true);
    builder_.BeginIf(is_real_ & IsBelow(member_, 1));
    Store(job_.reduced, Compute(job_.reduced, lead_.shape(), places_));
    builder_.EndIf();
  }

 private:
  using Folds = std::span<const Node* const>;
  // For each fold, the accumulators of each element of the thread.
  using Totals = std::vector<Scalars>;
  using Elements = std::vector<std::vector<Placed>>;  // For each output.

  const Node& FoldOf(Folds folds, size_t total) const { return *folds[total / places_.size()]; }

  Scalars Join(const Node& fold, const Scalars& a, const Scalars& b) {
    return Combine(emitter_, fold, a, b).Run();
  }

  Index PartialOffset(Index element, Index split, int64_t splits) const {
    return geometry_.is_row ? element * splits + split : split * geometry_.elements + element;
  }

  // The totals of one step's terms alone.
  Totals ReadStep(Folds folds, Index step) {
    Totals totals;
    size_t first_partial = 0;
    for (const Node* fold : folds) {
      for (size_t element = 0; element < places_.size(); ++element) {
        Scalars& total = totals.emplace_back();
        for (int64_t lane = 0; lane < geometry_.term_width(); ++lane) {
          const Scalars term =
              ReadTerm(*fold, first_partial, element, step * geometry_.term_width() + lane);
          total = lane == 0 ? term : Join(*fold, total, term);
        }
      }
      first_partial += fold->shapes.size();
    }
    return totals;
  }

  std::vector<Coordinates> OperandPlaces(Index step) const {
    std::vector<Coordinates> places;
    for (const Coordinates& at : places_) {
      for (int64_t lane = 0; lane < geometry_.term_width(); ++lane) {
        const Index term = step * geometry_.term_width() + lane;
        places.push_back(ReducedPlace(lead_, at, TermSpace(lead_).Delinearize(term)));
      }
    }
    return places;
  }

  // The totals of `count` of the thread's steps, which mean nothing if the first is past the end.
  // All the loads come before any store, so that they wait together.
  Totals TakeSteps(Folds folds, Index first, int64_t count, bool writes_full) {
    Totals totals;
    std::vector<std::pair<Value, Elements>> stores;
    for (int64_t i = 0; i < count; ++i) {
      const Value is_present = IsBelow(first + i * stride(), geometry_.steps());
      const Index step = job_.order(Confine(first + i * stride(), {0, geometry_.steps() - 1}));
      const Totals next = ReadStep(folds, step);
      totals = i == 0 ? next : JoinIf(is_present, folds, totals, next);
      if (!writes_full || job_.full.empty()) continue;
      stores.emplace_back(is_present,
                          Compute(job_.full, lead_.operand_shape(0), OperandPlaces(step)));
    }
    for (const auto& [is_present, elements] : stores) {
      builder_.BeginIf(is_real_ & is_present);
      Store(job_.full, elements);
      builder_.EndIf();
    }
    return totals;
  }

  Totals JoinIf(Value condition, Folds folds, Totals totals, const Totals& next) {
    for (size_t i = 0; i < totals.size(); ++i) {
      totals[i] = Select(condition, Join(FoldOf(folds, i), totals[i], next[i]), totals[i]);
    }
    return totals;
  }

  Scalars ReadTerm(const Node& fold, size_t first_partial, size_t element, Index term) {
    if (job_.partials_in.empty()) {
      return Term(emitter_, fold, places_[element], TermSpace(lead_).Delinearize(term)).Run();
    }
    Scalars partials;
    for (const Buffer& buffer :
         std::span(job_.partials_in).subspan(first_partial, fold.shapes.size())) {
      partials.push_back(
          emitter_.Load(buffer, PartialOffset(elements_[element], term, geometry_.terms)));
    }
    return partials;
  }

  // Goes over the thread's terms. The init value need not be an identity, so totals start from a
  // term.
  Totals Sweep(Folds folds, bool writes_full) {
    const Index first = split_ * geometry_.team + member_;
    const int64_t steps = CeilDivide(geometry_.steps(), stride());
    const int64_t trips = CeilDivide(steps, geometry_.steps_at_once);
    const int64_t count = CeilDivide(steps, trips);
    if (trips == 1) return TakeSteps(folds, first, count, writes_full);
    Totals totals;
    for (const Node* fold : folds)
      totals.insert(totals.end(), places_.size(), Seed(emitter_, *fold).Run());
    CountedLoop loop(emitter_.indexer().Constant(0), trips, 1, FlattenAll(totals));
    Assign(totals, loop.state());
    const Index step = first + loop.counter() * (count * stride());
    const Totals next = TakeSteps(folds, step, count, writes_full);
    totals = JoinIf(IsBelow(step, geometry_.steps()), folds, totals, next);
    for (size_t i = 0; i < totals.size(); ++i) {
      totals[i] = Select(IsBelow(loop.counter(), 1), next[i], totals[i]);
    }
    Assign(totals, loop.End(FlattenAll(totals)));
    return totals;
  }

  // The distance between a thread's steps.
  int64_t stride() const { return geometry_.team * geometry_.splits; }

  static Values FlattenAll(const Totals& totals) {
    Values values;
    for (const Scalars& total : totals) values.append_range(Flatten(total));
    return values;
  }

  static void Assign(Totals& totals, const Values& values) {
    for (auto next = values.begin(); Scalars& total : totals) {
      const auto first = std::exchange(next, next + std::ssize(Flatten(total)));
      total = Unflatten(total, Values(first, next));
    }
  }

  // The distance between the threads of a team.
  int64_t spacing() const { return geometry_.is_row ? 1 : geometry_.teams; }
  int64_t members_per_warp() const {
    return std::clamp<int64_t>(kWarpSize / spacing(), 1, geometry_.team);
  }

  void Butterfly(const Node& fold, Scalars& total, int64_t members, int64_t spacing) {
    for (int64_t distance = members / 2; distance > 0; distance /= 2) {
      total = Join(fold, total, ShuffleXor(total, distance * spacing));
    }
  }

  void CombineWithinWarp(const Node& fold, Scalars& total) {
    Butterfly(fold, total, members_per_warp(), spacing());
  }

  void CombineBetweenWarps(Folds folds, Totals& totals) {
    const int64_t warps = geometry_.team / members_per_warp();
    if (warps == 1) return;
    auto slot = [&](Index warp) {
      return geometry_.is_row ? team_ * warps + warp : warp * geometry_.teams + team_;
    };
    std::vector<SharedScalars> shared;
    builder_.BeginIf(IsBelow(member_ % members_per_warp(), 1));
    for (const Scalars& total : totals) {
      shared.emplace_back(builder_, total, warps * geometry_.teams)
          .Store(slot(member_ / members_per_warp()), total);
    }
    builder_.EndIf();
    Barrier(builder_);
    if (geometry_.is_row) {
      for (size_t i = 0; i < totals.size(); ++i) {
        totals[i] = shared[i].Load(slot(member_ % warps));
        Butterfly(FoldOf(folds, i), totals[i], warps, 1);
      }
      return;
    }
    for (size_t i = 0; i < totals.size(); ++i)
      totals[i] = shared[i].Load(slot(emitter_.indexer().Constant(0)));
    CountedLoop loop(emitter_.indexer().Constant(1), warps, 1, FlattenAll(totals));
    Assign(totals, loop.state());
    for (size_t i = 0; i < totals.size(); ++i) {
      totals[i] = Join(FoldOf(folds, i), totals[i], shared[i].Load(slot(loop.counter())));
    }
    Assign(totals, loop.End(FlattenAll(totals)));
  }

  void Provide(Folds folds, const Totals& totals) {
    for (size_t i = 0; i < totals.size(); ++i) {
      const Node& fold = FoldOf(folds, i);
      Scalars results = Join(fold, Seed(emitter_, fold).Run(), totals[i]);
      for (size_t leaf = 0; leaf < results.size(); ++leaf) {
        results[leaf] = Convert(results[leaf], fold.shapes[leaf].element_type());
      }
      emitter_.Provide(fold, places_[i % places_.size()], std::move(results));
    }
  }

  void WritePartials(const Totals& totals) {
    builder_.BeginIf(is_real_ & IsBelow(member_, 1));
    auto buffer = job_.partials_out.begin();
    for (size_t first = 0; first < totals.size(); first += places_.size()) {
      for (size_t leaf = 0; leaf < totals[first].size(); ++leaf) {
        std::vector<Placed> lanes;
        lanes.reserve(places_.size());
        for (size_t i = 0; i < places_.size(); ++i) {
          lanes.push_back(
              {PartialOffset(elements_[i], split_, geometry_.splits), totals[first + i][leaf]});
        }
        emitter_.Store(*buffer++, lanes);
      }
    }
    builder_.EndIf();
  }

  // `places` are coordinates in `origin`.
  Elements Compute(std::span<const Output> outputs, Shape origin,
                   std::span<const Coordinates> places) {
    Elements elements;
    for (const auto& [target, path, is_traced] : outputs) {
      std::vector<Placed>& lanes = elements.emplace_back();
      for (Coordinates at : places) {
        for (const Node* node : path) at = MapForward(emitter_.indexer(), *node, at);
        if (!is_traced) {
          at = LogicalSpace(target.array.shape())
                   .Delinearize(LogicalSpace(origin).Linearize(emitter_.indexer(), at));
        }
        lanes.push_back(
            {emitter_.OffsetOf(target.buffer, at), emitter_.Read(target.array, at).Run()});
      }
    }
    return elements;
  }

  void Store(std::span<const Output> outputs, const Elements& elements) {
    for (size_t i = 0; i < outputs.size(); ++i)
      emitter_.Store(outputs[i].target.buffer, elements[i]);
  }

  Emitter& emitter_;
  Builder& builder_;
  const Job& job_;
  const FoldGeometry& geometry_;
  const Node& lead_;
  Index member_;
  Index team_;
  Index split_;
  Value is_real_;
  std::vector<Index> elements_;      // The thread's elements, by position
  std::vector<Coordinates> places_;  // and by coordinates.
};

// Sorts the folds into levels and the targets by their size.
Job PlanJob(const Context& context, std::span<const Node* const> folds,
            std::span<const Target> targets) {
  Job job;
  Arrays roots;
  for (const Target& target : targets) roots.push_back(target.array);
  absl::flat_hash_map<const Node*, size_t> levels_needed;
  for (const Node* node : context.Region(roots)) {
    size_t level = 0;
    for (Array operand : node->operands) level = std::max(level, levels_needed[operand.node]);
    if (std::ranges::contains(folds, node)) {
      job.levels.resize(std::max(job.levels.size(), level + 1));
      job.levels[level++].push_back(node);
    }
    levels_needed[node] = level;
  }
  const Node& lead = *folds[0];
  for (const Target& target : targets) {
    if (target.array.size() == lead.shape().element_count()) {
      job.reduced.push_back(
          Trace(context, target, [&](Array a) { return std::ranges::contains(folds, a.node); }));
      continue;
    }
    job.full.push_back(Trace(context, target, [&](Array a) {
      return a.shape().dimensions() == lead.operand_shape(0).dimensions();
    }));
    job.full_needs_last_level |= levels_needed[target.array.node] == job.levels.size();
  }
  return job;
}

FoldGeometry ChooseGeometry(const Sequence& sequence, std::span<const Node* const> folds,
                            const Job& job, bool fits_vectors) {
  const Node& lead = *folds[0];
  Arrays roots;
  for (const Node* fold : folds) roots.append_range(fold->operands);
  for (const Output& output : job.full) roots.push_back(output.target.array);
  FoldGeometry geometry = {lead.shape().element_count(), TermSpace(lead).size(),
                           TermsAreContiguous(lead)};
  const int64_t count = std::min(SaturatingProduct(geometry.elements, geometry.terms),
                                 std::max(roots[0].size(), roots[1].size()));
  const Space run = geometry.is_row ? TermSpace(lead) : ResultSpace(lead);
  if (fits_vectors && run.MinorDimension() >= 0) {
    geometry.width = sequence.VectorWidth(roots, count, run.sizes()[run.MinorDimension()]);
  }
  // Each element of a column kernel has its own accumulators and shared memory.
  if (!geometry.is_row) geometry.width = std::min<int64_t>(geometry.width, 4);
  geometry.steps_at_once = sequence.VectorsAtOnce(roots, count, geometry.width);
  return ChooseTeams(geometry, job.rereads());
}

int64_t AccumulatorBytes(Context& context, std::span<const Node* const> folds, Scalars& seeds) {
  Emitter probe(context);
  for (const Node* fold : folds) seeds.append_range(Seed(probe, *fold).Run());
  return ByteSize(seeds);
}

}  // namespace

bool IsSharedFold(const Node& node) {
  if (!IsFold(node) || node.shape().element_count() == 0) return false;
  // The threads of a large contraction share their loads through the cache as they are.
  const bool has_threads = node.shape().element_count() >= kThreadsToFillDevice;
  return TermSpace(node).size() > kMaxUnsharedTerms && !(has_threads && IsContraction(node));
}

bool FitsBesideFold(const Node& fold, const Target& target) {
  const int64_t size = target.array.size();
  return !IsPacked(target.buffer.shape) &&
         (size == fold.shape().element_count() ||
          (fold.Is(Opcode::kReduce) && size == fold.operands[0].size()));
}

bool TryEmitSharedFolds(Sequence& sequence, std::span<const Node* const> folds,
                        std::span<const Target> targets) {
  const Node& lead = *folds[0];
  for (const Node* fold : folds) {
    if (fold->shape().dimensions() != lead.shape().dimensions() ||
        TermSpace(*fold).sizes() != TermSpace(lead).sizes() ||
        TermsAreContiguous(*fold) != TermsAreContiguous(lead)) {
      return false;
    }
  }
  Job job = PlanJob(sequence.context(), folds, targets);
  FoldGeometry& geometry = job.geometry;
  Scalars seeds;  // Only their types outlast the probe.
  const int64_t bytes = AccumulatorBytes(sequence.context(), folds, seeds);
  const bool fits_vectors = bytes * 4 * kColumnThreads <= kMaxSharedBytes;
  if (folds.size() > 1 && bytes * kColumnThreads > kMaxSharedBytes) return false;
  geometry = ChooseGeometry(sequence, folds, job, fits_vectors);
  if (job.rereads()) {
    if (geometry.splits > kMaxForgoneSplits && geometry.unsplit_trips() > kMaxForgoneTrips)
      return false;
    geometry.splits = 1;
  }

  if (geometry.is_row && geometry.elements == 1) {
    job.order = PatchOrder(sequence.context(), lead.operands, TermSpace(lead), geometry.width,
                           geometry.team);
  }

  if (geometry.splits == 1) {
    Emitter emitter(sequence.context());
    FoldKernel(emitter, job).Run();
    if (!emitter.has_missed()) sequence.Launch(emitter, geometry.blocks(), geometry.threads());
    return !emitter.has_missed();
  }
  Job finish = {.levels = job.levels, .reduced = job.reduced};
  finish.geometry = ChooseTeams({.elements = geometry.elements,
                                 .terms = geometry.splits,
                                 .is_row = geometry.is_row,
                                 .steps_at_once = folds.size() > 2 ? 2 : 8},
                                /*rereads=*/false);
  finish.geometry.splits = 1;
  for (const Scalar& seed : seeds) {
    job.partials_out.push_back(sequence.AddScratch(seed.type, geometry.elements * geometry.splits));
  }
  finish.partials_in = job.partials_out;
  Emitter first(sequence.context());
  Emitter second(sequence.context());
  FoldKernel(first, job).Run();
  FoldKernel(second, finish).Run();
  if (second.has_missed()) return false;
  sequence.Launch(first, geometry.blocks(), geometry.threads());
  sequence.Launch(second, finish.geometry.blocks(), finish.geometry.threads());
  return true;
}

}  // namespace hlo::gpu::codegen
