#include "lib/codegen/kernels/sequence.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "hlo/support/error.h"
#include "lib/codegen/elements/folds.h"
#include "lib/codegen/kernels/skeletons.h"
#include "lib/codegen/ssa/arithmetic.h"
#include "lib/codegen/ssa/machine.h"

namespace hlo::gpu::codegen {
namespace {

constexpr int64_t kMaxPiecesPerKernel = 48;
// CUDA's limits.
constexpr int64_t kMaxBlocks = INT32_MAX;
constexpr int64_t kMaxParameters = 32764 / 8;

constexpr int64_t kMaxVectorWidth = 8;
constexpr int64_t kMaxVectorsAtOnce = 8;
// With half of its threads resident, an H100 needs about this much from each to saturate memory.
constexpr int64_t kBytesAtOnce = 64;
// Fewer threads than this are too few to give any of them more than one element.
constexpr int64_t kLeastVectorThreads = 4096;

// The instructions that a thread may spend on several elements. Longer code takes longer to
// compile, which only a large array repays.
int64_t CodeBudget(int64_t count) { return count >= 8 * kThreadsToFillDevice ? 1024 : 256; }

int64_t CodeSizeOf(const Node& node) {
  int64_t size = 1;
  if (node.Is(Opcode::kSine, Opcode::kCosine, Opcode::kTan, Opcode::kPower, Opcode::kRemainder,
              Opcode::kAtan2, Opcode::kSelectAndScatter)) {
    size = 100;
  } else if (HasAttrs<AccuracyAttrs>(node.opcode) || node.Is(Opcode::kDivide, Opcode::kGather)) {
    size = 16;
  } else if ((IsFold(node) && !IsSharedFold(node)) || node.Is(Opcode::kReduceWindow)) {
    size = 40;
  } else if (node.Is(Opcode::kPad, Opcode::kConcatenate, Opcode::kDynamicUpdateSlice)) {
    size = 2 * std::ssize(node.operands);
  } else if (!HasTrait(node.opcode, kElementwise)) {
    return 0;
  }
  if (IsFloat(node.type()) && BitWidth(node.type()) <= 8) size += 24;
  return IsComplex(node.type()) || node.type() == ElementType::kF64 ? 4 * size : size;
}

// How far apart slices put the elements that neighbouring results read, up to a vector.
int64_t WidestStride(std::span<const Node* const> region) {
  absl::flat_hash_map<const Node*, int64_t> strides;
  for (const Node* node : region) {
    int64_t stride = 1;
    for (Array operand : node->operands) stride = std::max(stride, strides[operand.node]);
    if (node->Is(Opcode::kSlice) && node->shape().rank() > 0) {
      const int64_t minor = node->shape().layout().minor_to_major[0];
      stride = SaturatingProduct(stride, node->attrs<SliceAttrs>().slice[minor].stride);
    }
    // Padding between elements undoes it.
    strides[node] = node->Is(Opcode::kPad) ? 1 : std::min(stride, kVectorBytes);
  }
  return region.empty() ? 1 : strides[region.back()];
}

Scalars MapValues(const Scalars& scalars, Value (*shuffle)(Value, int64_t), int64_t argument) {
  Values values = Flatten(scalars);
  for (Value& value : values) value = shuffle(value, argument);
  return Unflatten(scalars, values);
}

}  // namespace

Buffer Sequence::AddScratch(Shape shape) {
  shape = Shape::Array(shape.element_type(), shape.dimensions(), {shape.layout().minor_to_major});
  scratch_bytes_.push_back(shape.byte_size());
  return {{KernelArgument::Kind::kScratch, std::ssize(scratch_bytes_) - 1}, shape};
}

Buffer Sequence::AddScratch(ElementType type, int64_t count) {
  return AddScratch(Shape::Array(type, {count}));
}

void Sequence::Launch(Emitter& emitter, int64_t blocks, int64_t threads) {
  if (!context_.status().ok() || context_.is_overgrown) return;
  KernelLaunch launch = {.blocks = blocks, .threads = threads};
  Kernel kernel = emitter.builder().Finish(threads, launch.arguments);
  launch.shared_bytes = kernel.shared_bytes;
  auto check = [&](int64_t needed, int64_t allowed, std::string_view what) {
    if (needed <= allowed) return;
    context_.Fail(Error(instruction_.location(),
                        "the kernel for '{}' needs {} {}, but CUDA allows {}", instruction_.name(),
                        needed, what, allowed));
  };
  check(blocks, kMaxBlocks, "blocks");
  check(kernel.parameter_count, kMaxParameters, "parameters");
  check(kernel.shared_bytes, kMaxSharedBytes, "bytes of shared memory");
  steps_.push_back({std::move(kernel), std::move(launch)});
}

void Sequence::Launch(std::span<const Piece> pieces) {
  while (!pieces.empty()) {
    const auto batch = pieces.first(std::min<size_t>(pieces.size(), kMaxPiecesPerKernel));
    pieces = pieces.subspan(batch.size());
    const int64_t most = std::ranges::max_element(batch, {}, &Piece::threads)->threads;
    if (most == 0) continue;
    const int64_t threads =
        std::min(kLoopThreads / kWarpSize, CeilDivide(most, kWarpSize)) * kWarpSize;
    int64_t blocks = 0;
    for (const Piece& piece : batch) blocks += CeilDivide(piece.threads, threads);

    Emitter emitter(context_);
    const Index thread = BlockIndex(emitter, blocks) * threads + ThreadIndex(emitter, threads);
    const Index position = emitter.indexer().Variable(Emit(thread), thread->range);
    for (int64_t first = 0; const Piece& piece : batch) {
      if (piece.threads == 0) continue;
      emitter.builder().BeginIf(IsBelow(position - first, piece.threads));
      emitter.set_vector_width(1);
      piece.emit(emitter, Assume(position - first, {0, piece.threads - 1}));
      emitter.builder().EndIf();
      first += CeilDivide(piece.threads, threads) * threads;
    }
    Launch(emitter, blocks, threads);
  }
}

int64_t Sequence::CodeSize(std::span<const Array> roots) const {
  int64_t size = 0;
  for (const Node* node : context_.Region(roots)) {
    // A scalar is computed once, however many elements a thread has.
    if (node->shape().element_count() > 1) size += CodeSizeOf(*node);
  }
  return size;
}

std::vector<int64_t> Sequence::BulkWidths(std::span<const Array> roots, int64_t count) const {
  std::vector<int64_t> widths;
  absl::flat_hash_set<std::pair<const Node*, int64_t>> seen;
  auto consider = [&](Array array) {
    if (context_.FindStored(array) && array.size() >= count &&
        seen.emplace(array.node, array.leaf).second) {
      widths.push_back(ByteWidth(array.type()));
    }
  };
  std::ranges::for_each(roots, consider);
  for (const Node* node : context_.Region(roots)) std::ranges::for_each(node->operands, consider);
  return widths;
}

int64_t Sequence::VectorsAtOnce(std::span<const Array> roots, int64_t count, int64_t width) const {
  const int64_t bytes = width * std::ranges::fold_left(BulkWidths(roots, count), 0, std::plus());
  const int64_t code = width * CodeSize(roots);
  int64_t vectors = 1;
  while (vectors < kMaxVectorsAtOnce && vectors * bytes < kBytesAtOnce &&
         2 * vectors * code <= CodeBudget(count)) {
    vectors *= 2;
  }
  return vectors;
}

int64_t Sequence::VectorWidth(std::span<const Array> roots, int64_t count, int64_t run) const {
  // The widest array that moves in bulk gets 16 bytes per thread, so every access is coalesced.
  const int64_t widest =
      std::ranges::fold_left(BulkWidths(roots, count), int64_t{1}, std::ranges::max);
  const int64_t code = CodeSize(roots);
  int64_t width = std::min(kMaxVectorWidth, kVectorBytes / widest);
  const int64_t stride = WidestStride(context_.Region(roots));
  while (width > 1 && (width * widest * stride > 2 * kVectorBytes || run % width != 0 ||
                       code * width > CodeBudget(count) || count / width < kLeastVectorThreads)) {
    width /= 2;
  }
  return width;
}

Index ThreadIndex(Emitter& emitter, int64_t threads) {
  return emitter.indexer().Variable(ThreadId(emitter.builder()), {0, threads - 1});
}

Index BlockIndex(Emitter& emitter, int64_t blocks) {
  return emitter.indexer().Variable(BlockId(emitter.builder()), {0, blocks - 1});
}

SharedScalars::SharedScalars(Builder& builder, Scalars like, int64_t count, int least_bits)
    : like_(std::move(like)), least_bits_(least_bits) {
  for (Value value : Flatten(like_)) arrays_.push_back(builder.SharedArray(SlotType(value), count));
}

Type SharedScalars::SlotType(Value value) const {
  return value.type().bits < least_bits_ ? Type::Integer(least_bits_) : value.type();
}

Scalars SharedScalars::Load(Index slot) const {
  Values values = Flatten(like_);
  for (size_t i = 0; i < values.size(); ++i) {
    const Type type = SlotType(values[i]);
    values[i] =
        Cast("trunc", codegen::Load(Address(arrays_[i], type, slot), type), values[i].type());
  }
  return Unflatten(like_, values);
}

void SharedScalars::Store(Index slot, const Scalars& scalars) const {
  for (size_t i = 0; Value value : Flatten(scalars)) {
    const Type type = SlotType(value);
    codegen::Store(Address(arrays_[i++], type, slot), Cast("zext", value, type));
  }
}

int64_t ByteSize(const Scalars& scalars) {
  int64_t bytes = 0;
  for (const Scalar& scalar : scalars) bytes += ByteWidth(scalar.type);
  return bytes;
}

Scalars ShuffleXor(const Scalars& scalars, int64_t mask) {
  return MapValues(scalars, ShuffleXor, mask);
}

Scalars ShuffleUp(const Scalars& scalars, int64_t distance) {
  return MapValues(scalars, ShuffleUp, distance);
}

}  // namespace hlo::gpu::codegen
