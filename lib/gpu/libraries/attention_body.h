// The HLO inside the fusion of an attention call.
//
// Each parameter has four dimensions, in the order of its memory, and is read through a slice and a
// transpose. Each result is a transpose, or for the three gradients a concatenation of transposes.
// Between them stands what AttentionOf builds.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hlo/gpu/library_call.h"
#include "hlo/ir/builder.h"

namespace hlo::gpu {

// cuDNN wants each row of a tensor at a multiple of 16 bytes.
inline constexpr int64_t kAlignedElements = 8;

// Computes the results of the call from its operands, all with the dimensions that the call lists.
// The tensors of `call` matter only in whether they are there. The backward call is given o and
// stats only to save work, so they are not among `operands`.
std::vector<Instruction*> AttentionOf(Builder& builder, const AttentionCall& call,
                                      Operands operands);

// Why cuDNN cannot make the call, if it cannot. This looks at the sizes of q, k, v and the bias.
std::optional<std::string_view> CheckAttention(const AttentionCall& call);

}  // namespace hlo::gpu
