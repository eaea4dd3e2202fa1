#include "lib/text/parser/annotation_parser.h"

#include <map>

#include "hlo/support/limits.h"

namespace hlo::text {
namespace {

const Origin* ParseOriginTree(Scanner& in, int64_t depth) {
  if (in.Peek() != '(') return Intern(ParseOriginLeaf(in));
  if (depth == kMaxTupleDepth) {
    in.Fail(in.Here(), "tuples nest more than {} deep, which is the limit", kMaxTupleDepth);
  }
  std::vector<const Origin*> elements;
  in.Items('(', ')', [&] { elements.push_back(ParseOriginTree(in, depth + 1)); });
  return Intern(Origin{.kind = Origin::Kind::kTuple, .elements = elements});
}

}  // namespace

Symbol ParseStringOrDictionary(Scanner& in) {
  if (in.Peek() == '{') return Symbol(in.Dictionary());
  if (!in.AtString()) in.FailExpecting("a string in quotes, or '{'");
  return Symbol(in.String());
}

FrontendAttributes ParseFrontendAttributes(Scanner& in) {
  std::map<std::string_view, Symbol> sorted;
  in.Items('{', '}', [&] {
    const std::string_view key =
        in.AtString() ? Symbol(in.String()).view() : in.Word("the name of a frontend attribute");
    in.Expect('=');
    sorted[key] = ParseStringOrDictionary(in);
  });
  std::vector<FrontendAttribute> attributes;
  attributes.reserve(sorted.size());
  for (const auto& [key, value] : sorted) attributes.push_back({Symbol(key), value});
  return attributes;
}

Symbol ParseStatistics(Scanner& in) {
  int64_t index = 0;
  std::string values;
  in.Items('{', '}', [&] {
    if (in.TakeKey("visualizing_index")) {
      index = in.Integer();
    } else {
      const std::string_view key = in.Key("the name of a statistic");
      values += Format(",{}={:g}", key, in.Number());
    }
  });
  return values.empty() ? Symbol() : Symbol(Format("visualizing_index={}{}", index, values));
}

Origin ParseOriginLeaf(Scanner& in) {
  Origin leaf;
  in.Expect('{');
  if (in.AtString()) {
    leaf.instruction = Symbol(in.String());
    if (in.Peek() == '{') leaf.index = in.Integers();
  }
  in.Expect('}');
  return leaf;
}

const Origin* ParseOrigin(Scanner& in) {
  in.Expect('{');
  const Origin* origin;
  if (in.Take('[')) {
    if (!in.TakeWord("synthetic_call")) in.FailExpecting("'synthetic_call'");
    in.Expect(']');
    origin = Intern(Origin{.kind = Origin::Kind::kSyntheticCall});
  } else if (in.Peek() == '}') {
    origin = Intern(Origin{.kind = Origin::Kind::kTuple});
  } else {
    origin = ParseOriginTree(in, 0);
  }
  in.Expect('}');
  return origin;
}

}  // namespace hlo::text
