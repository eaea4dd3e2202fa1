// Calls of NVIDIA's libraries, described in each library's own terms.
//
// In a module, a library call is a custom fusion whose backend_config names the library. It holds
// plain HLO, so the module still verifies and interprets. The gpu-libraries pass makes them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "hlo/ir/instruction.h"

namespace hlo::gpu {

// A batch of column-major matrices. Strides count elements.
struct Matrix {
  ElementType type = ElementType::kF32;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t leading_dimension = 0;
  int64_t batch_stride = 0;

  bool operator==(const Matrix&) const = default;
};

// cuBLASLt: D = activation(alpha op(A) op(B) + C + bias). The operands are A and B, then C and the
// bias if there are any. C is laid out as D is, and the bias has one value for each row of D.
struct MatmulCall {
  enum class Activation : uint8_t {
    kNone,
    kRelu,
    kGelu,  // The approximation with tanh.
  };

  Matrix a;
  Matrix b;
  Matrix d;
  int64_t batch_count = 1;
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1;
  bool has_c = false;
  bool has_bias = false;
  Activation activation = Activation::kNone;
  bool has_aux = false;  // A second result, laid out as D is, with what GELU is applied to.
  bool allow_tf32 = false;

  bool is_f8() const { return IsFloat(a.type) && BitWidth(a.type) == 8; }
  bool operator==(const MatmulCall&) const = default;
};

// Strides and the offset count elements.
struct Tensor {
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  int64_t offset = 0;

  bool operator==(const Tensor&) const = default;
};

// In row-major order.
Tensor DenseTensor(std::vector<int64_t> sizes);

// cuDNN: the cross-correlation y = x * w, or one of its gradients. Dimensions are in cuDNN's order:
// batch or output feature, channel, then two or three of space.
struct ConvolutionCall {
  enum class Mode : uint8_t {
    kForward,         // y from the operands x and w.
    kBackwardData,    // x from y and w.
    kBackwardFilter,  // w from x and y.
  };

  Mode mode = Mode::kForward;
  ElementType type = ElementType::kF32;
  Tensor x;
  Tensor w;
  Tensor y;
  std::vector<int64_t> padding;  // The same at both ends.
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  int64_t groups = 1;
  bool allow_tf32 = false;

  bool operator==(const ConvolutionCall&) const = default;
};

// cuDNN: o = softmax(scale q k' + bias) v, in which masked scores have no weight, or its gradients.
//
// Dimensions are batch, head, position and depth. Neighbouring heads of q may share one of k and v.
// The bias has a column for each key, and may have one batch or one head for all. `stats` is a
// dense f32 array with the logarithm of the sum of each row's exponentials.
//
//              Operands                        Results
//   forward    q, k, v, [bias]                 o, stats
//   backward   q, k, v, [bias], o, stats, do   dq, dk, dv
//
// This is not yet what HLO computes where a value is not finite or a whole row is masked. So a
// kernel follows each call, and repairs those rows.
struct AttentionCall {
  enum class Mask : uint8_t {
    kNone,
    kCausal,  // Of the keys after the query's own position.
    kInBias,  // Of the scores whose bias is minus infinity.
  };

  // A row is repaired unless its stats are below this in magnitude, and not zero.
  static constexpr double kStatsLimit = 8192;

  struct Gradients {
    Tensor o;
    Tensor q;
    Tensor k;
    Tensor v;

    bool operator==(const Gradients&) const = default;
  };

  ElementType type = ElementType::kBF16;
  Tensor q;
  Tensor k;
  Tensor v;
  Tensor o;
  std::optional<Tensor> bias;
  Mask mask = Mask::kNone;
  double scale = 1;
  double masked_score = 0;             // What HLO puts in place of one. Only the repair needs it.
  std::optional<Gradients> gradients;  // If this is the backward call.

  bool operator==(const AttentionCall&) const = default;
};

// cuFFT: transforms of dense row-major arrays. An inverse does not divide by the number of points,
// and one with a real result overwrites its operand.
struct FftCall {
  FftType type = FftType::kFft;
  bool is_double = false;
  std::vector<int64_t> lengths;
  int64_t batch_count = 1;

  bool operator==(const FftCall&) const = default;
};

using LibraryDescriptor = std::variant<MatmulCall, ConvolutionCall, AttentionCall, FftCall>;

struct LibraryCall {
  LibraryDescriptor descriptor;
  std::vector<int64_t> operands;       // For each operand of the call, that of the fusion.
  std::vector<int64_t> results = {0};  // For each result of the call, the fusion's leaf.
};

// The type in which a library sums and scales products of `type`.
ElementType AccumulatorOf(ElementType type);

// The first version of the launch plan that has the call.
int PlanVersionOf(const LibraryDescriptor& descriptor);

// Whether the instruction says that it is a library call, which needs row-major operands.
bool IsMarkedAsLibraryCall(const Instruction& instruction);

// Whether the call destroys its first operand.
bool OverwritesOperand(const LibraryDescriptor& descriptor);
// Whether it does so while something else needs the value. The plan then gives it a copy.
bool NeedsCopyOfOperand(const Instruction& instruction, const LibraryCall& call);

// Nothing if the instruction is not a library call in the form that gpu-libraries gives. TF32 needs
// both `allow_tf32` and the op's own precision to allow it.
std::optional<LibraryCall> DescribeLibraryCall(const Instruction& instruction, bool allow_tf32);

}  // namespace hlo::gpu
