// Which elements of its operands an element of each op reads. Whatever is not stated here is
// kOther, which is always safe: it only keeps a dimension from being a batch axis.
#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "hlo/ir/dimensions.h"
#include "lib/gpu/loop_kernels/steps.h"

namespace hlo::gpu::loops {
namespace {

using Origins = std::span<Origin>;

uint32_t Bit(int64_t dimension) { return uint32_t{1} << dimension; }
Origin Same(int64_t dimension) {
  return {Origin::Kind::kSame, static_cast<int32_t>(dimension), Bit(dimension)};
}

// For ops that keep their dimensions in order, and move along some.
void FollowInOrder(Origins origins, auto is_unmoved) {
  for (int64_t i = 0; i < std::ssize(origins); ++i) {
    origins[i] = is_unmoved(i) ? Same(i) : Origin{.mask = Bit(i)};
  }
}

void FollowReshape(Origins origins, Shape from, Shape to) {
  for (int64_t i = 0, j = 0; i < from.rank();) {
    if (from.dimension(i) == 1) {
      ++i;
      continue;
    }
    while (to.dimension(j) == 1) ++j;
    const int64_t first = i, leading = j;
    int64_t have = from.dimension(i++), want = to.dimension(j++);
    while (have != want) {
      have < want ? have *= from.dimension(i++) : want *= to.dimension(j++);
    }
    for (int64_t k = first; k < i; ++k) origins[k].mask = Bit(j) - Bit(leading);
    const bool is_kept = i == first + 1 && j == leading + 1;
    origins[first].kind = is_kept ? Origin::Kind::kSame : Origin::Kind::kLeading;
    origins[first].dimension = static_cast<int32_t>(leading);
  }
}

void FollowReduce(Origins origins, const Array& reduce) {
  const IntList reduced = reduce.instruction->attrs<ReduceAttrs>().dimensions;
  int64_t kept = 0, term = reduce.shape.rank();
  for (int64_t i = 0; i < std::ssize(origins); ++i) {
    origins[i] = Same(reduced.contains(i) ? term++ : kept++);
  }
}

void FollowDot(Origins origins, const Array& dot, size_t side) {
  const auto& attrs = dot.instruction->attrs<DotAttrs>();
  const IntList batch = side == 0 ? attrs.lhs_batch_dims : attrs.rhs_batch_dims;
  const IntList contracting = side == 0 ? attrs.lhs_contracting_dims : attrs.rhs_contracting_dims;
  const int64_t rank = dot.shape.rank();
  for (int64_t i = 0; i < batch.size(); ++i) origins[batch[i]] = Same(i);
  for (int64_t i = 0; i < contracting.size(); ++i) origins[contracting[i]] = Same(rank + i);
  const std::vector<int64_t> free = OtherDimensions(std::ssize(origins), batch, contracting);
  int64_t next = side == 0 ? batch.size() : rank - std::ssize(free);
  for (const int64_t dimension : free) origins[dimension] = Same(next++);
}

void FollowGather(Origins origins, const Array& gather, size_t operand, Shape shape) {
  const auto& attrs = gather.instruction->attrs<GatherAttrs>();
  const std::vector<int64_t> batch = OtherDimensions(gather.shape.rank(), attrs.offset_dims);
  const auto of_indices = [&](int64_t dimension) {
    return Same(batch[dimension - (dimension > attrs.index_vector_dim ? 1 : 0)]);
  };
  if (operand == 1) {
    for (int64_t i = 0; i < shape.rank(); ++i) {
      if (i != attrs.index_vector_dim) origins[i] = of_indices(i);
    }
    return;
  }
  for (const int64_t dimension : attrs.start_index_map) {
    for (const int64_t along : batch) origins[dimension].mask |= Bit(along);
  }
  for (int64_t i = 0; const int64_t dimension : OtherDimensions(
                          shape.rank(), attrs.collapsed_slice_dims, attrs.operand_batching_dims)) {
    const int64_t offset = attrs.offset_dims[i++];
    origins[dimension].mask |= Bit(offset);
    if (attrs.slice_sizes[dimension] == shape.dimension(dimension))
      origins[dimension] = Same(offset);
  }
  for (int64_t i = 0; i < attrs.operand_batching_dims.size(); ++i) {
    origins[attrs.operand_batching_dims[i]] = of_indices(attrs.start_indices_batching_dims[i]);
  }
}

void FollowConvolution(Origins origins, const Array& convolution, size_t side) {
  const auto& attrs = convolution.instruction->attrs<ConvolutionAttrs>();
  const auto& [input, kernel, output] = attrs.dimensions;
  if (side == 1) {
    origins[kernel.batch].mask = Bit(output.feature);
    return;
  }
  for (int64_t i = 0; i < input.spatial.size(); ++i) {
    origins[input.spatial[i]].mask = Bit(output.spatial[i]);
  }
  origins[input.batch].mask = Bit(output.batch);
  if (attrs.batch_group_count == 1) origins[input.batch] = Same(output.batch);
}

void Follow(Origins origins, const Array& op, size_t operand, Shape shape) {
  const Instruction& instruction = *op.instruction;
  const auto keeps_size = [&](int64_t i) {
    return i < op.shape.rank() && shape.dimension(i) == op.shape.dimension(i);
  };
  if (op.kind != Array::Kind::kOp) return FollowInOrder(origins, keeps_size);
  switch (instruction.opcode()) {
    case Opcode::kBroadcast:
      std::ranges::transform(instruction.attrs<DimensionsAttrs>().dimensions, origins.begin(),
                             Same);
      return;
    case Opcode::kTranspose:
      for (int64_t i = 0; const int64_t from : instruction.attrs<DimensionsAttrs>().dimensions) {
        origins[from] = Same(i++);
      }
      return;
    case Opcode::kReverse:
      return FollowInOrder(origins, [&](int64_t i) {
        return !instruction.attrs<DimensionsAttrs>().dimensions.contains(i);
      });
    case Opcode::kPad:
      return FollowInOrder(origins, [&](int64_t i) {
        const PadDimension& pad = instruction.attrs<PadAttrs>().padding[i];
        return pad.low == 0 && pad.high == 0 && pad.interior == 0;
      });
    case Opcode::kReduceWindow:
      return FollowInOrder(origins, [&](int64_t i) {
        const WindowDimension& window = instruction.attrs<ReduceWindowAttrs>().window[i];
        return window.size == 1 && window.stride == 1 && window.padding_low == 0 &&
               window.padding_high == 0 && window.base_dilation == 1;
      });
    case Opcode::kReshape:
      return FollowReshape(origins, shape, op.shape);
    case Opcode::kReduce:
      return FollowReduce(origins, op);
    case Opcode::kDot:
      return FollowDot(origins, op, operand);
    case Opcode::kGather:
      return FollowGather(origins, op, operand, shape);
    case Opcode::kConvolution:
      return FollowConvolution(origins, op, operand);
    default:  // Elementwise ops, slices, updates and concatenate move only where sizes differ.
      return FollowInOrder(origins, keeps_size);
  }
}

}  // namespace

void FindOrigins(Graph& graph) {
  for (Array& array : graph.arrays) {
    for (size_t i = 0; i < array.operands.size(); ++i) {
      Operand& operand = array.operands[i];
      const Shape shape = graph[operand.array].shape;
      operand.origins.resize(shape.rank());
      if (shape.rank() > 0) Follow(operand.origins, array, i, shape);
      for (int64_t dimension = 0; dimension < shape.rank(); ++dimension) {
        if (shape.dimension(dimension) == 1) operand.origins[dimension] = {Origin::Kind::kFixed};
      }
    }
  }
}

Sizes TermSizes(const Graph& graph, const Array& fold) {
  std::vector<int64_t> dimensions;
  if (fold.Is(Opcode::kDot)) {
    dimensions = fold.instruction->attrs<DotAttrs>().lhs_contracting_dims.ToVector();
  } else {
    dimensions = fold.instruction->attrs<ReduceAttrs>().dimensions.ToVector();
    std::ranges::sort(dimensions);
  }
  Sizes sizes;
  for (const int64_t dimension : dimensions) {
    sizes.push_back(graph[fold.operands[0].array].shape.dimension(dimension));
  }
  return sizes;
}

}  // namespace hlo::gpu::loops
