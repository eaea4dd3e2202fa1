// The ops whose result follows from their operands alone, by family.
//
// Sizes come from the operands, not from the instruction, so that dynamic shapes need no other
// code. An op may consume its operands, and overwrites one that nothing else refers to where it
// can.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hlo/eval/array_ops.h"
#include "hlo/ir/instruction.h"
#include "lib/eval/context.h"
#include "lib/eval/views.h"

namespace hlo::eval {

using Values = std::span<Literal>;

class ElementwiseOp;

// Any of the ops below. `shape` is that of the result, in the default layout. It may be the written
// one, sizes notwithstanding, for an op that can tell them from its operands.
absl::StatusOr<Literal> EvaluatePureOp(const Instruction& instruction, Shape shape, Values operands,
                                       Context& context);

absl::StatusOr<Literal> EvaluateElementwise(const ElementwiseOp& op, Shape shape, Values operands,
                                            Context& context);

// Each leaf in the element type that `shape` has there.
Literal ConvertLeaves(const Literal& value, Shape shape);

// The value of an asynchronous start: its operands, its result, and contexts that mean nothing
// here.
Literal AsyncState(const Instruction& start, Literal operands, Literal result);

// The one result of a variadic op, or the tuple of several, in the element types of `shape`.
Literal PackResults(Shape shape, std::vector<Literal> results);

// dynamic_sizes.cc.

// Whether the instruction's shape is dynamic, or any operand is not of its written size.
bool HasDynamicSizes(const Instruction& instruction, std::span<const Literal> operands);
// Makes the operands' sizes agree as a pure or elementwise op requires, and then evaluates it.
absl::StatusOr<Literal> EvaluateWithDynamicSizes(const Instruction& instruction, Values operands,
                                                 Context& context);
// Cuts each dimension short, or extends it with zeros.
Literal Resize(const Literal& array, DimSpan sizes);

// movement.cc.

// An element of an index array, or INT64_MAX for an unsigned one that is greater.
int64_t IndexAt(const Literal& indices, int64_t position);
Literal IotaArray(Shape shape, int64_t dimension);
Literal Broadcast(const Literal& array, Shape shape, DimSpan dimensions);
Literal Reverse(const Literal& array, DimSpan dimensions);
Literal Slice(const Literal& array, List<SliceDimension> slice, Shape shape);
Literal DynamicSlice(const Literal& array, std::span<const Literal> starts, Shape shape);
Literal DynamicUpdateSlice(Literal array, const Literal& update, std::span<const Literal> starts);
Literal Pad(const Literal& array, const Literal& value, List<PadDimension> padding, Shape shape);
Literal Concatenate(std::span<const Literal> arrays, int64_t dimension);

// physical.cc.

Literal Bitcast(const Literal& array, Shape from, Shape to);
Literal BitcastConvert(const Literal& array, ElementType type);

// gather_scatter.cc.

Literal Gather(const Literal& array, const Literal& indices, const GatherAttrs& attrs);
absl::StatusOr<Literal> Scatter(const Instruction& scatter, Values operands, Context& context);

// reductions.cc.

absl::StatusOr<Literal> Map(const Instruction& map, Values operands, Context& context);
absl::StatusOr<Literal> Reduce(const Instruction& reduce, Values operands, Context& context);
absl::StatusOr<Literal> ReduceWindow(const Instruction& reduce, Values operands, Context& context);
absl::StatusOr<Literal> SelectAndScatter(const Instruction& instruction, Values operands,
                                         Context& context);

// sort.cc.

absl::StatusOr<Literal> Sort(const Instruction& sort, Values operands, Context& context);
Literal TopK(const Literal& array, const TopKAttrs& attrs);

// dot.cc.

Literal RaggedDot(Values operands, const DotAttrs& attrs, ElementType type);
Literal ScaledDot(Values operands, const DotAttrs& attrs, ElementType type);

// batch_norm.cc.

Literal BatchNorm(const Instruction& instruction, Values operands);

// random_bits.cc.

absl::StatusOr<Literal> RngBitGenerator(const Instruction& instruction, const Literal& state);

// custom_calls.cc.

// The result of a custom-call whose target XLA itself defines, or else a null literal.
Literal BuiltinCustomCall(const Instruction& call, Values operands);

}  // namespace hlo::eval
