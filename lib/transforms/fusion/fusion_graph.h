// A plan of which ops share a kernel. Passes merge groups here, and the module changes only once.
#pragma once

#include <cstdint>
#include <expected>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "hlo/analysis/kernel_cost.h"
#include "hlo/transforms/rewriter.h"
#include "lib/transforms/fusion/op_graph.h"

namespace hlo {

using GroupId = int32_t;

// The ops of one kernel, or one instruction that cannot be fused. Each list is in order.
struct Kernel {
  std::vector<OpId> members;  // A cheap op may be a member of several kernels.
  std::vector<OpId> inputs;
  std::vector<OpId> outputs;  // The members that others read from here.
  KernelCost cost;
};

struct Group : Kernel {
  std::vector<OpId> ordered;  // The members with ordering edges.
  int32_t position = 0;       // In a topological order.
  bool is_live = true;
  bool is_fusible = false;
  bool is_changed = false;
};

// Estimates are too rough for a smaller difference to mean anything.
inline bool IsNoSlower(double seconds, double other_seconds) {
  return seconds <= 1.005 * other_seconds;
}

// A kernel that could be made, or why not.
using Proposal = std::expected<Kernel, std::string_view>;

// The groups form an acyclic graph at all times. They start as the existing fusions, and as the
// runs of elementwise ops that nothing speaks against.
class FusionGraph {
 public:
  explicit FusionGraph(const OpGraph& ops);

  const OpGraph& ops() const { return ops_; }
  const DeviceModel& device() const { return model_.device(); }
  const Group& group(GroupId id) const { return groups_[id]; }
  // The group from which the op's readers get it.
  GroupId home(OpId op) const { return home_[op]; }
  // An instruction that stands for the group in remarks.
  const Instruction& Representative(GroupId id) const;

  // The live groups, by position.
  std::vector<GroupId> Order() const;
  // The groups that read any of `values`, by position.
  std::vector<GroupId> Readers(std::span<const OpId> values);
  // The computation's caller counts as a reader of the root.
  int32_t reader_count(OpId op) const { return reader_counts_[op]; }

  // The consumer with its own copy of the producer.
  Proposal ProposeCopy(GroupId producer, GroupId consumer);
  // The producer goes when its last reader has a copy.
  void Copy(GroupId consumer, Kernel proposal);

  // One kernel that does the work of two.
  Proposal ProposeJoin(GroupId a, GroupId b);
  // Merges `b` into `a`. Refuses if a third group lies between them, or if a bounded search cannot
  // rule that out.
  bool TryJoin(GroupId a, GroupId b, Kernel proposal);

 private:
  // In seed_groups.cc.
  void SeedGroups();
  GroupId AddGroup(OpId last_member, bool is_fusible);
  void AddSplats(GroupId id, std::vector<GroupId>& added_to);

  void Connect();
  // Drops the members that no output needs, and lists the inputs.
  void Trim(Kernel& kernel);
  Proposal Propose(const Group& a, const Group& b, std::vector<OpId> outputs);
  void Install(GroupId id, Kernel kernel);
  void Release(std::vector<OpId> values);
  bool Reads(GroupId id, OpId value) const;

  enum class Way : uint8_t { kForward, kBackward };
  bool VisitNeighbors(GroupId id, Way way, absl::FunctionRef<bool(GroupId)> visit);
  bool FindBetween(GroupId from, GroupId to, Way way, std::vector<GroupId>& found);
  bool MakeAdjacent(GroupId first, GroupId second);

  const OpGraph& ops_;
  KernelModel model_;
  std::vector<Group> groups_;
  std::vector<GroupId> home_;
  // A list of readers may hold groups that have since died or stopped reading. The counts are
  // exact.
  std::vector<absl::InlinedVector<GroupId, 2>> readers_;
  std::vector<int32_t> reader_counts_;
  std::vector<uint32_t> op_marks_;
  std::vector<uint32_t> group_marks_;
  uint32_t mark_ = 0;
};

// The work of multi-output-fusion.
void PlanMultipleOutputs(FusionGraph& graph, Rewriter& rewriter, bool horizontal);

// Makes a fusion of each changed group, and erases what they replace.
void BuildFusions(const FusionGraph& graph, Rewriter& rewriter);

// Calls `plan` and then BuildFusions for each computation that runs on whole buffers.
void FuseEachComputation(Rewriter& rewriter, absl::FunctionRef<void(FusionGraph&)> plan);

}  // namespace hlo
