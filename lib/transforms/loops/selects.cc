#include "lib/transforms/loops/selects.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "hlo/ir/builder.h"
#include "hlo/ir/clone.h"

namespace hlo {
namespace {

Instruction* SelectLeaves(Builder& builder, Shape shape, Instruction* takes_first,
                          Instruction* first, Instruction* second) {
  if (!shape.is_tuple()) {
    const Shape mask = Shape::Array(ElementType::kPred, shape.dimensions());
    if (!shape.is_scalar()) takes_first = builder.Broadcast(takes_first, mask);
    return builder.Add(Opcode::kSelect, shape, {takes_first, first, second});
  }
  std::vector<Instruction*> elements;
  for (int64_t index = 0; index < shape.tuple_size(); ++index) {
    Instruction* of_first = builder.GetTupleElement(first, index);
    Instruction* of_second = builder.GetTupleElement(second, index);
    elements.push_back(
        SelectLeaves(builder, shape.element(index), takes_first, of_first, of_second));
  }
  return builder.Tuple(elements);
}

}  // namespace

bool MayBecomeSelects(const Instruction& conditional, const Rewriter& rewriter) {
  const auto is_static_array = [](Shape leaf) { return leaf.is_array() && !leaf.is_dynamic(); };
  return !conditional.has_control_edges() && !conditional.sharding() &&
         std::ranges::all_of(conditional.shape().Leaves(), is_static_array) &&
         !rewriter.layouts_matter();
}

void ReplaceWithSelects(Instruction* conditional) {
  std::vector<Instruction*> results;
  for (const Computation* branch : conditional->callees()) {
    CloneMap copies(*branch);
    copies[branch->parameter(0)] = conditional->operand(1 + std::ssize(results));
    CloneInto(*branch, *conditional->parent(), conditional, copies);
    results.push_back(copies[branch->root()]);
  }
  // An index that is out of range selects the last branch.
  Builder builder(conditional);
  Instruction* result = results.back();
  for (int64_t branch = std::ssize(results) - 1; branch-- > 0;) {
    Instruction* is_taken = conditional->operand(0);
    if (const ElementType type = is_taken->element_type(); type != ElementType::kPred) {
      is_taken = builder.Compare(Direction::kEq, is_taken, builder.Integer(type, branch));
    }
    result = SelectLeaves(builder, conditional->shape(), is_taken, results[branch], result);
  }
  conditional->ReplaceUsesWith(result);
  conditional->parent()->Erase(conditional);
}

}  // namespace hlo
