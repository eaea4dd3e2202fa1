// Presents an instruction that is one kernel already to KernelModel.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "hlo/analysis/kernel_cost.h"
#include "hlo/ir/id_map.h"

namespace hlo {
namespace {

struct KernelGraph {
  int32_t AddInput(const Instruction& value) {
    ops.push_back({&value});
    return inputs.emplace_back(static_cast<int32_t>(ops.size() - 1));
  }

  int32_t AddMember(const Instruction& op) {
    const bool is_plain = op.Is(Opcode::kConstant, Opcode::kGetTupleElement);
    ops.push_back({&op, is_plain ? FusionRole::kLoop : RoleOf(op)});
    return members.emplace_back(static_cast<int32_t>(ops.size() - 1));
  }

  std::vector<KernelOp> ops;
  std::vector<int32_t> members;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
};

KernelGraph GraphOfOp(const Instruction& op) {
  KernelGraph graph;
  for (const Instruction* operand : op.operands()) graph.AddInput(*operand);
  graph.outputs = {graph.AddMember(op)};
  graph.ops.back().operands.assign(graph.inputs.begin(), graph.inputs.end());
  return graph;
}

KernelGraph GraphOfFusion(const Computation& fused) {
  KernelGraph graph;
  InstructionMap<int32_t> ids(fused);
  for (const Instruction* op : fused.instructions()) {
    if (op->Is(Opcode::kParameter)) {
      ids[op] = graph.AddInput(*op);
    } else if (op->is_root() && op->Is(Opcode::kTuple)) {
      for (const Instruction* output : op->operands()) graph.outputs.push_back(ids[output]);
      return graph;
    } else {
      ids[op] = graph.AddMember(*op);
      for (const Instruction* operand : op->operands()) {
        graph.ops.back().operands.push_back(ids[operand]);
      }
    }
  }
  graph.outputs = {ids[fused.root()]};
  return graph;
}

bool IsModelled(const KernelGraph& graph) {
  const auto has_elements = [&](int32_t id) {
    const Shape shape = graph.ops[id].instruction->shape();
    return shape.is_array() && shape.element_count() > 0;
  };
  const auto has_role = [&](int32_t id) {
    const KernelOp& op = graph.ops[id];
    return op.role != FusionRole::kNone &&
           (has_elements(id) || !op.instruction->Is(Opcode::kConstant, Opcode::kGetTupleElement));
  };
  return std::ranges::all_of(graph.inputs, has_elements) &&
         std::ranges::all_of(graph.members, has_role);
}

}  // namespace

std::optional<KernelCost> EstimateKernel(const Instruction& instruction, DeviceModel device) {
  const KernelGraph graph = instruction.Is(Opcode::kFusion) ? GraphOfFusion(*instruction.callee())
                                                            : GraphOfOp(instruction);
  if (!IsModelled(graph)) return std::nullopt;
  const auto cost =
      KernelModel(graph.ops, device).Estimate(graph.members, graph.inputs, graph.outputs);
  // A view costs nothing to the model, but as a kernel of its own it is a copy.
  return cost && cost->seconds > 0 ? std::optional(*cost) : std::nullopt;
}

}  // namespace hlo
