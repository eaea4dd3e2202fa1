#include "lib/runtime/simulator/library_model.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "hlo/eval/array_ops.h"
#include "hlo/eval/physical.h"
#include "hlo/support/error.h"
#include "lib/runtime/simulator/attention_model.h"

namespace hlo::gpu {
namespace {

using Inputs = std::span<const std::span<const std::byte>>;
using Outputs = std::span<const std::span<std::byte>>;

// The shape that has these sizes and strides, which must leave no gaps in `bytes` bytes.
absl::StatusOr<Shape> ShapeOf(ElementType type, const Tensor& tensor, size_t bytes) {
  std::vector<int64_t> order = Iota(std::ssize(tensor.sizes)).ToVector();
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return tensor.strides[i]; });
  int64_t stride = 1;
  bool is_dense = true;
  for (const int64_t i : order) {
    is_dense &= tensor.sizes[i] == 1 || tensor.strides[i] == stride;
    stride *= tensor.sizes[i];
  }
  if (!is_dense || std::cmp_not_equal(stride * ByteWidth(type), bytes)) {
    return Error("{} with sizes [{}] and strides [{}] does not cover its {}", type,
                 Join(tensor.sizes), Join(tensor.strides), Count(bytes, "byte"));
  }
  return Shape::Array(type, tensor.sizes, Layout{order});
}

absl::StatusOr<Literal> Load(ElementType type, const Tensor& tensor,
                             std::span<const std::byte> bytes) {
  HLO_ASSIGN_OR_RETURN(const Shape shape, ShapeOf(type, tensor, bytes.size()));
  return LoadPhysical(shape, bytes);
}

absl::Status Store(const Literal& value, ElementType type, const Tensor& tensor,
                   std::span<std::byte> bytes) {
  HLO_ASSIGN_OR_RETURN(const Shape shape, ShapeOf(type, tensor, bytes.size()));
  if (value.shape().dimensions() != shape.dimensions()) {
    return Error("the operands give {}, but the result is described as {}", value.shape(), shape);
  }
  StorePhysical(eval::Convert(value, type), shape, bytes);
  return absl::OkStatus();
}

Literal Apply(Opcode opcode, const Literal& lhs, const Literal& rhs) {
  const ElementType type = lhs.shape().element_type();
  return eval::Elementwise(opcode, type, std::array{lhs, eval::Convert(rhs, type)});
}

Literal Scaled(const Literal& value, double factor) {
  if (factor == 1) return value;
  return Apply(Opcode::kMultiply, value, Literal::Float(value.shape().element_type(), factor));
}

Literal Gelu(const Literal& argument) {
  Literal result = eval::Convert(argument, ElementType::kF64);
  for (double& x : result.mutable_data<double>()) {
    x *= (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
  }
  return result;
}

absl::Status Model(const MatmulCall& call, Inputs operands, Outputs results) {
  for (const Matrix& matrix : {call.a, call.b, call.d}) {
    if (matrix.leading_dimension < matrix.rows) return Error("a matrix's columns overlap");
  }
  // As [batch, rows, columns].
  const auto tensor_of = [&](const Matrix& matrix) {
    return Tensor{{call.batch_count, matrix.rows, matrix.columns},
                  {matrix.batch_stride, 1, matrix.leading_dimension}};
  };
  HLO_ASSIGN_OR_RETURN(const Literal a, Load(call.a.type, tensor_of(call.a), operands[0]));
  HLO_ASSIGN_OR_RETURN(const Literal b, Load(call.b.type, tensor_of(call.b), operands[1]));
  const DotAttrs attrs{.lhs_batch_dims = {0},
                       .lhs_contracting_dims = {call.transpose_a ? 1 : 2},
                       .rhs_batch_dims = {0},
                       .rhs_contracting_dims = {call.transpose_b ? 2 : 1}};
  if (a.shape().dimension(attrs.lhs_contracting_dims[0]) !=
          b.shape().dimension(attrs.rhs_contracting_dims[0]) ||
      (call.transpose_a ? call.a.columns : call.a.rows) != call.d.rows ||
      (call.transpose_b ? call.b.rows : call.b.columns) != call.d.columns) {
    return Error("the sizes of the matrices disagree");
  }
  Literal d = Scaled(eval::Dot(a, b, attrs, AccumulatorOf(call.a.type)), call.alpha);
  if (call.has_c) {
    HLO_ASSIGN_OR_RETURN(const Literal c, Load(call.d.type, tensor_of(call.d), operands[2]));
    d = Apply(Opcode::kAdd, d, c);
  }
  if (call.has_bias) {
    HLO_ASSIGN_OR_RETURN(const Literal bias,
                         Load(call.d.type, {{call.d.rows}, {1}}, operands.back()));
    d = Apply(Opcode::kAdd, d, eval::Broadcast(bias, d.shape().dimensions(), IntList{1}));
  }
  if (call.activation == MatmulCall::Activation::kRelu)
    d = Apply(Opcode::kMaximum, d, Literal::Float(ElementType::kF32, 0));
  if (call.has_aux) HLO_RETURN_IF_ERROR(Store(d, call.d.type, tensor_of(call.d), results[1]));
  if (call.activation == MatmulCall::Activation::kGelu) d = Gelu(d);
  return Store(d, call.d.type, tensor_of(call.d), results[0]);
}

// Positions in the spatial dimensions of x, w and y that meet in one product.
struct Tap {
  int64_t x = 0;
  int64_t w = 0;
  int64_t y = 0;
};

absl::StatusOr<std::vector<Tap>> TapsOf(const ConvolutionCall& call) {
  std::vector<Tap> taps(1);
  for (size_t i = 0; i < call.padding.size(); ++i) {
    const Tap size{call.x.sizes[i + 2], call.w.sizes[i + 2], call.y.sizes[i + 2]};
    const int64_t slack = size.x + 2 * call.padding[i] - (size.w - 1) * call.dilations[i] - 1;
    if (slack < 0 || slack / call.strides[i] + 1 != size.y) {
      return Error("the sizes of x, w and y disagree");
    }
    for (const Tap& outer : std::exchange(taps, {})) {
      for (int64_t y = 0; y < size.y; ++y) {
        for (int64_t w = 0; w < size.w; ++w) {
          const int64_t x = y * call.strides[i] + w * call.dilations[i] - call.padding[i];
          if (x < 0 || x >= size.x) continue;
          taps.push_back({outer.x * size.x + x, outer.w * size.w + w, outer.y * size.y + y});
        }
      }
    }
  }
  return taps;
}

// This follows cuDNN's definition rather than HLO's, so that it checks the translation between
// them.
absl::Status Model(const ConvolutionCall& call, Inputs operands, Outputs results) {
  using enum ConvolutionCall::Mode;
  const std::array<const Tensor*, 3> tensors = {&call.x, &call.w, &call.y};
  const int output = call.mode == kForward ? 2 : call.mode == kBackwardData ? 0 : 1;
  std::array<Literal, 3> values;
  std::array<double*, 3> data{};
  std::array<int64_t, 3> plane{};
  for (int i = 0; i < 3; ++i) {
    const Shape shape = Shape::Array(ElementType::kF64, tensors[i]->sizes);
    values[i] = Literal::Zeros(shape);
    if (i != output) {
      const bool is_first = i == (call.mode == kBackwardData ? 2 : 0);
      HLO_ASSIGN_OR_RETURN(values[i], Load(call.type, *tensors[i], operands[is_first ? 0 : 1]));
      values[i] = eval::Convert(values[i], ElementType::kF64);
    }
    data[i] = values[i].mutable_data<double>().data();
    plane[i] = shape.element_count() / (shape.dimension(0) * shape.dimension(1));
  }
  const int64_t features = call.w.sizes[0];
  const int64_t channels = call.w.sizes[1];
  if (call.x.sizes[0] != call.y.sizes[0] || call.x.sizes[1] != channels * call.groups ||
      call.y.sizes[1] != features) {
    return Error("the batches or channels of x, w and y disagree");
  }
  HLO_ASSIGN_OR_RETURN(const std::vector<Tap> taps, TapsOf(call));
  for (int64_t nk = 0; nk < call.x.sizes[0] * features; ++nk) {
    const int64_t k = nk % features;
    const int64_t group = nk / features * call.groups + k / (features / call.groups);
    for (int64_t c = 0; c < channels; ++c) {
      double* x = data[0] + (group * channels + c) * plane[0];
      double* w = data[1] + (k * channels + c) * plane[1];
      double* y = data[2] + nk * plane[2];
      for (const Tap& tap : taps) {
        if (call.mode == kForward) y[tap.y] += x[tap.x] * w[tap.w];
        if (call.mode == kBackwardData) x[tap.x] += y[tap.y] * w[tap.w];
        if (call.mode == kBackwardFilter) w[tap.w] += x[tap.x] * y[tap.y];
      }
    }
  }
  return Store(values[output], call.type, *tensors[output], results[0]);
}

absl::Status Model(const FftCall& call, Inputs operands, Outputs results) {
  const ElementType complex = call.is_double ? ElementType::kC128 : ElementType::kC64;
  const bool is_real = call.type == FftType::kRfft || call.type == FftType::kIrfft;
  const auto tensor_of = [&](bool is_halved) {
    std::vector<int64_t> sizes = {call.batch_count};
    sizes.append_range(call.lengths);
    if (is_halved) sizes.back() = sizes.back() / 2 + 1;
    return DenseTensor(std::move(sizes));
  };
  const ElementType signal_type = is_real ? PartType(complex) : complex;
  const Tensor signal = tensor_of(false);
  const Tensor spectrum = tensor_of(is_real);
  const FftAttrs attrs{call.type, call.lengths};
  if (call.type == FftType::kFft || call.type == FftType::kRfft) {
    HLO_ASSIGN_OR_RETURN(const Literal input, Load(signal_type, signal, operands[0]));
    return Store(eval::Fft(input, attrs), complex, spectrum, results[0]);
  }
  HLO_ASSIGN_OR_RETURN(const Literal input, Load(complex, spectrum, operands[0]));
  return Store(Scaled(eval::Fft(input, attrs), static_cast<double>(signal.strides[0])), signal_type,
               signal, results[0]);
}

}  // namespace

absl::Status ModelLibraryCall(const LibraryDescriptor& descriptor, Inputs operands,
                              Outputs results) {
  return std::visit([&](const auto& call) { return Model(call, operands, results); }, descriptor);
}

}  // namespace hlo::gpu
