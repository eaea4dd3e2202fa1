// Writes a scan as a loop or, if it only accumulates, as a window.
//
//   (ys, c) = scan(xs, c0), to_apply=f   =>   while i < n:  (y, c) = f(xs[i], c);  ys[i] = y
//
//   the same, is_associative=true, where f returns (x + c, x + c)
//                                        =>   ys = reduce-window(xs) + c0;  c = ys[n - 1]
#include "hlo/ir/reducers.h"
#include "lib/transforms/expand/expander.h"

namespace hlo {
namespace expand {
namespace {

// The op that a scan accumulates with, if its body does nothing else.
const Instruction* FindAccumulation(const Instruction& scan) {
  const auto& attrs = scan.attrs<ScanAttrs>();
  const Computation& body = *scan.callee();
  const Instruction& root = *body.root();
  if (!attrs.is_associative || attrs.num_carries != 1 || body.instruction_count() != 4 ||
      !root.Is(Opcode::kTuple) || root.operand_count() != 2 || root.operand(0) != root.operand(1)) {
    return nullptr;
  }
  const Instruction* op = root.operand(0);
  const bool accumulates = CombinesParameters(*op) && !IsComplex(op->element_type()) &&
                           op->operand(0)->element_type() == op->operand(1)->element_type();
  return accumulates ? op : nullptr;
}

Value Accumulate(const ScanAttrs& attrs, Opcode opcode, Value input, Value initial) {
  const int64_t length = input.size(attrs.dimension);
  const Value partial = Cumulate(opcode, input, attrs.dimension, attrs.is_reverse);
  const Value output = Binary(opcode, partial, Repeat(initial, attrs.dimension, length));
  return Tuple({output, At(output, attrs.dimension, attrs.is_reverse ? 0 : length - 1)});
}

// The loop's state is the operands, with the carries as they stand, and then the outputs.
std::vector<Value> Step(const Instruction& scan, Value counter, Values state) {
  const auto& attrs = scan.attrs<ScanAttrs>();
  const int64_t input_count = scan.operand_count() - attrs.num_carries;
  const Value index = attrs.is_reverse ? (state[0].size(attrs.dimension) - 1) - counter : counter;
  std::vector<Value> arguments(state.begin(), state.begin() + scan.operand_count());
  for (int64_t i = 0; i < input_count; ++i) arguments[i] = At(state[i], attrs.dimension, index);
  const std::vector<Value> results = Unpack(Inline(*scan.callee(), arguments));

  std::vector<Value> next(state.begin(), state.begin() + input_count);
  next.append_range(Values(results).last(attrs.num_carries));
  for (int64_t i = 0; const Value output : state.subspan(scan.operand_count())) {
    next.push_back(Update(output, attrs.dimension, index, Stack({results[i++]}, attrs.dimension)));
  }
  return next;
}

Value ExpandScan(const Instruction& scan, Values operands) {
  const auto& attrs = scan.attrs<ScanAttrs>();
  const int64_t length = operands[0].size(attrs.dimension);
  if (const Instruction* op = FindAccumulation(scan); op && length > 0) {
    return Accumulate(attrs, op->opcode(), operands[0], operands[1]);
  }
  Builder& builder = operands[0].builder();
  const bool is_tuple = scan.shape().is_tuple();
  const Shape root = scan.callee()->root()->shape();
  std::vector<Value> state(operands.begin(), operands.end());
  for (int64_t i = 0; i < (is_tuple ? root.tuple_size() : 1) - attrs.num_carries; ++i) {
    const Shape slice = is_tuple ? root.element(i) : root;
    state.push_back(Filled(
        builder,
        Shape::Array(slice.element_type(), With(slice.dimensions(), attrs.dimension, length)), 0));
  }
  if (length > 0) {
    state = ForLoop("scan", length, state,
                    [&](Value counter, Values slots) { return Step(scan, counter, slots); });
  }
  std::vector<Value> results(state.begin() + scan.operand_count(), state.end());
  results.append_range(Values(state).first(scan.operand_count()).last(attrs.num_carries));
  return is_tuple ? Value(builder, builder.Tuple(InstructionsOf(results))) : results[0];
}

}  // namespace
}  // namespace expand

absl::Status ExpandScans(Module& module, Rewriter& rewriter) {
  const auto matches = [](const Instruction& op) { return op.Is(Opcode::kScan); };
  return expand::ExpandAll(
      module, rewriter,
      {.matches = matches, .expand = expand::ExpandScan, .needs_control_flow = true});
}

}  // namespace hlo
