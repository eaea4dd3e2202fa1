// OP-start, OP-update and OP-done, which stand for an async chain around a computation of one OP.
#include "hlo/ir/builder.h"
#include "lib/text/parser/module_parser.h"

namespace hlo::text {
namespace {

// Sets the thread of a computation and of all that it calls, short of other async ops.
void AssignThread(Computation& wrapped, Symbol thread) {
  for (std::vector<Computation*> pending = {&wrapped}; !pending.empty();) {
    Computation* computation = pending.back();
    pending.pop_back();
    computation->set_execution_thread(thread);
    for (const Instruction* caller : computation->instructions()) {
      if (caller->Is(Opcode::kAsyncStart)) continue;
      for (Computation* callee : caller->callees()) {
        if (callee->execution_thread() == thread) continue;
        callee->set_execution_thread(thread);
        pending.push_back(callee);
      }
    }
  }
}

// As in XLA, what is written on any link of the chain is also the wrapped op's.
void CopyToWrappedOp(const Draft& link, Instruction& wrapped) {
  if (!link.metadata.empty()) wrapped.set_metadata(link.metadata);
  const Annotations& from = link.annotations;
  Annotations to = wrapped.annotations();
  if (from.origin) to.origin = from.origin;
  if (!from.backend_config.empty()) to.backend_config = from.backend_config;
  if (!from.frontend_attributes.empty()) to.frontend_attributes = from.frontend_attributes;
  if (!from.statistics.empty()) to.statistics = from.statistics;
  wrapped.set_annotations(to);
}

}  // namespace

bool ModuleParser::ParseAsyncSugar(Draft& draft) {
  const size_t dash = draft.spelling.rfind('-');
  if (dash == std::string_view::npos) return false;
  const std::optional<Opcode> wrapped = hlo::ParseOpcode(draft.spelling.substr(0, dash));
  if (!wrapped || *wrapped == Opcode::kParameter || *wrapped == Opcode::kConstant) return false;
  const std::string_view suffix = draft.spelling.substr(dash + 1);
  if (suffix == "start") {
    draft.opcode = *wrapped;
    draft.is_sugared_start = true;
    return true;
  }
  draft.opcode = suffix == "update" ? Opcode::kAsyncUpdate : Opcode::kAsyncDone;
  return suffix == "update" || suffix == "done";
}

// Turns the draft of an OP into that of an async-start.
void ModuleParser::WrapSugaredStart(Draft& draft) {
  const Shape operand_shapes = draft.shape.Subshape({0});
  const Shape result = draft.shape.Subshape({1});
  if (!result || !operand_shapes.is_tuple() ||
      operand_shapes.tuple_size() != std::ssize(draft.operands)) {
    return in_.Fail(draft.location, "{} has shape {}, but needs ((operands), result, ...) for {}",
                    draft.spelling, draft.shape, Count(draft.operands.size(), "operand"));
  }
  Computation& wrapped = AddImplicitComputation("async_wrapped", draft.location);
  Builder builder(wrapped);
  std::vector<Instruction*> parameters;
  for (const Shape shape : operand_shapes.elements()) {
    parameters.push_back(builder.Named("async_param").Parameter(std::ssize(parameters), shape));
    parameters.back()->set_location(draft.location);
  }
  Instruction* root = wrapped.Create({draft.opcode, result, parameters, draft.attrs, draft.callees,
                                      module_->UniqueLastingName(ToString(draft.opcode))});
  root->set_location(draft.location);
  root->set_annotations({.sharding = draft.wrapped_sharding});
  wrapped.set_root(root);

  draft.opcode = Opcode::kAsyncStart;
  draft.attrs = arena().New(AsyncStartAttrs{draft.thread.value_or(Symbol()), draft.start_aliasing});
  draft.callees = {&wrapped};
}

void ModuleParser::FinishAsync(Instruction& link, const Draft& draft) {
  Instruction* start = &link;
  if (!link.Is(Opcode::kAsyncStart)) {
    start = link.operand_count() > 0 ? link.operand(0) : nullptr;
    if (start && start->Is(Opcode::kAsyncUpdate)) start = async_starts_[start];
    if (!start || !start->Is(Opcode::kAsyncStart)) return;  // For the verifier to judge.
    async_starts_[&link] = start;
  }
  Computation& wrapped = *start->callee();
  if (!RequireDefined(wrapped, link)) return;
  const Symbol thread = start->attrs<AsyncStartAttrs>().execution_thread;
  if (start == &link) {
    AssignThread(wrapped, thread);
  } else if ((draft.repeated_callee && draft.repeated_callee != &wrapped) ||
             draft.thread.value_or(thread) != thread) {
    in_.Fail(Error(link.location(), "{} names another computation or thread than its start",
                   draft.spelling)
                 .Note(start->location(), "the start is here"));
  } else if (const std::string_view op = draft.spelling.substr(0, draft.spelling.rfind('-'));
             op != "async" && op != ToString(wrapped.root()->opcode())) {
    in_.Fail(Error(draft.opcode_location, "{} follows the start of {}", draft.spelling,
                   wrapped.root()->opcode())
                 .Note(start->location(), "the start is here"));
  }
  CopyToWrappedOp(draft, *wrapped.root());
}

}  // namespace hlo::text
