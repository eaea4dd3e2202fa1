#include "lib/runtime/simulator/machine.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "hlo/support/format.h"

namespace hlo::gpu {
namespace {

// A history takes 24 times the memory that it describes.
constexpr int64_t kMaxHistoryBytes = 4 << 20;

template <typename Word>
bool IsOnes(const uint8_t* flags) {
  Word word;
  std::memcpy(&word, flags, sizeof(word));
  return word == static_cast<Word>(0x0101010101010101);
}

bool AreAllSet(const uint8_t* flags, uint32_t count) {
  if (count == 4) return IsOnes<uint32_t>(flags);
  for (; count >= 8; count -= 8, flags += 8) {
    if (!IsOnes<uint64_t>(flags)) return false;
  }
  return std::all_of(flags, flags + count, [](uint8_t flag) { return flag != 0; });
}

}  // namespace

void SetLaunchOptions(HostKernel& code, int64_t dynamic_shared_bytes, bool is_cooperative) {
  std::ranges::replace(code.shared_bytes, 0, dynamic_shared_bytes);
  code.is_cooperative = is_cooperative;
  code.synchronizes |= is_cooperative;
}

void* Machine::Access(Machine* machine, uint64_t pointer, uint32_t size, uint32_t alignment,
                      AccessKind kind) {
  const int64_t number = ArrayOf(pointer);
  const auto offset = static_cast<int64_t>(pointer - PointerTo(number));
  const auto access = [&](FaultKind fault) { return Fault{fault, kind, number, offset, size}; };
  if (static_cast<uint64_t>(number) >= machine->arrays_.size()) [[unlikely]] {
    machine->Stop(access(FaultKind::kWildPointer));
  }
  const Array& array = machine->arrays_[number];
  if (offset < 0 || offset + size > array.size) [[unlikely]] {
    machine->Stop(access(FaultKind::kOutOfBounds));
  }
  std::byte* address = array.data + offset;
  if ((reinterpret_cast<uintptr_t>(address) & (alignment - 1)) != 0) [[unlikely]] {
    machine->Stop(access(FaultKind::kMisaligned));
  }
  if (machine->kernel_->is_cooperative && kind == AccessKind::kAtomicRead) {
    machine->Wait(State::kPolling);
  } else if (machine->kernel_->is_cooperative && kind == AccessKind::kAtomic) {
    machine->Arrive();
  } else if (array.history) {
    machine->CheckRaces(array, access(FaultKind::kRace));
  }
  if (!array.written) return address;
  if (kind != AccessKind::kWrite && !AreAllSet(array.written + offset, size)) [[unlikely]] {
    machine->Stop(access(FaultKind::kUnwritten));
  }
  if (kind == AccessKind::kWrite || kind == AccessKind::kAtomic) {
    if (!array.is_writable) [[unlikely]]
      machine->Stop(access(FaultKind::kReadOnly));
    std::memset(array.written + offset, 1, size);
  }
  return address;
}

// Two threads race if they touch a byte between the same barriers, unless both only read it or both
// use atomics. That holds whichever ran first, so no luck of scheduling can hide a missing barrier.
void Machine::CheckRaces(const Array& array, Fault access) {
  const auto self = static_cast<int16_t>(&threads_[registers_.thread] - all_threads_.data());
  const bool is_atomic = access.access >= AccessKind::kAtomic;
  const auto race_with = [&](int other) {
    access.other_thread = other;
    Stop(access);
  };
  for (SharedByte& byte : std::span(array.history + access.offset, access.size)) {
    if (byte.write_epoch == epoch_ && byte.writer != self && !(is_atomic && byte.was_atomic)) {
      race_with(byte.writer);
    }
    if (!array.written && access.access != AccessKind::kWrite && byte.write_epoch < block_epoch_) {
      access.kind = FaultKind::kUnwritten;
      Stop(access);
    }
    if (access.access == AccessKind::kRead) {
      if (std::exchange(byte.read_epoch, epoch_) != epoch_) {
        byte.reader = self;
        byte.other_reader = -1;
      } else if (byte.reader != self) {
        byte.other_reader = self;
      }
      continue;
    }
    if (byte.read_epoch == epoch_) {
      if (byte.reader != self) race_with(byte.reader);
      if (byte.other_reader >= 0) race_with(byte.other_reader);
    }
    byte.write_epoch = epoch_;
    byte.writer = self;
    byte.was_atomic = is_atomic;
  }
}

// A barrier across a grid counts its blocks with an atomic update. It is complete when all have
// made one, whether or not they wait for that.
void Machine::Arrive() {
  has_arrived_[registers_.block] = true;
  if (std::ranges::contains(has_arrived_, false)) return;
  has_arrived_.flip();
  ++epoch_;
}

void Machine::Barrier(Machine* machine, uint32_t site) {
  machine->threads_[machine->registers_.thread].barrier_site = site;
  machine->Wait(State::kAtBarrier);
}

// `bounds` packs a clamp and a segment mask, as in PTX's shfl.sync.
uint32_t Machine::Shuffle(Machine* machine, ShuffleKind kind, uint32_t value, uint32_t operand,
                          uint32_t bounds) {
  const uint32_t thread = machine->registers_.thread;
  machine->threads_[thread].offered = value;
  machine->Wait(State::kAtShuffle);

  const int lane = thread % kWarpSize;
  const int distance = operand % kWarpSize;
  const int segment = (bounds >> 8) % kWarpSize;
  const int limit = (lane & segment) | (bounds % kWarpSize & ~segment);
  const int sources[] = {(lane & segment) | (distance & ~segment), lane - distance, lane + distance,
                         lane ^ distance};
  const int source = sources[std::to_underlying(kind)];
  const bool is_in_range = kind == ShuffleKind::kUp ? source >= limit : source <= limit;
  return is_in_range ? machine->threads_[thread - lane + source].exchanged : value;
}

void Machine::CheckDivision(Machine* machine, uint32_t is_undefined) {
  if (is_undefined != 0) machine->Stop({FaultKind::kDivision});
}

void Machine::Spend(Machine* machine, uint32_t steps) {
  machine->steps_left_ -= steps;
  if (machine->steps_left_ < 0) machine->Stop({FaultKind::kOutOfSteps});
}

void Machine::Wait(State state) {
  threads_[registers_.thread].state = state;
  running_->Yield();
}

void Machine::Stop(const Fault& fault) {
  fault_ = fault;
  running_->Yield();
  std::unreachable();
}

// Even threads that never wait run on a fiber, so that a fault can abandon them.
void Machine::FiberMain(void* machine) {
  for (auto& self = *static_cast<Machine*>(machine);; self.Wait(State::kDone)) {
    self.kernel_->synchronizes ? self.kernel_->run() : self.RunIndependentThreads();
  }
}

void Machine::RunIndependentThreads() {
  registers_.block = blocks_.first;
  for (uint64_t block = 0; block < blocks_.count; ++block) {
    StartBlock();
    registers_.thread = turns_.first;
    for (uint64_t turn = 0; turn < turns_.count; ++turn) {
      kernel_->run();
      registers_.thread = turns_.After(registers_.thread);
    }
    registers_.block = blocks_.After(registers_.block);
  }
}

void Machine::Enter(uint32_t block) {
  registers_.block = block;
  const size_t slot = kernel_->is_cooperative ? block : 0;
  threads_ = std::span(all_threads_).subspan(slot * turns_.count, turns_.count);
}

// Runs it until it ends or polls. Returns whether it did more than poll.
bool Machine::RunBlock() {
  for (Thread& thread : threads_) {
    if (thread.state == State::kPolling) thread.state = State::kReady;
  }
  for (bool has_advanced = false;; has_advanced = true) {
    uint32_t thread = turns_.first;
    for (uint64_t turn = 0; turn < turns_.count; ++turn, thread = turns_.After(thread)) {
      if (threads_[thread].state != State::kReady) continue;
      registers_.thread = thread;
      running_ = fibers_[&threads_[thread] - all_threads_.data()].get();
      running_->Resume();
      if (fault_) return false;
    }
    if (std::ranges::contains(threads_, State::kPolling, &Thread::state)) return has_advanced;
    if (!(ReleaseShuffles() || ReleaseBarrier()) || fault_) return has_advanced;
  }
}

// Each block goes as far as it can before the next has its turn, which is the order that is
// likeliest to show a barrier that does not hold.
void Machine::RunGrid() {
  StartBlock();
  has_arrived_.assign(blocks_.count, false);
  for (Thread& thread : all_threads_) thread.state = State::kReady;
  for (bool has_advanced = true; std::exchange(has_advanced, false);) {
    uint32_t block = blocks_.first;
    for (uint64_t turn = 0; turn < blocks_.count; ++turn, block = blocks_.After(block)) {
      Enter(block);
      has_advanced |= RunBlock();
      if (fault_) return;
    }
  }
  const auto waiting = std::ranges::find(all_threads_, State::kPolling, &Thread::state);
  if (waiting == all_threads_.end()) return;
  registers_.block = (waiting - all_threads_.begin()) / turns_.count;
  registers_.thread = (waiting - all_threads_.begin()) % turns_.count;
  fault_ = {FaultKind::kDeadlock};
}

// These two run when no thread can, and say whether they found any to release.
bool Machine::ReleaseShuffles() {
  bool found = false;
  for (size_t first = 0; first < threads_.size(); first += kWarpSize) {
    const auto warp = threads_.subspan(first, std::min<size_t>(kWarpSize, threads_.size() - first));
    const auto waiting = std::ranges::count(warp, State::kAtShuffle, &Thread::state);
    if (waiting == 0) continue;
    found = true;
    if (waiting < kWarpSize) {
      registers_.thread =
          first + (std::ranges::find(warp, State::kAtShuffle, &Thread::state) - warp.begin());
      fault_ = {FaultKind::kPartialShuffle};
      break;
    }
    for (Thread& lane : warp) {
      lane.exchanged = lane.offered;
      lane.state = State::kReady;
    }
  }
  return found;
}

bool Machine::ReleaseBarrier() {
  const auto first = std::ranges::find(threads_, State::kAtBarrier, &Thread::state);
  if (first == threads_.end()) return false;
  if (!kernel_->is_cooperative) ++epoch_;
  for (auto thread = first; thread != threads_.end(); ++thread) {
    if (thread->state == State::kDone) continue;
    thread->state = State::kReady;
    if (thread->barrier_site == first->barrier_site) continue;
    registers_.thread = thread - threads_.begin();
    fault_ = {.kind = FaultKind::kDivergentBarrier,
              .other_thread = static_cast<int>(first - threads_.begin())};
    break;
  }
  return true;
}

Machine::Walk Machine::WalkOver(int64_t count) {
  Walk walk{.count = static_cast<uint64_t>(count)};
  if (order_ == ThreadOrder::kReverse) {
    walk.first = walk.step = walk.count - 1;
  } else if (order_ == ThreadOrder::kShuffled) {
    const auto random = [&] {
      random_state_ = random_state_ * 6364136223846793005 + 1442695040888963407;
      return (random_state_ >> 32) % walk.count;
    };
    walk.first = random();
    for (walk.step = random(); std::gcd(walk.step, walk.count) != 1;) ++walk.step;
  }
  return walk;
}

void Machine::BindArrays(std::span<const GlobalArray> arguments) {
  constexpr int64_t kAlignment = 16;  // Which is also that of a vector's storage.
  const auto padded = [](int64_t size) { return (size + kAlignment) / kAlignment * kAlignment; };
  arrays_.clear();
  global_history_.clear();
  for (const GlobalArray& argument : arguments) {
    arrays_.push_back({argument});
    if (kernel_->is_cooperative && argument.is_writable && argument.size <= kMaxHistoryBytes) {
      arrays_.back().history = global_history_.emplace_back(argument.size).data();
    }
  }
  argument_count_ = std::ssize(arguments);
  size_t total = 0;
  for (const int64_t size : kernel_->shared_bytes) total += padded(size);
  shared_data_.resize(std::max(total, shared_data_.size()));
  shared_history_.resize(shared_data_.size());
  for (int64_t offset = 0; const int64_t size : kernel_->shared_bytes) {
    arrays_.push_back({{.data = &shared_data_[offset], .size = size}, &shared_history_[offset]});
    offset += padded(size);
  }
}

std::optional<std::string> Machine::Launch(const HostKernel& kernel,
                                           std::span<const GlobalArray> arguments, int64_t blocks,
                                           int64_t threads) {
  kernel_ = &kernel;
  if (kernel.is_cooperative) blocks = std::min<int64_t>(blocks, kMaxResidentBlocks);
  BindArrays(arguments);
  registers_.block_count = blocks;
  registers_.thread_count = threads;
  blocks_ = WalkOver(blocks);
  turns_ = WalkOver(threads);
  all_threads_.resize(kernel.is_cooperative ? blocks * threads : threads);
  Enter(0);
  while (fibers_.size() < (kernel.synchronizes ? all_threads_.size() : 1) && !fault_) {
    fibers_.push_back(Fiber::Create(&FiberMain, this, static_cast<int>(fibers_.size())));
    if (!fibers_.back()) fault_ = {FaultKind::kNoStack};
  }
  if (kernel.is_cooperative && !fault_) {
    RunGrid();
  } else if (kernel.synchronizes) {
    uint32_t block = blocks_.first;
    for (int64_t done = 0; done < blocks && !fault_; ++done, block = blocks_.After(block)) {
      Enter(block);
      StartBlock();
      for (Thread& thread : threads_) thread.state = State::kReady;
      RunBlock();
    }
  } else if (!fault_) {
    running_ = fibers_[0].get();
    running_->Resume();
  }
  if (!fault_) return std::nullopt;
  fibers_.clear();  // Some are in the middle of the kernel.
  return Describe(*std::exchange(fault_, std::nullopt));
}

std::string Machine::Describe(const Fault& fault) const {
  constexpr std::string_view kVerbs[] = {"reads", "writes", "updates", "reads"};
  const std::string who = Format("thread {} of block {}", registers_.thread, registers_.block);
  const std::string_view verb = kVerbs[std::to_underlying(fault.access)];
  const std::string access = Format(
      "{} {} {} at offset {} of {}", who, verb, Count(fault.size, "byte"), fault.offset,
      fault.array < argument_count_ ? Format("argument {}", fault.array)
                                    : Format("shared array {}", fault.array - argument_count_));
  switch (fault.kind) {
    case FaultKind::kWildPointer:
      return Format("{} {} through a pointer that is far from every array", who, verb);
    case FaultKind::kOutOfBounds:
      return Format("{}, which has only {}", access, Count(arrays_[fault.array].size, "byte"));
    case FaultKind::kMisaligned:
      return Format("{}, which is less aligned than the kernel claims", access);
    case FaultKind::kUnwritten:
      return Format("{}, where nothing has been written", access);
    case FaultKind::kReadOnly:
      return Format("{}, which is a constant or a parameter", access);
    case FaultKind::kRace:
      return Format(
          "{}, which thread {}{} also touches with no barrier in between", access,
          fault.other_thread % turns_.count,
          kernel_->is_cooperative ? Format(" of block {}", fault.other_thread / turns_.count) : "");
    case FaultKind::kDivision:
      return Format("{} divides by zero, or the least integer by -1", who);
    case FaultKind::kPartialShuffle:
      return Format("{} waits at a shuffle that not all of its warp reaches", who);
    case FaultKind::kDivergentBarrier:
      return Format("{} waits at another barrier than thread {} does", who, fault.other_thread);
    case FaultKind::kDeadlock:
      return Format("{} waits for other blocks, but none of them can go on", who);
    case FaultKind::kOutOfSteps:
      return Format("{} is still in a loop", who);
    case FaultKind::kNoStack:
      return "the host has no memory for the stacks of its threads";
  }
  std::unreachable();
}

}  // namespace hlo::gpu
