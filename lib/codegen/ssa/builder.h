// Writes the LLVM IR of one kernel, as text.
//
// Text needs neither LLVM's headers nor a context, so equal kernels are equal strings and any
// thread can compile any of them. The builder also does the work of LLVM's scalar passes, which
// then need not run: it reuses equal values, hoists them out of loops, and drops those that nothing
// needs.
#pragma once

#include <concepts>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "hlo/codegen/kernels.h"

namespace hlo::gpu::codegen {

struct Type {
  enum class Kind : uint8_t { kVoid, kInteger, kFloat, kBfloat, kGlobal, kShared, kExchange };

  static constexpr Type Integer(int bits) { return {Kind::kInteger, bits}; }
  static constexpr Type Float(int bits) { return {Kind::kFloat, bits}; }

  Kind kind = Kind::kVoid;  // kGlobal and kShared are pointers; kExchange is cmpxchg's pair.
  int bits = 0;
  int lanes = 1;

  bool is_float() const { return kind == Kind::kFloat || kind == Kind::kBfloat; }
  int64_t bytes() const { return (bits + 7) / 8 * lanes; }
  Type WithLanes(int count) const { return {kind, bits, count}; }
  bool operator==(const Type&) const = default;
};

inline constexpr Type kBool = Type::Integer(1);
inline constexpr Type kI8 = Type::Integer(8);
inline constexpr Type kI16 = Type::Integer(16);
inline constexpr Type kI32 = Type::Integer(32);
inline constexpr Type kI64 = Type::Integer(64);
inline constexpr Type kF32 = Type::Float(32);
inline constexpr Type kF64 = Type::Float(64);

std::string ToString(Type type);

class Builder;

// An SSA value, or null. arithmetic.h has its operators.
class Value {
 public:
  Value() = default;

  bool is_null() const { return builder_ == nullptr; }
  Builder& builder() const { return *builder_; }
  uint32_t id() const { return id_; }
  Type type() const;
  // The bits of a constant, zero-extended.
  std::optional<uint64_t> constant() const;
  // A constant of the same type.
  Value Like(std::integral auto number) const;
  Value Like(double number) const;

 private:
  friend class Builder;
  Value(Builder* builder, uint32_t id) : builder_(builder), id_(id) {}

  Builder* builder_ = nullptr;
  uint32_t id_ = 0;
};

using Values = std::vector<Value>;

// As an operand: "%v3" or "42".
std::string_view ToString(Value value);
// "i32 %v3".
std::string Typed(Value value);

// ptxas unrolls loops eagerly, which can take it longer than all its other work. It pays only where
// the body is short and threads are too few to hide its latency.
enum class Unrolling : uint8_t { kNever, kAllowed };

class Builder {
 public:
  explicit Builder(const KernelOptions& options);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  const KernelOptions& options() const { return options_; }

  Value Bits(Type type, uint64_t bits);
  // Wraps or rounds to the type.
  Value Integer(Type type, int64_t number);
  Value Float(Type type, double number);
  Value Bool(bool truth) { return Bits(kBool, truth); }
  Value Poison(Type type);

  // One that the kernel never uses is left out of its signature.
  Value Parameter(const KernelArgument& argument);
  Value SharedArray(Type element, int64_t count);
  // One that the launch asks for, which may be larger than a kernel can declare. At most one.
  Value DynamicSharedArray(int64_t bytes);
  Value ConstantArray(std::span<const std::byte> bytes);

  // An instruction that depends only on its operands, all of which must be listed.
  Value Pure(Type type, std::string text, std::span<const Value> operands);
  Value Pure(Type type, std::string text, std::initializer_list<Value> operands) {
    return Pure(type, std::move(text), std::span(operands.begin(), operands.size()));
  }
  // Says that `lane`, which extracts from a loaded vector, is also what `load` gives. That takes
  // its place if the kernel needs no other lane.
  void OfferNarrowLoad(Value lane, Value load) { narrow_loads_.emplace_back(lane.id(), load.id()); }
  // An instruction that stays where it is.
  Value Effect(Type type, std::string text, std::initializer_list<Value> operands);
  // Declares a function, and returns the text of a call to it.
  std::string CallText(Type type, std::string_view function, std::span<const Value> arguments);

  // A loop whose body runs at least once. Returns the state as the body sees it.
  Values BeginLoop(const Values& initial);
  // Runs the body again with `next` if `repeat` holds. Returns the last `next`.
  Values EndLoop(const Values& next, Value repeat, Unrolling unrolling = Unrolling::kNever);
  // What is hoisted out of a loop never leaves an enclosing branch, so a branch guards its loads.
  void BeginIf(Value condition);
  // Returns `taken` if the branch ran, or else `skipped`.
  Values EndIf(const Values& taken = {}, const Values& skipped = {});

  // Whether the value was made outside any loop or branch that has ended.
  bool IsVisible(Value value) const;
  // The source line of the instructions that follow, or 0.
  void set_line(int64_t line) { line_ = line; }

  // The kernel, without a name. Sets the arguments that it takes.
  Kernel Finish(int64_t threads, std::vector<KernelArgument>& arguments);

 private:
  friend class Value;
  friend std::string_view ToString(Value value);

  struct Entry {
    Type type;
    std::string name;
    std::string text;  // Empty for a constant, a parameter or another name for a value.
    std::vector<uint32_t> operands;
    std::optional<uint64_t> constant;
    uint32_t scope = 0;
    int64_t line = 0;
    bool has_effect = false;
    bool is_label = false;
  };

  struct Scope {
    enum class Kind : uint8_t { kFunction, kLoop, kBranch, kAlways };

    Kind kind = Kind::kFunction;
    uint32_t id = 0;
    std::vector<uint32_t> code;
    std::string block;  // The label of the block that `code` ends in.
    Values state;       // A loop's phis.
    Values initial;
  };

  struct Global {
    Value address;
    std::string definition;
    int64_t shared_bytes = 0;
    int64_t dynamic_shared_bytes = 0;
  };

  Value Add(Entry entry);
  Value Place(Type type, std::string text, std::span<const Value> operands, Scope& scope);
  Value Named(Type type, std::string name);
  void Open(Scope::Kind kind);
  Scope Close();
  Values Export(const Values& values);
  void Jump(std::string text, std::initializer_list<Value> operands, std::string next_block);
  std::vector<bool> FindLive() const;
  void NarrowLoads();
  std::vector<uint32_t> Schedule(const std::vector<bool>& live) const;

  const KernelOptions& options_;
  std::deque<Entry> entries_;
  std::vector<Scope> scopes_;  // Those that are open, outermost first.
  std::vector<int> depths_;    // Of each scope by id, or -1 once it has ended.
  absl::flat_hash_map<std::string, Value> known_;
  std::vector<std::pair<KernelArgument, Value>> parameters_;
  std::vector<std::pair<uint32_t, uint32_t>> narrow_loads_;
  std::vector<Global> globals_;
  std::vector<std::string> declarations_;
  int64_t line_ = 0;
};

inline Type Value::type() const { return builder_->entries_[id_].type; }
inline std::optional<uint64_t> Value::constant() const { return builder_->entries_[id_].constant; }
inline Value Value::Like(std::integral auto number) const {
  return builder_->Integer(type(), static_cast<int64_t>(number));
}
inline Value Value::Like(double number) const { return builder_->Float(type(), number); }

}  // namespace hlo::gpu::codegen
