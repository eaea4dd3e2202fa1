// A stable merge sort. One kernel sorts tiles of each line in shared memory. Another then merges
// sorted runs pairwise, a tile of the output to a block, once per doubling.
//
// Only the operands that the comparator reads pass through shared memory. With them goes each
// element's position in its line, from which the other operands are fetched at the end.
#include <algorithm>
#include <bit>

#include "lib/codegen/kernels/merge.h"
#include "lib/codegen/kernels/skeletons.h"
#include "lib/codegen/ssa/arithmetic.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {
namespace {

// A thread's share is odd, so that the threads of a warp start in different banks.
constexpr int64_t kLongShare = 9;
constexpr int64_t kShortShare = 3;
constexpr int64_t kMaxBytesForLongShare = 16;
constexpr int64_t kMaxUnrolledCode = 256;
constexpr int64_t kMaxTeam = 512;
constexpr int64_t kLeastThreads = 128;

// Whether the comparator is a lone comparison of floats in which NaN is unordered.
bool IgnoresNan(const Computation& comparator) {
  const Instruction& root = *comparator.root();
  return root.Is(Opcode::kCompare) && IsFloat(root.operand(0)->element_type()) &&
         root.attrs<CompareAttrs>().ordering != Ordering::kTotalOrder &&
         root.operand(0)->Is(Opcode::kParameter) && root.operand(1)->Is(Opcode::kParameter) &&
         root.operand(0)->parameter_number() / 2 == root.operand(1)->parameter_number() / 2;
}

class SortKernels {
 public:
  SortKernels(Sequence& sequence, const Node& node, Buffers results)
      : sequence_(sequence),
        node_(node),
        comparator_(*node.instruction->callee()),
        results_(std::from_range, results),
        dimension_(node.attrs<SortAttrs>().dimension),
        length_(node.shape().dimension(dimension_)),
        lines_(PhysicalSpace(node.shape())
                   .Subspace(OtherDimensions(node.shape().rank(), {dimension_}))),
        position_type_(length_ > INT32_MAX / 4 ? ElementType::kS64 : ElementType::kS32) {
    for (size_t i = 0; i < results.size(); ++i) {
      auto is_read = [&](size_t number) {
        return comparator_.parameter(number)->has_uses() ||
               comparator_.parameter(number)->is_root();
      };
      (is_read(2 * i) || is_read(2 * i + 1) ? keys_ : others_).push_back(i);
    }
    ChooseTiles();
  }

  void Run() {
    std::vector<Buffer> sorted = results_;
    std::vector<Buffer> spare;
    if (tile_ < length_) {
      for (const Buffer& result : results_) spare.push_back(sequence_.AddScratch(result.shape));
    }
    // The last merge has to end in the results.
    for (int64_t run = tile_; run < length_; run *= 2) std::swap(sorted, spare);
    EmitTileSort(sorted);
    for (int64_t run = tile_; run < length_; run *= 2) {
      EmitMerge(sorted, spare, run);
      std::swap(sorted, spare);
    }
  }

 private:
  // The tile of a team, and one of its threads.
  struct Tile {
    Index line;
    Index start;  // In the line.
    Value count;  // Of its elements, as an i32. A team past the last line has none.
    Index first_slot;
    Index member;
  };
  // Gives an element of an operand by its position in the tile's line.
  using Reader = absl::FunctionRef<Scalar(size_t operand, Index position)>;

  void ChooseTiles() {
    int64_t slot_bytes = others_.empty() ? 0 : ByteWidth(position_type_);
    for (size_t key : keys_) slot_bytes += ByteWidth(node_.operands[key].type());
    int64_t bytes = 0;
    for (Array operand : node_.operands) bytes += ByteWidth(operand.type());
    Arrays fetched;
    for (size_t other : others_) fetched.push_back(node_.operands[other]);
    // With few elements, the time is that of one thread's steps.
    const bool is_light = bytes <= kMaxBytesForLongShare &&
                          sequence_.CodeSize(fetched) * kLongShare <= kMaxUnrolledCode;
    const bool is_large = length_ > kShortShare * kMaxTeam ||
                          node_.shape().element_count() > 8 * kThreadsToFillDevice;
    share_ = is_light && is_large ? kLongShare : kShortShare;
    const int64_t room = kMaxSharedBytes - 16 * (std::ssize(keys_) + 2);
    if (slot_bytes * share_ * kWarpSize > room) share_ = 1;
    const int64_t fitting =
        std::bit_floor<uint64_t>(std::max(room / (slot_bytes * share_), kWarpSize));
    team_ = std::min<int64_t>(std::bit_ceil<uint64_t>(CeilDivide(length_, share_)),
                              std::min(kMaxTeam, fitting));
    share_ = std::min(share_, CeilDivide(length_, team_) | 1);
    tile_ = team_ * share_;
    threads_ = tile_ < length_ ? team_ : std::max(team_, std::min(kLeastThreads, fitting));
  }

  int64_t tiles_per_line() const { return CeilDivide(length_, tile_); }
  int64_t blocks() const { return CeilDivide(lines_.size() * tiles_per_line(), threads_ / team_); }

  Tile FindTile(Emitter& emitter) const {
    const Index thread = ThreadIndex(emitter, threads_);
    const Index number = BlockIndex(emitter, blocks()) * (threads_ / team_) + thread / team_;
    const Index line = number / tiles_per_line();
    const Index start = number % tiles_per_line() * tile_;
    const Value count = ZeroExtend(Min(Emit(start * -1 + length_), tile_), kI32);
    return {Confine(line, {0, lines_.size() - 1}), start,
            Select(IsBelow(line, lines_.size()), count, count.Like(0)), thread / team_ * tile_,
            thread % team_};
  }

  Coordinates Place(Index line, Index position) const {
    Coordinates place = lines_.Delinearize(line);
    place.insert(place.begin() + dimension_, position);
    return place;
  }

  Value AsPosition(Value value) const { return ZeroExtend(value, RegisterType(position_type_)); }

  // An entry holds the keys, and then the position if other operands need it.
  Scalars ReadEntry(Reader read, Index position) const {
    Scalars entry;
    for (size_t key : keys_) entry.push_back(read(key, position));
    if (!others_.empty()) entry.push_back({position_type_, AsPosition(Emit(position))});
    return entry;
  }

  MergeSlots MakeSlots(Emitter& emitter) const {
    auto zero = [&](size_t i, Index) { return Zero(emitter.builder(), node_.operands[i].type()); };
    return MergeSlots(
        emitter, ReadEntry(zero, emitter.indexer().Constant(0)), threads_, share_,
        [this, &emitter](const Scalars& a, const Scalars& b) { return IsLess(emitter, a, b); });
  }

  Value IsLess(Emitter& emitter, const Scalars& a, const Scalars& b) const {
    Scalars arguments;
    for (Array operand : node_.operands)
      arguments.insert(arguments.end(), 2, Zero(emitter.builder(), operand.type()));
    for (size_t i = 0; i < keys_.size(); ++i) {
      arguments[2 * keys_[i]] = a[i];
      arguments[2 * keys_[i] + 1] = b[i];
    }
    const Value is_less = emitter.Apply(comparator_, arguments).Run()[0].value;
    if (!IgnoresNan(comparator_)) return is_less;
    // Merges lose elements unless the order is consistent, so NaN gets a place: the last.
    return is_less | (IsNan(Widen(b[0])) & ~IsNan(Widen(a[0])));
  }

  // `source` gives the position in the line of what a slot of the tile gets.
  void Fill(Emitter& emitter, const MergeSlots& slots, const Tile& tile, Reader read,
            absl::FunctionRef<Index(Index)> source, bool unrolls) const {
    CountedLoop loop(emitter.indexer().Constant(0), unrolls ? 1 : share_, 1);
    std::vector<std::pair<Index, Scalars>> entries;
    for (int64_t i = 0; i < (unrolls ? share_ : 1); ++i) {
      const Index slot = (loop.counter() + i) * team_ + tile.member;
      entries.emplace_back(slot, ReadEntry(read, source(slot)));
    }
    for (const auto& [slot, entry] : entries) slots.shared().Store(tile.first_slot + slot, entry);
    loop.End();
    Barrier(emitter.builder());
  }

  void Drain(Emitter& emitter, const MergeSlots& slots, const Tile& tile, Reader read,
             Buffers destinations) const {
    std::vector<Scalars> elements(share_, Scalars(results_.size()));
    for (int64_t i = 0; i < share_; ++i) {
      const Scalars entry = slots.shared().Load(tile.first_slot + tile.member + i * team_);
      for (size_t k = 0; k < keys_.size(); ++k) elements[i][keys_[k]] = entry[k];
      for (size_t other : others_) {
        elements[i][other] =
            read(other, emitter.indexer().Variable(entry.back().value, {0, length_ - 1}));
      }
    }
    // A result may be its operand, so the whole tile is read before any of it is written.
    if (!others_.empty()) Barrier(emitter.builder());
    for (int64_t i = 0; i < share_; ++i) {
      const Index slot = tile.member + i * team_;
      emitter.builder().BeginIf(Emit(slot) < tile.count);
      const Coordinates at = Place(tile.line, Assume(tile.start + slot, {0, length_ - 1}));
      for (size_t k = 0; k < destinations.size(); ++k) {
        emitter.Store(destinations[k], emitter.OffsetOf(destinations[k], at), elements[i][k]);
      }
      emitter.builder().EndIf();
    }
  }

  void EmitTileSort(Buffers destinations) {
    Emitter emitter(sequence_.context());
    Builder& builder = emitter.builder();
    const Tile tile = FindTile(emitter);
    const MergeSlots slots = MakeSlots(emitter);
    auto read = [&](size_t i, Index position) {
      return emitter.Read(node_.operands[i], Place(tile.line, position)).Run();
    };
    auto source = [&](Index slot) { return Confine(tile.start + slot, {0, length_ - 1}); };
    Fill(emitter, slots, tile, read, source,
         /*unrolls=*/sequence_.CodeSize(node_.operands) * share_ <= kMaxUnrolledCode);
    const Value first = Emit(tile.first_slot);
    const Value limit = first + tile.count;
    slots.SortShares(limit);
    if (team_ > 1) {
      const Value members = builder.BeginLoop({builder.Integer(kI32, 1)})[0];  // Of a sorted run.
      const Value begin = first + (Emit(tile.member) & -(members * 2)) * share_;
      slots.Merge({Min(begin, limit), Min(begin + members * share_, limit),
                   Min(begin + members * (2 * share_), limit)});
      builder.EndLoop({members * 2}, members * 2 < team_);
    }
    Drain(emitter, slots, tile, read, destinations);
    sequence_.Launch(emitter, blocks(), threads_);
  }

  // The length of the runs is an argument, so that one kernel serves every pass.
  void EmitMerge(Buffers sources, Buffers destinations, int64_t run_length) {
    Emitter emitter(sequence_.context());
    Builder& builder = emitter.builder();
    const Tile tile = FindTile(emitter);
    const MergeSlots slots = MakeSlots(emitter);
    auto read = [&](size_t i, Index position) {
      return emitter.Load(sources[i], emitter.OffsetOf(sources[i], Place(tile.line, position)));
    };
    const Value run = AsPosition(builder.Parameter({KernelArgument::Kind::kInteger, run_length}));
    const Value start = AsPosition(Emit(tile.start));
    const Value begin = start - start % (run * 2);
    const Runs runs = {begin, Min(begin + run, length_), Min(begin + run * 2, length_)};

    // Two threads find where the tile starts and ends in the left run.
    const Scalars like = {{position_type_, start}};
    const SharedScalars splits(builder, like, 2);
    builder.BeginIf(IsBelow(tile.member, 2));
    const Index side = Assume(tile.member, {0, 1});
    const Value output = start + AsPosition(Emit(side) * tile.count);
    const Value split = FindSplit(runs, output, [&](Value right, Value left) {
      return IsLess(emitter, ReadEntry(read, ClampedTo(emitter, right, length_)),
                    ReadEntry(read, ClampedTo(emitter, left, length_)));
    });
    splits.Store(side, {{position_type_, split}});
    builder.EndIf();
    Barrier(builder);

    const Value left = splits.Load(emitter.indexer().Constant(0))[0].value;
    const Value left_end = splits.Load(emitter.indexer().Constant(1))[0].value;
    const Value from_left = Min(Max(left_end - left, 0), AsPosition(tile.count));
    const Value right = runs.middle + start - left;
    auto source = [&](Index index) {
      const Value slot = AsPosition(Emit(index));
      return ClampedTo(emitter, Select(slot < from_left, left, right - from_left) + slot, length_);
    };
    Fill(emitter, slots, tile, read, source, /*unrolls=*/true);
    slots.Merge({tile.count.Like(0), ZeroExtend(from_left, kI32), tile.count});
    Drain(emitter, slots, tile, read, destinations);
    sequence_.Launch(emitter, blocks(), threads_);
  }

  Sequence& sequence_;
  const Node& node_;
  const Computation& comparator_;
  std::vector<Buffer> results_;
  int64_t dimension_;
  int64_t length_;
  Space lines_;
  ElementType position_type_;
  std::vector<size_t> keys_;    // The operands that the comparator reads,
  std::vector<size_t> others_;  // and the rest.
  int64_t share_ = 0;           // The elements of a thread,
  int64_t team_ = 0;            // the threads of a tile,
  int64_t tile_ = 0;            // and its elements.
  int64_t threads_ = 0;
};

}  // namespace

void EmitSort(Sequence& sequence, const Node& node, Buffers results) {
  SortKernels(sequence, node, results).Run();
}

}  // namespace hlo::gpu::codegen
