// What kernels ask of the GPU: thread numbers, memory, barriers and shuffles. The simulator binds
// exactly these.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "lib/codegen/ssa/builder.h"
#include "lib/codegen/ssa/index.h"

namespace hlo::gpu::codegen {

inline constexpr int64_t kWarpSize = 32;
// The widest access, in bytes.
inline constexpr int64_t kVectorBytes = 16;

Value ThreadId(Builder& builder);
Value BlockId(Builder& builder);
Value BlockCount(Builder& builder);
// Every thread of the block must reach it.
void Barrier(Builder& builder);
// Every thread of a cooperative grid must reach it. `counter` is the address of an i32 that starts
// as 0, and that nothing else uses.
void GridBarrier(Value counter);

// Every thread of the warp must reach these. They take integers and floats of up to 64 bits.
Value ShuffleXor(Value value, int64_t mask);
// A lane below `distance` gets its own value.
Value ShuffleUp(Value value, int64_t distance);

// The address of an element of an array of `type`.
Value Address(Value base, Type type, Index offset);
// Accesses are aligned to their size.
Value Load(Value address, Type type);
// For memory that the kernel does not change before it reads it, so that the load may move.
Value LoadInvariant(Value address, Type type);
void Store(Value address, Value value);

Value MakeVector(std::span<const Value> lanes);
Value ExtractLane(Value vector, int64_t lane);

// An atomicrmw such as "add".
void AtomicUpdate(std::string_view operation, Value address, Value value);
// These return the integer that was there.
Value AtomicLoad(Value address, Type type);
Value CompareExchange(Value address, Value expected, Value desired);

}  // namespace hlo::gpu::codegen
