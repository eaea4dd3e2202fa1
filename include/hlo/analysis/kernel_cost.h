// Which ops can run as one GPU kernel, and roughly how long that takes.
#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "hlo/ir/instruction.h"

namespace hlo {

// The defaults are round figures for an H100. None is fitted to measurements.
struct DeviceModel {
  double launch_seconds = 2.5e-6;
  // What a conditional node adds in a CUDA graph, with the kernel that steers it.
  double branch_seconds = 8e-6;
  double bytes_per_second = 2.5e12;
  double flops_per_second = 3e13;
  // What one thread can do, which bounds a kernel that has few.
  double thread_bytes_per_second = 4e7;
  double thread_flops_per_second = 5e8;
  // Among the threads of a block, and among the blocks of a cooperative grid.
  double barrier_seconds = 3e-8;
  double grid_barrier_seconds = 1.5e-6;
  // What libraries reach on tensor cores with 16-bit operands. It doubles as their width halves.
  double tensor_flops_per_second = 6e14;
  // What a generated kernel issues, with its loads, indices and stalls. Fusion leaves it out.
  double instructions_per_flop = 1.5;

  // How long `threads` threads take for this much work, without the launch.
  double Seconds(double bytes, double flops, double threads) const;
};

enum class FusionRole : uint8_t {
  kNone,       // Never shares a kernel.
  kLoop,       // One thread can compute any one element.
  kReduction,  // Threads work together on each element.
  kRoot,       // Takes producers, but no consumers or siblings: sort, scatter, long windows.
};

// From the op and its shapes alone.
FusionRole RoleOf(const Instruction& instruction);

// Whether the result is the operand's memory under another shape.
bool IsFreeView(const Instruction& instruction);
// Whether the op changes which dimension is contiguous in memory.
bool TransposesMemory(const Instruction& instruction);
// Whether element i of the result, in row-major order, needs just element i of the operand.
bool ReadsInStep(const Instruction& instruction, int64_t operand);
// Roughly, in additions, for one element of the result, or of the operand of a kReduction.
double FlopsPerElement(const Instruction& instruction);
// How many elements of an operand go into one of the result of a reduce, window or dot; else 1.
int64_t TermsPerElement(const Instruction& instruction);

// An op in a graph that may span computations. Operands are positions in that graph, and lower.
struct KernelOp {
  const Instruction* instruction;
  FusionRole role = FusionRole::kNone;
  // In a loop body, the op that reads the slot of which this one is the next value; or -1.
  int32_t overwrites = -1;
  absl::InlinedVector<int32_t, 4> operands;
};

struct KernelCost {
  double bytes = 0;
  double flops = 0;
  double seconds = 0;                 // With the launch, if there is one.
  const Instruction* hero = nullptr;  // An op that is not kLoop, which gives the kernel its form.
  bool updates_in_place = false;
};

// Follows each output's index back through the ops, to count how often each is computed and how
// each input is read. An estimate takes time in proportion to the kernel, not the graph.
class KernelModel {
 public:
  // Bounds on a kernel: the ops emitted, counting each index at which one is needed, and the arrays
  // passed to it.
  static constexpr int64_t kMaxCodeSize = 800;
  static constexpr int64_t kMaxArguments = 128;

  explicit KernelModel(std::span<const KernelOp> ops, DeviceModel device = {});

  const DeviceModel& device() const { return device_; }

  // `members` are in order, and `inputs` are their other operands. Fails, with the reason, if the
  // ops do not fit one kernel.
  std::expected<KernelCost, std::string_view> Estimate(std::span<const int32_t> members,
                                                       std::span<const int32_t> inputs,
                                                       std::span<const int32_t> outputs);

 private:
  class Estimator;

  // One index at which a value is needed.
  struct Access {
    uint64_t index;  // Equal for equal functions of the thread's position.
    double count;    // Over all threads.
    int32_t sweep;   // Outputs of one size are computed together, in one sweep.
    bool is_strided = false;
  };
  struct Scratch {
    absl::InlinedVector<Access, 1> accesses;
    int32_t use_count = 0;
    bool is_member = false;
  };

  std::span<const KernelOp> ops_;
  DeviceModel device_;
  std::vector<Scratch> scratch_;
};

// The model's estimate for a fusion or a lone op, or nothing if it does not know such a kernel.
std::optional<KernelCost> EstimateKernel(const Instruction& instruction, DeviceModel device = {});

}  // namespace hlo
