// Walks a module once, applying to each instruction the checks that concern it.
#include "hlo/ir/verifier.h"

#include <algorithm>

#include "lib/ir/verify/checks.h"
#include "lib/ir/verify/expect.h"

namespace hlo {
namespace verify {
namespace {

// Wide tuples are unreadable in full, so this says where two of them part.
[[gnu::cold]] absl::Status ResultMismatch(const Instruction& op, Shape inferred) {
  Shape declared = op.shape();
  std::vector<int64_t> index;
  while (declared.is_tuple() && inferred.is_tuple() &&
         declared.tuple_size() == inferred.tuple_size()) {
    const auto [left, right] =
        std::ranges::mismatch(declared.elements(), inferred.elements(),
                              MayRoundResult(op.opcode()) ? CompatibleButForPrecision : Compatible);
    index.push_back(left - declared.elements().begin());
    declared = *left;
    inferred = *right;
  }
  const std::string part = index.empty() ? "" : Format("element {} of ", IntList(index));
  const std::string of = op.operand_count() == 1 && op.operand(0)->shape().is_array()
                             ? Format(" of {}", op.operand(0)->shape())
                             : "";
  return Error(op.location(), "{}the result is declared {}, but {}{} gives {}", part,
               declared.WithDefaultLayout(), op.opcode(), of, inferred.WithDefaultLayout());
}

class Verifier {
 public:
  absl::Status Check(const Module& module) {
    HLO_RETURN_IF_ERROR(CheckDeviceCounts(module.header()));
    for (const Computation* computation : module.Computations()) {
      for (const Instruction* op = computation->first(); op; op = op->next()) {
        HLO_RETURN_IF_ERROR(Check(*op));
      }
    }
    return CheckHeader(module, shapes_);
  }

 private:
  // Its own, and those in its attributes.
  absl::Status CheckShapes(const Instruction& op) {
    if (op.Is(Opcode::kOutfeed)) {
      HLO_RETURN_IF_ERROR(shapes_.Check(op.attrs<OutfeedAttrs>().shape, op.location()));
    } else if (op.Is(Opcode::kCustomCall)) {
      const auto& attrs = op.attrs<CustomCallAttrs>();
      for (const Shape shape : attrs.operand_layout_constraints.value_or(List<Shape>())) {
        HLO_RETURN_IF_ERROR(shapes_.Check(shape, op.location()));
      }
      if (attrs.literal) HLO_RETURN_IF_ERROR(shapes_.Check(attrs.literal->shape(), op.location()));
    }
    return shapes_.Check(op.shape(), op.location());
  }

  absl::Status Check(const Instruction& op) {
    HLO_RETURN_IF_ERROR(CheckShapes(op));
    HLO_ASSIGN_OR_RETURN(const Shape inferred, InferShape(op));
    if (inferred != op.shape() && !Compatible(inferred, op.shape()) &&
        !(MayRoundResult(op.opcode()) && CompatibleButForPrecision(inferred, op.shape()))) {
      return ResultMismatch(op, inferred);
    }
    if (op.has_annotations()) HLO_RETURN_IF_ERROR(annotations_.Check(op));
    if (!op.callees().empty()) HLO_RETURN_IF_ERROR(CheckCallees(op));
    if (op.HasTrait(kAsyncStart | kAsyncDone) || op.Is(Opcode::kAsyncUpdate)) {
      HLO_RETURN_IF_ERROR(CheckAsyncLinks(op));
    }
    if (op.shape().has_buffer()) HLO_RETURN_IF_ERROR(CheckBuffers(op));
    if (op.Is(Opcode::kAllReduce)) HLO_RETURN_IF_ERROR(CheckLayoutConstraint(op));
    if (op.parent()->is_fused() && op.has_uses() == op.is_root()) return CheckFusedUses(op);
    return absl::OkStatus();
  }

  static absl::Status CheckFusedUses(const Instruction& op) {
    if (!op.is_root() && op.Is(Opcode::kParameter)) return absl::OkStatus();
    return Error(op.location(), "'{}' {} the fused computation '{}', so it must {}", op.name(),
                 op.is_root() ? "is the root of" : "is in", op.parent()->name(),
                 op.is_root() ? "have no users" : "be used");
  }

  // All-reduces that pair up across modules must agree on layouts, so all are constrained or none.
  absl::Status CheckLayoutConstraint(const Instruction& op) {
    if (!all_reduce_) all_reduce_ = &op;
    if (all_reduce_->attrs<CollectiveAttrs>().constrain_layout ==
        op.attrs<CollectiveAttrs>().constrain_layout) {
      return absl::OkStatus();
    }
    return Error(op.location(), "the all-reduces of a module must agree on 'constrain_layout'")
        .Note(all_reduce_->location(), "'{}' differs", all_reduce_->name());
  }

  const Instruction* all_reduce_ = nullptr;
  ShapeChecker shapes_;
  AnnotationChecker annotations_;
};

}  // namespace
}  // namespace verify

absl::Status Verify(const Module& module) {
  if (!module.entry())
    return Error(module.header().location, "the module has no entry computation");
  return verify::Verifier().Check(module);
}

}  // namespace hlo
