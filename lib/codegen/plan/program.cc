// Binds each instruction's lowering to its buffers, which gives the thunks.
#include "hlo/codegen/program.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "hlo/analysis/leaves.h"
#include "hlo/codegen/cubin.h"
#include "lib/codegen/plan/lowering.h"
#include "lib/codegen/plan/swaps.h"

namespace hlo::gpu {
namespace {

constexpr int64_t kSizeBytes = sizeof(int32_t);

class ThunkBuilder {
 public:
  ThunkBuilder(const Lowerings& lowerings, const TripValues& trip_values,
               const InstructionSet& closing_copies, const BufferAssignment& buffers,
               LaunchPlan& plan)
      : lowerings_(lowerings),
        trip_values_(trip_values),
        closing_copies_(closing_copies),
        buffers_(buffers),
        plan_(plan) {
    for (int64_t i = 0; i < std::ssize(plan.kernels); ++i) kernel_ids_[plan.kernels[i].name] = i;
  }

  void Run(const Computation& entry) {
    for (const Instruction* parameter : entry.parameters()) {
      plan_.parameters.append_range(ArraysOf(*parameter));
    }
    plan_.results = ArraysOf(*entry.root());
    NewSequence(entry);
    while (plan_.sequences.size() < bodies_.size()) {
      for (pending_.push_back(bodies_[plan_.sequences.size()]->first()); !pending_.empty();) {
        instruction_ = pending_.back();
        pending_.pop_back();
        if (instruction_->next()) pending_.push_back(instruction_->next());
        std::visit([this](const auto& lowering) { Bind(lowering); }, CurrentLowering());
      }
      plan_.sequences.push_back(std::exchange(thunks_, {}));
    }
  }

 private:
  const Lowering& CurrentLowering() const { return lowerings_[instruction_]; }

  SequenceId NewSequence(const Computation& body) {
    bodies_.push_back(&body);
    return std::ssize(bodies_) - 1;
  }

  Slice SliceOf(const Instruction& value, int64_t leaf) const {
    const Slice own = buffers_.SliceOf(value, leaf);
    const MovingWindow* window = trip_values_.WindowOf(value, leaf);
    if (!window) return own;
    const Slice array = buffers_.SliceOf(*window->array);
    return {array.allocation, array.offset + window->offset.first, own.size, window->offset.step};
  }

  DeviceArray ArrayOf(const Instruction& value, int64_t leaf = 0) {
    DeviceArray array{LeafShape(value.shape(), leaf), buffers_.SliceOf(value, leaf)};
    if (!array.shape.is_dynamic()) return array;
    // The sizes go wherever the elements go, so each place for elements has one for sizes.
    const int64_t bytes = array.shape.rank() * kSizeBytes;
    Slice& sizes = sizes_[{array.slice.allocation, array.slice.offset, bytes}];
    if (!sizes) {
      int64_t& end = plan_.allocations.back().size;
      sizes = {buffers_.temp_allocation(), (end + kSizeBytes - 1) / kSizeBytes * kSizeBytes, bytes};
      end = sizes.offset + bytes;
    }
    array.sizes = sizes;
    return array;
  }

  std::vector<DeviceArray> ArraysOf(const Instruction& value) {
    std::vector<DeviceArray> arrays(value.shape().leaf_count());
    for (int64_t leaf = 0; leaf < std::ssize(arrays); ++leaf) arrays[leaf] = ArrayOf(value, leaf);
    return arrays;
  }

  static Slice SizeOf(const DeviceArray& array, int64_t dimension) {
    return {array.sizes.allocation, array.sizes.offset + dimension * kSizeBytes, kSizeBytes};
  }

  void CopySizes() {
    const Instruction& operand = *instruction_->operand(0);
    if (!operand.shape().is_dynamic()) return;
    for (int64_t leaf = 0; leaf < operand.shape().leaf_count(); ++leaf) {
      AddCopy(ArrayOf(operand, leaf).sizes, ArrayOf(*instruction_, leaf).sizes);
    }
  }

  Slice OperandSlice(int64_t operand, int64_t leaf = 0) const {
    return SliceOf(*instruction_->operand(operand), leaf);
  }
  Slice ResultSlice(int64_t leaf = 0) const { return SliceOf(*instruction_, leaf); }

  template <typename Action>
  void Add(Action action) {
    thunks_.push_back({instruction_, std::move(action), std::exchange(discards_, {})});
  }

  void AddCopy(Slice source, Slice destination) {
    if (source.size > 0 && destination.size > 0 && source != destination)
      Add(CopyThunk{source, destination});
  }

  // What the instruction is about to write, and does not read, holds nothing of value.
  void DiscardResults() {
    absl::flat_hash_set<std::pair<int64_t, int64_t>> read;
    for (const Instruction* operand : instruction_->operands()) {
      for (const Slice& slice : buffers_.SlicesOf(*operand)) {
        read.emplace(slice.allocation, slice.offset);
      }
    }
    for (int64_t leaf = 0; leaf < instruction_->shape().leaf_count(); ++leaf) {
      const Slice slice = ResultSlice(leaf);
      if (slice && !read.contains({slice.allocation, slice.offset})) discards_.push_back(slice);
    }
    if (const Slice scratch = buffers_.ScratchOf(*instruction_)) discards_.push_back(scratch);
  }

  void Bind(lowering::Nothing) {}

  void Bind(lowering::Copy) {
    if (swapped_copies_.contains(instruction_)) return;
    for (int64_t leaf = 0; leaf < instruction_->operand(0)->shape().leaf_count(); ++leaf) {
      AddCopy(OperandSlice(0, leaf), ResultSlice(leaf));
    }
    CopySizes();
  }

  void Bind(lowering::PadToStatic) {
    const DeviceArray array = ArrayOf(*instruction_->operand(0));
    AddCopy(array.slice, ResultSlice());
    for (int64_t i = 0; i < array.shape.rank(); ++i) AddCopy(SizeOf(array, i), ResultSlice(i + 1));
  }

  void Bind(lowering::SliceToDynamic) {
    const DeviceArray array = ArrayOf(*instruction_);
    AddCopy(OperandSlice(0), array.slice);
    for (int64_t i = 0; i < array.shape.rank(); ++i) AddCopy(OperandSlice(i + 1), SizeOf(array, i));
  }

  void Bind(lowering::Fill fill) { Add(MemsetThunk{ResultSlice(), fill.byte}); }

  void Bind(lowering::Host) {
    HostThunk thunk{.target = std::string(instruction_->Is(Opcode::kCustomCall)
                                              ? instruction_->attrs<CustomCallAttrs>().target.view()
                                              : ToString(instruction_->opcode())),
                    .results = ArraysOf(*instruction_)};
    for (const Instruction* operand : instruction_->operands()) {
      thunk.operands.append_range(ArraysOf(*operand));
    }
    Add(std::move(thunk));
  }

  void Bind(lowering::Call) { pending_.push_back(instruction_->callee()->first()); }

  void AddCountedLoop(int64_t trip_count) {
    std::vector<Swap> swaps;
    for (const Instruction* copy : SwappableCopies(*instruction_, closing_copies_, buffers_)) {
      swaps.push_back({buffers_.SliceOf(*copy->operand(0)), buffers_.SliceOf(*copy)});
      swapped_copies_.insert(copy);
    }
    Add(ForThunk{trip_count, NewSequence(*instruction_->while_body()), swaps});
    if (trip_count % 2 == 0) return;
    for (const auto& [value, slot] : swaps) AddCopy(value, slot);
  }

  void Bind(const lowering::Loop& loop) {
    if (loop.trip_count) return AddCountedLoop(*loop.trip_count);
    const Computation& condition = *instruction_->while_condition();
    Add(WhileThunk{NewSequence(condition), buffers_.SliceOf(*condition.root()),
                   NewSequence(*instruction_->while_body())});
  }

  void Bind(lowering::Conditional) {
    ConditionalThunk thunk{.selector = ArrayOf(*instruction_->operand(0))};
    for (const Computation* branch : instruction_->callees()) {
      thunk.branches.push_back(NewSequence(*branch));
    }
    Add(std::move(thunk));
  }

  void Bind(const LibraryCall& call) {
    DiscardResults();
    LibraryThunk thunk{.descriptor = call.descriptor};
    for (const int64_t leaf : call.results) thunk.results.push_back(ResultSlice(leaf));
    for (const int64_t operand : call.operands) thunk.operands.push_back(OperandSlice(operand));
    if (NeedsCopyOfOperand(*instruction_, call)) {
      const Slice copy = buffers_.ScratchOf(*instruction_);
      AddCopy(std::exchange(thunk.operands[0], copy), copy);
    }
    Add(std::move(thunk));
  }

  void Bind(const lowering::RepairedCall& repaired) {
    Bind(repaired.call);
    AddLaunches(repaired.kernels);
  }

  void Bind(const InstructionKernels& kernels) {
    DiscardResults();
    AddLaunches(kernels);
  }

  void AddLaunches(const InstructionKernels& kernels) {
    for (const UpdatedResult& updated : kernels.updated) {
      AddCopy(OperandSlice(updated.operand, updated.operand_leaf),
              ResultSlice(updated.result_leaf));
    }
    const std::vector<int64_t> offsets = ScratchOffsets(*instruction_, CurrentLowering());
    const Slice scratch = buffers_.ScratchOf(*instruction_);
    const auto bind = [&](const KernelArgument& argument) -> KernelThunk::Argument {
      switch (argument.kind) {
        case KernelArgument::Kind::kOperand:
          return OperandSlice(argument.index, argument.leaf);
        case KernelArgument::Kind::kResult:
          return ResultSlice(argument.leaf);
        case KernelArgument::Kind::kScratch:
          return Slice{scratch.allocation, scratch.offset + offsets[argument.index],
                       kernels.scratch_bytes[argument.index]};
        case KernelArgument::Kind::kInteger:
          return Progression{argument.index};
        case KernelArgument::Kind::kValue:
          return *trip_values_.IntegerFor(*instruction_, argument.index);
      }
      std::unreachable();
    };
    for (const KernelLaunch& launch : kernels.launches) {
      KernelThunk thunk{.kernel = kernel_ids_.at(launch.kernel),
                        .blocks = launch.blocks,
                        .seconds = launch.seconds};
      for (const KernelArgument& argument : launch.arguments) {
        thunk.arguments.push_back(bind(argument));
      }
      Add(std::move(thunk));
    }
    discards_.clear();
    if (instruction_->Is(Opcode::kCopy)) CopySizes();
  }

  const Lowerings& lowerings_;
  const TripValues& trip_values_;
  const InstructionSet& closing_copies_;
  InstructionSet swapped_copies_;
  const BufferAssignment& buffers_;
  LaunchPlan& plan_;
  absl::flat_hash_map<std::string, int64_t> kernel_ids_;
  absl::flat_hash_map<std::tuple<int64_t, int64_t, int64_t>, Slice> sizes_;
  std::vector<const Computation*> bodies_;  // By sequence.
  std::vector<const Instruction*> pending_;
  const Instruction* instruction_ = nullptr;
  std::vector<Thunk> thunks_;
  std::vector<Slice> discards_;  // For the next thunk.
};

}  // namespace

absl::StatusOr<Program> BuildProgram(const Module& module, const CompileOptions& options) {
  HLO_ASSIGN_OR_RETURN(const int sm, ParseArchitecture(options.architecture));
  KernelSet kernels({.sm = sm, .fast_math = options.fast_math, .line_info = options.line_info});
  const bool trips_may_differ = options.plan_version >= 2;
  const TripValues trip_values = trips_may_differ ? TripValues(module) : TripValues();
  HLO_ASSIGN_OR_RETURN(const Lowerings lowerings,
                       LowerInstructions(module, options.libraries, trip_values, kernels));
  const InstructionSet closing_copies =
      trips_may_differ ? ClosingCopies(module, lowerings, trip_values) : InstructionSet();
  const auto keeps_apart = [&](const Instruction& copy) { return closing_copies.contains(&copy); };
  const auto scratch_bytes = [&](const Instruction& instruction) {
    return ScratchOffsets(instruction, lowerings[&instruction]).back();
  };
  HLO_ASSIGN_OR_RETURN(
      BufferAssignment buffers,
      AssignBuffers(module, {.scratch_bytes = scratch_bytes, .keeps_apart = keeps_apart}));

  LaunchPlan plan{.module = &module, .sm = sm};
  plan.allocations.assign_range(buffers.allocations());
  for (const Kernel& kernel : kernels.kernels()) {
    plan.kernels.push_back({kernel.name, kernel.threads, kernel.shared_bytes,
                            kernel.parameter_count, kernel.dynamic_shared_bytes,
                            kernel.is_cooperative});
  }
  ThunkBuilder(lowerings, trip_values, closing_copies, buffers, plan).Run(*module.entry());
  return Program{std::move(kernels), std::move(buffers), std::move(plan)};
}

}  // namespace hlo::gpu
