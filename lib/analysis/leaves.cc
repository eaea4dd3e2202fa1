#include "hlo/analysis/leaves.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace hlo {
namespace {

constexpr int64_t kMaxLeaves = int64_t{1} << 26;

bool IsFlat(Shape tuple) { return tuple.depth() == 1 && tuple.leaf_count() == tuple.tuple_size(); }

// Shapes are interned and never freed, so their tables can be kept.
const std::vector<int64_t>& FirstLeaves(Shape tuple) {
  thread_local absl::flat_hash_map<Shape, std::vector<int64_t>> tables;
  std::vector<int64_t>& table = tables[tuple];
  if (table.empty()) {
    table.push_back(0);
    for (const Shape element : tuple.elements())
      table.push_back(table.back() + element.leaf_count());
  }
  return table;
}

using LeafVisitor = absl::FunctionRef<void(int64_t, int64_t, int64_t)>;

// A part of a shape, and the number of its first leaf.
struct Part {
  Shape shape;
  int64_t first_leaf = 0;

  Part operator[](int64_t element) const {
    if (!shape || !shape.is_tuple() || element >= shape.tuple_size()) return {};
    return {shape.element(element), first_leaf + FirstLeafOf(shape, element)};
  }
};

// Parts that are missing or differ in size, as when an async-update binds more, are not forwarded.
void Forward(Part result, int64_t operand, Part source, LeafVisitor visit) {
  if (!result.shape || !source.shape) return;
  if (result.shape.leaf_count() != source.shape.leaf_count()) return;
  for (int64_t leaf = 0; leaf < result.shape.leaf_count(); ++leaf) {
    visit(result.first_leaf + leaf, operand, source.first_leaf + leaf);
  }
}

}  // namespace

int64_t FirstLeafOf(Shape tuple, int64_t element) {
  return element == 0 || IsFlat(tuple) ? element : FirstLeaves(tuple)[element];
}

int64_t FirstLeafAt(Shape shape, ShapeIndex index) {
  int64_t leaf = 0;
  for (const int64_t element : index) {
    if (!shape.is_tuple()) break;
    leaf += FirstLeafOf(shape, element);
    shape = shape.element(element);
  }
  return leaf;
}

int64_t ElementWithLeaf(Shape tuple, int64_t leaf) {
  if (tuple.tuple_size() == 1) return 0;
  if (IsFlat(tuple)) return leaf;
  const std::vector<int64_t>& table = FirstLeaves(tuple);
  return std::ranges::upper_bound(table, leaf) - table.begin() - 1;
}

Shape LeafShape(Shape shape, int64_t leaf) {
  while (shape.is_tuple()) {
    const int64_t element = ElementWithLeaf(shape, leaf);
    leaf -= FirstLeafOf(shape, element);
    shape = shape.element(element);
  }
  return shape;
}

ShapeIndex IndexOfLeaf(Shape shape, int64_t leaf) {
  std::vector<int64_t> index;
  while (shape.is_tuple()) {
    index.push_back(ElementWithLeaf(shape, leaf));
    leaf -= FirstLeafOf(shape, index.back());
    shape = shape.element(index.back());
  }
  return index;
}

std::pair<Instruction*, int64_t> LookThroughTuples(Instruction* whole, int64_t leaf) {
  while (whole->Is(Opcode::kTuple)) {
    const int64_t element = ElementWithLeaf(whole->shape(), leaf);
    leaf -= FirstLeafOf(whole->shape(), element);
    whole = whole->operand(element);
  }
  return {whole, leaf};
}

int64_t LeafBytes(Shape leaf) {
  if (leaf.is_buffer()) leaf = leaf.element(0);
  if (!leaf.is_array()) return leaf.is_token() ? 0 : sizeof(void*);
  return leaf.byte_size();
}

bool IsView(const Instruction& instruction) {
  return instruction.Is(Opcode::kTuple, Opcode::kGetTupleElement, Opcode::kBitcast,
                        Opcode::kOptBarrier, Opcode::kAddDependency, Opcode::kDomain);
}

void ForEachForwardedLeaf(const Instruction& instruction, LeafVisitor visit) {
  if (instruction.operand_count() == 0) return;
  const Part result{instruction.shape()};
  const Part first{instruction.operand(0)->shape()};
  const auto forward_operands = [&](Part tuple) {
    for (int64_t i = 0; i < instruction.operand_count(); ++i) {
      Forward(tuple[i], i, {instruction.operand(i)->shape()}, visit);
    }
  };
  switch (instruction.opcode()) {
    case Opcode::kTuple:
      return forward_operands(result);
    case Opcode::kGetTupleElement:
      return Forward(result, 0, first[instruction.tuple_index()], visit);
    case Opcode::kBitcast:
    case Opcode::kOptBarrier:
    case Opcode::kAddDependency:
    case Opcode::kDomain:
    case Opcode::kAllReduceDone:
      return Forward(result, 0, first, visit);
    case Opcode::kAsyncStart:
      return forward_operands(result[0]);
    case Opcode::kAsyncUpdate:
      Forward(result[0], 0, first[0], visit);
      return Forward(result[1], 0, first[1], visit);
    case Opcode::kAllGatherStart:
    case Opcode::kCollectivePermuteStart:
      if (instruction.operand_count() > 1 && result[0].shape.is_tuple() &&
          !first.shape.is_tuple()) {
        return forward_operands(result[0]);
      }
      return Forward(result[0], 0, first, visit);
    case Opcode::kSend:
      return Forward(result[0], 0, first, visit);
    case Opcode::kCopyStart:
      return Forward(result[1], 0, first, visit);
    case Opcode::kAsyncDone:
    case Opcode::kAllGatherDone:
    case Opcode::kCollectivePermuteDone:
      return Forward(result, 0, first[1], visit);
    case Opcode::kCopyDone:
      return Forward(result, 0, first[0], visit);
    case Opcode::kRecvDone:
      return Forward(result[0], 0, first[0], visit);
    default:
      return;
  }
}

Instruction* ArgumentOf(const Instruction& caller, int64_t callee, int64_t parameter) {
  const int64_t operand = caller.Is(Opcode::kConditional) ? callee + 1 : parameter;
  return operand < caller.operand_count() ? caller.operand(operand) : nullptr;
}

int64_t FirstReturnedLeaf(const Instruction& caller) {
  return caller.Is(Opcode::kAsyncStart) ? FirstLeafOf(caller.shape(), 1) : 0;
}

absl::Status CheckLeafCount(const Module& module) {
  int64_t room = kMaxLeaves;
  for (const Computation* computation : module.Computations()) {
    for (const Instruction* instruction : computation->instructions()) {
      room -= std::min(instruction->shape().leaf_count(), kMaxLeaves + 1);
      if (!IsView(*instruction)) {
        for (const Instruction* operand : instruction->operands()) {
          room -= operand->shape().leaf_count();
        }
      }
      if (room < 0) {
        return Error(instruction->location(),
                     "with '{}', the module's tuples hold more than {} arrays, too many to track",
                     instruction->name(), kMaxLeaves);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace hlo
