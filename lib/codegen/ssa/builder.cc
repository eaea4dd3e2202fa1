#include "lib/codegen/ssa/builder.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <iterator>
#include <ranges>
#include <utility>

#include "hlo/support/format.h"

namespace hlo::gpu::codegen {
namespace {

// What a thread may load ahead of its use.
constexpr int64_t kRegisterBytes = 4;
constexpr int64_t kMaxEarlyBytes = 48 * kRegisterBytes;

// LLVM spells a float as the double of the same value, and converting would quieten a NaN.
uint64_t AsDoubleBits(uint32_t bits) {
  if ((bits & 0x7f800000) != 0x7f800000) {
    return std::bit_cast<uint64_t>(static_cast<double>(std::bit_cast<float>(bits)));
  }
  return uint64_t{bits >> 31} << 63 | uint64_t{0x7ff} << 52 | uint64_t{bits & 0x7fffff} << 29;
}

std::string SpellConstant(Type type, uint64_t bits) {
  if (type == kBool) return bits != 0 ? "true" : "false";
  if (type.is_float()) return Format("0x{:016X}", type == kF32 ? AsDoubleBits(bits) : bits);
  if (type.bits > 64) return Format("{}", bits);
  const int unused = 64 - type.bits;
  return Format("{}", static_cast<int64_t>(bits << unused) >> unused);
}

}  // namespace

std::string ToString(Type type) {
  if (type.lanes > 1) return Format("<{} x {}>", type.lanes, type.WithLanes(1));
  switch (type.kind) {
    case Type::Kind::kVoid:
      return "void";
    case Type::Kind::kInteger:
      return "i" + std::to_string(type.bits);
    case Type::Kind::kFloat:
      return type.bits == 16 ? "half" : type.bits == 32 ? "float" : "double";
    case Type::Kind::kBfloat:
      return "bfloat";
    case Type::Kind::kGlobal:
      return "ptr addrspace(1)";
    case Type::Kind::kShared:
      return "ptr addrspace(3)";
    case Type::Kind::kExchange:
      return Format("{{ i{}, i1 }}", type.bits);
  }
  std::unreachable();
}

std::string_view ToString(Value value) { return value.builder().entries_[value.id()].name; }

std::string Typed(Value value) {
  return ToString(value.type()).append(" ").append(ToString(value));
}

Builder::Builder(const KernelOptions& options) : options_(options) {
  Open(Scope::Kind::kFunction);
  scopes_.back().block = "entry";
}

Value Builder::Add(Entry entry) {
  entries_.push_back(std::move(entry));
  return Value(this, entries_.size() - 1);
}

Value Builder::Named(Type type, std::string name) {
  auto [slot, is_new] = known_.try_emplace(ToString(type) + " " + name);
  if (is_new) slot->second = Add({.type = type, .name = std::move(name)});
  return slot->second;
}

Value Builder::Bits(Type type, uint64_t bits) {
  if (type.bits < 64) bits &= (uint64_t{1} << type.bits) - 1;
  const Value value = Named(type, SpellConstant(type, bits));
  entries_[value.id()].constant = bits;
  return value;
}

Value Builder::Integer(Type type, int64_t number) {
  return type.is_float() ? Float(type, static_cast<double>(number)) : Bits(type, number);
}

Value Builder::Float(Type type, double number) {
  assert(type == kF32 || type == kF64);
  return Bits(type, type == kF32 ? std::bit_cast<uint32_t>(static_cast<float>(number))
                                 : std::bit_cast<uint64_t>(number));
}

Value Builder::Poison(Type type) { return Named(type, "poison"); }

Value Builder::Parameter(const KernelArgument& argument) {
  const bool is_integer = argument.kind == KernelArgument::Kind::kInteger ||
                          argument.kind == KernelArgument::Kind::kValue;
  const std::string key = Format("parameter {} {} {}", std::to_underlying(argument.kind),
                                 argument.index, argument.leaf);
  auto [slot, is_new] = known_.try_emplace(key);
  if (is_new) {
    slot->second = Add({.type = is_integer ? kI64 : Type{Type::Kind::kGlobal, 64},
                        .name = Format("%arg{}", parameters_.size())});
    parameters_.emplace_back(argument, slot->second);
  }
  return slot->second;
}

Value Builder::SharedArray(Type element, int64_t count) {
  const Value address = Named({Type::Kind::kShared, 64}, Format("@#.shared{}", globals_.size()));
  const int64_t bytes = (element.bytes() * count + 15) / 16 * 16;
  globals_.push_back(
      {address,
       Format("{} = internal addrspace(3) global [{} x i8] undef, align 16\n", address, bytes),
       bytes});
  return address;
}

// PTX keeps the name of an external, and allows no '.' in it. The comment tells kernels apart.
Value Builder::DynamicSharedArray(int64_t bytes) {
  const Value address = Named({Type::Kind::kShared, 64}, "@#$shared");
  globals_.push_back(
      {address,
       Format("{} = external addrspace(3) global [0 x i8], align 16 ; {} bytes\n", address, bytes),
       0, bytes});
  return address;
}

Value Builder::ConstantArray(std::span<const std::byte> bytes) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string contents = Format("[{} x i8] c\"", bytes.size());
  for (std::byte byte : bytes) {
    contents +=
        {'\\', kDigits[std::to_integer<int>(byte) / 16], kDigits[std::to_integer<int>(byte) % 16]};
  }
  if (auto found = known_.find(contents); found != known_.end()) return found->second;
  const Value address = Named({Type::Kind::kGlobal, 64}, Format("@#.table{}", globals_.size()));
  globals_.push_back(
      {address, Format("{} = internal addrspace(1) constant {}\", align 16\n", address, contents)});
  return known_[contents] = address;
}

Value Builder::Place(Type type, std::string text, std::span<const Value> operands, Scope& scope) {
  Entry entry = {.type = type, .text = std::move(text), .scope = scope.id, .line = line_};
  if (type.kind != Type::Kind::kVoid) entry.name = "%v" + std::to_string(entries_.size());
  for (Value operand : operands) entry.operands.push_back(operand.id());
  scope.code.push_back(entries_.size());
  return Add(std::move(entry));
}

Value Builder::Pure(Type type, std::string text, std::span<const Value> operands) {
  Value& known = known_[text];
  if (!known.is_null() && IsVisible(known)) return known;
  int needed = 0;
  for (Value operand : operands) {
    assert(IsVisible(operand));
    needed = std::max(needed, depths_[entries_[operand.id()].scope]);
  }
  int depth = std::ssize(scopes_) - 1;
  while (depth > needed && scopes_[depth].kind != Scope::Kind::kBranch) --depth;
  return known = Place(type, std::move(text), operands, scopes_[depth]);
}

Value Builder::Effect(Type type, std::string text, std::initializer_list<Value> operands) {
  const Value value = Place(type, std::move(text), operands, scopes_.back());
  entries_[value.id()].has_effect = true;
  return value;
}

std::string Builder::CallText(Type type, std::string_view function,
                              std::span<const Value> arguments) {
  std::vector<std::string> types, typed;
  for (Value argument : arguments) {
    types.push_back(ToString(argument.type()));
    typed.push_back(Typed(argument));
  }
  std::string declaration = Format("declare {} @{}({})", type, function, Join(types));
  if (!std::ranges::contains(declarations_, declaration)) {
    declarations_.push_back(std::move(declaration));
  }
  return Format("call {} @{}({})", type, function, Join(typed));
}

bool Builder::IsVisible(Value value) const { return depths_[entries_[value.id()].scope] >= 0; }

// A scope's code joins its parent's when it ends, so whatever the parent gains meanwhile comes
// first.
void Builder::Open(Scope::Kind kind) {
  Scope scope = {.kind = kind, .id = static_cast<uint32_t>(depths_.size())};
  if (!scopes_.empty()) scope.block = scopes_.back().block;
  depths_.push_back(std::ssize(scopes_));
  scopes_.push_back(std::move(scope));
}

Builder::Scope Builder::Close() {
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  depths_[scope.id] = -1;
  scopes_.back().code.append_range(scope.code);
  scopes_.back().block = scope.block;
  return scope;
}

void Builder::Jump(std::string text, std::initializer_list<Value> operands,
                   std::string next_block) {
  Effect({}, std::move(text), operands);
  entries_[Effect({}, next_block + ":", {}).id()].is_label = true;
  scopes_.back().block = std::move(next_block);
}

// Values of a scope that dominates what follows it only need a name outside.
Values Builder::Export(const Values& values) {
  Values results;
  for (Value value : values) {
    results.push_back(IsVisible(value) ? value
                                       : Add({.type = value.type(),
                                              .name = std::string(ToString(value)),
                                              .operands = {value.id()},
                                              .scope = scopes_.back().id}));
  }
  return results;
}

Values Builder::BeginLoop(const Values& initial) {
  Open(Scope::Kind::kLoop);
  const std::string header = Format("loop{}", scopes_.back().id);
  Jump("br label %" + header, {}, header);
  Scope& scope = scopes_.back();
  scope.initial = initial;
  for (Value value : initial) scope.state.push_back(Place(value.type(), "phi", {}, scope));
  return scope.state;
}

Values Builder::EndLoop(const Values& next, Value repeat, Unrolling unrolling) {
  const uint32_t id = scopes_.back().id;
  const std::string before = scopes_[scopes_.size() - 2].block;
  const std::string latch = scopes_.back().block;
  Jump(Format("br i1 {}, label %loop{}, label %done{}{}", repeat, id, id,
              unrolling == Unrolling::kNever ? ", !llvm.loop !0" : ""),
       {repeat}, Format("done{}", id));
  const Scope scope = Close();
  for (size_t i = 0; i < next.size(); ++i) {
    Entry& phi = entries_[scope.state[i].id()];
    phi.text = Format("phi {} [ {}, %{} ], [ {}, %{} ]", phi.type, scope.initial[i], before,
                      next[i], latch);
    phi.operands = {scope.initial[i].id(), next[i].id()};
  }
  return Export(next);
}

void Builder::BeginIf(Value condition) {
  if (condition.constant() == 1) return Open(Scope::Kind::kAlways);
  Open(Scope::Kind::kBranch);
  const uint32_t id = scopes_.back().id;
  Jump(Format("br i1 {}, label %then{}, label %done{}", condition, id, id), {condition},
       Format("then{}", id));
}

Values Builder::EndIf(const Values& taken, const Values& skipped) {
  if (scopes_.back().kind == Scope::Kind::kAlways) {
    Close();
    return Export(taken);
  }
  const std::string before = scopes_[scopes_.size() - 2].block;
  const std::string last = scopes_.back().block;
  const std::string done = Format("done{}", scopes_.back().id);
  Jump("br label %" + done, {}, done);
  Close();
  Values results;
  for (size_t i = 0; i < taken.size(); ++i) {
    const Value operands[] = {taken[i], skipped[i]};
    results.push_back(Place(taken[i].type(),
                            Format("phi {} [ {}, %{} ], [ {}, %{} ]", taken[i].type(), taken[i],
                                   last, skipped[i], before),
                            operands, scopes_.back()));
  }
  return results;
}

std::vector<bool> Builder::FindLive() const {
  std::vector<bool> live(entries_.size());
  std::vector<uint32_t> pending;
  for (uint32_t id : scopes_.front().code) {
    if (entries_[id].has_effect) pending.push_back(id);
  }
  while (!pending.empty()) {
    const uint32_t id = pending.back();
    pending.pop_back();
    if (live[id]) continue;
    live[id] = true;
    pending.append_range(entries_[id].operands);
  }
  return live;
}

void Builder::NarrowLoads() {
  const std::vector<bool> live = FindLive();
  std::vector<uint32_t> user_counts(entries_.size());
  for (uint32_t id : scopes_.front().code) {
    for (uint32_t operand : entries_[id].operands) user_counts[operand] += live[id];
  }
  for (const auto& [id, load] : narrow_loads_) {
    Entry& lane = entries_[id];
    if (lane.text.starts_with("load ") || user_counts[lane.operands[0]] != 1) continue;
    lane.text = entries_[load].text;
    lane.operands = entries_[load].operands;
  }
}

// The live code, where each run of pure instructions starts with its loads. ptxas would not move
// them past the branches inside a division or a function, so each would wait for memory alone.
std::vector<uint32_t> Builder::Schedule(const std::vector<bool>& live) const {
  std::vector<uint32_t> order;
  std::vector<bool> is_early(entries_.size());
  auto is_pure = [&](uint32_t id) {
    return !entries_[id].has_effect && !entries_[id].text.starts_with("phi ");
  };
  std::ranges::copy_if(scopes_.front().code, std::back_inserter(order),
                       [&](uint32_t id) { return live[id]; });
  auto are_pure = [&](uint32_t a, uint32_t b) { return is_pure(a) && is_pure(b); };
  for (const auto run : order | std::views::chunk_by(are_pure)) {
    std::vector<uint32_t> pending;
    for (int64_t bytes = 0; uint32_t id : run) {
      if (!entries_[id].text.starts_with("load ")) continue;
      bytes += std::max<int64_t>(entries_[id].type.bytes(), kRegisterBytes);
      if (bytes <= kMaxEarlyBytes) pending.push_back(id);
    }
    while (!pending.empty()) {
      const uint32_t id = pending.back();
      pending.pop_back();
      if (is_early[id] || !is_pure(id)) continue;
      is_early[id] = true;
      pending.append_range(entries_[id].operands);
    }
    std::ranges::stable_partition(run, [&](uint32_t id) { return is_early[id]; });
  }
  return order;
}

Kernel Builder::Finish(int64_t threads, std::vector<KernelArgument>& arguments) {
  assert(scopes_.size() == 1);
  NarrowLoads();
  const std::vector<bool> live = FindLive();
  Kernel kernel = {.threads = threads, .declarations = declarations_};
  std::string& text = kernel.definition;
  for (const Global& global : globals_) {
    if (!live[global.address.id()]) continue;
    text += global.definition;
    kernel.shared_bytes += global.shared_bytes;
    kernel.dynamic_shared_bytes += global.dynamic_shared_bytes;
  }
  std::vector<std::string> signature;
  for (const auto& [argument, value] : parameters_) {
    if (!live[value.id()]) continue;
    arguments.push_back(argument);
    signature.push_back(value.type() == kI64 ? Typed(value)
                                             : Format("{} align {} {}", value.type(),
                                                      kKernelArgumentAlignment, value));
  }
  kernel.parameter_count = std::ssize(arguments);
  text += Format("define ptx_kernel void @#({}) nounwind \"nvvm.reqntid\"=\"{}\" {{\nentry:\n",
                 Join(signature), threads);
  for (uint32_t id : Schedule(live)) {
    const Entry& entry = entries_[id];
    if (!entry.is_label) text += "  ";
    if (!entry.name.empty()) text.append(entry.name).append(" = ");
    text += entry.text;
    if (entry.line > 0 && !entry.is_label) text += Format(" ; line {}", entry.line);
    text += '\n';
  }
  text += "  ret void\n}\n";
  return kernel;
}

}  // namespace hlo::gpu::codegen
