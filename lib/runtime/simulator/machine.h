// The GPU that compiled kernels see: threads, barriers, shuffles and checked memory.
//
// A kernel's pointers are not addresses. Each carries the number of the argument or shared array
// that it came from, so an access is checked against exactly that array, whatever lies beside it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hlo/runtime/simulator.h"
#include "lib/runtime/simulator/fiber.h"

namespace hlo::gpu {

// A kernel as host code. It runs one thread, and finds its arguments through the machine.
struct HostKernel {
  void (*run)() = nullptr;
  std::vector<int64_t> shared_bytes;  // Of each shared array.
  bool synchronizes = false;          // Whether it has a barrier or a shuffle.
  bool is_cooperative = false;        // Whether its blocks wait for each other.
};

// Adds what only the launch says: the size of an external shared array, and whether it cooperates.
void SetLaunchOptions(HostKernel& code, int64_t dynamic_shared_bytes, bool is_cooperative);

// The memory behind a pointer argument.
struct GlobalArray {
  std::byte* data = nullptr;
  uint8_t* written = nullptr;  // 0 or 1 for each byte.
  int64_t size = 0;
  bool is_writable = true;
};

class Machine {
 public:
  enum class AccessKind : uint32_t { kRead, kWrite, kAtomic, kAtomicRead };
  enum class ShuffleKind : uint32_t { kIndex, kUp, kDown, kButterfly };

  static constexpr int kWarpSize = 32;
  static constexpr int kMaxThreads = 1024;
  static constexpr int kMaxArguments = 4095;  // CUDA allows 32,764 bytes of parameters.
  // A cooperative grid has a stack for each thread, so it runs as on a GPU with room for few
  // blocks.
  static constexpr int kMaxResidentBlocks = 3;

  // Kernels load these.
  struct Registers {
    uint32_t thread = 0;
    uint32_t block = 0;
    uint32_t thread_count = 0;
    uint32_t block_count = 0;
    int64_t integers[kMaxArguments] = {};  // By argument.
  };

  // Arrays are numbered as the arguments are, and the shared ones come after those.
  static constexpr uint64_t PointerTo(int64_t array) {
    return static_cast<uint64_t>(array + 1) << kTagShift | kOrigin;
  }
  static constexpr int64_t ArrayOf(uint64_t pointer) {
    return static_cast<int64_t>(pointer >> kTagShift) - 1;
  }

  // Kernels call these. If one finds a fault, it does not return.
  static void* Access(Machine* machine, uint64_t pointer, uint32_t size, uint32_t alignment,
                      AccessKind kind);
  static void Barrier(Machine* machine, uint32_t site);
  static uint32_t Shuffle(Machine* machine, ShuffleKind kind, uint32_t value, uint32_t operand,
                          uint32_t bounds);
  static void CheckDivision(Machine* machine, uint32_t is_undefined);
  static void Spend(Machine* machine, uint32_t steps);

  Machine(ThreadOrder order, uint64_t seed) : order_(order), random_state_(seed) {}

  Registers& registers() { return registers_; }
  // What the loops of kernels may still take. Running out is a fault.
  int64_t& steps_left() { return steps_left_; }

  // Returns the first fault, as a phrase such as "thread 3 of block 0 divides by zero".
  std::optional<std::string> Launch(const HostKernel& kernel,
                                    std::span<const GlobalArray> arguments, int64_t blocks,
                                    int64_t threads);

 private:
  static constexpr int kTagShift = 48;
  static constexpr uint64_t kOrigin = uint64_t{1} << (kTagShift - 1);  // Offsets may be negative.

  enum class State : uint8_t { kReady, kAtShuffle, kAtBarrier, kPolling, kDone };

  enum class FaultKind : uint8_t {
    kWildPointer,
    kOutOfBounds,
    kMisaligned,
    kUnwritten,
    kReadOnly,
    kRace,
    kDivision,
    kPartialShuffle,
    kDivergentBarrier,
    kDeadlock,
    kOutOfSteps,
    kNoStack,
  };

  struct Fault {
    FaultKind kind;
    AccessKind access = AccessKind::kRead;
    int64_t array = 0;
    int64_t offset = 0;
    int64_t size = 0;
    int other_thread = 0;
  };

  // Who last touched a byte of shared memory, or of a cooperative grid's, and between which
  // barriers.
  struct SharedByte {
    uint64_t write_epoch = 0;
    uint64_t read_epoch = 0;
    int16_t writer = 0;
    int16_t reader = 0;
    int16_t other_reader = -1;
    bool was_atomic = false;
  };

  struct Array : GlobalArray {
    SharedByte* history = nullptr;  // A shared array has it in place of `written`.
  };

  struct Thread {
    State state = State::kDone;
    uint32_t barrier_site = 0;
    uint32_t offered = 0;  // To a shuffle.
    uint32_t exchanged = 0;
  };

  // Visits 0 to count - 1 in steps, modulo the count.
  struct Walk {
    uint64_t first = 0;
    uint64_t step = 1;
    uint64_t count = 0;

    uint32_t After(uint32_t index) const {
      return index + step >= count ? index + step - count : index + step;
    }
  };

  [[noreturn]] static void FiberMain(void* machine);
  [[noreturn]] void Stop(const Fault& fault);
  Walk WalkOver(int64_t count);
  void BindArrays(std::span<const GlobalArray> arguments);
  void CheckRaces(const Array& array, Fault access);
  void Arrive();
  void RunIndependentThreads();
  void RunGrid();
  void Enter(uint32_t block);
  bool RunBlock();
  bool ReleaseShuffles();
  bool ReleaseBarrier();
  void StartBlock() { block_epoch_ = ++epoch_; }
  void Wait(State state);
  std::string Describe(const Fault& fault) const;

  Registers registers_;
  ThreadOrder order_;
  uint64_t random_state_;
  const HostKernel* kernel_ = nullptr;
  Walk blocks_;
  Walk turns_;
  std::vector<Array> arrays_;
  int64_t argument_count_ = 0;
  std::vector<std::byte> shared_data_;
  std::vector<SharedByte> shared_history_;
  uint64_t epoch_ = 0;  // Grows at each barrier and block, so that the history needs no clearing.
  uint64_t block_epoch_ = 0;
  std::vector<std::vector<SharedByte>> global_history_;
  std::vector<bool> has_arrived_;    // By block of a cooperative grid.
  std::vector<Thread> all_threads_;  // Of the blocks that are resident.
  std::span<Thread> threads_;        // Of the one that runs.
  int64_t steps_left_ = INT64_MAX;
  std::vector<std::unique_ptr<Fiber>> fibers_;
  Fiber* running_ = nullptr;
  std::optional<Fault> fault_;
};

}  // namespace hlo::gpu
