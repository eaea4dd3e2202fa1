// The arithmetic and the memory traffic of each instruction. docs/viewing.md states the rules.
#pragma once

#include <cstdint>
#include <optional>

#include "hlo/ir/id_map.h"

namespace hlo {

// Figures are doubles that stop at 1e300, since nested loops soon pass any integer.
struct Cost {
  double flops = 0;
  double bytes = 0;

  Cost& operator+=(const Cost& other);
  // Member by member.
  Cost operator*(const Cost& factors) const;
};

// Of a valid module, in linear time.
class Costs {
 public:
  explicit Costs(const Module& module);

  // One run, with all that it calls.
  Cost Of(const Instruction& instruction) const { return RowOf(instruction).with_callees; }
  Cost Of(const Computation& computation) const { return tables_[&computation].total; }
  // Its part of one run of the module: the shares of all instructions add up to Of(entry). A fusion
  // has the bytes, and the instructions in it have the FLOPs.
  Cost ShareOf(const Instruction& instruction) const {
    return RowOf(instruction).own * tables_[instruction.parent()].weight;
  }
  // Of a while. A loop that has none costs one trip.
  std::optional<int64_t> TripCount(const Instruction& loop) const { return RowOf(loop).trips; }

 private:
  struct Row {
    Cost own;
    Cost with_callees;
    std::optional<int64_t> trips;
    int64_t costliest_branch = 0;
  };
  struct Table {
    InstructionMap<Row> rows;
    Cost total;
    Cost weight;  // How often its FLOPs and its bytes count in one run of the module.
    std::optional<double> fused_bytes;
  };

  const Row& RowOf(const Instruction& instruction) const {
    return tables_[instruction.parent()].rows[&instruction];
  }
  double OwnFlops(const Instruction& instruction) const;
  double OwnBytes(const Instruction& instruction);
  int64_t CostliestBranch(const Instruction& conditional) const;
  Cost WeightOfCall(const Instruction& caller, int64_t callee) const;

  ComputationMap<Table> tables_;
};

}  // namespace hlo
