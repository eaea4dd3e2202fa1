#include "lib/text/parser/foreign_formats.h"

#include <algorithm>
#include <initializer_list>
#include <string>

namespace hlo::text {
namespace {

constexpr size_t kExaminedBytes = 4096;

struct Signature {
  std::string_view prefix;
  std::string_view format;
};

constexpr Signature kSignatures[] = {
    {"ML\xefR", "MLIR bytecode, such as StableHLO's"},
    {"\x1f\x8b", "a gzip archive"},
    {"\xfd"
     "7zXZ",
     "an xz archive"},
    {"\x28\xb5\x2f\xfd", "a zstd archive"},
    {"BZh91AY", "a bzip2 archive"},
    {"PK\x03\x04", "a zip archive"},
    {"\x7f"
     "ELF",
     "a program or a cubin"},
    {"\x93NUMPY", "a NumPy array"},
};

// An escape may start a terminal's color code.
bool IsControlCharacter(char c) {
  return static_cast<unsigned char>(c) < ' ' && !std::string_view("\t\n\r\x1b").contains(c);
}

bool StartsWithAny(std::string_view head, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return head.starts_with(start); });
}

bool IsWideText(std::string_view head) {
  std::string narrow(head);
  std::erase(narrow, '\0');
  return narrow.contains("HloModule") && !head.contains("HloModule");
}

bool IsMlir(std::string_view head) {
  return StartsWithAny(head, {"module @", "module {", "module attributes", "#loc", "func.func",
                              "\"builtin.module\""}) ||
         (head.contains("tensor<") && (head.contains("stablehlo.") || head.contains("mhlo.")));
}

}  // namespace

absl::Status NameForeignFormat(std::string_view text, Location start) {
  const std::string_view head = text.substr(0, kExaminedBytes);
  if (head.starts_with("HloModule")) return absl::OkStatus();
  for (const auto& [prefix, format] : kSignatures) {
    if (head.starts_with(prefix)) return Error(start, "this is {}, not HLO text", format);
  }
  if (IsWideText(head)) {
    return Error(start,
                 "this is UTF-32, or UTF-16 that is damaged or has no byte order mark; save it as "
                 "UTF-8");
  }
  if (std::ranges::any_of(head, IsControlCharacter)) {
    return Error(start,
                 "this is a binary file, not HLO text; hlo-opt reads a proto with --format=pb");
  }
  if (StartsWithAny(head, {"name: \"", "hlo_module {", "hlo {"})) {
    return Error(start, "this is a text proto, not HLO text; hlo-opt reads it with --format=pbtxt");
  }
  if (IsMlir(head)) {
    return Error(start, "this is StableHLO (MLIR) text, not HLO text")
        .Note({}, "in JAX, lowered.as_text(dialect=\"hlo\") gives HLO");
  }
  return absl::OkStatus();
}

}  // namespace hlo::text
