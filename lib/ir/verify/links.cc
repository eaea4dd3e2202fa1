// What an instruction demands of the instructions and computations that it is linked to.
#include <algorithm>

#include "hlo/ir/threads.h"
#include "hlo/ir/verifier.h"
#include "lib/ir/verify/checks.h"

namespace hlo::verify {
namespace {

struct AsyncPair {
  Opcode start;
  Opcode done;
};

constexpr AsyncPair kAsyncPairs[] = {
    {Opcode::kAsyncStart, Opcode::kAsyncDone},
    {Opcode::kCopyStart, Opcode::kCopyDone},
    {Opcode::kSend, Opcode::kSendDone},
    {Opcode::kRecv, Opcode::kRecvDone},
    {Opcode::kAllGatherStart, Opcode::kAllGatherDone},
    {Opcode::kAllReduceStart, Opcode::kAllReduceDone},
    {Opcode::kCollectivePermuteStart, Opcode::kCollectivePermuteDone},
};

AsyncPair PairOf(Opcode opcode) {
  for (const AsyncPair& pair : kAsyncPairs) {
    if (pair.start == opcode || pair.done == opcode) return pair;
  }
  return kAsyncPairs[0];  // Of async-update.
}

bool IsLink(const Instruction& link, Opcode end) {
  return link.Is(end) ||
         (link.Is(Opcode::kAsyncUpdate) && PairOf(end).start == Opcode::kAsyncStart);
}

// A pipelined transfer is started in one iteration of a loop and finished in the next.
bool MayCrossLoops(const AsyncPair& pair) {
  return pair.start == Opcode::kSend || pair.start == Opcode::kRecv;
}

bool IsPassedOn(const Instruction& start) {
  if (!start.has_uses()) return start.is_root() && !start.parent()->is_entry();
  return std::ranges::all_of(start.uses(), [](const Use* use) {
    return use->user()->Is(Opcode::kTuple, Opcode::kWhile, Opcode::kCall, Opcode::kConditional);
  });
}

absl::Status CheckUser(const Instruction& start, const AsyncPair& pair) {
  const Instruction* user = start.SoleUser();
  if (user && IsLink(*user, pair.done)) return absl::OkStatus();
  if (MayCrossLoops(pair) && IsPassedOn(start)) return absl::OkStatus();
  return Error(start.location(), "the only user of {} must be its {}, but '{}' has {}",
               start.opcode(), pair.done, start.name(),
               user ? Format("the {} '{}'", user->opcode(), user->name())
                    : Count(std::ssize(start.Users()), "user"));
}

std::string_view DifferingAttribute(const Instruction& transfer, const Instruction& done) {
  const auto& first = transfer.attrs<TransferAttrs>();
  const auto& second = done.attrs<TransferAttrs>();
  if (first.channel_id != second.channel_id) return "channel_id";
  return first.is_host_transfer == second.is_host_transfer ? "" : "is_host_transfer";
}

absl::Status CheckStart(const Instruction& done, const AsyncPair& pair) {
  const Instruction& start = *done.operand(0);
  if (!IsLink(start, pair.start)) {
    if (MayCrossLoops(pair) && !start.HasTrait(kAsyncStart)) return absl::OkStatus();
    return Error(done.location(), "the operand of {} must be its {}, but is the {} '{}'",
                 done.opcode(), pair.start, start.opcode(), start.name());
  }
  if (!start.Is(Opcode::kSend, Opcode::kRecv)) return absl::OkStatus();
  const std::string_view differing = DifferingAttribute(start, done);
  if (differing.empty()) return absl::OkStatus();
  return Error(done.location(), "{} and its {} differ in '{}'", done.opcode(), start.opcode(),
               differing)
      .Note(start.location(), "'{}' is here", start.name());
}

absl::Status CheckThreads(const Instruction& op, Symbol thread) {
  for (const Computation* callee : op.callees()) {
    if (callee->execution_thread() == thread) continue;
    return Error(op.location(), "{} runs '{}' on thread \"{}\", but it belongs to \"{}\"",
                 op.opcode(), callee->name(), NameOfThread(thread),
                 NameOfThread(callee->execution_thread()))
        .Note(callee->location(), "'{}' is defined here", callee->name());
  }
  return absl::OkStatus();
}

absl::Status CheckFused(const Instruction& fusion) {
  const Computation& fused = *fusion.callee();
  if (fused.caller_count() != 1) {
    return Error(fusion.location(),
                 "the fused computation '{}' has {} callers, but may have only one", fused.name(),
                 fused.caller_count());
  }
  return absl::OkStatus();
}

absl::Status CheckComposite(const Instruction& call) {
  const FrontendAttributes attributes = call.annotations().frontend_attributes;
  if (Lookup(attributes, "composite.name").value_or("").empty()) {
    return Error(call.location(), "a composite call needs the frontend attribute 'composite.name'");
  }
  const std::string_view version = Lookup(attributes, "composite.version").value_or("0");
  if (version.empty() ||
      !std::ranges::all_of(version, [](char c) { return c >= '0' && c <= '9'; })) {
    return Error(call.location(), "'composite.version' is \"{}\", but must be a number from 0 up",
                 version);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckAsyncLinks(const Instruction& op) {
  const AsyncPair pair = PairOf(op.opcode());
  if (!op.Is(pair.start)) HLO_RETURN_IF_ERROR(CheckStart(op, pair));
  return op.Is(pair.done) ? absl::OkStatus() : CheckUser(op, pair);
}

absl::Status CheckCallees(const Instruction& op) {
  for (const Computation* callee : op.callees()) {
    if (callee->is_entry()) {
      return Error(op.location(), "{} calls '{}', but the entry cannot be called", op.opcode(),
                   callee->name());
    }
  }
  switch (op.opcode()) {
    case Opcode::kAsyncStart:
      return CheckThreads(op, op.attrs<AsyncStartAttrs>().execution_thread);
    case Opcode::kCall:
      return op.attrs<CallAttrs>().is_composite ? CheckComposite(op) : absl::OkStatus();
    case Opcode::kFusion:
      HLO_RETURN_IF_ERROR(CheckFused(op));
      [[fallthrough]];
    case Opcode::kWhile:
    case Opcode::kConditional:
      return CheckThreads(op, op.parent()->execution_thread());
    default:
      return absl::OkStatus();
  }
}

}  // namespace hlo::verify

namespace hlo {

bool MayHaveUsersOf(const Instruction& transfer, const Instruction& value) {
  const Instruction* user = value.SoleUser();
  if (!user || !user->Is(verify::PairOf(transfer.opcode()).done)) return verify::IsPassedOn(value);
  return verify::DifferingAttribute(transfer, *user).empty();
}

}  // namespace hlo
