// Turns instructions into GPU kernels, as LLVM IR. docs/kernels.md describes the kernels.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace hlo {
class Instruction;
class Source;
}  // namespace hlo

namespace hlo::gpu {

struct LibraryCall;

// Every pointer that a kernel gets must be a multiple of this.
inline constexpr int64_t kKernelArgumentAlignment = 16;

struct KernelOptions {
  int sm = 90;  // The 90 of sm_90.
  bool fast_math = false;
  // If set, the PTX has .loc lines that point into this text, which the module was parsed from.
  const Source* line_info = nullptr;
};

// A 64-bit parameter of a kernel: a pointer to global memory, or an integer.
struct KernelArgument {
  // kValue is an operand that is passed as an integer.
  enum class Kind : uint8_t { kOperand, kResult, kScratch, kInteger, kValue };

  Kind kind = Kind::kOperand;
  int64_t index = 0;  // The number of the operand or the scratch buffer, or the integer itself.
  int64_t leaf = 0;   // Among the Leaves() of the operand's or the result's shape.

  bool operator==(const KernelArgument&) const = default;
};

// Grids and blocks have one dimension, and a block is whole warps.
struct KernelLaunch {
  std::string kernel;
  int64_t blocks = 1;
  int64_t threads = 32;
  int64_t shared_bytes = 0;  // Declared in the kernel, so a launch asks for none.
  std::vector<KernelArgument> arguments;
  // Without the launch, for a kernel whose time its emitter knows better than EstimateKernel does.
  std::optional<double> seconds;
};

// A result that the kernels only update, so it must first hold the value of an operand.
struct UpdatedResult {
  int64_t result_leaf = 0;
  int64_t operand = 0;
  int64_t operand_leaf = 0;
};

// How to compute one instruction: copy each updated result from its operand unless they are one
// buffer, then run the launches in order. An instruction without elements has no launches.
struct InstructionKernels {
  std::vector<UpdatedResult> updated;
  std::vector<int64_t> scratch_bytes;  // Of buffers that need no initial value.
  std::vector<KernelLaunch> launches;
};

struct Kernel {
  std::string name;  // After the first instruction that needed it; a valid name in PTX.
  int64_t threads = 32;
  int64_t shared_bytes = 0;
  int64_t parameter_count = 0;
  int64_t dynamic_shared_bytes = 0;  // See KernelInfo, as for the next.
  bool is_cooperative = false;
  // Its LLVM IR, with '#' wherever the name goes, and the functions that it calls. See LlvmIr.
  std::string definition;
  std::vector<std::string> declarations;
  int64_t line = 0;  // Of the instruction, if KernelOptions asks for lines.
};

// The kernels of one module.
//
// Arrays lie densely in the order of their layouts, with dynamic dimensions at their bounds. pred
// is 0 or 1, and a type below 8 bits is as in a Literal, or packed from the low bits up under E(n).
// Operands that are constants with one value throughout are compiled in, and are not arguments.
// A result may share an operand's buffer where InPlaceUpdates or MayOverwriteOperand says so.
class KernelSet {
 public:
  explicit KernelSet(const KernelOptions& options);
  KernelSet(KernelSet&&) noexcept;
  KernelSet& operator=(KernelSet&&) noexcept;
  ~KernelSet();

  // Emits a fusion or a lone op, reusing kernels that are here already. An op that has no kernel is
  // a located error. The operands in `by_value` are integer scalars that need not be in memory.
  absl::StatusOr<InstructionKernels> Add(const Instruction& instruction,
                                         std::span<const int64_t> by_value = {});
  // Emits what must follow the instruction's call of cuDNN's attention.
  absl::StatusOr<InstructionKernels> AddRepair(const Instruction& instruction,
                                               const LibraryCall& call);

  // In the order of their first launch.
  std::span<const Kernel> kernels() const;
  const KernelOptions& options() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The text of one LLVM module for NVPTX that defines the kernels, and only declares libdevice's
// functions. It does not depend on the architecture.
std::string LlvmIr(std::span<const Kernel> kernels, const KernelOptions& options);

}  // namespace hlo::gpu
