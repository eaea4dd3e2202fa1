#include "lib/eval/machine.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "hlo/eval/platform.h"
#include "hlo/eval/values.h"
#include "hlo/support/saturating.h"

namespace hlo::eval {
namespace {

using enum Opcode;

// Only reducers, comparators and the like that are inside one another use the native stack.
constexpr size_t kMaxElementCallDepth = 16;

int64_t ChooseBranch(const Literal& selector, int64_t branch_count) {
  const int64_t index = selector.GetInteger();
  if (TypeOf(selector) == ElementType::kPred) return 1 - index;
  return index < 0 || index >= branch_count ? branch_count - 1 : index;
}

}  // namespace

absl::StatusOr<std::vector<Outcome>> Machine::Run(const Program& program,
                                                  std::span<const std::vector<Literal>> arguments,
                                                  const Instruction& root) {
  arguments_ = arguments;
  current_ = &root;
  const int64_t count = std::max<int64_t>(network_.device_count(), 1);
  for (device_id_ = 0; device_id_ < count; ++device_id_) {
    devices_.push_back({Host(options_, device_id_)});
    std::vector<Literal> own = arguments[arguments.size() == 1 ? 0 : device_id_];
    Enter(program, own);
    HLO_RETURN_IF_ERROR(Advance(0));
    if (arguments.size() == 1 && !depends_on_device_ && !device().host.has_drawn()) {
      return std::vector(count, Outcome{device().returned, device().host.effects()});
    }
  }
  for (device_id_ = 0;;) {
    HLO_ASSIGN_OR_RETURN(std::vector<Network::Wakeup> wakeups, network_.Resolve(*this));
    if (wakeups.empty()) break;
    for (Network::Wakeup& wakeup : wakeups) {
      device_id_ = wakeup.device;
      FinishStep(std::move(wakeup.value));
      HLO_RETURN_IF_ERROR(Advance(0));
    }
  }
  std::vector<Outcome> outcomes;
  outcomes.reserve(count);
  for (Device& each : devices_) outcomes.push_back({each.returned, std::move(each.host.effects())});
  return outcomes;
}

const Program& Machine::ProgramOf(const Computation& computation) {
  std::unique_ptr<Program>& program = programs_[&computation];
  if (!program) program = std::make_unique<Program>(computation, side_effects_);
  return *program;
}

absl::Status Machine::Advance(size_t depth) {
  Device& self = device();
  std::vector<Literal> operands;
  held_.push_back(&operands);
  const absl::Cleanup release = [&] { held_.pop_back(); };
  for (is_waiting_ = false; !is_waiting_;) {
    const Frame& frame = self.frames.back();
    const Program& program = *frame.program;
    Literal* slots = self.slots.data() + frame.first_slot;
    if (frame.step == program.steps.data() + program.steps.size()) {
      Literal result = std::move(slots[program.root_slot]);
      self.slots.resize(frame.first_slot);
      self.frames.pop_back();
      if (self.frames.size() == depth) {
        self.returned = std::move(result);
        break;
      }
      HLO_RETURN_IF_ERROR(Resume(std::move(result)));
      continue;
    }
    const Instruction& instruction = *(current_ = frame.step->instruction);
    const int64_t count = instruction.operand_count();
    HLO_RETURN_IF_ERROR(Spend(kStepsPerInstruction + 4 * count));
    const Program::Read* read = program.reads.data() + frame.step->first_read;
    for (const Program::Read* end = read + count; read != end; ++read) {
      operands.push_back(read->is_last ? std::exchange(slots[read->slot], {}) : slots[read->slot]);
    }
    HLO_ASSIGN_OR_RETURN(Literal value, Execute(instruction, operands));
    operands.clear();
    if (value) FinishStep(std::move(value));
  }
  return absl::OkStatus();
}

void Machine::Enter(const Program& program, Values arguments) {
  Device& self = device();
  const size_t first_slot = self.slots.size();
  self.slots.resize(first_slot + program.slot_count);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const int32_t slot = program.parameter_slots[i];
    if (slot != Program::kNone) self.slots[first_slot + slot] = std::exchange(arguments[i], {});
  }
  self.frames.push_back({&program, program.steps.data(), first_slot});
}

void Machine::FinishStep(Literal value) {
  Device& self = device();
  Frame& frame = self.frames.back();
  const int32_t slot = frame.step++->slot;
  if (slot != Program::kNone) self.slots[frame.first_slot + slot] = std::move(value);
}

absl::Status Machine::Resume(Literal value) {
  Frame& frame = device().frames.back();
  const Instruction& caller = *(current_ = frame.step->instruction);
  HLO_RETURN_IF_ERROR(Spend(kStepsPerInstruction));
  if (caller.Is(kScan)) {
    HLO_RETURN_IF_ERROR(frame.scan->Accept(value, *this));
    ContinueScan();
  } else if (caller.Is(kAsyncStart)) {
    FinishStep(AsyncState(caller, std::exchange(frame.kept, {}), std::move(value)));
  } else if (!caller.Is(kWhile)) {
    FinishStep(std::move(value));
  } else if (Literal state = std::exchange(frame.kept, {}); !state) {
    ++frame.trips;
    StartTrip(std::move(value));
  } else if (value.GetInteger() != 0) {
    Enter(*caller.while_body(), {&state, 1});
  } else {
    FinishStep(std::move(state));
  }
  return absl::OkStatus();
}

void Machine::StartTrip(Literal state) {
  Frame& frame = device().frames.back();
  frame.kept = state;
  Enter(*frame.step->instruction->while_condition(), {&state, 1});
}

void Machine::ContinueScan() {
  Frame& frame = device().frames.back();
  if (frame.scan->is_done()) return FinishStep(std::exchange(frame.scan, {})->Result());
  std::vector<Literal> arguments = frame.scan->TakeArguments();
  Enter(*frame.step->instruction->callee(), arguments);
}

absl::StatusOr<Literal> Machine::Call(const Computation& callee, Values arguments) {
  const Instruction* caller = current_;
  if (element_call_depth_ == kMaxElementCallDepth) {
    return Error(caller->location(),
                 "computations that run for each element are nested more than {} deep",
                 kMaxElementCallDepth);
  }
  HLO_RETURN_IF_ERROR(Spend(2 * kStepsPerInstruction));
  const size_t depth = device().frames.size();
  // A device that has finished may still lend its stack to a collective's reducer.
  Literal own_result = std::exchange(device().returned, {});
  ++element_call_depth_;
  Enter(callee, arguments);
  HLO_RETURN_IF_ERROR(Advance(depth));
  --element_call_depth_;
  current_ = caller;
  return std::exchange(device().returned, std::move(own_result));
}

absl::StatusOr<Literal> Machine::Execute(const Instruction& instruction, Values operands) {
  switch (instruction.opcode()) {
    case kConstant:
      return ConstantValue(instruction);
    case kTuple:
      return Literal::Tuple(
          {std::move_iterator(operands.begin()), std::move_iterator(operands.end())});
    case kGetTupleElement:
      return operands[0].element(instruction.tuple_index());
    case kAfterAll:
      return Literal::Zeros(Shape::Token());
    case kCopy:
      return ConvertLeaves(operands[0], instruction.shape());
    case kAddDependency:
    case kOptBarrier:
    case kDomain:
    case kAsyncUpdate:
    case kAllReduceDone:
      return operands[0];
    case kCopyStart:
      return Literal::Tuple({operands[0], operands[0], Literal::Integer(ElementType::kU32, 0)});
    case kCopyDone:
      return operands[0].element(0);
    case kAsyncDone:
    case kAllGatherDone:
    case kCollectivePermuteDone:
      return operands[0].element(1);
    case kCall:
    case kFusion:
    case kWhile:
    case kConditional:
    case kScan:
    case kAsyncStart:
      StartControlFlow(instruction, operands);
      return Literal();
    default:
      if (instruction.HasTrait(kSideEffect | kCollective) ||
          instruction.Is(kCustomCall, kReplicaId, kPartitionId)) {
        return ExecuteInWorld(instruction, operands);
      }
      return ExecuteArrayOp(instruction, operands);
  }
}

absl::StatusOr<Literal> Machine::ExecuteArrayOp(const Instruction& instruction, Values operands) {
  const Frame& frame = device().frames.back();
  const int32_t elementwise = frame.step->elementwise;
  if (elementwise == Program::kNone && instruction.HasTrait(kElementwise)) {
    return Error(instruction.location(), "cannot run {} on {}", instruction.opcode(),
                 operands[0].shape());
  }
  if (HasDynamicSizes(instruction, operands))
    return EvaluateWithDynamicSizes(instruction, operands, *this);
  const Shape shape = instruction.shape().WithDefaultLayout();
  if (elementwise == Program::kNone) return EvaluatePureOp(instruction, shape, operands, *this);
  return EvaluateElementwise(frame.program->elementwise_ops[elementwise], shape, operands, *this);
}

void Machine::StartControlFlow(const Instruction& instruction, Values operands) {
  Frame& frame = device().frames.back();
  if (instruction.Is(kWhile)) {
    frame.trips = 0;
    StartTrip(std::move(operands[0]));
  } else if (instruction.Is(kConditional)) {
    const int64_t branch = ChooseBranch(operands[0], instruction.callees().size());
    Enter(*instruction.callee(branch), operands.subspan(1 + branch, 1));
  } else if (instruction.Is(kScan)) {
    frame.scan = std::make_unique<Scan>(instruction, operands);
    ContinueScan();
  } else {
    if (instruction.Is(kAsyncStart))
      frame.kept = Literal::Tuple({operands.begin(), operands.end()});
    Enter(*instruction.callee(), operands);
  }
}

absl::StatusOr<Literal> Machine::ExecuteInWorld(const Instruction& instruction, Values operands) {
  if (network_.device_count() == 0) {
    return Error(instruction.location(), "the value of '{}' depends on more than its operands",
                 instruction.name());
  }
  Host& host = device().host;
  const bool is_transfer = HasAttrs<TransferAttrs>(instruction.opcode());
  const bool is_device_transfer =
      is_transfer && !instruction.attrs<TransferAttrs>().is_host_transfer;
  const bool waits =
      instruction.HasTrait(kCollective) || (is_device_transfer && instruction.Is(kRecvDone));
  depends_on_device_ |= waits || is_device_transfer || instruction.Is(kReplicaId, kPartitionId);
  if (instruction.Is(kReplicaId, kPartitionId)) {
    return Literal::Integer(ElementType::kU32, instruction.Is(kReplicaId)
                                                   ? network_.ReplicaOf(device_id_)
                                                   : network_.PartitionOf(device_id_));
  }
  if (!instruction.HasTrait(kCollective | hlo::kAsyncDone)) {
    HLO_RETURN_IF_ERROR(host.Record(instruction, operands, *this));
  }
  if (waits) {
    if (element_call_depth_ > 0) {
      return Error(instruction.location(),
                   "cannot run {} inside a computation that runs for each element",
                   instruction.opcode());
    }
    HLO_RETURN_IF_ERROR(Reserve(ConcreteShape(instruction.shape()).byte_size()));
    HLO_RETURN_IF_ERROR(Spend(instruction.shape().element_count()));
    network_.Wait(device_id_, instruction, operands);
    is_waiting_ = true;
    return Literal();
  }
  if (is_device_transfer && instruction.Is(kSend)) {
    HLO_RETURN_IF_ERROR(network_.Send(device_id_, instruction, operands[0]));
  } else if (is_device_transfer && instruction.Is(kRecv)) {
    HLO_RETURN_IF_ERROR(network_.Expect(device_id_, instruction));
  }
  return host.Run(instruction, operands, *this);
}

absl::StatusOr<Literal> Machine::ConstantValue(const Instruction& constant) {
  if (constant.literal().is_known()) return constant.literal();
  if (!options_.stand_in_constants) {
    return Error(constant.location(),
                 "the value of the constant '{}' is unknown, since it is written {{...}}",
                 constant.name())
        .Note({}, "hlo-run --stand-in-constants makes up a value");
  }
  if (!stand_ins_.contains(&constant)) {
    HLO_RETURN_IF_ERROR(Reserve(ConcreteShape(constant.shape()).byte_size()));
    HLO_RETURN_IF_ERROR(Spend(SaturatingProduct(constant.shape().element_count(), 4)));
    stand_ins_[&constant] = StandInFor(constant, options_.seed);
  }
  return stand_ins_[&constant];
}

absl::Status Machine::Spend(int64_t steps) {
  if (budget_.Spend(steps)) [[likely]]
    return absl::OkStatus();
  const Frame* busiest = nullptr;
  for (const Frame& frame : device().frames) {
    if (frame.step->instruction->Is(kWhile) && frame.trips > (busiest ? busiest->trips : 0))
      busiest = &frame;
  }
  return budget_.OutOfSteps(*current_, busiest ? busiest->step->instruction : nullptr,
                            busiest ? busiest->trips : 0);
}

absl::Status Machine::Reserve(int64_t bytes) {
  if (budget_.Reserve(bytes)) [[likely]]
    return absl::OkStatus();
  MemoryCensus census;
  const auto add = [&](const Literal& value) { census.Add(value); };
  for (const std::vector<Literal>& list : arguments_) std::ranges::for_each(list, add);
  int64_t uncounted = census.bytes();
  for (Device& each : devices_) {
    std::ranges::for_each(each.slots, add);
    add(each.returned);
    for (const Frame& frame : each.frames) {
      add(frame.kept);
      if (frame.scan) frame.scan->ForEachValue(add);
    }
    for (const Effect& effect : each.host.effects()) {
      std::ranges::for_each(effect.operands, add);
      uncounted -= sizeof(Effect) + effect.operands.size() * sizeof(Literal);
    }
  }
  for (const std::vector<Literal>* operands : held_) std::ranges::for_each(*operands, add);
  for (const auto& [constant, value] : stand_ins_) add(value);
  network_.ForEachValue(add);
  budget_.set_live_bytes(census.bytes() - uncounted);
  if (!budget_.Reserve(bytes)) return budget_.OutOfMemory(*current_, bytes);
  return Spend(16 * census.parts());
}

}  // namespace hlo::eval
