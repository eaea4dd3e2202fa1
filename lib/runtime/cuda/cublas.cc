// Matrix products through cuBLASLt.
#include <bit>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "hlo/ir/literal.h"
#include "lib/runtime/cuda/prepared_call.h"
#include "lib/runtime/cuda/shared_library.h"

#if HLO_HAS_CUDA_HEADERS && __has_include(<cublasLt.h>)
#include <cublasLt.h>

namespace hlo::gpu {
namespace {

constexpr uint64_t kMaxWorkspaceBytes = 32 << 20;  // What NVIDIA recommends for Hopper and later.
constexpr int kMaxTimedAlgorithms = 10;
// The heuristics look at how an address is aligned, before any is known.
void* const kAlignedAddress = std::bit_cast<void*>(uintptr_t{kBufferAlignment});

SharedLibrary& Cublas() {
  static auto* library = new SharedLibrary(
      Format("libcublasLt.so.{}", CUBLAS_VER_MAJOR), [](SharedLibrary& self, int status) {
        auto* explain = reinterpret_cast<decltype(&cublasLtGetStatusString)>(
            self.Find("cublasLtGetStatusString"));
        return explain ? explain(static_cast<cublasStatus_t>(status)) : nullptr;
      });
  return *library;
}

absl::Status DestroyOperation(cublasLtMatmulDesc_t operation) {
  return HLO_CALL(Cublas(), cublasLtMatmulDescDestroy, operation);
}
absl::Status DestroyLayout(cublasLtMatrixLayout_t layout) {
  return HLO_CALL(Cublas(), cublasLtMatrixLayoutDestroy, layout);
}
absl::Status DestroyPreference(cublasLtMatmulPreference_t preference) {
  return HLO_CALL(Cublas(), cublasLtMatmulPreferenceDestroy, preference);
}
using MatrixLayout = Owned<cublasLtMatrixLayout_t, DestroyLayout>;

cudaDataType DataTypeOf(ElementType type) {
  switch (type) {
    case ElementType::kS8:
      return CUDA_R_8I;
    case ElementType::kS32:
      return CUDA_R_32I;
    case ElementType::kF8E4M3FN:
      return CUDA_R_8F_E4M3;
    case ElementType::kF8E5M2:
      return CUDA_R_8F_E5M2;
    case ElementType::kF16:
      return CUDA_R_16F;
    case ElementType::kBF16:
      return CUDA_R_16BF;
    case ElementType::kF32:
      return CUDA_R_32F;
    case ElementType::kF64:
      return CUDA_R_64F;
    case ElementType::kC64:
      return CUDA_C_32F;
    case ElementType::kC128:
      return CUDA_C_64F;
    default:
      std::unreachable();
  }
}

cublasComputeType_t ComputeTypeOf(const MatmulCall& call) {
  if (IsInteger(call.a.type)) return CUBLAS_COMPUTE_32I;
  if (PartType(call.a.type) == ElementType::kF64) return CUBLAS_COMPUTE_64F;
  return call.allow_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

absl::Status Describe(const Matrix& matrix, int32_t batch_count, MatrixLayout& layout) {
  HLO_CALL_OR_RETURN(Cublas(), cublasLtMatrixLayoutCreate, layout.out(), DataTypeOf(matrix.type),
                     matrix.rows, matrix.columns, matrix.leading_dimension);
  if (batch_count == 1) return absl::OkStatus();
  HLO_CALL_OR_RETURN(Cublas(), cublasLtMatrixLayoutSetAttribute, layout.get(),
                     CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch_count, sizeof(batch_count));
  return HLO_CALL(Cublas(), cublasLtMatrixLayoutSetAttribute, layout.get(),
                  CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &matrix.batch_stride,
                  sizeof(matrix.batch_stride));
}

class Matmul final : public PreparedCall {
 public:
  explicit Matmul(const MatmulCall& call)
      : has_c_(call.has_c),
        has_bias_(call.has_bias),
        has_aux_(call.has_aux),
        alpha_(Literal::Float(AccumulatorOf(call.a.type), call.alpha)),
        beta_(Literal::Float(AccumulatorOf(call.a.type), call.has_c ? 1 : 0)) {}

  absl::Status DescribeOperation(const MatmulCall& call) {
    HLO_CALL_OR_RETURN(Cublas(), cublasLtMatmulDescCreate, operation_.out(), ComputeTypeOf(call),
                       DataTypeOf(AccumulatorOf(call.a.type)));
    constexpr cublasLtEpilogue_t kEpilogues[4][2] = {
        {CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS},
        {CUBLASLT_EPILOGUE_RELU, CUBLASLT_EPILOGUE_RELU_BIAS},
        {CUBLASLT_EPILOGUE_GELU, CUBLASLT_EPILOGUE_GELU_BIAS},
        {CUBLASLT_EPILOGUE_GELU_AUX, CUBLASLT_EPILOGUE_GELU_AUX_BIAS}};
    HLO_RETURN_IF_ERROR(
        Set<int32_t>(CUBLASLT_MATMUL_DESC_TRANSA, call.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N));
    HLO_RETURN_IF_ERROR(
        Set<int32_t>(CUBLASLT_MATMUL_DESC_TRANSB, call.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N));
    HLO_RETURN_IF_ERROR(Set<uint32_t>(
        CUBLASLT_MATMUL_DESC_EPILOGUE,
        kEpilogues[std::to_underlying(call.activation) + int{call.has_aux}][call.has_bias]));
    if (call.has_aux) {
      HLO_RETURN_IF_ERROR(Set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, call.d.leading_dimension));
      HLO_RETURN_IF_ERROR(Set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, call.d.batch_stride));
    }
    HLO_RETURN_IF_ERROR(PointEpilogueAt(kAlignedAddress, kAlignedAddress));
    HLO_RETURN_IF_ERROR(Describe(call.a, call.batch_count, a_));
    HLO_RETURN_IF_ERROR(Describe(call.b, call.batch_count, b_));
    return Describe(call.d, call.batch_count, d_);
  }

  absl::Status FindAlgorithms(AlgorithmChoice choice) {
    if (!handle_) HLO_CALL_OR_RETURN(Cublas(), cublasLtCreate, &handle_);
    Owned<cublasLtMatmulPreference_t, DestroyPreference> preference;
    HLO_CALL_OR_RETURN(Cublas(), cublasLtMatmulPreferenceCreate, preference.out());
    HLO_CALL_OR_RETURN(Cublas(), cublasLtMatmulPreferenceSetAttribute, preference.get(),
                       CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &kMaxWorkspaceBytes,
                       sizeof(kMaxWorkspaceBytes));
    // The other ways to split a sum round its parts to the type of the result.
    const uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    HLO_CALL_OR_RETURN(Cublas(), cublasLtMatmulPreferenceSetAttribute, preference.get(),
                       CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &schemes, sizeof(schemes));
    algorithms_.resize(choice == AlgorithmChoice::kFastest ? kMaxTimedAlgorithms : 1);
    int found = 0;
    HLO_CALL_OR_RETURN(Cublas(), cublasLtMatmulAlgoGetHeuristic, handle_, operation_.get(),
                       a_.get(), b_.get(), d_.get(), d_.get(), preference.get(),
                       static_cast<int>(algorithms_.size()), algorithms_.data(), &found);
    if (found == 0) return Error("cuBLASLt has no algorithm for it");
    algorithms_.resize(found);
    for (const auto& algorithm : algorithms_) workspace_bytes.push_back(algorithm.workspaceSize);
    return absl::OkStatus();
  }

  absl::Status Launch(size_t algorithm, const CallArguments& arguments) override {
    const std::vector<void*>& operands = arguments.operands;
    void* d = arguments.results[0];
    HLO_RETURN_IF_ERROR(PointEpilogueAt(operands.back(), arguments.results.back()));
    return HLO_CALL(Cublas(), cublasLtMatmul, handle_, operation_.get(), alpha_.bytes().data(),
                    operands[0], a_.get(), operands[1], b_.get(), beta_.bytes().data(),
                    has_c_ ? operands[2] : d, d_.get(), d, d_.get(), &algorithms_[algorithm].algo,
                    arguments.workspace, workspace_bytes[algorithm], arguments.stream);
  }

 private:
  absl::Status PointEpilogueAt(void* bias, void* aux) {
    if (has_aux_) HLO_RETURN_IF_ERROR(Set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, aux));
    return has_bias_ ? Set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias) : absl::OkStatus();
  }

  template <typename T>
  absl::Status Set(cublasLtMatmulDescAttributes_t attribute, T value) {
    return HLO_CALL(Cublas(), cublasLtMatmulDescSetAttribute, operation_.get(), attribute,
                    static_cast<const void*>(&value), sizeof(value));
  }

  static inline cublasLtHandle_t handle_ = nullptr;  // One serves the process.

  bool has_c_;
  bool has_bias_;
  bool has_aux_;
  Literal alpha_;
  Literal beta_;
  Owned<cublasLtMatmulDesc_t, DestroyOperation> operation_;
  MatrixLayout a_;
  MatrixLayout b_;
  MatrixLayout d_;
  std::vector<cublasLtMatmulHeuristicResult_t> algorithms_;
};

}  // namespace

Prepared Prepare(const MatmulCall& call, AlgorithmChoice choice) {
  auto matmul = std::make_unique<Matmul>(call);
  HLO_RETURN_IF_ERROR(matmul->DescribeOperation(call));
  HLO_RETURN_IF_ERROR(matmul->FindAlgorithms(choice));
  return matmul;
}

}  // namespace hlo::gpu

#else

namespace hlo::gpu {

Prepared Prepare(const MatmulCall&, AlgorithmChoice) { return BuiltWithout("cuBLASLt's headers"); }

}  // namespace hlo::gpu

#endif
