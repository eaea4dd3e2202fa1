// The worklist that cse, constant-fold and algsimp share.
#pragma once

#include <memory>

#include "hlo/transforms/rewriter.h"

namespace hlo {

// The body of a fusion or an async-start is part of its caller, and was shaped for a back end.
inline bool IsOwned(const Computation& computation) {
  return computation.is_fused() || computation.is_async();
}

// One way to replace an instruction by another of the same value.
class Simplifier {
 public:
  virtual ~Simplifier() = default;

  // Called before the first Rewrite in a computation.
  virtual void Enter(Computation&) {}
  // Called for every computation, callees first, whether or not it was entered. Returns whether its
  // callers need a visit even if it has not changed.
  virtual bool Finish(Computation&) { return false; }

  // Replaces the instruction, or returns false and changes nothing. New instructions must be stored
  // just before it.
  virtual bool Rewrite(Instruction* instruction) = 0;
};

std::unique_ptr<Simplifier> MakeDuplicateMerger(Rewriter& rewriter);
struct FoldingLimits {
  int64_t max_elements;
  int64_t max_steps;
};
// Without limits, it reads the pass's options.
std::unique_ptr<Simplifier> MakeConstantFolder(Rewriter& rewriter);
std::unique_ptr<Simplifier> MakeConstantFolder(Rewriter& rewriter, FoldingLimits limits);
// Fails if the option 'disable' names no rule.
absl::StatusOr<std::unique_ptr<Simplifier>> MakeRuleApplier(Rewriter& rewriter);

// Offers each instruction of the computations that have changed to the simplifiers in turn,
// operands first, and again when a rewrite touches it.
absl::Status Sweep(Rewriter& rewriter, absl::Span<Simplifier* const> simplifiers);

}  // namespace hlo
