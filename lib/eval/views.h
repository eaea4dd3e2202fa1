// Strided boxes of an array's elements. Every op that only moves data is a copy between two.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"
#include "hlo/ir/literal.h"

namespace hlo::eval {

using Dims = absl::InlinedVector<int64_t, 8>;
using DimSpan = std::span<const int64_t>;
using Int128 = __int128;

inline Dims ToDims(DimSpan list) { return {list.begin(), list.end()}; }
inline Dims DimsOf(const Literal& array) { return ToDims(array.shape().dimensions()); }
inline ElementType TypeOf(const Literal& value) { return value.shape().element_type(); }
inline int64_t CountOf(const Literal& value) { return value.shape().element_count(); }
inline int WidthOf(const Literal& array) { return ByteWidth(TypeOf(array)); }

// Stops at INT64_MAX.
int64_t Product(DimSpan factors);

// list[p] for each p of `positions`.
Dims Pick(DimSpan list, DimSpan positions);
// The dimensions below `rank` that neither list has, in order.
Dims OtherDims(int64_t rank, DimSpan listed, DimSpan also_listed = {});
Dims Concat(DimSpan a, DimSpan b, DimSpan c = {});

// Steps an index through a box in row-major order. Returns false when it wraps to zero.
bool NextIndex(std::span<int64_t> index, DimSpan sizes);

inline Literal NewArray(ElementType type, DimSpan sizes) {
  return Literal::Uninitialized(Shape::Array(type, sizes));
}
// The array itself if nothing else refers to it, and otherwise a copy.
Literal Writable(Literal array);

// The element at index i is at offset + sum(i[d] * strides[d]), counted in elements.
struct View {
  // All of a row-major array.
  static View Dense(DimSpan sizes);
  static View Of(const Literal& array) { return Dense(array.shape().dimensions()); }

  int64_t count() const { return Product(sizes); }
  // The listed dimensions in that order; the others stay at index 0.
  View Select(DimSpan dimensions) const;
  // Keeps `size` elements of a dimension, `step` apart.
  void Narrow(int64_t dimension, int64_t start, int64_t size, int64_t step = 1);
  void Append(int64_t size, int64_t stride);
  // Of each element, in row-major order.
  std::vector<int64_t> Offsets() const;

  int64_t offset = 0;
  Dims sizes;
  Dims strides;
};

// Copies elements of `width` bytes between views of the same sizes.
void CopyElements(int width, const std::byte* from, const View& from_view, std::byte* to,
                  const View& to_view);

// Between a view of an array and a dense run of its elements.
void ReadView(const Literal& array, const View& view, std::byte* dense);
void WriteView(Literal& array, const View& view, const std::byte* dense);

// The view's elements as an array of `shape`, which has as many. It may share the storage.
Literal Extract(const Literal& array, const View& view, Shape shape);
// Likewise as a vector.
Literal Flatten(const Literal& array, const View& view);

// to[i] = from[positions[i]].
void GatherElements(int width, const std::byte* from, DimSpan positions, std::byte* to);

}  // namespace hlo::eval
