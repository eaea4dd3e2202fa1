// A cumulative sum, product or the like, which JAX writes as a reduce-window whose window is as
// long as the dimension. Taken literally, that is quadratic.
//
// Where lines lie side by side in memory, a thread walks along one. Otherwise a block does, a tile
// at a time. If lines are too few, they are cut into chunks, and a first kernel finds the chunks'
// totals.
#include <algorithm>
#include <optional>

#include "lib/codegen/elements/folds.h"
#include "lib/codegen/kernels/skeletons.h"
#include "lib/codegen/ssa/arithmetic.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {
namespace {

// A loop over a shorter window is quick enough, and can be fused.
constexpr int64_t kLeastLength = 33;
constexpr int64_t kScanThreads = 128;
constexpr int64_t kMaxChunks = 256;
constexpr int64_t kLeastElementsPerThread = 64;

struct Direction {
  int64_t dimension = 0;
  bool is_backward = false;
};

std::optional<Direction> FindDirection(const Node& node) {
  if (!node.Is(Opcode::kReduceWindow)) return std::nullopt;
  std::optional<Direction> direction;
  for (int64_t i = 0; const WindowDimension& window : node.attrs<ReduceWindowAttrs>().window) {
    const int64_t length = node.operand_shape(0).dimension(i++);
    const auto [least, most] = std::minmax(window.padding_low, window.padding_high);
    if (window.stride != 1 || window.base_dilation != 1 || least != 0 || most != window.size - 1)
      return std::nullopt;
    if (window.size == 1) continue;
    if (direction || window.window_dilation != 1 || window.size < length || length < kLeastLength)
      return std::nullopt;
    direction = {i - 1, window.padding_high > 0};
  }
  return direction;
}

class ScanKernels {
 public:
  ScanKernels(Sequence& sequence, const Node& node, Buffers results)
      : sequence_(sequence),
        node_(node),
        results_(results),
        direction_(*FindDirection(node)),
        length_(node.shape().dimension(direction_.dimension)),
        lines_(PhysicalSpace(results[0].shape)
                   .Subspace(OtherDimensions(node.shape().rank(), {direction_.dimension}))),
        uses_blocks_(PhysicalSpace(results[0].shape).MinorDimension() == direction_.dimension ||
                     lines_.size() < kWarpSize) {
    const int64_t count = node.shape().element_count();
    width_ = uses_blocks_ ? sequence.VectorWidth(node.operands, count, length_)
                          : sequence.VectorsAtOnce(node.operands, count, 1);
    const int64_t team = uses_blocks_ ? kScanThreads : 1;
    const int64_t steps = CeilDivide(length_, team * width_);
    const int64_t wanted = std::min({kThreadsToFillDevice / SaturatingProduct(lines_.size(), team),
                                     steps * width_ / kLeastElementsPerThread, kMaxChunks});
    steps_per_chunk_ = CeilDivide(steps, std::max<int64_t>(wanted, 1));
    chunks_ = CeilDivide(steps, steps_per_chunk_);
  }

  void Run() {
    if (chunks_ > 1) {
      for (size_t i = 0; i < results_.size(); ++i) {
        const ElementType type = node_.instruction->callee()->parameter(i)->element_type();
        totals_.push_back(sequence_.AddScratch(type, lines_.size() * (chunks_ - 1)));
      }
      Launch(chunks_ - 1, /*finds_totals=*/true);
    }
    Launch(chunks_, /*finds_totals=*/false);
  }

 private:
  Scalars Join(Emitter& emitter, const Scalars& a, const Scalars& b) const {
    return Combine(emitter, node_, a, b).Run();
  }

  Coordinates Place(Index line, Index position) const {
    position = Confine(position, {0, length_ - 1});
    Coordinates place = lines_.Delinearize(line);
    place.insert(place.begin() + direction_.dimension,
                 direction_.is_backward ? position * -1 + (length_ - 1) : position);
    return place;
  }

  void Launch(int64_t chunks, bool finds_totals) {
    const int64_t walks = lines_.size() * chunks;
    if (!uses_blocks_) {
      return sequence_.Launch({walks, [&](Emitter& emitter, Index walk) {
                                 Walk(emitter, walk, emitter.indexer().Constant(0), finds_totals);
                               }});
    }
    Emitter emitter(sequence_.context());
    emitter.set_vector_width(width_);
    Walk(emitter, BlockIndex(emitter, walks), ThreadIndex(emitter, kScanThreads), finds_totals);
    sequence_.Launch(emitter, walks, kScanThreads);
  }

  // The init value and the totals of all chunks before this one.
  Scalars CarryInto(Emitter& emitter, Index line, Index chunk) const {
    Scalars seed = Seed(emitter, node_).Run();
    if (chunks_ == 1) return seed;
    Builder& builder = emitter.builder();
    builder.BeginIf(Emit(chunk) > 0);
    Values state = Flatten(seed);
    state.push_back(builder.Integer(kI32, 0));
    state = builder.BeginLoop(state);
    const Index earlier = emitter.indexer().Variable(state.back(), {0, chunks_ - 2});
    Scalars total;
    for (const Buffer& buffer : totals_)
      total.push_back(emitter.Load(buffer, earlier * lines_.size() + line));
    Values next = Flatten(Join(emitter, Unflatten(seed, state), total));
    next.push_back(state.back() + 1);
    next = builder.EndLoop(next, next.back() < Emit(chunk));
    next.pop_back();
    return Unflatten(seed, builder.EndIf(next, Flatten(seed)));
  }

  // For each lane in turn, the element of each operand.
  Scalars ReadStep(Emitter& emitter, Index line, Index first) const {
    Scalars elements;
    for (int64_t lane = 0; lane < width_; ++lane) {
      for (Array operand : std::span(node_.operands).first(results_.size())) {
        elements.push_back(emitter.Read(operand, Place(line, first + lane)).Run());
      }
    }
    return elements;
  }

  // What is read past the end of a line only reaches results that are past the end too. Each step
  // reads for the next one, so that memory stays busy while the threads wait for each other.
  void Walk(Emitter& emitter, Index walk, Index thread, bool finds_totals) const {
    const Index line = walk % lines_.size();
    const Index chunk = walk / lines_.size();
    const int64_t stride = (thread->range.high + 1) * width_;
    const Index start = chunk * (steps_per_chunk_ * stride) + thread * width_;
    Scalars state = finds_totals ? Seed(emitter, node_).Run() : CarryInto(emitter, line, chunk);
    state.append_range(ReadStep(emitter, line, start));
    CountedLoop loop(emitter.indexer().Constant(0), steps_per_chunk_, 1, Flatten(state));
    state = Unflatten(state, loop.state());
    const Index first = start + loop.counter() * stride;
    const Scalars ahead = ReadStep(emitter, line, first + stride);

    auto part = [&](int64_t number) {
      return Scalars(std::from_range,
                     std::span(state).subspan(number * results_.size(), results_.size()));
    };
    const Scalars carry = part(0);
    std::vector<Scalars> running;
    for (int64_t lane = 0; lane < width_; ++lane) {
      const Scalars elements = AsAccumulators(node_, part(1 + lane));
      running.push_back(lane == 0 ? elements : Join(emitter, running.back(), elements));
    }
    const auto [prefix, total] = uses_blocks_ ? ScanBlock(emitter, thread, carry, running.back())
                                              : Scanned{carry, running.back()};
    if (!finds_totals) Write(emitter, line, first, prefix, running);
    const Value starts_total =
        finds_totals ? IsBelow(loop.counter(), 1) : emitter.builder().Bool(false);
    Scalars next = Select(starts_total, total, Join(emitter, carry, total));
    next.append_range(ahead);
    const Scalars last = Unflatten(state, loop.End(Flatten(next)));
    if (!finds_totals) return;
    emitter.builder().BeginIf(IsBelow(thread, 1));
    for (size_t i = 0; i < totals_.size(); ++i) emitter.Store(totals_[i], walk, last[i]);
    emitter.builder().EndIf();
  }

  struct Scanned {
    Scalars prefix;  // The carry and the values of all earlier threads.
    Scalars total;   // The values of all threads.
  };

  Scanned ScanBlock(Emitter& emitter, Index thread, const Scalars& carry, Scalars value) const {
    constexpr int64_t kWarps = kScanThreads / kWarpSize;
    Builder& builder = emitter.builder();
    const Index lane = thread % kWarpSize;
    const Index warp = thread / kWarpSize;
    for (int64_t distance = 1; distance < kWarpSize; distance *= 2) {
      value =
          Select(IsBelow(lane, distance), value, Join(emitter, ShuffleUp(value, distance), value));
    }
    const SharedScalars shared(builder, value, kWarps);
    builder.BeginIf(~IsBelow(lane, kWarpSize - 1));
    shared.Store(warp, value);
    builder.EndIf();
    Barrier(builder);
    Scalars total = shared.Load(emitter.indexer().Constant(0));
    Scalars earlier_warps = total;
    for (int64_t i = 1; i < kWarps; ++i) {
      earlier_warps = Select(IsBelow(warp, i), earlier_warps, total);
      total = Join(emitter, total, shared.Load(emitter.indexer().Constant(i)));
    }
    Barrier(builder);
    const Scalars prefix = Select(IsBelow(warp, 1), carry, Join(emitter, carry, earlier_warps));
    return {Select(IsBelow(lane, 1), prefix, Join(emitter, prefix, ShuffleUp(value, 1))), total};
  }

  void Write(Emitter& emitter, Index line, Index first, const Scalars& prefix,
             std::span<const Scalars> running) const {
    const int64_t together = length_ % width_ == 0 ? width_ : 1;
    for (int64_t begin = 0; begin < width_; begin += together) {
      emitter.builder().BeginIf(IsBelow(first + begin, length_));
      std::vector<std::vector<Placed>> elements(results_.size());
      for (int64_t lane = begin; lane < begin + together; ++lane) {
        const Scalars value = Join(emitter, prefix, running[lane]);
        const Coordinates place = Place(line, first + lane);
        for (size_t i = 0; i < results_.size(); ++i) {
          elements[i].push_back({emitter.OffsetOf(results_[i], place), value[i]});
        }
      }
      for (size_t i = 0; i < results_.size(); ++i) emitter.Store(results_[i], elements[i]);
      emitter.builder().EndIf();
    }
  }

  Sequence& sequence_;
  const Node& node_;
  Buffers results_;
  Direction direction_;
  int64_t length_;
  Space lines_;
  bool uses_blocks_;
  int64_t width_ = 1;  // The consecutive positions that a thread takes in one step.
  int64_t steps_per_chunk_ = 1;
  int64_t chunks_ = 1;
  std::vector<Buffer> totals_;  // Of each chunk but the last, for each line.
};

}  // namespace

bool IsScan(const Node& node) { return FindDirection(node).has_value(); }

void EmitScan(Sequence& sequence, const Node& node, Buffers results) {
  ScanKernels(sequence, node, results).Run();
}

}  // namespace hlo::gpu::codegen
