#include "lib/codegen/loop_kernels/storage.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "lib/codegen/ssa/arithmetic.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {
namespace {

using loops::Memory;
using loops::Placement;

bool IsOwn(const Placement& placement) {
  return placement.memory != Memory::kInput && placement.memory != Memory::kResult;
}

// Registers have no addresses, so an offset that is not constant takes a select for each.
Scalar LoadRegister(const Scalars& registers, Index offset) {
  const int64_t last = std::ssize(registers) - 1;
  Scalar result = registers[std::clamp<int64_t>(offset->range.low, 0, last)];
  for (int64_t i = std::max<int64_t>(offset->range.low, 0) + 1;
       i <= std::min(offset->range.high, last); ++i) {
    result = Select(IsWithin(offset, {i, i}), registers[i], result);
  }
  return result;
}

void StoreRegister(Scalars& registers, Index offset, const Scalar& scalar) {
  for (int64_t i = std::max<int64_t>(offset->range.low, 0);
       i <= std::min(offset->range.high, std::ssize(registers) - 1); ++i) {
    registers[i] = Select(IsWithin(offset, {i, i}), scalar, registers[i]);
  }
}

}  // namespace

Coordinates Storage::OriginOf(int32_t place) const {
  const Placement& placement = plan_.placements[place];
  Coordinates origin;
  for (const int32_t axis : placement.axes) {
    origin.push_back(axis < 0 ? emitter_.indexer().Constant(0)
                              : team_[axis] * placement.sizes[origin.size()]);
  }
  return origin;
}

Index Storage::OffsetOf(int32_t place, const Coordinates& at) const {
  const Placement& placement = plan_.placements[place];
  if (!IsOwn(placement)) return emitter_.OffsetOf(buffers_[place], at);
  const Coordinates origin = OriginOf(place);
  Index offset = emitter_.indexer().Constant(0);
  for (size_t i = 0; i < at.size(); ++i) {
    if (placement.sizes[i] > 1) offset = offset + (at[i] - origin[i]) * placement.strides[i];
  }
  return offset;
}

Value Storage::AddressOf(int32_t place, ElementType type, Index offset) const {
  const Placement& placement = plan_.placements[place];
  if (!IsOwn(placement)) return emitter_.AddressOf(buffers_[place], offset);
  const Type part = MemoryType(type);
  return Address(memory_, part, offset * PartCount(type) + placement.offset / part.bytes());
}

// A vector stays within a row of the team's part, so it never touches padding or another team's.
int64_t Storage::LanesFor(int32_t place, ElementType type, Index offset) const {
  const Placement& placement = plan_.placements[place];
  int64_t row = 1;
  if (IsOwn(placement)) {
    for (size_t i = 0; i < placement.sizes.size(); ++i) {
      if (placement.strides[i] == 1) row = std::max(row, placement.sizes[i]);
    }
  } else if (const int64_t minor = PhysicalSpace(buffers_[place].shape).MinorDimension();
             minor >= 0) {
    row = placement.sizes[minor];
  }
  const auto width = widths_.find(place);
  int64_t lanes =
      std::min(width == widths_.end() ? 1 : width->second, kVectorBytes / ByteWidth(type));
  while (row % lanes != 0 || !TermsAreMultiplesOf(offset, lanes)) lanes /= 2;
  return lanes;
}

void Storage::Begin(const loops::Stage& stage) {
  loaded_.clear();
  widths_.clear();
  for (const loops::Access& access : stage.accesses) {
    widths_[access.place] = std::max(widths_[access.place], access.width);
  }
}

Scalar Storage::Load(int32_t place, ElementType type, const Coordinates& at) {
  const Memory memory = plan_.placements[place].memory;
  const Index offset = OffsetOf(place, at);
  if (memory == Memory::kRegisters) return LoadRegister(registers_.at(place), offset);
  const int parts = PartCount(type);
  const int64_t lanes = LanesFor(place, type, offset);
  const int64_t lane = offset->constant - FloorDivide(offset->constant, lanes) * lanes;
  const Index first = offset - lane;
  Value& vector = loaded_[{place, first->id, lanes}];
  if (vector.is_null() || !emitter_.builder().IsVisible(vector)) {
    // In a block, inputs that left the loop would take the registers that tiles need.
    const bool may_move = memory == Memory::kInput && plan_.form.team == loops::Team::kThread;
    vector = (may_move ? LoadInvariant : codegen::Load)(AddressOf(place, type, first),
                                                        MemoryType(type).WithLanes(lanes * parts));
  }
  Values values;
  for (int part = 0; part < parts; ++part)
    values.push_back(ExtractLane(vector, lane * parts + part));
  return FromMemory(type, values);
}

void Storage::Store(int32_t place, std::span<const Element> elements, Registers& registers) {
  const Placement& placement = plan_.placements[place];
  Builder& builder = emitter_.builder();
  if (placement.memory == Memory::kRegisters) {
    Scalars& values = registers[place];
    values.resize(placement.size(), Zero(builder, elements[0].scalar.type));
    for (const auto& [at, scalar] : elements) StoreRegister(values, OffsetOf(place, at), scalar);
    return;
  }
  // Of the teams that have the same part of a result, the first writes it.
  Value is_writer = builder.Bool(true);
  if (!IsOwn(placement)) {
    for (const int64_t axis : AxesWithout(plan_, placement)) {
      is_writer = is_writer & IsBelow(team_[axis], 1);
    }
  }
  builder.BeginIf(is_writer);
  StoreInMemory(place, elements);
  builder.EndIf();
}

void Storage::StoreInMemory(int32_t place, std::span<const Element> elements) {
  const ElementType type = elements[0].scalar.type;
  std::vector<Placed> sorted;
  for (const auto& [at, scalar] : elements) sorted.push_back({OffsetOf(place, at), scalar});
  ForEachVector(
      std::move(sorted), [&](Index first) { return LanesFor(place, type, first); },
      [&](Index first, Value vector) { codegen::Store(AddressOf(place, type, first), vector); });
}

}  // namespace hlo::gpu::codegen
