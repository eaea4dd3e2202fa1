#include "lib/gpu/libraries/axes.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace hlo::gpu {

int64_t Axes::Add(int64_t size) {
  sizes_.push_back(size);
  return std::ssize(sizes_) - 1;
}

int64_t Axes::SizeOf(const AxisOrder& order) const {
  int64_t product = 1;
  for (const int64_t axis : order) product *= sizes_[axis];
  return product;
}

std::optional<AxisGroups> Axes::Group(const AxisOrder& order, Shape shape) {
  if (!shape.is_array() || shape.is_dynamic() || shape.element_count() != SizeOf(order)) {
    return std::nullopt;
  }
  AxisGroups groups;
  auto axis = order.begin();
  for (int64_t rest : shape.dimensions()) {
    for (groups.emplace_back(); rest > 1; rest /= sizes_[*axis++]) {
      if (rest % sizes_[*axis] != 0) {
        if (sizes_[*axis] % rest == 0 && !wanted_split_) wanted_split_ = {*axis, rest};
        return std::nullopt;
      }
      groups.back().push_back(*axis);
    }
  }
  return groups;
}

std::optional<OrderedArray> Axes::OperandOf(const OrderedArray& value) {
  const Instruction& op = *value.array;
  if (!op.Is(Opcode::kReshape, Opcode::kTranspose, Opcode::kBroadcast) ||
      op.operand(0)->shape().is_dynamic() || op.operand(0)->element_type() != op.element_type()) {
    return std::nullopt;
  }
  if (op.Is(Opcode::kReshape)) return OrderedArray{op.operand(0), value.order};
  const std::optional<AxisGroups> groups = Group(value.order, op.shape());
  if (!groups) return std::nullopt;
  const Shape shape = op.operand(0)->shape();
  const IntList dimensions = op.attrs<DimensionsAttrs>().dimensions;
  AxisOrder order;
  for (int64_t i = 0; i < shape.rank(); ++i) {
    if (shape.dimension(i) == 1) continue;
    order.append_range(
        (*groups)[op.Is(Opcode::kTranspose) ? dimensions.IndexOf(i) : dimensions[i]]);
  }
  return OrderedArray{op.operand(0), order};
}

std::optional<OrderedArray> Axes::Through(const OrderedArray& value, Instruction* user) {
  if (!user->Is(Opcode::kReshape, Opcode::kTranspose, Opcode::kBroadcast) ||
      user->shape().is_dynamic() || user->element_type() != value.array->element_type() ||
      user->shape().element_count() != value.array->shape().element_count()) {
    return std::nullopt;
  }
  if (user->Is(Opcode::kReshape)) return OrderedArray{user, value.order};
  const std::optional<AxisGroups> groups = Group(value.order, value.array->shape());
  if (!groups) return std::nullopt;
  const IntList dimensions = user->attrs<DimensionsAttrs>().dimensions;
  AxisOrder order;
  for (int64_t i = 0; i < user->shape().rank(); ++i) {
    const int64_t from = user->Is(Opcode::kTranspose) ? dimensions[i] : dimensions.IndexOf(i);
    if (from >= 0) order.append_range((*groups)[from]);
  }
  return OrderedArray{user, order};
}

Instruction* Axes::Arrange(Builder& builder, const OrderedArray& value, const AxisOrder& order,
                           IntList sizes) const {
  const auto sizes_of = [&](const AxisOrder& axes) {
    std::vector<int64_t> each;
    for (const int64_t axis : axes) each.push_back(sizes_[axis]);
    return each;
  };
  const auto positions_of = [](const AxisOrder& axes, const AxisOrder& within) {
    std::vector<int64_t> each;
    for (const int64_t axis : axes)
      each.push_back(std::ranges::find(within, axis) - within.begin());
    return each;
  };
  const ElementType type = value.array->element_type();
  const AxisOrder present = Among(order, value.order);
  Instruction* array = value.array;
  if (present != value.order) {
    array = builder.Add(Opcode::kTranspose, Shape::Array(type, sizes_of(present)),
                        {builder.Reshape(array, sizes_of(value.order))},
                        DimensionsAttrs{positions_of(present, value.order)});
  }
  if (present != order) {
    array = builder.Broadcast(builder.Reshape(array, sizes_of(present)),
                              Shape::Array(type, sizes_of(order)), positions_of(present, order));
  }
  return builder.Reshape(array, sizes);
}

AxisOrder Joined(std::span<const AxisOrder> orders) {
  AxisOrder joined;
  for (const AxisOrder& order : orders) joined.append_range(order);
  return joined;
}

AxisOrder Among(AxisOrder order, const AxisOrder& others) {
  std::erase_if(order, [&](int64_t axis) { return !std::ranges::contains(others, axis); });
  return order;
}

AxisOrder Besides(AxisOrder order, const AxisOrder& others) {
  std::erase_if(order, [&](int64_t axis) { return std::ranges::contains(others, axis); });
  return order;
}

}  // namespace hlo::gpu
