// A function: a graph of instructions with parameters and a root.
#pragma once

#include <bitset>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "hlo/ir/instruction.h"

namespace hlo {

// Instructions are kept in *stored order*, which is the schedule of a scheduled module. Between
// passes it has operands and control predecessors before their users. A pass may break that; the
// pass manager then calls RestoreOrder.
class Computation {
 public:
  // Use Module::AddComputation.
  Computation(Module& module, uint32_t id, std::string_view name)
      : module_(&module), name_(name), id_(id) {}
  Computation(const Computation&) = delete;
  Computation& operator=(const Computation&) = delete;

  Module& module() const { return *module_; }
  // Dense within the module and never reused: the index of a ComputationMap.
  uint32_t id() const { return id_; }
  bool is_entry() const;
  bool is_erased() const { return erased_; }

  std::string_view name() const { return name_; }
  // Takes `name`, or the nearest one that is valid and free.
  void Rename(std::string_view name);

  Location location() const { return location_; }
  void set_location(Location location) { location_ = location; }
  // Empty for "main".
  Symbol execution_thread() const { return execution_thread_; }
  void set_execution_thread(Symbol thread) { execution_thread_ = thread; }

  Instruction* root() const { return root_; }
  void set_root(Instruction* root);
  // By number.
  std::span<Instruction* const> parameters() const { return parameters_; }
  Instruction* parameter(int64_t number) const { return parameters_[number]; }
  int64_t parameter_count() const { return std::ssize(parameters_); }

  // In stored order. The loop may erase the current instruction and earlier ones; to erase others,
  // iterate over a Snapshot and skip those that are erased.
  LinkedRange<Instruction> instructions() const { return LinkedRange<Instruction>(first_); }
  std::vector<Instruction*> Snapshot() const;
  Instruction* first() const { return first_; }
  Instruction* last() const { return last_; }
  int64_t instruction_count() const { return instruction_count_; }
  // Above the id of every instruction.
  uint32_t id_limit() const { return id_limit_; }

  // How many times instructions name this computation as a callee.
  int64_t caller_count() const { return caller_count_; }
  // Whether any instruction here has a callee.
  bool has_callees() const { return callee_count_ > 0; }
  // False if no instruction here has ever had the opcode, which spares a pass the search.
  bool MayHave(Opcode opcode) const { return opcodes_[static_cast<size_t>(opcode)]; }
  // Whether a fusion calls it.
  bool is_fused() const { return fusion_count_ > 0; }
  // Whether an async-start calls it.
  bool is_async() const { return async_count_ > 0; }

  // The module's revision at the last change here. Names, locations and metadata do not count.
  uint64_t revision() const { return revision_; }
  void MarkChanged();

  // What Create needs. Passes use a Builder instead.
  struct NewInstruction {
    Opcode opcode;
    Shape shape;
    Operands operands;
    // Of the opcode's type and as lasting as the module; null for defaults.
    const void* attrs = nullptr;
    Callees callees;
    std::string_view name;  // As lasting as the module, and taken as it is; see Module::UniqueName.
  };
  // Stores a new instruction just before `before`, or last if that is null. A parameter takes the
  // place of any other that has its number.
  Instruction* Create(const NewInstruction& parts, Instruction* before = nullptr);
  // Creates an instruction like `original`, which may be from any module. It has no control edges.
  Instruction* CreateCopy(const Instruction& original, Operands operands, Callees callees,
                          std::string_view name, Instruction* before = nullptr);
  // Takes all instructions of `source` but its parameters, for which `arguments` then stand, and
  // stores them just before `before`. They get new ids. Nothing is left to do with `source` but to
  // erase it.
  void Absorb(Computation& source, Operands arguments, Instruction* before);
  // Makes the instruction's name unique in the module. For readers, whose names are scoped.
  void RegisterName(Instruction& instruction);

  // Erases an instruction that has no uses and is not the root, with its control edges. After
  // erasing a parameter, call RenumberParameters or create another with its number.
  void Erase(Instruction* instruction);
  // Closes the gaps that erased parameters left.
  void RenumberParameters();

  // Moves an instruction to just before `before`, or to the end if that is null.
  void Move(Instruction* instruction, Instruction* before);
  // Sets the stored order to a permutation of the instructions.
  void Reorder(Operands order);
  // Moves operands and control predecessors before their users, and nothing else. Takes linear
  // time. Returns an instruction on a cycle if there is one, and then changes nothing.
  Instruction* RestoreOrder();

 private:
  friend class Instruction;
  friend class Module;

  void Insert(Instruction* instruction, Instruction* before);
  void Remove(Instruction* instruction);
  void ForgetNames();
  bool IsInOrder() const;
  void CountCall(const Instruction& caller, Computation& callee, int delta);

  Module* module_;
  std::string_view name_;
  Symbol execution_thread_;
  Instruction* root_ = nullptr;
  Instruction* first_ = nullptr;
  Instruction* last_ = nullptr;
  std::vector<Instruction*> parameters_;
  std::bitset<std::size(kOpcodes)> opcodes_;
  uint64_t revision_ = 0;
  uint32_t id_;
  uint32_t id_limit_ = 0;
  uint32_t instruction_count_ = 0;
  uint32_t caller_count_ = 0;
  uint32_t callee_count_ = 0;
  uint32_t fusion_count_ = 0;
  uint32_t async_count_ = 0;
  Location location_;
  bool erased_ = false;
};

inline Module& Instruction::module() const { return parent_->module(); }
inline bool Instruction::is_root() const { return parent_->root() == this; }

}  // namespace hlo
