// hlo-opt with extra passes, most of them wrong on purpose, to test how faults are caught.
#include <csignal>

#include "hlo/driver/opt_main.h"
#include "hlo/ir/builder.h"
#include "hlo/transforms/rewriter.h"

namespace hlo {
namespace {

using enum Opcode;

// A pass that calls `Edit` on each instruction of one opcode.
template <Opcode kOpcode, void (*Edit)(Instruction&)>
absl::Status ForEach(Computation& computation, Rewriter&) {
  for (Instruction* instruction : computation.Snapshot()) {
    if (!instruction->is_erased() && instruction->Is(kOpcode)) Edit(*instruction);
  }
  return absl::OkStatus();
}

void Replace(Instruction& old, Instruction* replacement) {
  old.ReplaceUsesWith(replacement);
  old.parent()->Erase(&old);
}

void SwapOperands(Instruction& binary) {
  Instruction* first = binary.operand(0);
  binary.SetOperand(0, binary.operand(1));
  binary.SetOperand(1, first);
}

void KeepFirstOperand(Instruction& binary) { Replace(binary, binary.operand(0)); }

void SubtractToZero(Instruction& subtract) {
  if (subtract.operand(0) != subtract.operand(1)) return;
  Replace(subtract, Builder(&subtract).Splat(subtract.shape(), 0));
}

// (a + b) + c  =>  a + (b + c)
void Reassociate(Instruction& add) {
  const Instruction* inner = add.operand(0);
  if (!inner->Is(kAdd)) return;
  add.SetOperand(1, Builder(&add).Infer(kAdd, {inner->operand(1), add.operand(1)}));
  add.SetOperand(0, inner->operand(0));
}

// Right, since the order of a reduction is free.
void ReverseTerms(Instruction& reduce) {
  const DimensionsAttrs axes = {reduce.attrs<ReduceAttrs>().dimensions};
  reduce.SetOperand(0, Builder(&reduce).Infer(kReverse, {reduce.operand(0)}, axes));
}

void DropOutfeed(Instruction& outfeed) { Replace(outfeed, outfeed.operand(1)); }

void RepeatOutfeed(Instruction& outfeed) {
  outfeed.SetOperand(1, Builder(&outfeed).Clone(outfeed, outfeed.operands()));
}

void DelayFirstCall(Instruction& call) {
  if (call.attrs<CustomCallAttrs>().target == "first") call.parent()->Move(&call, nullptr);
}

void LoopForever(Instruction& loop) {
  Computation& condition = *loop.while_condition();
  condition.set_root(Builder(condition).Integer(ElementType::kPred, 1));
}

template <int kSignal>
absl::Status Raise(Computation&, Rewriter&) {
  std::raise(kSignal);
  return absl::OkStatus();
}

}  // namespace
}  // namespace hlo

int main(int argc, char** argv) {
  using namespace hlo;
  OptConfig config;
  const auto add = [&](std::string_view name, ComputationPass* pass) {
    config.passes.push_back({.name = name, .summary = "For tests.", .run = pass});
  };
  add("commute-add", ForEach<kAdd, SwapOperands>);
  add("commute-subtract", ForEach<kSubtract, SwapOperands>);
  add("drop-add", ForEach<kAdd, KeepFirstOperand>);
  add("drop-maximum", ForEach<kMaximum, KeepFirstOperand>);
  add("subtract-to-zero", ForEach<kSubtract, SubtractToZero>);
  add("reassociate", ForEach<kAdd, Reassociate>);
  add("reverse-terms", ForEach<kReduce, ReverseTerms>);
  add("drop-outfeed", ForEach<kOutfeed, DropOutfeed>);
  add("repeat-outfeed", ForEach<kOutfeed, RepeatOutfeed>);
  add("delay-first-call", ForEach<kCustomCall, DelayFirstCall>);
  add("loop-forever", ForEach<kWhile, LoopForever>);
  add("crash", Raise<SIGSEGV>);
  add("hang-up", Raise<SIGHUP>);
  add("exceed-cpu-limit", Raise<SIGXCPU>);
  return HloOptMain(argc, argv, config);
}
