// Walks over loops and conditionals, and a bound on the code that passes copy on the way.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "hlo/transforms/rewriter.h"

namespace hlo {

// False if no computation has ever had the opcode.
bool MayHave(const Module& module, Opcode opcode);

// In stored order.
std::vector<Instruction*> InstructionsOf(const Computation& computation, Opcode opcode);

// Offers each instruction of the opcode to `dissolve`, which may put other instructions in its
// place, and then returns true. Those are offered in turn. Callers come first, so that the inside
// of a nest is copied once and not once for each level.
void DissolveOutsideIn(Opcode opcode, Rewriter& rewriter,
                       absl::FunctionRef<bool(Instruction*)> dissolve);

// Copies of shared computations can double a module at each level of calls. A pass that is free to
// leave things as they are stops well before the limit at which others must fail.
class GrowthLimit {
 public:
  explicit GrowthLimit(Rewriter& rewriter) : rewriter_(rewriter) {}

  // Books that many more instructions, or refuses with a remark.
  bool Allow(const Instruction& cause, int64_t instruction_count);
  // Gives `caller` its own copy of each callee that is shared, or refuses with a remark.
  bool Unshare(Instruction* caller);

 private:
  Rewriter& rewriter_;
  std::optional<int64_t> size_;
};

}  // namespace hlo
