// Gives each buffer of the aliasing analysis a place: an allocation of its own if it is a
// parameter, an output or a constant, and otherwise a part of the temp allocation or of an idle
// output.
#include "hlo/gpu/buffer_assignment.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "hlo/analysis/aliasing.h"
#include "hlo/analysis/disjoint_sets.h"
#include "hlo/analysis/in_place.h"
#include "hlo/analysis/leaves.h"
#include "hlo/analysis/liveness.h"
#include "lib/gpu/memory/packing.h"

namespace hlo::gpu {

class BufferAssigner {
 public:
  BufferAssigner(const Module& module, const BufferOptions& options, const CallGraph& graph,
                 std::vector<Step> timeline)
      : module_(module),
        options_(options),
        timeline_(std::move(timeline)),
        dataflow_(module, graph),
        aliasing_(module, graph, dataflow_),
        blocks_(aliasing_.buffer_count()),
        places_(aliasing_.buffer_count()),
        joined_(aliasing_.buffer_count()) {}

  absl::StatusOr<BufferAssignment> Run() && {
    FindUnorderedSpans();
    HLO_RETURN_IF_ERROR(MeasureBlocks());
    AllocateEntry();
    AllocateConstants();
    for (int32_t time = 0; time < std::ssize(timeline_); ++time) ReuseDyingOperands(time);
    PackTemporaries();
    RecordSlices();
    return std::move(result_);
  }

 private:
  // Leaves room for the sums that packing makes.
  static constexpr int64_t kMaxBytes = int64_t{1} << 61;
  // Trying every pair of a wide fusion's operands and results would be quadratic.
  static constexpr int64_t kMaxReusePairs = 4096;

  BufferId BlockOf(ValueId value) { return joined_.Find(aliasing_.BufferOf(value)); }

  // Each step counts as the whole of the outermost instruction around it that runs unordered.
  void FindUnorderedSpans() {
    spans_.resize(timeline_.size() + 1);
    for (int32_t time = 0; time < std::ssize(spans_);) {
      int32_t last = time;
      if (time < std::ssize(timeline_) && options_.runs_unordered) {
        const auto& [instruction, kind, callee] = timeline_[time];
        if (kind == Step::Kind::kRun && instruction->HasTrait(kControlFlow) &&
            options_.runs_unordered(*instruction)) {
          while (timeline_[last].instruction != instruction ||
                 timeline_[last].kind != Step::Kind::kReturn) {
            ++last;
          }
        }
      }
      std::fill(spans_.begin() + time, spans_.begin() + last + 1, LiveRange{time, last});
      time = last + 1;
    }
  }

  LiveRange Widen(LiveRange range) const {
    return {spans_[range.first].first, spans_[range.last].last};
  }

  void KeepApart() {
    ComputationMap<LiveRange> runs(module_);
    for (int32_t time = 0; const auto& [instruction, kind, callee] : timeline_) {
      LiveRange& run = runs[instruction->parent()];
      if (instruction == instruction->parent()->first() && kind == Step::Kind::kRun)
        run.first = time;
      run.last = time++;
    }
    for (const auto& [instruction, kind, callee] : timeline_) {
      if (!instruction->Is(Opcode::kCopy) || !options_.keeps_apart(*instruction)) continue;
      for (const Instruction* end :
           {instruction, static_cast<const Instruction*>(instruction->operand(0))}) {
        for (const ValueId value : dataflow_.ValuesOf(*end)) {
          blocks_[aliasing_.BufferOf(value)].lifetime.push_back(Widen(runs[instruction->parent()]));
        }
      }
    }
  }

  absl::Status MeasureBlocks() {
    for (ValueId id = 0; const LiveRange range : LiveRanges(module_, dataflow_, timeline_)) {
      blocks_[aliasing_.BufferOf(id++)].lifetime.push_back(Widen(range));
    }
    if (options_.keeps_apart) KeepApart();
    for (Block& block : blocks_) Normalize(block.lifetime);

    int64_t room = kMaxBytes;
    for (int32_t time = 0; time < std::ssize(timeline_); ++time) {
      const Instruction& instruction = *timeline_[time].instruction;
      if (timeline_[time].kind == Step::Kind::kReturn) {
        if (const auto found = scratch_.find(&instruction); found != scratch_.end()) {
          blocks_[found->second].lifetime.front().last = spans_[time].last;
        }
      }
      if (timeline_[time].kind != Step::Kind::kRun) continue;
      if (instruction.shape().is_unbounded()) {
        return Error(instruction.location(), "'{}' has shape {}, whose size has no bound",
                     instruction.name(), instruction.shape());
      }
      const auto grow = [&](Block& block, int64_t size) {
        if (size <= block.size || room < 0) return;
        room -= std::min(size - block.size, kMaxBytes) + options_.alignment;
        block.size = size;
      };
      for (int64_t leaf = 0; const ValueId value : dataflow_.ValuesOf(instruction)) {
        grow(blocks_[aliasing_.BufferOf(value)], LeafBytes(LeafShape(instruction.shape(), leaf++)));
      }
      if (const int64_t bytes = options_.scratch_bytes ? options_.scratch_bytes(instruction) : 0) {
        scratch_[&instruction] = std::ssize(blocks_);
        places_.emplace_back();
        grow(blocks_.emplace_back(0, Lifetime{spans_[time]}), bytes);
      }
      if (room < 0) {
        return Error(instruction.location(),
                     "with '{}', the module's arrays take more than 2^61 bytes",
                     instruction.name());
      }
    }
    return absl::OkStatus();
  }

  // A buffer that two allocations want keeps the first, and the check reports the missing copy.
  int64_t Allocate(ValueId value, Allocation allocation) {
    const int64_t number = std::ssize(result_.allocations_);
    allocation.size = LeafBytes(dataflow_.value(value).shape);
    result_.allocations_.push_back(allocation);
    Adopt(value, number);
    return number;
  }

  void Adopt(ValueId value, int64_t allocation) {
    if (Slice& place = places_[BlockOf(value)]; !place) place.allocation = allocation;
  }

  bool HasMemory(ValueId value) const { return !dataflow_.value(value).shape.is_token(); }

  void AllocateEntry() {
    const Computation& entry = *module_.entry();
    absl::flat_hash_map<ValueId, int64_t> parameter_allocations;
    for (const Instruction* parameter : entry.parameters()) {
      for (const ValueId value : dataflow_.ValuesOf(*parameter)) {
        if (!HasMemory(value)) continue;
        parameter_allocations[value] =
            Allocate(value, {.kind = Allocation::Kind::kParameter,
                             .parameter = parameter->parameter_number(),
                             .parameter_leaf = dataflow_.value(value).leaf});
      }
    }
    const std::span<const ValueId> results = dataflow_.ValuesOf(*entry.root());
    std::vector<bool> is_aliased(results.size());
    for (const AliasedLeaf& alias : AliasedLeaves(module_)) {
      const ValueId value =
          dataflow_.ValuesOf(*entry.parameter(alias.parameter))[alias.parameter_leaf];
      if (!HasMemory(value)) continue;
      result_.allocations_[parameter_allocations[value]].output_leaf = alias.output_leaf;
      is_aliased[alias.output_leaf] = true;
    }
    for (int64_t leaf = 0; leaf < std::ssize(results); ++leaf) {
      if (is_aliased[leaf] || !HasMemory(results[leaf])) continue;
      Allocate(results[leaf], {.kind = Allocation::Kind::kOutput, .output_leaf = leaf});
    }
  }

  // Clones of a constant share its literal, and so its memory.
  void AllocateConstants() {
    absl::flat_hash_map<std::tuple<const Literal*, Shape, int32_t>, int64_t> known;
    for (ValueId id = 0; id < std::ssize(dataflow_.values()); ++id) {
      const Value& value = dataflow_.value(id);
      if (!value.instruction->Is(Opcode::kConstant) || !HasMemory(id)) continue;
      const auto [entry, is_new] =
          known.try_emplace({&value.instruction->literal(), value.shape, value.leaf});
      if (is_new) {
        entry->second = Allocate(id, {.kind = Allocation::Kind::kConstant,
                                      .constant = value.instruction,
                                      .constant_leaf = value.leaf});
      }
      Adopt(id, entry->second);
    }
  }

  bool IsWritable(BufferId block) const {
    return !places_[block] || result_.allocations_[places_[block].allocation].output_leaf >= 0;
  }

  // Whether two blocks are live together only at `time`, when one ends and the other begins.
  bool HandsOver(BufferId from, BufferId to, int32_t time) const {
    if (from == to || blocks_[from].size != blocks_[to].size || !IsWritable(from) ||
        (places_[from] && places_[to])) {
      return false;
    }
    Lifetime before = blocks_[from].lifetime;
    const auto ending = std::ranges::find(before, time, &LiveRange::last);
    if (ending == before.end() || ending->first == time) return false;
    --ending->last;
    return !Overlap(before, blocks_[to].lifetime);
  }

  // Whether every way in which the instruction touches `block` lets result `leaf` overwrite it.
  bool MayOverwrite(const Instruction& instruction, int64_t leaf, BufferId block) {
    const auto is_in_block = [&](ValueId value) { return BlockOf(value) == block; };
    if (std::ranges::any_of(dataflow_.ValuesOf(instruction), is_in_block)) return false;
    for (int64_t operand = 0; operand < instruction.operand_count(); ++operand) {
      if (std::ranges::any_of(dataflow_.ValuesOf(*instruction.operand(operand)), is_in_block) &&
          !MayOverwriteOperand(instruction, leaf, operand)) {
        return false;
      }
    }
    return true;
  }

  void ReuseDyingOperands(int32_t time) {
    const Instruction& instruction = *timeline_[time].instruction;
    if (IsView(instruction) || instruction.HasTrait(kControlFlow)) return;
    int64_t pairs = 0;
    for (int64_t leaf = 0; const ValueId result : dataflow_.ValuesOf(instruction)) {
      for (const Instruction* operand : instruction.operands()) {
        if (++pairs > kMaxReusePairs) return;
        if (!operand->shape().is_array()) continue;
        const BufferId from = BlockOf(dataflow_.ValuesOf(*operand).front());
        const BufferId to = BlockOf(result);
        if (!HandsOver(from, to, time) || !MayOverwrite(instruction, leaf, from)) continue;
        const BufferId kept = joined_.Unite(from, to);
        const BufferId gone = kept == from ? to : from;
        Lifetime& lifetime = blocks_[kept].lifetime;
        lifetime.insert(lifetime.end(), blocks_[gone].lifetime.begin(),
                        blocks_[gone].lifetime.end());
        Normalize(lifetime);
        blocks_[gone] = {};
        if (places_[gone]) places_[kept] = places_[gone];
        break;
      }
      ++leaf;
    }
  }

  void PackTemporaries() {
    std::vector<Block> blocks;
    std::vector<Block> hosts;
    std::vector<BufferId> block_ids;
    std::vector<int64_t> host_allocations;
    for (BufferId id = 0; id < std::ssize(blocks_); ++id) {
      if (blocks_[id].lifetime.empty()) continue;
      if (!places_[id]) {
        block_ids.push_back(id);
        blocks.push_back(std::move(blocks_[id]));
      } else if (IsWritable(id)) {
        host_allocations.push_back(places_[id].allocation);
        hosts.push_back({result_.allocations_[places_[id].allocation].size, blocks_[id].lifetime});
      }
    }
    const Packing packing = Pack(blocks, hosts, options_.alignment);
    result_.allocations_.push_back({.kind = Allocation::Kind::kTemp, .size = packing.arena_bytes});
    for (size_t index = 0; index < blocks.size(); ++index) {
      const auto [host, offset] = packing.places[index];
      places_[block_ids[index]] = {
          host == Packing::kArena ? result_.temp_allocation() : host_allocations[host], offset,
          blocks[index].size};
    }
  }

  void RecordSlices() {
    result_.entries_ = ComputationMap<InstructionMap<BufferAssignment::Entry>>(module_);
    for (const auto& [instruction, kind, callee] : timeline_) {
      if (kind != Step::Kind::kRun) continue;
      const auto scratch = scratch_.find(instruction);
      result_.entries_[instruction->parent()][instruction] = {std::ssize(result_.slices_),
                                                              scratch != scratch_.end()};
      for (int64_t leaf = 0; const ValueId value : dataflow_.ValuesOf(*instruction)) {
        Slice slice = places_[BlockOf(value)];
        slice.size = LeafBytes(LeafShape(instruction->shape(), leaf++));
        result_.slices_.push_back(HasMemory(value) ? slice : Slice());
      }
      if (scratch != scratch_.end()) result_.slices_.push_back(places_[scratch->second]);
    }
  }

  const Module& module_;
  const BufferOptions& options_;
  std::vector<Step> timeline_;
  Dataflow dataflow_;
  Aliasing aliasing_;
  std::vector<LiveRange> spans_;  // By step.
  // By buffer, then one for each instruction with scratch memory.
  std::vector<Block> blocks_;
  std::vector<Slice> places_;
  DisjointSets joined_;
  absl::flat_hash_map<const Instruction*, BufferId> scratch_;
  BufferAssignment result_;
};

absl::StatusOr<BufferAssignment> AssignBuffers(const Module& module, const BufferOptions& options) {
  if (!module.is_scheduled()) {
    return Error(module.header().location,
                 "buffers need a scheduled module; run the schedule pass first");
  }
  HLO_RETURN_IF_ERROR(CheckLeafCount(module));
  const CallGraph graph(module);
  HLO_ASSIGN_OR_RETURN(std::vector<Step> timeline, Timeline(module, graph));
  HLO_ASSIGN_OR_RETURN(BufferAssignment assignment,
                       BufferAssigner(module, options, graph, std::move(timeline)).Run());
  // It costs little, and it is what tells a module that lacks copies from one that has them.
  if (const absl::Status status = CheckBufferAssignment(module, assignment); !status.ok()) {
    return Error(status).Note({}, "buffers need the copies that gpu-copy-insertion adds");
  }
  return assignment;
}

}  // namespace hlo::gpu
