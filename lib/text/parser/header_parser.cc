#include "lib/text/parser/header_parser.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "hlo/support/suggest.h"
#include "hlo/text/parser.h"
#include "hlo/text/printer.h"
#include "lib/text/parser/annotation_parser.h"
#include "lib/text/printer/annotation_printer.h"

namespace hlo::text {
namespace {

// { {0}: (2, {}, may-alias), ... }
void ParseAliases(ValueParser& values, ModuleHeader& header) {
  Scanner& in = values.in();
  in.Items('{', '}', [&] {
    InputOutputAlias& alias = header.aliases.emplace_back();
    alias.output_index = in.Integers();
    in.Expect(':');
    in.Expect('(');
    alias.parameter = in.Integer();
    in.Expect(',');
    alias.parameter_index = in.Integers();
    if (in.Take(',')) {
      alias.must_alias = in.TakeWord("must-alias");
      if (!alias.must_alias && !in.TakeWord("may-alias"))
        in.FailExpecting("'may-alias' or 'must-alias'");
    }
    in.Expect(')');
  });
  std::ranges::stable_sort(header.aliases, std::ranges::lexicographical_compare,
                           &InputOutputAlias::output_index);
}

// { (0, {1}), ... }
void ParseDonors(ValueParser& values, ModuleHeader& header) {
  Scanner& in = values.in();
  std::vector<std::pair<int64_t, std::vector<int64_t>>> donors;
  in.Items('{', '}', [&] {
    in.Expect('(');
    const int64_t parameter = in.Integer();
    in.Expect(',');
    donors.emplace_back(parameter, in.Integers().ToVector());
    in.Expect(')');
  });
  std::ranges::sort(donors);
  donors.erase(std::ranges::unique(donors).begin(), donors.end());
  for (const auto& [parameter, index] : donors) header.donors.push_back({parameter, index});
}

void ParseEntryLayout(ValueParser& values, ModuleHeader& header) {
  Scanner& in = values.in();
  in.Expect('{');
  in.Items('(', ')', [&] { header.entry_parameters.push_back(values.shapes().Parse()); });
  in.Expect("->");
  header.entry_result = values.shapes().Parse();
  in.Expect('}');
}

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

// { {"old"} : {"new" {1}}, "MODULE" ... }
void ParseRecoveryTable(ValueParser& values, ModuleHeader& header) {
  Scanner& in = values.in();
  EntriesByOrigin entries;
  in.Expect('{');
  while (!in.Take('}') && !in.failed()) {
    std::string& entry = StartEntry(in, entries);
    entry += " : " + OriginText(ParseOriginLeaf(in));
    if (in.Take(',') && in.AtString()) entry += Format(",\n  \"\n{}  \"", ParseRecoveryModule(in));
  }
  for (const auto& [key, entry] : entries) header.origin_recovery_table += entry + '\n';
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

// { {"a"}:({...},{...}), ... }
void ParseDebugAttributes(ValueParser& values, ModuleHeader& header) {
  Scanner& in = values.in();
  EntriesByOrigin entries;
  in.Items('{', '}', [&] {
    std::string& entry = StartEntry(in, entries);
    std::vector<std::string> settings;
    in.Items('(', ')', [&] { settings.push_back(ParseDebugSettings(in)); });
    entry += Format(":({})", Join(settings, ","));
  });
  header.debug_attributes = Join(std::views::values(entries), ",\n");
}

template <auto Member>
void ParseMember(ValueParser& values, ModuleHeader& header) {
  values.Read(header.*Member);
}

struct HeaderAttribute {
  std::string_view name;
  void (*parse)(ValueParser&, ModuleHeader&);
};

constexpr HeaderAttribute kAttributes[] = {
    {"is_scheduled", ParseMember<&ModuleHeader::is_scheduled>},
    {"input_output_alias", ParseAliases},
    {"buffer_donor", ParseDonors},
    {"alias_passthrough_params", ParseMember<&ModuleHeader::alias_passthrough_params>},
    {"entry_computation_layout", ParseEntryLayout},
    {"allow_spmd_sharding_propagation_to_parameters",
     ParseMember<&ModuleHeader::propagate_sharding_to_parameters>},
    {"allow_spmd_sharding_propagation_to_output",
     ParseMember<&ModuleHeader::propagate_sharding_to_output>},
    {"replica_count", ParseMember<&ModuleHeader::replica_count>},
    {"num_partitions", ParseMember<&ModuleHeader::num_partitions>},
    {"frontend_attributes",
     [](ValueParser& values, ModuleHeader& header) {
       header.frontend_attributes = ParseFrontendAttributes(values.in());
     }},
    {"origin_recovery_table", ParseRecoveryTable},
    {"debug_attributes", ParseDebugAttributes},
};

}  // namespace

bool ParseHeader(ValueParser& values, ModuleHeader& header) {
  Scanner& in = values.in();
  header.name = in.Name("the name of the module");
  in.Take(':');
  in.set_context("the header of module", header.name);
  std::vector<std::string_view> seen;
  while (in.Take(',')) {
    const Location location = in.Here();
    const std::string_view key = in.Key("the name of an attribute");
    const auto* attribute = std::ranges::find(kAttributes, key, &HeaderAttribute::name);
    if (attribute == std::end(kAttributes)) {
      const auto names =
          std::ranges::to<std::vector>(std::views::transform(kAttributes, &HeaderAttribute::name));
      in.Fail(location, "a module has no attribute '{}'{}", key, DidYouMean(key, names));
    } else if (std::ranges::contains(seen, key)) {
      in.Fail(location, "'{}' is given twice", key);
    } else {
      seen.push_back(key);
      attribute->parse(values, header);
    }
  }
  in.set_context({}, {});
  return header.replica_count != 1 || header.num_partitions != 1 ||
         header.alias_passthrough_params || !header.propagate_sharding_to_parameters.empty() ||
         !header.propagate_sharding_to_output.empty();
}

}  // namespace hlo::text
