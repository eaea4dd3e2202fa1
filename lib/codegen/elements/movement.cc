#include "lib/codegen/elements/movement.h"

#include <algorithm>
#include <vector>

#include "hlo/ir/module.h"
#include "lib/codegen/elements/concatenate.h"
#include "lib/codegen/ssa/arithmetic.h"

namespace hlo::gpu::codegen {
namespace {

// A bitcast reads its operand in the layout that is written there, whatever a caller passed.
Shape BitcastSource(const Node& node) { return node.instruction->operand(0)->shape(); }

Task<Scalar> Iota(Emitter&, const Node& node, const Coordinates& at) {
  const Value position = Emit(at[node.attrs<IotaAttrs>().dimension]);
  co_return Scalar{position.type() == kI32 ? ElementType::kS32 : ElementType::kS64, position};
}

Task<Scalar> Copy(Emitter& emitter, const Node& node, const Coordinates& at) {
  return emitter.Read(node.operands[0], at);
}

Task<Scalar> DimensionSize(Emitter& emitter, const Node& node, const Coordinates&) {
  const Shape shape = node.operand_shape(0);
  const int64_t dimension = node.attrs<DimensionAttrs>().dimension;
  if (shape.is_dynamic_dimension(dimension)) {
    co_return emitter.Unsupported(node, " of a dynamic dimension")[0];
  }
  co_return Scalar{ElementType::kS32, emitter.builder().Integer(kI32, shape.dimension(dimension))};
}

Task<Scalar> DeviceId(Emitter& emitter, const Node& node, const Coordinates&) {
  const ModuleHeader& header = node.instruction->module().header();
  if ((node.Is(Opcode::kReplicaId) ? header.replica_count : header.num_partitions) > 1) {
    co_return emitter.Unsupported(node, " on several devices")[0];
  }
  co_return Zero(emitter.builder(), node.type());
}

Task<Scalar> Broadcast(Emitter& emitter, const Node& node, const Coordinates& at) {
  Coordinates from;
  for (int64_t dimension : node.attrs<DimensionsAttrs>().dimensions) {
    const bool is_stretched = node.operand_shape(0).dimension(std::ssize(from)) == 1;
    from.push_back(is_stretched ? emitter.indexer().Constant(0) : at[dimension]);
  }
  co_return co_await emitter.Read(node.operands[0], from);
}

Task<Scalar> Transpose(Emitter& emitter, const Node& node, const Coordinates& at) {
  Coordinates from(at.size());
  for (size_t i = 0; i < at.size(); ++i) from[node.attrs<DimensionsAttrs>().dimensions[i]] = at[i];
  co_return co_await emitter.Read(node.operands[0], from);
}

Task<Scalar> Reverse(Emitter& emitter, const Node& node, const Coordinates& at) {
  Coordinates from = at;
  for (int64_t dimension : node.attrs<DimensionsAttrs>().dimensions) {
    from[dimension] = at[dimension] * -1 + (node.shape().dimension(dimension) - 1);
  }
  co_return co_await emitter.Read(node.operands[0], from);
}

Task<Scalar> Reshape(Emitter& emitter, const Node& node, const Coordinates& at) {
  const Index position = LogicalSpace(node.shape()).Linearize(emitter.indexer(), at);
  co_return co_await emitter.Read(node.operands[0],
                                  LogicalSpace(node.operand_shape(0)).Delinearize(position));
}

// A sequence of elements as a little-endian string of bits.
struct BitString {
  Space space;
  int element_bits;
};

Value StoredValue(const Scalar& scalar, int bits) {
  const Type type = Type::Integer(bits);
  return IsSigned(scalar.type) ? SignExtend(scalar.value, type) : ZeroExtend(ToBits(scalar), type);
}

Task<Scalar> Reinterpret(Emitter& emitter, const Node& node, const Coordinates& at,
                         const BitString& from, const BitString& to) {
  const Index position = to.space.Linearize(emitter.indexer(), at);
  const Array source = node.operands[0];
  if (from.element_bits >= to.element_bits) {
    const int64_t ratio = from.element_bits / to.element_bits;
    const Scalar whole = co_await emitter.Read(source, from.space.Delinearize(position / ratio));
    if (ratio == 1 && whole.type == node.type()) co_return whole;
    const Value bits = StoredValue(whole, from.element_bits);
    co_return FromBits(node.type(),
                       bits >> ZeroExtend(Emit(position % ratio * to.element_bits), bits.type()));
  }
  const int64_t ratio = to.element_bits / from.element_bits;
  Value bits = emitter.builder().Bits(Type::Integer(to.element_bits), 0);
  for (int64_t i = 0; i < ratio; ++i) {
    const Index next = Confine(position * ratio + i, {0, source.size() - 1});
    const Scalar part = co_await emitter.Read(source, from.space.Delinearize(next));
    bits = bits | ZeroExtend(StoredValue(part, from.element_bits), bits.type())
                      << i * from.element_bits;
  }
  co_return FromBits(node.type(), bits);
}

Task<Scalar> BitcastArray(Emitter& emitter, const Node& node, const Coordinates& at) {
  const Shape source = BitcastSource(node);
  BitString from = {PhysicalSpace(source), StoredBits(source)};
  BitString to = {PhysicalSpace(node.shape()), StoredBits(node.shape())};
  if (source.element_type() == node.type()) to.element_bits = from.element_bits;
  co_return co_await Reinterpret(emitter, node, at, from, to);
}

Task<Scalar> BitcastConvert(Emitter& emitter, const Node& node, const Coordinates& at) {
  const BitString from = {LogicalSpace(node.operand_shape(0)), BitWidth(node.operands[0].type())};
  const BitString to = {LogicalSpace(node.shape()), BitWidth(node.type())};
  co_return co_await Reinterpret(emitter, node, at, from, to);
}

Task<Scalar> Slice(Emitter& emitter, const Node& node, const Coordinates& at) {
  Coordinates from;
  for (const SliceDimension& slice : node.attrs<SliceAttrs>().slice) {
    from.push_back(at[from.size()] * slice.stride + slice.start);
  }
  co_return co_await emitter.Read(node.operands[0], from);
}

Task<Scalar> DynamicSlice(Emitter& emitter, const Node& node, const Coordinates& at) {
  Coordinates from = co_await SliceStart(emitter, std::span(node.operands).subspan(1),
                                         node.operand_shape(0), node.shape().dimensions());
  for (size_t i = 0; i < at.size(); ++i) from[i] = from[i] + at[i];
  co_return co_await emitter.Read(node.operands[0], from);
}

// The element if it is present, and otherwise `other`.
Task<Scalar> ReadOr(Emitter& emitter, Array array, const Coordinates& at, Value is_present,
                    Scalar other) {
  if (is_present.constant() == 0 || array.size() == 0) co_return other;
  const Scalar element = co_await emitter.Read(array, at);
  co_return Select(is_present, Convert(element, other.type), other);
}

Task<Scalar> DynamicUpdateSlice(Emitter& emitter, const Node& node, const Coordinates& at) {
  const IntList sizes = node.operand_shape(1).dimensions();
  Coordinates from =
      co_await SliceStart(emitter, std::span(node.operands).subspan(2), node.shape(), sizes);
  Value is_updated = emitter.builder().Bool(true);
  for (size_t i = 0; i < at.size(); ++i)
    from[i] = Undilate(at[i] - from[i], sizes[i], 1, is_updated);
  const Scalar old = co_await emitter.Read(node.operands[0], at);
  co_return co_await ReadOr(emitter, node.operands[1], from, is_updated, old);
}

Task<Scalar> Pad(Emitter& emitter, const Node& node, const Coordinates& at) {
  Coordinates from;
  const Scalar padding = co_await emitter.Read(node.operands[1], from);
  Value is_present = emitter.builder().Bool(true);
  for (const PadDimension& pad : node.attrs<PadAttrs>().padding) {
    const int64_t size = node.operand_shape(0).dimension(std::ssize(from));
    from.push_back(
        Undilate(at[from.size()] - pad.low, size, size > 1 ? pad.interior + 1 : 1, is_present));
  }
  co_return co_await ReadOr(emitter, node.operands[0], from, is_present,
                            Convert(padding, node.type()));
}

Task<Scalar> Gather(Emitter& emitter, const Node& node, const Coordinates& at) {
  const auto& attrs = node.attrs<GatherAttrs>();
  const Shape source = node.operand_shape(0);
  Coordinates batch;
  for (int64_t i : OtherDimensions(std::ssize(at), attrs.offset_dims)) batch.push_back(at[i]);

  Coordinates from(source.rank(), emitter.indexer().Constant(0));
  for (int64_t i = 0; int64_t dimension : OtherDimensions(source.rank(), attrs.collapsed_slice_dims,
                                                          attrs.operand_batching_dims)) {
    from[dimension] = at[attrs.offset_dims[i++]];
  }
  for (int64_t i = 0; i < attrs.operand_batching_dims.size(); ++i) {
    const int64_t paired = attrs.start_indices_batching_dims[i];
    from[attrs.operand_batching_dims[i]] =
        batch[paired - (paired > attrs.index_vector_dim ? 1 : 0)];
  }
  for (int64_t i = 0; i < attrs.start_index_map.size(); ++i) {
    const int64_t dimension = attrs.start_index_map[i];
    const Scalar start =
        co_await ReadIndexComponent(emitter, node.operands[1], attrs.index_vector_dim, batch, i);
    const int64_t last =
        source.dimension(dimension) - std::max<int64_t>(attrs.slice_sizes[dimension], 1);
    from[dimension] = from[dimension] + ClampIndex(emitter.indexer(), start, last).index;
  }
  co_return co_await emitter.Read(node.operands[0], from);
}

}  // namespace

Movement* FindMovement(const Node& node) {
  switch (node.opcode) {
    case Opcode::kIota:
      return Iota;
    case Opcode::kCopy:
      return Copy;
    case Opcode::kGetDimensionSize:
      return DimensionSize;
    case Opcode::kReplicaId:
    case Opcode::kPartitionId:
      return DeviceId;
    case Opcode::kBroadcast:
      return Broadcast;
    case Opcode::kTranspose:
      return Transpose;
    case Opcode::kReverse:
      return Reverse;
    case Opcode::kReshape:
      return Reshape;
    case Opcode::kBitcast:
      return BitcastArray;
    case Opcode::kBitcastConvert:
      return BitcastConvert;
    case Opcode::kSlice:
      return Slice;
    case Opcode::kDynamicSlice:
      return DynamicSlice;
    case Opcode::kDynamicUpdateSlice:
      return DynamicUpdateSlice;
    case Opcode::kPad:
      return Pad;
    case Opcode::kConcatenate:
      return Concatenate;
    case Opcode::kGather:
      return Gather;
    default:
      return nullptr;
  }
}

bool IsOneToOne(const Node& node) {
  return HasTrait(node.opcode, kElementwise) ||
         node.Is(Opcode::kMap, Opcode::kCopy, Opcode::kTranspose, Opcode::kReshape) ||
         (node.Is(Opcode::kBitcast, Opcode::kBitcastConvert, Opcode::kBroadcast) &&
          node.operands[0].size() == node.shape().element_count());
}

Coordinates MapForward(Indexer& indexer, const Node& node, const Coordinates& from) {
  Coordinates to(node.shape().rank(), indexer.Constant(0));
  switch (node.opcode) {
    case Opcode::kTranspose:
      for (size_t i = 0; i < to.size(); ++i)
        to[i] = from[node.attrs<DimensionsAttrs>().dimensions[i]];
      return to;
    case Opcode::kBroadcast:
      for (size_t i = 0; i < from.size(); ++i)
        to[node.attrs<DimensionsAttrs>().dimensions[i]] = from[i];
      return to;
    case Opcode::kReshape:
      return LogicalSpace(node.shape())
          .Delinearize(LogicalSpace(node.operand_shape(0)).Linearize(indexer, from));
    case Opcode::kBitcast:
      return PhysicalSpace(node.shape())
          .Delinearize(PhysicalSpace(BitcastSource(node)).Linearize(indexer, from));
    default:
      return from.size() == to.size() ? from : to;  // A scalar operand, if there is one element.
  }
}

Task<Coordinates> SliceStart(Emitter& emitter, std::span<const Array> indices, Shape whole,
                             IntList sizes) {
  Coordinates start;
  for (int64_t i = 0; i < whole.rank(); ++i) {
    const bool is_vector = indices[0].shape().rank() == 1;
    const Coordinates at(is_vector ? 1 : 0, emitter.indexer().Constant(i));
    const Scalar index = co_await emitter.Read(indices[is_vector ? 0 : i], at);
    start.push_back(ClampIndex(emitter.indexer(), index, whole.dimension(i) - sizes[i]).index);
  }
  co_return start;
}

ClampedIndex ClampIndex(Indexer& indexer, const Scalar& start, int64_t last) {
  const bool is_signed = IsSigned(start.type);
  last = std::max<int64_t>(last, 0);
  if (start.value.constant()) {
    const int64_t number = WrapInteger(start.type, *start.value.constant());
    const int64_t clamped = number < 0 && !is_signed ? last : std::clamp<int64_t>(number, 0, last);
    return {indexer.Constant(clamped), indexer.builder().Bool(clamped == number)};
  }
  const Type type = BitWidth(start.type) == 64 || last > INT32_MAX ? kI64 : kI32;
  const Value value = (is_signed ? SignExtend : ZeroExtend)(start.value, type);
  const Value clamped = Intrinsic("umin", {is_signed ? Max(value, 0) : value, value.Like(last)});
  return {indexer.Variable(clamped, {0, last}), Compare("ule", value, value.Like(last))};
}

Task<Scalar> ReadIndexComponent(Emitter& emitter, Array indices, int64_t index_vector_dimension,
                                Coordinates batch, int64_t component) {
  if (index_vector_dimension < indices.shape().rank()) {
    batch.insert(batch.begin() + index_vector_dimension, emitter.indexer().Constant(component));
  }
  co_return co_await emitter.Read(indices, batch);
}

Index Undilate(Index position, int64_t size, int64_t dilation, Value& is_present) {
  is_present = is_present & IsBelow(position % dilation, 1) & IsBelow(position / dilation, size);
  return Confine(position / dilation, {0, size - 1});
}

}  // namespace hlo::gpu::codegen
