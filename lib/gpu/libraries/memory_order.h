// The order in which an array's axes lie in memory, and how to get the order that a library needs.
//
// An axis is a number that the caller gives to a dimension, so that it can be followed through
// transposes, and from an op's operands to its result.
#pragma once

#include <cstdint>
#include <vector>

#include "hlo/ir/builder.h"

namespace hlo::gpu {

// Axes from major to minor. Those of size 1 are left out, since they may be anywhere.
using AxisOrder = std::vector<int64_t>;

struct OrderedArray {
  Instruction* array = nullptr;
  AxisOrder order;

  bool operator==(const OrderedArray&) const = default;
};

// The array that `value` is a transposed or copied form of. Dimension i of `value` is `axes[i]`.
OrderedArray SourceOf(Instruction* value, std::vector<int64_t> axes);

// The last of the transposes and copies that are all that `value` is used for, or `value` itself.
OrderedArray DestinationOf(Instruction* value, std::vector<int64_t> axes);

// The instruction's one user, if that could be merged with it.
Instruction* MergeableUser(const Instruction& instruction);

// The same bytes under another shape.
Instruction* Reinterpret(Builder& builder, Instruction* value, Shape shape);

// The elements of `source` in `order`, under `shape`. It transposes only if the orders differ.
Instruction* Rearrange(Builder& builder, const OrderedArray& source, const AxisOrder& order,
                       const std::vector<int64_t>& axis_sizes, Shape shape);

// Of a dense array in its layout, in elements.
std::vector<int64_t> StridesOf(Shape shape);

}  // namespace hlo::gpu
