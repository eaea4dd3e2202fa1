#include "hlo/gpu/plan_time.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <variant>
#include <vector>

namespace hlo::gpu {
namespace {

// Nested loops soon pass any number, and JSON has no infinity.
double Saturate(double figure) { return std::min(figure, 1e290); }

void Add(ThunkCost& sum, const ThunkCost& cost, double times = 1) {
  sum.work += cost.work * Cost{times, times};
  sum.seconds = Saturate(sum.seconds + (times * cost.seconds));
}

std::vector<Slice> SlicesOf(const KernelThunk& launch) {
  std::vector<Slice> slices;
  for (const KernelThunk::Argument& argument : launch.arguments) {
    if (const auto* slice = std::get_if<Slice>(&argument)) slices.push_back(*slice);
  }
  return slices;
}

// The width of the operands of a call's products on tensor cores, or 0 if it does not use them.
int TensorBits(const LibraryDescriptor& descriptor) {
  const auto bits_of = [](ElementType type, bool allow_tf32) {
    const bool fits = type == ElementType::kF32 ? allow_tf32 : BitWidth(type) <= 16;
    return fits ? BitWidth(type) : 0;
  };
  if (const auto* call = std::get_if<MatmulCall>(&descriptor)) {
    return bits_of(call->a.type, call->allow_tf32);
  }
  if (const auto* call = std::get_if<ConvolutionCall>(&descriptor)) {
    return bits_of(call->type, call->allow_tf32);
  }
  return std::holds_alternative<FftCall>(descriptor) ? 0 : 16;
}

}  // namespace

class PlanTime::Estimator {
 public:
  Estimator(const LaunchPlan& plan, const DeviceModel& device, std::vector<Sequence>& sequences)
      : plan_(plan), device_(device), costs_(*plan.module), sequences_(sequences) {}

  // The sequences that its thunks run must have been estimated.
  void Run(SequenceId id) {
    const auto same_instruction = [](const Thunk& a, const Thunk& b) {
      return a.instruction == b.instruction;
    };
    Sequence& sequence = sequences_[id];
    for (const auto& thunks : plan_.sequences[id] | std::views::chunk_by(same_instruction)) {
      StartInstruction(thunks);
      for (const Thunk& thunk : thunks) {
        sequence.thunks.push_back(
            std::visit([this](const auto& action) { return this->Of(action); }, thunk.action));
        Add(sequence.total, sequence.thunks.back());
      }
    }
  }

 private:
  // Libraries and the driver's copies fill the device.
  static constexpr double kAllThreads = 1e9;

  void StartInstruction(std::span<const Thunk> thunks) {
    const Instruction& instruction = *thunks.front().instruction;
    work_ = costs_.Of(instruction);
    const std::optional<KernelCost> modelled = EstimateKernel(instruction, device_);
    const auto is_hero = [&](Opcode opcode) {
      return modelled && modelled->hero && modelled->hero->Is(opcode);
    };
    if (modelled) {
      // The model weighs ops by their time, but does not count a sort's comparisons.
      work_ = {.flops = modelled->flops + (is_hero(Opcode::kSort) ? work_.flops : 0),
               .bytes = modelled->bytes};
    }
    first_fold_ = nullptr;
    has_library_ = false;
    launched_bytes_ = 0;
    for (const Thunk& thunk : thunks) {
      has_library_ |= std::holds_alternative<LibraryThunk>(thunk.action);
      if (const auto* launch = std::get_if<KernelThunk>(&thunk.action)) {
        if (!first_fold_ && is_hero(Opcode::kReduce)) first_fold_ = launch;
        launched_bytes_ += BytesOf(*launch);
      }
    }
  }

  // Each launch of a sort passes over everything. The second of a reduction reads the partial
  // results, the least of the arrays that it shares with the first, and next to nothing of the
  // others.
  double BytesOf(const KernelThunk& launch) const {
    const std::vector<Slice> earlier =
        first_fold_ && first_fold_ != &launch ? SlicesOf(*first_fold_) : std::vector<Slice>();
    double bytes = 0;
    std::optional<int64_t> partial_bytes;
    for (const Slice& slice : SlicesOf(launch)) {
      if (std::ranges::contains(earlier, slice)) {
        partial_bytes = std::min(slice.size, partial_bytes.value_or(slice.size));
      } else {
        bytes += static_cast<double>(slice.size);
      }
    }
    return std::min(work_.bytes, bytes + static_cast<double>(partial_bytes.value_or(0)));
  }

  ThunkCost Launch(Cost work, double threads) const {
    return {work,
            Saturate(device_.launch_seconds + device_.Seconds(work.bytes, work.flops, threads))};
  }

  ThunkCost Of(const KernelThunk& launch) const {
    if (launch.seconds) {
      return {has_library_ ? Cost() : work_, Saturate(device_.launch_seconds + *launch.seconds)};
    }
    const double bytes = BytesOf(launch);
    // Beside a library call, a kernel only moves what the call needs or leaves.
    const double share = has_library_ ? 0 : bytes / std::max(launched_bytes_, 1.0);
    const Cost work = {.flops = share * work_.flops, .bytes = bytes};
    const auto threads = static_cast<double>(launch.blocks * plan_.kernels[launch.kernel].threads);
    return {work,
            Launch({.flops = work.flops * device_.instructions_per_flop, .bytes = bytes}, threads)
                .seconds};
  }

  ThunkCost Of(const LibraryThunk& call) const {
    const int bits = TensorBits(call.descriptor);
    const double speedup =
        bits == 0 ? 1 : device_.tensor_flops_per_second * 16 / bits / device_.flops_per_second;
    return {work_,
            Launch({.flops = work_.flops / speedup, .bytes = work_.bytes}, kAllThreads).seconds};
  }

  ThunkCost Of(const HostThunk&) const { return Launch({}, kAllThreads); }

  ThunkCost Of(const CopyThunk& copy) const {
    return Launch({.bytes = 2 * static_cast<double>(copy.source.size)}, kAllThreads);
  }

  ThunkCost Of(const MemsetThunk& memset) const {
    return Launch({.bytes = static_cast<double>(memset.destination.size)}, kAllThreads);
  }

  ThunkCost Of(const ForThunk& loop) const {
    ThunkCost cost;
    Add(cost, sequences_[loop.body].total, static_cast<double>(loop.trip_count));
    return cost;
  }

  // A graph launches a kernel to read a predicate.
  ThunkCost Of(const WhileThunk& loop) const {
    ThunkCost cost = {.seconds = 2 * device_.launch_seconds};
    Add(cost, sequences_[loop.condition].total, 2);
    Add(cost, sequences_[loop.body].total);
    return cost;
  }

  ThunkCost Of(const ConditionalThunk& choice) const {
    const SequenceId slowest = std::ranges::max(
        choice.branches, {}, [&](SequenceId branch) { return sequences_[branch].total.seconds; });
    ThunkCost cost = {.seconds = device_.launch_seconds};
    Add(cost, sequences_[slowest].total);
    return cost;
  }

  const LaunchPlan& plan_;
  const DeviceModel& device_;
  Costs costs_;
  std::vector<Sequence>& sequences_;
  Cost work_;                                // Of the current instruction.
  const KernelThunk* first_fold_ = nullptr;  // Its first launch, if it is a reduction.
  bool has_library_ = false;
  double launched_bytes_ = 0;
};

PlanTime::PlanTime(const LaunchPlan& plan, const DeviceModel& device)
    : sequences_(plan.sequences.size()) {
  Estimator estimator(plan, device, sequences_);
  for (SequenceId id = std::ssize(sequences_); id-- > 0;) estimator.Run(id);
  for (SequenceId id = 0; id < std::ssize(sequences_); ++id) {
    for (const Thunk& thunk : plan.sequences[id]) {
      const auto* loop = std::get_if<ForThunk>(&thunk.action);
      const double runs = sequences_[id].runs * (loop ? static_cast<double>(loop->trip_count) : 1);
      for (const SequenceId inner : SequencesOf(thunk)) sequences_[inner].runs = Saturate(runs);
    }
  }
}

}  // namespace hlo::gpu
