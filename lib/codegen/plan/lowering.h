// Decides how each instruction will run. That comes before buffers, which must hold its scratch.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "hlo/codegen/kernels.h"
#include "hlo/gpu/library_call.h"
#include "hlo/gpu/pipeline.h"
#include "hlo/gpu/trip_values.h"
#include "hlo/ir/module.h"

namespace hlo::gpu {

namespace lowering {

// Its result is in memory that something else fills.
struct Nothing {};
// The first leaves of its result are the bytes of its operand's.
struct Copy {};
// The custom-calls that dynamic-padder leaves between dynamic arrays and their padded forms.
struct PadToStatic {};
struct SliceToDynamic {};
struct Fill {
  uint8_t byte = 0;
};
struct Host {};
// Runs its one callee in place.
struct Call {};
struct Loop {
  std::optional<int64_t> trip_count;  // If the condition need not run.
};
struct Conditional {};
// A library call, and the kernels that finish its results.
struct RepairedCall {
  LibraryCall call;
  InstructionKernels kernels;
};

}  // namespace lowering

using Lowering =
    std::variant<lowering::Nothing, lowering::Copy, lowering::PadToStatic, lowering::SliceToDynamic,
                 lowering::Fill, lowering::Host, lowering::Call, lowering::Loop,
                 lowering::Conditional, lowering::RepairedCall, LibraryCall, InstructionKernels>;

// Not an InstructionMap: a Lowering is large, and after fusion most ids are of erased instructions.
class Lowerings {
 public:
  void Set(const Instruction* instruction, Lowering lowering) {
    map_.insert_or_assign(instruction, std::move(lowering));
  }

  // What never runs, such as the condition of a counted loop, is Nothing.
  const Lowering& operator[](const Instruction* instruction) const {
    const auto found = map_.find(instruction);
    return found == map_.end() ? nothing_ : found->second;
  }

 private:
  absl::node_hash_map<const Instruction*, Lowering> map_;
  Lowering nothing_;
};

// Adds the kernels that the module needs to `kernels`.
absl::StatusOr<Lowerings> LowerInstructions(const Module& module, const LibraryOptions& libraries,
                                            const TripValues& trip_values, KernelSet& kernels);

// Where each scratch buffer starts in the instruction's scratch memory, and then where that ends.
std::vector<int64_t> ScratchOffsets(const Instruction& instruction, const Lowering& lowering);

}  // namespace hlo::gpu
