// A dot of a few rows with a wide matrix, which is read once, in vectors. A block takes some
// columns and splits their terms into slices. Each thread sums every row for four columns over one
// slice; shuffles and then shared memory add the slices. It stands in for cuBLASLt, and so
// contracts.
#include <algorithm>
#include <bit>
#include <cstdint>

#include "hlo/analysis/thin_dot.h"
#include "lib/codegen/elements/folds.h"
#include "lib/codegen/kernels/product_roles.h"
#include "lib/codegen/kernels/skeletons.h"
#include "lib/codegen/ssa/arithmetic.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {
namespace {

constexpr int64_t kBlocksToFillDevice = 128;
// Threads along the columns: from a sector of each row of f32 to a whole cache line.
constexpr int64_t kLeastTeams = 2;
constexpr int64_t kMostTeams = 8;

struct Geometry {
  DotSizes sizes;
  int64_t teams = kMostTeams;  // Of a block. Each has its own columns,
  int64_t slices = 0;          // and this many threads.

  explicit Geometry(const DotSizes& dot) : sizes(dot) {
    while (teams > kLeastTeams && (blocks() < kBlocksToFillDevice || teams > groups())) teams /= 2;
    // Where blocks share a multiprocessor, one loads while another adds its slices.
    const int64_t most = blocks() > 2 * kBlocksToFillDevice || sizes.rows > 8 ? 256 : 512;
    slices = std::min<int64_t>(most / teams, std::bit_floor<uint64_t>(sizes.terms / kThinPatch));
  }

  int64_t groups() const { return sizes.columns / kThinPatch; }
  int64_t tiles() const { return CeilDivide(groups(), teams); }
  int64_t blocks() const { return SaturatingProduct(sizes.batch, tiles()); }
  int64_t threads() const { return teams * slices; }
  int64_t tile_columns() const { return teams * kThinPatch; }
  int64_t tile_size() const { return sizes.rows * tile_columns(); }
};

class ThinKernel {
 public:
  ThinKernel(Emitter& emitter, const Node& node, const Buffer& result, const Geometry& geometry)
      : emitter_(emitter),
        node_(node),
        result_(result),
        geometry_(geometry),
        roles_(*FindRoles(node)),
        wide_(geometry.sizes.wide_operand),
        thread_(ThreadIndex(emitter, geometry.threads())),
        block_(BlockIndex(emitter, geometry.blocks())) {
    // Neighbouring threads read neighbouring memory.
    const bool along_terms = RunsAlongTerms(node, wide_);
    slice_stride_ = along_terms ? 1 : geometry.teams;
    team_ = along_terms ? thread_ / geometry.slices : thread_ % geometry.teams;
    slice_ = thread_ / slice_stride_ % geometry.slices;
    const int64_t sizes[] = {geometry.teams, geometry.sizes.rows * kThinPatch};
    slots_ = Space(sizes, along_terms ? IntList{1, 0} : IntList{0, 1});
  }

  void Run() {
    Builder& builder = emitter_.builder();
    Values sums = SumSlice();
    const int64_t per_warp = std::min(geometry_.slices, kWarpSize / slice_stride_);
    const int64_t parts = geometry_.slices / per_warp;
    const auto [first, is_writer] = AddWithinWarp(sums, per_warp);
    const SharedScalars shared(builder, {{ElementType::kF32, sums[0]}},
                               parts * geometry_.tile_size());
    builder.BeginIf(is_writer);
    for (Index which = first; const Value sum : sums) {
      shared.Store(slice_ / per_warp * geometry_.tile_size() +
                       slots_.Linearize(emitter_.indexer(), {team_, which}),
                   {{ElementType::kF32, sum}});
      which = which + geometry_.sizes.rows * kThinPatch / std::ssize(sums);
    }
    builder.EndIf();
    Barrier(builder);
    for (int64_t start = 0; start < geometry_.tile_size(); start += geometry_.threads()) {
      Write(shared, parts, thread_ + start);
    }
  }

 private:
  Index Constant(int64_t number) const { return emitter_.indexer().Constant(number); }

  Coordinates Place(Index row, Index column) const {
    std::array<Index, 3> positions = {row, row, block_ / geometry_.tiles()};
    positions[wide_] = column;
    return PlaceInProduct(result_.shape, roles_, positions);
  }

  // For each row, the sum of each of the thread's columns.
  Values SumSlice() {
    const DotSizes& sizes = geometry_.sizes;
    const Space terms = TermSpace(node_);
    const Index group =
        Confine(block_ % geometry_.tiles() * geometry_.teams + team_, {0, geometry_.groups() - 1});
    emitter_.set_vector_width(kThinPatch);
    CountedLoop step(slice_, sizes.terms / kThinPatch, geometry_.slices,
                     Values(sizes.rows * kThinPatch, emitter_.builder().Float(kF32, 0)));
    const auto factors = [&](int side, int64_t row, int64_t column) {
      Values values;
      for (int64_t term = 0; term < kThinPatch; ++term) {
        values.push_back(Factor(emitter_, node_, side,
                                Place(Constant(row), group * kThinPatch + column),
                                terms.Delinearize(step.counter() * kThinPatch + term))
                             .Run()
                             .value);
      }
      return values;
    };
    std::vector<Values> columns;
    columns.reserve(kThinPatch);
    for (int64_t column = 0; column < kThinPatch; ++column)
      columns.push_back(factors(wide_, 0, column));
    Values sums = step.state();
    for (int64_t row = 0; row < sizes.rows; ++row) {
      const Values own = factors(1 - wide_, row, 0);
      for (int64_t i = 0; i < kThinPatch * kThinPatch; ++i) {
        Value& sum = sums[row * kThinPatch + i % kThinPatch];
        sum = Intrinsic("fma", {own[i / kThinPatch], columns[i % kThinPatch][i / kThinPatch], sum});
      }
    }
    emitter_.set_vector_width(1);
    // With few rows, only the loads of several steps are enough to hide their latency.
    return step.End(sums, sizes.rows <= 2 ? Unrolling::kAllowed : Unrolling::kNever);
  }

  // The sums that a thread is left with are evenly spaced from the first.
  struct Share {
    Index first;
    Value is_writer;  // Of the threads that have the same sums, one is.
  };

  // Two threads that add their sums each keep half of them, so all steps together take about one
  // shuffle for each sum.
  Share AddWithinWarp(Values& sums, int64_t slices) const {
    Share share = {Constant(0), emitter_.builder().Bool(true)};
    for (int64_t distance = 1; distance < slices; distance *= 2) {
      const int64_t mask = distance * slice_stride_;
      const Index bit = slice_ / distance % 2;
      const Value is_low = IsBelow(bit, 1);
      if (sums.size() % 2 != 0) {
        for (Value& sum : sums) sum = sum + ShuffleXor(sum, mask);
        share.is_writer = share.is_writer & is_low;
        continue;
      }
      const int64_t half = std::ssize(sums) / 2;
      for (int64_t i = 0; i < half; ++i) {
        const Value even = sums[2 * i], odd = sums[2 * i + 1];
        sums[i] = Select(is_low, even, odd) + ShuffleXor(Select(is_low, odd, even), mask);
      }
      sums.resize(half);
      share.first = share.first + bit * distance;
    }
    return share;
  }

  void Write(const SharedScalars& shared, int64_t parts, Index slot) {
    const int64_t size = geometry_.tile_size();
    const Value is_slot = IsBelow(slot, size);
    slot = Confine(slot, {0, size - 1});
    const Coordinates at = slots_.Delinearize(slot);
    const Index column = block_ % geometry_.tiles() * geometry_.tile_columns() +
                         at[0] * kThinPatch + at[1] % kThinPatch;
    emitter_.builder().BeginIf(is_slot & IsBelow(column, geometry_.sizes.columns));
    Scalar sum = shared.Load(slot)[0];
    for (int64_t part = 1; part < parts; ++part) sum = Add(sum, shared.Load(slot + part * size)[0]);
    emitter_.Store(result_, emitter_.OffsetOf(result_, Place(at[1] / kThinPatch, column)), sum);
    emitter_.builder().EndIf();
  }

  Emitter& emitter_;
  const Node& node_;
  const Buffer& result_;
  const Geometry& geometry_;
  Roles roles_;
  int wide_;
  Index thread_;
  Index block_;
  Index team_;
  Index slice_;
  int64_t slice_stride_ = 1;  // Between the threads of neighbouring slices.
  Space slots_;  // By team and sum, in an order that gives the threads of a warp different banks.
};

}  // namespace

void EmitThinProduct(Sequence& sequence, const Node& node, Buffers results) {
  const Geometry geometry(SizesOfDot(*node.instruction));
  Emitter emitter(sequence.context());
  ThinKernel(emitter, node, results[0], geometry).Run();
  sequence.Launch(emitter, geometry.blocks(), geometry.threads());
}

}  // namespace hlo::gpu::codegen
