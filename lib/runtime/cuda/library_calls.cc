#if HLO_HAS_CUDA_HEADERS
#include "lib/runtime/cuda/library_calls.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <random>
#include <utility>
#include <variant>
#include <vector>

namespace hlo::gpu {
namespace {

constexpr size_t kNoiseBytes = 1 << 16;
// Setting this much empties the cache, and keeps the GPU busy while the host launches.
constexpr size_t kSpacerBytes = 96 << 20;
constexpr int kRounds = 3;
// A round launches an algorithm this often, unless once takes longer than kLongMilliseconds.
constexpr int kLaunchesPerRound = 3;
constexpr float kLongMilliseconds = 0.3F;
// An algorithm that is this much slower than the best is not timed again.
constexpr float kHopeless = 1.15F;

CallArguments ArgumentsOf(const LibraryThunk& thunk, CUstream stream,
                          absl::FunctionRef<CUdeviceptr(Slice)> address_of, CUdeviceptr workspace) {
  CallArguments arguments{.stream = stream, .workspace = std::bit_cast<void*>(workspace)};
  const auto pointer_to = [&](Slice slice) { return std::bit_cast<void*>(address_of(slice)); };
  for (const Slice& slice : thunk.operands) arguments.operands.push_back(pointer_to(slice));
  for (const Slice& slice : thunk.results) arguments.results.push_back(pointer_to(slice));
  return arguments;
}

// cuBLASLt does not say what its ReLU makes of a NaN, so each algorithm has to show it.
bool HasRelu(const LibraryThunk& thunk) {
  const auto* call = std::get_if<MatmulCall>(&thunk.descriptor);
  return call && call->activation == MatmulCall::Activation::kRelu;
}

// Tries and times the algorithms of calls, in memory of its own.
class Tuner {
 public:
  explicit Tuner(CUstream stream) : stream_(stream) {}

  static size_t BytesFor(const LibraryThunk& thunk, const PreparedCall& call) {
    size_t bytes = Padded(std::ranges::max(call.workspace_bytes));
    for (const Slice& slice : thunk.operands) bytes += Padded(slice.size);
    for (const Slice& slice : thunk.results) bytes += Padded(slice.size);
    return bytes;
  }

  // Its memory may not go while a launch uses it.
  ~Tuner() { HLO_CALL(Driver(), cuStreamSynchronize, stream_).IgnoreError(); }

  absl::Status Open(size_t bytes) {
    HLO_CALL_OR_RETURN(Driver(), cuEventCreate, start_.out(), unsigned{CU_EVENT_DEFAULT});
    HLO_CALL_OR_RETURN(Driver(), cuEventCreate, stop_.out(), unsigned{CU_EVENT_DEFAULT});
    return AllocateOnGpu(memory_.out(), kSpacerBytes + std::max(bytes, kNoiseBytes));
  }

  absl::StatusOr<size_t> Fastest(const LibraryThunk& thunk, PreparedCall& call) {
    CUdeviceptr next = memory_.get() + kSpacerBytes;
    const auto place = [&](Slice slice) { return std::exchange(next, next + Padded(slice.size)); };
    CallArguments arguments = ArgumentsOf(thunk, stream_, place, 0);
    arguments.workspace = std::bit_cast<void*>(next);
    const auto fill = [&] { return FillWithNoise(memory_.get() + kSpacerBytes, next); };
    HLO_RETURN_IF_ERROR(fill());
    std::vector<size_t> running;
    absl::Status refusal;
    for (size_t algorithm = 0; algorithm < call.workspace_bytes.size(); ++algorithm) {
      const absl::Status status = Try(thunk, call, algorithm, arguments);
      if (status.ok()) running.push_back(algorithm);
      refusal.Update(status);
    }
    if (running.empty()) return refusal;
    if (running.size() == 1) return running.front();

    if (HasRelu(thunk)) HLO_RETURN_IF_ERROR(fill());
    HLO_ASSIGN_OR_RETURN(const float once, Time(call, running.front(), arguments, 1));
    const int launches = once > kLongMilliseconds ? 1 : kLaunchesPerRound;
    // Taking turns spreads a change of the clock over all of them.
    std::vector<float> totals(call.workspace_bytes.size());
    const auto total_of = [&](size_t algorithm) { return totals[algorithm]; };
    for (int round = 0; round < kRounds && running.size() > 1; ++round) {
      for (const size_t algorithm : running) {
        HLO_ASSIGN_OR_RETURN(const float time, Time(call, algorithm, arguments, launches));
        totals[algorithm] += time;
      }
      const float best = total_of(std::ranges::min(running, {}, total_of));
      std::erase_if(running, [&](size_t each) { return totals[each] > kHopeless * best; });
    }
    return std::ranges::min(running, {}, total_of);
  }

 private:
  // The first launch also loads the algorithm's code, which had better not happen in a capture.
  absl::Status Try(const LibraryThunk& thunk, PreparedCall& call, size_t algorithm,
                   const CallArguments& arguments) {
    if (!HasRelu(thunk)) return call.Launch(algorithm, arguments);
    // These bits are a NaN in every float type.
    HLO_CALL_OR_RETURN(Driver(), cuMemsetD8Async, std::bit_cast<CUdeviceptr>(arguments.operands[0]),
                       uint8_t{0xff}, static_cast<size_t>(thunk.operands[0].size), stream_);
    HLO_RETURN_IF_ERROR(call.Launch(algorithm, arguments));
    uint64_t first = 0;
    const size_t width = ByteWidth(std::get<MatmulCall>(thunk.descriptor).d.type);
    HLO_CALL_OR_RETURN(Driver(), cuMemcpyDtoHAsync, &first,
                       std::bit_cast<CUdeviceptr>(arguments.results[0]), width, stream_);
    HLO_CALL_OR_RETURN(Driver(), cuStreamSynchronize, stream_);
    if (first == 0) return Error("cuBLASLt's ReLU turns NaN into 0");
    return absl::OkStatus();
  }

  // Zeros draw less power, which changes the ranking. These bits are moderate in every float type.
  absl::Status FillWithNoise(CUdeviceptr begin, CUdeviceptr end) {
    std::vector<uint16_t> noise(kNoiseBytes / sizeof(uint16_t));
    std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): any noise will do.
    for (uint16_t& bits : noise) bits = (random() & 0x83ff) | 0x3c00;
    HLO_CALL_OR_RETURN(Driver(), cuMemcpyHtoDAsync, begin, noise.data(), kNoiseBytes, stream_);
    for (size_t filled = kNoiseBytes; begin + filled < end; filled *= 2) {
      HLO_CALL_OR_RETURN(Driver(), cuMemcpyDtoDAsync, begin + filled, begin,
                         std::min<size_t>(filled, end - begin - filled), stream_);
    }
    return HLO_CALL(Driver(), cuStreamSynchronize, stream_);
  }

  absl::StatusOr<float> Time(PreparedCall& call, size_t algorithm, const CallArguments& arguments,
                             int launches) {
    HLO_CALL_OR_RETURN(Driver(), cuMemsetD8Async, memory_.get(), uint8_t{0}, kSpacerBytes, stream_);
    HLO_CALL_OR_RETURN(Driver(), cuEventRecord, start_.get(), stream_);
    for (int i = 0; i < launches; ++i) HLO_RETURN_IF_ERROR(call.Launch(algorithm, arguments));
    HLO_CALL_OR_RETURN(Driver(), cuEventRecord, stop_.get(), stream_);
    HLO_CALL_OR_RETURN(Driver(), cuEventSynchronize, stop_.get());
    float milliseconds = 0;
    HLO_CALL_OR_RETURN(Driver(), cuEventElapsedTime, &milliseconds, start_.get(), stop_.get());
    return milliseconds;
  }

  CUstream stream_;
  Owned<CUevent, DestroyEvent> start_;
  Owned<CUevent, DestroyEvent> stop_;
  Owned<CUdeviceptr, FreeMemory> memory_;  // The spacer, then a call's arrays and its workspace.
};

}  // namespace

absl::Status LibraryCalls::Add(const Thunk& thunk, AlgorithmChoice choice) {
  const auto* call = std::get_if<LibraryThunk>(&thunk.action);
  if (!call) return absl::OkStatus();
  // This search is short beside preparing what it does not find.
  const auto equal = std::ranges::find_if(
      calls_, [&](const Call& known) { return known.action().descriptor == call->descriptor; });
  positions_[&thunk] = equal - calls_.begin();
  if (equal != calls_.end()) return absl::OkStatus();
  Prepared prepared =
      std::visit([&](const auto& each) { return Prepare(each, choice); }, call->descriptor);
  if (!prepared.ok()) {
    refused_ = &thunk;
    return prepared.status();
  }
  calls_.push_back({&thunk, *std::move(prepared)});
  return absl::OkStatus();
}

absl::Status LibraryCalls::TryAlgorithms(CUstream stream) {
  size_t bytes = 0;
  for (const Call& call : calls_) {
    bytes = std::max(bytes, Tuner::BytesFor(call.action(), *call.prepared));
  }
  Tuner tuner(stream);
  const absl::Status room = tuner.Open(bytes);
  for (Call& call : calls_) {
    // Without the memory to try them in, the libraries' first choices will do.
    if (!room.ok() && !HasRelu(call.action())) continue;
    const absl::StatusOr<size_t> algorithm =
        room.ok() ? tuner.Fastest(call.action(), *call.prepared) : room;
    if (!algorithm.ok()) {
      refused_ = call.thunk;
      return algorithm.status();
    }
    call.algorithm = *algorithm;
  }
  return absl::OkStatus();
}

absl::Status LibraryCalls::ChooseAlgorithms(CUstream stream) {
  if (calls_.empty()) return absl::OkStatus();
  HLO_RETURN_IF_ERROR(TryAlgorithms(stream));
  size_t bytes = 0;
  for (const Call& call : calls_) {
    bytes = std::max(bytes, call.prepared->workspace_bytes[call.algorithm]);
  }
  return AllocateOnGpu(workspace_.out(), bytes);
}

absl::Status LibraryCalls::Launch(const Thunk& thunk, CUstream stream,
                                  absl::FunctionRef<CUdeviceptr(Slice)> address_of) {
  const Call& call = calls_[positions_.at(&thunk.planned())];
  return call.prepared->Launch(call.algorithm, ArgumentsOf(std::get<LibraryThunk>(thunk.action),
                                                           stream, address_of, workspace_.get()));
}

}  // namespace hlo::gpu

#endif
