// The members of each struct of attributes.h, with their spellings, in printing order.
//
// Parsing, printing, equality and hashing all walk these lists. Odd syntax, such as window={...},
// belongs to a member's type.
#pragma once

#include <array>
#include <concepts>
#include <string_view>
#include <tuple>
#include <utility>

#include "hlo/ir/attributes.h"

namespace hlo {

enum class Presence : uint8_t {
  kRequired,
  kOptional,  // Printed unless it has its default value.
  kAlways,    // Optional on input, but always printed.
};

// Which of the opcodes that share a struct have a member.
struct OpcodeFilter {
  std::array<Opcode, 8> opcodes{};
  size_t count = 0;  // 0 for all.

  constexpr bool Accepts(Opcode opcode) const {
    for (size_t i = 0; i < count; ++i) {
      if (opcodes[i] == opcode) return true;
    }
    return count == 0;
  }
};

template <typename Attrs, typename T>
struct Field {
  std::string_view name;
  T Attrs::* member;
  Presence presence;
  bool is_braced = false;  // A number that is written as a list of one.
  bool is_late = false;    // Printed among the annotations.
  OpcodeFilter filter;

  constexpr Field Braced(this Field field) { return field.is_braced = true, field; }
  constexpr Field Late(this Field field) { return field.is_late = true, field; }
  constexpr Field Only(this Field field, std::same_as<Opcode> auto... opcodes) {
    return field.filter = {{opcodes...}, sizeof...(opcodes)}, field;
  }
};

// An attribute that names one callee or, with kAllCallees, lists them all.
struct CalleeField {
  static constexpr int kAllCallees = -1;

  std::string_view name;
  int position = 0;
  OpcodeFilter filter;
};

namespace fields {

template <typename Attrs, typename T>
constexpr Field<Attrs, T> Required(std::string_view name, T Attrs::* member) {
  return {name, member, Presence::kRequired};
}
template <typename Attrs, typename T>
constexpr Field<Attrs, T> Optional(std::string_view name, T Attrs::* member) {
  return {name, member, Presence::kOptional};
}
template <typename Attrs, typename T>
constexpr Field<Attrs, T> Always(std::string_view name, T Attrs::* member) {
  return {name, member, Presence::kAlways};
}
constexpr CalleeField Callee(std::string_view name, int position = 0) { return {name, position}; }

using enum Opcode;

#define HLO_FIELDS(Attrs, ...)                   \
  constexpr auto Of(std::type_identity<Attrs>) { \
    using A [[maybe_unused]] = Attrs;            \
    return std::tuple{__VA_ARGS__};              \
  }

// A parameter's number and a constant's literal stand between the parentheses, and the callees of a
// conditional are named according to its selector. The parser and printer see to those.
// clang-format off
HLO_FIELDS(NoAttrs)
HLO_FIELDS(ParameterAttrs, Optional("parameter_replication", &A::replication))
HLO_FIELDS(ConstantAttrs)
HLO_FIELDS(IotaAttrs, Required("iota_dimension", &A::dimension))

HLO_FIELDS(AccuracyAttrs, Optional("result_accuracy", &A::accuracy).Late())
HLO_FIELDS(CompareAttrs, Required("direction", &A::direction), Optional("type", &A::ordering))
HLO_FIELDS(ReducePrecisionAttrs,
           Required("exponent_bits", &A::exponent_bits),
           Required("mantissa_bits", &A::mantissa_bits))

HLO_FIELDS(DimensionsAttrs,
           Always("dimensions", &A::dimensions).Only(kBroadcast),
           Required("dimensions", &A::dimensions).Only(kTranspose, kReverse))
HLO_FIELDS(DimensionAttrs, Required("dimensions", &A::dimension).Braced())
HLO_FIELDS(ReshapeAttrs, Optional("inferred_dimension", &A::inferred_dimension))
HLO_FIELDS(SliceAttrs, Required("slice", &A::slice))
HLO_FIELDS(DynamicSliceAttrs, Required("dynamic_slice_sizes", &A::sizes))
HLO_FIELDS(PadAttrs, Required("padding", &A::padding))
HLO_FIELDS(GatherAttrs,
           Required("offset_dims", &A::offset_dims),
           Required("collapsed_slice_dims", &A::collapsed_slice_dims),
           Required("start_index_map", &A::start_index_map),
           Optional("operand_batching_dims", &A::operand_batching_dims),
           Optional("start_indices_batching_dims", &A::start_indices_batching_dims),
           Required("index_vector_dim", &A::index_vector_dim),
           Required("slice_sizes", &A::slice_sizes),
           Optional("indices_are_sorted", &A::indices_are_sorted))
HLO_FIELDS(ScatterAttrs,
           Required("update_window_dims", &A::update_window_dims),
           Required("inserted_window_dims", &A::inserted_window_dims),
           Required("scatter_dims_to_operand_dims", &A::scatter_dims_to_operand_dims),
           Optional("input_batching_dims", &A::input_batching_dims),
           Optional("scatter_indices_batching_dims", &A::scatter_indices_batching_dims),
           Required("index_vector_dim", &A::index_vector_dim),
           Optional("indices_are_sorted", &A::indices_are_sorted),
           Optional("unique_indices", &A::unique_indices),
           Callee("to_apply"))

HLO_FIELDS(TupleIndexAttrs, Required("index", &A::index))
HLO_FIELDS(DomainAttrs, Required("domain", &A::domain))

HLO_FIELDS(ReduceAttrs, Required("dimensions", &A::dimensions), Callee("to_apply"))
HLO_FIELDS(ReduceWindowAttrs, Optional("window", &A::window), Callee("to_apply"))
HLO_FIELDS(SelectAndScatterAttrs,
           Optional("window", &A::window),
           Callee("select", A::kSelect),
           Callee("scatter", A::kScatter))
HLO_FIELDS(MapAttrs, Callee("to_apply"))
HLO_FIELDS(ScanAttrs,
           Required("dimensions", &A::dimension).Braced(),
           Required("num_carries", &A::num_carries),
           Optional("is_reverse", &A::is_reverse),
           Always("is_associative", &A::is_associative),
           Callee("to_apply"))
HLO_FIELDS(SortAttrs,
           Required("dimensions", &A::dimension).Braced(),
           Optional("is_stable", &A::is_stable),
           Callee("to_apply"))
HLO_FIELDS(TopKAttrs,
           Required("k", &A::k),
           Always("largest", &A::largest),
           Optional("is_stable", &A::is_stable))

HLO_FIELDS(DotAttrs,
           Optional("lhs_batch_dims", &A::lhs_batch_dims),
           Always("lhs_contracting_dims", &A::lhs_contracting_dims),
           Optional("rhs_batch_dims", &A::rhs_batch_dims),
           Always("rhs_contracting_dims", &A::rhs_contracting_dims),
           Optional("lhs_ragged_dims", &A::lhs_ragged_dims).Only(kRaggedDot),
           Optional("rhs_group_dims", &A::rhs_group_dims).Only(kRaggedDot),
           Optional("operand_precision", &A::operand_precision),
           Optional("algorithm", &A::algorithm).Only(kDot, kScaledDot))
HLO_FIELDS(ConvolutionAttrs,
           Optional("window", &A::window),
           Required("dim_labels", &A::dimensions),
           Optional("feature_group_count", &A::feature_group_count),
           Optional("batch_group_count", &A::batch_group_count),
           Optional("convolution_kind", &A::kind),
           Optional("operand_precision", &A::operand_precision),
           Optional("algorithm", &A::algorithm),
           Optional("sparsity_config", &A::sparsity))
HLO_FIELDS(FftAttrs, Required("fft_type", &A::type), Required("fft_length", &A::lengths))
HLO_FIELDS(CholeskyAttrs, Optional("lower", &A::lower))
HLO_FIELDS(TriangularSolveAttrs,
           Optional("left_side", &A::left_side),
           Optional("lower", &A::lower),
           Optional("unit_diagonal", &A::unit_diagonal),
           Optional("transpose_a", &A::transpose_a))
HLO_FIELDS(BatchNormAttrs,
           Required("epsilon", &A::epsilon),
           Required("feature_index", &A::feature_index))

HLO_FIELDS(RngAttrs, Required("distribution", &A::distribution))
HLO_FIELDS(RngBitGeneratorAttrs, Required("algorithm", &A::algorithm))
HLO_FIELDS(RngStateAttrs, Required("delta", &A::delta))

HLO_FIELDS(CallAttrs, Callee("to_apply"), Optional("is_composite", &A::is_composite))
HLO_FIELDS(WhileAttrs, Callee("condition", A::kCondition), Callee("body", A::kBody))
HLO_FIELDS(ConditionalAttrs)
HLO_FIELDS(FusionAttrs,
           Required("kind", &A::kind),
           Optional("output_to_operand_aliasing", &A::aliasing),
           Callee("calls"))
HLO_FIELDS(CustomCallAttrs,
           Optional("window", &A::window),
           Optional("dim_labels", &A::dimensions),
           Optional("feature_group_count", &A::feature_group_count),
           Optional("batch_group_count", &A::batch_group_count),
           Optional("operand_precision", &A::operand_precision),
           Optional("padding_type", &A::padding_type),
           Required("custom_call_target", &A::target),
           Optional("operand_layout_constraints", &A::operand_layout_constraints),
           Optional("custom_call_has_side_effect", &A::has_side_effect),
           Optional("literal", &A::literal),
           Optional("output_to_operand_aliasing", &A::aliasing),
           Optional("schedule", &A::schedule),
           Optional("api_version", &A::api_version),
           Callee("called_computations", CalleeField::kAllCallees))

HLO_FIELDS(AsyncStartAttrs,
           Optional("async_execution_thread", &A::execution_thread),
           Optional("output_to_operand_aliasing", &A::aliasing),
           Callee("calls"))
HLO_FIELDS(CopyStartAttrs,
           Optional("cross_program_prefetch_index", &A::cross_program_prefetch_index))

HLO_FIELDS(InfeedAttrs, Optional("infeed_config", &A::config))
HLO_FIELDS(OutfeedAttrs, Always("outfeed_shape", &A::shape), Optional("outfeed_config", &A::config))
HLO_FIELDS(TransferAttrs,
           Optional("channel_id", &A::channel_id),
           Optional("is_host_transfer", &A::is_host_transfer))
HLO_FIELDS(HostComputeAttrs,
           Required("channel_name", &A::channel_name),
           Required("cost_estimate_ns", &A::cost_estimate_ns))

HLO_FIELDS(CollectiveAttrs,
           Optional("channel_id", &A::channel_id),
           Always("replica_groups", &A::replica_groups),
           Optional("constrain_layout", &A::constrain_layout)
               .Only(kAllGather, kAllGatherStart, kAllReduce, kAllReduceStart, kReduceScatter,
                     kAllToAll),
           Required("dimensions", &A::dimension).Braced().Only(kAllGather, kAllGatherStart),
           Optional("use_global_device_ids", &A::use_global_device_ids)
               .Only(kAllGather, kAllGatherStart, kAllReduce, kAllReduceStart, kReduceScatter),
           Required("dimensions", &A::dimension).Braced().Only(kReduceScatter),
           Optional("dimensions", &A::dimension).Braced().Only(kAllToAll),
           Optional("has_dynamic_root", &A::has_dynamic_root).Only(kCollectiveBroadcast),
           CalleeField{"to_apply", 0, {{kAllReduce, kAllReduceStart, kReduceScatter}, 3}})
HLO_FIELDS(CollectivePermuteAttrs,
           Optional("channel_id", &A::channel_id),
           Required("source_target_pairs", &A::source_target_pairs),
           Optional("slice_sizes", &A::slice_sizes))
// clang-format on

#undef HLO_FIELDS

}  // namespace fields

// Calls visit(field) for each Field and CalleeField that the opcode has, in printing order.
template <typename Attrs>
constexpr void ForEachField(Opcode opcode, auto visit) {
  static constexpr auto kFields = fields::Of(std::type_identity<Attrs>());
  std::apply(
      [&](const auto&... field) { ((field.filter.Accepts(opcode) ? visit(field) : void()), ...); },
      kFields);
}

// Calls visit.operator()<Attrs>() with the opcode's type of attributes.
constexpr decltype(auto) WithAttrsType(Opcode opcode, auto visit) {
  switch (opcode) {
#define HLO_OPCODE(name, spelling, operands, attrs, ...) \
  case Opcode::k##name:                                  \
    return visit.template operator()<attrs>();
#include "hlo/ir/opcodes.def"
  }
  std::unreachable();
}

// The spellings of each enumeration's values, in their order.
template <typename Enum>
struct EnumSpellings;

#define HLO_SPELLINGS(Enum, ignores_case, ...)                   \
  template <>                                                    \
  struct EnumSpellings<Enum> {                                   \
    static constexpr bool kIgnoresCase = ignores_case;           \
    static constexpr std::string_view kValues[] = {__VA_ARGS__}; \
  };

HLO_SPELLINGS(Direction, false, "EQ", "NE", "LT", "LE", "GT", "GE")
HLO_SPELLINGS(Ordering, false, "", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED")
HLO_SPELLINGS(ResultAccuracy::Mode, true, "default", "highest", "")
HLO_SPELLINGS(Precision, true, "default", "high", "highest")
HLO_SPELLINGS(DotAlgorithm, true, "unset", "dot_any_f8_any_f8_f32",
              "dot_any_f8_any_f8_f32_fast_accum", "dot_f16_f16_f16", "dot_f16_f16_f32",
              "dot_bf16_bf16_bf16", "dot_bf16_bf16_f32", "dot_bf16_bf16_f32_x3",
              "dot_bf16_bf16_f32_x6", "dot_bf16_bf16_f32_x9", "dot_tf32_tf32_f32",
              "dot_tf32_tf32_f32_x3", "dot_f32_f32_f32", "dot_f64_f64_f64")
HLO_SPELLINGS(ConvolutionKind, false, "unset", "fprop", "wgrad", "dgrad")
HLO_SPELLINGS(FftType, false, "FFT", "IFFT", "RFFT", "IRFFT")
HLO_SPELLINGS(Transposition, false, "TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT")
HLO_SPELLINGS(Distribution, true, "rng_uniform", "rng_normal")
HLO_SPELLINGS(RngAlgorithm, true, "rng_default", "rng_three_fry", "rng_philox")
HLO_SPELLINGS(FusionKind, false, "kLoop", "kInput", "kOutput", "kCustom")
HLO_SPELLINGS(PaddingType, false, "PADDING_INVALID", "PADDING_VALID", "PADDING_SAME")
HLO_SPELLINGS(CustomCallSchedule, true, "SCHEDULE_NONE", "SCHEDULE_LATEST", "SCHEDULE_EARLIEST")
HLO_SPELLINGS(ApiVersion, true, "API_VERSION_UNSPECIFIED", "API_VERSION_ORIGINAL",
              "API_VERSION_STATUS_RETURNING", "API_VERSION_STATUS_RETURNING_UNIFIED",
              "API_VERSION_TYPED_FFI")

#undef HLO_SPELLINGS

template <typename Enum>
concept SpelledEnum = requires { EnumSpellings<Enum>::kValues; };

template <SpelledEnum Enum>
constexpr std::string_view ToString(Enum value) {
  return EnumSpellings<Enum>::kValues[static_cast<int>(value)];
}

}  // namespace hlo
