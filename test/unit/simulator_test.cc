// The simulator against kernels that are wrong on purpose, which the compiler would never emit.
#include "hlo/runtime/simulator.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <vector>

namespace hlo::gpu {
namespace {

using ::testing::ElementsAreArray;
using ::testing::HasSubstr;

constexpr int kThreads = 64;
constexpr int64_t kBytes = kThreads * sizeof(int32_t);

// Every kernel starts with these values. %in holds 0, 1, 2 and so on; the others hold nothing, and
// lie side by side.
constexpr char kPrologue[] = R"(
@tile = internal addrspace(3) global [64 x i32] undef, align 16
define ptx_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, ptr addrspace(1) %spare,
                          i64 %seven) {
start:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %mirror = sub i32 63, %t
  %my_in = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %my_out = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %my_slot = getelementptr i32, ptr addrspace(3) @tile, i32 %t
  %mirror_slot = getelementptr i32, ptr addrspace(3) @tile, i32 %mirror
  %x = load i32, ptr addrspace(1) %my_in
)";
constexpr char kEpilogue[] = R"(
  store i32 %y, ptr addrspace(1) %my_out
  ret void
})";
const std::string kBarrier = "\ncall void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)\n";
const std::string kFillTile = "store i32 %x, ptr addrspace(3) %my_slot\n";
const std::string kReadMirror = "%y = load i32, ptr addrspace(3) %mirror_slot\n";

struct Launch {
  ThreadOrder order = ThreadOrder::kForward;
  int64_t blocks = 1;
};

// Runs a kernel whose body computes %y, and returns the %y of each thread.
absl::StatusOr<std::vector<int32_t>> Simulate(const std::string& body, Launch launch = {}) {
  const Slice in{0, 0, kBytes};
  const Slice out{1, 0, kBytes};
  const Slice spare{1, kBytes, kBytes};
  const LaunchPlan plan{
      .allocations = {{.kind = Allocation::Kind::kParameter, .size = kBytes}, {.size = 2 * kBytes}},
      .kernels = {{.name = "k", .threads = kThreads}},
      .sequences = {{{.action = KernelThunk{0, launch.blocks, {in, out, spare, Progression{7}}}}}}};
  const auto source = [&](int64_t) { return kPrologue + body + kEpilogue; };
  HLO_ASSIGN_OR_RETURN(const std::unique_ptr<Device> device,
                       OpenSimulator(plan, source, {.order = launch.order}));
  std::vector<int32_t> values(kThreads);
  std::ranges::iota(values, 0);
  HLO_RETURN_IF_ERROR(device->Write(in, std::as_bytes(std::span(values))));
  HLO_RETURN_IF_ERROR(RunThunks(*device));
  HLO_RETURN_IF_ERROR(device->Read(out, std::as_writable_bytes(std::span(values))));
  return values;
}

std::string FaultOf(const std::string& body, Launch launch = {}) {
  const auto result = Simulate(body, launch);
  return result.ok() ? "no fault" : MessageOf(result.status());
}

void ExpectResult(const std::string& body, int32_t (*of_thread)(int32_t)) {
  std::vector<int32_t> expected(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) expected[thread] = of_thread(thread);
  for (const ThreadOrder order :
       {ThreadOrder::kForward, ThreadOrder::kReverse, ThreadOrder::kShuffled}) {
    const auto result = Simulate(body, {.order = order, .blocks = 3});
    ASSERT_TRUE(result.ok()) << MessageOf(result.status());
    EXPECT_THAT(*result, ElementsAreArray(expected));
  }
}

TEST(Simulator, PassesIntegers) {
  ExpectResult("%n = trunc i64 %seven to i32\n%y = add i32 %x, %n", [](int t) { return t + 7; });
}

TEST(Simulator, BarrierOrdersSharedMemory) {
  ExpectResult(kFillTile + kBarrier + kReadMirror, [](int t) { return 63 - t; });
}

TEST(Simulator, ShufflesStayInTheirWarp) {
  ExpectResult("%y = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %x, i32 5, i32 31)",
               [](int t) { return t ^ 5; });
  ExpectResult("%y = call i32 @llvm.nvvm.shfl.sync.up.i32(i32 -1, i32 %x, i32 2, i32 0)",
               [](int t) { return t % 32 < 2 ? t : t - 2; });
  ExpectResult("%y = call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %x, i32 4, i32 31)",
               [](int t) { return t % 32 >= 28 ? t : t + 4; });
  ExpectResult("%y = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %x, i32 3, i32 31)",
               [](int t) { return t / 32 * 32 + 3; });
}

TEST(Simulator, AtomicsOnSharedMemoryDoNotRace) {
  ExpectResult(kFillTile + kBarrier + "atomicrmw add ptr addrspace(3) @tile, i32 1 monotonic" +
                   kBarrier + "%y = load i32, ptr addrspace(3) @tile",
               [](int) { return kThreads; });
}

TEST(Simulator, CatchesAWritePastAnArrayIntoItsNeighbour) {
  EXPECT_EQ(FaultOf("%p = getelementptr i32, ptr addrspace(1) %my_out, i32 1\n"
                    "store i32 0, ptr addrspace(1) %p\n%y = add i32 0, 0"),
            "in kernel 'k', thread 63 of block 0 writes 4 bytes at offset 256 of argument 1, which "
            "has only 256 bytes");
}

TEST(Simulator, CatchesReadsOutOfBounds) {
  EXPECT_THAT(FaultOf("%p = getelementptr i32, ptr addrspace(1) %my_in, i32 -1\n"
                      "%y = load i32, ptr addrspace(1) %p"),
              HasSubstr("thread 0 of block 0 reads 4 bytes at offset -4 of argument 0"));
  EXPECT_THAT(FaultOf("%p = getelementptr i32, ptr addrspace(3) @tile, i32 64\n"
                      "%y = load i32, ptr addrspace(3) %p"),
              HasSubstr("at offset 256 of shared array 0, which has only 256 bytes"));
  EXPECT_THAT(FaultOf("%y = load i32, ptr addrspace(1) null"), HasSubstr("far from every array"));
}

TEST(Simulator, CatchesAReadOfUnwrittenMemory) {
  EXPECT_THAT(FaultOf("%y = load i32, ptr addrspace(1) %spare"),
              HasSubstr("reads 4 bytes at offset 0 of argument 2, where nothing has been written"));
  EXPECT_THAT(FaultOf(kReadMirror), HasSubstr("of shared array 0, where nothing has been written"));
}

TEST(Simulator, SharedMemoryDoesNotOutliveItsBlock) {
  const std::string body = R"(
    %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
    %first = icmp eq i32 %block, 0
    br i1 %first, label %fill, label %read
  fill:
    store i32 %x, ptr addrspace(3) %my_slot
    br label %read
  read:
    %y = load i32, ptr addrspace(3) %my_slot)";
  EXPECT_EQ(FaultOf(body), "no fault");
  EXPECT_THAT(FaultOf(body, {.blocks = 2}), HasSubstr("thread 0 of block 1 reads"));
}

TEST(Simulator, CatchesAResultThatWasNotWritten) {
  EXPECT_THAT(
      FaultOf(R"(
    %last = icmp eq i32 %t, 63
    br i1 %last, label %skip, label %write
  skip:
    ret void
  write:
    %y = add i32 %x, 0)"),
      HasSubstr("byte 252 of the 256 at offset 0 of buffer 1 is read, but was never written"));
}

// The tile holds values throughout, so only the check for races can see these.
TEST(Simulator, CatchesAMissingBarrierInEveryOrder) {
  const std::string write_then_read = kFillTile + kBarrier + kFillTile + kReadMirror;
  const std::string read_then_write = kFillTile + kBarrier + kReadMirror + kFillTile;
  for (const ThreadOrder order :
       {ThreadOrder::kForward, ThreadOrder::kReverse, ThreadOrder::kShuffled}) {
    EXPECT_THAT(FaultOf(write_then_read, {order}),
                HasSubstr("also touches with no barrier in between"));
    EXPECT_THAT(FaultOf(read_then_write, {order}),
                HasSubstr("also touches with no barrier in between"));
  }
}

TEST(Simulator, ReorderingExposesARaceOnGlobalMemory) {
  const std::string body = R"(
    %is_first = icmp eq i32 %t, 0
    br i1 %is_first, label %write, label %read
  write:
    store i32 1, ptr addrspace(1) %spare
    br label %read
  read:
    %y = load i32, ptr addrspace(1) %spare)";
  EXPECT_EQ(FaultOf(body), "no fault");
  EXPECT_THAT(FaultOf(body, {ThreadOrder::kReverse}), HasSubstr("nothing has been written"));
  EXPECT_THAT(FaultOf(body, {ThreadOrder::kShuffled}), HasSubstr("nothing has been written"));
}

TEST(Simulator, CatchesDivergence) {
  const auto split = [](const std::string& low, const std::string& high) {
    return "%is_low = icmp ult i32 %t, 16\nbr i1 %is_low, label %low, label %high\nlow:\n" + low +
           "\nbr label %join\nhigh:\n" + high + "\nbr label %join\njoin:\n%y = add i32 %x, 0";
  };
  EXPECT_THAT(FaultOf(split(kBarrier, kBarrier)),
              HasSubstr("thread 16 of block 0 waits at another barrier than thread 0 does"));
  EXPECT_THAT(
      FaultOf(split("call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %x, i32 1, i32 31)", "")),
      HasSubstr("waits at a shuffle that not all of its warp reaches"));
}

TEST(Simulator, CatchesWhatWouldTrapOrCorrupt) {
  EXPECT_THAT(
      FaultOf("%y = load i32, ptr addrspace(1) %my_in, align 16"),
      HasSubstr("thread 1 of block 0 reads 4 bytes at offset 4 of argument 0, which is less "
                "aligned"));
  EXPECT_THAT(FaultOf("store i32 0, ptr addrspace(1) %my_in\n%y = add i32 0, 0"),
              HasSubstr("which is a constant or a parameter"));
  EXPECT_THAT(FaultOf("%y = sdiv i32 1, %mirror"),
              HasSubstr("thread 63 of block 0 divides by zero"));
}

TEST(Simulator, NamesWhatItCannotRun) {
  EXPECT_THAT(FaultOf("%y = call i32 @llvm.nvvm.read.ptx.sreg.clock()"),
              HasSubstr("cannot run 'llvm.nvvm.read.ptx.sreg.clock'"));
  EXPECT_THAT(FaultOf("%y = add i32 %missing, 0"), HasSubstr("does not parse"));
}

}  // namespace
}  // namespace hlo::gpu
