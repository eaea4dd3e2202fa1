// What makes a module valid.
#pragma once

#include "hlo/ir/module.h"
#include "hlo/support/error.h"

namespace hlo {

// The shape that the instruction's operands, attributes and callees call for, or what is wrong with
// them. Where the op leaves a choice, such as the type that a convert gives, it follows the
// instruction's own shape. That may be null if the op leaves none, and then the result has the
// layout that XLA infers.
absl::StatusOr<Shape> InferShape(const Instruction& instruction);

// Checks a module against the rules of HLO, and returns the first violation.
absl::Status Verify(const Module& module);

// Whether a send or a recv could have the users of `value`: only a done that matches it, or only
// ops that pass it on whole.
bool MayHaveUsersOf(const Instruction& transfer, const Instruction& value);

// Recounts what the IR keeps track of, such as uses, callers and order. A failure is a fault in a
// pass, never in the input.
absl::Status VerifyStructure(const Module& module);

}  // namespace hlo
