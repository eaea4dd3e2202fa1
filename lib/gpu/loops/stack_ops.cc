#include "lib/gpu/loops/stack_ops.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace hlo::gpu {
namespace {

using Numbers = std::vector<int64_t>;

Numbers Shifted(IntList dimensions, bool includes_first = false) {
  Numbers shifted(includes_first ? 1 : 0);
  for (const int64_t dimension : dimensions) shifted.push_back(dimension + 1);
  return shifted;
}

std::vector<Instruction*> StartOfRow(Builder& builder, Instruction* index, Shape row) {
  std::vector<Instruction*> start(row.rank() + 1, builder.Integer(index->element_type(), 0));
  start[0] = index;
  return start;
}

}  // namespace

Numbers WithLeading(int64_t size, Shape shape) {
  Numbers dimensions(shape.rank() + 1, size);
  std::ranges::copy(shape.dimensions(), dimensions.begin() + 1);
  return dimensions;
}

Instruction* RowAt(Builder& builder, Instruction* stack, Instruction* index, Shape row) {
  const Numbers sizes = WithLeading(1, row);
  std::vector<Instruction*> operands = {stack};
  operands.append_range(StartOfRow(builder, index, row));
  Instruction* slice = builder.Add(Opcode::kDynamicSlice, Shape::Array(row.element_type(), sizes),
                                   operands, DynamicSliceAttrs{sizes});
  return builder.Reshape(slice, row.dimensions());
}

Instruction* WithRow(Builder& builder, Instruction* stack, Instruction* index, Instruction* row) {
  std::vector<Instruction*> operands = {stack, builder.Reshape(row, WithLeading(1, row->shape()))};
  operands.append_range(StartOfRow(builder, index, row->shape()));
  return builder.Add(Opcode::kDynamicUpdateSlice, stack->shape(), operands);
}

Instruction* DotOfRows(Builder& builder, const Instruction& dot, int side, Instruction* stack,
                       Instruction* other) {
  DotAttrs attrs = dot.attrs<DotAttrs>();
  IntList& batch = side == 0 ? attrs.lhs_batch_dims : attrs.rhs_batch_dims;
  IntList& contracting = side == 0 ? attrs.lhs_contracting_dims : attrs.rhs_contracting_dims;
  const int64_t position =
      side == 0 ? std::ssize(batch) : other->shape().rank() - std::ssize(contracting);
  batch = Shifted(batch);
  contracting = Shifted(contracting);
  const int64_t rows = stack->shape().dimension(0);
  Numbers dimensions = WithLeading(rows, dot.shape());
  std::rotate(dimensions.begin(), dimensions.begin() + 1, dimensions.begin() + position + 1);
  Instruction* all = builder.Clone(dot, {side == 0 ? stack : other, side == 0 ? other : stack});
  all->set_attrs(attrs);
  all->set_shape(Shape::Array(dot.element_type(), dimensions));
  if (position == 0) return all;
  Numbers order(dimensions.size());
  std::ranges::iota(order, 0);
  std::rotate(order.begin(), order.begin() + position, order.begin() + position + 1);
  return builder.Add(Opcode::kTranspose,
                     Shape::Array(dot.element_type(), WithLeading(rows, dot.shape())), {all},
                     DimensionsAttrs{order});
}

Instruction* SumOfDots(Builder& builder, const Instruction& dot, Instruction* lhs,
                       Instruction* rhs) {
  DotAttrs attrs = dot.attrs<DotAttrs>();
  attrs.lhs_batch_dims = Shifted(attrs.lhs_batch_dims);
  attrs.rhs_batch_dims = Shifted(attrs.rhs_batch_dims);
  attrs.lhs_contracting_dims = Shifted(attrs.lhs_contracting_dims, /*includes_first=*/true);
  attrs.rhs_contracting_dims = Shifted(attrs.rhs_contracting_dims, /*includes_first=*/true);
  Instruction* sum = builder.Clone(dot, {lhs, rhs});
  sum->set_attrs(attrs);
  return sum;
}

}  // namespace hlo::gpu
