#include "lib/codegen/elements/emitter.h"

#include <algorithm>

#include "hlo/support/error.h"
#include "hlo/support/source.h"
#include "lib/codegen/elements/folds.h"
#include "lib/codegen/elements/movement.h"
#include "lib/codegen/elements/windows.h"
#include "lib/codegen/ssa/arithmetic.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {
namespace {

// Unrolling a window for each lane of a vector stays below this.
constexpr int64_t kMaxCopiesPerOp = 100;
constexpr int64_t kFreeSteps = 4096;
// Computations that apply each other can stand for exponentially many ops.
constexpr int64_t kMaxSteps = 1'000'000;
// Threads whose elements are further apart than this hardly want their neighbours.
constexpr int64_t kMaxDenseBytes = 128;

std::vector<int64_t> KeyOf(const Node& node, const Coordinates& at) {
  std::vector<int64_t> key = {node.id};
  for (Index index : at) key.push_back(index->id);
  return key;
}

bool IsVisible(const Builder& builder, const Scalars& scalars) {
  return std::ranges::all_of(scalars, [&](const Scalar& scalar) {
    return builder.IsVisible(scalar.value) &&
           (scalar.imaginary.is_null() || builder.IsVisible(scalar.imaginary));
  });
}

Scalars StandIns(Builder& builder, const Node& node) {
  Scalars zeros;
  for (Shape shape : node.shapes) {
    zeros.push_back(Zero(builder, shape.is_array() ? shape.element_type() : ElementType::kPred));
  }
  return zeros;
}

// The offset rounded down to a multiple of `lanes`, which all its terms are.
std::pair<Index, int64_t> SplitLane(Index offset, int64_t lanes) {
  const int64_t lane = offset->constant - FloorDivide(offset->constant, lanes) * lanes;
  return {offset - lane, lane};
}

}  // namespace

const Buffer* Context::FindStored(Array array) const {
  auto found = stored_.find({array.node, array.leaf});
  return found == stored_.end() ? nullptr : &found->second;
}

std::vector<const Node*> Context::Region(std::span<const Array> roots) const {
  return Ancestors(roots, [&](Array array) { return array.size() == 0 || FindStored(array); });
}

const Graph* Context::GraphOf(const Computation& computation) {
  std::unique_ptr<Graph>& graph = graphs_[&computation];
  if (!graph && status_.ok()) {
    absl::StatusOr<std::unique_ptr<Graph>> made = Graph::Of(computation);
    Fail(made.status());
    if (made.ok()) graph = *std::move(made);
  }
  return graph.get();
}

Task<Scalar> Emitter::Read(Array array, const Coordinates& at) {
  const Node& node = *array.node;
  if (array.size() == 0) co_return Zero(builder_, array.type());
  if (reader_ && frame_ == &kernel_frame_) {
    if (const std::optional<Scalar> kept = reader_(array, at)) co_return *kept;
  }
  if (const Buffer* buffer = context_.FindStored(array)) co_return ReadStored(array, *buffer, at);
  std::vector<int64_t> key = KeyOf(node, at);
  auto known = frame_->known.find(key);
  if (known != frame_->known.end() && IsVisible(builder_, known->second)) {
    co_return known->second[array.leaf];
  }
  if (!MayCompute(node)) co_return StandIns(builder_, node)[array.leaf];

  Scalars results = co_await Compute(node, at);
  // Under mixed precision, any op may be written with another type than it computes in.
  for (size_t i = 0; i < results.size(); ++i) {
    if (node.shapes[i].is_array()) results[i] = Convert(results[i], node.shapes[i].element_type());
  }
  co_return (frame_->known[std::move(key)] = std::move(results))[array.leaf];
}

bool Emitter::MayCompute(const Node& node) {
  if (provided_.contains(&node)) has_missed_ = true;
  if (frame_ == &kernel_frame_ && context_.limits_growth) {
    computed_.insert(&node);
    if (++kernel_steps_ > kFreeSteps + kMaxCopiesPerOp * std::ssize(computed_)) {
      context_.is_overgrown = true;
    }
  }
  if (++all_steps_ == kMaxSteps) {
    context_.Fail(Error(node.instruction->location(),
                        "the kernel that computes '{}' would have more than {} operations",
                        node.instruction->name(), kMaxSteps));
  }
  return !has_missed_ && !context_.is_overgrown && context_.status().ok();
}

Task<Scalars> Emitter::Compute(const Node& node, const Coordinates& at) {
  SetLine(node);
  if (HasTrait(node.opcode, kElementwise) || node.Is(Opcode::kMap)) {
    Scalars operands;
    const Coordinates whole;
    for (Array operand : node.operands) {
      operands.push_back(co_await Read(operand, operand.shape().rank() == 0 ? whole : at));
    }
    if (node.Is(Opcode::kMap)) co_return co_await Apply(*node.instruction->callee(), operands);
    SetLine(node);
    const Scalar result = ApplyElementwise(*node.instruction, std::move(operands));
    if (!result.value.is_null()) co_return Scalars{result};
    co_return Unsupported(node, Format(" of {}", node.operands[0].type()));
  }
  if (node.Is(Opcode::kParameter)) co_return Scalars{(*frame_->arguments)[node.id]};
  if (node.Is(Opcode::kConstant)) co_return Scalars{ReadConstant(node, at)};
  if (IsFold(node)) co_return co_await ComputeFold(*this, node, at);
  if (node.Is(Opcode::kReduceWindow)) co_return co_await ComputeReduceWindow(*this, node, at);
  if (node.Is(Opcode::kSelectAndScatter))
    co_return co_await ComputeSelectAndScatter(*this, node, at);
  if (Movement* movement = FindMovement(node)) {
    const Scalar result = co_await movement(*this, node, at);
    co_return Scalars{result};
  }
  co_return Unsupported(node, frame_ == &kernel_frame_ ? "" : " inside a computation on scalars");
}

Task<Scalars> Emitter::Apply(const Computation& computation, const Scalars& arguments) {
  Scalars results;
  const Graph* graph = context_.GraphOf(computation);
  if (!graph) {
    for (Shape leaf : computation.root()->shape().Leaves()) {
      results.push_back(Zero(builder_, leaf.element_type()));
    }
    co_return results;
  }
  // The inputs of a graph are its first nodes, so their ids number the arguments.
  Frame frame = {.arguments = &arguments};
  Frame* caller = std::exchange(frame_, &frame);
  const Coordinates whole;
  for (Array output : graph->outputs()) results.push_back(co_await Read(output, whole));
  frame_ = caller;
  co_return results;
}

void Emitter::Provide(const Node& node, const Coordinates& at, Scalars value) {
  provided_.insert(&node);
  kernel_frame_.known[KeyOf(node, at)] = std::move(value);
}

Scalars Emitter::Unsupported(const Node& node, std::string_view detail) {
  context_.Fail(Error(node.instruction->location(), "'{}'{} is not supported yet in GPU kernels",
                      node.opcode, detail));
  return StandIns(builder_, node);
}

void Emitter::SetLine(const Node& node) {
  const Source* source = context_.options().line_info;
  const Location location = node.instruction->location();
  if (source && location.known()) builder_.set_line(source->LineOf(location));
}

Scalar Emitter::ReadStored(Array array, const Buffer& buffer, const Coordinates& at) {
  const auto substitute = substitutes_.find({array.node, array.leaf});
  if (substitute != substitutes_.end()) return substitute->second;
  const Index offset = OffsetOf(buffer, at);
  accesses_.push_back({array, offset});
  return Load(buffer, offset);
}

Scalar Emitter::ReadConstant(const Node& node, const Coordinates& at) {
  const Literal& literal = node.literal;
  if (!literal.is_known()) {
    context_.Fail(Error(node.instruction->location(),
                        "the value of '{}' was written as {{...}}, so no kernel can contain it",
                        node.instruction->name()));
    return Zero(builder_, node.type());
  }
  const Index offset = LogicalSpace(node.shape()).Linearize(indexer_, at);
  if (offset->terms.empty()) return LiteralElement(builder_, literal, offset->constant);
  auto [table, is_new] = tables_.try_emplace(&node);
  if (is_new && !literal.IsSplat()) table->second = builder_.ConstantArray(literal.bytes());
  if (table->second.is_null()) return LiteralElement(builder_, literal, 0);
  return LoadFrom(table->second, Shape::Array(node.type(), node.shape().dimensions()), offset);
}

Index Emitter::OffsetOf(const Buffer& buffer, const Coordinates& at) {
  return PhysicalSpace(buffer.shape).Linearize(indexer_, at);
}

Value Emitter::AddressOf(const Buffer& buffer, Index offset, int part) {
  const ElementType type = buffer.shape.element_type();
  return Address(builder_.Parameter(buffer.argument), MemoryType(type),
                 offset * PartCount(type) + part);
}

// Loads of neighbours are then one load, since the builder merges equal ones.
int64_t Emitter::LanesFor(Shape shape, Index offset) const {
  const int64_t bytes = ByteWidth(shape.element_type());
  int64_t lanes = kVectorBytes / bytes;
  while (lanes > 1 && (shape.element_count() % lanes != 0 || !TermsAreMultiplesOf(offset, lanes))) {
    lanes /= 2;
  }
  int64_t nearest = INT64_MAX;
  for (const IndexTerm& term : offset->terms) nearest = std::min(nearest, std::abs(term.factor));
  if (nearest <= vector_width_) return std::min(lanes, vector_width_);
  return nearest <= kMaxDenseBytes / bytes ? lanes : 1;
}

Scalar Emitter::Load(const Buffer& buffer, Index offset) {
  const Value parameter = builder_.Parameter(buffer.argument);
  return buffer.argument.kind == KernelArgument::Kind::kValue
             ? FromBits(buffer.shape.element_type(), parameter)
             : LoadFrom(parameter, buffer.shape, offset);
}

Scalar Emitter::LoadFrom(Value base, Shape shape, Index offset) {
  const ElementType type = shape.element_type();
  if (IsPacked(shape)) {
    const int64_t per_byte = 8 / StoredBits(shape);
    const Value byte = LoadInvariant(Address(base, kI8, offset / per_byte), kI8);
    return FromBits(type, byte >> ZeroExtend(Emit(offset % per_byte * StoredBits(shape)), kI8));
  }
  const int parts = PartCount(type);
  const int64_t lanes = LanesFor(shape, offset);
  const auto [first, lane] = SplitLane(offset, lanes);
  const Value alone =
      LoadInvariant(Address(base, MemoryType(type), offset * parts), MemoryType(type));
  const Value vector = LoadInvariant(Address(base, MemoryType(type), first * parts),
                                     MemoryType(type).WithLanes(lanes * parts));
  Values values;
  for (int part = 0; part < parts; ++part)
    values.push_back(ExtractLane(vector, lane * parts + part));
  if (parts == 1 && lanes > 1) builder_.OfferNarrowLoad(values[0], alone);
  return FromMemory(type, values);
}

void ForEachVector(std::vector<Placed> elements, absl::FunctionRef<int64_t(Index first)> lanes_at,
                   absl::FunctionRef<void(Index first, Value vector)> visit) {
  std::ranges::stable_sort(elements, {},
                           [](const Placed& placed) { return placed.offset->constant; });
  for (std::span<const Placed> rest = elements; !rest.empty();) {
    const Index first = rest[0].offset;
    int64_t run = 1;
    while (run < std::ssize(rest) && rest[run].offset == first + run) ++run;
    int64_t lanes = lanes_at(first);
    while (lanes > run || first->constant % lanes != 0) lanes /= 2;
    Values values;
    for (const Placed& placed : rest.first(lanes)) values.append_range(ToMemory(placed.scalar));
    visit(first, MakeVector(values));
    rest = rest.subspan(lanes);
  }
}

void Emitter::Store(const Buffer& buffer, std::span<const Placed> elements) {
  std::vector<Placed> converted;
  for (const auto& [offset, scalar] : elements) {
    converted.push_back({offset, Convert(scalar, buffer.shape.element_type())});
  }
  ForEachVector(
      std::move(converted), [&](Index first) { return LanesFor(buffer.shape, first); },
      [&](Index first, Value vector) { codegen::Store(AddressOf(buffer, first), vector); });
}

void Emitter::Store(const Buffer& buffer, Index offset, const Scalar& scalar) {
  const Placed elements[] = {{offset, scalar}};
  Store(buffer, elements);
}

}  // namespace hlo::gpu::codegen
