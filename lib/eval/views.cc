#include "lib/eval/views.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "hlo/support/saturating.h"

namespace hlo::eval {
namespace {

struct Axis {
  int64_t size;
  int64_t from_stride;
  int64_t to_stride;
};
using Axes = absl::InlinedVector<Axis, 8>;

// Innermost first, and at least two. Axes that continue each other in both views become one.
Axes MergeAxes(const View& from, const View& to) {
  Axes axes;
  for (int64_t d = std::ssize(from.sizes) - 1; d >= 0; --d) {
    const Axis axis{from.sizes[d], from.strides[d], to.strides[d]};
    if (axis.size == 1) continue;
    if (!axes.empty() && axis.from_stride == axes.back().from_stride * axes.back().size &&
        axis.to_stride == axes.back().to_stride * axes.back().size) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  while (axes.size() < 2) axes.push_back({1, 0, 0});
  return axes;
}

template <typename Word>
void CopyPlane(const Word* __restrict from, Word* __restrict to, Axis inner, Axis outer) {
  // A transposing copy goes in strips, so that each cache line is used up before it is dropped.
  const bool is_contiguous = inner.to_stride == 1 && (inner.from_stride & ~int64_t{1}) == 0;
  const int64_t strip = is_contiguous ? inner.size : 32;
  for (int64_t start = 0; start < inner.size; start += strip) {
    const int64_t count = std::min(strip, inner.size - start);
    for (int64_t row = 0; row < outer.size; ++row) {
      const Word* source = from + row * outer.from_stride + start * inner.from_stride;
      Word* target = to + row * outer.to_stride + start * inner.to_stride;
      if (!is_contiguous) {
        for (int64_t i = 0; i < count; ++i) {
          target[i * inner.to_stride] = source[i * inner.from_stride];
        }
      } else if (inner.from_stride == 1) {
        std::memcpy(target, source, count * sizeof(Word));
      } else {
        std::fill_n(target, count, *source);
      }
    }
  }
}

// Calls visit.operator()<Word>() with a type of `width` bytes.
void WithWord(int width, auto visit) {
  switch (width) {
    case 1:
      return visit.template operator()<uint8_t>();
    case 2:
      return visit.template operator()<uint16_t>();
    case 4:
      return visit.template operator()<uint32_t>();
    case 8:
      return visit.template operator()<uint64_t>();
    default:
      return visit.template operator()<std::array<uint64_t, 2>>();
  }
}

bool IsDense(const View& view) {
  int64_t stride = 1;
  for (int64_t d = std::ssize(view.sizes) - 1; d >= 0; --d) {
    if (view.sizes[d] != 1 && view.strides[d] != stride) return false;
    stride *= view.sizes[d];
  }
  return view.offset == 0;
}

}  // namespace

int64_t Product(DimSpan factors) {
  int64_t product = 1;
  for (const int64_t factor : factors) product = SaturatingProduct(product, factor);
  return product;
}

Dims Pick(DimSpan list, DimSpan positions) {
  Dims picked;
  for (const int64_t position : positions) picked.push_back(list[position]);
  return picked;
}

Dims OtherDims(int64_t rank, DimSpan listed, DimSpan also_listed) {
  Dims others;
  for (int64_t d = 0; d < rank; ++d) {
    if (!std::ranges::contains(listed, d) && !std::ranges::contains(also_listed, d)) {
      others.push_back(d);
    }
  }
  return others;
}

Dims Concat(DimSpan a, DimSpan b, DimSpan c) {
  Dims all = ToDims(a);
  all.insert(all.end(), b.begin(), b.end());
  all.insert(all.end(), c.begin(), c.end());
  return all;
}

bool NextIndex(std::span<int64_t> index, DimSpan sizes) {
  for (int64_t d = std::ssize(index) - 1; d >= 0; --d) {
    if (++index[d] < sizes[d]) return true;
    index[d] = 0;
  }
  return false;
}

Literal Writable(Literal array) {
  if (array.is_unshared()) return array;
  Literal copy = Literal::Uninitialized(array.shape());
  std::memcpy(copy.mutable_bytes().data(), array.bytes().data(), array.bytes().size());
  return copy;
}

View View::Dense(DimSpan sizes) {
  View view{.sizes = ToDims(sizes), .strides = Dims(sizes.size())};
  // The other sizes of an empty array may be too large to multiply.
  int64_t stride = std::ranges::contains(sizes, 0) ? 0 : 1;
  for (int64_t d = std::ssize(sizes) - 1; d >= 0; --d) {
    view.strides[d] = stride;
    stride *= sizes[d];
  }
  return view;
}

View View::Select(DimSpan dimensions) const {
  return {offset, Pick(sizes, dimensions), Pick(strides, dimensions)};
}

void View::Narrow(int64_t dimension, int64_t start, int64_t size, int64_t step) {
  if (size > 0) offset += start * strides[dimension];
  if (size > 1) strides[dimension] *= step;
  sizes[dimension] = size;
}

void View::Append(int64_t size, int64_t stride) {
  sizes.push_back(size);
  strides.push_back(stride);
}

std::vector<int64_t> View::Offsets() const {
  std::vector<int64_t> offsets(count(), offset);
  if (offsets.empty()) return offsets;
  int64_t filled = 1;
  for (int64_t d = std::ssize(sizes) - 1; d >= 0; --d) {
    for (int64_t i = filled; i < filled * sizes[d]; ++i) {
      offsets[i] = offsets[i - filled] + strides[d];
    }
    filled *= sizes[d];
  }
  return offsets;
}

void CopyElements(int width, const std::byte* from, const View& from_view, std::byte* to,
                  const View& to_view) {
  if (from_view.count() == 0) return;
  const Axes axes = MergeAxes(from_view, to_view);
  Dims index(axes.size());
  int64_t from_offset = from_view.offset;
  int64_t to_offset = to_view.offset;
  for (size_t d = 0; d < axes.size();) {
    WithWord(width, [&]<typename Word>() {
      CopyPlane(reinterpret_cast<const Word*>(from) + from_offset,
                reinterpret_cast<Word*>(to) + to_offset, axes[0], axes[1]);
    });
    for (d = 2; d < axes.size(); ++d) {
      const int64_t move = ++index[d] < axes[d].size ? 1 : 1 - std::exchange(index[d], 0);
      from_offset += move * axes[d].from_stride;
      to_offset += move * axes[d].to_stride;
      if (move == 1) break;
    }
  }
}

void ReadView(const Literal& array, const View& view, std::byte* dense) {
  CopyElements(WidthOf(array), array.bytes().data(), view, dense, View::Dense(view.sizes));
}

void WriteView(Literal& array, const View& view, const std::byte* dense) {
  CopyElements(WidthOf(array), dense, View::Dense(view.sizes), array.mutable_bytes().data(), view);
}

Literal Extract(const Literal& array, const View& view, Shape shape) {
  if (shape.element_count() == CountOf(array) && (CountOf(array) == 0 || IsDense(view))) {
    return array.WithShape(shape);
  }
  Literal result = Literal::Uninitialized(shape);
  ReadView(array, view, result.mutable_bytes().data());
  return result;
}

Literal Flatten(const Literal& array, const View& view) {
  return Extract(array, view, Shape::Array(TypeOf(array), {view.count()}));
}

void GatherElements(int width, const std::byte* from, DimSpan positions, std::byte* to) {
  WithWord(width, [&]<typename Word>() {
    auto* target = reinterpret_cast<Word*>(to);
    for (const int64_t position : positions) {
      *target++ = reinterpret_cast<const Word*>(from)[position];
    }
  });
}

}  // namespace hlo::eval
