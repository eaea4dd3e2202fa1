// Gives every array a layout, such that both sides agree wherever memory is shared.
//
//   x = f32[2,3]{0,1} parameter(0)                  x = f32[2,3]{0,1} parameter(0)
//   t = f32[3,2]{0,1} transpose(x)            =>    t = f32[3,2]{1,0} bitcast(x)
//   r = f32[6]{0} reshape(t)                        r = f32[6]{0} bitcast(t)
//
// Kernels read and write any layout, so an array is row-major unless a user needs another layout:
// the entry's result, a custom-call or a transfer. A copy is left only where two needs conflict, or
// where a parameter or a constant is in the wrong layout. A module whose layouts are assigned
// already keeps them, and gets just those copies.
#include <algorithm>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "hlo/analysis/leaves.h"
#include "hlo/gpu/library_call.h"
#include "hlo/ir/builder.h"
#include "hlo/ir/clone.h"
#include "hlo/transforms/copies.h"
#include "hlo/transforms/rewriter.h"

namespace hlo::gpu {
namespace {

// The dimensions from minor to major, but for those of size 1, which may be anywhere.
std::vector<int64_t> MemoryOrder(Shape shape) {
  std::vector<int64_t> order = shape.layout().minor_to_major.ToVector();
  std::erase_if(order, [&](int64_t dimension) { return shape.dimension(dimension) == 1; });
  return order;
}

// Tiles and memory spaces mean nothing to a kernel.
bool Agree(const Layout& a, const Layout& b) {
  return a.minor_to_major == b.minor_to_major && a.element_bits() == b.element_bits();
}

bool IsRowMajor(Shape shape) { return std::ranges::is_sorted(MemoryOrder(shape), std::greater()); }

// Whether a reshape or a transpose leaves every element where it is.
bool MovesNothing(const Instruction& op) {
  const Shape from = op.operand(0)->shape();
  const Shape to = op.shape();
  if (from.element_type() != to.element_type() || from.is_dynamic() || to.is_dynamic() ||
      from.layout().details != to.layout().details) {
    return false;
  }
  if (op.Is(Opcode::kReshape)) return IsRowMajor(from) && IsRowMajor(to);
  std::vector<int64_t> order = MemoryOrder(to);
  for (int64_t& dimension : order) dimension = op.attrs<DimensionsAttrs>().dimensions[dimension];
  return order == MemoryOrder(from);
}

// The layout under which a transpose moves nothing.
Layout FreeLayoutOf(const Instruction& transpose) {
  std::vector<int64_t> order = transpose.operand(0)->shape().layout().minor_to_major.ToVector();
  for (int64_t& dimension : order) {
    dimension = transpose.attrs<DimensionsAttrs>().dimensions.IndexOf(dimension);
  }
  return {order};
}

// Products read their operands through strides, so they do not need them moved. What a product
// writes is another matter: it can write the transpose directly, which suits any reader.
bool MayStayUnmoved(const Instruction& transpose) {
  const auto is_product = [](const Instruction* op) {
    return op->Is(Opcode::kDot, Opcode::kConvolution);
  };
  return transpose.has_uses() && !is_product(transpose.operand(0)) &&
         std::ranges::all_of(transpose.uses(),
                             [&](const Use* use) { return is_product(use->user()); });
}

Shape WithLayoutsOf(Shape shape, Shape model) {
  if (shape == model || shape.leaf_count() != model.leaf_count()) return shape;
  int64_t number = 0;
  return shape.MapLeaves([&](Shape leaf) {
    const Shape other = LeafShape(model, number++);
    return leaf.is_array() && other.is_array() && leaf.rank() == other.rank()
               ? leaf.WithLayout(other.layout())
               : leaf;
  });
}

bool ConstrainsLayouts(const Instruction& instruction) {
  return HasAttrs<CollectiveAttrs>(instruction.opcode()) &&
         instruction.attrs<CollectiveAttrs>().constrain_layout;
}

// Whether the written layout of the result is a promise to someone outside the module.
bool KeepsWrittenLayout(const Instruction& instruction) {
  if (instruction.Is(Opcode::kCustomCall)) {
    return instruction.attrs<CustomCallAttrs>().operand_layout_constraints.has_value();
  }
  return ConstrainsLayouts(instruction) ||
         instruction.Is(Opcode::kConstant, Opcode::kInfeed, Opcode::kSend, Opcode::kRecv,
                        Opcode::kRecvDone);
}

// Whether a generated kernel writes it, and so can do that in any layout.
bool WritesAnyLayout(const Instruction& instruction) {
  return instruction.shape().is_array() &&
         !instruction.HasTrait(kControlFlow | kCollective | kAsyncStart | kAsyncDone) &&
         !instruction.Is(Opcode::kCustomCall, Opcode::kFusion);
}

// The layouts in which a computation gets and gives values. A null state leaves parameters alone.
struct Boundary {
  Shape state;
  Shape result;
};

// The state of the whole pass: which computations are due, and with what boundaries.
class Boundaries {
 public:
  explicit Boundaries(const Module& module) : boundaries_(module) {}

  // Settles the boundary of a callee. A shared one gets a copy for each distinct boundary.
  void Require(Instruction& caller, int64_t index, Boundary boundary) {
    Computation* original = caller.callee(index);
    Computation*& chosen = versions_[{original, boundary.state, boundary.result}];
    if (!chosen) {
      chosen = boundaries_[original].result ? CloneComputation(*original) : original;
      Add(chosen, boundary);
    }
    if (chosen != original) caller.SetCallee(index, chosen);
  }

  void Add(Computation* computation, Boundary boundary) {
    boundaries_[computation] = boundary;
    due_.push_back(computation);
  }

  Computation* TakeNext() { return next_ < due_.size() ? due_[next_++] : nullptr; }
  Boundary Of(const Computation& computation) const { return boundaries_[&computation]; }

 private:
  ComputationMap<Boundary> boundaries_;
  absl::flat_hash_map<std::tuple<Computation*, Shape, Shape>, Computation*> versions_;
  std::vector<Computation*> due_;
  size_t next_ = 0;
};

class LayoutAssigner {
 public:
  LayoutAssigner(Computation& computation, Boundaries& boundaries, Rewriter& rewriter)
      : computation_(computation),
        boundaries_(boundaries),
        boundary_(boundaries.Of(computation)),
        rewriter_(rewriter),
        is_assigned_(rewriter.layouts_matter()),
        editor_(computation, rewriter),
        written_(computation),
        wanted_(computation) {}

  void Run() {
    for (const Instruction* instruction : computation_.instructions()) {
      written_[instruction] = instruction->shape();
    }
    if (!is_assigned_) FindWishes();
    for (Instruction* instruction : computation_.instructions()) {
      for (int64_t operand = 0; operand < instruction->operand_count(); ++operand) {
        Meet({instruction, operand}, instruction->operand(operand)->shape(),
             NeedOf(*instruction, operand));
      }
      editor_.Apply();
      instruction->set_shape(ShapeFor(*instruction));
      if (instruction->HasTrait(kControlFlow)) RequireOfCallees(*instruction);
      if (instruction->Is(Opcode::kFusion) && !is_assigned_) LayOutFused(*instruction);
      if (instruction->Is(Opcode::kReshape, Opcode::kTranspose)) TryBitcast(*instruction);
    }
    Meet({}, computation_.root()->shape(), boundary_.result);
    editor_.Apply();
  }

 private:
  Shape Plain(Shape shape) const { return is_assigned_ ? shape : shape.WithDefaultLayout(); }

  // The layouts in which `user` has to get an operand, or null if any will do.
  Shape NeedOf(const Instruction& user, int64_t operand) const {
    const Shape shape = user.operand(operand)->shape();
    const Shape written = written_[user.operand(operand)] ? written_[user.operand(operand)] : shape;
    switch (user.opcode()) {
      case Opcode::kWhile:
        return Plain(user.shape());
      case Opcode::kConditional:
        return operand == 0 ? Shape() : Plain(user.callee(operand - 1)->parameter(0)->shape());
      case Opcode::kCall:
      case Opcode::kAsyncStart:
        return Plain(user.callee()->parameter(operand)->shape());
      case Opcode::kFusion:
        return is_assigned_ || IsMarkedAsLibraryCall(user)
                   ? Plain(user.callee()->parameter(operand)->shape())
                   : Shape();
      case Opcode::kCustomCall:
        if (const auto& constraints = user.attrs<CustomCallAttrs>().operand_layout_constraints) {
          return (*constraints)[operand];
        }
        return Plain(written);
      case Opcode::kOutfeed:
        return operand == 0 ? user.attrs<OutfeedAttrs>().shape : Shape();
      case Opcode::kSend:
        return operand == 0 ? user.shape().element(0) : Shape();
      case Opcode::kCopyStart:
        return Plain(user.shape().element(1));
      case Opcode::kBitcast:
        return written;
      default:
        if (ConstrainsLayouts(user)) return written;
        return user.HasTrait(kCollective) ? Plain(written) : Shape();
    }
  }

  // Each array would like the layout that its last user needs.
  void FindWishes() {
    wanted_[computation_.root()] = boundary_.result;
    for (const Instruction* user = computation_.last(); user; user = user->previous()) {
      const Shape own = wanted_[user];
      for (int64_t index = 0; index < user->operand_count(); ++index) {
        Shape wish = NeedOf(*user, index);
        if (own && user->Is(Opcode::kTuple)) {
          wish = own.element(index);
        } else if (own && index == 0 && IsView(*user) && !user->Is(Opcode::kGetTupleElement)) {
          wish = own;
        }
        if (!wanted_[user->operand(index)]) wanted_[user->operand(index)] = wish;
      }
    }
  }

  Shape ShapeFor(const Instruction& instruction) const {
    const Shape shape = instruction.shape();
    if (instruction.Is(Opcode::kParameter)) {
      if (computation_.is_entry()) {
        const ModuleHeader& header = computation_.module().header();
        return WithLayoutsOf(shape, header.entry_parameters[instruction.parameter_number()]);
      }
      return boundary_.state ? WithLayoutsOf(shape, boundary_.state) : Plain(shape);
    }
    if (instruction.Is(Opcode::kTuple)) {
      std::vector<Shape> elements;
      for (const Instruction* operand : instruction.operands())
        elements.push_back(operand->shape());
      return WithLayoutsOf(shape, Shape::Tuple(elements));
    }
    if (instruction.Is(Opcode::kGetTupleElement)) {
      return WithLayoutsOf(shape,
                           instruction.operand(0)->shape().element(instruction.tuple_index()));
    }
    if (IsView(instruction) && !instruction.Is(Opcode::kBitcast)) {
      return WithLayoutsOf(shape, instruction.operand(0)->shape());
    }
    if (is_assigned_ || KeepsWrittenLayout(instruction)) return shape;
    if (WritesAnyLayout(instruction)) {
      if (const Shape wanted = wanted_[&instruction]) return WithLayoutsOf(shape, wanted);
      if (instruction.Is(Opcode::kTranspose) && MayStayUnmoved(instruction)) {
        return shape.WithLayout(FreeLayoutOf(instruction));
      }
    }
    return shape.WithDefaultLayout();
  }

  // Copies the leaves of an operand or of the result that are not laid out as they have to be.
  void Meet(LeafUse use, Shape shape, Shape need) {
    if (!need || shape == need || shape.leaf_count() != need.leaf_count()) return;
    for (use.leaf = 0; use.leaf < shape.leaf_count(); ++use.leaf) {
      const Shape have = LeafShape(shape, use.leaf);
      const Shape want = WithLayoutsOf(have, LeafShape(need, use.leaf));
      if (!have.is_array() || Agree(have.layout(), want.layout())) continue;
      const bool is_free = MemoryOrder(have) == MemoryOrder(want) && !have.is_dynamic() &&
                           have.layout().details == want.layout().details;
      editor_.ReplaceWithLayout(
          use, is_free ? editor_.Bitcast(use, want)
                       : editor_.Copy(use, "it is needed in another layout", want));
    }
  }

  void RequireOfCallees(Instruction& caller) {
    const Shape shape = caller.shape();
    if (caller.Is(Opcode::kWhile)) {
      boundaries_.Require(caller, WhileAttrs::kBody, {shape, shape});
      boundaries_.Require(caller, WhileAttrs::kCondition,
                          {shape, Shape::Scalar(ElementType::kPred)});
      return;
    }
    for (int64_t index = 0; index < std::ssize(caller.callees()); ++index) {
      boundaries_.Require(caller, index,
                          {.result = caller.Is(Opcode::kAsyncStart) ? shape.element(1) : shape});
    }
  }

  static void LayOutFused(const Instruction& fusion) {
    for (Instruction* fused : fusion.callee()->instructions()) {
      if (fused->Is(Opcode::kParameter)) {
        fused->set_shape(
            WithLayoutsOf(fused->shape(), fusion.operand(fused->parameter_number())->shape()));
      } else if (!fused->Is(Opcode::kConstant)) {
        fused->set_shape(fused->shape().WithDefaultLayout());
      }
    }
  }

  void TryBitcast(Instruction& op) {
    if (!MovesNothing(op)) {
      rewriter_.Remark(op, "'{}' is not a bitcast: in these layouts it moves data", op.name());
      return;
    }
    Instruction* bitcast = Builder(&op).Add(Opcode::kBitcast, op.shape(), {op.operand(0)});
    const Shape written = written_[&op];  // A new key may move the table.
    written_[bitcast] = written;
    const std::string_view name = op.name();
    if (!rewriter_.TryReplace(&op, bitcast)) return;
    rewriter_.Remark(*bitcast, "'{}' becomes a bitcast", name);
    rewriter_.Count("bitcasts");
  }

  Computation& computation_;
  Boundaries& boundaries_;
  Boundary boundary_;
  Rewriter& rewriter_;
  bool is_assigned_;
  LeafEditor editor_;
  InstructionMap<Shape> written_;
  InstructionMap<Shape> wanted_;
};

}  // namespace

absl::Status AssignLayouts(Module& module, Rewriter& rewriter) {
  HLO_RETURN_IF_ERROR(CheckLeafCount(module));
  Boundaries boundaries(module);
  boundaries.Add(module.entry(), {.result = module.header().entry_result});
  while (Computation* computation = boundaries.TakeNext()) {
    LayoutAssigner(*computation, boundaries, rewriter).Run();
  }
  return absl::OkStatus();
}

}  // namespace hlo::gpu
