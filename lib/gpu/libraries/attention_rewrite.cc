// Hands attention and its gradients to cuDNN, which never stores the scores.
//
//   s = dot(q, k)                           f = fusion(q, k, v), kind=kCustom,
//   p = softmax(select(mask, s, -1e30))  =>     backend_config={"library":"cudnn-attention"}
//   o = dot(p, v)                           o = get-tuple-element(f), index=0
//
// It runs before layouts are assigned, when each array is in the order of its dimensions. The call
// reads and writes an array where it lies if strides can describe that.
#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "hlo/analysis/call_graph.h"
#include "hlo/ir/id_map.h"
#include "lib/gpu/libraries/attention_body.h"
#include "lib/gpu/libraries/attention_match.h"
#include "lib/gpu/libraries/libraries.h"

namespace hlo::gpu {
namespace {

// The axes of batch, head, position and depth.
using Roles = std::array<AxisOrder, 4>;
// Those four, from major to minor.
using RoleOrder = std::array<int64_t, 4>;

constexpr RoleOrder kHeadsFirst = {0, 1, 2, 3};
constexpr RoleOrder kPositionsFirst = {0, 2, 1, 3};

// How an array lies in memory.
struct Placement {
  RoleOrder order = kPositionsFirst;
  AxisOrder axes;
  std::vector<int64_t> sizes;  // From major to minor.
};

// The dimension among `sizes` at which runs of `width` elements begin.
std::optional<int64_t> DimensionOfRuns(IntList sizes, int64_t width) {
  for (int64_t i = sizes.size() - 1, product = 1; i >= 0; --i) {
    product *= sizes[i];
    if (product == width) return i;
  }
  return std::nullopt;
}

int64_t ElementsFrom(IntList sizes, int64_t dimension) {
  int64_t product = 1;
  for (int64_t i = dimension; i < sizes.size(); ++i) product *= sizes[i];
  return product;
}

// An array of which the call reads a slice.
struct Input {
  Instruction* array = nullptr;
  RoleOrder order;
  std::vector<SliceDimension> slice;
};

// A result of the call, and the last op that only renames or rounds it.
struct Output {
  OrderedArray last;
  Placement placement;
};

class AttentionRewrite {
 public:
  AttentionRewrite(Instruction* origin, Attention attention, std::optional<int64_t> causal_axis,
                   Rewriter& rewriter)
      : origin_(origin), found_(std::move(attention)), rewriter_(rewriter), outside_(origin) {
    ChooseRoles(causal_axis);
    call_ = {.type = found_.q.array->element_type(),
             .q = {SizesOf(q_)},
             .v = {SizesOf(v_)},
             .scale = found_.scale,
             .masked_score = found_.masked_score};
    if (found_.mask) {
      call_.mask = causal_axis ? AttentionCall::Mask::kCausal : AttentionCall::Mask::kInBias;
    }
    if (found_.bias.array || call_.mask == AttentionCall::Mask::kInBias) {
      call_.bias = {SizesOf(BiasRoles())};
    }
    if (found_.d_o.array) call_.gradients.emplace();
  }

  Refusal Check(int64_t min_products) {
    if (const Refusal refusal = CheckAttention(call_)) return refusal;
    const double products = static_cast<double>(found_.q.array->shape().element_count()) *
                            static_cast<double>(found_.axes.size(found_.key));
    if (products < static_cast<double>(min_products)) return "it is small";
    if (found_.bias.array && call_.mask == AttentionCall::Mask::kInBias) {
      return "it has both a bias and a mask that is not causal";
    }
    for (const OrderedArray& input : {found_.k, found_.v, found_.bias, found_.d_o}) {
      if (input.array && input.array->element_type() != call_.type) {
        return "its operands differ in type";
      }
    }
    for (const OrderedArray& dot : {found_.o, found_.d_q, found_.d_k, found_.d_v}) {
      if (!dot.array) continue;
      const Instruction* last = LastOf(dot).array;
      if (last->element_type() != call_.type) return "a result is wider than its operands";
      if (dot.array->has_control_edges() || last->sharding())
        return "it has control edges or shardings";
    }
    return std::nullopt;
  }

  // Returns each op that was replaced, and its replacement.
  std::vector<std::pair<Instruction*, Instruction*>> Run() {
    std::vector<Input> inputs = {InputOf(found_.q, q_), InputOf(found_.k, k_),
                                 InputOf(found_.v, v_)};
    if (call_.bias) inputs.push_back(BiasInput());
    const Output o = OutputOf(found_.o, o_);
    Instruction* forward = ForwardCall(inputs, o);
    Instruction* result = outside_.GetTupleElement(forward, 0);
    Deliver(result, o);
    if (call_.gradients) BackwardCall(inputs, result, forward);
    // Only now, since an operand of the call may itself be replaced.
    for (const auto& [old, replacement] : replacements_) {
      if (!old->is_erased()) rewriter_.TryReplace(old, replacement);
    }
    rewriter_.Count("cuDNN attention calls", call_.gradients ? 2 : 1);
    return std::move(replacements_);
  }

 private:
  // cuDNN has one axis of positions. Other axes that only q has become heads that share k and v.
  void ChooseRoles(std::optional<int64_t> causal_axis) {
    AxisOrder position;
    if (!found_.queries.empty()) {
      const auto size_of = [&](int64_t axis) { return found_.axes.size(axis); };
      position = {causal_axis.value_or(std::ranges::max(found_.queries, {}, size_of))};
    }
    AxisOrder batch = found_.batch;
    AxisOrder heads;
    if (batch.size() > 1) {
      heads = {batch.back()};
      batch.pop_back();
    }
    const AxisOrder query_heads = Joined({heads, Besides(found_.queries, position)});
    q_ = {batch, query_heads, position, {found_.depth}};
    o_ = {batch, query_heads, position, {found_.value_depth}};
    k_ = {batch, heads, {found_.key}, {found_.depth}};
    v_ = {batch, heads, {found_.key}, {found_.value_depth}};
  }

  const OrderedArray& BiasSource() const {
    return found_.bias.array ? found_.bias : found_.mask->predicate;
  }

  // cuDNN broadcasts a bias only along the whole batch, and along all heads.
  Roles BiasRoles() const {
    Roles roles = {q_[0], q_[1], q_[2], {found_.key}};
    for (const int role : {0, 1}) {
      if (Among(roles[role], BiasSource().order).empty()) roles[role].clear();
    }
    return roles;
  }

  std::vector<int64_t> SizesOf(const Roles& roles) const { return Place(roles, kHeadsFirst).sizes; }

  Placement Place(const Roles& roles, const RoleOrder& order) const {
    Placement placement{order};
    for (const int64_t role : order) {
      placement.axes.append_range(roles[role]);
      placement.sizes.push_back(found_.axes.SizeOf(roles[role]));
    }
    return placement;
  }

  // That of an array with these axes, if there is one, or else the usual.
  Placement PlaceLike(const AxisOrder& axes, const Roles& roles) const {
    constexpr RoleOrder kOrders[] = {kPositionsFirst, kHeadsFirst,  {2, 0, 1, 3},
                                     {1, 0, 2, 3},    {1, 2, 0, 3}, {2, 1, 0, 3}};
    for (const RoleOrder& order : kOrders) {
      if (Placement placement = Place(roles, order); placement.axes == axes) return placement;
    }
    return Place(roles, kPositionsFirst);
  }

  static Input Whole(Instruction* array, const RoleOrder& order) {
    Input input{array, order};
    for (const int64_t size : array->shape().dimensions()) input.slice.push_back({0, size});
    return input;
  }

  Input InputOf(const OrderedArray& value, const Roles& roles) {
    const Placement placement = PlaceLike(value.order, roles);
    if (placement.axes == value.order) {
      if (std::optional<Input> sliced = SlicedInput(*value.array, placement)) return *sliced;
    }
    return Whole(found_.axes.Arrange(outside_, value, placement.axes, placement.sizes),
                 placement.order);
  }

  // Reads past a slice along one dimension, such as one of q, k and v from a shared projection.
  std::optional<Input> SlicedInput(const Instruction& slice, const Placement& placement) {
    if (!slice.Is(Opcode::kSlice) || slice.operand(0)->shape().is_dynamic()) return std::nullopt;
    const IntList whole = slice.operand(0)->shape().dimensions();
    const IntList part = slice.shape().dimensions();
    const int64_t cut = std::ranges::mismatch(whole, part).in1 - whole.begin();
    if (cut == whole.size() || slice.attrs<SliceAttrs>().slice[cut].stride != 1 ||
        ElementsFrom(whole, cut + 1) != ElementsFrom(part, cut + 1) ||
        slice.operand(0)->element_type() != slice.element_type() ||
        slice.operand(0)->shape().element_count() > INT32_MAX) {
      return std::nullopt;
    }
    const std::optional<int64_t> dimension =
        DimensionOfRuns(placement.sizes, ElementsFrom(part, cut));
    if (!dimension) return std::nullopt;
    const int64_t stride = ElementsFrom(placement.sizes, *dimension + 1);
    const int64_t pitch = ElementsFrom(whole, cut);
    const int64_t start = slice.attrs<SliceAttrs>().slice[cut].start * ElementsFrom(whole, cut + 1);
    const int64_t unit = std::max(stride, kAlignedElements);
    if (pitch % unit != 0 || start % unit != 0) return std::nullopt;
    std::vector<int64_t> sizes = placement.sizes;
    sizes[*dimension] = pitch / stride;
    Input input = Whole(outside_.Reshape(slice.operand(0), sizes), placement.order);
    input.slice[*dimension] = {start / stride, start / stride + placement.sizes[*dimension]};
    return input;
  }

  // A mask becomes a bias of 0 and minus infinity.
  Input BiasInput() {
    const Placement placement = Place(BiasRoles(), kHeadsFirst);
    Instruction* bias =
        found_.axes.Arrange(outside_, BiasSource(), placement.axes, placement.sizes);
    if (!found_.bias.array) {
      const Shape shape = Shape::Array(call_.type, placement.sizes);
      Instruction* kept = outside_.Splat(shape, 0);
      Instruction* masked = outside_.Splat(shape, -std::numeric_limits<double>::infinity());
      if (found_.mask->is_inverted) std::swap(kept, masked);
      bias = outside_.Add(Opcode::kSelect, shape, {bias, kept, masked});
    }
    return Whole(bias, kHeadsFirst);
  }

  OrderedArray LastOf(OrderedArray value) {
    while (Instruction* user = MergeableUser(*value.array)) {
      std::optional<OrderedArray> next = found_.axes.Through(value, user);
      if (user->Is(Opcode::kConvert) && user->element_type() == call_.type &&
          value.array->element_type() == ElementType::kF32) {
        next = {user, value.order};
      }
      if (!next || user->sharding()) break;
      value = *std::move(next);
    }
    return value;
  }

  Output OutputOf(const OrderedArray& dot, const Roles& roles) {
    const OrderedArray last = dot.array ? LastOf(dot) : dot;
    return {last, PlaceLike(last.order, roles)};
  }

  void Deliver(Instruction* result, const Output& output) {
    if (!output.last.array) return;
    replacements_.emplace_back(
        output.last.array,
        found_.axes.Arrange(outside_, {result, output.placement.axes}, output.last.order,
                            output.last.array->shape().dimensions()));
  }

  static Instruction* Transposed(Builder& builder, Instruction* value, IntList permutation) {
    std::vector<int64_t> sizes;
    for (const int64_t dimension : permutation)
      sizes.push_back(value->shape().dimension(dimension));
    return builder.Add(Opcode::kTranspose, Shape::Array(value->element_type(), sizes), {value},
                       DimensionsAttrs{permutation});
  }

  static Instruction* Read(LibraryFusion& fusion, const Input& input) {
    Instruction* parameter = fusion.Take(input.array);
    parameter->set_shape(parameter->shape().WithDefaultLayout());
    const IntList order(std::span<const int64_t>(input.order));
    return Transposed(fusion.inside(),
                      fusion.inside().Infer(Opcode::kSlice, {parameter}, SliceAttrs{input.slice}),
                      {order.IndexOf(0), order.IndexOf(1), order.IndexOf(2), order.IndexOf(3)});
  }

  static Instruction* Write(LibraryFusion& fusion, Instruction* value, const Output& output) {
    return Transposed(fusion.inside(), value, std::span<const int64_t>(output.placement.order));
  }

  Instruction* ForwardCall(const std::vector<Input>& inputs, const Output& o) {
    LibraryFusion fusion(origin_);
    std::vector<Instruction*> operands;
    operands.reserve(inputs.size());
    for (const Input& input : inputs) operands.push_back(Read(fusion, input));
    AttentionCall call = call_;
    call.gradients.reset();
    const std::vector<Instruction*> results = AttentionOf(fusion.inside(), call, operands);
    return fusion.Finish(outside_, Library::kCudnnAttention,
                         fusion.inside().Tuple({Write(fusion, results[0], o), results[1]}));
  }

  // The concatenation that is all that the gradients are used for, and its dimension in the call.
  static std::optional<std::pair<Instruction*, int64_t>> Joining(
      const std::array<Output, 3>& outputs) {
    Instruction* joined = outputs[0].last.array ? MergeableUser(*outputs[0].last.array) : nullptr;
    if (!joined || !joined->Is(Opcode::kConcatenate) || joined->operand_count() != 3 ||
        joined->element_type() != joined->operand(0)->element_type() || joined->sharding() ||
        joined->shape().element_count() > INT32_MAX) {
      return std::nullopt;
    }
    const int64_t along = joined->attrs<DimensionAttrs>().dimension;
    const Placement& first = outputs[0].placement;
    const std::optional<int64_t> dimension =
        DimensionOfRuns(first.sizes, ElementsFrom(joined->operand(0)->shape().dimensions(), along));
    if (!dimension) return std::nullopt;
    for (int i = 0; const auto& [last, placement] : outputs) {
      if (last.array != joined->operand(i++) || MergeableUser(*last.array) != joined ||
          placement.axes != last.order || placement.order != first.order) {
        return std::nullopt;
      }
      std::vector<int64_t> sizes = placement.sizes;
      sizes[*dimension] = first.sizes[*dimension];
      if (sizes != first.sizes) return std::nullopt;
    }
    return std::pair(joined, *dimension);
  }

  void BackwardCall(const std::vector<Input>& inputs, Instruction* o, Instruction* forward) {
    const Input d_o = InputOf(found_.d_o, o_);
    const std::array outputs = {OutputOf(found_.d_q, q_), OutputOf(found_.d_k, k_),
                                OutputOf(found_.d_v, v_)};
    LibraryFusion fusion(origin_);
    std::vector<Instruction*> operands;
    operands.reserve(inputs.size());
    for (const Input& input : inputs) operands.push_back(Read(fusion, input));
    fusion.Take(o);
    fusion.Take(outside_.GetTupleElement(forward, 1));
    operands.push_back(Read(fusion, d_o));
    std::vector<Instruction*> results = AttentionOf(fusion.inside(), call_, operands);
    for (int i = 0; i < 3; ++i) results[i] = Write(fusion, results[i], outputs[i]);

    if (const auto joining = Joining(outputs)) {
      const auto [joined, dimension] = *joining;
      Instruction* root =
          fusion.inside().Infer(Opcode::kConcatenate, results, DimensionAttrs{dimension});
      Instruction* call = fusion.Finish(outside_, Library::kCudnnAttention, root);
      replacements_.emplace_back(joined, outside_.Reshape(call, joined->shape().dimensions()));
      return;
    }
    Instruction* call =
        fusion.Finish(outside_, Library::kCudnnAttention, fusion.inside().Tuple(results));
    for (int i = 0; i < 3; ++i) {
      if (outputs[i].last.array) Deliver(outside_.GetTupleElement(call, i), outputs[i]);
    }
  }

  Instruction* origin_;
  Attention found_;
  Rewriter& rewriter_;
  Builder outside_;
  Roles q_;
  Roles k_;
  Roles v_;
  Roles o_;
  AttentionCall call_;  // With only the sizes that CheckAttention reads.
  std::vector<std::pair<Instruction*, Instruction*>> replacements_;
};

// Whether v may be computed from its own gradient, which the backward call gives only once the
// forward call has read v. Each position is above those of the instruction's operands.
bool MayBeCircular(const Attention& attention, const InstructionMap<int64_t>& positions) {
  return attention.d_v.array && positions[attention.v.array] >= positions[attention.d_v.array];
}

void UseAttention(Computation& computation, ValueTracer& tracer, Rewriter& rewriter) {
  const std::vector<Instruction*> ops = computation.Snapshot();
  InstructionMap<int64_t> positions(computation);
  for (int64_t position = 0; const Instruction* op : ops) positions[op] = ++position;
  for (Instruction* op : ops) {
    if (op->is_erased() || !op->Is(Opcode::kExponential)) continue;
    auto attention = MatchAttention(op);
    Refusal refusal;
    if (!attention) {
      refusal = attention.error();
    } else if (MayBeCircular(*attention, positions)) {
      refusal = "its values may depend on their own gradient";
    } else {
      const std::optional<int64_t> causal_axis = CausalAxis(*attention, tracer);
      const bool has_gradients = attention->d_o.array != nullptr;
      AttentionRewrite rewrite(op, *std::move(attention), causal_axis, rewriter);
      refusal = rewrite.Check(rewriter.IntOption("min-products"));
      if (!refusal) {
        rewriter.Remark(*op, "the {}attention around '{}' goes to cuDNN{}",
                        causal_axis ? "causal " : "", op->name(),
                        has_gradients ? ", with its gradients" : "");
        for (auto [old, replacement] : rewrite.Run()) {
          // A later match looks through what only renames.
          const int64_t position = positions[old];
          for (; !replacement->Is(Opcode::kFusion); replacement = replacement->operand(0)) {
            positions[replacement] = position;
          }
          positions[replacement] = position;
        }
      }
    }
    if (refusal && !refusal->empty()) {
      rewriter.Remark(*op, "the attention around '{}' stays as it is: {}", op->name(), *refusal);
    }
  }
}

}  // namespace

absl::Status UseAttention(Module& module, Rewriter& rewriter) {
  if (rewriter.layouts_matter()) return absl::OkStatus();
  const CallGraph graph(module);
  ValueTracer tracer(module);
  for (Computation* computation : graph.buffer_computations()) {
    if (computation->MayHave(Opcode::kDot) && MayHoldCalls(*computation, graph)) {
      UseAttention(*computation, tracer, rewriter);
    }
  }
  return absl::OkStatus();
}

}  // namespace hlo::gpu
