// Replaces a conditional by all its branches and a choice among their results.
#pragma once

#include "hlo/transforms/rewriter.h"

namespace hlo {

// Looks at the conditional alone. Whether its branches may all run is for the caller to judge.
bool MayBecomeSelects(const Instruction& conditional, const Rewriter& rewriter);

// Erases the conditional, but not its branches.
void ReplaceWithSelects(Instruction* conditional);

}  // namespace hlo
