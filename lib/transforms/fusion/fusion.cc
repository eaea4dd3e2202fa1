// Computes values inside the kernels that use them, so that they never go to memory.
//
//   e = exponential(x)                        fused {
//   s = reduce(e, zero), dimensions={1}         e = exponential(param)
//   ROOT y = divide(e, broadcast(s))    =>      s = reduce(e, zero), dimensions={1}
//                                               ROOT y = divide(e, broadcast(s))
//                                             }
//                                             ROOT fusion(x), calls=fused
#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "hlo/transforms/rewriter.h"
#include "lib/transforms/fusion/fusion_graph.h"

namespace hlo {
namespace {

// A merge may open another that was refused, but few rounds find them all.
constexpr int kMaxRounds = 4;
// Each copy is compiled, whatever it costs to run.
constexpr int64_t kMaxCopiedOps = 48;

class ProducerFuser {
 public:
  ProducerFuser(FusionGraph& graph, Rewriter& rewriter) : graph_(graph), rewriter_(rewriter) {}

  void Run() {
    for (int round = 0; round < kMaxRounds; ++round) {
      refusals_.clear();
      bool has_fused = false;
      // Consumers come first, so the users of a value have merged as far as they will.
      for (const GroupId producer : std::views::reverse(graph_.Order()))
        has_fused |= Fuse(producer);
      if (!has_fused) break;
    }
    for (const auto& [producer, consumer, reason] : refusals_) {
      rewriter_.Remark(*producer, "'{}' is not fused into '{}': {}", producer->name(),
                       consumer->name(), reason);
    }
  }

 private:
  struct Refusal {
    const Instruction* producer;
    const Instruction* consumer;
    std::string_view reason;
  };

  bool Refuse(GroupId producer, GroupId consumer, std::string_view reason) {
    if (rewriter_.wants_remarks() && graph_.group(consumer).is_fusible) {
      refusals_.push_back(
          {&graph_.Representative(producer), &graph_.Representative(consumer), reason});
    }
    return false;
  }

  double Seconds(GroupId id) const { return graph_.group(id).cost.seconds; }

  bool Fuse(GroupId producer) {
    const Group& group = graph_.group(producer);
    if (!group.is_live || !group.is_fusible) return false;
    const std::vector<GroupId> consumers = graph_.Readers(group.outputs);
    const bool is_result =
        std::ranges::contains(group.outputs, graph_.ops().OpOf(graph_.ops().computation().root()));
    if (consumers.empty() || is_result) return false;
    return consumers.size() == 1 ? Move(producer, consumers[0]) : Copy(producer, consumers);
  }

  bool Move(GroupId producer, GroupId consumer) {
    Proposal joined = graph_.ProposeJoin(consumer, producer);
    if (!joined) return Refuse(producer, consumer, joined.error());
    if (!IsNoSlower(joined->cost.seconds, Seconds(producer) + Seconds(consumer))) {
      return Refuse(producer, consumer, "one kernel would be slower than two");
    }
    return graph_.TryJoin(consumer, producer, *std::move(joined)) ||
           Refuse(producer, consumer, "it must run before an update of its operand");
  }

  bool MayCopy(const Group& group) const {
    const auto is_computed = [&](OpId member) { return !graph_.ops().IsSplat(member); };
    return !group.cost.hero && !group.cost.updates_in_place && group.ordered.empty() &&
           std::ranges::count_if(group.members, is_computed) <= kMaxCopiedOps;
  }

  // What multi-output fusion can save without repeating anything. Joining the first consumer never
  // closes a cycle.
  double GainAsSecondResult(GroupId producer, GroupId consumer) {
    const Proposal joined = graph_.ProposeJoin(consumer, producer);
    return joined ? std::max(0.0, Seconds(producer) + Seconds(consumer) - joined->cost.seconds) : 0;
  }

  // Either every consumer gets a copy and the producer goes, or those do that gain by themselves.
  bool Copy(GroupId producer, const std::vector<GroupId>& consumers) {
    if (!MayCopy(graph_.group(producer))) {
      return Refuse(producer, consumers.back(), "it has other users, and is too costly to repeat");
    }
    std::vector<Proposal> copies;
    double apart = Seconds(producer);
    double together = 0;
    bool suits_all = true;
    for (const GroupId consumer : consumers) {
      const Proposal& copy = copies.emplace_back(graph_.ProposeCopy(producer, consumer));
      suits_all &= copy.has_value();
      apart += Seconds(consumer);
      together += copy ? copy->cost.seconds : 0;
    }
    suits_all =
        suits_all && IsNoSlower(together, apart - GainAsSecondResult(producer, consumers[0]));

    const bool is_view = Seconds(producer) == 0;
    bool has_copied = false;
    for (auto&& [consumer, copy] : std::views::zip(consumers, copies)) {
      if (!graph_.group(consumer).is_live) continue;  // Another's copy made it needless.
      if (!copy) {
        Refuse(producer, consumer, copy.error());
      } else if (suits_all || (is_view ? IsNoSlower(copy->cost.seconds, Seconds(consumer))
                                       : !IsNoSlower(Seconds(consumer), copy->cost.seconds))) {
        graph_.Copy(consumer, *std::move(copy));
        has_copied = true;
      } else {
        Refuse(producer, consumer, "computing it again would be slower than reading it");
      }
    }
    return has_copied;
  }

  FusionGraph& graph_;
  Rewriter& rewriter_;
  std::vector<Refusal> refusals_;
};

}  // namespace

absl::Status FuseProducers(Module&, Rewriter& rewriter) {
  const bool joins = rewriter.IntOption("multi-output") != 0;
  FuseEachComputation(rewriter, [&](FusionGraph& graph) {
    ProducerFuser(graph, rewriter).Run();
    if (joins) PlanMultipleOutputs(graph, rewriter, /*horizontal=*/true);
  });
  return absl::OkStatus();
}

}  // namespace hlo
