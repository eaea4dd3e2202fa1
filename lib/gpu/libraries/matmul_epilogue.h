// The ops around a dot that cuBLASLt can do along with it.
#pragma once

#include <cstdint>
#include <vector>

#include "lib/gpu/libraries/libraries.h"

namespace hlo::gpu {

// A multiplication or a division by a constant.
struct Scaling {
  Opcode opcode = Opcode::kMultiply;
  double constant = 1;
};

// The one factor that the scalings amount to.
double AlphaOf(const std::vector<Scaling>& scalings);

// What the call does after the product, in this order.
struct Epilogue {
  Instruction* last = nullptr;  // The last instruction that this stands for.
  ElementType type = ElementType::kF32;
  std::vector<Scaling> scalings;
  Instruction* addend = nullptr;
  Instruction* bias = nullptr;
  MatmulCall::Activation activation = MatmulCall::Activation::kNone;
  Instruction* aux = nullptr;  // The argument of the activation, if something else reads it.

  int64_t op_count() const;
};

struct EpilogueRules {
  ElementType operand_type = ElementType::kF32;
  int64_t minor_size = 0;  // Of the result.
  bool allow_relu = false;
  bool allow_gelu = false;
};

// Skips the multiplications of an operand that only dots read, and adds them to `scalings`.
Instruction* SkipScalings(Instruction* operand, std::vector<Scaling>& scalings);

// Takes in the users of `epilogue.last` for as long as the library can do their work.
void Extend(Epilogue& epilogue, const EpilogueRules& rules);

bool SuitsGelu(ElementType operand_type, ElementType result_type, int64_t minor_size);

// Applies it to the product inside `fusion`, and returns the root. With `aux`, that is a tuple.
Instruction* BuildEpilogue(const Epilogue& epilogue, Instruction* product, LibraryFusion& fusion,
                           Builder& outside);

}  // namespace hlo::gpu
