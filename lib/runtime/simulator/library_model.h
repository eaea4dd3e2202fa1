// What NVIDIA's libraries compute, worked out from a call's descriptor and its bytes alone.
#pragma once

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "hlo/gpu/library_call.h"

namespace hlo::gpu {

// Fails if the library would refuse the descriptor, or if that does not cover exactly these bytes.
absl::Status ModelLibraryCall(const LibraryDescriptor& descriptor,
                              std::span<const std::span<const std::byte>> operands,
                              std::span<const std::span<std::byte>> results);

}  // namespace hlo::gpu
