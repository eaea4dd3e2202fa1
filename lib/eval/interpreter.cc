#include "hlo/eval/interpreter.h"

#include <algorithm>

#include "hlo/eval/platform.h"
#include "hlo/eval/values.h"
#include "hlo/support/saturating.h"
#include "lib/eval/machine.h"

namespace hlo {
namespace {

int64_t ReplicaCount(const Module& module, const EvalOptions& options) {
  return options.replicas > 0 ? options.replicas : module.header().replica_count;
}

// A value may be smaller than its shape says even where that lacks a dynamic mark. It leaves the
// interpreter with the written sizes there, and in the written layout.
absl::StatusOr<Literal> AsWritten(const Literal& value, Shape written, eval::Context& context) {
  if (value.shape() == written) return value;
  if (written.is_tuple()) {
    std::vector<Literal> elements;
    for (int64_t i = 0; i < written.tuple_size(); ++i) {
      HLO_ASSIGN_OR_RETURN(elements.emplace_back(),
                           AsWritten(value.element(i), written.element(i), context));
    }
    return Literal::Tuple(std::move(elements));
  }
  if (!written.is_array()) return value;
  eval::Dims sizes = eval::DimsOf(value);
  for (int64_t d = 0; d < written.rank(); ++d) {
    if (!written.is_dynamic_dimension(d)) sizes[d] = written.dimension(d);
  }
  if (sizes != eval::DimsOf(value)) {
    HLO_RETURN_IF_ERROR(
        context.Reserve(SaturatingProduct(eval::Product(sizes), eval::WidthOf(value))));
  }
  const Literal resized = eval::Resize(value, sizes);
  return written.is_dynamic() ? resized : resized.WithShape(written);
}

}  // namespace

int64_t DeviceCount(const Module& module, const EvalOptions& options) {
  return SaturatingProduct(ReplicaCount(module, options), module.header().num_partitions);
}

absl::StatusOr<std::vector<Outcome>> Evaluate(const Computation& computation,
                                              std::span<const std::vector<Literal>> arguments,
                                              const EvalOptions& options) {
  const Module& module = computation.module();
  const int64_t device_count = DeviceCount(module, options);
  if (device_count < 1 || device_count > kMaxSimulatedDevices) {
    return Error(module.header().location, "cannot simulate {} devices; there must be 1 to {}",
                 device_count, kMaxSimulatedDevices);
  }
  assert(arguments.size() == 1 || std::ssize(arguments) == device_count);
  eval::Machine machine(options, ReplicaCount(module, options), module.header().num_partitions);
  auto outcomes = machine.Run(machine.ProgramOf(computation), arguments, *computation.root());
  if (options.steps_taken) *options.steps_taken += machine.steps();
  if (!outcomes.ok()) return outcomes;
  for (Outcome& outcome : *outcomes) {
    HLO_ASSIGN_OR_RETURN(outcome.result,
                         AsWritten(outcome.result, computation.root()->shape(), machine));
  }
  return outcomes;
}

absl::StatusOr<std::vector<Outcome>> Interpret(Module& module,
                                               std::span<const std::vector<Literal>> arguments,
                                               const EvalOptions& options) {
  return Evaluate(*module.entry(), arguments, options);
}

absl::StatusOr<Literal> EvaluateInstruction(const Instruction& instruction,
                                            std::span<const Literal> operands,
                                            const EvalLimits& limits, int64_t* steps) {
  if (instruction.Is(Opcode::kParameter) || !std::ranges::all_of(operands, &Literal::is_known)) {
    return Error(instruction.location(), "'{}' depends on a value that is unknown",
                 instruction.name());
  }
  const EvalOptions options{.limits = limits};
  const std::vector<Literal> arguments(operands.begin(), operands.end());
  const eval::Program program(instruction);
  eval::Machine machine(options, 0, 1);
  const auto outcomes = machine.Run(program, {&arguments, 1}, instruction);
  if (steps) *steps += machine.steps();
  if (!outcomes.ok()) return outcomes.status();
  const Literal& result = outcomes->front().result;
  if (!Fits(result.shape(), instruction.shape())) {
    return Error(instruction.location(), "the value of '{}' is {}, which its shape does not allow",
                 instruction.name(), result.shape());
  }
  return AsWritten(result, instruction.shape(), machine);
}

}  // namespace hlo
