// How a nest of loops runs as one kernel. docs/loop-kernels.md explains the forms and the choice.
#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <vector>

#include "hlo/analysis/loop_analysis.h"
#include "hlo/gpu/loop_graph.h"

namespace hlo::gpu::loops {

// The threads that share one part of the batch.
enum class Team : uint8_t { kThread, kBlock, kGrid };

// All that is chosen about a kernel. The rest of its plan follows from this.
struct Form {
  Team team = Team::kThread;
  int64_t threads = 32;      // Of a block.
  int64_t batch = 1;         // The most batch elements that a team takes.
  int64_t shared_limit = 0;  // In bytes.
};

enum class Memory : uint8_t {
  kNone,  // Its readers compute it.
  kRegisters,
  kShared,
  kScratch,  // Global memory that lasts as long as the kernel.
  kInput,
  kResult,
};

// Where a team keeps its part of an array.
struct Placement {
  Memory memory = Memory::kNone;
  Sizes sizes;  // Of that part.
  // For each dimension, the batch axis that cuts it, or -1.
  absl::InlinedVector<int32_t, 4> axes;
  // In elements. Those of an input or a result span the whole array, as if it were row-major.
  Sizes strides;
  int64_t offset = 0;  // In bytes, in shared or scratch memory.
  int64_t bytes = 0;

  int64_t size() const { return Product(sizes); }
};

// Which thread computes what. A work item is a tile of results and a share of their terms.
struct Mapping {
  Sizes tile;
  Sizes order;         // The dimensions, from the one in which neighbouring items differ.
  int64_t unroll = 1;  // Neighbouring terms that an item takes at a time.
  int64_t lanes = 1;   // Items that share a tile's terms, and combine them by shuffles.
  int64_t groups = 1;  // Sets of such lanes, whose partial results a later stage combines.
};

// How a stage walks through a placement.
struct Access {
  int32_t place = 0;
  Sizes strides;  // In elements, for each dimension of the results and then of the terms.
  int64_t element_bytes = 0;
  bool is_write = false;
  bool is_indirect = false;  // Whether data decides where.
  int64_t width = 1;         // The elements that one instruction should move.

  bool operator==(const Access&) const = default;
};

// Work of one shape that a team shares out: arrays to store, or moves to make.
struct Stage {
  std::vector<ArrayId> arrays;  // The first result of each op.
  std::vector<int32_t> moves;   // Of its segment.
  Sizes sizes;
  Sizes terms;
  bool is_fold = false;
  bool is_private = false;  // Whether each thread does all of it.
  // For each result of a fold with groups, a placement with the group as its first dimension. One
  // stage writes them, and the one that `combines` reads them.
  std::vector<int32_t> partials;
  bool combines = false;
  double operations = 0;  // For one term of one element.
  std::vector<Access> accesses;
  Mapping mapping;
};

// Stages that need no barrier between them.
struct Phase {
  std::vector<Stage> stages;
  bool ends_in_barrier = false;
};

struct Plan {
  Graph graph;
  Form form;
  Sizes teams;                             // How many there are along each batch axis.
  std::vector<Placement> placements;       // By array, and then those of partial results.
  std::vector<std::vector<Phase>> phases;  // By segment.
  int64_t blocks = 1;
  int64_t memory_bytes = 0;  // Of shared memory for each block, or of scratch for a grid.
  double seconds = 0;        // Estimated.
  // As a launch plan counts it: without the launch, and with one trip of a loop of unknown length.
  double known_seconds = 0;
};

// The axes along which several teams have the same part of an array.
Sizes AxesWithout(const Plan& plan, const Placement& placement);
// Whether a dot stands in for a library call, and so may fuse its multiplications and additions.
bool ContractsProducts(const Instruction& dot);

struct Choice {
  Form form;
  int64_t teams = 1;
  double seconds = 0;
  double host_seconds = 0;  // For the same loop as launches.
};

struct ChoiceOptions {
  int64_t shared_limit = 0;
  bool allows_grid = true;
  std::optional<Team> team;  // Rules out the others.
};

// A failure is the reason, as a clause such as "it holds a sort".
template <typename T>
using OrReason = std::expected<T, std::string>;

// Each question takes bounded time. The module may change between them.
class Planner {
 public:
  explicit Planner(const Module& module) : tracer_(module), loops_(module) {}

  // The fastest form for a while.
  OrReason<Choice> Choose(const Instruction& loop, const ChoiceOptions& options);
  // For a fusion that IsLoopKernel.
  OrReason<Plan> PlanOf(const Instruction& fusion);

 private:
  ValueTracer tracer_;
  LoopAnalysis loops_;
};

// A loop kernel is a kCustom fusion with its form in the backend_config.
bool IsLoopKernel(const Instruction& instruction);
std::string ToBackendConfig(const Form& form);
std::optional<Team> ParseTeam(std::string_view name);

}  // namespace hlo::gpu::loops
