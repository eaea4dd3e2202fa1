// Modules and computations.
#include "lib/text/parser/module_parser.h"

#include "hlo/ir/frames.h"
#include "hlo/ir/id_map.h"
#include "hlo/ir/threads.h"
#include "hlo/support/limits.h"
#include "hlo/support/suggest.h"
#include "hlo/text/parser.h"
#include "lib/text/parser/damaged_text.h"
#include "lib/text/parser/foreign_formats.h"
#include "lib/text/parser/frame_tables.h"
#include "lib/text/parser/header_parser.h"

namespace hlo {
namespace text {
namespace {

void ResetDimensionOrders(ModuleHeader& header) {
  const auto reset = [](Shape leaf) {
    if (!leaf.is_array()) return leaf;
    return leaf.WithLayout({Layout::Default(leaf.rank()).minor_to_major, leaf.layout().details});
  };
  for (Shape& parameter : header.entry_parameters) parameter = parameter.MapLeaves(reset);
  header.entry_result = header.entry_result.MapLeaves(reset);
}

}  // namespace

ModuleParser::ModuleParser(const std::shared_ptr<const Source>& source, std::string_view text)
    : module_(std::make_unique<Module>()), in_(*source, text), values_(in_, *module_) {
  module_->Retain(source);
}

absl::StatusOr<std::unique_ptr<Module>> ModuleParser::Parse() {
  const Location start = in_.LocationOf(in_.position());
  if (in_.AtEnd() && !in_.failed()) return Error(start, "the file holds no HLO module");
  const std::string_view text = in_.rest();
  ModuleHeader& header = module_->header();
  header.location = in_.Here();

  const bool has_header = in_.TakeWord("HloModule");
  const bool resets_layouts = has_header && ParseHeader(values_, header);
  FrameTable frames = ParseFrameTables(in_);
  has_header || AtComputation() ? ParseComputations() : ParseLoneInstruction();
  CheckForwardReferences();
  if (in_.failed()) {
    const absl::Status foreign = NameForeignFormat(text, header.location);
    return foreign.ok() ? ExplainFailure(in_, text) : foreign;
  }

  module_->Reorder(std::move(stored_order_));
  if (header.name.empty()) header.name = Format("module_{}", module_->entry()->name());
  if (!header.entry_result) {
    module_->DeriveEntryLayout();
    if (resets_layouts) ResetDimensionOrders(header);
  }
  if (uses_frames_) {
    module_->frames() = std::move(frames);
    CompactFrames(*module_);
  }
  return std::move(module_);
}

// Tells `f {` and `f (a: f32[]) -> ...` from the start of an instruction.
bool ModuleParser::AtComputation() {
  const char* const start = in_.position();
  if (in_.PeekWord() == "ENTRY") return true;
  in_.Take('%');
  const std::string_view name = in_.PeekWord();
  in_.MoveTo(name.end());
  const bool found =
      !name.empty() && (in_.Peek() == '{' || (in_.Peek() == '(' && *name.end() == ' '));
  in_.MoveTo(start);
  return found;
}

void ModuleParser::ParseComputations() {
  do {
    if (in_.PeekWord() == "HloModule") {
      return in_.Fail(in_.Here(),
                      "a second module starts here; to read several from one file, put '// -----' "
                      "between them and pass --split-input-file");
    }
    ParseComputation();
  } while (!in_.AtEnd());
  if (!in_.failed() && !module_->entry()) TakeLastForEntry();
}

// A dump that is cut between two computations parses, but has lost its entry.
void ModuleParser::TakeLastForEntry() {
  Computation& last = *stored_order_.back();
  module_->set_entry(&last);
  const ModuleHeader& header = module_->header();
  if (!header.entry_result || (std::ssize(header.entry_parameters) == last.parameter_count() &&
                               Compatible(header.entry_result, last.root()->shape()))) {
    return;
  }
  in_.Fail(Error(header.location,
                 "the file ends without an ENTRY, so it may be cut short; its last computation "
                 "does not fit entry_computation_layout")
               .Note(last.location(), "that is '{}'", last.name()));
}

void ModuleParser::ParseComputation() {
  const Location location = in_.Here();
  const bool is_entry = in_.TakeWord("ENTRY");
  const std::string_view name = in_.Name("a computation");
  if (in_.failed()) return;
  if (is_entry && module_->entry()) {
    return in_.Fail(
        Error(location, "the module already has an ENTRY")
            .Note(module_->entry()->location(), "it is '{}'", module_->entry()->name()));
  }
  Computation*& slot = computations_[name].computation;
  if (slot && slot->root()) {
    return in_.Fail(Error(location, "computation '{}' is already defined", name)
                        .Note(slot->location(), "the first definition is here"));
  }
  if (!slot) slot = module_->AddComputation({});
  Computation& computation = *slot;
  computation.set_location(location);
  if (is_entry) module_->set_entry(&computation);

  in_.set_context("computation", name);
  const Shape declared_result = in_.Peek() == '(' ? ParseSignature() : Shape();
  ParseBody(computation, name, declared_result);
  if (in_.Take(',')) {
    in_.ExpectKey("execution_thread");
    computation.set_execution_thread(ThreadNamed(in_.String()));
  }
  in_.set_context({}, {});
}

// Only the result matters: the parameters are told by their instructions.
Shape ModuleParser::ParseSignature() {
  in_.Items('(', ')', [&] {
    in_.Name("the name of a parameter");
    in_.Take(':');
    values_.shapes().Parse();
  });
  in_.Expect("->");
  return values_.shapes().Parse();
}

// XLA sometimes prints a computation after one that calls it, so a name may come before its body.
Computation* ModuleParser::ParseCallee() {
  const Location location = in_.Here();
  if (in_.Peek() == '{') {
    Computation* computation = module_->AddComputation({});
    computation->set_location(location);
    ParseBody(*computation, "_", Shape());
    return computation;
  }
  const std::string_view name = in_.Name("the name of a computation");
  NamedComputation& entry = computations_[name];
  if (!entry.computation) entry.computation = module_->AddComputation({});
  if (!entry.computation->root() && !entry.first_use.known()) {
    entry.first_use = location;
    forward_references_.push_back(name);
  }
  return entry.computation;
}

ModuleParser::Body ModuleParser::OpenBody(Computation& computation) {
  if (body_depth_ == kMaxSyntaxDepth) {
    in_.Fail(in_.Here(), "computations nest more than {} deep, which is the limit",
             kMaxSyntaxDepth);
  }
  if (body_depth_ == scopes_.size()) scopes_.push_back(std::make_unique<Scope>());
  return {&computation, *scopes_[body_depth_++]};
}

void ModuleParser::ParseBody(Computation& computation, std::string_view name,
                             Shape declared_result) {
  Body body = OpenBody(computation);
  in_.Expect('{');
  if (in_.Peek() == '}') in_.Fail(in_.Here(), "computation '{}' has no instructions", name);
  Instruction* root = nullptr;
  Instruction* last = nullptr;
  while (!in_.Take('}') && !in_.failed()) {
    in_.set_context("computation", name);
    const Location location = in_.Here();
    const bool is_root = in_.TakeWord("ROOT");
    if (is_root && root) {
      in_.Fail(Error(location, "computation '{}' already has a ROOT", name)
                   .Note(root->location(), "it is '{}'", root->name()));
    }
    last = ParseInstruction(body);
    if (is_root) root = last;
  }
  if (!in_.failed()) {
    root = root ? root : last;
    // 2018's signatures may count on what a transfer gave then.
    if (!old_results_.empty()) root = ValueAsOf2018(body, root, declared_result);
    if (declared_result && !Compatible(declared_result, root->shape())) {
      in_.Fail(Error(root->location(), "the root has shape {}, but '{}' is declared to return {}",
                     root->shape(), name, declared_result));
    }
  }
  CloseBody(body, root, name);
}

void ModuleParser::CloseBody(Body& body, Instruction* root, std::string_view name) {
  body.scope.Clear();
  --body_depth_;
  CheckParameterNumbers(body, name);
  if (in_.failed()) return;
  Computation& computation = *body.computation;
  computation.set_root(root);
  computation.Rename(name);
  for (Instruction* instruction : computation.instructions()) {
    if (IsReservedName(instruction->name())) [[unlikely]] {
      instruction->Rename(SanitizeName(instruction->name()));
    } else {
      computation.RegisterName(*instruction);
    }
  }
  stored_order_.push_back(&computation);
}

void ModuleParser::CheckParameterNumbers(const Body& body, std::string_view name) {
  const std::span<Instruction* const> parameters = body.computation->parameters();
  if (in_.failed() || std::ssize(parameters) == body.parameter_count) return;
  in_.Fail(parameters.back()->location(),
           "parameter numbers skip {}: those of '{}' must count from 0 up",
           std::ranges::find(parameters, nullptr) - parameters.begin(), name);
}

void ModuleParser::ParseLoneInstruction() {
  is_lone_instruction_ = true;
  Computation& entry = *module_->AddComputation("_");
  entry.set_location(in_.Here());
  module_->set_entry(&entry);
  module_->header().name = "_";
  module_->header().is_scheduled = true;

  Body body = OpenBody(entry);
  in_.TakeWord("ROOT");
  Draft draft{.name = "_", .location = in_.Here()};
  Instruction* root =
      values_.shapes().AtShape() ? ParseRightHandSide(body, draft, false) : ParseInstruction(body);
  if (!in_.AtEnd()) {
    in_.Fail(in_.Here(), "text without 'HloModule' or a computation may hold only one instruction");
  }
  CloseBody(body, root, "_");
}

// For a computation that the text only implies.
Computation& ModuleParser::AddImplicitComputation(std::string_view name, Location location) {
  Computation& computation = *stored_order_.emplace_back(module_->AddComputation(name));
  computation.set_location(location);
  return computation;
}

void ModuleParser::CheckForwardReferences() {
  if (forward_references_.empty() || in_.failed()) return;
  for (const std::string_view name : forward_references_) {
    const NamedComputation& entry = computations_[name];
    if (entry.computation->root()) continue;
    std::vector<std::string_view> names;
    names.reserve(stored_order_.size());
    for (const Computation* defined : stored_order_) names.push_back(defined->name());
    return in_.Fail(entry.first_use, "computation '{}' is not defined{}", name,
                    DidYouMean(name, names));
  }
  ComputationMap<bool> is_listed(*module_);
  for (const Computation* computation : module_->CalleesFirst()) {
    for (const Instruction* caller : computation->instructions()) {
      for (const Computation* callee : caller->callees()) {
        if (is_listed[callee]) continue;
        return in_.Fail(caller->location(), "computation '{}' calls itself{}", callee->name(),
                        callee == computation ? "" : Format(" through '{}'", computation->name()));
      }
    }
    is_listed[computation] = true;
  }
}

}  // namespace text

absl::StatusOr<std::unique_ptr<Module>> ParseModule(const std::shared_ptr<const Source>& source,
                                                    std::string_view part) {
  return text::ModuleParser(source, part).Parse();
}

absl::StatusOr<std::unique_ptr<Module>> ParseModule(const std::shared_ptr<const Source>& source) {
  return ParseModule(source, source->text());
}

absl::StatusOr<std::unique_ptr<Module>> ParseModule(std::string_view text) {
  return ParseModule(Source::FromText(text, "<text>"));
}

absl::StatusOr<Shape> ParseShape(std::string_view text) {
  const std::shared_ptr<const Source> source = Source::FromText(text, "<text>");
  text::Scanner in(*source, source->text());
  const Shape shape = text::ShapeParser(in).Parse();
  if (!in.AtEnd()) in.FailExpecting("the end of the shape");
  if (in.failed()) return in.status();
  return shape;
}

}  // namespace hlo
