#include "hlo/analysis/kernel_cost.h"

#include <algorithm>
#include <ranges>

#include "absl/hash/hash.h"

namespace hlo {
namespace {

// The indices that have a meaning of their own. Others are hashes, which are only ever compared.
constexpr uint64_t kOwnElement = 0;      // The thread's element of the sweep.
constexpr uint64_t kReducedElement = 1;  // The element of the reduction that that goes into.
constexpr uint64_t kOnlyElement = 2;     // Of a scalar.

constexpr int64_t kMaxIndicesPerOp = 64;
// Each pass over a row emits again what the passes before it computed.
constexpr double kMaxReductionsReadBack = 16;
constexpr int64_t kMaxBranchlessOperands = 4;
// A 32-byte sector is fetched for a few bytes of it, but caches win part of that back.
constexpr double kStridedReadFactor = 6;
// A row of up to this many bytes stays in registers or cache between the passes over it.
constexpr double kMaxCachedRowBytes = 208 * 1024;
constexpr double kMaxRowInRegisters = 8192;
constexpr double kWarpSize = 32;
constexpr double kMaxBlockSize = 1024;
constexpr double kElementsPerThread = 4;

Shape FirstArray(const Instruction& instruction) {
  const Shape shape = instruction.shape();
  return shape.is_tuple() ? shape.element(0) : shape;
}

double SizeOf(const Instruction& instruction) {
  return static_cast<double>(FirstArray(instruction).element_count());
}

double BytesOf(const Instruction& instruction) {
  return static_cast<double>(instruction.shape().byte_size());
}

bool ReducesRows(const Instruction& reduce) {
  const Shape input = reduce.operand(0)->shape();
  const IntList dimensions = reduce.attrs<ReduceAttrs>().dimensions;
  return input.has_default_layout() &&
         std::ranges::min(dimensions) == input.rank() - dimensions.size();
}

// Whether it repeats each element `times` times in a row.
bool RepeatsElements(const Instruction& broadcast, double times) {
  const Shape shape = broadcast.shape();
  const IntList kept = broadcast.attrs<DimensionsAttrs>().dimensions;
  if (SizeOf(broadcast) != times * SizeOf(*broadcast.operand(0)) || !std::ranges::is_sorted(kept)) {
    return false;
  }
  bool is_past_rows = false;
  for (int64_t dimension = 0; dimension < shape.rank(); ++dimension) {
    if (shape.dimension(dimension) == 1) continue;
    if (is_past_rows && kept.contains(dimension)) return false;
    is_past_rows = !kept.contains(dimension);
  }
  return true;
}

}  // namespace

double DeviceModel::Seconds(double bytes, double flops, double threads) const {
  threads = std::max(threads, kWarpSize);
  const double moving = bytes / std::min(bytes_per_second, threads * thread_bytes_per_second);
  const double computing = flops / std::min(flops_per_second, threads * thread_flops_per_second);
  // The two overlap, but never quite.
  return std::max(moving, computing) + (std::min(moving, computing) / 4);
}

class KernelModel::Estimator {
 public:
  Estimator(KernelModel& model, std::span<const int32_t> members, std::span<const int32_t> inputs,
            std::span<const int32_t> outputs)
      : ops_(model.ops_),
        scratch_(model.scratch_),
        device_(model.device_),
        members_(members),
        inputs_(inputs),
        outputs_(outputs) {
    for (const int32_t member : members_) {
      scratch_[member].is_member = true;
      for (const int32_t operand : ops_[member].operands) ++scratch_[operand].use_count;
    }
    for (const int32_t output : outputs_) ++scratch_[output].use_count;
  }
  Estimator(const Estimator&) = delete;
  Estimator& operator=(const Estimator&) = delete;
  ~Estimator() {
    for (const int32_t member : members_) scratch_[member] = {};
    for (const int32_t input : inputs_) scratch_[input] = {};
  }

  std::expected<KernelCost, std::string_view> Run() {
    if (std::ssize(inputs_) + std::ssize(outputs_) > kMaxArguments) {
      return std::unexpected("the kernel would have too many operands");
    }
    if (IsFree()) return cost_;
    FindHero();
    if (!obstacle_.empty()) return std::unexpected(obstacle_);
    for (const int32_t output : outputs_) SeedOutput(output);
    for (const int32_t member : std::views::reverse(members_)) {
      if (!obstacle_.empty()) return std::unexpected(obstacle_);
      Visit(member);
    }
    if (!obstacle_.empty()) return std::unexpected(obstacle_);
    for (const int32_t input : inputs_) CountReads(input);
    // Tiles do not share a launch with other sweeps.
    const int64_t launches =
        (tiled_ && sweeps_.size() > 1 ? 2 : 1) +
        std::ranges::count_if(updates_, [&](auto id) { return NeedsCopy(id); }) +
        std::ranges::count_if(outputs_, [&](auto id) { return ClobbersState(id); });
    cost_.seconds = (static_cast<double>(launches) * device_.launch_seconds) + RunningTime();
    return cost_;
  }

 private:
  struct Sweep {
    double size;
    Shape order;  // Null if it is row-major.

    bool operator==(const Sweep&) const = default;
  };
  struct Update {
    int32_t id;
    int32_t sweep;
  };

  const Instruction& At(int32_t id) const { return *ops_[id].instruction; }

  bool IsFree() const {
    return std::ranges::all_of(members_, [&](int32_t member) {
      return IsFreeView(At(member)) || At(member).Is(Opcode::kConstant);
    });
  }

  void FindHero() {
    for (const int32_t member : members_) {
      const Instruction& op = At(member);
      if (ops_[member].role == FusionRole::kRoot) {
        if (outputs_.size() != 1 || outputs_[0] != member || cost_.hero) {
          obstacle_ = "a sort, a scatter or a long window must be all that its kernel gives";
        }
        cost_.hero = &op;
      } else if (ops_[member].role == FusionRole::kReduction) {
        if (!reduction_) cost_.hero = reduction_ = &op;
        if (op.operand(0)->shape().dimensions() != reduction_->operand(0)->shape().dimensions() ||
            op.operand(0)->shape().layout() != reduction_->operand(0)->shape().layout() ||
            !SameOperation(op, *reduction_)) {
          obstacle_ = "the reductions of a kernel must have the same dimensions";
        }
      }
    }
    if (reduction_) sweeps_.push_back({SizeOf(*reduction_->operand(0)), {}});
  }

  // Looks through the bitcasts in the kernel that have no other user.
  int32_t Underlying(int32_t id) const {
    while (scratch_[id].is_member && At(id).Is(Opcode::kBitcast) && scratch_[id].use_count == 1) {
      id = ops_[id].operands[0];
    }
    return id;
  }

  int32_t AddSweep(double size, Shape order) {
    sweeps_.push_back({size, order});
    return static_cast<int32_t>(sweeps_.size() - 1);
  }

  void SeedOutput(int32_t output) {
    const Instruction& op = At(output);
    const int32_t stored = Underlying(output);
    if (scratch_[stored].is_member && At(stored).Is(Opcode::kDynamicUpdateSlice) &&
        !scratch_[Underlying(ops_[stored].operands[0])].is_member) {
      return SeedUpdate(stored);
    }
    const double size = SizeOf(op);
    if (op.Is(Opcode::kScatter)) {
      const Instruction& updates = *op.operands().back();
      cost_.updates_in_place = true;
      cost_.bytes += 2 * BytesOf(updates);
      return Need(output, {kOwnElement, SizeOf(updates), AddSweep(SizeOf(updates), {})});
    }
    cost_.bytes += BytesOf(op);
    if (reduction_) {
      const bool is_reduced = size == SizeOf(*reduction_);
      if (!is_reduced && size != sweeps_[0].size) {
        obstacle_ = "beside a reduction, a result must have the size of its operand or its result";
      }
      return Need(output, {is_reduced ? kReducedElement : kOwnElement, size, 0});
    }
    const Sweep wanted = {size, op.shape().has_default_layout() ? Shape() : op.shape()};
    const auto known = std::ranges::find(sweeps_, wanted);
    const auto sweep = static_cast<int32_t>(known - sweeps_.begin());
    if (known == sweeps_.end()) sweeps_.push_back(wanted);
    Need(output, {kOwnElement, size, sweep});
  }

  // An update in place only visits the elements that it replaces.
  void SeedUpdate(int32_t update) {
    if (reduction_) obstacle_ = "a reduction cannot share a kernel with an update in place";
    const Instruction& replacement = *At(update).operand(1);
    const int32_t sweep = AddSweep(SizeOf(replacement), At(update).shape());
    cost_.updates_in_place = true;
    cost_.bytes += BytesOf(replacement);
    updates_.push_back({update, sweep});
    for (const int32_t operand : ops_[update].operands | std::views::drop(1)) {
      const bool is_index = operand != ops_[update].operands[1];
      Need(operand, {is_index ? kOnlyElement : kOwnElement, SizeOf(replacement), sweep});
    }
  }

  void Need(int32_t id, Access wanted) {
    auto& accesses = scratch_[id].accesses;
    for (Access& known : accesses) {
      if (known.index != wanted.index || known.sweep != wanted.sweep) continue;
      known.count = std::max(known.count, wanted.count);
      return;
    }
    accesses.push_back(wanted);
    if (std::ssize(accesses) > kMaxIndicesPerOp)
      obstacle_ = "a value is needed at too many indices";
  }

  void Visit(int32_t member) {
    const KernelOp& op = ops_[member];
    const auto& accesses = scratch_[member].accesses;
    if (accesses.empty() || op.instruction->Is(Opcode::kConstant)) return;
    const double flops = FlopsPerElement(*op.instruction);
    const bool is_splat =
        op.instruction->Is(Opcode::kBroadcast) && At(op.operands[0]).Is(Opcode::kConstant);
    code_size_ += is_splat ? 0 : std::ssize(accesses);
    if (code_size_ > kMaxCodeSize) obstacle_ = "the kernel would be too large";
    for (Access access : accesses) {
      if (op.role == FusionRole::kReduction) {
        if (access.index != kReducedElement) {
          obstacle_ = "the result of a reduction is needed outside its own row";
        }
        if (access.count > SizeOf(*op.instruction) &&
            ++reductions_read_back_ > kMaxReductionsReadBack) {
          obstacle_ = "the kernel would pass over its rows too often";
        }
        access = {.index = kOwnElement, .count = sweeps_[0].size, .sweep = 0};
      }
      if (TransposesMemory(*op.instruction) && !IsTiled(*op.instruction, access)) {
        access.is_strided = true;
      }
      cost_.flops += is_splat ? 0 : flops * access.count;
      for (int64_t index = 0; index < std::ssize(op.operands); ++index) {
        VisitOperand(op, index, access);
      }
    }
  }

  // One kind of transposition, with only elementwise users, can go through shared memory.
  bool IsTiled(const Instruction& transpose, const Access& access) {
    if (cost_.hero || access.index != kOwnElement) return false;
    if (std::ranges::contains(updates_, access.sweep, &Update::sweep)) return false;
    if (!tiled_) tiled_ = &transpose;
    return tiled_->shape().dimensions() == transpose.shape().dimensions() &&
           SameOperation(*tiled_, transpose);
  }

  void VisitOperand(const KernelOp& op, int64_t index, Access access) {
    const Instruction& user = *op.instruction;
    const int32_t id = op.operands[index];
    if (user.Is(Opcode::kScatter) && index < user.operand_count() / 2) {
      if (scratch_[Underlying(id)].is_member || scratch_[id].use_count > 1) {
        obstacle_ = "a scatter must find the array that it updates in memory";
      }
      return;
    }
    const double size = SizeOf(At(id));
    const bool is_in_step = op.role == FusionRole::kReduction ? size > 1 : ReadsInStep(user, index);
    if (is_in_step) return Need(id, access);
    // Elsewhere a thread cannot know where it is, so it computes every operand and selects one.
    const bool skips_absent =
        user.Is(Opcode::kConcatenate, Opcode::kPad) &&
        (access.index == kOwnElement || user.operand_count() > kMaxBranchlessOperands);
    if (user.Is(Opcode::kBroadcast) && access.index == kOwnElement && reduction_ &&
        ReducesRows(*reduction_) && RepeatsElements(user, sweeps_[0].size / SizeOf(*reduction_))) {
      access.index = kReducedElement;
    } else if (size == 1) {
      access.index = kOnlyElement;
    } else {
      access.index = absl::HashOf(access.index, HashOfIndexMap(op, index));
      if (op.role == FusionRole::kLoop || user.Is(Opcode::kDot))
        access.count *= static_cast<double>(TermsPerElement(user));
      if (skips_absent) {
        access.count *= std::min(1.0, size / SizeOf(user));
      }
    }
    Need(id, access);
  }

  static size_t HashOfIndexMap(const KernelOp& op, int64_t index) {
    const Instruction& user = *op.instruction;
    size_t hash = absl::HashOf(HashOperation(user), FirstArray(user).dimensions(),
                               user.operand(index)->shape().dimensions(), index);
    if (user.Is(Opcode::kDynamicSlice, Opcode::kDynamicUpdateSlice, Opcode::kGather)) {
      for (const int32_t start : op.operands | std::views::drop(1))
        hash = absl::HashOf(hash, start);
    }
    return hash;
  }

  // Within a sweep, what is read again comes from a cache.
  void CountReads(int32_t input) {
    const double size = SizeOf(At(input));
    auto& accesses = scratch_[input].accesses;
    std::ranges::sort(accesses, {}, [](const Access& a) { return std::pair(a.sweep, a.count); });
    const auto same_sweep = [](const Access& a, const Access& b) { return a.sweep == b.sweep; };
    for (const auto& of_sweep : accesses | std::views::chunk_by(same_sweep)) {
      double count = 0;
      for (const Access& access : of_sweep) count += access.count;
      double bytes = std::min(count, size) * ByteWidth(At(input).element_type());
      if (std::ranges::any_of(of_sweep, &Access::is_strided)) bytes *= kStridedReadFactor;
      if (reductions_read_back_ > 0 && bytes / SizeOf(*reduction_) > kMaxCachedRowBytes) {
        bytes *= 1 + (reductions_read_back_ / 2);
      }
      cost_.bytes += bytes;
    }
  }

  // An array that the kernel reads elsewhere than where it writes has to be copied first.
  bool NeedsCopy(const Update& update) {
    const KernelOp& op = ops_[update.id];
    int32_t harmless_uses = 1;
    for (const int32_t member : members_) {
      const KernelOp& slice = ops_[member];
      const auto& accesses = scratch_[member].accesses;
      if (slice.instruction->Is(Opcode::kDynamicSlice) && slice.operands[0] == op.operands[0] &&
          slice.instruction->shape().dimensions() == At(op.operands[1]).shape().dimensions() &&
          std::ranges::equal(slice.operands | std::views::drop(1),
                             op.operands | std::views::drop(2)) &&
          accesses.size() == 1 && accesses[0].index == kOwnElement &&
          accesses[0].sweep == update.sweep) {
        ++harmless_uses;
      }
    }
    const int32_t array = Underlying(op.operands[0]);
    if (scratch_[update.id].use_count == 1 &&
        scratch_[array].use_count == (array == op.operands[0] ? harmless_uses : 1)) {
      return false;
    }
    cost_.bytes += 2 * BytesOf(*op.instruction);
    return true;
  }

  // The next value of a slot can only take the old one's place if each element is read just by the
  // thread that replaces it. Otherwise it is copied there afterwards. A counter needs a launch of
  // its own either way.
  bool ClobbersState(int32_t output) {
    const int32_t old = ops_[output].overwrites;
    if (old < 0 || SizeOf(At(output)) == 1 || scratch_[output].accesses.empty() ||
        std::ranges::all_of(
            scratch_[old].accesses,
            [](const Access& access) { return access.index == kOwnElement; })) {
      return false;
    }
    cost_.bytes += 2 * BytesOf(At(output));
    return true;
  }

  double RowLength() const { return sweeps_[0].size / SizeOf(*reduction_); }

  double RunningTime() {
    double threads = 0;
    for (const Sweep& sweep : sweeps_) threads += sweep.size;
    if (reductions_read_back_ > 0) {
      // One block has each row to itself. It computes those of a long one again on the way back.
      threads = SizeOf(*reduction_) * std::min(RowLength() / kElementsPerThread, kMaxBlockSize);
      if (RowLength() > kMaxRowInRegisters) cost_.flops *= 1.3;
    }
    return device_.Seconds(cost_.bytes, cost_.flops, threads);
  }

  std::span<const KernelOp> ops_;
  std::vector<Scratch>& scratch_;
  const DeviceModel& device_;
  std::span<const int32_t> members_;
  std::span<const int32_t> inputs_;
  std::span<const int32_t> outputs_;

  KernelCost cost_;
  std::string_view obstacle_;
  absl::InlinedVector<Sweep, 2> sweeps_;
  std::vector<Update> updates_;
  const Instruction* reduction_ = nullptr;
  const Instruction* tiled_ = nullptr;
  int64_t code_size_ = 0;
  double reductions_read_back_ = 0;
};

KernelModel::KernelModel(std::span<const KernelOp> ops, DeviceModel device)
    : ops_(ops), device_(device), scratch_(ops.size()) {}

std::expected<KernelCost, std::string_view> KernelModel::Estimate(
    std::span<const int32_t> members, std::span<const int32_t> inputs,
    std::span<const int32_t> outputs) {
  return Estimator(*this, members, inputs, outputs).Run();
}

}  // namespace hlo
