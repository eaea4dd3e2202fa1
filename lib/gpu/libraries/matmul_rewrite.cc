// Turns a dot into a cuBLASLt call.
//
// The library sees each array as three groups of axes: batch, rows and columns. It can read an
// array where it lies if each group is contiguous and the batch is not minor. The order within a
// group is free, so long as the arrays that share the group agree on it; the rewrite picks the
// orders that leave the fewest bytes to transpose.
#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "hlo/analysis/thin_dot.h"
#include "lib/gpu/libraries/libraries.h"
#include "lib/gpu/libraries/matmul_epilogue.h"
#include "lib/gpu/libraries/memory_order.h"

namespace hlo::gpu {
namespace {

enum Group : uint8_t { kBatch, kLhsFree, kRhsFree, kContracted };
enum Role : uint8_t { kLhs, kRhs, kResult };

using Grouping = std::array<Group, 3>;  // From major to minor.
using GroupOrders = std::array<AxisOrder, 4>;

// The groups of each array besides the batch, the one that is usually minor last.
constexpr Group kMatrixGroups[3][2] = {
    {kLhsFree, kContracted}, {kRhsFree, kContracted}, {kLhsFree, kRhsFree}};

// The axes of a dot: first its result's dimensions, then the contracted ones.
struct DotAxes {
  std::vector<int64_t> sizes;
  std::vector<Group> groups;
  std::array<std::vector<int64_t>, 3> of;  // By role, the axis of each dimension.
  std::array<int64_t, 4> group_sizes = {1, 1, 1, 1};

  int64_t Add(Group group, int64_t size) {
    sizes.push_back(size);
    groups.push_back(group);
    group_sizes[group] *= size;
    return std::ssize(sizes) - 1;
  }
};

DotAxes AxesOf(const Instruction& dot) {
  const DotAttrs& attrs = dot.attrs<DotAttrs>();
  const IntList contracted[] = {attrs.lhs_contracting_dims, attrs.rhs_contracting_dims};
  const Shape lhs = dot.operand(kLhs)->shape();
  DotAxes axes;
  for (const Role role : {kLhs, kRhs}) axes.of[role].assign(dot.operand(role)->shape().rank(), -1);
  const auto add_shared = [&](Group group, IntList in_lhs, IntList in_rhs) {
    for (int64_t i = 0; i < in_lhs.size(); ++i) {
      axes.of[kLhs][in_lhs[i]] = axes.of[kRhs][in_rhs[i]] =
          axes.Add(group, lhs.dimension(in_lhs[i]));
    }
  };
  add_shared(kBatch, attrs.lhs_batch_dims, attrs.rhs_batch_dims);
  for (const Role role : {kLhs, kRhs}) {
    const Shape shape = dot.operand(role)->shape();
    for (int64_t i = 0; i < shape.rank(); ++i) {
      if (axes.of[role][i] >= 0 || contracted[role].contains(i)) continue;
      axes.of[role][i] = axes.Add(kMatrixGroups[role][0], shape.dimension(i));
    }
  }
  add_shared(kContracted, contracted[kLhs], contracted[kRhs]);
  axes.of[kResult] = Iota(dot.shape().rank()).ToVector();
  return axes;
}

AxisOrder OrderOf(const Grouping& grouping, const GroupOrders& orders) {
  AxisOrder order;
  for (const Group group : grouping) order.append_range(orders[group]);
  return order;
}

// How the library will see the three arrays.
struct Arrangement {
  GroupOrders orders;
  std::array<Grouping, 3> groupings;
  std::array<bool, 3> transposed = {};
  double transposed_bytes = 0;
};

Arrangement Arrange(const GroupOrders& orders, const std::array<OrderedArray, 3>& arrays,
                    bool needs_contracted_minor) {
  Arrangement result{.orders = orders};
  for (const Role role : {kLhs, kRhs, kResult}) {
    const auto [rows, columns] = kMatrixGroups[role];
    std::vector<Grouping> allowed = {{kBatch, rows, columns}, {rows, kBatch, columns}};
    if (role == kResult || !needs_contracted_minor) {
      allowed.insert(allowed.begin() + 1, {kBatch, columns, rows});
      allowed.push_back({columns, kBatch, rows});
    }
    const auto found = std::ranges::find(allowed, arrays[role].order,
                                         [&](const Grouping& g) { return OrderOf(g, orders); });
    result.transposed[role] = found == allowed.end();
    if (!result.transposed[role]) {
      result.groupings[role] = *found;
      continue;
    }
    // A transpose that leaves the minor axis in place is a plain copy of runs.
    const auto keeps_minor =
        std::ranges::find(allowed, arrays[role].order.back(),
                          [&](const Grouping& g) { return OrderOf(g, orders).back(); });
    result.groupings[role] = keeps_minor == allowed.end() ? allowed.front() : *keeps_minor;
    result.transposed_bytes += arrays[role].array->shape().byte_size();
  }
  return result;
}

Arrangement CheapestArrangement(const DotAxes& axes, const std::array<OrderedArray, 3>& arrays,
                                bool needs_contracted_minor) {
  const auto order_in = [&](Role role, Group group) {
    AxisOrder order = arrays[role].order;
    std::erase_if(order, [&](int64_t axis) { return axes.groups[axis] != group; });
    return order;
  };
  std::optional<Arrangement> best;
  for (const Role batch : {kResult, kLhs, kRhs}) {
    for (const Role lhs_free : {kResult, kLhs}) {
      for (const Role rhs_free : {kResult, kRhs}) {
        for (const Role contracted : {kLhs, kRhs}) {
          Arrangement next =
              Arrange({order_in(batch, kBatch), order_in(lhs_free, kLhsFree),
                       order_in(rhs_free, kRhsFree), order_in(contracted, kContracted)},
                      arrays, needs_contracted_minor);
          if (!best || next.transposed_bytes < best->transposed_bytes) best = std::move(next);
        }
      }
    }
  }
  return *best;
}

// Skips a convert that only widens for the dot: the library multiplies exactly, and sums in 32
// bits.
Instruction* Narrowest(Instruction* operand) {
  if (!operand->Is(Opcode::kConvert) || operand->has_control_edges()) return operand;
  Instruction* narrow = operand->operand(0);
  const ElementType type = narrow->element_type();
  const bool is_native =
      type == ElementType::kF16 || type == ElementType::kBF16 || type == ElementType::kS8;
  return is_native && operand->element_type() == AccumulatorOf(type) &&
                 !narrow->shape().layout().details
             ? narrow
             : operand;
}

// The type in which the library gets both operands, if it has one that loses nothing.
std::optional<ElementType> OperandType(ElementType lhs, ElementType rhs, ElementType result) {
  using enum ElementType;
  if (!IsFloat(lhs) || !IsFloat(rhs) || !IsFloat(result)) {
    if (lhs == kS8 && rhs == kS8 && result == kS32) return kS8;
    return IsComplex(result) && lhs == result && rhs == result ? std::optional(result)
                                                               : std::nullopt;
  }
  if (lhs == kF64 || rhs == kF64 || result == kF64) return kF64;
  // Every type below 16 bits is exact in bf16.
  if (BitWidth(lhs) < 16) lhs = kBF16;
  if (BitWidth(rhs) < 16) rhs = kBF16;
  return lhs == rhs ? lhs : kF32;
}

// Whether f8 tensor cores can multiply them. They sum with fewer bits than f32 has.
bool SuitsF8(const Instruction& dot, ElementType lhs, ElementType rhs) {
  const DotAttrs& attrs = dot.attrs<DotAttrs>();
  return AreF8Operands(lhs, rhs) && BitWidth(dot.element_type()) <= 32 &&
         IsFloat(dot.element_type()) && !attrs.operand_precision.contains(Precision::kHighest) &&
         (attrs.algorithm == DotAlgorithm::kUnset ||
          attrs.algorithm == DotAlgorithm::kAnyF8AnyF8F32 ||
          attrs.algorithm == DotAlgorithm::kAnyF8AnyF8F32FastAccum);
}

// Skips a convert that makes a wider float of an f8.
Instruction* F8Source(Instruction* operand) {
  const bool widens = operand->Is(Opcode::kConvert) && !operand->has_control_edges() &&
                      IsFloat(operand->element_type()) && BitWidth(operand->element_type()) >= 16 &&
                      !operand->operand(0)->shape().layout().details;
  return widens ? operand->operand(0) : operand;
}

class DotRewrite {
 public:
  DotRewrite(Instruction* dot, const LibraryRules& rules, Rewriter& rewriter)
      : dot_(dot), rules_(rules), rewriter_(rewriter), axes_(AxesOf(*dot)) {}

  Refusal Run() {
    if (const Refusal refusal = CheckSizes()) return refusal;
    if (const Refusal refusal = ChooseOperands()) return refusal;
    arrays_[kResult] = DestinationOf(dot_, axes_.of[kResult]);
    arrangement_ = CheapestArrangement(axes_, arrays_, BitWidth(type_) == 8);
    if (rules_.min_products > 0 && IsBetterGenerated()) return "it is thin, so memory limits it";

    const ElementType written = dot_->element_type();
    const bool is_written_directly = is_f8() ? BitWidth(written) == 16 : written == type_;
    Epilogue epilogue{.last = arrays_[kResult].array,
                      .type = is_written_directly ? written : AccumulatorOf(type_),
                      .scalings = scalings_};
    if (!arrangement_.transposed[kResult] && IsFloat(type_) && epilogue.type == written) {
      Extend(epilogue, {.operand_type = type_,
                        .minor_size = axes_.group_sizes[arrangement_.groupings[kResult][2]],
                        .allow_relu = rules_.allow_relu,
                        .allow_gelu = rules_.allow_gelu});
    }
    Replace(epilogue);
    return std::nullopt;
  }

 private:
  Refusal CheckSizes() const {
    const auto [batch, m, n, k] = axes_.group_sizes;
    if (std::ranges::max(axes_.group_sizes) > std::numeric_limits<int32_t>::max()) {
      return "a dimension is past the library's limit";
    }
    if (rules_.min_products == 0) return std::nullopt;
    // A generated kernel gives each sum to one thread, so long sums are slow however few they are.
    if (k >= 1024) return std::nullopt;
    const double products = static_cast<double>(m) * n * k;
    if (products <= 4096 && k <= 32) return "its matrices are tiny";
    // Memory limits these, and a generated kernel can share its pass over memory with other ops.
    if (k <= 4 || (k <= 16 && std::min(m, n) <= 16)) return "each sum has few terms";
    if (products * batch < rules_.min_products) return "it is small";
    return std::nullopt;
  }

  // The library has no quick kernels for a few rows of f32, and would need the wide operand moved.
  bool IsBetterGenerated() const {
    if (!IsLimitedByMemory(*dot_)) return false;
    const DotSizes sizes = SizesOfDot(*dot_);
    if (arrangement_.transposed[sizes.wide_operand]) return true;
    const DotAttrs& attrs = dot_->attrs<DotAttrs>();
    const bool needs_tensor_cores =
        sizes.rows > 8 && MayUseTf32(type_, attrs.operand_precision, attrs.algorithm);
    return type_ == ElementType::kF32 && IsThinDot(*dot_) && !needs_tensor_cores;
  }

  bool is_f8() const { return IsFloat(type_) && BitWidth(type_) == 8; }

  bool ChooseF8Operands() {
    const std::array operands = {F8Source(dot_->operand(kLhs)), F8Source(dot_->operand(kRhs))};
    const auto [batch, m, n, k] = axes_.group_sizes;
    if (!rules_.allow_f8 || m % 16 != 0 || n % 16 != 0 || k % 16 != 0 ||
        !SuitsF8(*dot_, operands[kLhs]->element_type(), operands[kRhs]->element_type())) {
      return false;
    }
    type_ = operands[kLhs]->element_type();
    for (const Role role : {kLhs, kRhs}) arrays_[role] = SourceOf(operands[role], axes_.of[role]);
    return true;
  }

  // The gradient of a scaled product of 16-bit floats widens its operands, and then scales them.
  bool ChooseScaledNarrowOperands() {
    if (dot_->element_type() != ElementType::kF32) return false;
    std::vector<Scaling> scalings;
    std::array<Instruction*, 2> operands{};
    for (const Role role : {kLhs, kRhs}) {
      if (dot_->operand(role)->element_type() != ElementType::kF32) return false;
      operands[role] = Narrowest(SkipScalings(dot_->operand(role), scalings));
    }
    const ElementType type = operands[kLhs]->element_type();
    if (scalings.empty() || BitWidth(type) != 16 || operands[kRhs]->element_type() != type) {
      return false;
    }
    type_ = type;
    scalings_ = std::move(scalings);
    for (const Role role : {kLhs, kRhs}) arrays_[role] = SourceOf(operands[role], axes_.of[role]);
    return true;
  }

  Refusal ChooseOperands() {
    if (ChooseF8Operands() || ChooseScaledNarrowOperands()) return std::nullopt;
    std::array<Instruction*, 2> operands = {Narrowest(dot_->operand(kLhs)),
                                            Narrowest(dot_->operand(kRhs))};
    if (operands[kLhs]->element_type() != operands[kRhs]->element_type()) {
      operands = {dot_->operand(kLhs), dot_->operand(kRhs)};
    }
    const std::optional<ElementType> type = OperandType(
        operands[kLhs]->element_type(), operands[kRhs]->element_type(), dot_->element_type());
    if (!type) return "cuBLASLt does not multiply these types";
    type_ = *type;
    const auto [batch, m, n, k] = axes_.group_sizes;
    if (type_ == ElementType::kS8 && (m % 4 != 0 || n % 4 != 0 || k % 4 != 0)) {
      return "cuBLASLt needs the sizes of s8 matrices to be multiples of 4";
    }
    for (const Role role : {kLhs, kRhs}) {
      if (IsFloat(type_) && operands[role]->element_type() == type_) {
        operands[role] = SkipScalings(operands[role], scalings_);
      }
      arrays_[role] = SourceOf(operands[role], axes_.of[role]);
    }
    return std::nullopt;
  }

  Shape ShapeOf(ElementType type, const Grouping& grouping) const {
    const auto& sizes = axes_.group_sizes;
    return Shape::Array(type, {sizes[grouping[0]], sizes[grouping[1]], sizes[grouping[2]]});
  }

  int64_t PositionOf(Role role, Group group) const {
    const Grouping& grouping = arrangement_.groupings[role];
    return std::ranges::find(grouping, group) - grouping.begin();
  }

  Instruction* Operand(Builder& builder, Role role) const {
    const Grouping& grouping = arrangement_.groupings[role];
    const Shape shape = ShapeOf(arrays_[role].array->element_type(), grouping);
    return builder.Convert(Rearrange(builder, arrays_[role], OrderOf(grouping, arrangement_.orders),
                                     axes_.sizes, shape),
                           is_f8() ? shape.element_type() : type_);
  }

  Instruction* Product(Builder& outside, LibraryFusion& fusion, ElementType type) const {
    Instruction* lhs = fusion.Take(Operand(outside, kLhs));
    Instruction* rhs = fusion.Take(Operand(outside, kRhs));
    DotAttrs attrs = dot_->attrs<DotAttrs>();
    attrs.lhs_batch_dims = {PositionOf(kLhs, kBatch)};
    attrs.rhs_batch_dims = {PositionOf(kRhs, kBatch)};
    attrs.lhs_contracting_dims = {PositionOf(kLhs, kContracted)};
    attrs.rhs_contracting_dims = {PositionOf(kRhs, kContracted)};
    constexpr Grouping kNatural = {kBatch, kLhsFree, kRhsFree};
    Instruction* product =
        fusion.inside().Add(Opcode::kDot, ShapeOf(type, kNatural), {lhs, rhs}, attrs);
    const Grouping& wanted = arrangement_.groupings[kResult];
    if (wanted == kNatural) return product;
    return fusion.inside().Add(Opcode::kTranspose, ShapeOf(type, wanted), {product},
                               DimensionsAttrs{{wanted[0], wanted[1], wanted[2]}});
  }

  void Replace(const Epilogue& epilogue) {
    Instruction* last = epilogue.last;
    Builder outside(last);
    LibraryFusion fusion(dot_);
    Instruction* root =
        BuildEpilogue(epilogue, Product(outside, fusion, epilogue.type), fusion, outside);
    Instruction* call = fusion.Finish(outside, Library::kCublasLt, root);
    const auto delivered = [&](Instruction* value, const Instruction* old) {
      const OrderedArray result{outside.Convert(value, old->element_type()),
                                OrderOf(arrangement_.groupings[kResult], arrangement_.orders)};
      return Rearrange(outside, result, arrays_[kResult].order, axes_.sizes, old->shape());
    };
    const int64_t transposes = std::ranges::count(arrangement_.transposed, true);
    rewriter_.Remark(*dot_, "'{}' goes to cuBLASLt, with {} around it and {} in its epilogue",
                     dot_->name(), Count(transposes, "transpose"),
                     Count(epilogue.op_count(), "op"));
    rewriter_.Count("cuBLASLt calls");
    if (epilogue.op_count() > 0) rewriter_.Count("ops in epilogues", epilogue.op_count());
    // Both are built first, since `outside` inserts before the op that the first replaces.
    Instruction* result = delivered(epilogue.aux ? outside.GetTupleElement(call, 0) : call, last);
    Instruction* aux =
        epilogue.aux ? delivered(outside.GetTupleElement(call, 1), epilogue.aux) : nullptr;
    rewriter_.TryReplace(last, result);
    if (aux) rewriter_.TryReplace(epilogue.aux, aux);
  }

  Instruction* dot_;
  const LibraryRules& rules_;
  Rewriter& rewriter_;
  DotAxes axes_;
  ElementType type_ = ElementType::kF32;
  std::array<OrderedArray, 3> arrays_;
  Arrangement arrangement_;
  std::vector<Scaling> scalings_;  // Of the operands.
};

}  // namespace

Refusal RewriteDot(Instruction* dot, const LibraryRules& rules, Rewriter& rewriter) {
  return DotRewrite(dot, rules, rewriter).Run();
}

}  // namespace hlo::gpu
