#include "hlo/runtime/device.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "hlo/eval/physical.h"
#include "hlo/eval/platform.h"
#include "hlo/eval/values.h"

namespace hlo::gpu {
namespace {

// Crops an array, or pads it with zeros.
Literal Resize(const Literal& array, IntList sizes) {
  const Shape from = array.shape();
  if (from.dimensions() == sizes) return array;
  Literal result = Literal::Zeros(Shape::Array(from.element_type(), sizes));
  const int64_t width = ByteWidth(from.element_type());
  for (int64_t position = 0; position < from.element_count(); ++position) {
    int64_t target = 0;
    bool is_inside = true;
    for (int64_t i = from.rank() - 1, rest = position, stride = 1; i >= 0; stride *= sizes[i--]) {
      const int64_t index = rest % from.dimension(i);
      rest /= from.dimension(i);
      is_inside &= index < sizes[i];
      target += index * stride;
    }
    if (!is_inside) continue;
    std::memcpy(&result.mutable_bytes()[target * width], &array.bytes()[position * width], width);
  }
  return result;
}

// Whether the device has exactly the bytes of a Literal, so that they need no copy on the host.
bool LiesAsLiteral(const DeviceArray& array) {
  const ElementType type = array.shape.element_type();
  return !array.sizes && array.shape.has_default_layout() && type != ElementType::kPred &&
         BitWidth(type) >= 8 && array.slice.size > 0 &&
         array.slice.size == array.shape.element_count() * ByteWidth(type);
}

absl::Status WriteArray(Device& device, const DeviceArray& array, const Literal& value) {
  if (array.sizes) {
    const IntList dimensions = value.shape().dimensions();
    const std::vector<int32_t> sizes(dimensions.begin(), dimensions.end());
    HLO_RETURN_IF_ERROR(device.Write(array.sizes, std::as_bytes(std::span(sizes))));
  }
  if (array.slice.size == 0) return absl::OkStatus();
  const Shape padded = array.shape.WithDynamicMask(0);
  if (LiesAsLiteral(array)) return device.Write(array.slice, value.bytes());
  std::vector<std::byte> bytes(array.slice.size);
  StorePhysical(Resize(value, padded.dimensions()), padded,
                std::span(bytes).first(padded.byte_size()));
  return device.Write(array.slice, bytes);
}

absl::StatusOr<Literal> ReadArray(Device& device, const DeviceArray& array) {
  if (!array.shape.is_array()) return Literal::Zeros(array.shape);
  const Shape padded = array.shape.WithDynamicMask(0);
  if (LiesAsLiteral(array)) {
    Literal value = Literal::Uninitialized(padded);
    HLO_RETURN_IF_ERROR(device.Read(array.slice, value.mutable_bytes()));
    return value;
  }
  Slice used = array.slice;
  used.size = padded.byte_size();  // Less than the slice if elements are packed.
  std::vector<std::byte> bytes(used.size);
  if (used.size > 0) HLO_RETURN_IF_ERROR(device.Read(used, bytes));
  Literal value = LoadPhysical(padded, bytes);
  if (!array.sizes) return value;

  std::vector<int32_t> stored(padded.rank());
  HLO_RETURN_IF_ERROR(device.Read(array.sizes, std::as_writable_bytes(std::span(stored))));
  std::vector<int64_t> sizes(stored.begin(), stored.end());
  for (int64_t i = 0; i < padded.rank(); ++i) {
    sizes[i] = std::clamp<int64_t>(sizes[i], 0, padded.dimension(i));
  }
  return Resize(value, sizes);
}

// Steps through the sequences of a plan, with a stack in place of recursion.
class ThunkRunner {
 public:
  ThunkRunner(Device& device, const HostFunction& host) : device_(device), host_(host) {}

  absl::Status Run() {
    HLO_RETURN_IF_ERROR(Enter(0));
    while (!frames_.empty()) {
      Frame& frame = frames_.back();
      if (frame.position == frame.thunks.size()) {
        frames_.pop_back();
        continue;
      }
      const Thunk thunk = InTrips(frame.thunks[frame.position], trips_);
      HLO_RETURN_IF_ERROR(
          std::visit([&](const auto& action) { return Step(thunk, action); }, thunk.action));
    }
    return absl::OkStatus();
  }

 private:
  struct Frame {
    std::span<const Thunk> thunks;
    size_t position = 0;
    int64_t visits = 0;  // Of the loop at `position`.
  };

  absl::Status Enter(SequenceId sequence) {
    frames_.push_back({device_.plan().sequences[sequence]});
    return absl::OkStatus();
  }

  absl::Status Advance() {
    ++frames_.back().position;
    frames_.back().visits = 0;
    return absl::OkStatus();
  }

  absl::Status Step(const Thunk& thunk, const auto&) {
    HLO_RETURN_IF_ERROR(device_.Launch(thunk));
    return Advance();
  }

  absl::Status Step(const Thunk& thunk, const HostThunk& action) {
    if (!host_) {
      return Error(thunk.instruction->location(),
                   "'{}' needs the host to supply '{}', and nothing here does",
                   thunk.instruction->name(), action.target);
    }
    HLO_RETURN_IF_ERROR(host_(thunk, device_));
    return Advance();
  }

  absl::Status Step(const Thunk& thunk, const ForThunk& loop) {
    const int64_t trip = frames_.back().visits++;
    if (trip > 0) trips_.pop_back();
    if (trip == loop.trip_count || device_.plan().sequences[loop.body].empty()) return Advance();
    trips_.push_back({&std::get<ForThunk>(thunk.planned().action), trip});
    return Enter(loop.body);
  }

  absl::Status Step(const Thunk&, const WhileThunk& loop) {
    if (frames_.back().visits++ % 2 == 0) return Enter(loop.condition);
    std::byte predicate{};
    HLO_RETURN_IF_ERROR(device_.Read(loop.predicate, std::span(&predicate, 1)));
    return predicate != std::byte{0} ? Enter(loop.body) : Advance();
  }

  absl::Status Step(const Thunk&, const ConditionalThunk& choice) {
    HLO_ASSIGN_OR_RETURN(const Literal selector, ReadArray(device_, choice.selector));
    int64_t index = selector.GetInteger();
    if (selector.shape().element_type() == ElementType::kPred) index = 1 - index;
    if (index < 0 || index >= std::ssize(choice.branches)) index = std::ssize(choice.branches) - 1;
    HLO_RETURN_IF_ERROR(Advance());
    return Enter(choice.branches[index]);
  }

  Device& device_;
  const HostFunction& host_;
  std::vector<Frame> frames_;
  std::vector<Trip> trips_;
};

}  // namespace

absl::Status WriteConstants(Device& device, const EvalOptions& options) {
  const std::vector<Allocation>& allocations = device.plan().allocations;
  for (int64_t index = 0; index < std::ssize(allocations); ++index) {
    const Allocation& allocation = allocations[index];
    if (allocation.kind != Allocation::Kind::kConstant) continue;
    const Instruction& constant = *allocation.constant;
    Literal value = ValueOf(allocation);
    const DeviceArray array{value.shape(), {index, 0, allocation.size}};
    if (!value.is_known()) {
      if (!options.stand_in_constants) {
        return Error(constant.location(),
                     "the value of '{}' was left out of the text as '{{...}}'; "
                     "--stand-in-constants gives it seeded values",
                     constant.name());
      }
      value = LeavesOf(StandInFor(constant, options.seed))[allocation.constant_leaf];
    }
    HLO_RETURN_IF_ERROR(WriteArray(device, array, value));
  }
  return absl::OkStatus();
}

absl::Status WriteArguments(Device& device, std::span<const Literal> arguments) {
  auto parameter = device.plan().parameters.begin();
  for (const Literal& argument : arguments) {
    for (const Literal& leaf : LeavesOf(argument)) {
      HLO_RETURN_IF_ERROR(WriteArray(device, *parameter++, leaf));
    }
  }
  return absl::OkStatus();
}

absl::Status RunThunks(Device& device, const HostFunction& host) {
  return ThunkRunner(device, host).Run();
}

absl::StatusOr<Literal> ReadResult(Device& device) {
  std::vector<Literal> leaves;
  for (const DeviceArray& array : device.plan().results) {
    HLO_ASSIGN_OR_RETURN(leaves.emplace_back(), ReadArray(device, array));
  }
  return FromLeaves(device.plan().module->entry()->root()->shape(), leaves);
}

}  // namespace hlo::gpu
