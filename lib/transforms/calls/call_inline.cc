// Replaces calls with the bodies of their callees.
//
//   f { p = parameter(0)
//       ROOT s = sine(p) }
//   y = call(x), to_apply=f    =>    s = sine(x)
#include <algorithm>
#include <ranges>

#include "hlo/transforms/inliner.h"
#include "hlo/transforms/rewriter.h"
#include "lib/transforms/calls/call_context.h"

namespace hlo {
namespace {

bool IsInlineable(const Instruction& instruction) {
  return instruction.Is(Opcode::kCall) && ObstacleToInlining(instruction).empty();
}

class Inliner {
 public:
  Inliner(Module& module, Rewriter& rewriter)
      : module_(module), rewriter_(rewriter), context_(module), facts_(module) {}

  // A callee with several calls is flattened first, and then copied. One with a single call is
  // expanded after it has moved into its caller, or a chain of calls would move N^2 instructions.
  absl::Status Run() {
    const auto may_call = [](const Computation* computation) {
      return computation->MayHave(Opcode::kCall);
    };
    if (std::ranges::none_of(module_.Computations(), may_call)) return absl::OkStatus();
    const std::vector<Computation*> order = module_.CalleesFirst();
    if (absl::Status status = Survey(order); !status.ok()) {
      if (rewriter_.IntOption("may-decline") == 0) return status;
      rewriter_.Remark(*module_.entry()->root(), "no call is inlined: {}", MessageOf(status));
      return absl::OkStatus();
    }
    for (Computation* computation : order) {
      if (facts_[computation].calls_to_it > 1) Flatten(*computation);
    }
    for (Computation* computation : std::views::reverse(order)) {
      if (!computation->is_erased()) Flatten(*computation);
    }
    return absl::OkStatus();
  }

 private:
  struct Facts {
    int64_t calls_to_it = 0;  // That will be inlined.
    int64_t flat_size = 0;    // With what it owns, once they are. Stops just past the limit.
    bool has_calls = false;   // That are still to be inlined.
  };

  // Works out the size of the result, so that an expansion past the limit never starts.
  absl::Status Survey(const std::vector<Computation*>& callees_first) {
    const int64_t size = module_.InstructionCount();
    const int64_t too_many =
        std::clamp(rewriter_.options().max_instructions, size, INT64_MAX / 8) + 1;
    const Instruction* largest = nullptr;
    for (const Computation* computation : callees_first) {
      Facts& facts = facts_[computation];
      facts.flat_size = computation->instruction_count();
      if (!computation->has_callees()) continue;
      for (const Instruction* caller : computation->instructions()) {
        if (caller->callees().empty()) continue;
        Facts& callee = facts_[caller->callee()];
        if (IsInlineable(*caller)) {
          ++callee.calls_to_it;
          facts.has_calls = true;
          facts.flat_size += callee.flat_size - caller->operand_count() - 1;
          if (!largest || callee.flat_size > facts_[largest->callee()].flat_size) largest = caller;
        } else if (caller->Is(Opcode::kFusion, Opcode::kAsyncStart)) {
          facts.flat_size += callee.flat_size;
        } else if (caller->Is(Opcode::kCall)) {
          rewriter_.Remark(*caller, "'{}' is not inlined: {}", caller->name(),
                           ObstacleToInlining(*caller));
        }
        facts.flat_size = std::min(facts.flat_size, 2 * too_many);
      }
    }
    if (!largest) return absl::OkStatus();

    int64_t total = 0;
    for (const Computation* computation : callees_first) {
      const Facts& facts = facts_[computation];
      const bool goes = facts.calls_to_it > 0 && facts.calls_to_it == computation->caller_count();
      if (goes || computation->is_fused() || computation->is_async()) continue;
      total = std::min(total + facts.flat_size, too_many);
    }
    if (total <= size) return absl::OkStatus();
    return rewriter_.CheckSize(total, largest->location(), "inlining");
  }

  void Flatten(Computation& computation) {
    if (!std::exchange(facts_[&computation].has_calls, false)) return;
    for (Instruction* next = computation.first(); next;) {
      if (!IsInlineable(*next)) {
        next = next->next();
        continue;
      }
      Instruction* const before = next->previous();
      Inline(next);
      next = before ? before->next() : computation.first();  // The body may have calls of its own.
    }
    for (Instruction* instruction : std::exchange(unused_, {})) rewriter_.EraseIfDead(instruction);
  }

  void Inline(Instruction* call) {
    Computation& callee = *call->callee();
    rewriter_.Remark(*call, "inlined '{}' into '{}'", callee.name(), call->parent()->name());
    rewriter_.Count("calls inlined");
    Computation& caller = *call->parent();
    Instruction* const before = call->previous();
    Instruction* const after = call->next();
    if (callee.caller_count() == 1 && !callee.is_entry()) {
      InlineOnlyCall(call, context_);
      rewriter_.Count("computations dropped");
    } else {
      InlineCall(call, context_);
    }
    for (Instruction* argument : call->operands()) NoteIfUnused(argument);
    for (Instruction* op = before ? before->next() : caller.first(); op != after; op = op->next()) {
      NoteIfUnused(op);
    }
  }

  void NoteIfUnused(Instruction* instruction) {
    if (!instruction->has_uses()) unused_.push_back(instruction);
  }

  Module& module_;
  Rewriter& rewriter_;
  CallContext context_;
  ComputationMap<Facts> facts_;
  std::vector<Instruction*> unused_;  // Arguments and results that inlining may have left dead.
};

}  // namespace

absl::Status InlineCalls(Module& module, Rewriter& rewriter) {
  return Inliner(module, rewriter).Run();
}

}  // namespace hlo
