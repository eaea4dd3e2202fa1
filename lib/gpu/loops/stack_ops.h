// Builds ops on stacks: arrays with a row for each trip of a scan.
#pragma once

#include <cstdint>
#include <vector>

#include "hlo/ir/builder.h"

namespace hlo::gpu {

// The dimensions of `size` rows of that shape.
std::vector<int64_t> WithLeading(int64_t size, Shape shape);

// The row at `index`, without the stack's first dimension.
Instruction* RowAt(Builder& builder, Instruction* stack, Instruction* index, Shape row);
// The stack with `row` at `index`.
Instruction* WithRow(Builder& builder, Instruction* stack, Instruction* index, Instruction* row);

// The dot of each row of `stack`, which stands for operand `side`, with `other`.
Instruction* DotOfRows(Builder& builder, const Instruction& dot, int side, Instruction* stack,
                       Instruction* other);
// The sum of the dots of corresponding rows.
Instruction* SumOfDots(Builder& builder, const Instruction& dot, Instruction* lhs,
                       Instruction* rhs);

}  // namespace hlo::gpu
