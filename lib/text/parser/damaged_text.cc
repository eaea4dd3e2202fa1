#include "lib/text/parser/damaged_text.h"

#include <algorithm>

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Regex.h"

namespace hlo::text {
namespace {

constexpr std::string_view kFence = "remove the Markdown fence around the module";
constexpr std::string_view kLogPrefix = "this line starts with a log's prefix; remove each";

struct Symptom {
  std::string_view start;
  std::string_view message;
};

// What the token that failed may start with.
constexpr Symptom kSymptoms[] = {
    {"```", kFence},
    {"~~~", kFence},
    {"\x1b[", "this text has a terminal's color codes; remove them"},
    {"\\n", "line ends are written as \\n here, as in Python's repr; print the string instead"},
    {"\u00a0", "this is a no-break space, as web pages have; replace each with a plain one"},
    {"\u201c", "this is a curly quote, as word processors write; replace each with a plain one"},
};

size_t LineStart(std::string_view text, size_t offset) {
  return text.substr(0, offset).rfind('\n') + 1;
}

// That of glog and abseil, or a date and time.
bool HasLogPrefix(std::string_view line) {
  return llvm::Regex("^([IWEF][0-9]{4} |\\[?[0-9]{4}-[0-9]{2}-[0-9]{2}[ T])[0-9]{2}:[0-9]{2}")
      .match(line.substr(0, 32));
}

absl::Status NamePreamble(const Scanner& in, std::string_view text, size_t header) {
  const std::string_view before = text.substr(0, header);
  if (const size_t fence = before.find("```"); fence != text.npos) {
    return Error(in.LocationOf(&text[fence]), "{}, and the text outside it", kFence);
  }
  const size_t line = LineStart(text, header);
  const bool has_prefix = before.find_first_not_of(" \t", line) != text.npos;
  return Error(in.LocationOf(&text[has_prefix ? line : 0]),
               "{} comes before 'HloModule'; remove it",
               has_prefix ? "a prefix, such as a log's on every line," : "other text")
      .Note(in.LocationOf(&text[header]), "the module starts here");
}

// Whether the text stops short of the brace that would end a module, on the line of `offset`.
bool EndsUnfinishedAt(std::string_view text, size_t offset) {
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  if (offset >= text.size() || text.substr(offset).contains('\n')) return false;
  return !text.ends_with('}') || std::ranges::count(text, '{') > std::ranges::count(text, '}');
}

}  // namespace

std::string_view DamageAt(std::string_view text, size_t offset) {
  for (const auto& [start, message] : kSymptoms) {
    if (text.substr(offset).starts_with(start)) return message;
  }
  return HasLogPrefix(text.substr(LineStart(text, offset))) ? kLogPrefix : "";
}

absl::Status ExplainFailure(const Scanner& in, std::string_view text) {
  const Diagnostic error = DiagnosticsOf(in.status()).front();
  const size_t offset = error.location.offset() - in.LocationOf(text.data()).offset();
  if (!error.location.known() || offset > text.size()) return in.status();

  const std::string_view damage = DamageAt(text, offset);
  if (!damage.empty() && damage != kLogPrefix) return Error(error.location, "{}", damage);
  // Text that has opened a body was meant as a module, whatever comes later.
  if (const size_t header = text.find("HloModule "); header != text.npos && header > 0 &&
                                                     offset <= header &&
                                                     !text.substr(0, offset).contains('{')) {
    return NamePreamble(in, text, header);
  }
  if (!damage.empty()) return Error(in.LocationOf(&text[LineStart(text, offset)]), "{}", damage);
  if (const std::string context = in.DescribeContext();
      !context.empty() && EndsUnfinishedAt(text, offset)) {
    return Error(error.location, "{}; the file ends on this line{}, so it may be cut short",
                 error.message, context);
  }
  return in.status();
}

}  // namespace hlo::text
