// Sort and topk.
#include <algorithm>
#include <numeric>
#include <vector>

#include "hlo/support/saturating.h"
#include "lib/eval/ops.h"
#include "lib/eval/scalar_function.h"
#include "lib/eval/scalar_math.h"

namespace hlo::eval {
namespace {

// Compares the elements at many pairs of positions at once.
class Comparator {
 public:
  Comparator(Context& context, const Computation& computation, std::span<const Literal> arrays)
      : arrays_(arrays), function_(context, computation, InputTypes(arrays), {ElementType::kPred}) {
    for (size_t i = 0; i < 2 * arrays.size(); ++i) {
      keys_.emplace_back(Chunk::kSize * WidthOf(arrays[i / 2]));
      inputs_.push_back(keys_.back().data());
      if (function_.Reads(i)) read_.push_back(i);
    }
  }

  // Whether each of `firsts` goes before its counterpart. There are at most Chunk::kSize.
  absl::Status Compare(DimSpan firsts, DimSpan seconds, bool* verdicts) {
    for (const int64_t i : read_) {
      const Literal& array = arrays_[i / 2];
      GatherElements(WidthOf(array), array.bytes().data(), i % 2 == 0 ? firsts : seconds,
                     keys_[i].data());
    }
    return function_.Apply(inputs_, std::array{reinterpret_cast<std::byte*>(verdicts)},
                           firsts.size());
  }

 private:
  static std::vector<ElementType> InputTypes(std::span<const Literal> arrays) {
    std::vector<ElementType> types;
    for (const Literal& array : arrays) types.insert(types.end(), 2, TypeOf(array));
    return types;
  }

  std::span<const Literal> arrays_;
  ScalarFunction function_;
  std::vector<std::vector<std::byte>> keys_;
  std::vector<const std::byte*> inputs_;
  std::vector<int64_t> read_;
};

// What is left of two sorted runs of positions, and where the next one goes.
struct Merge {
  const int64_t* left;
  const int64_t* left_end;
  const int64_t* right;
  const int64_t* right_end;
  int64_t* out;
};

// Advances all the merges together, so that the comparator runs on many pairs at a time.
absl::Status FinishMerges(std::vector<Merge>& all, Comparator& comparator) {
  int64_t lefts[Chunk::kSize];
  int64_t rights[Chunk::kSize];
  bool right_is_first[Chunk::kSize];
  Merge* merges = all.data();
  for (size_t count = all.size(); count > 0;) {
    size_t active = 0;
    for (size_t i = 0; i < count; ++i) {
      const Merge merge = merges[i];
      if (merge.left == merge.left_end || merge.right == merge.right_end) {
        std::copy(merge.right, merge.right_end, std::copy(merge.left, merge.left_end, merge.out));
        continue;
      }
      lefts[active] = *merge.left;
      rights[active] = *merge.right;
      merges[active++] = merge;
    }
    count = active;
    HLO_RETURN_IF_ERROR(comparator.Compare({rights, count}, {lefts, count}, right_is_first));
    for (size_t i = 0; i < count; ++i) {
      *merges[i].out++ = right_is_first[i] ? *merges[i].right++ : *merges[i].left++;
    }
  }
  all.clear();
  return absl::OkStatus();
}

// Sorts each row of positions. A merge sort is stable, and stays within its rows even if the
// comparator is no order at all.
absl::Status SortRows(std::vector<int64_t>& positions, int64_t length, Comparator& comparator) {
  std::vector<int64_t> merged(positions.size());
  std::vector<Merge> merges;
  for (int64_t run = 1; run < length; run *= 2) {
    for (int64_t row = 0; row < std::ssize(positions); row += length) {
      const auto at = [&](int64_t column) {
        return positions.data() + row + std::min(column, length);
      };
      for (int64_t start = 0; start < length; start += 2 * run) {
        merges.push_back({at(start), at(start + run), at(start + run), at(start + 2 * run),
                          &merged[row + start]});
        if (merges.size() == Chunk::kSize) HLO_RETURN_IF_ERROR(FinishMerges(merges, comparator));
      }
    }
    HLO_RETURN_IF_ERROR(FinishMerges(merges, comparator));
    positions.swap(merged);
  }
  return absl::OkStatus();
}

// Integers in the order of the elements.
std::vector<int64_t> OrderKeys(const Literal& array) {
  std::vector<int64_t> keys(CountOf(array));
  if (IsFloat(PartType(TypeOf(array)))) {
    const Literal wide = Convert(array, ElementType::kF64);
    std::ranges::transform(wide.data<double>(), keys.begin(), math::TotalOrderKey<double>);
  } else {
    const Literal wide = Convert(array, ElementType::kS64);
    const int64_t flip = TypeOf(array) == ElementType::kU64 ? INT64_MIN : 0;
    std::ranges::transform(wide.data<int64_t>(), keys.begin(), [&](int64_t x) { return x ^ flip; });
  }
  return keys;
}

}  // namespace

absl::StatusOr<Literal> Sort(const Instruction& sort, Values operands, Context& context) {
  std::vector<Literal> results(operands.begin(), operands.end());
  if (CountOf(operands[0]) == 0) return PackResults(sort.shape(), std::move(results));
  const int64_t dimension = sort.attrs<SortAttrs>().dimension;
  const View rows =
      View::Of(operands[0])
          .Select(Concat(OtherDims(operands[0].shape().rank(), {{dimension}}), {{dimension}}));
  HLO_RETURN_IF_ERROR(context.Reserve(SaturatingProduct(rows.count(), 2 * sizeof(int64_t))));
  std::vector<int64_t> positions = rows.Offsets();
  Comparator comparator(context, *sort.callee(), operands);
  HLO_RETURN_IF_ERROR(SortRows(positions, rows.sizes.back(), comparator));
  for (Literal& result : results) {
    std::vector<std::byte> sorted(result.bytes().size());
    GatherElements(WidthOf(result), result.bytes().data(), positions, sorted.data());
    result = Literal::Uninitialized(result.shape());
    WriteView(result, rows, sorted.data());
  }
  return PackResults(sort.shape(), std::move(results));
}

Literal TopK(const Literal& array, const TopKAttrs& attrs) {
  Dims sizes = DimsOf(array);
  const int64_t length = sizes.back();
  const int64_t k = sizes.back() = std::min(attrs.k, length);
  Literal values = NewArray(TypeOf(array), sizes);
  Literal indices = NewArray(ElementType::kS32, sizes);
  const std::vector<int64_t> keys = OrderKeys(array);
  std::vector<int64_t> order(keys.empty() ? 0 : length);
  for (int64_t row = 0; row * k < CountOf(values); ++row) {
    const int64_t* key = &keys[row * length];
    std::ranges::iota(order, 0);
    std::partial_sort(order.begin(), order.begin() + k, order.end(), [&](int64_t a, int64_t b) {
      return key[a] == key[b] ? a < b : (key[a] > key[b]) == attrs.largest;
    });
    std::copy_n(order.begin(), k, &indices.mutable_data<int32_t>()[row * k]);
    GatherElements(WidthOf(array), &array.bytes()[row * length * WidthOf(array)],
                   DimSpan(order).first(k), &values.mutable_bytes()[row * k * WidthOf(array)]);
  }
  return Literal::Tuple({values, indices});
}

}  // namespace hlo::eval
