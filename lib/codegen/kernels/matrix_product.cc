// A large dot or convolution, as a batch of products of a rows-by-terms and a terms-by-columns
// matrix. A block stages slabs of both in shared memory, and each thread sums a patch of the result
// in registers. It uses no tensor cores: that is what the libraries are for.
#include <algorithm>
#include <array>
#include <optional>

#include "lib/codegen/elements/folds.h"
#include "lib/codegen/kernels/product_roles.h"
#include "lib/codegen/kernels/skeletons.h"
#include "lib/codegen/ssa/arithmetic.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {
namespace {

constexpr int64_t kPatch = 4;
constexpr int64_t kThreadsPerSide = 16;
constexpr int64_t kThreads = kThreadsPerSide * kThreadsPerSide;
constexpr int64_t kTile = kPatch * kThreadsPerSide;
constexpr int64_t kSlab = 16;
// Keeps the stores of a warp that runs along the terms in different banks.
constexpr int64_t kPitch = kTile + 2;
constexpr int64_t kLeastSide = 32;
constexpr int64_t kLeastProducts = int64_t{1} << 20;

class ProductKernel {
 public:
  ProductKernel(Emitter& emitter, const Node& node, const Buffer& result)
      : emitter_(emitter),
        node_(node),
        result_(result),
        roles_(*FindRoles(node)),
        terms_(TermSpace(node)),
        thread_(ThreadIndex(emitter, kThreads)) {
    for (int role = 0; role <= kBatch; ++role)
      spaces_[role] = PhysicalSpace(result.shape).Subspace(roles_[role]);
    const int64_t counts[] = {spaces_[kBatch].size(), CeilDivide(spaces_[0].size(), kTile),
                              CeilDivide(spaces_[1].size(), kTile)};
    blocks_ = Space(counts).size();
    const Coordinates tile = Space(counts).Delinearize(BlockIndex(emitter, blocks_));
    origin_ = {tile[1] * kTile, tile[2] * kTile, tile[0]};
  }

  int64_t blocks() const { return blocks_; }

  void Run() {
    Builder& builder = emitter_.builder();
    const Scalars zero = Seed(emitter_, node_).Run();
    const SharedScalars slabs[] = {{builder, zero, kSlab * kPitch},
                                   {builder, zero, kSlab * kPitch}};
    Scalars sums(kPatch * kPatch, zero[0]);
    CountedLoop slab(emitter_.indexer().Constant(0), CeilDivide(terms_.size(), kSlab), 1,
                     Flatten(sums));
    for (int side : {0, 1}) Stage(side, slab.counter() * kSlab, slabs[side]);
    Barrier(builder);

    CountedLoop term(emitter_.indexer().Constant(0), kSlab, 1, slab.state());
    sums = Unflatten(sums, term.state());
    Scalars factors[2];
    for (int side : {0, 1}) {
      for (int64_t i = 0; i < kPatch; ++i)
        factors[side].push_back(slabs[side].Load(term.counter() * kPitch + Own(side, i))[0]);
    }
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i] = Add(sums[i], Multiply(factors[0][i / kPatch], factors[1][i % kPatch]));
    const Values next = term.End(Flatten(sums), Unrolling::kAllowed);
    Barrier(builder);
    Write(Unflatten(sums, slab.End(next)));
  }

 private:
  // The thread's i-th row (side 0) or column of the tile.
  Index Own(int side, int64_t i) const {
    return (side == 0 ? thread_ / kThreadsPerSide : thread_ % kThreadsPerSide) +
           i * kThreadsPerSide;
  }

  Coordinates Place(Index row, Index column) const {
    return PlaceInProduct(result_.shape, roles_, {row, column, origin_[kBatch]});
  }

  void Stage(int side, Index first_term, const SharedScalars& slab) {
    CountedLoop loop(emitter_.indexer().Constant(0), kSlab * kTile / kThreads, 1);
    const Index slot = loop.counter() * kThreads + thread_;
    const bool along_terms = RunsAlongTerms(node_, side);
    const Index line = along_terms ? slot / kSlab : slot % kTile;
    const Index term = along_terms ? slot % kSlab : slot / kTile;
    const Coordinates at =
        side == 0 ? Place(origin_[0] + line, origin_[1]) : Place(origin_[0], origin_[1] + line);
    const Coordinates which =
        terms_.Delinearize(Confine(first_term + term, {0, terms_.size() - 1}));
    const Scalar factor = Factor(emitter_, node_, side, at, which).Run();
    slab.Store(term * kPitch + line, {Select(IsBelow(first_term + term, terms_.size()), factor,
                                             Zero(emitter_.builder(), factor.type))});
    loop.End();
  }

  void Write(const Scalars& sums) {
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      const Index row = origin_[0] + Own(0, i / kPatch);
      const Index column = origin_[1] + Own(1, i % kPatch);
      const Index offset = emitter_.OffsetOf(result_, Place(row, column));
      emitter_.builder().BeginIf(IsBelow(row, spaces_[0].size()) &
                                 IsBelow(column, spaces_[1].size()));
      emitter_.Store(result_, offset, sums[i]);
      emitter_.builder().EndIf();
    }
  }

  Emitter& emitter_;
  const Node& node_;
  const Buffer& result_;
  Roles roles_;
  Space terms_;
  Index thread_;
  std::array<Space, 3> spaces_;  // By role,
  std::array<Index, 3> origin_;  // as is the block's first position in each.
  int64_t blocks_ = 0;
};

}  // namespace

bool IsMatrixProduct(const Node& node) {
  const std::optional<Roles> roles = FindRoles(node);
  if (!roles) return false;
  auto side = [&](int role) { return LogicalSpace(node.shape()).Subspace((*roles)[role]).size(); };
  const int64_t elements = node.shape().element_count();
  const int64_t terms = TermSpace(node).size();
  // With few tiles and many terms, sharing the terms keeps more of the device busy.
  return std::min(side(0), side(1)) >= kLeastSide && terms >= kSlab && terms <= elements &&
         SaturatingProduct(elements, terms) >= kLeastProducts;
}

void EmitMatrixProduct(Sequence& sequence, const Node& node, Buffers results) {
  Emitter emitter(sequence.context());
  ProductKernel kernel(emitter, node, results[0]);
  kernel.Run();
  sequence.Launch(emitter, kernel.blocks(), kThreads);
}

}  // namespace hlo::gpu::codegen
