// Edits of the tuples that pass between a caller and its callees.
#pragma once

#include <cstdint>
#include <vector>

#include "hlo/ir/builder.h"
#include "hlo/transforms/rewriter.h"

namespace hlo {

// The pass tuple-simplify, for passes that leave tuples behind.
void ForwardTupleElements(Computation& computation, Rewriter& rewriter);
// Likewise for one instruction. Returns whether it was replaced.
bool ForwardTupleElement(Instruction* instruction, Rewriter& rewriter);

// Adds instructions just after `origin`.
Builder BuilderAfter(Instruction* origin);

// Whether the value is a tuple that only get-tuple-elements read.
bool IsOnlyTakenApart(const Instruction& tuple);

// For each element, whether a get-tuple-element reads it.
std::vector<bool> ReadElements(const Instruction& tuple);

// The operand of a tuple instruction, or else a new get-tuple-element.
Instruction* ElementOf(Builder& builder, Instruction* tuple, int64_t index);

// A new tuple instruction with the `kept` elements of `tuple`.
Instruction* SelectElements(Builder& builder, Instruction* tuple, const std::vector<bool>& kept);

// Gives an instruction a shape of another structure, and drops the origin that described the old.
void Restructure(Instruction& instruction, Shape shape);

// Narrows the shape of a tuple that is only taken apart, and renumbers its readers, which must all
// read `kept` elements. Returns the new position of each of those.
std::vector<int64_t> KeepElements(Instruction& tuple, const std::vector<bool>& kept);

// Narrows the result of a computation, and erases what only the other elements needed.
void KeepResults(Computation& computation, const std::vector<bool>& kept, Rewriter& rewriter);

}  // namespace hlo
