#include "lib/transforms/changed_computations.h"

#include <algorithm>

#include "hlo/ir/id_map.h"

namespace hlo {
namespace {

bool CallsAny(const Computation& computation, const ComputationMap<bool>& callees) {
  return computation.has_callees() &&
         std::ranges::any_of(computation.instructions(), [&](const Instruction* instruction) {
           return std::ranges::any_of(instruction->callees(),
                                      [&](const Computation* callee) { return callees[callee]; });
         });
}

}  // namespace

absl::Status VisitChangedComputations(Rewriter& rewriter,
                                      absl::FunctionRef<absl::Status(Computation&)> visit,
                                      absl::FunctionRef<bool(Computation&)> finish) {
  ComputationMap<bool> is_changed(rewriter.module());
  for (Computation* computation : rewriter.module().CalleesFirst()) {
    if (computation->is_erased()) continue;
    const uint64_t revision = computation->revision();
    if (revision > rewriter.last_seen_revision() || CallsAny(*computation, is_changed)) {
      is_changed[computation] = true;
      HLO_RETURN_IF_ERROR(visit(*computation));
      // A cycle is left for the pass manager to report.
      if (computation->revision() != revision) computation->RestoreOrder();
    }
    if (finish(*computation)) is_changed[computation] = true;
  }
  return absl::OkStatus();
}

}  // namespace hlo
