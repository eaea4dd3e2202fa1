// Joins kernels into ones with several results: a producer with a consumer, siblings that read one
// array, and then independent kernels, which saves only their launches.
//
//   a = reduce(x, zero)                     f = (f32[8], f32[8]) fusion(x)
//   b = reduce(multiply(x, x), zero)   =>   a = get-tuple-element(f), index=0
//                                           b = get-tuple-element(f), index=1
#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "hlo/transforms/rewriter.h"
#include "lib/transforms/fusion/fusion_graph.h"

namespace hlo {
namespace {

constexpr int kMaxRounds = 4;
// How many partners are tried for one kernel, which keeps the search linear.
constexpr size_t kMaxPartners = 12;
// A kernel that waits for an unrelated one keeps its operands alive. This much is not worth
// counting.
constexpr int64_t kMaxHeldBytes = int64_t{16} << 20;

class KernelJoiner {
 public:
  KernelJoiner(FusionGraph& graph, Rewriter& rewriter) : graph_(graph), rewriter_(rewriter) {}

  void Run(bool horizontal) {
    for (int round = 0; round < kMaxRounds; ++round) {
      const int64_t before = join_count_;
      JoinProducers();
      JoinSiblings();
      if (join_count_ == before) break;
    }
    if (horizontal) {
      JoinRecent(graph_.Order(), /*are_siblings=*/false);
      JoinProducers();
    }
    ExplainRefusals();
  }

 private:
  bool IsKernel(GroupId id) const {
    const Group& group = graph_.group(id);
    return group.is_live && group.is_fusible && group.cost.seconds > 0;
  }

  void Refuse(GroupId id, GroupId partner, std::string_view reason) {
    if (rewriter_.wants_remarks()) refusals_.try_emplace(id, partner, reason);
  }

  // A kernel meets many partners, so only its first refusal is told, and only if both are left.
  void ExplainRefusals() const {
    for (const auto& [id, refusal] : refusals_) {
      const auto& [partner, reason] = refusal;
      if (!IsKernel(id) || !IsKernel(partner)) continue;
      const Instruction& refused = graph_.Representative(id);
      rewriter_.Remark(refused, "'{}' is not joined with '{}': {}", refused.name(),
                       graph_.Representative(partner).name(), reason);
    }
  }

  // Merges `id` into the partner with which it gains the most, and returns that partner.
  std::optional<GroupId> JoinBest(GroupId id, std::span<const GroupId> partners) {
    struct Candidate {
      double gain;
      GroupId partner;
      Kernel kernel;
    };
    std::vector<Candidate> candidates;
    for (const GroupId partner : partners) {
      if (partner == id || !IsKernel(partner)) continue;
      Proposal joined = graph_.ProposeJoin(partner, id);
      if (!joined) {
        Refuse(id, partner, joined.error());
        continue;
      }
      const double gain =
          graph_.group(id).cost.seconds + graph_.group(partner).cost.seconds - joined->cost.seconds;
      if (gain > graph_.device().launch_seconds / 2) {
        candidates.push_back({gain, partner, *std::move(joined)});
      } else {
        Refuse(id, partner, "one kernel would be no faster than two");
      }
    }
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::gain);
    for (Candidate& candidate : candidates) {
      if (graph_.TryJoin(candidate.partner, id, std::move(candidate.kernel))) {
        ++join_count_;
        return candidate.partner;
      }
      Refuse(id, candidate.partner, "something else may have to run between them");
    }
    return std::nullopt;
  }

  void JoinProducers() {
    for (GroupId producer : std::views::reverse(graph_.Order())) {
      // The joined kernel may have further consumers that it can take in.
      while (IsKernel(producer)) {
        std::vector<GroupId> consumers = graph_.Readers(graph_.group(producer).outputs);
        std::erase_if(consumers, [&](GroupId id) { return !IsKernel(id); });
        consumers.resize(std::min(consumers.size(), kMaxPartners));
        const std::optional<GroupId> joined = JoinBest(producer, consumers);
        if (!joined) break;
        producer = *joined;
      }
    }
  }

  void JoinSiblings() {
    for (OpId op = graph_.ops().size() - 1; op >= 0; --op) {
      const bool is_array = graph_.ops()[op].instruction->shape().element_count() > 1;
      if (is_array && graph_.reader_count(op) > 1) {
        JoinRecent(graph_.Readers({&op, 1}), /*are_siblings=*/true);
      }
    }
  }

  // Whether little would be freed by running the kernel early.
  bool MayWait(GroupId id) const {
    double bytes = 0;
    for (const OpId input : graph_.group(id).inputs) {
      const Instruction* source = graph_.ops()[input].instruction;
      while (source->Is(Opcode::kGetTupleElement, Opcode::kBitcast)) source = source->operand(0);
      if (source->Is(Opcode::kParameter, Opcode::kConstant)) continue;
      bytes += static_cast<double>(graph_.ops()[input].instruction->shape().byte_size());
    }
    return bytes <= kMaxHeldBytes;
  }

  // Whether the kernel takes much more memory than it reads, so that it should run late.
  bool Inflates(GroupId id) const {
    const auto bytes_of = [&](const std::vector<OpId>& ops) {
      double bytes = 0;
      for (const OpId op : ops) {
        bytes += static_cast<double>(graph_.ops()[op].instruction->shape().byte_size());
      }
      return bytes;
    };
    const Group& group = graph_.group(id);
    return bytes_of(group.outputs) - bytes_of(group.inputs) > kMaxHeldBytes;
  }

  // A kernel that is nearly full would be asked in vain by all that follow.
  bool HasRoom(GroupId id) const {
    const Group& group = graph_.group(id);
    return std::ssize(group.inputs) + std::ssize(group.outputs) <
               KernelModel::kMaxArguments * 7 / 8 &&
           std::ssize(group.members) < KernelModel::kMaxCodeSize * 7 / 8;
  }

  // Offers each kernel of `order` to the last few before it.
  void JoinRecent(const std::vector<GroupId>& order, bool are_siblings) {
    std::vector<GroupId> recent;  // Latest first.
    for (const GroupId id : order) {
      if (!IsKernel(id) || (!are_siblings && Inflates(id))) continue;
      const GroupId latest = JoinBest(id, recent).value_or(id);
      std::erase(recent, latest);
      if (HasRoom(latest) && (are_siblings || MayWait(latest))) {
        recent.insert(recent.begin(), latest);
      }
      if (recent.size() > kMaxPartners) recent.pop_back();
    }
  }

  FusionGraph& graph_;
  Rewriter& rewriter_;
  int64_t join_count_ = 0;
  std::map<GroupId, std::pair<GroupId, std::string_view>> refusals_;
};

}  // namespace

void PlanMultipleOutputs(FusionGraph& graph, Rewriter& rewriter, bool horizontal) {
  KernelJoiner(graph, rewriter).Run(horizontal);
}

absl::Status FuseMultipleOutputs(Module&, Rewriter& rewriter) {
  const bool horizontal = rewriter.IntOption("horizontal") != 0;
  FuseEachComputation(
      rewriter, [&](FusionGraph& graph) { PlanMultipleOutputs(graph, rewriter, horizontal); });
  return absl::OkStatus();
}

}  // namespace hlo
