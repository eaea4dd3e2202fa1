// Holds each array of dynamic size at its bounds, with its actual sizes beside it as scalars.
//
//   x = f32[<=8] parameter(0)        (data, n) = custom-call(x), custom_call_target="PadToStatic"
//   y = f32[<=8] negate(x)      =>   y = f32[8] negate(data)
//   s = f32[] reduce(y, zero)        s = f32[] reduce(select(iota < n, y, -0), zero)
//
// Sizes follow the data, whatever the written shapes mark. Dynamic shapes stay only where values
// meet the outside: at the entry's parameters and result, custom calls, transfers and collectives.
#include <algorithm>
#include <optional>

#include "hlo/ir/clone.h"
#include "hlo/ir/verifier.h"
#include "lib/transforms/expand/dynamic/extent.h"
#include "lib/transforms/expand/dynamic/padded.h"
#include "lib/transforms/expand/expander.h"
#include "lib/transforms/loops/tuples.h"

namespace hlo {
namespace expand {
namespace {

using enum Opcode;

// The dimensions whose sizes pass into and out of a computation, as marks on shapes.
struct Signature {
  std::vector<Shape> parameters;
  Shape result;

  bool is_dynamic() const {
    return result.is_dynamic() || std::ranges::any_of(parameters, &Shape::is_dynamic);
  }
};

struct Refusal {
  const Instruction* op;
  std::string_view reason;
};

bool HandlesSizes(const Instruction& op) {
  return op.Is(kGetDimensionSize, kSetDimensionSize, kDynamicReshape);
}

bool FacesOutside(const Instruction& op) {
  return op.Is(kCustomCall, kInfeed, kOutfeed, kHostCompute, kTrace, kAsyncUpdate) ||
         op.HasTrait(hlo::kAsyncStart | hlo::kAsyncDone) ||
         (op.HasTrait(kCollective) && !op.Is(kAllReduce));
}

// Passes its operands on, one or as a tuple.
bool Forwards(const Instruction& op) {
  return op.Is(kTuple, kGetTupleElement, kCopy, kOptBarrier, kDomain, kAddDependency, kAllReduce,
               kAfterAll);
}

bool CanCount(Shape shape) {
  constexpr int64_t kLimit = std::numeric_limits<int32_t>::max() / 2;
  return !shape.has_buffer() && std::ranges::all_of(shape.elements(), CanCount) &&
         std::ranges::all_of(shape.dimensions(), [](int64_t size) { return size <= kLimit; });
}

// One pass over a module. If a signature turns out to lack a mark, it is widened and the result is
// void.
class Padder {
 public:
  Padder(Module& module, std::vector<Signature>& signatures)
      : module_(module), signatures_(module) {
    for (size_t i = 0; const Computation* computation : module.Computations())
      signatures_[computation] = &signatures[i++];
  }

  void Run() {
    for (Computation* computation : module_.CalleesFirst()) {
      states_ = InstructionMap<State>(*computation);
      for (Instruction* op : computation->Snapshot()) {
        Visit(op);
        if (refusal_) return;
      }
      Finish(*computation);
    }
  }

  bool widened() const { return widened_; }
  const std::optional<Refusal>& refusal() const { return refusal_; }

 private:
  // An instruction whose shape is still dynamic is outside; any other is padded, and has an extent.
  struct State {
    Extent extent;
    Instruction* other_form = nullptr;
  };

  Sized Inside(Builder& builder, Instruction* value) {
    if (value->shape().is_dynamic()) {
      if (!states_[value].other_form) {
        const Sized padded = PadToStatic({builder, value});
        states_[padded.value.get()].extent = padded.extent;
        states_[value].other_form = padded.value.get();
      }
      value = states_[value].other_form;
    }
    return {{builder, value}, states_[value].extent};
  }

  void Widen(Shape& signature, const auto& marks) {
    const Shape wider = WithMarks(signature, marks);
    widened_ |= std::exchange(signature, wider) != wider;
  }

  void Unify(std::span<Shape* const> signatures) {
    for (const Shape* signature : signatures) Widen(*signatures[0], *signature);
    for (Shape* signature : signatures) Widen(*signature, *signatures[0]);
  }

  bool IsDynamic(const Instruction* value) const {
    return value->shape().is_dynamic() || states_[value].extent;
  }

  void Visit(Instruction* op) {
    const bool calls_dynamic = std::ranges::any_of(op->callees(), [&](const Computation* callee) {
      return signatures_[callee]->is_dynamic();
    });
    const bool reads_dynamic = std::ranges::any_of(
        op->operands(), [&](const Instruction* operand) { return IsDynamic(operand); });
    if (op->Is(kParameter)) return VisitParameter(op);
    if (!calls_dynamic && !reads_dynamic && !op->shape().is_dynamic() && !HandlesSizes(*op)) return;
    if (op->Is(kCall, kWhile, kConditional, kFusion)) return VisitCall(op);
    if (calls_dynamic) return Refuse(*op, "its computation takes or returns a dynamic shape");
    if (FacesOutside(*op)) return VisitOutside(op);
    if (Forwards(*op)) return VisitForward(op);
    if (!reads_dynamic && !HandlesSizes(*op)) return op->set_shape(AtBounds(op->shape()));
    VisitArrayOp(op);
  }

  void VisitParameter(Instruction* op) {
    if (op->parent()->is_entry()) return;
    Receive(op, signatures_[op->parent()]->parameters[op->parameter_number()]);
  }

  // Makes a parameter or a call give the packed form of its value, and its users read the value.
  void Receive(Instruction* op, Shape signature) {
    if (!signature.is_dynamic()) {
      if (op->shape().is_dynamic()) op->set_shape(signature);
      return;
    }
    op->set_shape(PackedShape(signature));
    op->set_annotations({.frontend_attributes = op->annotations().frontend_attributes,
                         .backend_config = op->annotations().backend_config});
    Builder builder = BuilderAfter(op);
    const Value value = Element({builder, op}, 0);
    op->ReplaceUsesWith(value.get());
    states_[value.get()].extent = UnpackSizes({builder, op}, signature);
  }

  void VisitCall(Instruction* op) {
    Builder builder(op);
    // The sizes that would go in and out of a fusion do not suit a kernel.
    if (op->Is(kFusion)) {
      Instruction* call =
          builder.Named(op->name()).Add(kCall, op->shape(), op->operands(), {}, op->callees());
      Replace(op, call);
      return VisitCall(call);
    }
    Signature& first = *signatures_[op->callee()];
    std::vector<Shape*> results = {&first.result};
    if (op->Is(kWhile)) {
      results.insert(results.end(), {first.parameters.data(),
                                     signatures_[op->while_condition()]->parameters.data()});
    } else {
      for (const Computation* callee : op->callees())
        results.push_back(&signatures_[callee]->result);
    }
    Unify(results);
    for (int64_t i = op->Is(kConditional) ? 1 : 0; i < op->operand_count(); ++i) {
      Shape& parameter = op->Is(kConditional) ? signatures_[op->callee(i - 1)]->parameters[0]
                                              : first.parameters[i];
      const Sized argument = Inside(builder, op->operand(i));
      Widen(parameter, argument.extent);
      op->SetOperand(i, Pack(argument, parameter).get());
    }
    Receive(op, first.result);
  }

  void VisitOutside(Instruction* op) {
    Builder builder(op);
    for (int64_t i = 0; i < op->operand_count(); ++i) {
      Instruction* operand = op->operand(i);
      const Extent extent = states_[operand].extent;
      if (!extent) continue;
      op->SetOperand(
          i,
          SliceToDynamic({{builder, operand}, extent}, WithMarks(operand->shape(), extent)).get());
    }
  }

  void VisitForward(Instruction* op) {
    // Picking values apart and grouping them is no reason to pad them.
    const auto is_padded = [&](const Instruction* operand) {
      return states_[operand].extent != nullptr;
    };
    Builder builder(op);
    if (op->Is(kTuple, kGetTupleElement) && std::ranges::none_of(op->operands(), is_padded)) {
      const Shape actual = *InferShape(*op);
      if (!EqualIgnoringLayout(actual, op->shape())) op->set_shape(actual);
      return;
    }
    std::vector<Extent> extents;
    for (int64_t i = 0; i < op->operand_count(); ++i) {
      const Sized operand = Inside(builder, op->operand(i));
      op->SetOperand(i, operand.value.get());
      extents.push_back(operand.extent);
    }
    op->set_shape(AtBounds(op->shape()));
    if (op->Is(kGetTupleElement)) {
      states_[op].extent = ElementOf(extents[0], op->tuple_index());
    } else if (op->Is(kTuple) || (op->Is(kAllReduce) && op->shape().is_tuple())) {
      states_[op].extent = TupleExtent(std::move(extents));
    } else if (!op->Is(kAfterAll)) {
      states_[op].extent = extents[0];
    }
  }

  void VisitArrayOp(Instruction* op) {
    if (const std::string_view why = ObstacleInShapes(*op, Shapes::kBounded); !why.empty())
      return Refuse(*op, why);
    const auto fits = [](const Instruction* value) {
      return value->shape().is_array() && CanCount(value->shape());
    };
    if (!CanCount(op->shape()) || !std::ranges::all_of(op->operands(), fits)) {
      return Refuse(*op, "its operands are not arrays whose sizes fit well in s32");
    }
    Builder builder(op);
    std::vector<Padded> operands;
    for (Instruction* operand : op->operands()) {
      const auto [value, extent] = Inside(builder, operand);
      operands.push_back(
          {value, extent ? ValuesOf(builder, extent->sizes) : std::vector<Value>(value.rank())});
    }
    const PadResult result = PadArrayOp(*op, operands);
    if (!result) return Refuse(*op, result.error());
    const Shape shape = result->data.shape();
    const Extent extent = ArrayExtent(InstructionsOf(result->sizes));
    states_[result->data.get()].extent =
        shape.is_tuple() ? TupleExtent(std::vector<Extent>(shape.tuple_size(), extent)) : extent;
    Replace(op, result->data.get());
  }

  // The size that get-dimension-size reads is older than the op, and must not gain its edges.
  static void Replace(Instruction* op, Instruction* value) {
    if (op->has_control_edges()) {
      if (op->Is(kGetDimensionSize)) value = Builder(op).Infer(kCopy, {value});
      CopyControlEdges(*op, *value);
    }
    op->ReplaceUsesWith(value);
    op->parent()->Erase(op);
    for (Computation* callee : op->callees()) op->module().EraseIfUnused(callee);
  }

  void Finish(Computation& computation) {
    Instruction* root = computation.root();
    Builder builder(computation);
    builder.Inherit(*root);
    Shape& result = signatures_[&computation]->result;
    if (computation.is_entry() && !states_[root].extent &&
        EqualIgnoringLayout(root->shape(), result))
      return;
    const Sized sized = Inside(builder, root);
    if (computation.is_entry()) return computation.set_root(SliceToDynamic(sized, result).get());
    Widen(result, sized.extent);
    computation.set_root(Pack(sized, result).get());
  }

  void Refuse(const Instruction& op, std::string_view reason) { refusal_ = {&op, reason}; }

  Module& module_;
  ComputationMap<Signature*> signatures_;
  InstructionMap<State> states_;
  bool widened_ = false;
  std::optional<Refusal> refusal_;
};

std::vector<Signature> WrittenSignatures(const Module& module) {
  std::vector<Signature> signatures;
  for (const Computation* computation : module.Computations()) {
    Signature& signature =
        signatures.emplace_back(Signature{.result = computation->root()->shape()});
    for (const Instruction* parameter : computation->parameters())
      signature.parameters.push_back(parameter->shape());
  }
  return signatures;
}

bool HasNoBounds(Shape shape) {
  return shape.is_unbounded() || (shape.is_dynamic() && shape.has_buffer());
}

// The first instruction that the pass has to do with, or rather one that it can do nothing with.
const Instruction* FindDynamic(const Module& module) {
  const Instruction* first = nullptr;
  for (const Computation* computation : module.Computations()) {
    for (const Instruction* op : computation->instructions()) {
      if (HasNoBounds(op->shape())) return op;
      if (!first && (op->shape().is_dynamic() || HandlesSizes(*op))) first = op;
    }
  }
  return first;
}

// Tries on copies of the module until the signatures hold, so that a refusal leaves it untouched.
bool Rehearse(const Module& module, std::vector<Signature>& signatures, const Instruction& first,
              Rewriter& rewriter) {
  // Each round carries a mark that the text lacks through one more level of calls.
  constexpr int kMaxRounds = 64;
  for (int round = 0; round < kMaxRounds; ++round) {
    const std::unique_ptr<Module> copy = CloneModule(module);
    Padder padder(*copy, signatures);
    padder.Run();
    if (const std::optional<Refusal>& refusal = padder.refusal()) {
      rewriter.Remark(*refusal->op, "nothing is padded because of '{}': {}", refusal->op->name(),
                      refusal->reason);
      return false;
    }
    if (!padder.widened()) return true;
  }
  rewriter.Remark(
      first, "nothing is padded: sizes pass through too many calls whose shapes do not mark them");
  return false;
}

}  // namespace
}  // namespace expand

absl::Status PadDynamicDimensions(Module& module, Rewriter& rewriter) {
  const Instruction* first = expand::FindDynamic(module);
  if (!first) return absl::OkStatus();
  if (expand::HasNoBounds(first->shape())) {
    rewriter.Remark(*first, "nothing is padded because of '{}': {} has no bounds to pad to",
                    first->name(), first->shape());
    return absl::OkStatus();
  }
  std::vector<expand::Signature> signatures = expand::WrittenSignatures(module);
  if (!expand::Rehearse(module, signatures, *first, rewriter)) return absl::OkStatus();

  const uint64_t revision = module.revision();
  ComputationMap<uint32_t> first_new(module);
  for (const Computation* computation : module.Computations())
    first_new[computation] = computation->id_limit();
  expand::Padder(module, signatures).Run();
  for (const Computation* computation : module.Computations()) {
    if (computation->is_erased() || computation->revision() <= revision) continue;
    rewriter.Remark(*computation->root(), "padded the dynamic dimensions of '{}'",
                    computation->name());
    rewriter.Count("computations padded");
    for (Instruction* op : computation->Snapshot()) {
      if (op->id() >= first_new[computation] || computation->is_fused()) rewriter.EraseIfDead(op);
    }
  }
  return absl::OkStatus();
}

}  // namespace hlo
