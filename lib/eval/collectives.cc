#include "lib/eval/collectives.h"

#include <algorithm>
#include <cstring>

#include "hlo/eval/values.h"
#include "lib/eval/scalar_function.h"

namespace hlo::eval {
namespace {

using enum Opcode;
using Members = std::span<const Values>;
using Results = absl::StatusOr<std::vector<Literal>>;

Literal OneOrTuple(std::span<const Literal> values) {
  return values.size() == 1 ? values[0] : Literal::Tuple({values.begin(), values.end()});
}

// Part `index` of `count` equal ones.
Literal Shard(const Literal& array, int64_t dimension, int64_t index, int64_t count) {
  View view = View::Of(array);
  const int64_t size = view.sizes[dimension] / count;
  view.Narrow(dimension, index * size, size);
  return Extract(array, view, Shape::Array(TypeOf(array), DimSpan(view.sizes)));
}

absl::Status CheckDivides(const Instruction& op, const Literal& array, int64_t dimension,
                          int64_t count) {
  if (array.shape().dimension(dimension) % count == 0) return absl::OkStatus();
  return Error(op.location(), "dimension {} of {} cannot be divided among {} devices", dimension,
               array.shape(), count);
}

// One operand of all members, combined in the order of the group.
absl::StatusOr<Literal> Combine(const Instruction& op, Members members, int64_t operand,
                                Context& context) {
  const Computation& reducer = *op.callee();
  const ElementType given = TypeOf(members[0][operand]);
  const auto is_scalar = [&](const Instruction* value) { return value->shape().is_scalar(); };
  if (!IsArrayType(given) || reducer.parameter_count() != 2 || !is_scalar(reducer.root()) ||
      !std::ranges::all_of(reducer.parameters(), is_scalar)) {
    return Error(op.location(), "{} needs arrays and a reducer of two scalars", op.opcode());
  }
  const ElementType type = reducer.root()->element_type();
  Literal total = Writable(Convert(members[0][operand], type));
  ScalarFunction function(context, reducer, {type, given}, {type});
  std::byte* sums = total.mutable_bytes().data();
  for (const Values& member : members.subspan(1)) {
    HLO_RETURN_IF_ERROR(
        function.Apply({{sums, member[operand].bytes().data()}}, {&sums, 1}, CountOf(total)));
  }
  return total;
}

Results AllReduce(const Instruction& op, Members members, Context& context) {
  std::vector<Literal> totals;
  for (int64_t i = 0; i < op.operand_count(); ++i) {
    HLO_ASSIGN_OR_RETURN(totals.emplace_back(), Combine(op, members, i, context));
  }
  if (!op.Is(kReduceScatter)) return std::vector(members.size(), OneOrTuple(totals));
  const int64_t dimension = *op.attrs<CollectiveAttrs>().dimension;
  std::vector<Literal> results;
  for (size_t member = 0; member < members.size(); ++member) {
    std::vector<Literal> shards;
    for (const Literal& total : totals) {
      HLO_RETURN_IF_ERROR(CheckDivides(op, total, dimension, members.size()));
      shards.push_back(Shard(total, dimension, member, members.size()));
    }
    results.push_back(OneOrTuple(shards));
  }
  return results;
}

Results AllGather(const Instruction& op, Members members) {
  std::vector<Literal> wholes;
  for (int64_t i = 0; i < op.operand_count(); ++i) {
    std::vector<Literal> parts;
    for (const Values& member : members) parts.push_back(member[i]);
    wholes.push_back(Concatenate(parts, *op.attrs<CollectiveAttrs>().dimension));
  }
  return std::vector(members.size(), OneOrTuple(wholes));
}

Results AllToAll(const Instruction& op, Members members) {
  const int64_t count = members.size();
  const std::optional<int64_t> dimension = op.attrs<CollectiveAttrs>().dimension;
  if (dimension) {
    HLO_RETURN_IF_ERROR(CheckDivides(op, members[0][0], *dimension, count));
  } else if (op.operand_count() != count) {
    return Error(op.location(), "all-to-all has {}, but its group has {}",
                 Count(op.operand_count(), "operand"), Count(count, "device"));
  }
  std::vector<Literal> results;
  for (int64_t receiver = 0; receiver < count; ++receiver) {
    std::vector<Literal> parts;
    for (const Values& sender : members) {
      parts.push_back(dimension ? Shard(sender[0], *dimension, receiver, count) : sender[receiver]);
    }
    results.push_back(dimension ? Concatenate(parts, *dimension)
                                : Literal::Tuple(std::move(parts)));
  }
  return results;
}

// The operands are the input, the output, and for each slice of rows to send: where it starts, its
// size, and where it goes. The last operand repeats what the senders say.
Results RaggedAllToAll(const Instruction& op, Members members) {
  const int64_t slice_count = CountOf(members[0][2]);
  const Dims from = DimsOf(members[0][0]);
  const Dims to = DimsOf(members[0][1]);
  if (from.empty() || to.empty() ||
      !std::ranges::equal(DimSpan(from).subspan(1), DimSpan(to).subspan(1)) ||
      slice_count % members.size() != 0) {
    return Error(op.location(),
                 "ragged-all-to-all needs rows of one shape, and as many slices for each of its {}",
                 Count(members.size(), "device"));
  }
  std::vector<Literal> results;
  for (const Values& member : members) results.push_back(Writable(member[1]));
  for (const Values& sender : members) {
    const Literal input = Convert(sender[0], TypeOf(sender[1]));
    for (int64_t i = 0; i < slice_count; ++i) {
      const int64_t start = IndexAt(sender[2], i);
      const int64_t size = IndexAt(sender[3], i);
      const int64_t place = IndexAt(sender[4], i);
      if (std::min({start, size, place}) < 0 || size > from[0] - start || size > to[0] - place) {
        return Error(op.location(), "cannot send {} from row {} of {} to row {} of {}",
                     Count(size, "row"), start, sender[0].shape(), place, sender[1].shape());
      }
      Literal& output = results[i / (slice_count / members.size())];
      View rows = View::Of(output);
      rows.Narrow(0, place, size);
      WriteView(output, rows,
                input.bytes().data() + start * View::Of(input).strides[0] * WidthOf(input));
    }
  }
  return results;
}

Results Broadcast(const Instruction& op, Members members) {
  if (!op.attrs<CollectiveAttrs>().has_dynamic_root.value_or(false)) {
    return std::vector(members.size(), OneOrTuple(members[0]));
  }
  const Literal& roots = members[0].back();
  std::vector<Literal> values;
  for (int64_t i = 0; i + 1 < op.operand_count(); ++i) {
    const int64_t root = i < CountOf(roots) ? IndexAt(roots, i) : -1;
    if (root < 0 || root >= std::ssize(members)) {
      return Error(op.location(), "operand {} has no root among the {} of the group", i,
                   Count(members.size(), "device"));
    }
    values.push_back(members[root][i]);
  }
  return std::vector(members.size(), OneOrTuple(values));
}

// The start indices of one slice of an in-place permute, or none if the operand lacks them.
std::vector<Literal> SliceStart(const Literal& offsets, int64_t slice, int64_t rank) {
  const std::vector<Literal> leaves = LeavesOf(offsets);
  const auto is_index = [](const Literal& x) {
    return x.shape().is_scalar() && IsInteger(TypeOf(x));
  };
  if (std::ssize(leaves) < (slice + 1) * rank || !std::ranges::all_of(leaves, is_index)) return {};
  return {leaves.begin() + slice * rank, leaves.begin() + (slice + 1) * rank};
}

// The operands are the inputs, the outputs, and the offsets into each. A device's nth send or
// receipt uses its nth offsets.
Results PermuteInPlace(const Instruction& op, Members members) {
  const auto& attrs = op.attrs<CollectivePermuteAttrs>();
  std::vector<std::vector<Literal>> outputs;
  for (const Values& member : members) outputs.push_back(LeavesOf(member[1]));
  const int64_t buffer_count = outputs[0].size();
  std::vector<int64_t> sent(members.size());
  std::vector<int64_t> received(members.size());
  for (const IntList pair : attrs.source_target_pairs) {
    const std::vector<Literal> inputs = LeavesOf(members[pair[0]][0]);
    const int64_t send = sent[pair[0]]++;
    const int64_t receipt = received[pair[1]]++;
    for (int64_t buffer = 0; buffer < buffer_count; ++buffer) {
      const int64_t first = attrs.slice_sizes.size() / buffer_count * buffer;
      const IntList sizes = attrs.slice_sizes[std::min(first + send, attrs.slice_sizes.size() - 1)];
      const std::vector<Literal> from = SliceStart(members[pair[0]][2], first + send, sizes.size());
      const std::vector<Literal> to =
          SliceStart(members[pair[1]][3], first + receipt, sizes.size());
      Literal& output = outputs[pair[1]][buffer];
      const auto holds_slice = [&](const Literal& array) {
        return std::ranges::equal(
            sizes, array.shape().dimensions(),
            [](int64_t size, int64_t whole) { return size >= 0 && size <= whole; });
      };
      if (from.empty() || to.empty() || inputs.size() != outputs[0].size() ||
          !holds_slice(inputs[buffer]) || !holds_slice(output)) {
        return Error(op.location(), "the offsets and 'slice_sizes' of {} do not suit its buffers",
                     op.opcode());
      }
      const Literal slice =
          DynamicSlice(inputs[buffer], from, Shape::Array(TypeOf(inputs[buffer]), sizes));
      output = DynamicUpdateSlice(output, Convert(slice, TypeOf(output)), to);
    }
  }
  std::vector<Literal> results;
  results.reserve(outputs.size());
  for (const std::vector<Literal>& leaves : outputs) {
    results.push_back(FromLeaves(members[0][1].shape(), leaves));
  }
  return results;
}

Results Permute(const Instruction& op, Members members) {
  const auto& attrs = op.attrs<CollectivePermuteAttrs>();
  if (!attrs.slice_sizes.empty()) return PermuteInPlace(op, members);
  std::vector results(members.size(), Literal::Zeros(OneOrTuple(members[0]).shape()));
  for (const IntList pair : attrs.source_target_pairs)
    results[pair[1]] = OneOrTuple(members[pair[0]]);
  return results;
}

}  // namespace

Results RunCollective(const Instruction& collective, Members operands, Context& context) {
  switch (collective.opcode()) {
    case kAllReduce:
    case kAllReduceStart:
    case kReduceScatter:
      return AllReduce(collective, operands, context);
    case kAllGather:
    case kAllGatherStart:
      return AllGather(collective, operands);
    case kAllToAll:
      return AllToAll(collective, operands);
    case kRaggedAllToAll:
      return RaggedAllToAll(collective, operands);
    case kCollectiveBroadcast:
      return Broadcast(collective, operands);
    default:
      return Permute(collective, operands);
  }
}

absl::StatusOr<Literal> CollectiveResult(const Instruction& collective, Values operands,
                                         const Literal& output) {
  const bool has_state = collective.Is(kAllGatherStart, kCollectivePermuteStart);
  const Shape written = has_state ? collective.shape().element(1) : collective.shape();
  Literal result = ConvertLeaves(output, written);
  // The header need not say how many devices there are, so the verifier may not have known.
  if (!written.is_dynamic() && !HasDynamicSizes(collective, operands) &&
      !Compatible(result.shape(), written)) {
    return Error(collective.location(), "{} gives {} on these devices, but is declared {}",
                 collective.opcode(), result.shape().text_without_layout(), written)
        .Note({}, "hlo-run --replicas sets the number of replicas");
  }
  if (!has_state) return result;
  const bool is_in_place = collective.Is(kCollectivePermuteStart) &&
                           !collective.attrs<CollectivePermuteAttrs>().slice_sizes.empty();
  return AsyncState(collective, is_in_place ? operands[0] : OneOrTuple(operands), result);
}

}  // namespace hlo::eval
