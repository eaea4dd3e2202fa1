#include "lib/text/parser/sharding_parser.h"

#include <algorithm>
#include <charconv>

#include "hlo/support/limits.h"
#include "lib/text/parser/metadata_parser.h"
#include "lib/text/printer/annotation_printer.h"
#include "lib/text/printer/sharding_printer.h"

namespace hlo::text {
namespace {

using Kind = Sharding::Kind;

std::optional<Kind> TakeKind(Scanner& in) {
  for (const Kind kind :
       {Kind::kReplicated, Kind::kManual, Kind::kUnreduced, Kind::kMaximal, Kind::kUnknown}) {
    if (in.TakeWord(SpellingOf(kind))) return kind;
  }
  return std::nullopt;
}

}  // namespace

const Sharding* SpreadOverLeaves(const Sharding* sharding, Shape shape) {
  if (!shape.is_tuple() || sharding->kind == Kind::kTuple) return sharding;
  const std::vector<const Sharding*> leaves(std::max<int64_t>(shape.leaf_count(), 1), sharding);
  return Intern(Sharding{.kind = Kind::kTuple, .leaves = leaves});
}

const Sharding* ShardingParser::Parse() {
  const char* const start = (in_.Peek(), in_.position());
  const std::string_view spelling(start, *start == '{' ? DictionaryLength(in_.rest()) : 0);
  if (const auto found = known_.find(spelling); found != known_.end()) {
    in_.MoveTo(spelling.end());
    return found->second;
  }

  const bool is_tuple = in_.Take('{') && (in_.Peek() == '{' || in_.Peek() == '}');
  in_.MoveTo(start);
  const Sharding* sharding;
  if (is_tuple) {
    std::vector<const Sharding*> leaves;
    in_.Items('{', '}', [&] { leaves.push_back(ParseLeaf()); });
    sharding = Intern(Sharding{.kind = Kind::kTuple, .leaves = leaves});
  } else {
    sharding = ParseLeaf();
  }
  if (!spelling.empty() && in_.position() == spelling.end()) known_.emplace(spelling, sharding);
  return sharding;
}

const Sharding* ShardingParser::ParseLeaf() {
  const Location location = in_.Here();
  in_.Expect('{');
  if (in_.PeekWord() == "mesh" || in_.PeekWord() == "maximal_mesh") return Intern(ParseNamed());

  Sharding sharding;
  bool has_kind = false;
  while (!in_.Take('}') && !in_.failed()) ParsePart(sharding, has_kind);
  if (!has_kind) {
    in_.Fail(location, "this sharding has no kind, such as 'replicated' or 'devices='");
  } else if (sharding.trailing_kinds.size() > sharding.tile_dimensions.size()) {
    in_.Fail(location, "this sharding has {}, but gives a meaning to the last {}",
             Count(sharding.tile_dimensions.size(), "tile dimension"),
             sharding.trailing_kinds.size());
  }
  return Intern(in_.failed() ? Sharding() : NormalizeTiling(sharding));
}

void ShardingParser::ParsePart(Sharding& sharding, bool& has_kind) {
  if (const std::optional<Kind> kind = TakeKind(in_)) {
    sharding.kind = *kind;
    has_kind = true;
  } else if (in_.TakeKey("device")) {
    sharding.device = in_.IntegerIn(INT32_MIN, INT32_MAX, "the device");
  } else if (in_.TakeKey("devices")) {
    ParseTiling(sharding);
    has_kind = true;
  } else if (in_.TakeWord("last_tile_dim_replicate")) {
    sharding.trailing_kinds = {Kind::kReplicated};
  } else if (in_.TakeKey("last_tile_dims")) {
    std::vector<Kind> kinds;
    in_.Items('{', '}', [&] {
      kinds.push_back(TakeKind(in_).value_or(Kind::kUnknown));
      if (kinds.back() == Kind::kUnknown)
        in_.FailExpecting("'manual', 'replicated' or 'unreduced'");
    });
    sharding.trailing_kinds = kinds;
  } else if (const bool is_as = in_.TakeWord("shard_as"); is_as || in_.TakeWord("shard_like")) {
    sharding.group = is_as ? Sharding::Group::kShardAs : Sharding::Group::kShardLike;
    sharding.group_id = in_.Integer();
  } else if (in_.TakeKey("metadata")) {
    sharding.metadata = ParseMetadataList();
  } else if (shapes_.AtShape()) {
    shapes_.Parse();  // 2018 wrote the shape of a tile.
  } else {
    in_.FailExpecting("a part of a sharding, such as 'replicated' or 'devices='");
  }
}

int64_t ShardingParser::CountDevices(IntList sizes, Location location) {
  if (sizes.size() > kMaxRank + 4) in_.Fail(location, "these devices have too many dimensions");
  int64_t count = 1;
  for (const int64_t size : sizes) {
    if (size < 1) in_.Fail(location, "the sizes {} must be at least 1", sizes);
    if (size > kMaxDevices / count) {
      in_.Fail(location, "{} names more than {} devices, which is the limit", sizes, kMaxDevices);
    }
    if (in_.failed()) return 1;
    count *= size;
  }
  return count;
}

void ShardingParser::ParseTiling(Sharding& sharding) {
  const Location location = in_.Here();
  sharding.kind = Kind::kTiled;
  sharding.tile_dimensions = in_.Integers('[', ']');
  const int64_t tile_count = CountDevices(sharding.tile_dimensions, location);
  if (in_.Take("<=")) {
    sharding.devices = ParseIota();
  } else {
    std::vector<int64_t> ids;
    do {
      ids.push_back(in_.Integer());
    } while (in_.Take(','));
    sharding.devices = {.list = ids};
  }
  if (sharding.devices.size() != tile_count) {
    in_.Fail(location, "this sharding has {}, but {}", Count(tile_count, "tile"),
             Count(sharding.devices.size(), "device"));
  }
}

// [4,2]T(1,0)
DeviceOrder ShardingParser::ParseIota() {
  const Location location = in_.Here();
  const IntList sizes = in_.Integers('[', ']');
  CountDevices(sizes, location);
  const IntList permutation = in_.TakeWord("T") ? in_.Integers('(', ')') : Iota(sizes.size());
  if (!in_.failed() && !std::ranges::is_permutation(permutation, Iota(sizes.size()))) {
    in_.Fail(location, "T({}) is not a permutation of {}", Join(permutation, ","),
             Count(sizes.size(), "dimension"));
  }
  if (in_.failed()) return {};
  return DeviceOrder::FromIota(sizes.ToVector(), permutation.ToVector());
}

// {...} or {{...}, {...}}
List<Symbol> ShardingParser::ParseMetadataList() {
  Arena arena;
  std::vector<Symbol> items;
  const auto read_item = [&] { items.emplace_back(MetadataText(ParseMetadata(in_, arena))); };
  const char* const start = in_.position();
  const bool is_list = in_.Take('{') && in_.Peek() == '{';
  in_.MoveTo(start);
  is_list ? in_.Items('{', '}', read_item) : read_item();
  return items;
}

// mesh['a'=2,'b'=4], device_ids=(...)
Mesh ShardingParser::ParseMesh() {
  const Location location = in_.Here();
  in_.TakeWord("mesh");
  std::vector<Mesh::Axis> axes;
  std::vector<int64_t> sizes;
  in_.Items('[', ']', [&] {
    const Symbol name(in_.String());
    in_.Expect('=');
    axes.push_back({name, sizes.emplace_back(in_.Integer())});
  });
  const int64_t device_count = CountDevices(sizes, location);
  Mesh mesh{.axes = axes};

  const char* const end = in_.position();
  if (!in_.Take(',') || !in_.TakeKey("device_ids")) return in_.MoveTo(end), mesh;
  const char* const ids = in_.position();
  if (in_.Take('(') && in_.Peek() == '[') {
    mesh.devices = ParseIota();
    in_.Expect(')');
  } else {
    in_.MoveTo(ids);
    mesh.devices = {.list = in_.Integers('(', ')')};
  }
  if (mesh.devices.size() != device_count) {
    in_.Fail(location, "this mesh has {}, but {}", Count(device_count, "device"),
             Count(mesh.devices.size(), "id"));
  }
  if (mesh.devices.iota_sizes.size() == 1) mesh.devices = {};
  return mesh;
}

// 'a', 'b':(1)2, or '0' for an axis by its position.
AxisRef ShardingParser::ParseAxis(const Mesh& mesh) {
  const Location location = in_.Here();
  const Symbol name(in_.String());
  AxisRef ref{.axis = std::ranges::find(mesh.axes, name, &Mesh::Axis::name) - mesh.axes.begin()};
  const std::string_view text = name.view();
  if (ref.axis == mesh.axes.size() &&
      (std::from_chars(text.begin(), text.end(), ref.axis).ptr != text.end() || ref.axis < 0 ||
       ref.axis >= mesh.axes.size())) {
    in_.Fail(location, "the mesh has no axis '{}'", name);
  }
  if (!in_.Take(':')) return ref;
  in_.Expect('(');
  ref.pre_size = in_.IntegerIn(1, kMaxDevices, "the size before a sub-axis");
  in_.Expect(')');
  ref.size = in_.IntegerIn(1, kMaxDevices, "the size of a sub-axis");
  if (const int64_t whole = mesh.axes[ref.axis].size; whole % (ref.pre_size * ref.size) != 0) {
    in_.Fail(location, "({}){} does not divide the size {} of axis '{}'", ref.pre_size, ref.size,
             whole, name);
  }
  return ref;
}

List<AxisRef> ShardingParser::ParseAxes(const Mesh& mesh, int64_t* is_open) {
  std::vector<AxisRef> axes;
  in_.Items('{', '}', [&] {
    if (is_open && in_.Take('?')) {
      *is_open = 1;
      return;
    }
    const Location location = in_.Here();
    const AxisRef ref = ParseAxis(mesh);
    const auto overlaps = [&](const AxisRef& other) {
      return other.axis == ref.axis && (other.pre_size == 0 || ref.pre_size == 0 ||
                                        (ref.pre_size < other.pre_size * other.size &&
                                         other.pre_size < ref.pre_size * ref.size));
    };
    if (std::ranges::any_of(axes, overlaps)) in_.Fail(location, "this axis is in the list already");
    axes.push_back(ref);
  });
  return axes;
}

Sharding ShardingParser::ParseNamed() {
  Sharding sharding{.kind = Kind::kMaximal, .is_named = true};
  if (in_.TakeWord("maximal_mesh")) {
    in_.Expect('[');
    in_.ExpectKey("device_id");
    sharding.device = in_.IntegerIn(0, INT32_MAX, "the device");
    in_.Expect(']');
  } else {
    sharding.kind = Kind::kReplicated;
    sharding.mesh = ParseMesh();
  }
  while (in_.Take(',')) ParseNamedPart(sharding);
  in_.Expect('}');
  return sharding;
}

void ShardingParser::ParseNamedPart(Sharding& sharding) {
  if (in_.Peek() == '[') {
    std::vector<Sharding::MeshDimension> dimensions;
    in_.Items('[', ']', [&] {
      Sharding::MeshDimension& dimension = dimensions.emplace_back();
      dimension.axes = ParseAxes(sharding.mesh, &dimension.is_open);
    });
    sharding.kind = Kind::kTiled;
    sharding.mesh_dimensions = dimensions;
    return;
  }
  if (in_.TakeKey("metadata")) {
    sharding.metadata = ParseMetadataList();
    return;
  }
  const Kind kind = TakeKind(in_).value_or(Kind::kUnknown);
  if (kind == Kind::kUnknown || kind == Kind::kMaximal) {
    return in_.FailExpecting("'[', 'replicated', 'manual', 'unreduced' or 'metadata='");
  }
  const bool has_value = in_.Take('=');
  if (has_value && kind == Kind::kUnreduced) {
    if (in_.TakeWord("max")) sharding.reduction = Sharding::Reduction::kMax;
    if (in_.TakeWord("min")) sharding.reduction = Sharding::Reduction::kMin;
  }
  if (!has_value || (sharding.reduction != Sharding::Reduction::kSum && in_.Peek() != '{')) {
    sharding.kind = kind;
    return;
  }
  sharding.kind = Kind::kTiled;
  (kind == Kind::kReplicated ? sharding.replicated_axes
   : kind == Kind::kManual   ? sharding.manual_axes
                             : sharding.unreduced_axes) = ParseAxes(sharding.mesh);
}

ReplicaGroups ShardingParser::ParseReplicaGroups() {
  const Location location = in_.Here();
  ReplicaGroups groups;
  if (in_.PeekWord() == "mesh") {
    groups.mesh = ParseMesh();
    groups.axes = ParseAxes(groups.mesh);
  } else if (in_.Peek() == '[') {
    const IntList sizes = in_.Integers('[', ']');
    const int64_t device_count = CountDevices(sizes, location);
    in_.Expect("<=");
    groups.devices = ParseIota();
    if (sizes.size() != 2 || device_count != groups.devices.size()) {
      in_.Fail(location, "[{}] must be the number and the size of groups of {}", Join(sizes, ","),
               Count(groups.devices.size(), "device"));
      return {};
    }
    groups.group_count = sizes[0];
  } else {
    groups.groups = in_.IntegerLists();
  }
  return groups;
}

}  // namespace hlo::text
