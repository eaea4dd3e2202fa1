// Runs all branches of a conditional and selects among their results, where that takes less time
// than a branch in a CUDA graph does. The ops then fuse with those around them.
//
//   conditional(p, a, b), true_computation=f, false_computation=g    =>    select(p, f(a), g(b))
#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "hlo/analysis/call_graph.h"
#include "hlo/analysis/kernel_cost.h"
#include "hlo/transforms/rewriter.h"
#include "lib/transforms/loops/control_flow.h"
#include "lib/transforms/loops/selects.h"
#include "lib/transforms/loops/tuples.h"

namespace hlo::gpu {
namespace {

// Bounds the code of the kernel that all branches become.
constexpr int64_t kMaxInstructions = 300;

// What a branch adds to the kernels around it, bytes aside. Nothing if an op would not fuse.
std::optional<double> SecondsOf(const Computation& branch, const DeviceModel& device) {
  double seconds = 0;
  for (const Instruction* op : branch.instructions()) {
    if (op->has_control_edges() || op->sharding() || op->shape().is_dynamic()) return std::nullopt;
    if (op->Is(Opcode::kParameter, Opcode::kConstant, Opcode::kTuple, Opcode::kGetTupleElement)) {
      continue;
    }
    const FusionRole role = RoleOf(*op);
    if (role != FusionRole::kLoop && role != FusionRole::kReduction) return std::nullopt;
    const Instruction& swept = role == FusionRole::kLoop ? *op : *op->operand(0);
    seconds += FlopsPerElement(*op) * static_cast<double>(swept.shape().element_count()) /
               device.flops_per_second;
    if (role == FusionRole::kReduction) seconds += device.launch_seconds;
  }
  return seconds;
}

std::string_view Obstacle(const Instruction& conditional, Rewriter& rewriter) {
  if (!MayBecomeSelects(conditional, rewriter) || rewriter.HasSideEffect(conditional)) {
    return "its result cannot be selected";
  }
  const DeviceModel device;
  double seconds = 0;
  int64_t instructions = 0;
  int64_t read_bytes = 0;
  for (const Computation* branch : conditional.callees()) {
    instructions += branch->instruction_count();
    if (instructions > kMaxInstructions) return "its branches are long";
    const std::optional<double> own = SecondsOf(*branch, device);
    if (!own) return "a branch needs a launch of its own";
    seconds += *own;
    read_bytes = std::max(read_bytes, branch->parameter(0)->shape().byte_size());
  }
  // A select touches whole arrays, even those that a branch would only hand on.
  seconds +=
      (static_cast<double>(read_bytes) + static_cast<double>(conditional.shape().byte_size())) /
      device.bytes_per_second;
  return seconds <= device.branch_seconds ? "" : "running all its branches would take longer";
}

}  // namespace

absl::Status SpeculateBranches(Module& module, Rewriter& rewriter) {
  if (!MayHave(module, Opcode::kConditional)) return absl::OkStatus();
  GrowthLimit limit(rewriter);
  const CallGraph graph(module);
  for (Computation* computation : graph.buffer_computations()) {
    if (computation->is_erased() || graph.IsEmbedded(*computation)) continue;
    bool has_changed = false;
    for (Instruction* conditional : InstructionsOf(*computation, Opcode::kConditional)) {
      if (const std::string_view obstacle = Obstacle(*conditional, rewriter); !obstacle.empty()) {
        rewriter.Remark(*conditional, "'{}' stays: {}", conditional->name(), obstacle);
      } else if (limit.Allow(*conditional, kMaxInstructions)) {
        rewriter.Remark(*conditional, "'{}' runs all its branches", conditional->name());
        rewriter.Count("conditionals replaced");
        ReplaceWithSelects(conditional);
        for (Computation* branch : conditional->callees()) module.EraseIfUnused(branch);
        has_changed = true;
      }
    }
    if (has_changed) ForwardTupleElements(*computation, rewriter);
  }
  return absl::OkStatus();
}

}  // namespace hlo::gpu
