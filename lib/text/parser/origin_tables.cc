#include "lib/text/parser/origin_tables.h"

#include <map>
#include <ranges>
#include <vector>

#include "hlo/text/parser.h"
#include "hlo/text/printer.h"
#include "lib/text/parser/annotation_parser.h"
#include "lib/text/printer/annotation_printer.h"

namespace hlo::text {
namespace {

// Entries by the origin that they are about, in the order in which XLA prints them.
using EntriesByOrigin = std::map<std::pair<std::string_view, std::vector<int64_t>>, std::string>;

std::string& StartEntry(Scanner& in, EntriesByOrigin& entries) {
  const Origin key = ParseOriginLeaf(in);
  in.Expect(':');
  return entries[{key.instruction.view(), key.index.ToVector()}] = "  " + OriginText(key);
}

std::string ParseRecoveryModule(Scanner& in) {
  const Location location = in.Here();
  const std::string_view text = in.String();
  if (text.contains("origin_recovery_table")) {  // Each level would double the printed escapes.
    in.Fail(location, "a recovery module cannot have a recovery table of its own");
    return {};
  }
  const auto module = ParseModule(text);
  if (!module.ok()) {
    in.Fail(location, "in this recovery module, {}", MessageOf(module.status()));
    return {};
  }
  std::string indented;
  for (const auto line : std::views::split(PrintModule(**module), '\n')) {
    if (!line.empty()) indented += "    ";
    for (const char c : line) {
      if (c == '"' || c == '\\') indented += '\\';
      indented += c;
    }
    indented += '\n';
  }
  return indented;
}

// {log_mode=default,callback_id=1,partitioned=true,op_id=2}
std::string ParseDebugSettings(Scanner& in) {
  std::string mode, callback, partitioned, op;
  const auto number = [&](std::string_view key) {
    const int64_t value = in.Integer();
    return value == 0 ? "" : Format("{}={}", key, value);
  };
  in.Items('{', '}', [&] {
    if (in.TakeKey("log_mode")) {
      if (in.PeekWord() != "default" && in.PeekWord() != "fusion_debugger") {
        return in.FailExpecting("'default' or 'fusion_debugger'");
      }
      mode = Format("log_mode={}", in.Word("a mode"));
    } else if (in.TakeKey("callback_id")) {
      callback = number("callback_id");
    } else if (in.TakeKey("partitioned")) {
      partitioned = in.Bool() ? "partitioned=true" : "";
    } else {
      in.ExpectKey("op_id");
      op = number("op_id");
    }
  });
  std::vector<std::string> fields = {mode, callback, partitioned, op};
  std::erase(fields, "");
  return Format("{{{}}}", Join(fields, ","));
}

}  // namespace

std::string ParseRecoveryTable(Scanner& in) {
  EntriesByOrigin entries;
  in.Expect('{');
  while (!in.Take('}') && !in.failed()) {
    std::string& entry = StartEntry(in, entries);
    entry += " : " + OriginText(ParseOriginLeaf(in));
    if (in.Take(',') && in.AtString()) entry += Format(",\n  \"\n{}  \"", ParseRecoveryModule(in));
  }
  std::string table;
  for (const auto& [key, entry] : entries) table += entry + '\n';
  return table;
}

std::string ParseDebugAttributes(Scanner& in) {
  EntriesByOrigin entries;
  in.Items('{', '}', [&] {
    std::string& entry = StartEntry(in, entries);
    std::vector<std::string> settings;
    in.Items('(', ')', [&] { settings.push_back(ParseDebugSettings(in)); });
    entry += Format(":({})", Join(settings, ","));
  });
  return Join(std::views::values(entries), ",\n");
}

}  // namespace hlo::text
