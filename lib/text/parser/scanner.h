// A cursor over HLO text that reads one token at a time, on request.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "hlo/ir/names.h"
#include "hlo/support/error.h"
#include "hlo/support/interned.h"
#include "hlo/support/saturating.h"
#include "hlo/support/source.h"

namespace hlo::text {

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }
constexpr bool IsWordStart(char c) { return c >= 'A' && IsNameCharacter(c); }
constexpr bool IsWord(std::string_view text) {
  return !text.empty() && IsWordStart(text[0]) && std::ranges::all_of(text, IsNameCharacter);
}

// The parser knows what may come next, so there is no token stream to build. Each function skips
// spaces and comments first.
//
// The first error is kept, and sends the cursor to the end, where nothing matches and each function
// returns an empty value. So callers check failed() only before they rely on what they read.
class Scanner {
 public:
  // `text` is a slice of the source that is followed by a NUL or by a // comment.
  Scanner(const Source& source, std::string_view text)
      : source_(source),
        base_(source.text().data()),
        start_(text.data()),
        next_(text.data()),
        end_(text.data() + text.size()) {}

  const Source& source() const { return source_; }
  bool failed() const { return failed_; }
  const absl::Status& status() const { return status_; }

  // The first character of the next token.
  char Peek() {
    if (*next_ == ' ') ++next_;
    if (static_cast<signed char>(*next_) <= ' ' || *next_ == '/') SkipSpace();
    return *next_;
  }
  bool AtEnd() { return Peek(), next_ == end_; }
  // Where the next token starts.
  Location Here() { return Peek(), LocationOf(next_); }
  Location LocationOf(const char* position) const { return Location(position - base_); }

  // For those who read characters themselves. The character at end() stops any token.
  const char* position() const { return next_; }
  const char* end() const { return end_; }
  std::string_view rest() const { return {next_, end_}; }
  void MoveTo(const char* position) { next_ = failed_ ? end_ : position; }

  bool Take(char punctuation) {
    if (Peek() != punctuation) return false;
    ++next_;
    return true;
  }
  bool Take(std::string_view punctuation) {
    Peek();
    if (!rest().starts_with(punctuation)) return false;
    next_ += punctuation.size();
    return true;
  }
  void Expect(char punctuation) {
    if (!Take(punctuation)) [[unlikely]]
      FailExpecting(std::string{'\'', punctuation, '\''});
  }
  void Expect(std::string_view punctuation) {
    if (!Take(punctuation)) [[unlikely]]
      FailExpecting(Format("'{}'", punctuation));
  }

  // Empty if no word comes next.
  std::string_view PeekWord() {
    const char* last = (Peek(), next_);
    if (IsWordStart(*last)) {
      while (IsNameCharacter(*++last)) {
      }
    }
    return {next_, last};
  }
  std::string_view Word(std::string_view what) {
    const std::string_view word = PeekWord();
    if (word.empty()) [[unlikely]]
      FailExpecting(what);
    next_ += word.size();
    return word;
  }
  bool TakeWord(std::string_view word) {
    Peek();
    if (!rest().starts_with(word) || IsNameCharacter(next_[word.size()])) return false;
    next_ += word.size();
    return true;
  }
  // A word, with or without a % before it.
  std::string_view Name(std::string_view what) {
    Take('%');
    return Word(what);
  }
  // The word of "word=".
  std::string_view Key(std::string_view what) {
    const std::string_view key = Word(what);
    Expect('=');
    return key;
  }
  bool TakeKey(std::string_view key) {
    if (!TakeWord(key)) return false;
    Expect('=');
    return true;
  }
  void ExpectKey(std::string_view key) {
    if (!TakeKey(key)) FailExpecting(Format("'{}='", key));
  }

  bool AtInteger() { return IsDigit(Peek()) || (*next_ == '-' && IsDigit(next_[1])); }
  // Values from 2^63 up wrap.
  int64_t Integer();
  int64_t IntegerIn(int64_t least, int64_t most, std::string_view what);
  // An integer, a decimal, inf or nan.
  double Number();
  bool Bool();

  bool AtString() { return Peek() == '"' || *next_ == '\''; }
  // Without its quotes and escapes. It lasts until the next call.
  std::string_view String();
  // From { to its match, as written; braces in strings do not count. It lasts until the next call.
  std::string_view Dictionary();

  // Reads OPEN item, item CLOSE, calling read_item() for each. A trailing comma is allowed.
  void Items(char open, char close, auto read_item) {
    Expect(open);
    while (!Take(close) && !failed_) {
      read_item();
      if (Take(',')) continue;
      if (!Take(close)) FailExpecting(Format("',' or '{}'", close));
      break;
    }
  }
  // {1,2,3}
  IntList Integers(char open = '{', char close = '}');
  // {{1,2},{3}}
  List<IntList> IntegerLists();

  template <typename... Args>
  [[gnu::cold]] void Fail(Location location, FormatString<Args...> pattern, const Args&... args) {
    Fail(Error(location, pattern, args...));
  }
  [[gnu::cold]] void Fail(const absl::Status& error);
  // "expected WHAT, but found ...", or that the file ends here.
  [[gnu::cold]] void FailExpecting(std::string_view what);
  // Says what is being read, for the message about a file that ends too soon.
  void set_context(std::string_view kind, std::string_view name) {
    if (failed_) return;
    context_kind_ = kind;
    context_name_ = name;
  }
  // " in the middle of instruction 'x'", or nothing.
  std::string DescribeContext() const;

  // Counts data that the text implies but does not hold, and returns the total so far.
  int64_t AddUnwrittenBytes(int64_t bytes) {
    return unwritten_bytes_ = SaturatingSum(unwritten_bytes_, bytes);
  }

 private:
  void SkipSpace();
  std::string_view WithPlainLineEnds(std::string_view text);

  const Source& source_;
  const char* base_;
  const char* start_;
  const char* next_;
  const char* end_;
  bool failed_ = false;
  absl::Status status_;
  std::string_view context_kind_;
  std::string_view context_name_;
  std::string rewritten_;
  std::vector<int64_t> integers_;
  int64_t unwritten_bytes_ = 0;
};

// The length of the dictionary that `text` starts with, or 0 if it has no closing brace.
size_t DictionaryLength(std::string_view text);

}  // namespace hlo::text
