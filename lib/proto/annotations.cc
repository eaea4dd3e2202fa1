// Metadata, and what else any instruction may carry.
#include <algorithm>
#include <charconv>
#include <map>
#include <ranges>

#include "hlo/support/escape.h"
#include "hlo/support/limits.h"
#include "lib/proto/conversion.h"
#include "lib/text/parser/sharding_parser.h"

namespace hlo::proto {
namespace {

using OriginLeaves = std::span<const pb::OriginalValueProto::Element* const>;

std::string_view ReadPayload(const pb::Payload& proto, Conversion& conversion) {
  if (proto.source_case() != pb::Payload::kId) return proto.value();
  const auto& payloads = conversion.input->payloads();
  if (proto.id() >= 0 && proto.id() < payloads.size()) return payloads[proto.id()];
  conversion.Fail("there is no payload {}: the module has {}", proto.id(), payloads.size());
  return "";
}

Symbol ReadStatistics(const pb::StatisticsViz& proto, Conversion& conversion) {
  if (proto.statistics().empty()) return {};
  std::string text = Format("visualizing_index={}", proto.stat_index_to_visualize());
  for (const auto& statistic : proto.statistics()) {
    const std::string& name = statistic.stat_name();
    if (!text::IsWord(name) || name == "visualizing_index") {
      conversion.Fail("'{}' is not a valid name for a statistic", Escape(name));
    }
    text += Format(",{}={:g}", name, statistic.stat_val());
  }
  return Symbol(text);
}

void WriteStatistics(std::string_view text, pb::StatisticsViz& proto) {
  for (const auto range : std::views::split(text, ',')) {
    const std::string_view item(range);
    const std::string_view name = item.substr(0, item.find('='));
    const char* const number = name.end() + 1;
    if (item.data() == text.data()) {
      int64_t index = 0;
      std::from_chars(number, item.end(), index);
      proto.set_stat_index_to_visualize(index);
      continue;
    }
    double value = 0;
    std::from_chars(number, item.end(), value);
    pb::StatisticsViz::Statistic& statistic = *proto.add_statistics();
    statistic.set_stat_name(std::string(name));
    statistic.set_stat_val(value);
  }
}

// The tree of the leaves whose indices agree up to `depth`. An index that is skipped is an empty
// tuple, so it must be one that `shape`, which may be null, has.
const Origin* ReadOriginTree(OriginLeaves leaves, int depth, Shape shape, Conversion& conversion) {
  if (leaves.size() == 1 && leaves[0]->shape_index_size() == depth) {
    const pb::OriginalValueProto::Array& array = leaves[0]->original_array();
    return Intern(Origin{.instruction = Symbol(array.instruction_name()),
                         .index = ListOf(array.shape_index())});
  }
  const int64_t size = shape && shape.is_tuple() ? shape.tuple_size() : 0;
  std::vector<const Origin*> elements;
  while (!leaves.empty() && !conversion.failed()) {
    const int64_t index = std::ssize(elements);
    const auto is_here = [&](const pb::OriginalValueProto::Element* leaf) {
      return leaf->shape_index_size() > depth && leaf->shape_index(depth) == index;
    };
    const size_t count = std::ranges::find_if_not(leaves, is_here) - leaves.begin();
    if (depth == kMaxSyntaxDepth) {
      conversion.Fail("original_value nests more than {} deep, which is the limit", depth);
      break;
    }
    if (count == 0 && index >= size) {
      conversion.Fail("original_value has the index {} out of place",
                      ListOf(leaves[0]->shape_index()));
      break;
    }
    elements.push_back(ReadOriginTree(leaves.first(count), depth + 1,
                                      index < size ? shape.element(index) : Shape(), conversion));
    leaves = leaves.subspan(count);
  }
  return Intern(Origin{.kind = Origin::Kind::kTuple, .elements = elements});
}

const Origin* ReadOrigin(const pb::OriginalValueProto& proto, Shape shape, Conversion& conversion) {
  if (proto.is_synthetic_call()) return Intern(Origin{.kind = Origin::Kind::kSyntheticCall});
  return ReadOriginTree({proto.elements().data(), static_cast<size_t>(proto.elements_size())}, 0,
                        shape, conversion);
}

void WriteOrigin(const Origin& origin, std::vector<int64_t>& path, pb::OriginalValueProto& proto) {
  if (origin.kind == Origin::Kind::kSyntheticCall) return proto.set_is_synthetic_call(true);
  if (origin.kind == Origin::Kind::kTuple) {
    path.push_back(0);
    for (const Origin* element : origin.elements) {
      WriteOrigin(*element, path, proto);
      ++path.back();
    }
    return path.pop_back();
  }
  pb::OriginalValueProto::Element& leaf = *proto.add_elements();
  Append(path, leaf.mutable_shape_index());
  if (origin.instruction.empty() && origin.index.empty()) return;
  leaf.mutable_original_array()->set_instruction_name(std::string(origin.instruction.view()));
  Append(origin.index, leaf.mutable_original_array()->mutable_shape_index());
}

}  // namespace

Metadata ReadMetadata(const pb::OpMetadata& proto, Arena& arena, Conversion& conversion) {
  MetadataFields fields{
      .op_type = proto.op_type(),
      .op_name = proto.op_name(),
      .source_file = proto.source_file(),
      .source_line = proto.source_line(),
      .source_end_line = proto.source_end_line(),
      .source_column = proto.source_column(),
      .source_end_column = proto.source_end_column(),
      .deduplicated_name = proto.deduplicated_name(),
      .scheduling_name = proto.scheduling_name(),
      .stack_frame_id = static_cast<uint32_t>(std::max(proto.stack_frame_id(), 0))};
  for (const int type : proto.profile_type()) {
    if (!pb::OpMetadata::ProfileType_IsValid(type))
      conversion.Fail("unknown profile type {}", type);
    fields.profile_type.push_back(type);
  }
  if (proto.has_metadata_payload())
    fields.payload = ReadPayload(proto.metadata_payload(), conversion);
  return Metadata::Encode(fields, arena);
}

void WriteMetadata(Metadata metadata, pb::OpMetadata& proto) {
  const MetadataFields fields = metadata.Decode();
  proto.set_op_type(fields.op_type);
  proto.set_op_name(fields.op_name);
  proto.set_source_file(fields.source_file);
  proto.set_source_line(fields.source_line);
  proto.set_source_end_line(fields.source_end_line);
  proto.set_source_column(fields.source_column);
  proto.set_source_end_column(fields.source_end_column);
  Append(fields.profile_type, proto.mutable_profile_type());
  proto.set_deduplicated_name(fields.deduplicated_name);
  proto.set_scheduling_name(fields.scheduling_name);
  proto.set_stack_frame_id(fields.stack_frame_id);
  if (fields.payload) proto.mutable_metadata_payload()->set_value(*fields.payload);
}

FrontendAttributes ReadFrontendAttributes(const pb::FrontendAttributes& proto) {
  std::map<std::string_view, std::string_view> sorted;
  for (const auto& entry : proto.map()) sorted[entry.key()] = entry.value();
  std::vector<FrontendAttribute> attributes;
  attributes.reserve(sorted.size());
  for (const auto& [key, value] : sorted) attributes.push_back({Symbol(key), Symbol(value)});
  return attributes;
}

void WriteFrontendAttributes(FrontendAttributes attributes, pb::FrontendAttributes& proto) {
  for (const auto& [key, value] : attributes) {
    pb::FrontendAttributes::Entry& entry = *proto.add_map();
    entry.set_key(std::string(key.view()));
    entry.set_value(std::string(value.view()));
  }
}

Annotations ReadAnnotations(const pb::HloInstructionProto& proto, Shape shape,
                            Conversion& conversion) {
  Annotations annotations{
      .frontend_attributes = ReadFrontendAttributes(proto.frontend_attributes()),
      .statistics = ReadStatistics(proto.statistics_viz(), conversion),
      .backend_config = Symbol(proto.has_backend_config_payload()
                                   ? ReadPayload(proto.backend_config_payload(), conversion)
                                   : std::string_view(proto.backend_config()))};
  if (proto.has_sharding()) {
    annotations.sharding =
        text::SpreadOverLeaves(ReadSharding(proto.sharding(), conversion), shape);
  }
  if (proto.has_original_value()) {
    annotations.origin = ReadOrigin(proto.original_value(), shape, conversion);
  }
  return annotations;
}

void WriteAnnotations(const Annotations& annotations, pb::HloInstructionProto& proto,
                      Conversion& conversion) {
  if (annotations.sharding)
    WriteSharding(*annotations.sharding, *proto.mutable_sharding(), conversion);
  if (!annotations.frontend_attributes.empty()) {
    WriteFrontendAttributes(annotations.frontend_attributes, *proto.mutable_frontend_attributes());
  }
  if (!annotations.statistics.empty()) {
    WriteStatistics(annotations.statistics.view(), *proto.mutable_statistics_viz());
  }
  if (std::vector<int64_t> path; annotations.origin) {
    WriteOrigin(*annotations.origin, path, *proto.mutable_original_value());
  }
  proto.set_backend_config(std::string(annotations.backend_config.view()));
}

}  // namespace hlo::proto
