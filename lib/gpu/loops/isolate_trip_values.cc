// Keeps from fusion the ops in a loop body that need no launch at all, as trip_values.h describes.
//
//   next = add(i, one)                    next = fusion(i, one), kind=kCustom
//   x = dynamic-slice(xs, i, zero)   =>   x = fusion(xs, i, zero), kind=kCustom
//   y = dot(x, w)                         y = dot(x, w)
#include <vector>

#include "hlo/gpu/trip_values.h"
#include "hlo/gpu/trips.h"
#include "hlo/transforms/rewriter.h"

namespace hlo::gpu {

absl::Status IsolateTripValues(Module& module, Rewriter& rewriter) {
  const TripValues values(module);
  std::vector<Instruction*> ops;
  for (const Computation* computation : module.Computations()) {
    for (Instruction* op : computation->instructions()) {
      if (values.IsFree(*op) && !op->Is(Opcode::kFusion) && !op->has_control_edges()) {
        ops.push_back(op);
      }
    }
  }
  for (Instruction* op : ops) {
    rewriter.Remark(*op, "'{}' follows from the trip, and needs no launch", op->name());
    rewriter.Count("ops isolated");
    Isolate(op);
  }
  return absl::OkStatus();
}

}  // namespace hlo::gpu
