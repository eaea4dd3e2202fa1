// A reducer, comparator or mapped computation, applied to many elements at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "lib/eval/context.h"
#include "lib/eval/elementwise.h"

namespace hlo::eval {

// A computation that is elementwise throughout, as nearly all are, becomes a list of loops over
// registers that each hold a run of elements. Any other is interpreted once per element.
class ScalarFunction {
 public:
  // Values are converted to and from the computation's own types, which mixed precision lets
  // differ.
  ScalarFunction(Context& context, const Computation& computation,
                 std::vector<ElementType> input_types, std::vector<ElementType> output_types);

  // Each pointer is to `count` elements. An output may be the very run of an input.
  absl::Status Apply(std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs,
                     int64_t count);

  // If not, Apply does not read that input.
  bool Reads(int64_t input) const;

 private:
  // The first registers are the inputs.
  using Register = int32_t;
  using Registers = std::vector<Register>;  // One for each leaf of a value.

  struct Operation {
    ElementwiseOp op;
    std::array<Register, ElementwiseOp::kMaxOperands> operands;
    Register result;
  };
  struct Constant {
    Register target;
    const Literal* value;
  };

  bool Compile();
  std::optional<Registers> Inline(const Computation& computation,
                                  std::span<const Registers> arguments, int depth);
  std::optional<Registers> Translate(const Instruction& instruction,
                                     std::span<const Registers> operands, int depth);
  Register NewRegister(ElementType type);
  Register Emit(const ElementwiseOp& op, std::span<const Register> operands, ElementType type);
  Register EmitConvert(Register source, ElementType type);
  void AllocateRegisters(int64_t lanes);
  absl::Status Interpret(std::span<const std::byte* const> inputs,
                         std::span<std::byte* const> outputs, int64_t count);

  Context& context_;
  const Computation& computation_;
  std::vector<ElementType> input_types_;
  std::vector<ElementType> output_types_;

  bool is_compiled_ = false;
  int64_t translated_count_ = 0;
  int64_t cost_ = 0;
  std::vector<ElementType> register_types_;
  std::vector<Operation> operations_;
  std::vector<Constant> constants_;
  Registers results_;

  int64_t lanes_ = 0;
  std::vector<C128> storage_;
  std::vector<std::byte*> registers_;
};

// Whether its root passes CombinesParameters, without a change of type.
bool IsSimpleReducer(const Computation& computation);

}  // namespace hlo::eval
