// The leaves of tuples, by number, and how instructions pass them on.
//
// Memory belongs to leaves: a tuple only names its elements. Leaves are numbered as in
// Shape::Leaves, so a table of them is a flat array.
#pragma once

#include <cstdint>
#include <utility>

#include "absl/functional/function_ref.h"
#include "hlo/ir/module.h"
#include "hlo/support/error.h"

namespace hlo {

// These cost the depth of the shape, not its width.
int64_t FirstLeafOf(Shape tuple, int64_t element);
int64_t FirstLeafAt(Shape shape, ShapeIndex index);
int64_t ElementWithLeaf(Shape tuple, int64_t leaf);
Shape LeafShape(Shape shape, int64_t leaf);
ShapeIndex IndexOfLeaf(Shape shape, int64_t leaf);

// The instruction that a leaf was put into tuples from, and which of its leaves that is.
std::pair<Instruction*, int64_t> LookThroughTuples(Instruction* whole, int64_t leaf);

// The bytes that a leaf takes in device memory, which honors E(n) but not tiles.
int64_t LeafBytes(Shape leaf);

// Whether the instruction only renames memory, and neither reads nor writes it.
bool IsView(const Instruction& instruction);

// Visits each leaf of the result that is an operand's leaf under another name: every leaf of a
// view, and what asynchronous ops carry from start to done.
void ForEachForwardedLeaf(
    const Instruction& instruction,
    absl::FunctionRef<void(int64_t result_leaf, int64_t operand, int64_t operand_leaf)> visit);

// Of a control-flow instruction: the operand that a callee's parameter receives, or null if an
// async-update binds it later.
Instruction* ArgumentOf(const Instruction& caller, int64_t callee, int64_t parameter);
// Of a control-flow instruction: the leaf of its result at which its callees' results begin.
int64_t FirstReturnedLeaf(const Instruction& caller);

// A few lines of text can nest tuples into more leaves than any table could hold. Refuses those.
absl::Status CheckLeafCount(const Module& module);

}  // namespace hlo
