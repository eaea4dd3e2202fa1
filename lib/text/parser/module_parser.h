// The parser of modules. Its member functions are in one file for each level of the grammar.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "hlo/ir/module.h"
#include "hlo/support/string_map.h"
#include "lib/text/parser/draft.h"
#include "lib/text/parser/scope.h"
#include "lib/text/parser/value_parser.h"

namespace hlo::text {

class ModuleParser {
 public:
  ModuleParser(const std::shared_ptr<const Source>& source, std::string_view text);

  absl::StatusOr<std::unique_ptr<Module>> Parse();

 private:
  // The computation whose body is being read.
  struct Body {
    Computation* computation;
    Scope& scope;
    int64_t parameter_count = 0;
    std::string_view current_name;  // Of the instruction that is being read.
  };

  struct NamedComputation {
    Computation* computation = nullptr;
    Location first_use;  // While it is not defined yet.
  };

  // module_parser.cc
  bool AtComputation();
  void ParseComputations();
  void TakeLastForEntry();
  void ParseComputation();
  Shape ParseSignature();
  Computation* ParseCallee();
  void ParseBody(Computation& computation, std::string_view name, Shape declared_result);
  void ParseLoneInstruction();
  Body OpenBody(Computation& computation);
  void CloseBody(Body& body, Instruction* root, std::string_view name);
  void CheckParameterNumbers(const Body& body, std::string_view name);
  void CheckForwardReferences();
  Computation& AddImplicitComputation(std::string_view name, Location location);

  // instruction_parser.cc
  Instruction* ParseInstruction(Body& body);
  Instruction* ParseRightHandSide(Body& body, Draft& draft, bool is_nested);
  bool ParseOpcode(Draft& draft);
  void ParseArguments(Body& body, Draft& draft);
  Instruction* ParseOperand(Body& body);
  Instruction* ParseNestedOperand(Body& body, Shape shape);
  Instruction* ParseTupleAccesses(Body& body, Instruction* tuple);
  Instruction* AddImplicitParameter(Body& body, std::string_view name, Shape shape,
                                    Location location);
  void FailUndefined(const Body& body, std::string_view what, std::string_view name);

  // attribute_parser.cc
  void ParseAttributes(Body& body, Draft& draft);
  bool ParseOwnAttribute(Draft& draft, std::string_view key);
  bool ParseOtherAttribute(Body& body, Draft& draft, std::string_view key);
  void ParseCallees(Draft& draft, int position);
  void CheckRequiredAttributes(const Draft& draft);
  void FailUnknownAttribute(const Draft& draft, std::string_view key);

  // drafts.cc
  Instruction* Complete(Body& body, Draft& draft);
  void ApplyDefaults(Draft& draft);
  Instruction* Create(Body& body, const Draft& draft);
  bool RequireDefined(const Computation& callee, const Instruction& caller);
  void InferOmittedShape(Instruction& instruction);

  // async_sugar.cc
  bool ParseAsyncSugar(Draft& draft);
  void WrapSugaredStart(Draft& draft);
  void FinishAsync(Instruction& link, const Draft& draft);

  // dialect_2018.cc
  bool ParseOpcodeOf2018(Draft& draft);
  bool ParseAttributeOf2018(Draft& draft, std::string_view key);
  void TranslateFrom2018(Body& body, Draft& draft);
  void NoteResultOf2018(const Instruction& transfer, Shape written, bool lacked_token);
  void SelectElements(Body& body, Draft& draft);
  Instruction* ValueAsOf2018(Body& body, Instruction* instruction, Shape wanted);

  Arena& arena() { return module_->arena(); }

  std::unique_ptr<Module> module_;
  Scanner in_;
  ValueParser values_;
  StringMap<NamedComputation> computations_;
  std::vector<Computation*> stored_order_;
  std::vector<std::string_view> forward_references_;
  std::vector<std::unique_ptr<Scope>> scopes_;  // One for each depth, reused.
  size_t body_depth_ = 0;
  int64_t operand_depth_ = 0;
  bool is_lone_instruction_ = false;
  bool uses_frames_ = false;
  // The get-tuple-element of each %t#0.
  absl::flat_hash_map<std::pair<Instruction*, int64_t>, Instruction*> tuple_accesses_;
  // Where the chain of each async-update starts.
  absl::flat_hash_map<const Instruction*, Instruction*> async_starts_;

  // A transfer of 2018, which gave something other than it gives today.
  struct OldResult {
    bool is_certain = false;       // Or else today's XLA reads the text too, and ignores the shape.
    Instruction* value = nullptr;  // Made on first use.
  };
  absl::flat_hash_map<const Instruction*, OldResult> old_results_;
};

}  // namespace hlo::text
