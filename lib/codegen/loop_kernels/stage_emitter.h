// Emits the stages of a loop kernel, as their mappings say.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "hlo/gpu/loop_kernel.h"
#include "lib/codegen/elements/emitter.h"
#include "lib/codegen/loop_kernels/storage.h"

namespace hlo::gpu::codegen {

// A thread's place in its team.
struct Member {
  Index number;
  Value team_size;  // A constant, but for a grid.
};

class StageEmitter {
 public:
  StageEmitter(Emitter& emitter, const loops::Plan& plan, Storage& storage, Member member);
  StageEmitter(const StageEmitter&) = delete;
  StageEmitter& operator=(const StageEmitter&) = delete;

  // What its moves write to registers goes to `moved`.
  void Emit(const loops::Stage& stage, const loops::Segment& segment, Storage::Registers& moved);

 private:
  // The elements of one work item, and its share of their terms.
  struct Item {
    std::vector<Coordinates> points;  // In the team's part.
    Index group;
    Index lane;
    Value is_writer;
  };
  // By array of the stage, and then by point.
  using Totals = std::vector<std::vector<Scalars>>;

  void AddNode(loops::ArrayId id);
  std::optional<Scalar> ReadStored(Array array, const Coordinates& at);
  void ForEachItem(const loops::Stage& stage, absl::FunctionRef<void(const Item&)> emit);
  Coordinates Whole(loops::ArrayId id, const Coordinates& point) const;
  std::vector<Element> Compute(loops::ArrayId id, const Item& item);
  void EmitArrays(const loops::Stage& stage, const Item& item);
  void EmitMoves(const loops::Stage& stage, const loops::Segment& segment, const Item& item,
                 Storage::Registers& moved);
  void EmitFolds(const loops::Stage& stage, const Item& item);
  Totals FoldTerms(const loops::Stage& stage, const Item& item);
  Scalars AddTerm(const loops::Stage& stage, size_t number, const Coordinates& point, Index term,
                  const Scalars& total, Value is_first);
  void StoreTotals(const loops::Stage& stage, const Item& item, const Totals& totals);
  int32_t FirstPartialOf(const loops::Stage& stage, size_t number) const;

  Emitter& emitter_;
  const loops::Plan& plan_;
  const loops::Graph& graph_;
  Storage& storage_;
  Member member_;
  std::deque<Node> nodes_;  // By array. Later results of an op leave theirs empty.
  std::vector<Array> arrays_;
  std::vector<bool> is_stored_;  // So far.
};

}  // namespace hlo::gpu::codegen
