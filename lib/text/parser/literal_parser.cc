#include "lib/text/parser/literal_parser.h"

#include <bit>
#include <cfloat>
#include <charconv>
#include <cmath>

#include "hlo/ir/float_format.h"
#include "hlo/support/limits.h"

namespace hlo::text {
namespace {

// XLA takes a bare scalar for an array, and fills the rest with zeros. Other literals need text in
// proportion to their size, so only this form has to be limited.
constexpr int64_t kMaxZeroFilledBytes = int64_t{1} << 30;  // In all of a module.

class ArrayParser {
 public:
  ArrayParser(Scanner& in, Shape shape)
      : in_(in), shape_(shape), type_(PartType(shape.element_type())) {}

  Literal Parse() {
    if (shape_.is_scalar() || in_.Peek() != '{') return ParseBareScalar();
    // If the text is too short, nothing is stored, and counting finds the error.
    if (shape_.element_count() <= std::ssize(in_.rest())) literal_ = Literal::Uninitialized(shape_);
    ParseBraces();
    return literal_;
  }

 private:
  Literal ParseBareScalar() {
    if (shape_.element_count() == 0) {
      in_.FailExpecting(Format("'{{' to open a literal of {}", shape_));
      return {};
    }
    if (!shape_.is_scalar() && in_.AddUnwrittenBytes(shape_.byte_size()) > kMaxZeroFilledBytes) {
      in_.Fail(in_.Here(),
               "with this {}, arrays that are written as one scalar pass their limit of {} bytes; "
               "use a broadcast",
               shape_, kMaxZeroFilledBytes);
      return {};
    }
    literal_ = Literal::Zeros(shape_);
    ParseElement();
    return literal_;
  }

  void ParseBraces() {
    struct Level {
      Location location;
      int64_t count = 0;
    };
    std::vector<Level> open;
    do {
      const int64_t depth = std::ssize(open);
      if (depth > 0 && in_.Take(',')) continue;
      if (depth > 0 && in_.Take('}')) {
        if (open.back().count != shape_.dimension(depth - 1)) {
          return FailCount(open.back().location, depth - 1, open.back().count);
        }
        open.pop_back();
        continue;
      }
      if (depth > 0 && ++open.back().count > shape_.dimension(depth - 1)) literal_ = {};
      if (depth == shape_.rank()) {
        ParseElement();
      } else {
        open.push_back({in_.Here()});
        in_.Expect('{');
      }
    } while (!open.empty() && !in_.failed());
  }

  void FailCount(Location location, int64_t dimension, int64_t count) {
    const std::string place = shape_.rank() == 1 ? "" : Format(" along dimension {}", dimension);
    in_.Fail(location, "the literal has {}{}, but {} needs {}", Count(count, "element"), place,
             shape_, shape_.dimension(dimension));
  }

  void ParseElement() {
    if (!IsComplex(shape_.element_type()))
      return Store(IsFloat(type_) ? ParseFloat() : ParseInteger());
    in_.Expect('(');
    Store(ParseFloat());
    in_.Expect(',');
    Store(ParseFloat());
    in_.Expect(')');
  }

  void Store(uint64_t bits) {
    if (literal_) literal_.SetBits(stored_++, bits);
  }

  uint64_t ParseInteger() {
    if (type_ == ElementType::kPred && !in_.AtInteger()) return in_.Bool() ? 1 : 0;
    const char* const start = (in_.Peek(), in_.position());
    const int64_t value = in_.Integer();
    if (const char next = *in_.position(); next == '.' || next == 'e' || next == 'E') {
      in_.Fail(in_.LocationOf(start), "an element of {} must be an integer", type_);
    }
    if (type_ == ElementType::kPred) return value != 0 ? 1 : 0;
    const bool has_wrapped = value < 0 && *start != '-';
    if (BitWidth(type_) < 64 && (has_wrapped || WrapInteger(type_, value) != value))
      FailRange(start);
    return value;
  }

  uint64_t ParseFloat() {
    const char* const start = (in_.Peek(), in_.position());
    double value = in_.Number();
    if (std::isnan(value)) return EncodeNan({start, in_.position()});
    if (type_ == ElementType::kF32 && std::fabs(value) <= FLT_MAX)
      return std::bit_cast<uint32_t>(static_cast<float>(value));
    const bool is_finite = std::isfinite(value);
    if (BitWidth(type_) == 16) value = static_cast<float>(value);  // XLA rounds twice.
    const uint64_t bits = EncodeFloat(type_, value);
    if (is_finite && !std::isfinite(DecodeFloat(type_, bits))) FailRange(start);
    return bits;
  }

  // nan, -nan or nan(0xPAYLOAD).
  uint64_t EncodeNan(std::string_view token) {
    const uint64_t bits = EncodeFloat(type_, std::copysign(NAN, token[0] == '-' ? -1.0 : 1.0));
    const size_t open = token.find('(');
    if (open == token.npos) return bits;
    const FloatFormat format = FormatOf(type_);
    const uint64_t mask = (uint64_t{1} << format.mantissa_bits()) - 1;
    uint64_t payload = 0;
    const bool is_hex = token.substr(open).starts_with("(0x") &&
                        *std::from_chars(&token[open + 3], token.end(), payload, 16).ptr == ')';
    if (!is_hex || payload == 0 || payload > mask || !format.has_infinity()) {
      const std::string allowed = format.has_infinity() ? Format("0x1 to 0x{:x}", mask) : "none";
      in_.Fail(in_.LocationOf(token.data()), "{} has a payload that {} cannot hold; it allows {}",
               token, type_, allowed);
    }
    return (bits & ~mask) | payload;
  }

  void FailRange(const char* start) {
    in_.Fail(in_.LocationOf(start), "{} is out of range for {}",
             std::string_view(start, in_.position()), type_);
  }

  Scanner& in_;
  Shape shape_;
  ElementType type_;
  Literal literal_;
  int64_t stored_ = 0;
};

bool TakeEllipsis(Scanner& in) {
  const char* const start = in.position();
  if (in.Take('{') && in.Take("...")) return in.Expect('}'), true;
  in.MoveTo(start);
  return false;
}

// 2018 repeated the shape before a literal. One in parentheses is told from a tuple of values by
// what follows it: another parenthesis.
void SkipRepeatedShape(Scanner& in, ShapeParser& shapes, Shape shape) {
  if (in.Peek() != '(') {
    if (!shapes.AtShape()) return;
    if (!shape.is_array()) return;
    in.Word("a shape");
    in.Integers('[', ']');
    return;
  }
  if (!shape.is_tuple()) return;
  const std::string_view rest = in.rest();
  size_t i = 0;
  for (int64_t depth = 0; i < rest.size() && (i == 0 || depth > 0); ++i) {
    depth += rest[i] == '(' ? 1 : rest[i] == ')' ? -1 : 0;
  }
  const size_t next = rest.find_first_not_of(" \t\r\n", i);
  if (next != rest.npos && rest[next] == '(') shapes.Parse();
}

Literal ParseValue(Scanner& in, ShapeParser& shapes, Shape shape) {
  if (!shape.is_tuple() && !shape.is_array()) {
    in.Fail(in.Here(), "there is no literal of shape {}", shape);
  } else if (shape.is_unbounded()) {
    in.Fail(in.Here(), "a literal cannot have the unbounded shape {}", shape);
  } else if (TakeEllipsis(in)) {
    return Literal::Unknown(shape.MapLeaves([](Shape leaf) { return ConstantShape(leaf); }));
  } else if (shape.is_array()) {
    return ArrayParser(in, ConstantShape(shape)).Parse();
  }

  std::vector<Literal> elements;
  in.Expect('(');
  for (const Shape element : shape.elements()) {
    if (!elements.empty()) in.Expect(',');
    if (in.failed()) return {};
    elements.push_back(ParseLiteral(in, shapes, element));
  }
  in.Expect(')');
  return in.failed() ? Literal() : Literal::Tuple(std::move(elements));
}

}  // namespace

Shape ConstantShape(Shape array) {
  if (array.layout().element_bits() != 0) {
    LayoutDetails details = *array.layout().details;
    details.element_bits = 0;
    array = array.WithLayout(array.layout().WithDetails(details));
  }
  return array.WithDynamicMask(0);
}

Literal ParseLiteral(Scanner& in, ShapeParser& shapes, Shape shape) {
  SkipRepeatedShape(in, shapes, shape);
  Literal literal = ParseValue(in, shapes, shape);
  return in.failed() ? Literal() : literal;
}

Literal ParseLiteralWithShapes(Scanner& in, ShapeParser& shapes, int64_t depth) {
  if (in.Peek() != '(' || depth == kMaxTupleDepth) {
    const Shape shape = shapes.Parse();
    return ParseLiteral(in, shapes, shape);
  }
  std::vector<Literal> elements;
  in.Items('(', ')', [&] { elements.push_back(ParseLiteralWithShapes(in, shapes, depth + 1)); });
  return in.failed() ? Literal() : Literal::Tuple(std::move(elements));
}

}  // namespace hlo::text
