// The attributes that follow an instruction's operands.
#include <algorithm>

#include "hlo/ir/threads.h"
#include "hlo/support/suggest.h"
#include "lib/text/parser/annotation_parser.h"
#include "lib/text/parser/field_readers.h"
#include "lib/text/parser/metadata_parser.h"
#include "lib/text/parser/module_parser.h"

namespace hlo::text {
namespace {

// The attributes that are in no opcode's list of fields.
enum class Other : uint8_t {
  kMetadata,
  kSharding,
  kBackendConfig,
  kFrontendAttributes,
  kControlPredecessors,
  kStatistics,
  kOrigin,
  // Only some opcodes have the rest.
  kTrueComputation,
  kFalseComputation,
  kBranchComputations,
  kToApply,
  kDimensions,
  kMode,
  kCalls,
  kThread,
  kAliasing,
};

constexpr std::string_view kOtherNames[] = {
    "metadata",
    "sharding",
    "backend_config",
    "frontend_attributes",
    "control-predecessors",
    "statistics",
    "origin",
    "true_computation",
    "false_computation",
    "branch_computations",
    "to_apply",
    "dimensions",
    "mode",
    "calls",
    "async_execution_thread",
    "output_to_operand_aliasing",
};

bool Accepts(const Draft& draft, Other attribute) {
  const auto is = [&](auto... opcodes) { return ((draft.opcode == opcodes) || ...); };
  using enum Opcode;
  switch (attribute) {
    case Other::kTrueComputation:
    case Other::kFalseComputation:
    case Other::kBranchComputations:
      return is(kConditional);
    case Other::kToApply:
      return is(kCustomCall);
    case Other::kDimensions:
      return is(kMap, kRaggedAllToAll);
    case Other::kMode:
      return is(kAllReduce, kAllReduceStart, kReduceScatter);
    case Other::kCalls:
      return is(kAsyncUpdate, kAsyncDone);
    case Other::kThread:
      return draft.is_sugared_start || is(kAsyncUpdate, kAsyncDone);
    case Other::kAliasing:
      return draft.is_sugared_start;
    default:
      return true;
  }
}

// Sets a bit, and returns whether it was set before.
bool TestAndSet(uint32_t& bits, size_t index) {
  return (std::exchange(bits, bits | 1U << index) >> index & 1) != 0;
}

}  // namespace

void ModuleParser::ParseAttributes(Body& body, Draft& draft) {
  while (in_.Take(',')) {
    const std::string_view key = in_.Key("the name of an attribute");
    if (!ParseOtherAttribute(body, draft, key) && !ParseOwnAttribute(draft, key) &&
        !ParseAttributeOf2018(draft, key)) [[unlikely]] {
      FailUnknownAttribute(draft, key);
    }
  }
}

bool ModuleParser::ParseOwnAttribute(Draft& draft, std::string_view key) {
  const std::span<const FieldReader> fields = FieldReadersOf(draft.opcode);
  for (const FieldReader& field : fields) {
    if (field.name != key || !field.filter.Accepts(draft.opcode)) continue;
    if (TestAndSet(draft.seen_fields, &field - fields.data())) {
      in_.Fail(in_.Here(), "'{}' is given twice", key);
    }
    field.read ? field.read(values_, draft, arena()) : ParseCallees(draft, field.callee_position);
    return true;
  }
  return false;
}

void ModuleParser::ParseCallees(Draft& draft, int position) {
  if (position == CalleeField::kAllCallees) {
    if (!draft.callees.empty()) in_.Fail(in_.Here(), "the called computations are given twice");
    return in_.Items('{', '}', [&] { draft.callees.push_back(ParseCallee()); });
  }
  if (position >= std::ssize(draft.callees)) draft.callees.resize(position + 1);
  if (draft.callees[position]) in_.Fail(in_.Here(), "the called computations are given twice");
  draft.callees[position] = ParseCallee();
}

bool ModuleParser::ParseOtherAttribute(Body& body, Draft& draft, std::string_view key) {
  const size_t index = std::ranges::find(kOtherNames, key) - kOtherNames;
  const auto attribute = static_cast<Other>(index);
  if (index == std::size(kOtherNames) || !Accepts(draft, attribute)) return false;
  // A sugared start is printed with those of the wrapped op, and then with its own.
  const bool is_repeat = TestAndSet(draft.seen_others, index);
  const bool may_repeat = attribute == Other::kStatistics || attribute == Other::kSharding;
  if (is_repeat && !(draft.is_sugared_start && may_repeat)) {
    in_.Fail(in_.Here(), "'{}' is given twice", key);
  }

  switch (attribute) {
    case Other::kMetadata:
      draft.metadata = ParseMetadata(in_, arena());
      uses_frames_ |= draft.metadata.stack_frame_id() != 0;
      break;
    case Other::kSharding:
      draft.wrapped_sharding =
          std::exchange(draft.annotations.sharding, values_.shardings().Parse());
      break;
    case Other::kBackendConfig:
      draft.annotations.backend_config = ParseStringOrDictionary(in_);
      break;
    case Other::kFrontendAttributes:
      draft.annotations.frontend_attributes = ParseFrontendAttributes(in_);
      break;
    case Other::kControlPredecessors:
      in_.Items('{', '}', [&] {
        const std::string_view name = in_.Name("the name of an instruction");
        if (!draft.control_predecessors.emplace_back(body.scope.Find(name))) {
          FailUndefined(body, "control predecessor", name);
        }
      });
      break;
    case Other::kStatistics:
      draft.annotations.statistics = ParseStatistics(in_);
      break;
    case Other::kOrigin:
      draft.annotations.origin = ParseOrigin(in_);
      break;
    case Other::kTrueComputation:
    case Other::kToApply:
      ParseCallees(draft, 0);
      break;
    case Other::kFalseComputation:
      ParseCallees(draft, 1);
      break;
    case Other::kBranchComputations:
      ParseCallees(draft, CalleeField::kAllCallees);
      break;
    case Other::kDimensions:  // These two follow from the rest, so XLA too reads and drops them.
      in_.Integers();
      break;
    case Other::kMode:
      in_.Word("the mode of the groups");
      break;
    case Other::kCalls:
      draft.repeated_callee = ParseCallee();
      break;
    case Other::kThread:
      draft.thread = ThreadNamed(in_.String());
      break;
    case Other::kAliasing:
      values_.Read(draft.start_aliasing);
      break;
  }
  return true;
}

void ModuleParser::CheckRequiredAttributes(const Draft& draft) {
  const auto fail = [&](std::string_view name) {
    in_.Fail(draft.opcode_location, "{} needs the attribute '{}'", draft.spelling, name);
  };
  for (size_t index = 0; const FieldReader& field : FieldReadersOf(draft.opcode)) {
    const bool is_given = (draft.seen_fields >> index++ & 1) != 0;
    if (!is_given && field.is_required && field.filter.Accepts(draft.opcode))
      return fail(field.name);
  }
  if (draft.opcode == Opcode::kBroadcast && !draft.attrs && draft.operands[0]->shape().rank() > 0) {
    fail("dimensions");
  }
  if (draft.opcode != Opcode::kConditional) return;
  if (draft.operands.empty())
    return in_.Fail(draft.opcode_location, "conditional needs a selector");
  const bool is_on_pred = draft.operands[0]->element_type() == ElementType::kPred;
  for (const Other needed : {is_on_pred ? Other::kTrueComputation : Other::kBranchComputations,
                             is_on_pred ? Other::kFalseComputation : Other::kBranchComputations}) {
    if ((draft.seen_others >> static_cast<int>(needed) & 1) != 0) continue;
    in_.Fail(draft.opcode_location, "a conditional on {} needs the attribute '{}'",
             draft.operands[0]->shape(), kOtherNames[static_cast<int>(needed)]);
  }
}

void ModuleParser::FailUnknownAttribute(const Draft& draft, std::string_view key) {
  if (in_.failed()) return;
  std::vector<std::string_view> names;
  for (const FieldReader& field : FieldReadersOf(draft.opcode)) {
    if (field.filter.Accepts(draft.opcode)) names.push_back(field.name);
  }
  const std::string own = Join(names);
  for (size_t index = 0; const std::string_view name : kOtherNames) {
    if (Accepts(draft, static_cast<Other>(index++))) names.push_back(name);
  }
  std::string hint = DidYouMean(key, names);
  if (hint.empty() && !own.empty()) hint = Format("; its own are {}", own);
  in_.Fail(in_.LocationOf(key.data()), "{} has no attribute '{}'{}", draft.spelling, key, hint);
}

}  // namespace hlo::text
