#include "hlo/transforms/inliner.h"

#include <algorithm>
#include <cstdint>
#include <ranges>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "hlo/ir/builder.h"
#include "lib/transforms/calls/call_context.h"

namespace hlo {
namespace {

// Whether the result of a bitcast depends on the layout of `value`.
bool FeedsBitcast(const Instruction& value) {
  return std::ranges::any_of(value.uses(), [&](const Use* use) {
    return use->user()->Is(Opcode::kBitcast) ||
           (use->user()->Is(Opcode::kGetTupleElement) && FeedsBitcast(*use->user()));
  });
}

// The same value from a new instruction, which can carry a layout, a sharding or control edges.
Instruction* PassThrough(Instruction* value, Shape shape, Instruction* site) {
  return Builder(site).Add(shape.has_token() ? Opcode::kOptBarrier : Opcode::kCopy, shape, {value});
}

// What the readers of `expected` get for `value`. A call may change a layout, and must go on doing
// so where that matters.
Instruction* InLayoutOf(const Instruction& expected, Instruction* value, Instruction* site) {
  const bool differs =
      value->shape() != expected.shape() && EqualIgnoringLayout(value->shape(), expected.shape());
  return differs && FeedsBitcast(expected) ? PassThrough(value, expected.shape(), site) : value;
}

// The instructions of a callee, but for its parameters, as they come to stand before a site.
class Body {
 public:
  // Made before they are there.
  explicit Body(Instruction* site)
      : site_(site), before_(site->previous()), first_id_(site->parent()->id_limit()) {}

  Instruction* site() const { return site_; }
  bool Has(const Instruction* instruction) const { return instruction->id() >= first_id_; }

  auto instructions() const {
    return LinkedRange<Instruction>(before_ ? before_->next() : site_->parent()->first()) |
           std::views::take_while([this](const Instruction* op) { return op != site_; });
  }

 private:
  Instruction* site_;
  Instruction* before_;
  uint32_t first_id_;
};

// The instructions of the body need edges only at its two ends; their own order does the rest.
void RelayControlEdges(const Body& body, Instruction* result) {
  const auto does_nothing = [&](const Instruction* instruction) {
    return !body.Has(instruction) || instruction->Is(Opcode::kConstant);
  };
  std::vector<Instruction*> firsts;
  std::vector<Instruction*> lasts = {result};
  for (Instruction* op : body.instructions()) {
    if (does_nothing(op)) continue;
    if (std::ranges::all_of(op->operands(), does_nothing)) firsts.push_back(op);
    if (!op->has_uses() && !op->has_control_successors()) lasts.push_back(op);
  }
  if (does_nothing(result)) firsts.push_back(result);

  for (Instruction* predecessor : body.site()->ControlPredecessors()) {
    for (Instruction* first : firsts) first->AddControlPredecessor(predecessor);
  }
  for (Instruction* successor : body.site()->ControlSuccessors()) {
    for (Instruction* last : lasts) successor->AddControlPredecessor(last);
  }
}

// What had to precede a parameter now precedes its readers, or what `stand_in` gives for them.
void RelayEdgesOfParameters(const Computation& callee,
                            absl::FunctionRef<Instruction*(Instruction*)> stand_in) {
  for (const Instruction* parameter : callee.parameters()) {
    if (!parameter->has_control_edges()) continue;
    for (Instruction* before : parameter->ControlPredecessors()) {
      for (const Use* use : parameter->uses()) {
        stand_in(use->user())->AddControlPredecessor(stand_in(before));
      }
    }
  }
}

// The result takes over the site's sharding, and those frontend attributes that are not about
// calls.
void RelayAnnotations(const Instruction& site, Instruction& result) {
  Annotations annotations = result.annotations();
  if (site.sharding()) annotations.sharding = site.sharding();
  if (annotations.frontend_attributes.empty()) {
    std::vector<FrontendAttribute> kept = site.annotations().frontend_attributes.ToVector();
    std::erase_if(kept, [](const FrontendAttribute& attribute) {
      return attribute.key == "inlineable" || attribute.key.view().starts_with("composite.");
    });
    annotations.frontend_attributes = kept;
  }
  result.set_annotations(annotations);
}

using Arguments = absl::InlinedVector<Instruction*, 8>;

Arguments BindParameters(const Computation& callee, Operands arguments, Instruction* site) {
  Arguments bound;
  for (const Instruction* parameter : callee.parameters()) {
    bound.push_back(InLayoutOf(*parameter, arguments[parameter->parameter_number()], site));
  }
  return bound;
}

// Puts the body, which is there already and gives `root`, in the place of its site.
void ReplaceSite(const Body& body, Instruction* root) {
  Instruction* const site = body.site();
  Instruction* result = InLayoutOf(*site, root, site);
  // An argument is not ours to annotate, and a second sharding must not overwrite the first.
  const bool is_argument = !body.Has(root);
  const bool reshards =
      site->sharding() && site->sharding() != root->sharding() && (is_argument || root->sharding());
  if (result == root && (reshards || (is_argument && site->has_control_edges()))) {
    result = PassThrough(root, site->shape(), site);
  }
  if (site->has_annotations() && (result != root || !is_argument)) RelayAnnotations(*site, *result);
  if (site->has_control_edges()) RelayControlEdges(body, result);
  site->ReplaceUsesWith(result);
  site->parent()->Erase(site);
}

// `context`, if there is one, continues what the copies say of their origin.
CloneMap InlineCopy(const Computation& callee, Operands arguments, Instruction* site,
                    CallContext* context) {
  CloneMap map(callee);
  for (size_t number = 0; Instruction* argument : BindParameters(callee, arguments, site)) {
    map[callee.parameter(number++)] = argument;
  }
  const Body body(site);
  CloneInto(callee, *site->parent(), site, map);
  RelayEdgesOfParameters(callee, [&](Instruction* original) { return map[original]; });
  if (context) {
    for (Instruction* op : body.instructions()) context->Extend(*site, *op);
  }
  ReplaceSite(body, map[callee.root()]);
  return map;
}

}  // namespace

std::string_view ObstacleToInlining(const Instruction& call) {
  if (!call.backend_config().empty()) return "it has a backend_config";
  const std::optional<std::string_view> setting =
      Lookup(call.annotations().frontend_attributes, "inlineable");
  if (setting == "false") return "it is marked inlineable=\"false\"";
  if (setting == "xla_late") return "it is marked inlineable=\"xla_late\"";
  if (call.parent()->is_async()) return "it is the body of an async op";
  return {};
}

CloneMap InlineComputation(const Computation& callee, Operands arguments, Instruction* site) {
  return InlineCopy(callee, arguments, site, nullptr);
}

CloneMap InlineCall(Instruction* call, CallContext& context) {
  return InlineCopy(*call->callee(), call->operands(), call, &context);
}

void InlineOnlyCall(Instruction* call, CallContext& context) {
  Computation& callee = *call->callee();
  const Arguments arguments = BindParameters(callee, call->operands(), call);
  if (callee.has_callees()) {
    for (const Instruction* op : callee.instructions()) context.ExtendBelow(*call, *op);
  }
  RelayEdgesOfParameters(callee, [](Instruction* op) { return op; });
  Instruction* root = callee.root();
  if (root->Is(Opcode::kParameter)) root = arguments[root->parameter_number()];
  const Body body(call);
  call->parent()->Absorb(callee, arguments, call);
  for (Instruction* op : body.instructions()) context.Extend(*call, *op);
  ReplaceSite(body, root);
  callee.module().Erase(&callee);
}

CloneMap InlineCall(Instruction* call) {
  CallContext context(call->module());
  return InlineCall(call, context);
}

}  // namespace hlo
