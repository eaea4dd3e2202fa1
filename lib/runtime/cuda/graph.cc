// Launches are captured from the stream. A loop or a branch becomes a conditional node, steered by
// a kernel of one thread that runs before it and, for a loop, at the end of its body:
//
//   condition, steer, WHILE { body, condition, steer }
//
// A counted loop is written out. If that would take too many nodes, a conditional node repeats a
// group of its trips, and only the rest is written out.
#if HLO_HAS_CUDA_HEADERS
#include "lib/runtime/cuda/graph.h"

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <variant>
#include <vector>

namespace hlo::gpu {
namespace {

// Making a graph takes time for each node, so a counted loop with more is not written out whole,
// unless its trips differ. A group has enough nodes that steering it hardly shows.
constexpr int64_t kMaxWrittenNodes = 4096;
constexpr int64_t kGroupNodes = 256;
constexpr int64_t kMaxNodes = 1 << 20;

// The driver compiles this, and supplies cudaGraphSetConditional.
constexpr char kSteeringPtx[] = R"(
.version 7.8
.target sm_80
.address_size 64

.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);

.visible .entry hlo_steer(.param .u64 p_handle, .param .u64 p_source, .param .u64 p_address,
                          .param .u64 p_number) {
  .reg .u64 %handle, %source, %address, %number;
  .reg .u32 %value, %last;
  .reg .pred %p;
  ld.param.u64 %handle, [p_handle];
  ld.param.u64 %source, [p_source];
  ld.param.u64 %address, [p_address];
  ld.param.u64 %number, [p_number];
  setp.eq.u64 %p, %source, 0;
  @%p bra PREDICATE;
  setp.eq.u64 %p, %source, 1;
  @%p bra INDEX;
  setp.eq.u64 %p, %source, 2;
  @%p bra COUNT;
  ld.global.u64 %number, [%address];
  sub.u64 %number, %number, 1;
COUNT:
  st.global.u64 [%address], %number;
  setp.ne.u64 %p, %number, 0;
  selp.u32 %value, 1, 0, %p;
  bra SET;
INDEX:
  ld.global.u32 %value, [%address];
  cvt.u32.u64 %last, %number;
  min.u32 %value, %value, %last;
  bra SET;
PREDICATE:
  ld.global.u8 %value, [%address];
SET:
  {
    .param .b64 handle;
    .param .b32 value;
    st.param.b64 [handle], %handle;
    st.param.b32 [value], %value;
    call.uni cudaGraphSetConditional, (handle, value);
  }
  ret;
}
)";

// The arguments of hlo_steer.
struct Steering {
  enum Source : uint64_t {
    kPredicate,   // The byte at `address`.
    kIndex,       // The s32 there, or `number` if that is negative or greater.
    kFirstRound,  // Whether any of `number` rounds are left, which it keeps there.
    kNextRound,
  };

  CUgraphConditionalHandle handle = 0;
  Source source = kPredicate;
  CUdeviceptr address = 0;
  uint64_t number = 0;
};

class GraphRecorder {
 public:
  explicit GraphRecorder(const GraphContext& context)
      : context_(context),
        plan_(*context.plan),
        nodes_(plan_.sequences.size()),
        has_steps_(plan_.sequences.size()) {}

  absl::StatusOr<PlanGraph> Run() {
    HLO_RETURN_IF_ERROR(CountNodes());
    if (plan_.sequences.size() > 1) {
      HLO_CALL_OR_RETURN(Driver(), cuModuleLoadData, result_.steering.out(), kSteeringPtx);
      HLO_CALL_OR_RETURN(Driver(), cuModuleGetFunction, &steer_, result_.steering.get(),
                         "hlo_steer");
      HLO_RETURN_IF_ERROR(
          AllocateOnGpu(result_.counters.out(), plan_.sequences.size() * sizeof(uint64_t)));
    }
    HLO_CALL_OR_RETURN(Driver(), cuGraphCreate, result_.graph.out(), 0U);
    // A stream captures into one graph at a time, so bodies wait until their parent is done.
    for (bodies_.push_back({result_.graph.get(), StepsOf({0})}); !bodies_.empty();) {
      Body body = std::move(bodies_.back());
      bodies_.pop_back();
      HLO_RETURN_IF_ERROR(Record(std::move(body)));
    }
    HLO_CALL_OR_RETURN(Driver(), cuGraphInstantiateWithFlags, result_.executable.out(),
                       result_.graph.get(), 0ULL);
    HLO_CALL_OR_RETURN(Driver(), cuGraphUpload, result_.executable.get(), context_.stream);
    return std::move(result_);
  }

 private:
  // A thunk to record. Loops are visited again: a while after its first condition, and a for after
  // each trip that is written out.
  struct Step {
    const Thunk* thunk = nullptr;
    int64_t visits = 0;
    std::optional<int64_t> trips;  // Of a for: how many to write out, once that is decided.
  };
  using Steps = std::vector<Step>;  // The last comes first.

  struct Body {
    CUgraph graph = nullptr;
    Steps steps;
    std::vector<Trip> trips;
    std::optional<Steering> last;
  };

  // The trips in each round of a conditional node, or 0 if the loop needs none.
  int64_t GroupSize(const ForThunk& loop) const {
    const int64_t nodes = nodes_[loop.body];
    if (has_steps_[loop.body] || loop.trip_count <= std::max<int64_t>(kMaxWrittenNodes / nodes, 2))
      return 0;
    // Each round must begin with the slices of the swaps in their first places.
    const int64_t unit = loop.swaps.empty() ? 1 : 2;
    return unit * std::max<int64_t>(kGroupNodes / nodes / unit, 1);
  }

  int64_t NodesOf(const Thunk& thunk) const {
    if (const auto* loop = std::get_if<ForThunk>(&thunk.action)) {
      if (nodes_[loop->body] == 0) return 0;
      const int64_t group = GroupSize(*loop);
      if (group == 0) return std::min(loop->trip_count, kMaxNodes + 1) * nodes_[loop->body];
      return 3 + (group + loop->trip_count % group) * nodes_[loop->body];
    }
    int64_t count = 1;
    for (const SequenceId inner : SequencesOf(thunk)) count += nodes_[inner];
    const auto* loop = std::get_if<WhileThunk>(&thunk.action);
    return count + (loop ? nodes_[loop->condition] : 0);
  }

  absl::Status CountNodes() {
    for (int64_t sequence = std::ssize(nodes_) - 1; sequence >= 0; --sequence) {
      for (const Thunk& thunk : plan_.sequences[sequence]) {
        if (std::holds_alternative<HostThunk>(thunk.action)) {
          return Error("'{}' runs on the host", thunk.instruction->name());
        }
        nodes_[sequence] += NodesOf(thunk);
        if (nodes_[sequence] > kMaxNodes)
          return Error("it would have more than {} nodes", kMaxNodes);
        // The steps inside a for are its own.
        const bool has_inner_steps =
            !std::holds_alternative<ForThunk>(thunk.action) &&
            std::ranges::any_of(SequencesOf(thunk),
                                [&](SequenceId inner) -> bool { return has_steps_[inner]; });
        if (has_inner_steps || HasSteps(thunk)) has_steps_[sequence] = true;
      }
    }
    return absl::OkStatus();
  }

  absl::Status Record(Body body) {
    const auto is_empty = [&](const Step& step) { return NodesOf(*step.thunk) == 0; };
    if (!body.last && std::ranges::all_of(body.steps, is_empty)) {
      CUgraphNode node = nullptr;
      return HLO_CALL(Driver(), cuGraphAddEmptyNode, &node, body.graph, nullptr, size_t{0});
    }
    graph_ = body.graph;
    steps_ = std::move(body.steps);
    trips_ = std::move(body.trips);
    follows_kernel_ = false;
    // The relaxed mode lets a library load its kernels during the capture.
    HLO_CALL_OR_RETURN(Driver(), cuStreamBeginCaptureToGraph, context_.stream, graph_, nullptr,
                       nullptr, size_t{0}, CU_STREAM_CAPTURE_MODE_RELAXED);
    absl::Status status = Capture(body.last);
    CUgraph captured = nullptr;
    status.Update(HLO_CALL(Driver(), cuStreamEndCapture, context_.stream, &captured));
    // Ending a capture that failed may have destroyed its graph, so that is left alone.
    if (!status.ok()) *result_.graph.out() = nullptr;
    return status;
  }

  Steps StepsOf(std::initializer_list<SequenceId> sequences) const {
    Steps steps;
    for (const SequenceId sequence : std::views::reverse(sequences)) {
      for (const Thunk& thunk : std::views::reverse(plan_.sequences[sequence])) {
        steps.push_back({&thunk});
      }
    }
    return steps;
  }

  // A body keeps only the trips that bear on its thunks, so that a deep nest stays linear.
  void AddBody(CUgraph graph, Steps steps, std::optional<Steering> last = std::nullopt) {
    Body& body = bodies_.emplace_back(graph, std::move(steps), std::vector<Trip>(), last);
    for (const Trip& trip : trips_) {
      if (&trip == &trips_.back() || !trip.loop->swaps.empty()) body.trips.push_back(trip);
    }
  }

  absl::Status Capture(const std::optional<Steering>& last) {
    while (!steps_.empty()) {
      const Step step = steps_.back();
      steps_.pop_back();
      HLO_RETURN_IF_ERROR(
          std::visit([&](const auto& action) { return Add(step, action); }, step.thunk->action));
    }
    return last ? Steer(*last) : absl::OkStatus();
  }

  template <typename Action>
  absl::Status Add(const Step& step, const Action&) {
    constexpr bool kIsKernel =
        std::same_as<Action, KernelThunk> || std::same_as<Action, LibraryThunk>;
    return context_.launch(InTrips(*step.thunk, trips_), std::exchange(follows_kernel_, kIsKernel));
  }

  absl::Status Add(Step step, const ForThunk& loop) {
    if (nodes_[loop.body] == 0) return absl::OkStatus();
    if (!step.trips) {
      const int64_t group = GroupSize(loop);
      step.trips = group == 0 ? loop.trip_count : loop.trip_count % group;
      if (group > 0) HLO_RETURN_IF_ERROR(Repeat(*step.thunk, loop, group));
    }
    if (step.visits > 0) trips_.pop_back();
    if (step.visits == step.trips) return absl::OkStatus();
    trips_.push_back({&loop, step.visits++});
    steps_.push_back(step);
    steps_.append_range(StepsOf({loop.body}));
    return absl::OkStatus();
  }

  absl::Status Repeat(const Thunk& thunk, const ForThunk& loop, int64_t group) {
    Steering steering{.source = Steering::kFirstRound,
                      .address = result_.counters.get() + loop.body * sizeof(uint64_t),
                      .number = static_cast<uint64_t>(loop.trip_count / group)};
    HLO_ASSIGN_OR_RETURN(const auto graphs, AddNode(steering, CU_GRAPH_COND_TYPE_WHILE, 1));
    steering.source = Steering::kNextRound;
    AddBody(graphs[0], {{.thunk = &thunk, .trips = group}}, steering);
    return absl::OkStatus();
  }

  absl::Status Add(const Step& step, const WhileThunk& loop) {
    if (step.visits == 0) {
      steps_.push_back({step.thunk, 1});
      steps_.append_range(StepsOf({loop.condition}));
      return absl::OkStatus();
    }
    const Slice predicate = std::get<WhileThunk>(InTrips(*step.thunk, trips_).action).predicate;
    Steering steering{.address = context_.address_of(predicate)};
    HLO_ASSIGN_OR_RETURN(const auto graphs, AddNode(steering, CU_GRAPH_COND_TYPE_WHILE, 1));
    AddBody(graphs[0], StepsOf({loop.body, loop.condition}), steering);
    return absl::OkStatus();
  }

  absl::Status Add(const Step& step, const ConditionalThunk& choice) {
    const bool is_pred = choice.selector.shape.element_type() == ElementType::kPred;
    const Slice selector =
        std::get<ConditionalThunk>(InTrips(*step.thunk, trips_).action).selector.slice;
    Steering steering{.source = is_pred ? Steering::kPredicate : Steering::kIndex,
                      .address = context_.address_of(selector),
                      .number = choice.branches.size() - 1};
    HLO_ASSIGN_OR_RETURN(
        const auto graphs,
        AddNode(steering, is_pred ? CU_GRAPH_COND_TYPE_IF : CU_GRAPH_COND_TYPE_SWITCH,
                choice.branches.size()));
    for (size_t i = 0; i < graphs.size(); ++i) AddBody(graphs[i], StepsOf({choice.branches[i]}));
    return absl::OkStatus();
  }

  absl::Status Steer(Steering steering) {
    void* arguments[] = {&steering.handle, &steering.source, &steering.address, &steering.number};
    return HLO_CALL(Driver(), cuLaunchKernel, steer_, 1U, 1U, 1U, 1U, 1U, 1U, 0U, context_.stream,
                    arguments, nullptr);
  }

  // Gives `steering` its handle, and adds it and the node that it steers. Returns the empty bodies.
  absl::StatusOr<std::span<CUgraph>> AddNode(Steering& steering, CUgraphConditionalNodeType type,
                                             unsigned body_count) {
    HLO_CALL_OR_RETURN(Driver(), cuGraphConditionalHandleCreate, &steering.handle, graph_,
                       context_.context, 0U, 0U);
    HLO_RETURN_IF_ERROR(Steer(steering));
    // CUDA 12 and 13 both have these three calls under their versioned names.
    CUstreamCaptureStatus state{};
    const CUgraphNode* before = nullptr;
    const CUgraphEdgeData* edges = nullptr;
    size_t count = 0;
    HLO_CALL_OR_RETURN(Driver(), cuStreamGetCaptureInfo_v3, context_.stream, &state, nullptr,
                       nullptr, &before, &edges, &count);
    CUgraphNodeParams parameters{.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
    parameters.conditional = {
        .handle = steering.handle, .type = type, .size = body_count, .ctx = context_.context};
    CUgraphNode node = nullptr;
    HLO_CALL_OR_RETURN(Driver(), cuGraphAddNode_v2, &node, graph_, before, edges, count,
                       &parameters);
    HLO_CALL_OR_RETURN(Driver(), cuStreamUpdateCaptureDependencies_v2, context_.stream, &node,
                       nullptr, size_t{1}, unsigned{CU_STREAM_SET_CAPTURE_DEPENDENCIES});
    follows_kernel_ = false;
    return std::span(parameters.conditional.phGraph_out, body_count);
  }

  const GraphContext& context_;
  const LaunchPlan& plan_;
  std::vector<int64_t> nodes_;   // By sequence, with those of its bodies.
  std::vector<bool> has_steps_;  // By sequence, with its branches.
  PlanGraph result_;
  CUfunction steer_ = nullptr;
  std::vector<Body> bodies_;

  // Of the body that is being captured.
  CUgraph graph_ = nullptr;
  Steps steps_;
  std::vector<Trip> trips_;
  bool follows_kernel_ = false;
};

}  // namespace

absl::StatusOr<PlanGraph> RecordGraph(const GraphContext& context) {
  return GraphRecorder(context).Run();
}

}  // namespace hlo::gpu

#endif
