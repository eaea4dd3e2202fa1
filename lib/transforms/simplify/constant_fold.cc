// Computes what depends only on constants, with the interpreter.
//
//   a = s32[2] constant({1, 2})
//   b = s32[2] multiply(a, a)              =>    b = s32[2] constant({1, 4})
//
//   twos = f32[4096] broadcast(two)
//   c = f32[4096] multiply(twos, twos)     =>    c = f32[4096] broadcast(four)
//
// A result is never much larger than the constants it comes from, and each attempt has a budget.
#include <algorithm>
#include <optional>
#include <vector>

#include "hlo/eval/interpreter.h"
#include "hlo/ir/builder.h"
#include "hlo/ir/id_map.h"
#include "hlo/transforms/rewriter.h"
#include "lib/transforms/simplify/splats.h"
#include "lib/transforms/simplify/sweep.h"

namespace hlo {
namespace {

// A result may have this many elements even if it comes from fewer.
constexpr int64_t kSmallElementCount = 16;
// The most instructions that may spell out the operands of one fold, and their greatest depth.
constexpr int kMaxSources = 4096;
constexpr int kMaxSourceDepth = 8;
// Once this many attempts have run out of steps, later ones get a fraction of the budget.
constexpr int kMaxExhaustedAttempts = 8;
constexpr int64_t kReducedBudgetDivisor = 256;

// Whether the op is a compact way to write a constant, and so is a source of folds and not a
// subject.
bool SpellsConstant(const Instruction& instruction) {
  return instruction.Is(Opcode::kConstant, Opcode::kBroadcast, Opcode::kIota, Opcode::kTuple);
}

// Whether the op has to stay, or may give another value on another platform.
bool IsOpaque(const Instruction& instruction) {
  return instruction.Is(Opcode::kOptBarrier, Opcode::kDomain, Opcode::kCustomCall,
                        Opcode::kRngBitGenerator, Opcode::kReplicaId, Opcode::kPartitionId,
                        Opcode::kAsyncUpdate) ||
         instruction.HasTrait(kSideEffect | kCollective | kAsyncStart | kAsyncDone);
}

bool HoldsOnlyStaticArrays(Shape shape) {
  if (shape.is_dynamic()) return false;
  return shape.is_array() ||
         (shape.is_tuple() && std::ranges::all_of(shape.Leaves(), &Shape::is_array));
}

// What the operands of an instruction are made of.
struct Sources {
  int count = 0;
  int64_t stored_elements = 0;
  int64_t largest_computed = 0;

  // Returns whether `value` is known.
  bool Add(const Instruction& value, int depth = 0) {
    if (!SpellsConstant(value) || ++count > kMaxSources || depth > kMaxSourceDepth) return false;
    if (value.shape().is_dynamic()) return false;
    if (value.Is(Opcode::kConstant)) {
      if (!value.literal().is_known()) return false;
      stored_elements += value.shape().element_count();
    } else if (!value.Is(Opcode::kTuple)) {
      largest_computed = std::max(largest_computed, value.shape().element_count());
    }
    return std::ranges::all_of(value.operands(),
                               [&](const Instruction* part) { return Add(*part, depth + 1); });
  }
};

// Has exactly `shape`.
Instruction* Materialize(Builder& builder, Shape shape, const Literal& value) {
  if (shape.is_tuple()) {
    std::vector<Instruction*> elements;
    elements.reserve(shape.tuple_size());
    for (int64_t i = 0; i < shape.tuple_size(); ++i) {
      elements.push_back(Materialize(builder, shape.element(i), value.element(i)));
    }
    return builder.Add(Opcode::kTuple, shape, elements);
  }
  if (shape.element_count() == 0) {
    return Fill(builder, shape, Literal::Zeros(Shape::Scalar(shape.element_type())));
  }
  if (shape.element_count() > 1 && value.IsSplat()) return Fill(builder, shape, value);
  return builder.Constant(value.WithShape(shape));
}

class ConstantFolder : public Simplifier {
 public:
  ConstantFolder(Rewriter& rewriter, FoldingLimits limits) : rewriter_(rewriter), limits_(limits) {}

  bool Rewrite(Instruction* instruction) override {
    if (instruction->operands().empty() || SpellsConstant(*instruction)) return false;
    // Reading a tuple op needs no interpreter, and a copy is there to make a buffer.
    if (instruction->Is(Opcode::kCopy) || (instruction->Is(Opcode::kGetTupleElement) &&
                                           !instruction->operand(0)->Is(Opcode::kConstant))) {
      return false;
    }
    Sources sources;
    for (const Instruction* operand : instruction->operands()) {
      if (!sources.Add(*operand)) return false;
    }
    if (!MayFold(*instruction)) return false;
    Instruction* folded =
        instruction->shape().element_count() > 1 ? ApplyToScalars(instruction) : nullptr;
    if (!folded && IsSmallEnough(*instruction, sources)) folded = Fold(instruction);
    if (!folded || !rewriter_.TryReplace(instruction, folded)) return false;
    rewriter_.Remark(*instruction, "'{}' is folded", instruction->name());
    rewriter_.Count("instructions folded");
    return true;
  }

 private:
  bool Decline(const Instruction& instruction, std::string_view reason) {
    rewriter_.Remark(instruction, "'{}' is not folded: {}", instruction.name(), reason);
    return false;
  }

  bool MayFold(const Instruction& instruction) {
    if (IsOwned(*instruction.parent())) return false;
    if (IsOpaque(instruction) || !HoldsOnlyStaticArrays(instruction.shape())) return false;
    if (instruction.has_control_edges()) return Decline(instruction, "it has control edges");
    if (!instruction.callees().empty() && CallsOpaque(instruction)) {
      return Decline(instruction, "it calls an op that has to run");
    }
    return true;
  }

  bool CallsOpaque(const Instruction& instruction) {
    const auto calls_opaque = [&](const Instruction* caller) {
      return std::ranges::any_of(caller->callees(),
                                 [&](const Computation* callee) { return (*has_opaque_)[callee]; });
    };
    if (!has_opaque_) {
      has_opaque_.emplace(rewriter_.module());
      for (const Computation* computation : rewriter_.module().CalleesFirst()) {
        if (computation->is_entry()) continue;
        (*has_opaque_)[computation] = std::ranges::any_of(
            computation->instructions(),
            [&](const Instruction* each) { return IsOpaque(*each) || calls_opaque(each); });
      }
    }
    return calls_opaque(&instruction);
  }

  bool IsSmallEnough(const Instruction& instruction, const Sources& sources) {
    const int64_t elements = instruction.shape().element_count();
    if (elements > std::max(sources.stored_elements, kSmallElementCount)) {
      return Decline(instruction, "its value is larger than the constants it comes from");
    }
    if (std::max(elements, sources.largest_computed) > limits_.max_elements) {
      return Decline(instruction, "it needs a value of more than max-elements");
    }
    return true;
  }

  Instruction* Fold(Instruction* instruction) {
    steps_left_ = limits_.max_steps;
    if (exhausted_attempts_ >= kMaxExhaustedAttempts) steps_left_ /= kReducedBudgetDivisor;
    const absl::StatusOr<Literal> value = ValueOf(*instruction);
    if (!value.ok()) {
      const bool is_exhausted = IsLimitError(value.status());
      exhausted_attempts_ += is_exhausted ? 1 : 0;
      Decline(*instruction, is_exhausted ? "it runs out of steps" : MessageOf(value.status()));
      return nullptr;
    }
    Builder builder(instruction);
    return Materialize(builder, instruction->shape(), *value);
  }

  // Recurses no deeper than kMaxSourceDepth.
  absl::StatusOr<Literal> ValueOf(const Instruction& instruction) {
    if (instruction.Is(Opcode::kConstant)) return instruction.literal();
    std::vector<Literal> operands(instruction.operand_count());
    for (int64_t i = 0; i < instruction.operand_count(); ++i) {
      HLO_ASSIGN_OR_RETURN(operands[i], ValueOf(*instruction.operand(i)));
    }
    int64_t steps = 0;
    const EvalLimits limits = {.max_steps = std::max<int64_t>(steps_left_, 0)};
    absl::StatusOr<Literal> value = EvaluateInstruction(instruction, operands, limits, &steps);
    steps_left_ = limits.max_steps - steps;
    return value;
  }

  Rewriter& rewriter_;
  const FoldingLimits limits_;
  int64_t steps_left_ = 0;
  int64_t exhausted_attempts_ = 0;
  std::optional<ComputationMap<bool>> has_opaque_;
};

}  // namespace

std::unique_ptr<Simplifier> MakeConstantFolder(Rewriter& rewriter) {
  return MakeConstantFolder(rewriter, {.max_elements = rewriter.IntOption("max-elements"),
                                       .max_steps = rewriter.IntOption("max-steps")});
}

std::unique_ptr<Simplifier> MakeConstantFolder(Rewriter& rewriter, FoldingLimits limits) {
  return std::make_unique<ConstantFolder>(rewriter, limits);
}

absl::Status FoldConstants(Module&, Rewriter& rewriter) {
  return Sweep(rewriter, {MakeConstantFolder(rewriter).get()});
}

}  // namespace hlo
