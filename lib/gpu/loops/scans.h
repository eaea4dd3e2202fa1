// Scans: counted loops that read and write *stacks*, arrays of which each trip has one row.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "hlo/gpu/trips.h"
#include "hlo/transforms/rewriter.h"

namespace hlo::gpu {

// Visits the counted loops outside kernels that have no side effect, and whose slots may change as
// they stand. Inner loops come first, and those of one computation in their stored order.
void ForEachScan(Rewriter& rewriter,
                 absl::FunctionRef<void(Instruction* loop, const Trips& trips)> visit);

// A dynamic-slice or dynamic-update-slice that meets each row of a slot in one trip.
struct RowAccess {
  Instruction* op = nullptr;
  int64_t slot = 0;
  Progression row;

  // The instruction whose value is `row`.
  Instruction* index() const { return op->operand(op->Is(Opcode::kDynamicSlice) ? 1 : 2); }
};

// If the value is, reshapes aside, a row of a stack that the loop does not change.
std::optional<RowAccess> ReadOfRow(const Trips& trips, Instruction* value);
// If all that the body does with the slot is to overwrite a row of it.
std::optional<RowAccess> WriteOfRow(const Instruction& loop, const Trips& trips, int64_t slot);

Instruction* SkipReshapes(Instruction* value);

}  // namespace hlo::gpu
