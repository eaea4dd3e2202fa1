// The library calls of a plan on a GPU. Include it only if HLO_HAS_CUDA_HEADERS.
#pragma once

#include <cstddef>
#include <memory>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "hlo/gpu/launch_plan.h"
#include "lib/runtime/cuda/driver.h"
#include "lib/runtime/cuda/prepared_call.h"

namespace hlo::gpu {

// Calls with equal descriptors share an algorithm, and all share a workspace, so they must run on
// one stream.
class LibraryCalls {
 public:
  // Does nothing for a thunk that is no library call. The thunk must outlive this object.
  absl::Status Add(const Thunk& thunk, AlgorithmChoice choice);
  // Comes after the last Add, and before the first Launch.
  absl::Status ChooseAlgorithms(CUstream stream);
  // The thunk that a library could not run, if that is why one of those two failed.
  const Thunk* refused() const { return refused_; }

  // Takes a thunk that was added, or what InTrips makes of one.
  absl::Status Launch(const Thunk& thunk, CUstream stream,
                      absl::FunctionRef<CUdeviceptr(Slice)> address_of);

 private:
  struct Call {
    const Thunk* thunk = nullptr;  // The first that makes it.
    std::unique_ptr<PreparedCall> prepared;
    size_t algorithm = 0;

    const LibraryThunk& action() const { return std::get<LibraryThunk>(thunk->action); }
  };

  absl::Status TryAlgorithms(CUstream stream);

  std::vector<Call> calls_;
  absl::flat_hash_map<const Thunk*, size_t> positions_;
  Owned<CUdeviceptr, FreeMemory> workspace_;
  const Thunk* refused_ = nullptr;
};

}  // namespace hlo::gpu
