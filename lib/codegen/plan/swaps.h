// Double buffering. A loop that cannot update a slot in place ends each trip by copying the new
// value over the old. If the two trade places instead, the copy is not needed:
//
//   for { b = f(a); a = copy(b) }    =>    b = f(a); a = f(b); b = f(a); ...
#pragma once

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "hlo/gpu/buffer_assignment.h"
#include "hlo/gpu/trip_values.h"
#include "lib/codegen/plan/lowering.h"

namespace hlo::gpu {

using InstructionSet = absl::flat_hash_set<const Instruction*>;

// The copies that only give a slot of a counted loop its next value.
InstructionSet ClosingCopies(const Module& module, const Lowerings& lowerings,
                             const TripValues& trip_values);

// Those of one loop that swaps can replace, given that BufferOptions::keeps_apart held for each.
std::vector<const Instruction*> SwappableCopies(const Instruction& loop,
                                                const InstructionSet& closing_copies,
                                                const BufferAssignment& buffers);

}  // namespace hlo::gpu
