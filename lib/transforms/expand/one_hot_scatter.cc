// Writes a scatter that puts one element into each row of a constant array, as the gradient of
// take_along_axis does, as a comparison. It then fuses, and the array is never stored.
//
//   scatter(broadcast(zero), labels, g)   =>   select(iota == labels, zero + g, zero)
#include <algorithm>
#include <vector>

#include "hlo/ir/dimensions.h"
#include "lib/transforms/expand/expander.h"

namespace hlo {
namespace expand {
namespace {

bool IsOneHot(const Instruction& op) {
  if (!op.Is(Opcode::kScatter) || op.operand_count() != 3 || op.shape().is_tuple()) return false;
  const auto& attrs = op.attrs<ScatterAttrs>();
  const Instruction& initial = *op.operand(0);
  const Instruction& updates = *op.operand(2);
  int64_t rows = 1;
  for (const int64_t dimension : attrs.input_batching_dims) rows *= op.shape().dimension(dimension);
  return initial.Is(Opcode::kBroadcast) && initial.operand(0)->shape().is_scalar() &&
         attrs.update_window_dims.empty() && !attrs.scatter_dims_to_operand_dims.empty() &&
         op.shape().element_count() > 0 && updates.shape().element_count() == rows &&
         std::ranges::is_sorted(attrs.input_batching_dims) &&
         std::ranges::is_sorted(attrs.scatter_indices_batching_dims) &&
         initial.element_type() == op.element_type() &&
         updates.element_type() == op.element_type() &&
         op.callee()->root()->element_type() == op.element_type();
}

Value ExpandOneHot(const Instruction& op, Values operands) {
  const auto& attrs = op.attrs<ScatterAttrs>();
  const Value initial = operands[0];
  std::vector<int64_t> rows;
  for (const int64_t dimension : attrs.input_batching_dims) rows.push_back(initial.size(dimension));
  const auto along_rows = [&](Value one_per_row) {
    return Broadcast(Reshape(one_per_row, rows), initial.sizes(), attrs.input_batching_dims);
  };
  // An unsigned index that wraps is negative, and so out of bounds either way.
  const ElementType type = BitWidth(operands[1].type()) > 32
                               ? ElementType::kS64
                               : IndexType(std::ranges::max(initial.sizes()));
  const Value indices = Convert(operands[1], type);
  Value is_hit;
  for (const int64_t dimension : OtherDimensions(initial.rank(), attrs.input_batching_dims)) {
    const IntList indexed = attrs.scatter_dims_to_operand_dims;
    const int64_t component = std::ranges::find(indexed, dimension) - indexed.begin();
    Term start = 0;
    if (component < indexed.size()) {
      const bool has_vectors = attrs.index_vector_dim < indices.rank();
      start = along_rows(has_vectors ? At(indices, attrs.index_vector_dim, component) : indices);
    }
    const Value matches = Equal(IotaOf(initial.builder(), type, initial.sizes(), dimension), start);
    is_hit = is_hit ? is_hit & matches : matches;
  }
  const Value combined =
      Make(Opcode::kMap, {}, {initial, along_rows(operands[2])}, MapAttrs{}, {op.callee()});
  return Select(is_hit, combined, initial);
}

}  // namespace
}  // namespace expand

absl::Status ExpandOneHotScatters(Module& module, Rewriter& rewriter) {
  return expand::ExpandAll(module, rewriter, {expand::IsOneHot, expand::ExpandOneHot});
}

}  // namespace hlo
