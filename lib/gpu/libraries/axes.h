// Follows the axes of a computation through the ops that only rename them, before layouts exist.
//
// An array's `order` lists its axes in row-major order, so a reshape does not change it, and a
// dimension may hold several axes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "hlo/ir/builder.h"
#include "lib/gpu/libraries/memory_order.h"

namespace hlo::gpu {

// For each dimension of a shape, the axes that it holds.
using AxisGroups = std::vector<AxisOrder>;

class Axes {
 public:
  // An axis that should have been two, the first of size `outer`.
  struct Split {
    int64_t axis = 0;
    int64_t outer = 0;
  };

  int64_t Add(int64_t size);
  int64_t size(int64_t axis) const { return sizes_[axis]; }
  int64_t SizeOf(const AxisOrder& order) const;

  // Nothing if the dimensions do not fall between axes.
  std::optional<AxisGroups> Group(const AxisOrder& order, Shape shape);
  // What would have helped the first Group that failed.
  const std::optional<Split>& wanted_split() const { return wanted_split_; }

  // The operand of a reshape, a transpose or a broadcast, or nothing for any other op.
  std::optional<OrderedArray> OperandOf(const OrderedArray& value);
  // A user that is a reshape, a transpose or a broadcast that adds no elements.
  std::optional<OrderedArray> Through(const OrderedArray& value, Instruction* user);

  // The elements of `value` in `order`, repeated along the axes that it lacks, with these sizes.
  Instruction* Arrange(Builder& builder, const OrderedArray& value, const AxisOrder& order,
                       IntList sizes) const;

 private:
  std::vector<int64_t> sizes_;
  std::optional<Split> wanted_split_;
};

AxisOrder Joined(std::span<const AxisOrder> orders);
inline AxisOrder Joined(std::initializer_list<AxisOrder> orders) {
  return Joined(std::span(orders));
}
// The axes of `order` that are, or are not, in `others`.
AxisOrder Among(AxisOrder order, const AxisOrder& others);
AxisOrder Besides(AxisOrder order, const AxisOrder& others);

}  // namespace hlo::gpu
