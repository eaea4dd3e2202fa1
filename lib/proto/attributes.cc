// The fields of HloInstructionProto that hold each struct of attributes. Each Map serves reading
// and writing.
#include <algorithm>

#include "hlo/ir/threads.h"
#include "hlo/support/limits.h"
#include "lib/proto/fields.h"
#include "lib/proto/wire.h"

namespace hlo::proto {
namespace {

using Proto = pb::HloInstructionProto;

// In text, each has a digit for its label.
constexpr int64_t kMaxSpatialDimensions = 10;

// Parts that several structs have.

void MapOneDimension(Fields& f, int64_t& dimension) {
  IntList list = {dimension};
  f.Map("dimensions", list);
  if (list.size() != 1) {
    return f.conversion().Fail("expected exactly one dimension, but found {}", list);
  }
  dimension = list[0];
}

void MapShape(Fields& f, Shape& shape) {
  if (!f.reads()) return WriteShape(shape, f.out<pb::ShapeProto>());
  shape = ReadShape(f.in<pb::ShapeProto>(), f.conversion());
}

void MapSharding(Fields& f, const char* name, const Sharding*& sharding) {
  if (!f.Has(name, true)) return f.conversion().Fail("'{}' is missing", name);
  const Fields part = f.Part(name);
  if (!f.reads()) return WriteSharding(*sharding, part.out<pb::OpSharding>(), f.conversion());
  sharding = ReadSharding(part.in<pb::OpSharding>(), f.conversion());
}

// A null `shape` stands for the literal's own.
void MapLiteral(Fields& f, const Literal*& literal, Shape shape) {
  Conversion& conversion = f.conversion();
  const Fields part = f.Part("literal");
  if (!f.reads()) return WriteLiteral(*literal, part.out<pb::LiteralProto>(), conversion);
  const auto& proto = part.in<pb::LiteralProto>();
  if (!shape) shape = ShapeOfLiteral(ReadShape(proto.shape(), conversion), conversion);
  literal = conversion.module->Keep(ReadLiteral(proto, shape, conversion));
}

void MapWindow(Fields& f, Window& window) {
  f.Part("window").MapItems("dimensions", window, [](Fields& item, WindowDimension& dimension) {
    item.Map("size", dimension.size);
    item.Map("stride", dimension.stride);
    item.Map("padding_low", dimension.padding_low);
    item.Map("padding_high", dimension.padding_high);
    item.Map("window_dilation", dimension.window_dilation);
    item.Map("base_dilation", dimension.base_dilation);
    item.Map("window_reversal", dimension.reversed);
  });
}

// Whether dim_labels can spell them.
bool AreSound(const ConvolutionDimensions::Labels& labels, int64_t spatial_count) {
  std::vector<int64_t> positions = labels.spatial.ToVector();
  positions.append_range(std::array{labels.batch, labels.feature});
  std::ranges::sort(positions);
  return labels.spatial.size() == spatial_count && spatial_count <= kMaxSpatialDimensions &&
         positions.front() >= 0 && positions.back() < kMaxRank &&
         std::ranges::adjacent_find(positions) == positions.end();
}

void MapLabels(Fields& f, ConvolutionDimensions& d) {
  Fields part = f.Part("convolution_dimension_numbers");
  part.Map("input_batch_dimension", d.input.batch);
  part.Map("input_feature_dimension", d.input.feature);
  part.Map("input_spatial_dimensions", d.input.spatial);
  part.Map("kernel_output_feature_dimension", d.kernel.batch);
  part.Map("kernel_input_feature_dimension", d.kernel.feature);
  part.Map("kernel_spatial_dimensions", d.kernel.spatial);
  part.Map("output_batch_dimension", d.output.batch);
  part.Map("output_feature_dimension", d.output.feature);
  part.Map("output_spatial_dimensions", d.output.spatial);
  for (const auto& labels : {d.input, d.kernel, d.output}) {
    if (AreSound(labels, d.input.spatial.size())) continue;
    f.conversion().Fail(
        "the input, kernel and output each need distinct dimensions below {}, and the same number "
        "of spatial ones, up to {}",
        kMaxRank, kMaxSpatialDimensions);
  }
}

void MapGroupCounts(Fields& f, int64_t& feature_groups, int64_t& batch_groups) {
  if (f.Has("feature_group_count", true)) f.Map("feature_group_count", feature_groups);
  if (f.Has("batch_group_count", true)) f.Map("batch_group_count", batch_groups);
}

void MapPrecisions(Fields& f, List<Precision>& precisions) {
  const Fields part = f.Part("precision_config");
  if (!f.reads()) {
    for (const Precision precision : precisions) {
      part.out<pb::PrecisionConfig>().add_operand_precision(
          static_cast<pb::PrecisionConfig::Precision>(precision));
    }
    return;
  }
  std::vector<Precision> items;
  for (const int item : part.in<pb::PrecisionConfig>().operand_precision()) {
    if (!pb::PrecisionConfig::Precision_IsValid(item)) {
      return f.conversion().Fail("'{}' is not a value of operand_precision", item);
    }
    items.push_back(static_cast<Precision>(item));
  }
  if (std::ranges::count(items, Precision::kDefault) < std::ssize(items)) precisions = items;
}

void MapAlgorithm(Fields& f, DotAlgorithm& algorithm) {
  f.Part("precision_config").Map("algorithm", algorithm, "ALG_");
}

void MapAliasing(Fields& f, List<OutputOperandAlias>& aliasing) {
  f.MapItems("output_operand_aliasing", aliasing, [](Fields& item, OutputOperandAlias& alias) {
    item.Map("output_shape_index", alias.output_index);
    item.Map("operand_index", alias.operand);
    item.Map("operand_shape_index", alias.operand_index);
  });
}

void MapChannel(Fields& f, std::optional<int64_t>& channel) {
  if (channel && *channel <= 0) {
    return f.conversion().Fail("a proto cannot hold channel_id={}, which means none there",
                               *channel);
  }
  int64_t id = channel.value_or(0);
  f.Map("channel_id", id);
  if (id <= 0 && f.reads()) f.Map("all_reduce_id", id);  // Its name in older XLA.
  if (id > 0) channel = id;
}

// Sources of values, and elementwise ops.

void Map(Fields& f, NoAttrs&, const Operation& op) {
  // Older XLA repeats the start's.
  if (op.opcode == Opcode::kAsyncUpdate || op.opcode == Opcode::kAsyncDone) {
    f.Use("async_execution_thread");
  }
}

void Map(Fields& f, ParameterAttrs& a, const Operation&) {
  f.Map("parameter_number", a.number);
  if (!f.Has("parameter_replication", a.replication.has_value())) return;
  if (f.reads()) a.replication.emplace();
  f.Part("parameter_replication").Map("replicated_at_leaf_buffers", *a.replication);
}

// A constant without a literal is one whose value is unknown.
void Map(Fields& f, ConstantAttrs& a, const Operation& op) {
  if (f.Has("literal", a.literal && a.literal->is_known()))
    return MapLiteral(f, a.literal, op.shape);
  if (f.reads()) a.literal = f.conversion().module->Keep(Literal::Unknown(op.shape));
}

void Map(Fields& f, IotaAttrs& a, const Operation&) { MapOneDimension(f, a.dimension); }

void Map(Fields& f, AccuracyAttrs& a, const Operation&) {
  ResultAccuracy& accuracy = a.accuracy;
  if (!f.Has("result_accuracy", accuracy != ResultAccuracy())) return;
  Fields part = f.Part("result_accuracy");
  if (!part.Has("tolerance", accuracy.mode == ResultAccuracy::Mode::kTolerance)) {
    return part.Map("mode", accuracy.mode);
  }
  accuracy.mode = ResultAccuracy::Mode::kTolerance;
  Fields tolerance = part.Part("tolerance");
  tolerance.Map("atol", accuracy.atol);
  tolerance.Map("rtol", accuracy.rtol);
  tolerance.Map("ulps", accuracy.ulps);
}

void Map(Fields& f, CompareAttrs& a, const Operation& op) {
  f.Map("comparison_direction", a.direction);
  f.Map("comparison_type", a.ordering);
  const ElementType type = op.operands[0]->element_type();
  const Ordering natural = IsFloat(PartType(type)) ? Ordering::kFloat
                           : IsSigned(type)        ? Ordering::kSigned
                                                   : Ordering::kUnsigned;
  if (a.ordering == natural) a.ordering = Ordering::kDefault;
}

void Map(Fields& f, ReducePrecisionAttrs& a, const Operation&) {
  f.Map("exponent_bits", a.exponent_bits);
  f.Map("mantissa_bits", a.mantissa_bits);
}

// Data movement and tuples.

void Map(Fields& f, DimensionsAttrs& a, const Operation&) { f.Map("dimensions", a.dimensions); }
void Map(Fields& f, DimensionAttrs& a, const Operation&) { MapOneDimension(f, a.dimension); }

void Map(Fields& f, ReshapeAttrs& a, const Operation&) {
  if (f.reads() ? f.in<Proto>().dimensions_size() > 0 : a.inferred_dimension != -1) {
    MapOneDimension(f, a.inferred_dimension);
  }
}

void Map(Fields& f, SliceAttrs& a, const Operation&) {
  f.MapItems("slice_dimensions", a.slice, [](Fields& item, SliceDimension& range) {
    item.Map("start", range.start);
    item.Map("limit", range.limit);
    item.Map("stride", range.stride);
  });
}

void Map(Fields& f, DynamicSliceAttrs& a, const Operation&) {
  f.Map("dynamic_slice_sizes", a.sizes);
}

void Map(Fields& f, PadAttrs& a, const Operation&) {
  f.Part("padding_config").MapItems("dimensions", a.padding, [](Fields& item, PadDimension& pad) {
    item.Map("edge_padding_low", pad.low);
    item.Map("edge_padding_high", pad.high);
    item.Map("interior_padding", pad.interior);
  });
}

void Map(Fields& f, GatherAttrs& a, const Operation&) {
  Fields part = f.Part("gather_dimension_numbers");
  part.Map("offset_dims", a.offset_dims);
  part.Map("collapsed_slice_dims", a.collapsed_slice_dims);
  part.Map("start_index_map", a.start_index_map);
  part.Map("operand_batching_dims", a.operand_batching_dims);
  part.Map("start_indices_batching_dims", a.start_indices_batching_dims);
  part.Map("index_vector_dim", a.index_vector_dim);
  f.Map("gather_slice_sizes", a.slice_sizes);
  f.Map("indices_are_sorted", a.indices_are_sorted);
}

void Map(Fields& f, ScatterAttrs& a, const Operation&) {
  Fields part = f.Part("scatter_dimension_numbers");
  part.Map("update_window_dims", a.update_window_dims);
  part.Map("inserted_window_dims", a.inserted_window_dims);
  part.Map("scatter_dims_to_operand_dims", a.scatter_dims_to_operand_dims);
  part.Map("input_batching_dims", a.input_batching_dims);
  part.Map("scatter_indices_batching_dims", a.scatter_indices_batching_dims);
  part.Map("index_vector_dim", a.index_vector_dim);
  f.Map("indices_are_sorted", a.indices_are_sorted);
  f.Map("unique_indices", a.unique_indices);
}

void Map(Fields& f, TupleIndexAttrs& a, const Operation&) { f.Map("tuple_index", a.index); }

// XLA's proto and its text name the two sides the opposite way.
void Map(Fields& f, DomainAttrs& a, const Operation&) {
  MapSharding(f, "domain_entry_sharding", a.domain.exit);
  MapSharding(f, "domain_exit_sharding", a.domain.entry);
}

// Ops that apply a computation to elements.

void Map(Fields& f, ReduceAttrs& a, const Operation&) { f.Map("dimensions", a.dimensions); }
void Map(Fields& f, ReduceWindowAttrs& a, const Operation&) { MapWindow(f, a.window); }
void Map(Fields& f, SelectAndScatterAttrs& a, const Operation&) { MapWindow(f, a.window); }

void Map(Fields& f, MapAttrs&, const Operation& op) {
  IntList all = Iota(op.shape.rank());
  f.Map("dimensions", all);
}

void Map(Fields& f, ScanAttrs& a, const Operation&) {
  MapOneDimension(f, a.dimension);
  f.Map("num_carries", a.num_carries);
  f.Map("is_reverse", a.is_reverse);
  int64_t state = a.is_associative ? pb::TRI_STATE_TRUE : pb::TRI_STATE_FALSE;
  f.Map("is_associative", state);
  a.is_associative = state == pb::TRI_STATE_TRUE;
}

void Map(Fields& f, SortAttrs& a, const Operation&) {
  MapOneDimension(f, a.dimension);
  f.Map("is_stable", a.is_stable);
}

// The field cannot tell false from absent, which is stable; a stable order serves for any.
void Map(Fields& f, TopKAttrs& a, const Operation&) {
  f.Map("k", a.k);
  f.Map("largest", a.largest);
  if (f.Has("is_stable", a.is_stable == true)) f.Map("is_stable", a.is_stable.emplace(true));
}

// Linear algebra.

void Map(Fields& f, DotAttrs& a, const Operation& op) {
  const bool is_ragged = op.opcode == Opcode::kRaggedDot;
  std::optional<Fields> ragged;
  if (is_ragged) {
    ragged = f.Part("ragged_dot_dimension_numbers");
    ragged->Map("lhs_ragged_dimensions", a.lhs_ragged_dims);
    ragged->Map("rhs_group_dimensions", a.rhs_group_dims);
  }
  Fields part = (is_ragged ? *ragged : f).Part("dot_dimension_numbers");
  part.Map("lhs_batch_dimensions", a.lhs_batch_dims);
  part.Map("lhs_contracting_dimensions", a.lhs_contracting_dims);
  part.Map("rhs_batch_dimensions", a.rhs_batch_dims);
  part.Map("rhs_contracting_dimensions", a.rhs_contracting_dims);
  MapPrecisions(f, a.operand_precision);
  if (!is_ragged) MapAlgorithm(f, a.algorithm);
}

void Map(Fields& f, ConvolutionAttrs& a, const Operation&) {
  MapWindow(f, a.window);
  MapLabels(f, a.dimensions);
  MapGroupCounts(f, a.feature_group_count, a.batch_group_count);
  f.Map("conv_kind", a.kind, "CONVOLUTION_KIND_");
  MapPrecisions(f, a.operand_precision);
  MapAlgorithm(f, a.algorithm);
  if (!f.Has("sparsity_config", a.sparsity != SparsityConfig())) return;
  Fields config = f.Part("sparsity_config");
  for (const auto& [side, operand] :
       {std::pair("lhs", &a.sparsity.lhs), {"rhs", &a.sparsity.rhs}}) {
    if (!config.Has(side, *operand != SparsityConfig::Operand())) continue;
    Fields part = config.Part(side);
    part.Map("num_non_zero", operand->non_zero);
    part.Map("block_size", operand->block_size);
    part.Map("dimension", operand->dimension);
    part.Map("stride", operand->stride);
  }
}

void Map(Fields& f, FftAttrs& a, const Operation&) {
  f.Map("fft_type", a.type);
  f.Map("fft_length", a.lengths);
}

void Map(Fields& f, CholeskyAttrs& a, const Operation&) {
  f.Part("cholesky_options").Map("lower", a.lower);
}

void Map(Fields& f, TriangularSolveAttrs& a, const Operation&) {
  Fields part = f.Part("triangular_solve_options");
  part.Map("left_side", a.left_side);
  part.Map("lower", a.lower);
  part.Map("unit_diagonal", a.unit_diagonal);
  part.Map("transpose_a", a.transpose_a);
}

void Map(Fields& f, BatchNormAttrs& a, const Operation&) {
  f.Map("epsilon", a.epsilon);
  f.Map("feature_index", a.feature_index);
}

// Random numbers, calls and control flow.

void Map(Fields& f, RngAttrs& a, const Operation&) { f.Map("distribution", a.distribution); }
void Map(Fields& f, RngBitGeneratorAttrs& a, const Operation&) {
  f.Map("rng_algorithm", a.algorithm);
}
void Map(Fields& f, RngStateAttrs& a, const Operation&) { f.Map("delta", a.delta); }
void Map(Fields& f, CallAttrs& a, const Operation&) { f.Map("is_composite", a.is_composite); }
void Map(Fields&, WhileAttrs&, const Operation&) {}
void Map(Fields&, ConditionalAttrs&, const Operation&) {}

void Map(Fields& f, FusionAttrs& a, const Operation&) {
  f.Map("fusion_kind", a.kind);
  MapAliasing(f, a.aliasing);
}

void Map(Fields& f, CustomCallAttrs& a, const Operation&) {
  f.Map("custom_call_target", a.target);
  if (f.Has("window", a.window.has_value()))
    MapWindow(f, f.reads() ? a.window.emplace() : *a.window);
  if (f.Has("convolution_dimension_numbers", a.dimensions.has_value())) {
    MapLabels(f, f.reads() ? a.dimensions.emplace() : *a.dimensions);
  }
  MapGroupCounts(f, a.feature_group_count, a.batch_group_count);
  MapPrecisions(f, a.operand_precision);
  f.Map("padding_type", a.padding_type);
  bool is_constrained = a.operand_layout_constraints.has_value();
  f.Map("constrain_layout", is_constrained);
  if (is_constrained) {
    if (f.reads()) a.operand_layout_constraints.emplace();
    f.MapItems("operand_shapes_with_layout", *a.operand_layout_constraints, MapShape);
  }
  f.Map("custom_call_has_side_effect", a.has_side_effect);
  if (f.Has("literal", a.literal != nullptr)) MapLiteral(f, a.literal, Shape());
  MapAliasing(f, a.aliasing);
  f.Map("custom_call_schedule", a.schedule);
  f.Map("custom_call_api_version", a.api_version);
}

// Asynchronous ops and transfers.

void Map(Fields& f, AsyncStartAttrs& a, const Operation&) {
  f.Map("async_execution_thread", a.execution_thread);
  a.execution_thread = ThreadNamed(a.execution_thread.view());
  MapAliasing(f, a.aliasing);
}

void Map(Fields& f, CopyStartAttrs& a, const Operation&) {
  std::optional<int64_t>& index = a.cross_program_prefetch_index;
  if (f.Has("is_cross_program_prefetch", false)) index = 0;  // Older XLA had only one.
  if (!f.Has("cross_program_prefetch_index", index.has_value())) return;
  f.Map("cross_program_prefetch_index", index.emplace(index.value_or(0)));
}

void Map(Fields& f, InfeedAttrs& a, const Operation&) { f.Map("infeed_config", a.config); }

void Map(Fields& f, OutfeedAttrs& a, const Operation&) {
  Fields shape = f.Part("outfeed_shape");
  MapShape(shape, a.shape);
  f.Map("outfeed_config", a.config);
}

void Map(Fields& f, TransferAttrs& a, const Operation&) {
  MapChannel(f, a.channel_id);
  f.Map("is_host_transfer", a.is_host_transfer);
}

// No proto has this op.
void Map(Fields&, HostComputeAttrs&, const Operation&) {}

// Collectives.

bool HasAttribute(Opcode opcode, std::string_view name) {
  bool found = false;
  ForEachField<CollectiveAttrs>(opcode, [&](const auto& field) { found |= field.name == name; });
  return found;
}

void Map(Fields& f, CollectiveAttrs& a, const Operation& op) {
  MapChannel(f, a.channel_id);
  if (f.reads()) {
    a.replica_groups = ReadReplicaGroups(f.in<Proto>(), f.conversion());
    for (const char* name : {"replica_groups", "collective_device_list",
                             "iota_collective_device_list", "mesh_axes_replica_group_list"}) {
      f.Use(name);
    }
  } else {
    WriteReplicaGroups(a.replica_groups, f.out<Proto>());
  }
  if (HasAttribute(op.opcode, "constrain_layout")) f.Map("constrain_layout", a.constrain_layout);
  if (HasAttribute(op.opcode, "use_global_device_ids")) {
    f.Map("use_global_device_ids", a.use_global_device_ids);
  }
  const bool is_given = f.reads() ? f.in<Proto>().dimensions_size() > 0 : a.dimension.has_value();
  if (HasAttribute(op.opcode, "dimensions") && (is_given || op.opcode != Opcode::kAllToAll)) {
    MapOneDimension(f, a.dimension.emplace(a.dimension.value_or(0)));
  }
  if (a.has_dynamic_root == true) f.conversion().Fail("a proto cannot hold has_dynamic_root");
}

// The sizes of an in-place permute are stored in a row: for each array, those of each of its
// slices.
List<IntList> CutSliceSizes(std::span<const int64_t> row, const Operation& op,
                            Conversion& conversion) {
  std::vector<IntList> sizes;
  const auto cut = [&](Shape array, Shape starts) {
    const Shape first = starts ? starts.Subshape({0}) : Shape();
    const size_t rank = array.rank();
    for (int64_t left = first && first.is_tuple() ? starts.tuple_size() : 1; left > 0; --left) {
      if (row.size() < rank) return conversion.Fail("there are too few dynamic_slice_sizes");
      sizes.emplace_back(row.first(rank));
      row = row.subspan(rank);
    }
  };
  if (op.operands.size() == 4) {
    const Shape input = op.operands[0]->shape();
    const Shape starts = op.operands[2]->shape();
    if (input.is_array()) cut(input, starts);
    for (int64_t i = 0; i < input.tuple_size(); ++i) cut(input.element(i), starts.Subshape({i}));
  }
  if (!row.empty()) conversion.Fail("there are too many dynamic_slice_sizes");
  return sizes;
}

void Map(Fields& f, CollectivePermuteAttrs& a, const Operation& op) {
  MapChannel(f, a.channel_id);
  f.MapItems("source_target_pairs", a.source_target_pairs, [](Fields& item, IntList& pair) {
    if (!item.reads() && pair.size() != 2) return item.conversion().Fail("{} is not a pair", pair);
    std::vector<int64_t> ends = item.reads() ? std::vector<int64_t>(2) : pair.ToVector();
    item.Map("source", ends[0]);
    item.Map("target", ends[1]);
    pair = ends;
  });
  std::vector<int64_t> sizes;
  for (const IntList slice : a.slice_sizes) sizes.append_range(slice);
  IntList row = sizes;
  f.Map("dynamic_slice_sizes", row);
  if (f.reads() && !row.empty()) a.slice_sizes = CutSliceSizes(row, op, f.conversion());
}

// Those that any instruction may have are declared before the first attribute.
void WarnOfUnusedFields(const Fields& fields, std::string_view bytes, Opcode opcode) {
  static const int kFirstAttribute =
      Proto::descriptor()->FindFieldByNumber(Proto::kLiteralFieldNumber)->index();
  ForEachWireField(bytes, [&](const WireField& wire) {
    if (wire.integer == 0 && wire.bytes.empty()) return;
    const FieldDescriptor* field = Proto::descriptor()->FindFieldByNumber(wire.number);
    if (!field || field->index() < kFirstAttribute || fields.WasUsed(field)) return;
    fields.conversion().Warn(
        Format("{} has no use for '{}', which is dropped", opcode, field->name()));
  });
}

}  // namespace

const void* ReadAttributes(const Proto& proto, std::string_view bytes, const Operation& operation,
                           Conversion& conversion) {
  Fields fields(proto, conversion);
  const void* result = WithAttrsType(operation.opcode, [&]<typename Attrs>() -> const void* {
    Attrs attrs;
    Map(fields, attrs, operation);
    return std::is_empty_v<Attrs> ? nullptr : conversion.module->arena().New(attrs);
  });
  if (!conversion.failed()) WarnOfUnusedFields(fields, bytes, operation.opcode);
  return result;
}

void WriteAttributes(const Instruction& instruction, Proto& proto, Conversion& conversion) {
  Fields fields(&proto, conversion);
  WithAttrsType(instruction.opcode(), [&]<typename Attrs>() {
    Attrs attrs = instruction.attrs<Attrs>();
    Map(fields, attrs, {instruction.opcode(), instruction.shape(), instruction.operands()});
  });
}

}  // namespace hlo::proto
