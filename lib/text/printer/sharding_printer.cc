#include "lib/text/printer/sharding_printer.h"

#include "hlo/support/escape.h"

namespace hlo::text {
namespace {

using Kind = Sharding::Kind;

void WriteIota(TextBuffer& out, const DeviceOrder& iota) {
  out.Integers(iota.iota_sizes, '[', ']');
  if (iota.iota_sizes.size() > 1) (out << 'T').Integers(iota.iota_permutation, '(', ')');
}

void WriteAxisName(TextBuffer& out, const Mesh::Axis& axis) {
  out << '\'' << Escape(axis.name.view()) << '\'';
}

void WriteMesh(TextBuffer& out, const Mesh& mesh) {
  out << "mesh[";
  out.Items(mesh.axes, ",", [&](const Mesh::Axis& axis) {
    WriteAxisName(out, axis);
    out << '=' << axis.size;
  });
  out << ']';
  if (mesh.devices.is_iota()) {
    WriteIota(out << ", device_ids=(", mesh.devices);
    out << ')';
  } else if (!mesh.devices.list.empty()) {
    (out << ", device_ids=").Integers(mesh.devices.list, '(', ')');
  }
}

void WriteAxes(TextBuffer& out, const Mesh& mesh, List<AxisRef> axes, std::string_view separator,
               bool is_open = false) {
  out << '{';
  out.Items(axes, separator, [&](const AxisRef& ref) {
    WriteAxisName(out, mesh.axes[ref.axis]);
    if (ref.pre_size != 0) out << ":(" << ref.pre_size << ')' << ref.size;
  });
  if (is_open) out << (axes.empty() ? "?" : ", ?");
  out << '}';
}

void WriteMetadataList(TextBuffer& out, List<Symbol> metadata) {
  out.Items(metadata, ", ", [&](Symbol item) { out << '{' << item << '}'; });
}

void WriteNamed(TextBuffer& out, const Sharding& sharding) {
  if (sharding.kind == Kind::kMaximal) {
    out << "maximal_mesh[device_id=" << sharding.device << ']';
    return;
  }
  constexpr std::string_view kReductions[] = {"", "max", "min"};
  const std::string_view reduction = kReductions[static_cast<int>(sharding.reduction)];
  WriteMesh(out, sharding.mesh);
  if (sharding.kind != Kind::kTiled) {
    out << ", " << SpellingOf(sharding.kind) << (reduction.empty() ? "" : "=") << reduction;
    return;
  }
  out << ", [";
  out.Items(sharding.mesh_dimensions, ", ", [&](const Sharding::MeshDimension& dimension) {
    WriteAxes(out, sharding.mesh, dimension.axes, ", ", dimension.is_open != 0);
  });
  out << ']';
  const auto write_axes = [&](std::string_view key, std::string_view prefix, List<AxisRef> axes) {
    if (!axes.empty()) WriteAxes(out << ", " << key << '=' << prefix, sharding.mesh, axes, ", ");
  };
  write_axes("replicated", "", sharding.replicated_axes);
  write_axes("unreduced", reduction, sharding.unreduced_axes);
  write_axes("manual", "", sharding.manual_axes);
}

void WriteTiling(TextBuffer& out, const Sharding& sharding) {
  (out << "devices=").Integers(sharding.tile_dimensions, '[', ']');
  if (sharding.devices.is_iota()) {
    WriteIota(out << "<=", sharding.devices);
  } else {
    out.Items(sharding.devices.list, ",", [&](int64_t id) { out << id; });
  }
  const List<Kind> kinds = sharding.trailing_kinds;
  if (kinds.size() == 1 && kinds[0] == Kind::kReplicated) {
    out << " last_tile_dim_replicate";
  } else if (!kinds.empty()) {
    out << " last_tile_dims={";
    out.Items(kinds, ", ", [&](Kind kind) { out << SpellingOf(kind); });
    out << '}';
  }
}

}  // namespace

std::string_view SpellingOf(Kind kind) {
  constexpr std::string_view kSpellings[] = {"maximal", "manual", "unreduced", "replicated",
                                             "unknown"};
  return kSpellings[static_cast<int>(kind)];
}

void WriteSharding(TextBuffer& out, const Sharding& sharding, bool with_metadata) {
  out << '{';
  if (sharding.kind == Kind::kTuple) {
    out.IndexedItems(sharding.leaves,
                     [&](const Sharding* leaf) { WriteSharding(out, *leaf, with_metadata); });
  } else if (sharding.is_named) {
    WriteNamed(out, sharding);
  } else if (sharding.kind == Kind::kTiled) {
    WriteTiling(out, sharding);
  } else {
    out << SpellingOf(sharding.kind);
    if (sharding.kind == Kind::kMaximal) out << " device=" << sharding.device;
  }
  if (sharding.group != Sharding::Group::kNone) {
    out << (sharding.group == Sharding::Group::kShardAs ? " shard_as " : " shard_like ")
        << sharding.group_id;
  }
  if (with_metadata && !sharding.metadata.empty()) {
    const bool is_list = sharding.is_named || sharding.metadata.size() > 1;
    out << (sharding.is_named ? ", metadata=" : " metadata=") << (is_list ? "{" : "");
    WriteMetadataList(out, sharding.metadata);
    if (is_list) out << '}';
  }
  out << '}';
}

void WriteReplicaGroups(TextBuffer& out, const ReplicaGroups& groups) {
  if (!groups.mesh.axes.empty()) {
    WriteMesh(out, groups.mesh);
    WriteAxes(out << ' ', groups.mesh, groups.axes, ",");
  } else if (groups.group_count > 0) {
    out << '[' << groups.group_count << ',' << groups.devices.size() / groups.group_count << "]<=";
    WriteIota(out, groups.devices);
  } else {
    out << '{';
    out.Items(groups.groups, ",", [&](IntList group) { out.Integers(group); });
    out << '}';
  }
}

}  // namespace hlo::text
