#include "lib/codegen/ssa/machine.h"

#include <string>

#include "hlo/support/format.h"
#include "lib/codegen/ssa/arithmetic.h"

namespace hlo::gpu::codegen {
namespace {

constexpr std::string_view kAtomicOrder = "syncscope(\"device\") monotonic";

Value ReadRegister(Builder& builder, std::string_view name) {
  return builder.Pure(kI32,
                      builder.CallText(kI32, Format("llvm.nvvm.read.ptx.sreg.{}.x", name), {}), {});
}

Value Shuffle(std::string_view mode, Value value, int64_t distance, int64_t bound) {
  Builder& builder = value.builder();
  auto shuffle_word = [&](Value wide) {
    const Value word = ZeroExtend(wide, kI32);
    const Value arguments[] = {word.Like(-1), word, word.Like(distance), word.Like(bound)};
    const std::string function = Format("llvm.nvvm.shfl.sync.{}.i32", mode);
    return ZeroExtend(builder.Effect(kI32, builder.CallText(kI32, function, arguments), {word}),
                      wide.type());
  };
  const Value bits = Bitcast(value, Type::Integer(value.type().bits));
  Value result = shuffle_word(bits);
  if (bits.type() == kI64) result = result | shuffle_word(bits >> 32) << 32;
  return Bitcast(result, value.type());
}

Value Advance(Value address, Type type, Value steps) {
  if (steps.constant() == 0) return address;
  return address.builder().Pure(
      address.type(), Format("getelementptr {}, {}, {}", type, Typed(address), Typed(steps)),
      {address, steps});
}

std::string LoadText(Value address, Type type) {
  return Format("load {}, {}, align {}", type, Typed(address), type.bytes());
}

Value FetchAndUpdate(std::string_view operation, Value address, Value value) {
  return address.builder().Effect(
      value.type(),
      Format("atomicrmw {} {}, {} {}, align {}", operation, Typed(address), Typed(value),
             kAtomicOrder, value.type().bytes()),
      {address, value});
}

}  // namespace

Value ThreadId(Builder& builder) { return ReadRegister(builder, "tid"); }
Value BlockId(Builder& builder) { return ReadRegister(builder, "ctaid"); }
Value BlockCount(Builder& builder) { return ReadRegister(builder, "nctaid"); }

void Barrier(Builder& builder) {
  const Value arguments[] = {builder.Integer(kI32, 0)};
  builder.Effect({}, builder.CallText({}, "llvm.nvvm.barrier.cta.sync.aligned.all", arguments), {});
}

// The arrivals of all blocks add up to 2^31, so the last one flips the top bit and leaves the
// others as they were. One thread's fences serve its whole block, because of the barriers.
void GridBarrier(Value counter) {
  constexpr int64_t kTopBit = int64_t{1} << 31;
  constexpr std::string_view kFence = "fence syncscope(\"device\") acq_rel";
  Builder& builder = counter.builder();
  Barrier(builder);
  builder.BeginIf(Equal(ThreadId(builder), 0));
  builder.Effect({}, std::string(kFence), {});
  const Value share = Select(Equal(BlockId(builder), 0), kTopBit + 1 - BlockCount(builder),
                             builder.Integer(kI32, 1));
  const Value before = FetchAndUpdate("add", counter, share);
  builder.BeginLoop({});
  builder.EndLoop({}, (AtomicLoad(counter, kI32) ^ before) >= 0);
  builder.Effect({}, std::string(kFence), {});
  builder.EndIf();
  Barrier(builder);
}

Value ShuffleXor(Value value, int64_t mask) { return Shuffle("bfly", value, mask, kWarpSize - 1); }
Value ShuffleUp(Value value, int64_t distance) { return Shuffle("up", value, distance, 0); }

// The constant comes last, so that neighbours share a register and differ in an immediate.
Value Address(Value base, Type type, Index offset) {
  const Index variable = offset - offset->constant;
  const Value steps = (variable->range.low < 0 ? SignExtend : ZeroExtend)(Emit(variable), kI64);
  return Advance(Advance(base, type, steps), type, steps.Like(offset->constant));
}

Value Load(Value address, Type type) {
  return address.builder().Effect(type, LoadText(address, type), {address});
}

Value LoadInvariant(Value address, Type type) {
  return address.builder().Pure(type, LoadText(address, type), {address});
}

void Store(Value address, Value value) {
  address.builder().Effect(
      {}, Format("store {}, {}, align {}", Typed(value), Typed(address), value.type().bytes()),
      {address, value});
}

Value MakeVector(std::span<const Value> lanes) {
  if (lanes.size() == 1) return lanes[0];
  Builder& builder = lanes[0].builder();
  const Type type = lanes[0].type().WithLanes(std::ssize(lanes));
  Value vector = builder.Poison(type);
  for (size_t i = 0; i < lanes.size(); ++i) {
    vector = builder.Pure(type,
                          Format("insertelement {}, {}, i32 {}", Typed(vector), Typed(lanes[i]), i),
                          {vector, lanes[i]});
  }
  return vector;
}

Value ExtractLane(Value vector, int64_t lane) {
  if (vector.type().lanes == 1) return vector;
  return vector.builder().Pure(vector.type().WithLanes(1),
                               Format("extractelement {}, i32 {}", Typed(vector), lane), {vector});
}

void AtomicUpdate(std::string_view operation, Value address, Value value) {
  FetchAndUpdate(operation, address, value);
}

Value AtomicLoad(Value address, Type type) {
  return address.builder().Effect(
      type,
      Format("load atomic {}, {} {}, align {}", type, Typed(address), kAtomicOrder, type.bytes()),
      {address});
}

Value CompareExchange(Value address, Value expected, Value desired) {
  Builder& builder = address.builder();
  const Value pair =
      builder.Effect({Type::Kind::kExchange, expected.type().bits},
                     Format("cmpxchg {}, {}, {} {} monotonic, align {}", Typed(address),
                            Typed(expected), Typed(desired), kAtomicOrder, expected.type().bytes()),
                     {address, expected, desired});
  return builder.Pure(expected.type(), Format("extractvalue {}, 0", Typed(pair)), {pair});
}

}  // namespace hlo::gpu::codegen
