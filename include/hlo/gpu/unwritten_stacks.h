// The mark that the pass unwritten-stacks leaves for the launch plan.
#pragma once

#include "hlo/ir/instruction.h"

namespace hlo::gpu {

// Whether nothing reads the instruction's value, only overwrites it, so that it need not run.
bool IsLeftUnwritten(const Instruction& instruction);

}  // namespace hlo::gpu
