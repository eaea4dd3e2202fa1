#include "lib/transforms/expand/expander.h"

#include <algorithm>
#include <vector>

#include "hlo/support/limits.h"

namespace hlo::expand {
namespace {

// Expansions add a few dimensions, and work in wider types.
bool LeavesRoom(Shape shape) {
  constexpr double kMaxElements = 0x1p48;
  double count = 1;
  for (const int64_t size : shape.dimensions()) count *= std::max<int64_t>(size, 1);
  return count <= kMaxElements && 2 * shape.rank() < kMaxRank &&
         std::ranges::all_of(shape.elements(), LeavesRoom);
}

std::string_view Obstacle(const Instruction& op, const Expander& expander) {
  if (op.parent()->is_async()) return "an asynchronous op must stay one instruction";
  if (expander.needs_control_flow && op.parent()->is_fused()) return "it is inside a fusion";
  const std::string_view obstacle = ObstacleInShapes(op, expander.shapes);
  return obstacle.empty() && expander.obstacle ? expander.obstacle(op) : obstacle;
}

Value Conform(Value value, Shape shape) {
  if (value.shape() == shape) return value;
  if (!shape.is_tuple()) {
    const Value converted = Convert(value, shape.element_type());
    return converted.shape() == shape ? converted : Make(Opcode::kCopy, shape, {converted});
  }
  std::vector<Value> elements = Unpack(value);
  for (int64_t i = 0; i < shape.tuple_size(); ++i)
    elements[i] = Conform(elements[i], shape.element(i));
  return Tuple(elements);
}

// Reads each element of an expanded tuple from where it is computed.
void ForwardElements(Instruction* tuple, Rewriter& rewriter) {
  if (!tuple->Is(Opcode::kTuple) || tuple->has_annotations() || tuple->has_control_edges()) return;
  for (Instruction* user : tuple->Users()) {
    if (user->Is(Opcode::kGetTupleElement) && !user->is_erased()) {
      rewriter.TryReplace(user, tuple->operand(user->tuple_index()));
    }
  }
}

}  // namespace

std::string_view ObstacleInShapes(const Instruction& op, Shapes shapes) {
  const auto obstacle = [&](Shape shape) -> std::string_view {
    if (shapes == Shapes::kAny) return {};
    if (shape.is_unbounded()) return "it has a dimension without a bound";
    if (shape.is_dynamic() && shapes == Shapes::kStatic)
      return "it has dynamic dimensions, which dynamic-padder removes";
    return LeavesRoom(shape) ? "" : "its arrays have too many elements or dimensions";
  };
  for (const Instruction* operand : op.operands()) {
    if (const std::string_view why = obstacle(operand->shape()); !why.empty()) return why;
  }
  return obstacle(op.shape());
}

void Replace(Instruction* op, Value value, uint32_t first_new, Rewriter& rewriter) {
  value = Conform(value, op->shape());
  // Only an instruction of its own can take over the op's sharding and control edges.
  if ((op->has_annotations() || op->has_control_edges()) &&
      (value.get()->id() < first_new || value.get()->has_uses())) {
    value = Unary(Opcode::kCopy, value);
  }
  std::vector<Instruction*> made;
  for (Instruction* last = op->previous(); last && last->id() >= first_new;
       last = last->previous()) {
    made.push_back(last);
  }
  for (Instruction* predecessor : op->ControlPredecessors()) {
    for (Instruction* effect : made) {
      if (rewriter.HasSideEffect(*effect)) effect->AddControlPredecessor(predecessor);
    }
  }
  rewriter.TryReplace(op, value.get());
  if (!op->is_erased()) {
    op->parent()->Erase(op);
    for (Computation* callee : op->callees()) rewriter.module().EraseIfUnused(callee);
    for (Instruction* operand : op->operands()) rewriter.EraseIfDead(operand);
  }
  for (Instruction* instruction : made) rewriter.EraseIfDead(instruction);
  if (value.get()->id() >= first_new) ForwardElements(value.get(), rewriter);
}

absl::Status ExpandAll(Module& module, Rewriter& rewriter, const Expander& expander) {
  std::vector<Instruction*> matches;
  for (const Computation* computation : module.CalleesFirst()) {
    for (Instruction* op : computation->instructions()) {
      if (expander.matches(*op)) matches.push_back(op);
    }
  }
  if (matches.empty()) return absl::OkStatus();

  int64_t size = module.InstructionCount();
  for (Instruction* op : matches) {
    if (op->is_erased() || op->parent()->is_erased()) continue;
    if (const std::string_view why = Obstacle(*op, expander); !why.empty()) {
      rewriter.Remark(*op, "'{}' is not expanded: {}", op->name(), why);
      continue;
    }
    const uint32_t first_new = op->parent()->id_limit();
    Builder builder(op);
    const Value value = expander.expand(*op, ValuesOf(builder, op->operands()));
    size += op->parent()->id_limit() - first_new;
    for (const Computation* callee : op->callees()) size += callee->instruction_count();
    HLO_RETURN_IF_ERROR(rewriter.CheckSize(size, op->location(), "expanding"));
    rewriter.Remark(*op, "expanded the {} '{}'", op->opcode(), op->name());
    rewriter.Count("expanded");
    Replace(op, value, first_new, rewriter);
  }
  return absl::OkStatus();
}

}  // namespace hlo::expand
