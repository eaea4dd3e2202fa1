#include "hlo/gpu/trip_values.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "hlo/analysis/call_graph.h"
#include "hlo/analysis/in_place.h"
#include "hlo/analysis/leaves.h"
#include "hlo/gpu/buffer_assignment.h"
#include "hlo/gpu/trips.h"
#include "lib/transforms/loops/control_flow.h"

namespace hlo::gpu {
namespace {

// Launches that differ from trip to trip have to be written out in a CUDA graph, so the trips of a
// nest are bounded. Longer loops keep their counters in memory.
constexpr int64_t kMaxTrips = 4096;
// Bounds the search for the readers of one value.
constexpr int64_t kMaxUses = 512;
constexpr int64_t kMaxLeaves = 256;

constexpr Traits kNotLaunches = kControlFlow | kCollective | kSideEffect | kAsyncStart | kAsyncDone;

// Whether it runs as kernels, a copy or a library call, and so reads its operands and no more.
bool IsLaunch(const Instruction& instruction) {
  using enum Opcode;
  return !IsView(instruction) && !instruction.shape().is_dynamic() &&
         !instruction.HasTrait(kNotLaunches) &&
         !instruction.Is(kParameter, kConstant, kCustomCall, kAsyncUpdate, kAfterAll, kReplicaId,
                         kPartitionId);
}

bool UpdatesInPlace(const Instruction& instruction, int64_t operand) {
  return instruction.shape().leaf_count() > kMaxLeaves ||
         std::ranges::contains(InPlaceUpdates(instruction), operand, &InPlaceUpdate::operand);
}

// Libraries and other custom fusions take only addresses.
bool TakesInteger(const Instruction& reader, int64_t operand) {
  const bool is_custom =
      reader.Is(Opcode::kFusion) && (!reader.backend_config().empty() ||
                                     (reader.attrs<FusionAttrs>().kind == FusionKind::kCustom &&
                                      &WithoutIsolation(reader) == &reader));
  return reader.operand(operand)->shape().is_scalar() && !is_custom && IsLaunch(reader) &&
         !UpdatesInPlace(reader, operand);
}

}  // namespace

class TripValueFinder {
 public:
  TripValueFinder(const Instruction& loop, const Trips& trips, TripValues& result)
      : loop_(loop), body_(*loop.while_body()), trips_(trips), result_(result) {}

  void Run() {
    FindIntegers();
    for (const Instruction* op : body_.instructions()) {
      const std::optional<Progression> start = trips_.StartOf(*op);
      if (!start) continue;
      const int64_t width = ByteWidth(op->element_type());
      const MovingWindow window{op->operand(0), {start->first * width, start->step * width}};
      if (window.offset.first % kBufferAlignment != 0 ||
          window.offset.step % kBufferAlignment != 0) {
        continue;
      }
      const bool is_read = WithoutIsolation(*op).Is(Opcode::kDynamicSlice);
      if (is_read ? PlaceSlice(*op, window) : PlaceUpdate(*op, window)) result_.free_.insert(op);
    }
  }

 private:
  using Leaf = TripValues::Leaf;

  struct Readers {
    std::vector<Leaf> names;  // The value itself, and its views here and in branches.
    bool are_all_launches = true;
    bool all_take_integers = true;
    bool includes_counter = false;  // The loop's counter slot, which the two above leave aside.
  };

  Readers ReadersOf(Leaf value) const {
    Readers readers{.names = {value}};
    int64_t uses = 0;
    for (size_t i = 0; i < readers.names.size(); ++i) {
      const auto [name, leaf] = readers.names[i];
      if (name->is_root()) readers.are_all_launches = false;
      for (const Use* use : name->uses()) {
        if (++uses > kMaxUses) return {.names = {value}, .are_all_launches = false};
        Follow(*use, leaf, readers);
      }
    }
    return readers;
  }

  void Follow(const Use& use, int64_t leaf, Readers& readers) const {
    const Instruction& user = *use.user();
    const int64_t operand = use.operand_index();
    if (&user == body_.root() && operand == trips_.counter_slot()) {
      readers.includes_counter = true;
    } else if (user.Is(Opcode::kTuple)) {
      readers.names.emplace_back(&user, FirstLeafOf(user.shape(), operand) + leaf);
    } else if (user.Is(Opcode::kGetTupleElement)) {
      leaf -= FirstLeafOf(user.operand(0)->shape(), user.tuple_index());
      if (leaf >= 0 && leaf < user.shape().leaf_count()) readers.names.emplace_back(&user, leaf);
    } else if (user.Is(Opcode::kOptBarrier, Opcode::kBitcast)) {
      readers.all_take_integers &= !user.Is(Opcode::kBitcast);
      readers.names.emplace_back(&user, leaf);
    } else if (user.Is(Opcode::kConditional) && operand > 0 &&
               user.callee(operand - 1)->caller_count() == 1) {
      readers.names.emplace_back(user.callee(operand - 1)->parameter(0), leaf);
    } else {
      readers.are_all_launches &= IsLaunch(user) && !UpdatesInPlace(user, operand);
      readers.all_take_integers &= TakesInteger(user, operand);
    }
  }

  void FindIntegers() {
    bool needs_counter =
        loop_.is_root() || std::ranges::any_of(loop_.uses(), [&](const Use* use) {
          const Instruction& user = *use->user();
          return !user.Is(Opcode::kGetTupleElement) || user.tuple_index() == trips_.counter_slot();
        });
    const Instruction* next_counter = nullptr;
    for (const Instruction* value : body_.instructions()) {
      const bool is_counter = trips_.SlotOf(*value) == trips_.counter_slot();
      const std::optional<Progression> integer = trips_.ValueOf(*value);
      needs_counter |= is_counter && !integer;
      if (!integer || value->Is(Opcode::kConstant)) continue;
      const Readers readers = ReadersOf({value, 0});
      for (const Leaf& name : readers.names) {
        // A bitcast may give the bits another meaning.
        if (name.first->Is(Opcode::kBitcast)) break;
        result_.integers_[name] = *integer;
      }
      const bool needs_memory = !readers.are_all_launches || !readers.all_take_integers;
      if (is_counter) {
        needs_counter |= needs_memory;
      } else if (!needs_memory && readers.includes_counter) {
        next_counter = value;
      } else if (!needs_memory) {
        result_.free_.insert(value);
      }
    }
    if (next_counter && !needs_counter) result_.free_.insert(next_counter);
  }

  bool Place(Leaf value, const MovingWindow& window) {
    const Readers readers = ReadersOf(value);
    if (!readers.are_all_launches || readers.includes_counter) return false;
    for (const Leaf& name : readers.names) result_.windows_[name] = window;
    return true;
  }

  // An invariant array is alive, and unchanged, throughout the loop.
  bool PlaceSlice(const Instruction& slice, const MovingWindow& window) {
    const Instruction* array = window.array;
    while (array->Is(Opcode::kBitcast)) array = array->operand(0);
    return trips_.IsInvariant(*array) && Place({&slice, 0}, window);
  }

  // Since nothing else reads the old array, its window may be written ahead of the update. Since
  // the new one only ends the trip, the window keeps its value for the readers that come later.
  bool PlaceUpdate(const Instruction& update, const MovingWindow& window) {
    if (!trips_.IsUsedOnce(*window.array) || !update.has_one_use() ||
        body_.root()->operand(*trips_.SlotOf(*window.array)) != &update ||
        !UpdatesInPlace(update, 0)) {
      return false;
    }
    Leaf source = {update.operand(1), 0};
    while (source.first->Is(Opcode::kBitcast, Opcode::kGetTupleElement)) {
      const Instruction& view = *source.first;
      source.first = view.operand(0);
      if (view.Is(Opcode::kGetTupleElement)) {
        source.second += FirstLeafOf(source.first->shape(), view.tuple_index());
      }
    }
    const Instruction& producer = *source.first;
    return IsLaunch(producer) && producer.shape().leaf_count() <= kMaxLeaves &&
           !std::ranges::contains(InPlaceUpdates(producer), source.second,
                                  &InPlaceUpdate::result_leaf) &&
           LeafBytes(LeafShape(producer.shape(), source.second)) ==
               LeafBytes(update.operand(1)->shape()) &&
           !result_.windows_.contains(source) && Place(source, window);
  }

  const Instruction& loop_;
  const Computation& body_;
  const Trips& trips_;
  TripValues& result_;
};

TripValues::TripValues(const Module& module) {
  if (!MayHave(module, Opcode::kWhile)) return;
  LoopAnalysis loops(module);
  SideEffects side_effects;
  const CallGraph graph(module);
  ComputationMap<int64_t> written_trips(module);  // Of the loops in it, at any depth.
  for (const Computation* computation : graph.buffer_computations()) {
    for (const Instruction* caller : computation->instructions()) {
      if (!caller->HasTrait(kControlFlow)) continue;
      int64_t inner = 0;
      for (const Computation* callee : caller->callees()) inner += written_trips[callee];
      const std::optional<Trips> trips =
          caller->Is(Opcode::kWhile) ? Trips::Of(*caller, loops, side_effects) : std::nullopt;
      if (trips && trips->count() <= kMaxTrips / std::max<int64_t>(inner, 1)) {
        inner = trips->count() * std::max<int64_t>(inner, 1);
        TripValueFinder(*caller, *trips, *this).Run();
      }
      written_trips[computation] = std::min(written_trips[computation] + inner, kMaxTrips);
    }
  }
}

std::optional<Progression> TripValues::IntegerFor(const Instruction& reader,
                                                  int64_t operand) const {
  const auto found = integers_.find({reader.operand(operand), 0});
  if (found == integers_.end() || !TakesInteger(reader, operand)) return std::nullopt;
  return found->second;
}

const MovingWindow* TripValues::WindowOf(const Instruction& value, int64_t leaf) const {
  const auto found = windows_.find({&value, leaf});
  return found == windows_.end() ? nullptr : &found->second;
}

}  // namespace hlo::gpu
