// A call of cuBLASLt, cuDNN or cuFFT with the algorithms that could run it.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "hlo/gpu/buffer_assignment.h"
#include "hlo/gpu/library_call.h"
#include "hlo/runtime/cuda.h"
#include "hlo/support/error.h"
#include "llvm/Support/MathExtras.h"

struct CUstream_st;

namespace hlo::gpu {

inline size_t Padded(size_t bytes) { return llvm::alignTo(bytes, kBufferAlignment); }

// Each pointer is a multiple of kBufferAlignment.
struct CallArguments {
  CUstream_st* stream = nullptr;
  std::vector<void*> operands;
  std::vector<void*> results;
  void* workspace = nullptr;
};

class PreparedCall {
 public:
  virtual ~PreparedCall() = default;
  // Allocates nothing and waits for nothing, so a graph can capture it.
  virtual absl::Status Launch(size_t algorithm, const CallArguments& arguments) = 0;

  // Of each algorithm, in the order in which the library ranks them. There is at least one.
  std::vector<size_t> workspace_bytes;
};

using Prepared = absl::StatusOr<std::unique_ptr<PreparedCall>>;

// The primary context must be current.
Prepared Prepare(const MatmulCall& call, AlgorithmChoice choice);
Prepared Prepare(const ConvolutionCall& call, AlgorithmChoice choice);
Prepared Prepare(const AttentionCall& call, AlgorithmChoice choice);
Prepared Prepare(const FftCall& call, AlgorithmChoice choice);

inline Error BuiltWithout(std::string_view header) {
  return Error("this program was built without {}", header);
}

}  // namespace hlo::gpu
