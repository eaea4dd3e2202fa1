#include "lib/text/parser/header_parser.h"

#include <algorithm>
#include <ranges>

#include "hlo/support/suggest.h"
#include "lib/text/parser/annotation_parser.h"
#include "lib/text/parser/origin_tables.h"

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
}

// { (0, {1}), ... }
void ParseDonors(ValueParser& values, ModuleHeader& header) {
  Scanner& in = values.in();
  in.Items('{', '}', [&] {
    in.Expect('(');
    const int64_t parameter = in.Integer();
    in.Expect(',');
    header.donors.push_back({parameter, in.Integers()});
    in.Expect(')');
  });
}

void ParseEntryLayout(ValueParser& values, ModuleHeader& header) {
  Scanner& in = values.in();
  in.Expect('{');
  in.Items('(', ')', [&] { header.entry_parameters.push_back(values.shapes().Parse()); });
  in.Expect("->");
  header.entry_result = values.shapes().Parse();
  in.Expect('}');
}

template <auto Member>
void ParseMember(ValueParser& values, ModuleHeader& header) {
  values.Read(header.*Member);
}

template <auto Member, auto Parse>
void ParseMemberWith(ValueParser& values, ModuleHeader& header) {
  header.*Member = Parse(values.in());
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
     ParseMemberWith<&ModuleHeader::frontend_attributes, ParseFrontendAttributes>},
    {"origin_recovery_table",
     ParseMemberWith<&ModuleHeader::origin_recovery_table, ParseRecoveryTable>},
    {"debug_attributes", ParseMemberWith<&ModuleHeader::debug_attributes, ParseDebugAttributes>},
};

}  // namespace

void SortAliasing(ModuleHeader& header) {
  std::ranges::stable_sort(header.aliases, std::ranges::lexicographical_compare,
                           &InputOutputAlias::output_index);
  const auto key = [](const BufferDonor& donor) {
    return std::pair(donor.parameter, donor.parameter_index.ToVector());
  };
  std::ranges::sort(header.donors, {}, key);
  header.donors.erase(std::ranges::unique(header.donors, {}, key).begin(), header.donors.end());
}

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
  SortAliasing(header);
  return header.replica_count != 1 || header.num_partitions != 1 ||
         header.alias_passthrough_params || !header.propagate_sharding_to_parameters.empty() ||
         !header.propagate_sharding_to_output.empty();
}

}  // namespace hlo::text
