#include "lib/eval/matmul.h"

#include <algorithm>

#include "lib/eval/convert.h"
#include "lib/eval/scalar_math.h"

namespace hlo::eval {
namespace {

// Terms are summed this many at a time. That keeps a strip of `b` in the cache, and long sums
// accurate.
constexpr int64_t kDepth = 128;

// One tile of `c`, whose partial sums fit in registers.
template <typename T, int kRows, int kColumns>
[[gnu::always_inline]] inline void AddTile(const T* a, const T* b, T* c, int64_t depth,
                                           const MatrixProduct& p) {
  T sums[kRows][kColumns] = {};
  for (int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      const T factor = a[row * p.a_row_stride + k];
#pragma GCC unroll 16
      for (int column = 0; column < kColumns; ++column) {
        sums[row][column] =
            math::Add(sums[row][column], math::Multiply(factor, b[k * p.n + column]));
      }
    }
  }
  for (int row = 0; row < kRows; ++row) {
    for (int column = 0; column < kColumns; ++column) {
      c[row * p.n + column] = math::Add(c[row * p.n + column], sums[row][column]);
    }
  }
}

// Covers as many columns from `column` on as strips of kColumns can, and returns the next.
template <typename T, int kColumns>
[[gnu::always_inline]] inline int64_t AddStrips(const MatrixProduct& p, int64_t k, int64_t column) {
  const int64_t depth = std::min(kDepth, p.k - k);
  const T* a = reinterpret_cast<const T*>(p.a) + k;
  for (; column + kColumns <= p.n; column += kColumns) {
    const T* b = reinterpret_cast<const T*>(p.b) + k * p.n + column;
    T* c = reinterpret_cast<T*>(p.c) + column;
    int64_t row = 0;
    for (; row + 4 <= p.m; row += 4) {
      AddTile<T, 4, kColumns>(a + row * p.a_row_stride, b, c + row * p.n, depth, p);
    }
    for (; row < p.m; ++row) {
      AddTile<T, 1, kColumns>(a + row * p.a_row_stride, b, c + row * p.n, depth, p);
    }
  }
  return column;
}

template <typename T>
[[gnu::always_inline]] inline void AddProduct(const MatrixProduct& p) {
  for (int64_t k = 0; k < p.k; k += kDepth) {
    int64_t column = 0;
    if constexpr (!ComplexNumber<T>) {
      column = AddStrips<T, 64 / sizeof(T)>(p, k, column);
      column = AddStrips<T, 16 / sizeof(T)>(p, k, column);
    }
    AddStrips<T, 1>(p, k, column);
  }
}

// The loader picks the clone before TSan has started, which crashes it.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
[[gnu::target_clones("avx2", "default")]]
#endif
void AddFloatProduct(const MatrixProduct& product) {
  AddProduct<float>(product);
}

}  // namespace

ElementType AccumulatorType(ElementType lhs, ElementType rhs, ElementType result) {
  bool is_float = false;
  bool is_complex = false;
  bool is_signed = false;
  int float_bits = 32;
  int integer_bits = 32;
  for (const ElementType type : {lhs, rhs, result}) {
    is_float |= IsFloat(type);
    is_complex |= IsComplex(type);
    is_signed |= IsSigned(type);
    int& bits = IsFloat(PartType(type)) ? float_bits : integer_bits;
    bits = std::max(bits, BitWidth(PartType(type)));
  }
  if (is_complex) return *FindType(TypeKind::kComplex, 2 * float_bits);
  if (is_float) return *FindType(TypeKind::kFloat, float_bits);
  return *FindType(is_signed ? TypeKind::kSigned : TypeKind::kUnsigned, integer_bits);
}

void MultiplyAndAdd(ElementType type, const MatrixProduct& product) {
  WithComputeType(type, [&]<typename T>() {
    if constexpr (std::same_as<T, float>) {
      AddFloatProduct(product);
    } else if constexpr (std::integral<T>) {
      AddProduct<math::Unsigned<T>>(product);
    } else {
      AddProduct<T>(product);
    }
  });
}

}  // namespace hlo::eval
