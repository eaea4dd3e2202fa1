// Reads an attention call off its fusion. The descriptor is guessed from a few instructions, and
// then checked by building the HLO that it stands for.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "hlo/ir/id_map.h"
#include "hlo/ir/matcher.h"
#include "lib/gpu/libraries/attention_body.h"
#include "lib/gpu/libraries/libraries.h"
#include "lib/gpu/libraries/memory_order.h"

namespace hlo::gpu {
namespace {

constexpr int64_t kRank = 4;

// A value with the dimensions that the call lists, and where its elements lie.
struct View {
  Instruction* value = nullptr;
  Tensor tensor;
};

// Dimension i of `value` is dimension `places[i]` of `memory`.
std::optional<View> ViewOf(Instruction* value, Shape memory, IntList places, int64_t offset) {
  if (memory.rank() != kRank || places.back() != kRank - 1) return std::nullopt;
  const std::vector<int64_t> strides = StridesOf(memory);
  View view{value, {.sizes = value->shape().dimensions().ToVector(), .offset = offset}};
  for (const int64_t place : places) view.tensor.strides.push_back(strides[place]);
  const bool is_aligned =
      offset % kAlignedElements == 0 && strides[kRank - 2] % kAlignedElements == 0;
  return is_aligned ? std::optional(view) : std::nullopt;
}

std::optional<View> OperandView(const Instruction& parameter) {
  Instruction* slice = parameter.SoleUser();
  Instruction* transpose = slice && slice->Is(Opcode::kSlice) ? slice->SoleUser() : nullptr;
  if (!transpose || !transpose->Is(Opcode::kTranspose)) return std::nullopt;
  const std::vector<int64_t> strides = StridesOf(parameter.shape());
  int64_t offset = 0;
  for (int64_t i = 0; const SliceDimension& range : slice->attrs<SliceAttrs>().slice) {
    if (range.stride != 1) return std::nullopt;
    offset += range.start * strides[i++];
  }
  return ViewOf(transpose, parameter.shape(), transpose->attrs<DimensionsAttrs>().dimensions,
                offset);
}

std::optional<View> ResultView(const Instruction& transpose, Shape memory, int64_t offset) {
  if (!transpose.Is(Opcode::kTranspose) || transpose.shape().rank() != kRank) return std::nullopt;
  std::vector<int64_t> places;
  places.reserve(kRank);
  for (int64_t i = 0; i < kRank; ++i) {
    places.push_back(transpose.attrs<DimensionsAttrs>().dimensions.IndexOf(i));
  }
  return ViewOf(transpose.operand(0), memory, places, offset);
}

std::vector<std::optional<View>> GradientViews(const Instruction& root) {
  std::vector<std::optional<View>> views;
  for (int64_t offset = 0; const Instruction* part : root.operands()) {
    if (root.Is(Opcode::kTuple)) {
      views.push_back(ResultView(*part, part->shape(), 0));
    } else if (root.Is(Opcode::kConcatenate)) {
      const int64_t dimension = root.attrs<DimensionAttrs>().dimension;
      views.push_back(ResultView(*part, root.shape(), offset));
      offset += part->shape().dimension(dimension) * StridesOf(root.shape())[dimension];
    }
  }
  return views;
}

void GuessScalars(const Computation& body, AttentionCall& call) {
  for (Instruction* op : body.instructions()) {
    const Literal* number = nullptr;
    Instruction* condition = nullptr;
    const auto dot = m::AnyOf(m::Dot(), m::Reshape(m::Dot()));
    if (Match(op, m::Multiply(dot, m::AnySplat(&number)))) call.scale = number->GetDouble();
    if (Match(op, m::Reduce(m::Select(m::Compare(&condition), m::Any(), m::AnySplat(&number)),
                            m::Any())) &&
        IsFloat(op->element_type())) {
      call.mask = condition->operand(0)->Is(Opcode::kIota) ? AttentionCall::Mask::kCausal
                                                           : AttentionCall::Mask::kInBias;
      call.masked_score = number->GetDouble();
    }
  }
}

// Whether the tensors have the sizes that AttentionOf takes for granted.
bool HasConsistentSizes(const AttentionCall& call) {
  const std::vector<int64_t>& q = call.q.sizes;
  const std::vector<int64_t>& v = call.v.sizes;
  const std::vector<int64_t> o = {q[0], q[1], q[2], v[3]};
  if (call.bias) {
    const std::vector<int64_t>& bias = call.bias->sizes;
    if ((bias[0] != 1 && bias[0] != q[0]) || (bias[1] != 1 && bias[1] != q[1]) || bias[2] != q[2] ||
        bias[3] != v[2]) {
      return false;
    }
  }
  return call.k.sizes == std::vector{q[0], v[1], v[2], q[3]} && v[0] == q[0] && q[1] % v[1] == 0 &&
         call.o.sizes == o && (!call.gradients || call.gradients->o.sizes == o) &&
         (call.mask != AttentionCall::Mask::kCausal || q[2] == v[2]) &&
         (call.mask != AttentionCall::Mask::kInBias || call.bias);
}

// Whether `results` are what AttentionOf makes of `operands`.
bool IsBuiltAsDescribed(const AttentionCall& call, Operands operands, Operands results) {
  Module scratch;
  Builder builder(*scratch.AddComputation("expected"));
  std::vector<Instruction*> parameters;
  for (const Instruction* operand : operands) {
    const IntList sizes = operand->shape().dimensions();
    parameters.push_back(builder.Parameter(std::ssize(parameters), Shape::Array(call.type, sizes)));
  }
  const std::vector<Instruction*> expected = AttentionOf(builder, call, parameters);
  InstructionMap<const Instruction*> found(builder.computation());
  const auto pair_up = [&](const Instruction* model, const Instruction* actual) {
    const Instruction* earlier = std::exchange(found[model], actual);
    return !earlier || earlier == actual;
  };
  if (!std::ranges::equal(expected, results, pair_up)) return false;
  for (const Instruction* model = builder.computation().last(); model; model = model->previous()) {
    const Instruction* actual = found[model];
    if (!actual) continue;
    if (actual->shape() != model->shape()) return false;
    if (model->Is(Opcode::kParameter)) {
      if (actual != operands[model->parameter_number()]) return false;
    } else if (!SameOperation(*model, *actual) ||
               !std::ranges::equal(model->operands(), actual->operands(), pair_up) ||
               (model->Is(Opcode::kReduce) && CombinerOf(*actual) != CombinerOf(*model))) {
      return false;
    }
  }
  return true;
}

// Looks through the bitcasts and copies that later passes add.
const Instruction* SourceOfBytes(const Instruction* value) {
  while (value->Is(Opcode::kBitcast) ||
         (value->Is(Opcode::kCopy) && value->shape() == value->operand(0)->shape())) {
    value = value->operand(0);
  }
  return value;
}

// The forward call of the same inputs that gives o and stats, which the HLO does not read.
std::optional<AttentionCall> ForwardCallOf(const Instruction& backward, int64_t inputs) {
  const Instruction* o = SourceOfBytes(backward.operand(inputs));
  const Instruction* stats = SourceOfBytes(backward.operand(inputs + 1));
  if (!o->Is(Opcode::kGetTupleElement) || !stats->Is(Opcode::kGetTupleElement) ||
      o->operand(0) != stats->operand(0) || o->tuple_index() != 0 || stats->tuple_index() != 1 ||
      !std::ranges::equal(o->operand(0)->operands(), backward.operands().first(inputs), {},
                          SourceOfBytes, SourceOfBytes)) {
    return std::nullopt;
  }
  const std::optional<LibraryCall> forward =
      DescribeLibraryCall(*o->operand(0), /*allow_tf32=*/false);
  const auto* call = forward ? std::get_if<AttentionCall>(&forward->descriptor) : nullptr;
  return call ? std::optional(*call) : std::nullopt;
}

}  // namespace

std::optional<LibraryCall> DescribeAttention(const Instruction& fusion) {
  const Computation& body = *fusion.callee();
  const Instruction& root = *body.root();
  const int64_t count = fusion.operand_count();
  const bool is_backward = count > 4;
  const int64_t inputs = is_backward ? count - 3 : count;
  if (inputs < 3 || inputs > 4) return std::nullopt;

  // The operands but for o and stats, then the results but for stats.
  std::vector<std::optional<View>> views;
  for (int64_t i = 0; i < count; ++i) {
    if (i < inputs || i == inputs + 2) views.push_back(OperandView(*body.parameter(i)));
  }
  const int64_t first_result = std::ssize(views);
  if (is_backward) {
    views.append_range(GradientViews(root));
  } else if (root.Is(Opcode::kTuple) && root.operand_count() == 2) {
    views.push_back(ResultView(*root.operand(0), root.operand(0)->shape(), 0));
  }
  if (std::ssize(views) != first_result + (is_backward ? 3 : 1) ||
      !std::ranges::all_of(views, [](const auto& view) { return view.has_value(); })) {
    return std::nullopt;
  }

  const auto tensor = [&](int64_t i) { return views[i]->tensor; };
  AttentionCall call{.type = views[0]->value->element_type(),
                     .q = tensor(0),
                     .k = tensor(1),
                     .v = tensor(2),
                     .o = tensor(inputs)};
  if (inputs == 4) call.bias = tensor(3);
  GuessScalars(body, call);
  if (is_backward) {
    const std::optional<AttentionCall> forward = ForwardCallOf(fusion, inputs);
    if (forward) call.o = forward->o;
    if (call != forward) return std::nullopt;
    call.gradients = {tensor(inputs), tensor(inputs + 1), tensor(inputs + 2), tensor(inputs + 3)};
  }
  std::vector<Instruction*> operands, results;
  for (const std::optional<View>& view : views) {
    (std::ssize(operands) < first_result ? operands : results).push_back(view->value);
  }
  if (!is_backward) results.push_back(root.operand(1));
  if (!HasConsistentSizes(call) || CheckAttention(call) ||
      !IsBuiltAsDescribed(call, operands, results)) {
    return std::nullopt;
  }
  std::vector<int64_t> leaves = Iota(std::ssize(results)).ToVector();
  if (!root.Is(Opcode::kTuple)) std::ranges::fill(leaves, 0);
  return LibraryCall{std::move(call), Iota(count).ToVector(), std::move(leaves)};
}

}  // namespace hlo::gpu
