// The approximation of GELU that cuBLASLt has: x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2.
#pragma once

#include <optional>

#include "hlo/ir/builder.h"

namespace hlo::gpu {

struct Gelu {
  Instruction* argument = nullptr;
  Instruction* result = nullptr;
  // Whether anything else reads the argument or a step on the way, as a gradient does.
  bool is_shared = false;
};

std::optional<Gelu> GeluThatGives(Instruction* result);
std::optional<Gelu> GeluThatReads(Instruction* argument);

Instruction* BuildGelu(Builder& builder, Instruction* argument);

}  // namespace hlo::gpu
