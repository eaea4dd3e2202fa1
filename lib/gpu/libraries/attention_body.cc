#include "lib/gpu/libraries/attention_body.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "lib/transforms/expand/value.h"

namespace hlo::gpu {
namespace {

using expand::Value;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr ElementType kF32 = ElementType::kF32;
constexpr int64_t kHead = 1;
constexpr int64_t kRow = 2;
constexpr int64_t kColumn = 3;

// Sums over one dimension of each. The heads of `a` that share one of the result become rows.
Value Dot(Value a, int64_t a_dimension, Value b, int64_t b_dimension, int64_t heads,
          IntList sizes) {
  const auto grouped = [&](Value x) {
    return Reshape(x, {x.size(0), heads, x.size(kHead) / heads * x.size(kRow), x.size(kColumn)});
  };
  a = grouped(a);
  b = grouped(b);
  const Shape shape = Shape::Array(kF32, {a.size(0), heads, a.size(kRow + kColumn - a_dimension),
                                          b.size(kRow + kColumn - b_dimension)});
  return Reshape(expand::Make(Opcode::kDot, shape, {a, b},
                              DotAttrs{.lhs_batch_dims = {0, 1},
                                       .lhs_contracting_dims = {a_dimension},
                                       .rhs_batch_dims = {0, 1},
                                       .rhs_contracting_dims = {b_dimension}}),
                 sizes);
}

Value AlongRows(Value x, Value like) { return Broadcast(x, like.sizes(), {0, 1, 2}); }

Value BroadcastBias(Value bias, IntList sizes) {
  std::vector<int64_t> dimensions, kept;
  for (int64_t i = 0; i < bias.rank(); ++i) {
    if (bias.size(i) == 1) continue;
    dimensions.push_back(i);
    kept.push_back(bias.size(i));
  }
  return Broadcast(Reshape(Convert(bias, kF32), kept), sizes, dimensions);
}

}  // namespace

std::vector<Instruction*> AttentionOf(Builder& builder, const AttentionCall& call,
                                      Operands operands) {
  const std::vector<Value> inputs = expand::ValuesOf(builder, operands);
  const Value q = inputs[0];
  const Value k = inputs[1];
  const Value v = inputs[2];
  const int64_t heads = k.size(kHead);
  const IntList sizes = {q.size(0), q.size(kHead), q.size(kRow), k.size(kRow)};

  Value scores = Dot(q, kColumn, k, kColumn, heads, sizes) * call.scale;
  Value is_kept;
  if (call.bias) {
    const Value bias = BroadcastBias(inputs[3], sizes);
    scores = scores + bias;
    if (call.mask == AttentionCall::Mask::kInBias)
      is_kept = Compare(Direction::kNe, bias, -kInfinity);
  }
  if (call.mask == AttentionCall::Mask::kCausal) {
    is_kept = expand::IotaOf(builder, ElementType::kS32, sizes, kRow) >=
              expand::IotaOf(builder, ElementType::kS32, sizes, kColumn);
  }
  if (is_kept) scores = Select(is_kept, scores, call.masked_score);
  const Value largest = Reduce(Opcode::kMaximum, scores, {kColumn});
  const Value powers = Unary(Opcode::kExponential, scores - AlongRows(largest, scores));
  const Value sum = Reduce(Opcode::kAdd, powers, {kColumn});
  const Value weights = powers / AlongRows(sum, powers);
  const auto rounded = [&](Value x) { return Convert(x, call.type); };

  if (!call.gradients) {
    const Value o = Dot(rounded(weights), kColumn, v, kRow, heads,
                        {q.size(0), q.size(kHead), q.size(kRow), v.size(kColumn)});
    const Value logarithm = largest + Unary(Opcode::kLog, sum);
    const Value magnitude = Unary(Opcode::kAbs, logarithm);
    const Value stats =
        Select((magnitude > 0) & (magnitude < AttentionCall::kStatsLimit), logarithm, kInfinity);
    return {rounded(o).get(), stats.get()};
  }
  const Value d_o = inputs.back();
  const Value d_weights = Dot(d_o, kColumn, v, kColumn, heads, sizes);
  const Value mean = Reduce(Opcode::kAdd, d_weights * weights, {kColumn});
  Value d_scores = weights * (d_weights - AlongRows(mean, weights));
  if (is_kept) d_scores = Select(is_kept, d_scores, 0);
  d_scores = rounded(d_scores * call.scale);
  return {rounded(Dot(d_scores, kColumn, k, kRow, heads, q.sizes())).get(),
          rounded(Dot(d_scores, kRow, q, kRow, heads, k.sizes())).get(),
          rounded(Dot(rounded(weights), kRow, d_o, kRow, heads, v.sizes())).get()};
}

std::optional<std::string_view> CheckAttention(const AttentionCall& call) {
  constexpr int64_t kMaxDepth = 128;
  constexpr int64_t kMaxHeads = 65535;  // They are a dimension of a grid, as the batch is.
  constexpr int64_t kLeastBackwardPositions = 64;
  const std::vector<int64_t>& q = call.q.sizes;
  const std::vector<int64_t>& v = call.v.sizes;
  if (call.type != ElementType::kF16 && call.type != ElementType::kBF16) {
    return "cuDNN's attention takes f16 or bf16";
  }
  if (q[kColumn] % 8 != 0 || v[kColumn] % 8 != 0 || std::max(q[kColumn], v[kColumn]) > kMaxDepth) {
    return "the depth of a head must be a multiple of 8, up to 128";
  }
  const int64_t elements = q[0] * q[kHead] * std::max(q[kRow], v[kRow]);
  if (std::max(q[0], q[kHead]) > kMaxHeads || elements > INT32_MAX / kMaxDepth ||
      (call.bias && std::ranges::fold_left(call.bias->sizes, 1.0, std::multiplies()) > INT32_MAX)) {
    return "an array is past the library's limit";
  }
  if (!std::isnormal(static_cast<float>(call.scale)) || call.scale < 0) {
    return "its scale is not a positive number";
  }
  // Then no masked score has any weight in a row that cuDNN is trusted with.
  if (call.mask != AttentionCall::Mask::kNone &&
      !(call.masked_score < -1.1 * AttentionCall::kStatsLimit)) {
    return "its masked scores are not low enough to have no weight";
  }
  if (call.bias && v[kRow] % 8 != 0) return "with a bias or a mask, keys must come in eights";
  if (call.gradients &&
      (q[kColumn] != v[kColumn] || std::min(q[kRow], v[kRow]) < kLeastBackwardPositions)) {
    return "its gradients need one depth, and 64 queries and keys";
  }
  return std::nullopt;
}

}  // namespace hlo::gpu
