// What cuDNN's attention computes.
#pragma once

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "hlo/gpu/library_call.h"

namespace hlo::gpu {

absl::Status Model(const AttentionCall& call, std::span<const std::span<const std::byte>> operands,
                   std::span<const std::span<std::byte>> results);

}  // namespace hlo::gpu
