#include "hlo/transforms/pass_manager.h"

#include <algorithm>
#include <chrono>

#include "hlo/ir/builder.h"
#include "hlo/ir/verifier.h"
#include "hlo/transforms/running_pass.h"
#include "lib/transforms/changed_computations.h"
#include "llvm/Support/SaveAndRestore.h"

namespace hlo {
namespace {

// Passes that converge need few rounds; passes that undo each other would never stop.
constexpr int kMaxFixpointRounds = 1000;

constinit thread_local std::string_view running_pass;

absl::Status RunOnComputations(ComputationPass& pass, Rewriter& rewriter) {
  return VisitChangedComputations(
      rewriter, [&](Computation& computation) { return pass(computation, rewriter); },
      [](Computation&) { return false; });
}

int64_t CallCount(const Module& module) {
  int64_t count = 0;
  for (const Computation* computation : module.Computations()) count += computation->caller_count();
  return count;
}

// A fused computation may have none, but a pass that inlines a body or a branch there can bring
// some.
void EraseDeadFusedOps(Module& module, Rewriter& rewriter, uint64_t since) {
  std::vector<Instruction*> unused;
  for (const Computation* computation : module.Computations()) {
    if (computation->revision() <= since || !computation->is_fused()) continue;
    for (Instruction* op : computation->instructions()) {
      if (!op->has_uses() && !op->is_root()) unused.push_back(op);
    }
  }
  for (Instruction* op : unused) rewriter.EraseIfDead(op);
}

// A send or a recv that was passed on may have lost the tuple, loop or call that stood between it
// and ops that take it apart. It gets a tuple back.
void WrapTransfers(Module& module, uint64_t since) {
  for (Computation* computation : module.Computations()) {
    if (computation->revision() <= since ||
        !(computation->MayHave(Opcode::kSend) || computation->MayHave(Opcode::kRecv))) {
      continue;
    }
    for (Instruction* op : computation->instructions()) {
      if (!op->Is(Opcode::kSend, Opcode::kRecv) || MayHaveUsersOf(*op, *op)) continue;
      Builder builder(op);
      Instruction* tuple = builder.Tuple({op});
      op->ReplaceUsesWith(builder.GetTupleElement(tuple, 0));
      tuple->SetOperand(0, op);
    }
  }
}

absl::Status RestoreOrder(Module& module, uint64_t since) {
  for (Computation* computation : module.Computations()) {
    if (computation->revision() <= since) continue;
    if (const Instruction* on_cycle = computation->RestoreOrder()) {
      return Error(on_cycle->location(), "'{}' depends on itself", on_cycle->name());
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::string_view RunningPass() { return running_pass; }

absl::Status PassManager::Run(const Pipeline& pipeline, Module& module) {
  started_at_.clear();
  HLO_RETURN_IF_ERROR(RunSteps(pipeline, module));
  for (PassObserver* observer : options_.observers) HLO_RETURN_IF_ERROR(observer->Finish());
  return absl::OkStatus();
}

absl::Status PassManager::RunSteps(const Pipeline& pipeline, Module& module) {
  for (const PipelineStep& step : pipeline) {
    HLO_RETURN_IF_ERROR(step.invocation.pass ? RunPass(step.invocation, module)
                                             : RunToFixpoint(step.fixpoint, module));
  }
  return absl::OkStatus();
}

absl::Status PassManager::RunToFixpoint(const Pipeline& pipeline, Module& module) {
  int64_t fewest_calls = INT64_MAX;
  for (int round = 0; round < kMaxFixpointRounds; ++round) {
    const uint64_t before = module.revision();
    HLO_RETURN_IF_ERROR(RunSteps(pipeline, module));
    if (module.revision() == before) return absl::OkStatus();
    // A chain of loops and branches may go one link a round, but cannot go on doing so.
    if (const int64_t calls = CallCount(module); calls < fewest_calls) {
      fewest_calls = calls;
      round = 0;
    }
  }
  return Error("a fixpoint still changes the module after {} rounds", kMaxFixpointRounds);
}

absl::Status PassManager::RunPass(const PassInvocation& invocation, Module& module) {
  const PassInfo& pass = *invocation.pass;
  if (std::ranges::contains(options_.disabled, &pass)) return absl::OkStatus();
  const uint64_t before = module.revision();
  const uint64_t last_start = std::exchange(started_at_[&invocation], before);
  if (last_start == before) return absl::OkStatus();  // It has seen this very module.
  const llvm::SaveAndRestore is_running(running_pass, pass.name);
  for (PassObserver* observer : options_.observers) {
    HLO_RETURN_IF_ERROR(observer->BeforePass(pass, module));
  }

  const auto start = std::chrono::steady_clock::now();
  Rewriter rewriter(module, *this, invocation);
  rewriter.last_seen_revision_ = last_start;
  if (auto* const* run = std::get_if<ModulePass*>(&pass.run)) {
    HLO_RETURN_IF_ERROR((*run)(module, rewriter));
  } else {
    HLO_RETURN_IF_ERROR(RunOnComputations(*std::get<ComputationPass*>(pass.run), rewriter));
  }
  const bool changed = module.revision() != before;
  if (changed) {
    EraseDeadFusedOps(module, rewriter, before);
    WrapTransfers(module, before);
  }
  absl::Status status = changed ? RestoreOrder(module, before) : absl::OkStatus();

  PassRecord& record = RecordOf(pass);
  record.runs += 1;
  record.changing_runs += changed ? 1 : 0;
  record.seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  if (changed && options_.verify_each) {
    if (status.ok()) status = VerifyStructure(module);
    if (status.ok()) status = Verify(module);
  }
  if (!status.ok()) return Error(status).Note({}, "the pass {} made the module invalid", pass.name);
  for (PassObserver* observer : options_.observers) {
    HLO_RETURN_IF_ERROR(observer->AfterPass(pass, module, changed));
  }
  return absl::OkStatus();
}

PassManager::PassRecord& PassManager::RecordOf(const PassInfo& pass) {
  const auto found = std::ranges::find(records_, &pass, &PassRecord::pass);
  return found != records_.end() ? *found : records_.emplace_back(&pass);
}

}  // namespace hlo
