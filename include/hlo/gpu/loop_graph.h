// A nest of loops and conditionals as arrays and straight-line segments, without tuples or calls.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "hlo/ir/instruction.h"

namespace hlo::gpu::loops {

// A position in Graph::arrays. Operands have lower ones.
using ArrayId = int32_t;
inline constexpr ArrayId kNoArray = -1;

using Sizes = absl::InlinedVector<int64_t, 4>;
// It stops at INT64_MAX.
int64_t Product(const Sizes& sizes);

// How one coordinate of an operand follows from those of its op: first the result's, then, for a
// reduce or a dot, the term's.
struct Origin {
  enum class Kind : uint8_t {
    kFixed,    // The dimension has one element.
    kSame,     // It is coordinate `dimension`.
    kLeading,  // Both lead the dimensions that a reshape regroups, so equal cuts of them agree.
    kOther,
  };

  Kind kind = Kind::kOther;
  int32_t dimension = -1;
  uint32_t mask = 0;  // A bit for each coordinate that it varies with.
};

struct Operand {
  ArrayId array = kNoArray;
  absl::InlinedVector<Origin, 4> origins;  // By its dimensions.
};

struct Array {
  enum class Kind : uint8_t {
    kInput,       // An operand of the kernel, which it never changes.
    kRearranged,  // An input, which is first copied to the layout of this shape.
    kOp,
    kSource,  // The operand as it is. It lets a move's value be stored before the move.
    kState,   // Moves write it: a slot of a loop, or the result of a loop or a conditional.
    kOutput,  // A result of the kernel.
  };

  Kind kind = Kind::kOp;
  const Instruction* instruction = nullptr;
  Shape shape;
  std::vector<Operand> operands;  // The results of one op are neighbours, and the first has these.
  int32_t leaf = 0;               // Of its op's, its input's or the kernel's result.
  int32_t input = 0;              // Of kInput: the number of the operand.
  int32_t segment = 0;
  // The array whose memory it has: itself, unless it continues a state in place.
  ArrayId place = kNoArray;

  // Of a state that is its own place.
  ArrayId output = kNoArray;  // A result that ends up with its last value.
  bool is_read = false;       // Other than for that result.
  bool is_replaced = false;   // Whether a trip or a branch writes all of it.

  bool Is(std::same_as<Opcode> auto... opcodes) const {
    return kind == Kind::kOp && instruction->Is(opcodes...);
  }
  int64_t size() const { return shape.element_count(); }
  int64_t result_count() const { return kind == Kind::kOp ? instruction->shape().leaf_count() : 1; }
  // Whether threads may share the terms of each element.
  bool is_fold() const { return Is(Opcode::kReduce, Opcode::kDot); }
  // Whether it computes nothing, and reads at most one array that is not an index.
  bool is_view() const {
    using enum Opcode;
    return kind == Kind::kSource ||
           Is(kConstant, kIota, kBroadcast, kTranspose, kReshape, kReverse, kSlice, kDynamicSlice);
  }
};

// Writes a value to a state or an output. All moves of a segment read before any writes.
struct Move {
  ArrayId source = kNoArray;
  ArrayId target = kNoArray;
  std::vector<ArrayId> start;  // If it writes only a slice: a scalar for each dimension.
  int32_t round = 0;           // Orders the slices of one target.
};

// What follows a segment. Those that open a scope pair with a kEnd.
struct Marker {
  enum class Kind : uint8_t {
    kNone,
    kRepeat,  // Opens a loop of `count` trips.
    kWhile,   // Opens a loop that a kTest leaves.
    kTest,    // Leaves the loop unless `selector` is true.
    kBranch,  // Opens branch `number` of `count`, which runs if `selector` picks it.
    kEnd,
  };

  Kind kind = Kind::kNone;
  ArrayId selector = kNoArray;  // A state.
  int64_t number = 0;
  int64_t count = 0;
  int32_t partner = 0;  // The segment that the other end of the scope follows.

  bool opens_loop() const { return kind == Kind::kRepeat || kind == Kind::kWhile; }
};

// Computes arrays, and then makes its moves.
struct Segment {
  std::vector<Move> moves;
  Marker marker;
  int32_t loop_depth = 0;
  double runs = 1;        // How often it is expected to run.
  double known_runs = 1;  // The same, if each loop of unknown length made one trip.
};

struct Graph {
  std::vector<Array> arrays;
  std::vector<Segment> segments;

  const Array& operator[](ArrayId id) const { return arrays[id]; }
  ArrayId size() const { return static_cast<ArrayId>(arrays.size()); }
};

}  // namespace hlo::gpu::loops
