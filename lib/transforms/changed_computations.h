// The walk of a pass that works on one computation at a time.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "hlo/transforms/rewriter.h"

namespace hlo {

// Calls `visit`, callees first, for each computation that the pass has not seen as it is, and for
// their callers, in which a change may open a rewrite. Each is back in order before its callers'
// turn. `finish` follows for every computation, and returns whether its callers are due anyway.
absl::Status VisitChangedComputations(Rewriter& rewriter,
                                      absl::FunctionRef<absl::Status(Computation&)> visit,
                                      absl::FunctionRef<bool(Computation&)> finish);

}  // namespace hlo
