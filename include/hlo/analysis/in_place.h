// Which results are written into the memory of an operand.
#pragma once

#include <cstdint>
#include <vector>

#include "hlo/ir/computation.h"

namespace hlo {

// Leaves are numbered as in Shape::Leaves.
struct InPlaceUpdate {
  int64_t result_leaf = 0;
  int64_t operand = 0;
  int64_t operand_leaf = 0;
};

// The results that must share memory with an operand, ordered by leaf. They are:
// - those of dynamic-update-slice, scatter and sort, and the in-place collectives;
// - those that output_to_operand_aliasing names;
// - a fusion's result that, bitcasts and tuples aside, is a dynamic-update-slice, scatter or sort
//   of one of its parameters, if nothing in the fusion could see an element after its update.
// A result whose layout differs from its operand's is not in place. For such a result, and for a
// fusion that is not listed, the whole result has to be written.
std::vector<InPlaceUpdate> InPlaceUpdates(const Instruction& instruction);

// Whether a result leaf may take the memory of an operand that nothing needs afterwards: each
// element of the operand is read only to compute the same element of that result, or as a term of a
// reduction that the same thread takes first.
bool MayOverwriteOperand(const Instruction& instruction, int64_t result_leaf, int64_t operand);

}  // namespace hlo
