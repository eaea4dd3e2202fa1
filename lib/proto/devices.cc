// Shardings and replica groups. What is read is spelled as text and parsed again, so that one piece
// of code checks and normalizes both formats.
#include <algorithm>

#include "lib/proto/conversion.h"
#include "lib/text/parser/metadata_parser.h"
#include "lib/text/parser/sharding_parser.h"
#include "lib/text/printer/annotation_printer.h"
#include "lib/text/printer/sharding_printer.h"

namespace hlo::proto {
namespace {

using Kind = Sharding::Kind;
using AxisRefProtos = google::protobuf::RepeatedPtrField<pb::AxisRefProto>;
using MetadataProtos = google::protobuf::RepeatedPtrField<pb::OpMetadata>;

// In the order of Sharding::Kind.
constexpr pb::OpSharding::Type kTypes[] = {pb::OpSharding::MAXIMAL,   pb::OpSharding::MANUAL,
                                           pb::OpSharding::UNREDUCED, pb::OpSharding::REPLICATED,
                                           pb::OpSharding::UNKNOWN,   pb::OpSharding::OTHER,
                                           pb::OpSharding::TUPLE};

void Parse(const std::string& spelling, Conversion& conversion,
           absl::FunctionRef<void(text::ShardingParser&)> parse) {
  const std::shared_ptr<const Source> source = Source::FromText(spelling, "");
  text::Scanner in(*source, source->text());
  text::ShapeParser shapes(in);
  text::ShardingParser parser(in, shapes);
  parse(parser);
  if (in.failed()) conversion.Fail("in {:.200}: {}", spelling, MessageOf(in.status()));
}

Kind ReadKind(int type, Conversion& conversion) {
  const auto* found = std::ranges::find(kTypes, type, [](auto known) { return int{known}; });
  if (found != std::end(kTypes)) return static_cast<Kind>(found - kTypes);
  conversion.Fail("unknown type of sharding {}", type);
  return Kind::kUnknown;
}

List<Symbol> ReadMetadataList(const MetadataProtos& protos, Conversion& conversion) {
  if (protos.empty()) return {};
  Arena arena;
  std::vector<Symbol> items;
  for (const pb::OpMetadata& proto : protos) {
    items.emplace_back(text::MetadataText(ReadMetadata(proto, arena, conversion)));
  }
  return items;
}

void WriteMetadataList(List<Symbol> items, MetadataProtos& protos) {
  for (const Symbol item : items) {
    const std::shared_ptr<const Source> source = Source::FromText(Format("{{{}}}", item), "");
    text::Scanner in(*source, source->text());
    Arena arena;
    WriteMetadata(text::ParseMetadata(in, arena), *protos.Add());
  }
}

Mesh ReadMesh(const pb::MeshProto& proto) {
  std::vector<Mesh::Axis> axes;
  for (const auto& axis : proto.axes()) axes.push_back({Symbol(axis.name()), axis.size()});
  return {axes,
          {ListOf(proto.device_ids()), ListOf(proto.iota_transform().reshape_dims()),
           ListOf(proto.iota_transform().transpose_perm())}};
}

void WriteMesh(const Mesh& mesh, pb::MeshProto& proto) {
  for (const auto& [name, size] : mesh.axes) {
    pb::MeshProto::Axis& axis = *proto.add_axes();
    axis.set_name(std::string(name.view()));
    axis.set_size(size);
  }
  Append(mesh.devices.list, proto.mutable_device_ids());
  if (!mesh.devices.is_iota()) return;
  Append(mesh.devices.iota_sizes, proto.mutable_iota_transform()->mutable_reshape_dims());
  Append(mesh.devices.iota_permutation, proto.mutable_iota_transform()->mutable_transpose_perm());
}

List<AxisRef> ReadAxes(const AxisRefProtos& protos, const Mesh& mesh, Conversion& conversion) {
  std::vector<AxisRef> axes;
  for (const pb::AxisRefProto& proto : protos) {
    const int64_t axis = proto.mesh_axis_index();
    if (axis < 0 || axis >= mesh.axes.size()) conversion.Fail("the mesh has no axis {}", axis);
    axes.push_back({axis, proto.sub_axis_info().pre_size(), proto.sub_axis_info().size()});
  }
  return axes;
}

void WriteAxes(List<AxisRef> axes, AxisRefProtos& protos) {
  for (const AxisRef& ref : axes) {
    pb::AxisRefProto& proto = *protos.Add();
    proto.set_mesh_axis_index(ref.axis);
    if (ref.pre_size == 0) continue;
    proto.mutable_sub_axis_info()->set_pre_size(ref.pre_size);
    proto.mutable_sub_axis_info()->set_size(ref.size);
  }
}

List<AxisRef> AllAxes(const Mesh& mesh) {
  std::vector<AxisRef> axes(mesh.axes.size());
  for (int64_t axis = 0; AxisRef& ref : axes) ref.axis = axis++;
  return axes;
}

int32_t ReadDevice(IntList devices, Conversion& conversion) {
  if (devices.size() == 1 && std::in_range<int32_t>(devices[0])) return devices[0];
  conversion.Fail("a maximal sharding needs one device, but has {}", devices);
  return 0;
}

Sharding ReadNamed(const pb::NamedShardingProto& proto, Conversion& conversion) {
  Sharding sharding{.kind = Kind::kTiled,
                    .is_named = true,
                    .mesh = ReadMesh(proto.mesh()),
                    .metadata = ReadMetadataList(proto.metadata(), conversion)};
  const Mesh& mesh = sharding.mesh;
  if (mesh.axes.empty() && !mesh.devices.list.empty()) {
    sharding.kind = Kind::kMaximal;
    sharding.device = ReadDevice(mesh.devices.list, conversion);
    return sharding;
  }
  std::vector<Sharding::MeshDimension> dimensions;
  for (const auto& dimension : proto.dim_shardings()) {
    dimensions.push_back({ReadAxes(dimension.axes(), mesh, conversion), !dimension.is_closed()});
  }
  sharding.mesh_dimensions = dimensions;
  sharding.replicated_axes = ReadAxes(proto.replicated_axes(), mesh, conversion);
  const auto unreduced = sharding.unreduced_axes =
      ReadAxes(proto.unreduced_axes(), mesh, conversion);
  const auto manual = sharding.manual_axes = ReadAxes(proto.manual_axes(), mesh, conversion);
  if (!dimensions.empty() || !sharding.replicated_axes.empty()) return sharding;
  if (unreduced.empty() && manual.empty()) {
    sharding.kind = Kind::kReplicated;
  } else if (unreduced.empty() && manual == AllAxes(mesh)) {
    sharding.kind = Kind::kManual;
  } else if (manual.empty() && unreduced == AllAxes(mesh)) {
    sharding.kind = Kind::kUnreduced;
  }
  return sharding;
}

void WriteNamed(const Sharding& sharding, pb::NamedShardingProto& proto, Conversion& conversion) {
  if (sharding.reduction != Sharding::Reduction::kSum) {
    conversion.Fail("a proto cannot hold a sharding that is unreduced by 'max' or 'min'");
  }
  WriteMesh(sharding.mesh, *proto.mutable_mesh());
  if (sharding.kind == Kind::kMaximal) proto.mutable_mesh()->add_device_ids(sharding.device);
  for (const auto& [axes, is_open] : sharding.mesh_dimensions) {
    pb::NamedShardingProto::Dimension& dimension = *proto.add_dim_shardings();
    WriteAxes(axes, *dimension.mutable_axes());
    dimension.set_is_closed(is_open == 0);
  }
  WriteAxes(sharding.replicated_axes, *proto.mutable_replicated_axes());
  WriteAxes(sharding.kind == Kind::kUnreduced ? AllAxes(sharding.mesh) : sharding.unreduced_axes,
            *proto.mutable_unreduced_axes());
  WriteAxes(sharding.kind == Kind::kManual ? AllAxes(sharding.mesh) : sharding.manual_axes,
            *proto.mutable_manual_axes());
  WriteMetadataList(sharding.metadata, *proto.mutable_metadata());
}

// Sound enough to be printed, unless it fails.
Sharding ReadLeaf(const pb::OpSharding& proto, Conversion& conversion) {
  if (proto.has_named_sharding()) return ReadNamed(proto.named_sharding(), conversion);
  Sharding sharding{.kind = ReadKind(proto.type(), conversion),
                    .metadata = ReadMetadataList(proto.metadata(), conversion)};
  if (proto.is_shard_group()) {
    const bool is_like = proto.shard_group_type() == pb::OpSharding::LIKE;
    sharding.group = is_like ? Sharding::Group::kShardLike : Sharding::Group::kShardAs;
    sharding.group_id = proto.shard_group_id();
  }
  const IntList devices = ListOf(proto.tile_assignment_devices());
  if (sharding.kind == Kind::kTuple) conversion.Fail("a tuple sharding may not hold another");
  if (sharding.kind == Kind::kMaximal) sharding.device = ReadDevice(devices, conversion);
  if (sharding.kind != Kind::kTiled) return sharding;

  sharding.tile_dimensions = ListOf(proto.tile_assignment_dimensions());
  sharding.devices = {devices, ListOf(proto.iota_reshape_dims()),
                      ListOf(proto.iota_transpose_perm())};
  std::vector<Kind> kinds;
  for (const int type : proto.last_tile_dims()) {
    if (kinds.emplace_back(ReadKind(type, conversion)) < Kind::kUnknown) continue;
    conversion.Fail("last_tile_dims may be only MANUAL, REPLICATED or UNREDUCED");
  }
  if (kinds.empty() && proto.replicate_on_last_tile_dim()) kinds = {Kind::kReplicated};
  sharding.trailing_kinds = kinds;
  return sharding;
}

const Sharding* ReadNormalLeaf(const pb::OpSharding& proto, Conversion& conversion) {
  const Sharding* raw = Intern(ReadLeaf(proto, conversion));
  if (conversion.failed()) return Intern(Sharding());
  const Sharding*& normal = conversion.normal_shardings[raw];
  if (normal) return normal;
  Parse(text::ToText([&](text::TextBuffer& out) { text::WriteSharding(out, *raw, true); }),
        conversion, [&](text::ShardingParser& parser) { normal = parser.Parse(); });
  return normal;
}

}  // namespace

const Sharding* ReadSharding(const pb::OpSharding& proto, Conversion& conversion) {
  if (proto.type() != pb::OpSharding::TUPLE) return ReadNormalLeaf(proto, conversion);
  std::vector<const Sharding*> leaves;
  for (const auto& leaf : proto.tuple_shardings())
    leaves.push_back(ReadNormalLeaf(leaf, conversion));
  return Intern(Sharding{.kind = Kind::kTuple, .leaves = leaves});
}

void WriteSharding(const Sharding& sharding, pb::OpSharding& proto, Conversion& conversion) {
  if (sharding.is_named) return WriteNamed(sharding, *proto.mutable_named_sharding(), conversion);
  proto.set_type(kTypes[static_cast<int>(sharding.kind)]);
  for (const Sharding* leaf : sharding.leaves) {
    WriteSharding(*leaf, *proto.add_tuple_shardings(), conversion);
  }
  WriteMetadataList(sharding.metadata, *proto.mutable_metadata());
  if (sharding.group != Sharding::Group::kNone) {
    const bool is_like = sharding.group == Sharding::Group::kShardLike;
    proto.set_is_shard_group(true);
    proto.set_shard_group_id(sharding.group_id);
    proto.set_shard_group_type(is_like ? pb::OpSharding::LIKE : pb::OpSharding::AS);
  }
  if (sharding.kind == Kind::kMaximal) {
    proto.add_tile_assignment_dimensions(1);
    proto.add_tile_assignment_devices(sharding.device);
  }
  if (sharding.kind != Kind::kTiled) return;
  Append(sharding.tile_dimensions, proto.mutable_tile_assignment_dimensions());
  Append(sharding.devices.list, proto.mutable_tile_assignment_devices());
  Append(sharding.devices.iota_sizes, proto.mutable_iota_reshape_dims());
  Append(sharding.devices.iota_permutation, proto.mutable_iota_transpose_perm());
  if (sharding.trailing_kinds == List<Kind>{Kind::kReplicated}) {
    return proto.set_replicate_on_last_tile_dim(true);
  }
  for (const Kind kind : sharding.trailing_kinds) {
    proto.add_last_tile_dims(kTypes[static_cast<int>(kind)]);
  }
}

ReplicaGroups ReadReplicaGroups(const pb::HloInstructionProto& proto, Conversion& conversion) {
  const pb::CollectiveDeviceListProto& list = proto.collective_device_list();
  ReplicaGroups groups;
  std::string spelling;
  if (proto.has_mesh_axes_replica_group_list()) {
    groups.mesh = ReadMesh(proto.mesh_axes_replica_group_list().mesh());
    groups.axes = ReadAxes(proto.mesh_axes_replica_group_list().axes(), groups.mesh, conversion);
    if (conversion.failed()) return {};
    spelling = text::ToText([&](text::TextBuffer& out) { text::WriteReplicaGroups(out, groups); });
  } else if (proto.has_iota_collective_device_list() || list.has_iota_replica_group_list()) {
    const auto& iota = list.has_iota_replica_group_list() ? list.iota_replica_group_list()
                                                          : proto.iota_collective_device_list();
    spelling = Format("[{},{}]<=[{}]T({})", iota.num_replica_groups(), iota.num_devices_per_group(),
                      Join(iota.iota_reshape_dims(), ","), Join(iota.iota_transpose_perm(), ","));
  } else {
    std::vector<IntList> lists;
    for (const pb::ReplicaGroup& group :
         proto.has_collective_device_list() ? list.replica_groups() : proto.replica_groups()) {
      lists.push_back(ListOf(group.replica_ids()));
    }
    return {.groups = lists};
  }
  Parse(spelling, conversion,
        [&](text::ShardingParser& parser) { groups = parser.ParseReplicaGroups(); });
  return groups;
}

void WriteReplicaGroups(const ReplicaGroups& groups, pb::HloInstructionProto& proto) {
  if (!groups.mesh.axes.empty()) {
    WriteMesh(groups.mesh, *proto.mutable_mesh_axes_replica_group_list()->mutable_mesh());
    WriteAxes(groups.axes, *proto.mutable_mesh_axes_replica_group_list()->mutable_axes());
  } else if (groups.group_count > 0) {
    pb::IotaReplicaGroupListProto& iota = *proto.mutable_iota_collective_device_list();
    iota.set_num_replica_groups(groups.group_count);
    iota.set_num_devices_per_group(groups.devices.size() / groups.group_count);
    Append(groups.devices.iota_sizes, iota.mutable_iota_reshape_dims());
    Append(groups.devices.iota_permutation, iota.mutable_iota_transpose_perm());
  } else {
    pb::CollectiveDeviceListProto& list = *proto.mutable_collective_device_list();
    for (const IntList group : groups.groups) {
      Append(group, list.add_replica_groups()->mutable_replica_ids());
    }
  }
}

}  // namespace hlo::proto
