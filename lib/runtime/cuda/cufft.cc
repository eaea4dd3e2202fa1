// Fourier transforms through cuFFT.
#include <memory>
#include <utility>
#include <vector>

#include "lib/runtime/cuda/prepared_call.h"
#include "lib/runtime/cuda/shared_library.h"

#if HLO_HAS_CUDA_HEADERS && __has_include(<cufftXt.h>)
#include <cufftXt.h>

namespace hlo::gpu {
namespace {

SharedLibrary& Cufft() {
  static auto* library = new SharedLibrary(Format("libcufft.so.{}", CUFFT_VER_MAJOR), nullptr);
  return *library;
}

absl::Status DestroyPlan(cufftHandle plan) { return HLO_CALL(Cufft(), cufftDestroy, plan); }

class Transform final : public PreparedCall {
 public:
  explicit Transform(const FftCall& call)
      : direction_(call.type == FftType::kFft || call.type == FftType::kRfft ? CUFFT_FORWARD
                                                                             : CUFFT_INVERSE) {}

  absl::Status Plan(const FftCall& call) {
    const cudaDataType complex = call.is_double ? CUDA_C_64F : CUDA_C_32F;
    const cudaDataType real = call.is_double ? CUDA_R_64F : CUDA_R_32F;
    std::vector<long long> lengths(call.lengths.begin(), call.lengths.end());
    HLO_CALL_OR_RETURN(Cufft(), cufftCreate, plan_.out());
    HLO_CALL_OR_RETURN(Cufft(), cufftSetAutoAllocation, plan_.get(), 0);
    // Null embeddings mean dense arrays, and the strides and distances are then ignored.
    return HLO_CALL(Cufft(), cufftXtMakePlanMany, plan_.get(), static_cast<int>(lengths.size()),
                    lengths.data(), nullptr, 1, 0, call.type == FftType::kRfft ? real : complex,
                    nullptr, 1, 0, call.type == FftType::kIrfft ? real : complex, call.batch_count,
                    &workspace_bytes.emplace_back(), complex);
  }

  absl::Status Launch(size_t, const CallArguments& arguments) override {
    HLO_CALL_OR_RETURN(Cufft(), cufftSetStream, plan_.get(), arguments.stream);
    if (workspace_bytes[0] > 0) {
      HLO_CALL_OR_RETURN(Cufft(), cufftSetWorkArea, plan_.get(), arguments.workspace);
    }
    return HLO_CALL(Cufft(), cufftXtExec, plan_.get(), arguments.operands[0], arguments.results[0],
                    direction_);
  }

 private:
  int direction_;
  Owned<cufftHandle, DestroyPlan> plan_;
};

}  // namespace

Prepared Prepare(const FftCall& call, AlgorithmChoice) {
  auto transform = std::make_unique<Transform>(call);
  HLO_RETURN_IF_ERROR(transform->Plan(call));
  return transform;
}

}  // namespace hlo::gpu

#else

namespace hlo::gpu {

Prepared Prepare(const FftCall&, AlgorithmChoice) { return BuiltWithout("cuFFT's headers"); }

}  // namespace hlo::gpu

#endif
