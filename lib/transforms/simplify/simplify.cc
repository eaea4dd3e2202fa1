// Merges, folds and applies rules to each instruction before moving on to its users.
//
//   a = sine(x)
//   b = sine(x)
//   same = compare(a, b), type=TOTALORDER, direction=EQ    =>    users of y read u
//   y = select(same, u, v)
//
// Each of the three opens work for the others. Run in turn, they would need a round for each link
// of such a chain.
#include "hlo/transforms/rewriter.h"
#include "lib/transforms/simplify/sweep.h"

namespace hlo {

absl::Status Simplify(Module&, Rewriter& rewriter) {
  HLO_ASSIGN_OR_RETURN(const auto rules, MakeRuleApplier(rewriter));
  const auto merger = MakeDuplicateMerger(rewriter);
  const auto folder = MakeConstantFolder(rewriter);
  return Sweep(rewriter, {merger.get(), folder.get(), rules.get()});
}

}  // namespace hlo
