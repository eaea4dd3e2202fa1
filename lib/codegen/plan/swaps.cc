#include "lib/codegen/plan/swaps.h"

#include <cstddef>
#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_set.h"

namespace hlo::gpu {
namespace {

// A host looks at each swap for each slice in the body.
constexpr size_t kMaxSwaps = 64;

using Address = std::pair<int64_t, int64_t>;

Address AddressOf(const Slice& slice) { return {slice.allocation, slice.offset}; }

bool IsCopyOfArray(const Instruction& value, const Lowering& lowering) {
  const Shape shape = value.shape();
  return value.Is(Opcode::kCopy) && std::holds_alternative<lowering::Copy>(lowering) &&
         shape.is_array() && !shape.is_dynamic() && shape.element_count() > 0;
}

void AddClosingCopies(const Computation& body, const Lowerings& lowerings,
                      const TripValues& trip_values, InstructionSet& copies) {
  const Instruction* root = body.root();
  if (!root->Is(Opcode::kTuple) || root->has_uses()) return;
  size_t count = 0;
  for (const Instruction* value : root->operands()) {
    if (value->has_one_use() && IsCopyOfArray(*value, lowerings[value]) &&
        !trip_values.WindowOf(*value->operand(0), 0) && count++ < kMaxSwaps) {
      copies.insert(value);
    }
  }
}

}  // namespace

InstructionSet ClosingCopies(const Module& module, const Lowerings& lowerings,
                             const TripValues& trip_values) {
  InstructionSet copies;
  for (const Computation* computation : module.Computations()) {
    if (!computation->MayHave(Opcode::kWhile)) continue;
    for (const Instruction* caller : computation->instructions()) {
      const auto* loop = std::get_if<lowering::Loop>(&lowerings[caller]);
      if (loop && loop->trip_count > 1) {
        AddClosingCopies(*caller->while_body(), lowerings, trip_values, copies);
      }
    }
  }
  return copies;
}

std::vector<const Instruction*> SwappableCopies(const Instruction& loop,
                                                const InstructionSet& closing_copies,
                                                const BufferAssignment& buffers) {
  // The source may not be needed in the next trip, as other slots and constants are.
  absl::flat_hash_set<Address> taken;
  for (const Slice& slot : buffers.SlicesOf(loop)) taken.insert(AddressOf(slot));
  // Nor may anything write to it after the copy. Callees may write to their operands.
  absl::flat_hash_set<Address> written;
  std::vector<const Instruction*> copies;
  for (const Instruction* op = loop.while_body()->last(); op; op = op->previous()) {
    if (closing_copies.contains(op)) {
      const Slice source = buffers.SliceOf(*op->operand(0));
      if (buffers.allocations()[source.allocation].kind != Allocation::Kind::kConstant &&
          source.size == buffers.SliceOf(*op).size && !written.contains(AddressOf(source)) &&
          taken.insert(AddressOf(source)).second) {
        copies.push_back(op);
      }
    }
    if (op->Is(Opcode::kTuple, Opcode::kGetTupleElement, Opcode::kBitcast)) continue;
    for (const Slice& slice : buffers.SlicesOf(*op)) written.insert(AddressOf(slice));
    if (!op->HasTrait(kControlFlow)) continue;
    for (const Instruction* operand : op->operands()) {
      for (const Slice& slice : buffers.SlicesOf(*operand)) written.insert(AddressOf(slice));
    }
  }
  return copies;
}

}  // namespace hlo::gpu
