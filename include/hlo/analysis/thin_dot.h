// Dots that use each element of their larger operand only a few times, so that memory limits them.
#pragma once

#include <cstdint>

#include "hlo/ir/instruction.h"

namespace hlo {

// A dot as a batch of products, with the side that has fewer free elements as its rows.
struct DotSizes {
  int64_t batch = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t terms = 1;
  int wide_operand = 1;  // The one that has the columns.
};

DotSizes SizesOfDot(const Instruction& dot);

// The columns, and the terms, that a thread of the kernel for thin dots takes at once.
inline constexpr int64_t kThinPatch = 4;

// Whether the instruction is a dot that suits that kernel.
bool IsThinDot(const Instruction& instruction);

// Whether it is a dot of that kind, or one that has a single row.
bool IsLimitedByMemory(const Instruction& instruction);

}  // namespace hlo
