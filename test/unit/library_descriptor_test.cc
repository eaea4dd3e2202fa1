// NVIDIA's own libraries check descriptors before they need a GPU, so they can judge ours anywhere.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "lib/runtime/cuda/prepared_call.h"

namespace hlo::gpu {
namespace {

using ::testing::AnyOf;
using ::testing::HasSubstr;

template <typename Call>
std::string Verdict(const Call& call) {
  const auto prepared = Prepare(call, AlgorithmChoice::kFastest);
  return prepared.ok() ? "ready" : MessageOf(prepared.status());
}

bool IsUnavailable(const std::string& verdict) {
  return verdict.contains("cannot load") || verdict.contains("built without");
}

TEST(LibraryDescriptors, CublasLtAcceptsAMatmul) {
  const Matrix matrix{ElementType::kBF16, 64, 64, 64, 4096};
  const std::string verdict = Verdict(MatmulCall{.a = matrix,
                                                 .b = matrix,
                                                 .d = matrix,
                                                 .batch_count = 3,
                                                 .transpose_a = true,
                                                 .has_bias = true,
                                                 .activation = MatmulCall::Activation::kRelu});
  if (IsUnavailable(verdict)) GTEST_SKIP() << verdict;
  EXPECT_THAT(verdict, AnyOf("ready", HasSubstr("cublasLtCreate")));
}

// The arrays and the window are those of test/gpu/descriptors.hlo.
TEST(LibraryDescriptors, CudnnAcceptsEachModeAndRefusesOtherPadding) {
  using enum ConvolutionCall::Mode;
  for (const ConvolutionCall::Mode mode : {kForward, kBackwardData, kBackwardFilter}) {
    ConvolutionCall call{.mode = mode,
                         .type = ElementType::kBF16,
                         .x = {{4, 8, 17, 17}, {2312, 1, 136, 8}},
                         .w = {{32, 8, 3, 3}, {72, 1, 24, 8}},
                         .y = {{4, 32, 9, 9}, {2592, 1, 288, 32}},
                         .padding = {1, 1},
                         .strides = {2, 2},
                         .dilations = {1, 1}};
    const std::string verdict = Verdict(call);
    if (IsUnavailable(verdict)) GTEST_SKIP() << verdict;
    EXPECT_THAT(verdict, AnyOf("ready", HasSubstr("cudnnCreate")));
    call.padding = {3, 1};
    EXPECT_THAT(Verdict(call), HasSubstr("CUDNN_STATUS_BAD_PARAM"));
  }
}

}  // namespace
}  // namespace hlo::gpu
