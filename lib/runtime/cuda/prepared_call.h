// A call of cuBLASLt, cuDNN or cuFFT whose algorithm has been chosen.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "hlo/gpu/library_call.h"
#include "hlo/support/error.h"

struct CUstream_st;

namespace hlo::gpu {

struct CallContext {
  CUstream_st* stream = nullptr;
  std::vector<void*> operands;
  void* result = nullptr;
};

class PreparedCall {
 public:
  virtual ~PreparedCall() = default;
  // Allocates nothing and waits for nothing, so a graph can capture it. The addresses may differ
  // from those that it was prepared with, as they do from trip to trip of a loop.
  virtual absl::Status Launch(const CallContext& context, void* workspace) = 0;

  size_t workspace_bytes = 0;
};

// The primary context must be current.
absl::StatusOr<std::unique_ptr<PreparedCall>> Prepare(const MatmulCall& call,
                                                      const CallContext& context);
absl::StatusOr<std::unique_ptr<PreparedCall>> Prepare(const ConvolutionCall& call,
                                                      const CallContext& context);
absl::StatusOr<std::unique_ptr<PreparedCall>> Prepare(const FftCall& call,
                                                      const CallContext& context);

inline Error BuiltWithout(std::string_view header) {
  return Error("this program was built without {}; rebuild it with that, or use --no-libraries",
               header);
}

}  // namespace hlo::gpu
