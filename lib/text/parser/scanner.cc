#include "lib/text/parser/scanner.h"

#include <charconv>
#include <cmath>
#include <cstdlib>

#include "hlo/support/escape.h"

namespace hlo::text {
namespace {

constexpr size_t kLongestQuotedToken = 40;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::string DescribeToken(std::string_view rest) {
  if (rest[0] == '"') return "a string";
  if (rest[0] < ' ' || rest[0] > '~')
    return Format("the byte 0x{:02x}", static_cast<uint8_t>(rest[0]));
  size_t size = 1;
  if (IsNameCharacter(rest[0]) || rest[0] == '%') {
    while (size < std::min(rest.size(), kLongestQuotedToken) && IsNameCharacter(rest[size])) ++size;
  }
  return Format("'{}'", rest.substr(0, size));
}

}  // namespace

size_t DictionaryLength(std::string_view text) {
  int64_t depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      i = FindClosingQuote(text, i);
      if (i == text.npos) break;
    } else if (text[i] == '{') {
      ++depth;
    } else if (text[i] == '}' && --depth == 0) {
      return i + 1;
    }
  }
  return 0;
}

void Scanner::SkipSpace() {
  while (true) {
    while (*next_ == ' ' || *next_ == '\n' || *next_ == '\t' || *next_ == '\r') ++next_;
    // Joining files leaves their byte order marks in the middle.
    if (*next_ == kByteOrderMark[0] && rest().starts_with(kByteOrderMark)) [[unlikely]] {
      next_ += kByteOrderMark.size();
      continue;
    }
    if (*next_ != '/' || next_ == end_) return;
    if (next_[1] == '/') {
      next_ += std::min(rest().find('\n'), rest().size());
    } else if (next_[1] == '*') {
      const size_t close = rest().find("*/", 2);
      if (close == std::string_view::npos) {
        return Fail(LocationOf(next_), "the comment that starts here has no closing '*/'");
      }
      next_ += close + 2;
    } else {
      return;
    }
  }
}

int64_t Scanner::Integer() {
  if (!AtInteger()) [[unlikely]] {
    FailExpecting("an integer");
    return 0;
  }
  const char* const start = next_;
  const bool is_negative = *start == '-';
  uint64_t magnitude = 0;
  const auto [last, error] = std::from_chars(start + (is_negative ? 1 : 0), end_, magnitude);
  next_ = last;
  if (error != std::errc() || (is_negative && magnitude > uint64_t{1} << 63)) [[unlikely]] {
    Fail(LocationOf(start), "this integer does not fit in 64 bits");
    return 0;
  }
  return static_cast<int64_t>(is_negative ? -magnitude : magnitude);
}

int64_t Scanner::IntegerIn(int64_t least, int64_t most, std::string_view what) {
  const Location location = Here();
  const int64_t value = Integer();
  if (value >= least && value <= most) return value;
  Fail(location, "{} is {}, but must be from {} to {}", what, value, least, most);
  return least;
}

double Scanner::Number() {
  const char* const start = (Peek(), next_);
  double value = 0;
  const auto [last, error] = std::from_chars(start, end_, value);
  if (error == std::errc::invalid_argument) {
    FailExpecting("a number");
    return 0;
  }
  next_ = last;
  if (error != std::errc()) {
    value = std::strtod(start, nullptr);  // Tells an underflow, which is fine, from an overflow.
    if (std::isinf(value)) Fail(LocationOf(start), "this number is too large for any type");
  }
  return value;
}

bool Scanner::Bool() {
  if (TakeWord("true")) return true;
  if (!TakeWord("false")) FailExpecting("'true' or 'false'");
  return false;
}

std::string_view Scanner::String() {
  if (!AtString()) {
    FailExpecting("a string in quotes");
    return {};
  }
  const Location location = Here();
  const size_t close = FindClosingQuote(rest(), 0);
  if (close == std::string_view::npos) {
    Fail(location, "the string that starts here has no closing quote");
    return {};
  }
  const std::string_view escaped = WithPlainLineEnds(rest().substr(1, close - 1));
  next_ += close + 1;
  if (!escaped.contains('\\')) return escaped;
  std::optional<std::string> text = Unescape(escaped);
  if (!text) {
    Fail(location, "this string has an escape that C does not allow");
    return {};
  }
  return rewritten_ = std::move(*text);
}

std::string_view Scanner::Dictionary() {
  if (Peek() != '{') Expect('{');
  const std::string_view dictionary = rest().substr(0, DictionaryLength(rest()));
  if (dictionary.empty()) Fail(Here(), "the '{{' here has no matching '}}'");
  next_ += dictionary.size();
  return WithPlainLineEnds(dictionary);
}

// A value that spans lines must not depend on how the file was saved.
std::string_view Scanner::WithPlainLineEnds(std::string_view text) {
  if (!text.contains('\r')) return text;
  rewritten_.clear();
  for (const char c : text) {
    while (c == '\n' && rewritten_.ends_with('\r')) rewritten_.pop_back();
    rewritten_ += c;
  }
  return rewritten_;
}

IntList Scanner::Integers(char open, char close) {
  integers_.clear();
  Items(open, close, [&] { integers_.push_back(Integer()); });
  return integers_;
}

List<IntList> Scanner::IntegerLists() {
  std::vector<IntList> lists;
  Items('{', '}', [&] { lists.push_back(Integers()); });
  return lists;
}

void Scanner::Fail(const absl::Status& error) {
  if (!std::exchange(failed_, true)) status_ = error;
  next_ = end_;
}

void Scanner::FailExpecting(std::string_view what) {
  if (!AtEnd()) return Fail(Here(), "expected {}, but found {}", what, DescribeToken(rest()));
  if (failed_) return;
  const size_t last = std::string_view(start_, end_).find_last_not_of(" \t\r\n");
  Fail(LocationOf(start_ + (last + 1)), "the file ends{}, where {} should follow",
       DescribeContext(), what);
}

std::string Scanner::DescribeContext() const {
  if (context_kind_.empty()) return "";
  return Format(" in the middle of {} '{}'", context_kind_, context_name_);
}

}  // namespace hlo::text
