#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "hlo/codegen/kernels.h"
#include "hlo/support/error.h"
#include "hlo/support/source.h"
#include "lib/codegen/kernels/attention_repair.h"
#include "lib/codegen/kernels/stages.h"
#include "lib/codegen/loop_kernels/loop_kernel.h"

namespace hlo::gpu {
namespace {

// Names of instructions can be whole paths.
constexpr size_t kMaxNameLength = 120;

// A name that neither PTX, LLVM nor libdevice reads as anything else.
std::string Identifier(std::string_view name) {
  std::string identifier(name.substr(0, kMaxNameLength));
  std::ranges::replace_if(identifier, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  const bool is_reserved =
      identifier == "WARP_SZ" || identifier == "function_name" || identifier == "inlined_at";
  const bool starts_well = !identifier.empty() && std::isalpha(identifier[0]) != 0;
  return starts_well && !is_reserved ? identifier : "k" + identifier;
}

}  // namespace

struct KernelSet::State {
  KernelOptions options;
  std::vector<Kernel> kernels;
  absl::flat_hash_map<std::string, size_t> by_definition;
  absl::flat_hash_map<std::string, int64_t> name_uses;
  std::optional<loops::Planner> planner;

  const Kernel& Keep(Kernel kernel, const Instruction& instruction) {
    const auto [slot, is_new] = by_definition.try_emplace(kernel.definition, kernels.size());
    if (!is_new) return kernels[slot->second];
    const std::string stem = Identifier(instruction.name());
    kernel.name = stem;
    while (!name_uses.try_emplace(kernel.name, 0).second)
      kernel.name = Format("{}${}", stem, ++name_uses[stem]);
    if (options.line_info && instruction.location().known()) {
      kernel.line = options.line_info->LineOf(instruction.location());
    }
    return kernels.emplace_back(std::move(kernel));
  }

  void Keep(codegen::Sequence& sequence, const Instruction& instruction,
            InstructionKernels& result) {
    result.scratch_bytes = sequence.scratch_bytes();
    for (auto& [kernel, launch] : sequence.steps()) {
      launch.kernel = Keep(std::move(kernel), instruction).name;
      result.launches.push_back(std::move(launch));
    }
  }

  absl::StatusOr<InstructionKernels> AddLoopKernel(const Instruction& fusion) {
    if (!planner) planner.emplace(fusion.module());
    const loops::OrReason<loops::Plan> plan = planner->PlanOf(fusion);
    if (!plan) {
      return Error(fusion.location(), "'{}' cannot be a loop kernel: {}", fusion.name(),
                   plan.error());
    }
    codegen::Sequence sequence(fusion, options);
    codegen::EmitLoopKernel(sequence, fusion, *plan);
    HLO_RETURN_IF_ERROR(sequence.context().status());
    InstructionKernels result;
    Keep(sequence, fusion, result);
    return result;
  }
};

KernelSet::KernelSet(const KernelOptions& options) : state_(std::make_unique<State>(options)) {}
KernelSet::KernelSet(KernelSet&&) noexcept = default;
KernelSet& KernelSet::operator=(KernelSet&&) noexcept = default;
KernelSet::~KernelSet() = default;

std::span<const Kernel> KernelSet::kernels() const { return state_->kernels; }
const KernelOptions& KernelSet::options() const { return state_->options; }

absl::StatusOr<InstructionKernels> KernelSet::Add(const Instruction& instruction,
                                                  std::span<const int64_t> by_value) {
  if (loops::IsLoopKernel(instruction)) return state_->AddLoopKernel(instruction);
  HLO_ASSIGN_OR_RETURN(const auto graph, codegen::Graph::Of(instruction));
  for (bool limits_growth = true;; limits_growth = false) {
    codegen::Sequence sequence(instruction, state_->options);
    sequence.context().limits_growth = limits_growth;
    sequence.context().by_value = by_value;
    InstructionKernels result = {.updated = codegen::EmitStages(sequence, instruction, *graph)};
    HLO_RETURN_IF_ERROR(sequence.context().status());
    if (sequence.context().is_overgrown) continue;
    state_->Keep(sequence, instruction, result);
    return result;
  }
}

absl::StatusOr<InstructionKernels> KernelSet::AddRepair(const Instruction& instruction,
                                                        const LibraryCall& call) {
  codegen::Sequence sequence(instruction, state_->options);
  codegen::EmitAttentionRepair(sequence, std::get<AttentionCall>(call.descriptor), call.results);
  HLO_RETURN_IF_ERROR(sequence.context().status());
  InstructionKernels result;
  state_->Keep(sequence, instruction, result);
  return result;
}

}  // namespace hlo::gpu
