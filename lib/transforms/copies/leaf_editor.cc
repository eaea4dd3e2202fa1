#include <algorithm>
#include <tuple>

#include "hlo/analysis/leaves.h"
#include "hlo/ir/builder.h"
#include "hlo/transforms/copies.h"

namespace hlo {
namespace {

Builder BuilderFor(Computation& computation, const LeafUse& use) {
  if (use.user) return Builder(use.user);
  Builder builder(computation);
  builder.Inherit(*computation.root());
  return builder;
}

void InheritSharding(const Instruction& from, Instruction& to) {
  if (from.sharding()) to.set_annotations({.sharding = from.sharding()});
}

}  // namespace

Instruction* LeafEditor::WholeOf(const LeafUse& use) const {
  return use.user ? use.user->operand(use.operand) : computation_.root();
}

Instruction* LeafEditor::Derive(Opcode opcode, const LeafUse& use, Shape shape) {
  Builder builder = BuilderFor(computation_, use);
  auto [source, leaf] = LookThroughTuples(WholeOf(use), use.leaf);
  while (source->shape().is_tuple()) {
    const int64_t element = ElementWithLeaf(source->shape(), leaf);
    leaf -= FirstLeafOf(source->shape(), element);
    source = builder.GetTupleElement(source, element);
  }
  Instruction* derived = builder.Add(opcode, shape ? shape : source->shape(), {source});
  InheritSharding(*source, *derived);
  return derived;
}

Instruction* LeafEditor::Copy(const LeafUse& use, std::string_view reason, Shape shape) {
  if (rewriter_.wants_remarks()) {
    const auto [source, leaf] = LookThroughTuples(WholeOf(use), use.leaf);
    const Shape whole = source->shape();
    rewriter_.Remark(use.user ? *use.user : *computation_.root(), "'{}'{} is copied because {}",
                     source->name(), whole.is_tuple() ? ToString(IndexOfLeaf(whole, leaf)) : "",
                     reason);
  }
  rewriter_.Count("copies");
  return Derive(Opcode::kCopy, use, shape);
}

void LeafEditor::Replace(const LeafUse& use, Instruction* value) {
  const auto [source, leaf] = LookThroughTuples(WholeOf(use), use.leaf);
  const Shape shape = LeafShape(source->shape(), leaf);
  if (shape != value->shape() &&
      (rewriter_.layouts_matter() || !Compatible(shape, value->shape()))) {
    value = BuilderFor(computation_, use).Add(Opcode::kBitcast, shape, {value});
  }
  edits_.push_back({use, value});
}

void LeafEditor::ReplaceWithLayout(const LeafUse& use, Instruction* value) {
  changes_layouts_ = true;
  edits_.push_back({use, value});
}

// A tuple that only this use can see is edited in place. Any other is left for its other users.
Instruction* LeafEditor::Rebuild(Instruction* whole, int64_t first_leaf,
                                 std::span<const Edit> edits, bool is_private) {
  const Shape shape = whole->shape();
  if (!shape.is_tuple()) return edits.front().value;
  const LeafUse& use = edits.front().use;
  Builder builder = BuilderFor(computation_, use);
  const bool in_place = is_private && whole->Is(Opcode::kTuple) && !whole->has_control_successors();
  const bool is_transparent =
      in_place || (whole->Is(Opcode::kTuple) && !whole->has_control_edges());

  std::vector<Instruction*> elements;
  std::vector<Shape> shapes = shape.elements().ToVector();
  for (int64_t index = 0; index < shape.tuple_size(); ++index) {
    const int64_t end_leaf = first_leaf + shape.element(index).leaf_count();
    const size_t count =
        std::ranges::find_if(edits, [&](const Edit& edit) { return edit.use.leaf >= end_leaf; }) -
        edits.begin();
    Instruction* element = nullptr;
    if (count > 0 && !shape.element(index).is_tuple()) {
      element = edits.front().value;
    } else {
      element = is_transparent ? whole->operand(index) : builder.GetTupleElement(whole, index);
      if (count > 0) {
        Instruction* old = element;
        const bool is_own = in_place && old->has_one_use() && !old->is_root();
        element = Rebuild(old, first_leaf, edits.first(count), is_own);
        if (!is_transparent && !old->has_uses()) computation_.Erase(old);
      }
    }
    if (count > 0 && changes_layouts_) shapes[index] = element->shape();
    elements.push_back(element);
    edits = edits.subspan(count);
    first_leaf = end_leaf;
  }
  if (!in_place) {
    Instruction* tuple = builder.Add(Opcode::kTuple, Shape::Tuple(shapes), elements);
    InheritSharding(*whole, *tuple);
    return tuple;
  }
  for (int64_t index = 0; index < shape.tuple_size(); ++index)
    whole->SetOperand(index, elements[index]);
  whole->set_shape(Shape::Tuple(shapes));
  computation_.Move(whole, use.user);
  return whole;
}

bool LeafEditor::Apply() {
  if (edits_.empty()) return false;
  const auto whole_key = [](const Edit& edit) {
    return std::pair(edit.use.user ? edit.use.user->id() : UINT32_MAX, edit.use.operand);
  };
  std::ranges::stable_sort(
      edits_, {}, [&](const Edit& edit) { return std::pair(whole_key(edit), edit.use.leaf); });
  for (std::span<const Edit> rest = edits_; !rest.empty();) {
    const size_t count =
        std::ranges::find_if(
            rest, [&](const Edit& edit) { return whole_key(edit) != whole_key(rest.front()); }) -
        rest.begin();
    const LeafUse& use = rest.front().use;
    Instruction* whole = WholeOf(use);
    const bool is_private =
        use.user ? whole->has_one_use() && !whole->is_root() : !whole->has_uses();
    Instruction* rebuilt = Rebuild(whole, 0, rest.first(count), is_private);
    if (use.user) {
      use.user->SetOperand(use.operand, rebuilt);
    } else {
      computation_.set_root(rebuilt);
    }
    rest = rest.subspan(count);
  }
  edits_.clear();
  return true;
}

}  // namespace hlo
