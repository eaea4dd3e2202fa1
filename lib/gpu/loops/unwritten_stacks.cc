// A scan fills its results with zeros before it overwrites every row. This marks such a value, and
// the plan then leaves its memory as it finds it.
//
//   ys = broadcast(zero)          =>    ys = fusion(), kind=kCustom,
//   while(tuple(i, xs, ys))                  backend_config={"unwritten":true}
#include "hlo/gpu/unwritten_stacks.h"

#include <cstdint>
#include <string_view>

#include "hlo/ir/builder.h"
#include "lib/gpu/loops/scans.h"

namespace hlo::gpu {
namespace {

constexpr std::string_view kMark = R"({"unwritten":true})";

// It holds zeros, so that the module still has a meaning.
Instruction* Unwritten(Instruction* before, Shape shape) {
  Builder inside(*before->module().AddComputation("unwritten.zeros"));
  inside.Inherit(*before);
  inside.computation().set_root(inside.Splat(shape, 0));
  Instruction* fusion = Builder(before)
                            .Named("unwritten")
                            .Add(Opcode::kFusion, shape, {},
                                 FusionAttrs{.kind = FusionKind::kCustom}, {&inside.computation()});
  fusion->set_annotations({.backend_config = Symbol(kMark)});
  return fusion;
}

}  // namespace

bool IsLeftUnwritten(const Instruction& instruction) {
  return instruction.Is(Opcode::kFusion) && instruction.backend_config() == kMark;
}

absl::Status LeaveStacksUnwritten(Module&, Rewriter& rewriter) {
  ForEachScan(rewriter, [&](Instruction* loop, const Trips& trips) {
    Instruction* state = loop->operand(0);
    for (int64_t slot = 0; slot < state->operand_count(); ++slot) {
      Instruction* initial = state->operand(slot);
      if (IsLeftUnwritten(*initial) || !WriteOfRow(*loop, trips, slot)) continue;
      rewriter.Remark(*loop, "'{}' overwrites all of slot {}, which needs no initial value",
                      loop->name(), slot);
      rewriter.Count("stacks left unwritten");
      state->SetOperand(slot, Unwritten(state, initial->shape()));
      rewriter.EraseIfDead(initial);
    }
  });
  return absl::OkStatus();
}

}  // namespace hlo::gpu
