// Scatter. Updates to one element must all count, and in their order unless the combiner is one
// commutative op. So a thread applies one update
// - plainly, if no two can meet;
// - atomically, if the order is free;
// - only if it is the last one for its element, if the combiner just overwrites.
// Otherwise a thread applies, in order, all the updates that could meet each other.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "hlo/ir/reducers.h"
#include "lib/codegen/elements/movement.h"
#include "lib/codegen/kernels/skeletons.h"
#include "lib/codegen/ssa/arithmetic.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {
namespace {

// Finding the last updates takes two more launches, which this many steps in order do not.
constexpr int64_t kMaxOrderedOverwrites = 32;
// The neighbouring threads whose atomics fill a sector.
constexpr int64_t kLeastSpread = 16;

// Empty if the hardware has none.
std::string_view IntegerAtomic(Opcode opcode, ElementType type) {
  if (!IsInteger(type) || BitWidth(type) < 32) return {};
  if (opcode == Opcode::kMaximum) return IsSigned(type) ? "max" : "umax";
  if (opcode == Opcode::kMinimum) return IsSigned(type) ? "min" : "umin";
  return opcode == Opcode::kMultiply ? "" : ToString(opcode);
}

// Retries until no other thread came between the load and the exchange.
void UpdateByExchange(Value address, Type type, absl::FunctionRef<Value(Value)> update) {
  Builder& builder = address.builder();
  const Type bits = Type::Integer(type.bits);
  const Value expected = builder.BeginLoop({AtomicLoad(address, bits)})[0];
  const Value desired = Bitcast(update(Bitcast(expected, type)), bits);
  builder.BeginIf(NotEqual(desired, expected));
  const Value found = builder.EndIf({CompareExchange(address, expected, desired)}, {expected})[0];
  builder.EndLoop({found}, NotEqual(found, expected));
}

void AddFloatAtomically(Value address, Value addend) {
  Builder& builder = address.builder();
  if (addend.type() == kF64 || builder.options().fast_math)
    return AtomicUpdate("fadd", address, addend);
  // The hardware flushes denormal floats. Beside a larger addend they vanish in the rounding
  // anyway.
  const Value is_tiny = Abs(addend) < std::ldexp(1.0, -100);
  builder.BeginIf(~is_tiny);
  AtomicUpdate("fadd", address, addend);
  builder.EndIf();
  builder.BeginIf(is_tiny);
  UpdateByExchange(address, kF32, [&](Value sum) { return sum + addend; });
  builder.EndIf();
}

class ScatterKernels {
 public:
  ScatterKernels(Sequence& sequence, const Node& node, Buffers results)
      : sequence_(sequence),
        node_(node),
        attrs_(node.attrs<ScatterAttrs>()),
        results_(results),
        indices_(node.operands[results.size()]),
        updates_(std::span(node.operands).last(results.size())),
        combiner_(*node.instruction->callee()),
        updates_shape_(updates_[0].shape()),
        scatter_dimensions_(OtherDimensions(updates_shape_.rank(), attrs_.update_window_dims)),
        window_targets_(OtherDimensions(node.shape().rank(), attrs_.inserted_window_dims,
                                        attrs_.input_batching_dims)) {
    SortDimensions();
  }

  void Run() {
    if (updates_shape_.element_count() == 0 || node_.shape().element_count() == 0) return;
    const int64_t rivals = LogicalSpace(updates_shape_).Subspace(rival_dimensions_).size();
    if (attrs_.unique_indices || rivals == 1) {
      return ForEachUpdate(&ScatterKernels::ApplyPlainly, Lanes::kAdjacent);
    }
    if (CanBeAtomic()) return ForEachUpdate(&ScatterKernels::ApplyAtomically, Lanes::kSpread);
    if (rivals > kMaxOrderedOverwrites && Overwrites()) return EmitLastWins(rivals);
    EmitInOrder();
  }

 private:
  // One element of the updates, and its place within the operand.
  struct Update {
    Coordinates from;
    Coordinates to;
  };
  // Those of one thread, which all belong to one window.
  using Updates = std::span<const Update>;
  using Action = void (ScatterKernels::*)(Emitter&, Updates) const;
  // Which elements of a window's row a thread takes. Atomics are scalar, so they coalesce only if
  // neighbouring threads have neighbouring elements.
  enum class Lanes : uint8_t { kAdjacent, kSpread };

  // The position among the scatter dimensions of a batching dimension of the indices.
  int64_t BatchPosition(int64_t i) const {
    const int64_t dimension = attrs_.scatter_indices_batching_dims[i];
    return dimension - (dimension > attrs_.index_vector_dim ? 1 : 0);
  }

  void SortDimensions() {
    rival_dimensions_ = scatter_dimensions_;
    for (int64_t i = 0; i < attrs_.input_batching_dims.size(); ++i) {
      std::erase(rival_dimensions_, scatter_dimensions_[BatchPosition(i)]);
    }
    // A lone window does not overlap itself.
    if (LogicalSpace(updates_shape_).Subspace(rival_dimensions_).size() == 1) return;
    for (size_t i = 0; i < window_targets_.size(); ++i) {
      if (attrs_.scatter_dims_to_operand_dims.contains(window_targets_[i])) {
        rival_dimensions_.push_back(attrs_.update_window_dims[i]);
      }
    }
  }

  bool CanBeAtomic() const {
    const Instruction& op = *combiner_.root();
    const ElementType type = node_.type();
    return CombinesParameters(op) && op.element_type() == type && updates_[0].type() == type &&
           (!IsComplex(type) || op.Is(Opcode::kAdd));
  }

  bool Overwrites() const {
    const Graph* graph = sequence_.context().GraphOf(combiner_);
    return graph &&
           std::ranges::equal(graph->outputs(), std::span(graph->inputs()).last(results_.size()));
  }

  // Where the element goes if its window is within the operand. If not, clears `is_within`.
  Coordinates Destination(Emitter& emitter, const Coordinates& from, Value& is_within) const {
    Coordinates batch;
    for (int64_t dimension : scatter_dimensions_) batch.push_back(from[dimension]);
    Coordinates to(node_.shape().rank(), emitter.indexer().Constant(0));
    std::vector<int64_t> window(to.size(), 1);
    for (size_t i = 0; i < window_targets_.size(); ++i) {
      to[window_targets_[i]] = from[attrs_.update_window_dims[i]];
      window[window_targets_[i]] = updates_shape_.dimension(attrs_.update_window_dims[i]);
    }
    for (int64_t i = 0; i < attrs_.input_batching_dims.size(); ++i) {
      to[attrs_.input_batching_dims[i]] = batch[BatchPosition(i)];
    }
    for (int64_t i = 0; int64_t dimension : attrs_.scatter_dims_to_operand_dims) {
      const Scalar start =
          ReadIndexComponent(emitter, indices_, attrs_.index_vector_dim, batch, i++).Run();
      const ClampedIndex clamped = ClampIndex(
          emitter.indexer(), start, node_.shape().dimension(dimension) - window[dimension]);
      to[dimension] = to[dimension] + clamped.index;
      is_within = is_within & clamped.was_within;
    }
    return to;
  }

  // Drops the elements if any of their window is outside the operand.
  void Visit(Emitter& emitter, std::span<const Coordinates> lanes, Action action) const {
    std::vector<Update> updates;
    Value is_within;
    for (const Coordinates& from : lanes) {
      is_within = emitter.builder().Bool(true);
      updates.push_back({from, Destination(emitter, from, is_within)});
    }
    emitter.builder().BeginIf(is_within);
    (this->*action)(emitter, updates);
    emitter.builder().EndIf();
  }

  void ForEachUpdate(Action action, Lanes lanes) {
    const Space space = PhysicalSpace(updates_shape_);
    const int64_t minor = space.MinorDimension();
    const int64_t row = attrs_.update_window_dims.contains(minor) ? space.sizes()[minor] : 1;
    int64_t width = sequence_.VectorWidth(updates_, space.size(), row);
    while (lanes == Lanes::kSpread && width > 1 && row / width < kLeastSpread) width /= 2;
    const int64_t spread = lanes == Lanes::kSpread ? row / width : 1;
    sequence_.Launch({space.size() / width, [&](Emitter& emitter, Index thread) {
                        emitter.set_vector_width(spread == 1 ? width : 1);
                        const Index first = thread / spread * (spread * width) + thread % spread;
                        std::vector<Coordinates> places(width);
                        for (int64_t lane = 0; lane < width; ++lane) {
                          places[lane] = space.Delinearize(first + lane * spread);
                        }
                        Visit(emitter, places, action);
                      }});
  }

  Scalars Combined(Emitter& emitter, const Update& update) const {
    const bool overwrites = Overwrites();
    Scalars arguments;
    for (const Buffer& result : results_) {
      const ElementType type = result.shape.element_type();
      Values parts;
      for (int part = 0; part < PartCount(type) && !overwrites; ++part) {
        parts.push_back(Load(emitter.AddressOf(result, emitter.OffsetOf(result, update.to), part),
                             MemoryType(type)));
      }
      arguments.push_back(overwrites ? Zero(emitter.builder(), type) : FromMemory(type, parts));
    }
    for (Array array : updates_) arguments.push_back(emitter.Read(array, update.from).Run());
    return emitter.Apply(combiner_, arguments).Run();
  }

  void ApplyPlainly(Emitter& emitter, Updates updates) const {
    std::vector<std::vector<Placed>> elements(results_.size());
    for (const Update& update : updates) {
      for (size_t i = 0; const Scalar& value : Combined(emitter, update)) {
        elements[i].push_back({emitter.OffsetOf(results_[i], update.to), value});
        ++i;
      }
    }
    for (size_t i = 0; i < results_.size(); ++i) emitter.Store(results_[i], elements[i]);
  }

  void ApplyAtomically(Emitter& emitter, Updates updates) const {
    std::vector<Placed> elements;
    for (const auto& [from, to] : updates) {
      elements.push_back(
          {emitter.OffsetOf(results_[0], to), emitter.Read(updates_[0], from).Run()});
    }
    for (const auto& [offset, element] : elements) CombineAtomically(emitter, offset, element);
  }

  void CombineAtomically(Emitter& emitter, Index offset, const Scalar& element) const {
    const Opcode op = combiner_.root()->opcode();
    if (op == Opcode::kAdd && element.value.type().is_float()) {
      for (int part = 0; Value addend : Flatten({element})) {
        AddFloatAtomically(emitter.AddressOf(results_[0], offset, part++), addend);
      }
      return;
    }
    const Value address = emitter.AddressOf(results_[0], offset);
    if (op == Opcode::kAdd && IsFloat(element.type) && BitWidth(element.type) == 16) {
      return AtomicUpdate("fadd", address, AsNarrowFloat(element));  // This one keeps denormals.
    }
    if (const std::string_view atomic = IntegerAtomic(op, element.type); !atomic.empty()) {
      return AtomicUpdate(atomic, address, element.value);
    }
    UpdateByExchange(address, MemoryType(element.type), [&](Value old) {
      return ToMemory(
          emitter.Apply(combiner_, {FromMemory(element.type, std::span(&old, 1)), element})
              .Run()[0])[0];
    });
  }

  // The updates that could meet, in the order in which they apply.
  Space RivalSpace() const {
    return Space(LogicalSpace(updates_shape_).Subspace(rival_dimensions_).sizes());
  }

  void EmitInOrder() {
    const std::vector<int64_t> apart = OtherDimensions(updates_shape_.rank(), rival_dimensions_);
    const Space threads = PhysicalSpace(updates_shape_).Subspace(apart);
    sequence_.Launch({threads.size(), [&](Emitter& emitter, Index thread) {
                        CountedLoop loop(emitter.indexer().Constant(0), RivalSpace().size(), 1);
                        Coordinates from(updates_shape_.rank());
                        for (size_t i = 0; Index index : threads.Delinearize(thread))
                          from[apart[i++]] = index;
                        for (size_t i = 0; Index index : RivalSpace().Delinearize(loop.counter())) {
                          from[rival_dimensions_[i++]] = index;
                        }
                        Visit(emitter, {&from, 1}, &ScatterKernels::ApplyPlainly);
                        loop.End();
                      }});
  }

  // The winner is the same all along the window's dimensions that the indices do not move, so
  // one slot serves them all.
  void EmitLastWins(int64_t rivals) {
    keyed_dimensions_ = attrs_.scatter_dims_to_operand_dims.ToVector();
    keyed_dimensions_.append_range(attrs_.input_batching_dims);
    winners_ = sequence_.AddScratch(rivals > INT32_MAX ? ElementType::kS64 : ElementType::kS32,
                                    LogicalSpace(node_.shape()).Subspace(keyed_dimensions_).size());
    std::vector<int64_t> sizes = updates_shape_.dimensions().ToVector();
    for (int64_t dimension : attrs_.update_window_dims) {
      if (!std::ranges::contains(rival_dimensions_, dimension)) sizes[dimension] = 1;
    }
    sequence_.Launch({winners_.shape.element_count(), [&](Emitter& emitter, Index thread) {
                        emitter.Store(winners_, thread,
                                      Zero(emitter.builder(), winners_.shape.element_type()));
                      }});
    const Space competitors(sizes);
    sequence_.Launch({competitors.size(), [&](Emitter& emitter, Index thread) {
                        const Coordinates from = competitors.Delinearize(thread);
                        Visit(emitter, {&from, 1}, &ScatterKernels::Compete);
                      }});
    ForEachUpdate(&ScatterKernels::ApplyWinners, Lanes::kAdjacent);
  }

  static Index Project(Emitter& emitter, const Space& space, std::span<const int64_t> dimensions,
                       const Coordinates& at) {
    Coordinates part;
    for (int64_t dimension : dimensions) part.push_back(at[dimension]);
    return space.Linearize(emitter.indexer(), part);
  }

  Index WinnerSlot(Emitter& emitter, const Update& update) const {
    return Project(emitter, LogicalSpace(node_.shape()).Subspace(keyed_dimensions_),
                   keyed_dimensions_, update.to);
  }

  Value Rank(Emitter& emitter, const Update& update) const {
    return ZeroExtend(Emit(Project(emitter, RivalSpace(), rival_dimensions_, update.from)),
                      RegisterType(winners_.shape.element_type()));
  }

  void Compete(Emitter& emitter, Updates updates) const {
    for (const Update& update : updates) {
      AtomicUpdate("max", emitter.AddressOf(winners_, WinnerSlot(emitter, update)),
                   Rank(emitter, update));
    }
  }

  void ApplyWinners(Emitter& emitter, Updates updates) const {
    auto share_a_slot = [&](const Update& a, const Update& b) {
      return WinnerSlot(emitter, a) == WinnerSlot(emitter, b);
    };
    for (const auto group : updates | std::views::chunk_by(share_a_slot)) {
      const Scalar winner = emitter.Load(winners_, WinnerSlot(emitter, group.front()));
      emitter.builder().BeginIf(Equal(winner.value, Rank(emitter, group.front())));
      ApplyPlainly(emitter, group);
      emitter.builder().EndIf();
    }
  }

  Sequence& sequence_;
  const Node& node_;
  const ScatterAttrs& attrs_;
  Buffers results_;
  Array indices_;
  std::span<const Array> updates_;
  const Computation& combiner_;
  Shape updates_shape_;
  std::vector<int64_t> scatter_dimensions_;  // Of the updates: those that select an index vector.
  std::vector<int64_t> window_targets_;      // Of the operand: where the window's dimensions go.
  std::vector<int64_t> rival_dimensions_;    // Of the updates: those along which two may meet.
  std::vector<int64_t> keyed_dimensions_;    // Of the operand: those that select a winner's slot.
  Buffer winners_;
};

}  // namespace

void EmitScatter(Sequence& sequence, const Node& node, Buffers results) {
  ScatterKernels(sequence, node, results).Run();
}

}  // namespace hlo::gpu::codegen
