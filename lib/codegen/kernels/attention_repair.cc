// Follows a call of cuDNN's attention, and recomputes the rows in which it may differ from HLO.
//
// cuDNN gives a masked score no weight, where HLO gives it a number, and it skips the keys that a
// causal mask hides, where HLO multiplies their values by zero. That matters only if a whole row is
// masked or something is not finite, and both show in a few of its results:
//
//   - A row whose scores are not all ordinary has stats that are not.
//   - The last row of o has met every value. The last row of dq has met every key, and the first
//     rows of dk and dv every query and every row of do.
//
// So a block reads those for one head, and nearly always ends there. Otherwise each of its warps
// takes a row at a time, with the depth spread over its lanes. That is slow, but needs no memory.
// The forward kernel makes the stats of such rows infinite. cuDNN then leaves them out of the
// gradients, and the backward kernel adds them.
#include "lib/codegen/kernels/attention_repair.h"

#include <cstdint>
#include <limits>
#include <vector>

#include "hlo/analysis/kernel_cost.h"
#include "lib/codegen/ssa/arithmetic.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {
namespace {

constexpr int64_t kThreads = 512;
constexpr int64_t kWarps = kThreads / kWarpSize;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// One row of the heads that a block has: an index of batch, head and position.
struct Row {
  Index batch;
  Index head;
  Index position;
};

struct Matrix {
  Value base;
  Tensor tensor;
};

// What a row of the softmax needs besides its scores.
struct Softmax {
  Value largest;
  Value sum;
  Value mean;  // Of the gradient of the weights, under the weights.
};

struct Score {
  Value value;
  Value is_kept;
};

class RepairKernel {
 public:
  RepairKernel(Sequence& sequence, const AttentionCall& call, const std::vector<int64_t>& results)
      : sequence_(sequence),
        call_(call),
        results_(results),
        emitter_(sequence.context()),
        builder_(emitter_.builder()),
        group_(call.q.sizes[1] / call.k.sizes[1]),
        queries_(call.q.sizes[2]),
        keys_(call.k.sizes[2]),
        thread_(ThreadIndex(emitter_, kThreads)),
        q_(Operand(0, call.q)),
        k_(Operand(1, call.k)),
        v_(Operand(2, call.v)) {}

  void Forward() {
    heads_ = 1;
    const Matrix o = Result(0, call_.o);
    stats_ = builder_.Parameter({KernelArgument::Kind::kResult, 0, results_[1]});
    const Value needs_all = BeginIfNeeded(call_.mask == AttentionCall::Mask::kCausal
                                              ? IsNotFinite(o, QueryRow(Constant(queries_ - 1)))
                                              : builder_.Bool(false));
    ForEachRow(queries_, [&](Index i) {
      const Row row = QueryRow(i);
      const Value is_odd = IsOdd(row);
      builder_.BeginIf(is_odd | needs_all);
      RepairOutput(row, o);
      builder_.BeginIf(is_odd & IsBelow(Lane(), 1));
      Store(StatsAddress(stats_, row), Number(kInfinity));
      builder_.EndIf();
      builder_.EndIf();
    });
    builder_.EndIf();
    Launch();
  }

  void Backward() {
    heads_ = group_;
    const int64_t inputs = call_.bias ? 4 : 3;
    stats_ = builder_.Parameter({KernelArgument::Kind::kOperand, inputs + 1});
    d_o_ = Operand(inputs + 2, call_.gradients->o);
    const Matrix d_q = Result(0, call_.gradients->q);
    const Matrix d_k = Result(1, call_.gradients->k);
    const Matrix d_v = Result(2, call_.gradients->v);
    for (Value* part : {&saved_.largest, &saved_.sum, &saved_.mean}) {
      *part = builder_.Parameter(
          sequence_.AddScratch(ElementType::kF32, Blocks() * heads_ * queries_).argument);
    }
    // All heads meet the same keys, so the last row of one will do.
    const Index last = Constant(queries_ - 1);
    const Value needs_all =
        BeginIfNeeded(IsNotFinite(d_q, QueryRow(last)) | IsNotFinite(d_k, KeyRow(Constant(0))) |
                      IsNotFinite(d_v, KeyRow(Constant(0))));
    ForEachRow(heads_ * queries_, [&](Index i) {
      builder_.BeginIf(IsOdd(QueryRow(i)) | needs_all);
      RepairQueryGradient(QueryRow(i), d_q);
      builder_.EndIf();
    });
    Barrier(builder_);
    ForEachRow(keys_, [&](Index j) { RepairKeyGradients(j, needs_all, d_k, d_v); });
    builder_.EndIf();
    Launch();
  }

 private:
  void Launch() {
    sequence_.Launch(emitter_, Blocks(), kThreads);
    // As a rule it reads the stats, and little else.
    const double rows = static_cast<double>(call_.q.sizes[0] * call_.q.sizes[1] * queries_);
    sequence_.SetSeconds(
        DeviceModel().Seconds(4 * rows, 0, static_cast<double>(Blocks() * kThreads)));
  }

  Index Constant(int64_t number) { return emitter_.indexer().Constant(number); }
  Value Number(double number) { return builder_.Float(kF32, number); }
  Index Lane() const { return thread_ % kWarpSize; }
  int64_t Blocks() const { return call_.q.sizes[0] * call_.q.sizes[1] / heads_; }

  Matrix Operand(int64_t index, const Tensor& tensor) {
    return {builder_.Parameter({KernelArgument::Kind::kOperand, index}), tensor};
  }
  Matrix Result(int64_t index, const Tensor& tensor) {
    return {builder_.Parameter({KernelArgument::Kind::kResult, 0, results_[index]}), tensor};
  }

  // Counts through the positions of each of the block's heads.
  Row QueryRow(Index i) {
    const Index head = BlockIndex(emitter_, Blocks()) * heads_ + i / queries_;
    return {head / call_.q.sizes[1], head % call_.q.sizes[1], i % queries_};
  }
  Row KeyRow(Index j) {
    const Row first = QueryRow(Constant(0));
    return {first.batch, first.head / group_, j};
  }

  Value AddressOf(const Matrix& matrix, const Row& row, Index column) const {
    const Tensor& tensor = matrix.tensor;
    Index offset = column + tensor.offset;
    for (int i = 0; const Index index : {row.batch, row.head, row.position}) {
      if (tensor.sizes[i] > 1) offset = offset + index * tensor.strides[i];
      ++i;
    }
    return Address(matrix.base, MemoryType(call_.type), offset);
  }

  Value StatsAddress(Value base, const Row& row) const {
    return Address(base, kF32, (row.batch * call_.q.sizes[1] + row.head) * queries_ + row.position);
  }

  Value LoadElement(const Matrix& matrix, const Row& row, Index column) const {
    const Values bits = {Load(AddressOf(matrix, row, column), MemoryType(call_.type))};
    return Widen(FromMemory(call_.type, bits));
  }

  // The lane's part of a row, with zeros past its end.
  Values LoadRow(const Matrix& matrix, const Row& row) {
    const int64_t depth = matrix.tensor.sizes[3];
    Values part;
    for (int64_t first = 0; first < depth; first += kWarpSize) {
      const Index column = Lane() + first;
      part.push_back(Select(IsBelow(column, depth),
                            LoadElement(matrix, row, Confine(column, {0, depth - 1})), Number(0)));
    }
    return part;
  }

  void StoreRow(const Matrix& matrix, const Row& row, const Values& part) {
    const int64_t depth = matrix.tensor.sizes[3];
    for (Index column = Lane(); const Value value : part) {
      builder_.BeginIf(IsBelow(column, depth));
      Store(AddressOf(matrix, row, column), ToMemory(Round(value, call_.type))[0]);
      builder_.EndIf();
      column = column + kWarpSize;
    }
  }

  Values Zeros(const Matrix& like) {
    return Values(CeilDivide(like.tensor.sizes[3], kWarpSize), Number(0));
  }

  Value Dot(const Values& a, const Values& b) {
    Value sum = Number(0);
    for (size_t i = 0; i < a.size(); ++i) sum = sum + a[i] * b[i];
    for (int64_t mask = 1; mask < kWarpSize; mask *= 2) sum = sum + ShuffleXor(sum, mask);
    return sum;
  }

  static Values AddMultiple(Values sums, Value factor, const Values& part) {
    for (size_t i = 0; i < sums.size(); ++i) sums[i] = sums[i] + factor * part[i];
    return sums;
  }

  // Opens a branch that the whole block takes if any thread has a symptom or finds an odd row.
  // Returns whether any has a symptom.
  Value BeginIfNeeded(Value has_symptom) {
    const auto any_in = [](Value flags, int64_t lanes) {
      for (int64_t mask = 1; mask < lanes; mask *= 2) flags = flags | ShuffleXor(flags, mask);
      return flags;
    };
    Value flags = ZeroExtend(has_symptom, kI32) << 1 | ZeroExtend(HasOddRow(), kI32);
    const Scalars of_warp = {{ElementType::kS32, any_in(flags, kWarpSize)}};
    const SharedScalars shared(builder_, of_warp, kWarps);
    builder_.BeginIf(IsBelow(Lane(), 1));
    shared.Store(thread_ / kWarpSize, of_warp);
    builder_.EndIf();
    Barrier(builder_);
    flags = any_in(shared.Load(thread_ % kWarps)[0].value, kWarps);
    builder_.BeginIf(flags > 0);
    return flags > 1;
  }

  Value IsNotFinite(const Matrix& matrix, const Row& row) {
    Value is_finite = builder_.Bool(true);
    for (const Value value : LoadRow(matrix, row)) is_finite = is_finite & (Abs(value) < kInfinity);
    return ~is_finite;
  }

  Value IsOdd(const Row& row) {
    const Value magnitude = Abs(Load(StatsAddress(stats_, row), kF32));
    return ~((magnitude > 0.0) & (magnitude < AttentionCall::kStatsLimit));
  }

  Value HasOddRow() {
    const int64_t rows = heads_ * queries_;
    CountedLoop loop(Constant(0), rows, kThreads, {builder_.Bool(false)});
    const Row row = QueryRow(Confine(loop.counter() + thread_, {0, rows - 1}));
    return loop.End({loop.state()[0] | IsOdd(row)}, Unrolling::kAllowed)[0];
  }

  void ForEachRow(int64_t count, absl::FunctionRef<void(Index)> emit) {
    const Index warp = thread_ / kWarpSize;
    builder_.BeginIf(IsBelow(warp, count));
    CountedLoop loop(Assume(warp, {0, count - 1}), count, kWarps);
    emit(loop.counter());
    loop.End();
    builder_.EndIf();
  }

  // A masked score costs little, which keeps rows of padding quick.
  Score ScoreOf(const Row& row, Index j) {
    Value bias = Number(0);
    if (call_.bias) bias = LoadElement(Operand(3, *call_.bias), row, j);
    Value is_kept = builder_.Bool(true);
    if (call_.mask == AttentionCall::Mask::kCausal)
      is_kept = IsWithin(row.position - j, {0, keys_});
    if (call_.mask == AttentionCall::Mask::kInBias) is_kept = NotEqual(bias, -kInfinity);
    builder_.BeginIf(is_kept);
    const Value score = Dot(LoadRow(q_, row), LoadRow(k_, KeyRow(j))) * call_.scale + bias;
    return {builder_.EndIf({score}, {Number(call_.masked_score)})[0], is_kept};
  }

  Value LargestScore(const Row& row) {
    CountedLoop j(Constant(0), keys_, 1, {Number(-kInfinity)});
    return j.End({Max(j.state()[0], ScoreOf(row, j.counter()).value)})[0];
  }

  static Value Power(const Score& score, Value largest) {
    return Math("exp", {score.value - largest});
  }

  void RepairOutput(const Row& row, const Matrix& o) {
    const Value largest = LargestScore(row);
    Values state = Zeros(o);
    state.push_back(Number(0));  // The sum of the powers is that of a column of ones.
    CountedLoop j(Constant(0), keys_, 1, state);
    Values values = LoadRow(v_, KeyRow(j.counter()));
    values.push_back(Number(1));
    state = j.End(AddMultiple(j.state(), Power(ScoreOf(row, j.counter()), largest), values));
    const Value sum = state.back();
    state.pop_back();
    for (Value& value : state) value = value / sum;
    StoreRow(o, row, state);
  }

  Value WeightGradient(const Row& row, Index j) {
    return Dot(LoadRow(d_o_, row), LoadRow(v_, KeyRow(j)));
  }

  Value ScoreGradient(const Row& row, Index j, const Score& score, const Softmax& softmax) {
    builder_.BeginIf(score.is_kept);
    const Value gradient = Power(score, softmax.largest) / softmax.sum *
                           (WeightGradient(row, j) - softmax.mean) * call_.scale;
    return builder_.EndIf({gradient}, {Number(0)})[0];
  }

  void RepairQueryGradient(const Row& row, const Matrix& d_q) {
    Softmax softmax{LargestScore(row)};
    CountedLoop first(Constant(0), keys_, 1, {Number(0), Number(0)});
    const Value power = Power(ScoreOf(row, first.counter()), softmax.largest);
    const Values sums = first.End(
        AddMultiple(first.state(), power, {Number(1), WeightGradient(row, first.counter())}));
    softmax.sum = sums[0];
    softmax.mean = sums[1] / sums[0];

    CountedLoop j(Constant(0), keys_, 1, Zeros(d_q));
    const Value gradient = ScoreGradient(row, j.counter(), ScoreOf(row, j.counter()), softmax);
    StoreRow(d_q, row, j.End(AddMultiple(j.state(), gradient, LoadRow(k_, KeyRow(j.counter())))));
    builder_.BeginIf(IsBelow(Lane(), 1));
    Store(StatsAddress(saved_.largest, row), softmax.largest);
    Store(StatsAddress(saved_.sum, row), softmax.sum);
    Store(StatsAddress(saved_.mean, row), softmax.mean);
    builder_.EndIf();
  }

  // The gradients of the key and of the value have one depth, and go through the loop as one row.
  void RepairKeyGradients(Index j, Value needs_all, const Matrix& d_k, const Matrix& d_v) {
    const auto both = [](Values first, const Values& second) {
      first.append_range(second);
      return first;
    };
    const int64_t width = std::ssize(Zeros(d_k));
    const auto half = [&](const Values& values, int64_t which) {
      return Values(values.begin() + which * width, values.begin() + (which + 1) * width);
    };
    Values sums = both(LoadRow(d_k, KeyRow(j)), LoadRow(d_v, KeyRow(j)));
    for (Value& sum : sums) sum = Select(needs_all, Number(0), sum);
    CountedLoop i(Constant(0), heads_ * queries_, 1, sums);
    const Row row = QueryRow(i.counter());
    builder_.BeginIf(IsOdd(row) | needs_all);
    const auto saved = [&](Value base) { return Load(StatsAddress(base, row), kF32); };
    const Softmax softmax{saved(saved_.largest), saved(saved_.sum), saved(saved_.mean)};
    const Score score = ScoreOf(row, j);
    const Values keys =
        AddMultiple(half(i.state(), 0), ScoreGradient(row, j, score, softmax), LoadRow(q_, row));
    const Values values = AddMultiple(
        half(i.state(), 1), Power(score, softmax.largest) / softmax.sum, LoadRow(d_o_, row));
    sums = i.End(builder_.EndIf(both(keys, values), i.state()));
    StoreRow(d_k, KeyRow(j), half(sums, 0));
    StoreRow(d_v, KeyRow(j), half(sums, 1));
  }

  Sequence& sequence_;
  const AttentionCall& call_;
  const std::vector<int64_t>& results_;
  Emitter emitter_;
  Builder& builder_;
  int64_t group_;  // The heads of q that share one of k and v.
  int64_t queries_;
  int64_t keys_;
  int64_t heads_ = 1;  // Of q, in each block.
  Index thread_;
  Matrix q_;
  Matrix k_;
  Matrix v_;
  Matrix d_o_;
  Value stats_;
  Softmax saved_;  // The addresses of an array for each.
};

}  // namespace

void EmitAttentionRepair(Sequence& sequence, const AttentionCall& call,
                         const std::vector<int64_t>& results) {
  RepairKernel kernel(sequence, call, results);
  call.gradients ? kernel.Backward() : kernel.Forward();
}

}  // namespace hlo::gpu::codegen
