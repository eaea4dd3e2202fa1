// Plans a loop in each form that could suit it, and picks the fastest.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hlo/analysis/kernel_cost.h"
#include "hlo/gpu/loop_kernel.h"
#include "hlo/support/format.h"
#include "hlo/support/saturating.h"
#include "lib/gpu/loop_kernels/cost.h"
#include "lib/gpu/loop_kernels/steps.h"
#include "llvm/Support/JSON.h"

namespace hlo::gpu::loops {
namespace {

constexpr std::string_view kTeamNames[] = {"thread", "block", "grid"};
constexpr std::string_view kConfigStart = R"({"loop_kernel":)";

// More would leave a thread fewer than 128 registers.
constexpr int64_t kMaxThreads = 512;
constexpr int64_t kMaxBatch = 1024;
constexpr int64_t kMaxSharedBytes = 227 << 10;
constexpr int64_t kMaxStateRegisters = 128;
constexpr double kMaxCode = 12'000;
// As gpu-libraries has it by default.
constexpr int64_t kLeastLibraryProducts = 262'144;

OrReason<void> CheckRegisters(const Plan& plan) {
  int64_t registers = 0;
  for (ArrayId id = 0; id < plan.graph.size(); ++id) {
    const Placement& placement = plan.placements[id];
    if (plan.graph[id].kind == Array::Kind::kState && placement.memory == Memory::kRegisters) {
      registers += std::max(placement.size(), placement.bytes / 4);
    }
  }
  if (registers <= kMaxStateRegisters) return {};
  return std::unexpected(Format("its state takes {} registers", registers));
}

// Plans `plan.graph` in `plan.form`.
OrReason<void> Complete(Plan& plan, const Batch& batch) {
  const Form& form = plan.form;
  CutArrays(plan, batch);
  const int64_t teams = Product(plan.teams);
  plan.blocks = form.team == Team::kThread  ? (teams - 1) / form.threads + 1
                : form.team == Team::kBlock ? teams
                                            : kMultiprocessors;
  if (plan.blocks > INT32_MAX) return std::unexpected("it needs too many blocks");
  if (auto staged = CheckRegisters(plan).and_then([&] { return MakeStages(plan); }); !staged) {
    return staged;
  }
  const auto fits = [&] {
    AssignOffsets(plan);
    return form.team != Team::kBlock || plan.memory_bytes <= form.shared_limit;
  };
  if (fits()) MapStages(plan);
  if (!fits()) {
    return std::unexpected(
        Format("a block would need {} bytes of shared memory", plan.memory_bytes));
  }
  const KernelEstimate estimate = EstimateKernel(plan);
  if (estimate.code > kMaxCode) return std::unexpected("its code would be too long");
  plan.seconds = estimate.seconds;
  plan.known_seconds = estimate.known_seconds;
  return {};
}

// The most elements and terms that a stage has for each batch element.
int64_t WorkPerElement(const Plan& whole, int64_t elements) {
  int64_t most = 1;
  for (size_t segment = 0; segment < whole.phases.size(); ++segment) {
    if (whole.graph.segments[segment].loop_depth == 0) continue;
    for (const Phase& phase : whole.phases[segment]) {
      for (const Stage& stage : phase.stages) {
        most = std::max(most, SaturatingProduct(Product(stage.sizes), Product(stage.terms)));
      }
    }
  }
  return std::max<int64_t>(most / elements, 1);
}

std::vector<Form> Candidates(const Batch& batch, int64_t work, int64_t shared_limit) {
  const int64_t elements = Product(batch.extents);
  int64_t threads = kWarp;
  while (threads < 128 && elements / (2 * threads) >= kMultiprocessors) threads *= 2;
  std::vector<Form> forms = {{Team::kThread, threads, 1, shared_limit}};
  // A block takes more elements for the sake of what they all read, but never leaves half of the
  // multiprocessors idle for it.
  for (int64_t size = 1, last = 0; size <= kMaxBatch; size *= 2) {
    Form form = {Team::kBlock, kWarp, size, shared_limit};
    const int64_t blocks = Product(TeamsFor(batch, form));
    if (size > 1 && blocks < kMultiprocessors / 2) break;
    if (std::exchange(last, blocks) == blocks) continue;
    const int64_t block_work = SaturatingProduct(work, elements / blocks);
    // Enough threads to fill the device, or to give each one a few terms.
    const int64_t enough = std::min(kMultiprocessors * kMaxThreads / blocks, block_work / 4);
    while (form.threads < kMaxThreads && 2 * form.threads <= enough) form.threads *= 2;
    for (int tries = 0; tries < 3 && form.threads <= kMaxThreads; ++tries, form.threads *= 2) {
      forms.push_back(form);
      if (form.threads >= block_work) break;
    }
  }
  forms.push_back({Team::kGrid, kMaxThreads, 1, shared_limit});
  return forms;
}

OrReason<Choice> Search(Plan& plan, const Batch& batch, const ChoiceOptions& options) {
  plan.form = {.team = Team::kGrid};
  CutArrays(plan, batch);
  if (auto staged = MakeStages(plan); !staged) return std::unexpected(staged.error());
  Choice choice = {.host_seconds = HostSeconds(plan)};

  std::string reason = "no such form suits it";
  const int64_t work = WorkPerElement(plan, Product(batch.extents));
  const int64_t shared_limit = std::clamp<int64_t>(options.shared_limit, 0, kMaxSharedBytes);
  for (const Form& form : Candidates(batch, work, shared_limit)) {
    if (options.team && form.team != options.team) continue;
    if (form.team == Team::kGrid && !options.allows_grid) continue;
    plan.form = form;
    if (const auto planned = Complete(plan, batch); !planned) {
      if (form.batch == 1) reason = planned.error();
    } else if (choice.seconds == 0 || plan.seconds < choice.seconds) {
      choice = {form, Product(plan.teams), plan.seconds, choice.host_seconds};
    }
  }
  if (choice.seconds == 0) return std::unexpected(reason);
  return choice;
}

std::optional<Form> ParseForm(std::string_view config) {
  llvm::Expected<llvm::json::Value> json = llvm::json::parse(config);
  if (!json) {
    llvm::consumeError(json.takeError());
    return std::nullopt;
  }
  const llvm::json::Object* object = json->getAsObject()->getObject("loop_kernel");
  const auto team = object ? ParseTeam(object->getString("team").value_or("")) : std::nullopt;
  if (!team) return std::nullopt;
  const Form form = {*team, object->getInteger("threads").value_or(0),
                     object->getInteger("batch").value_or(0),
                     object->getInteger("shared_limit").value_or(-1)};
  const bool is_valid = form.threads > 0 && form.threads <= kMaxThreads &&
                        form.threads % kWarp == 0 && form.batch > 0 && form.batch <= kMaxBatch &&
                        form.shared_limit >= 0 && form.shared_limit <= kMaxSharedBytes;
  return is_valid ? std::optional(form) : std::nullopt;
}

}  // namespace

bool ContractsProducts(const Instruction& dot) {
  const ElementType type = dot.element_type();
  return IsFloat(type) && SaturatingProduct(dot.shape().element_count(), TermsPerElement(dot)) >=
                              kLeastLibraryProducts;
}

OrReason<Choice> Planner::Choose(const Instruction& loop, const ChoiceOptions& options) {
  OrReason<Graph> graph = BuildGraph(loop, tracer_, loops_);
  if (!graph) return std::unexpected(graph.error());
  Plan plan = {.graph = *std::move(graph)};
  return Search(plan, FindBatch(plan.graph), options);
}

OrReason<Plan> Planner::PlanOf(const Instruction& fusion) {
  const std::optional<Form> form = ParseForm(fusion.backend_config());
  if (!form) return std::unexpected("its backend_config is not valid");
  OrReason<Graph> graph = BuildGraph(fusion, tracer_, loops_);
  if (!graph) return std::unexpected(graph.error());
  Plan plan = {.graph = *std::move(graph), .form = *form};
  const Batch batch = FindBatch(plan.graph);
  if (Complete(plan, batch)) return plan;
  // Later passes may have changed the loop since its form was chosen.
  const auto other = Search(plan, batch, {form->shared_limit, form->team == Team::kGrid});
  if (!other) return std::unexpected(other.error());
  plan.form = other->form;
  return Complete(plan, batch).transform([&] { return std::move(plan); });
}

bool IsLoopKernel(const Instruction& instruction) {
  return instruction.Is(Opcode::kFusion) && instruction.backend_config().starts_with(kConfigStart);
}

std::string ToBackendConfig(const Form& form) {
  return Format(R"({}{{"team":"{}","threads":{},"batch":{},"shared_limit":{}}}}})", kConfigStart,
                kTeamNames[std::to_underlying(form.team)], form.threads, form.batch,
                form.shared_limit);
}

std::optional<Team> ParseTeam(std::string_view name) {
  const auto* found = std::ranges::find(kTeamNames, name);
  if (found == std::end(kTeamNames)) return std::nullopt;
  return static_cast<Team>(found - kTeamNames);
}

}  // namespace hlo::gpu::loops
