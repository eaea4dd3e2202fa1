#include "lib/eval/network.h"

#include <algorithm>
#include <charconv>

#include "hlo/eval/values.h"
#include "hlo/support/saturating.h"
#include "lib/eval/collectives.h"
#include "lib/eval/host.h"

namespace hlo::eval {
namespace {

using enum Opcode;

constexpr std::string_view kPairsKey = "_xla_send_recv_source_target_pairs";

bool IsPermute(const Instruction& op) { return op.Is(kCollectivePermute, kCollectivePermuteStart); }

int64_t ChannelOf(const Instruction& transfer) {
  return transfer.attrs<TransferAttrs>().channel_id.value_or(0);
}

// The numbers of a text such as "{{0,1},{1,2}}".
std::vector<int64_t> NumbersIn(std::string_view text) {
  std::vector<int64_t> numbers;
  for (size_t at; (at = text.find_first_of("0123456789")) != std::string_view::npos;) {
    const char* end =
        std::from_chars(&text[at], text.data() + text.size(), numbers.emplace_back(INT64_MAX)).ptr;
    text.remove_prefix(end - text.data());
  }
  return numbers;
}

// Devices in different branches meet at different instructions.
bool Meet(const Instruction& a, Values a_operands, const Instruction& b, Values b_operands) {
  return SameOperation(a, b) && std::ranges::equal(a_operands, b_operands, EqualIgnoringLayout,
                                                   &Literal::shape, &Literal::shape);
}

}  // namespace

int64_t Network::IdCount(Ids ids) const {
  return ids == Ids::kPartitions ? partitions_ : ids == Ids::kDevices ? device_count() : replicas_;
}

absl::StatusOr<Network::Ids> Network::IdsOf(const Instruction& op, bool has_channel,
                                            int64_t largest_id) const {
  Ids ids = has_channel ? Ids::kPartitions : Ids::kReplicas;
  if (has_channel &&
      op.Is(kAllGather, kAllGatherStart, kAllReduce, kAllReduceStart, kReduceScatter)) {
    ids = op.attrs<CollectiveAttrs>().use_global_device_ids ? Ids::kDevices : Ids::kWholeReplicas;
  }
  // Modules that were written for replicas alone often have channels all the same.
  if (ids == Ids::kPartitions && partitions_ == 1 && largest_id > 0) ids = Ids::kReplicas;
  if (largest_id < IdCount(ids)) return ids;
  const std::string_view noun = ids == Ids::kPartitions ? "partition"
                                : ids == Ids::kDevices  ? "device"
                                                        : "replica";
  return Error(op.location(), "'{}' names {} {}, but the module runs on {}", op.name(), noun,
               largest_id, Count(IdCount(ids), noun))
      .Note({},
            "hlo-run --replicas sets the number of replicas, and 'num_partitions' in the header "
            "that of partitions");
}

absl::StatusOr<Network::Groups> Network::MakeGroups(const Instruction& collective) const {
  std::vector<std::vector<int64_t>> lists;
  int64_t largest_id = 0;
  bool has_channel = false;
  if (IsPermute(collective)) {
    const auto& attrs = collective.attrs<CollectivePermuteAttrs>();
    has_channel = attrs.channel_id.has_value();
    for (const IntList pair : attrs.source_target_pairs)
      largest_id = std::max({largest_id, pair[0], pair[1]});
  } else {
    has_channel = collective.attrs<CollectiveAttrs>().channel_id.has_value();
    lists = collective.attrs<CollectiveAttrs>().replica_groups.Expand();
    for (const std::vector<int64_t>& list : lists) {
      if (list.empty() || std::ranges::min(list) < 0) {
        return Error(collective.location(),
                     "a replica group must not be empty or have a negative id");
      }
      largest_id = std::max(largest_id, std::ranges::max(list));
    }
  }
  HLO_ASSIGN_OR_RETURN(const Ids ids, IdsOf(collective, has_channel, largest_id));
  if (lists.empty()) lists.push_back(Iota(IdCount(ids)).ToVector());

  // Groups of replicas recur in each partition, and groups of partitions in each replica.
  const int64_t copies = ids == Ids::kReplicas     ? partitions_
                         : ids == Ids::kPartitions ? replicas_
                                                   : 1;
  Groups groups{.group_of = std::vector<int64_t>(device_count(), -1)};
  for (int64_t copy = 0; copy < copies; ++copy) {
    for (const std::vector<int64_t>& list : lists) {
      std::vector<int64_t>& members = groups.members.emplace_back();
      for (const int64_t id : list) {
        const bool is_replica = ids == Ids::kReplicas || ids == Ids::kWholeReplicas;
        const int64_t first = is_replica ? id * partitions_ + copy : copy * partitions_ + id;
        members.append_range(
            std::views::iota(first, first + (ids == Ids::kWholeReplicas ? partitions_ : 1)));
      }
      for (const int64_t device : members) {
        if (std::exchange(groups.group_of[device], groups.members.size() - 1) >= 0) {
          return Error(collective.location(), "device {} is in 'replica_groups' twice", device);
        }
      }
    }
  }
  return groups;
}

// The devices that a send goes to, or a recv comes from.
absl::StatusOr<std::vector<int64_t>> Network::Peers(int64_t device,
                                                    const Instruction& transfer) const {
  const auto text = Lookup(transfer.annotations().frontend_attributes, kPairsKey);
  if (!text) return std::vector{kAnyDevice};
  const std::vector<int64_t> pairs = NumbersIn(*text);
  if (pairs.size() % 2 != 0)
    return Error(transfer.location(), "'{}' must be a list of pairs", kPairsKey);
  HLO_ASSIGN_OR_RETURN(const Ids ids, IdsOf(transfer, ChannelOf(transfer) > 0,
                                            pairs.empty() ? 0 : std::ranges::max(pairs)));
  const int64_t own = ids == Ids::kReplicas ? ReplicaOf(device) : PartitionOf(device);
  std::vector<int64_t> peers;
  for (size_t i = transfer.Is(kSend) ? 0 : 1; i < pairs.size(); i += 2) {
    if (pairs[i] == own)
      peers.push_back(device + (pairs[i ^ 1] - own) * (ids == Ids::kReplicas ? partitions_ : 1));
  }
  return peers;
}

absl::Status Network::Send(int64_t device, const Instruction& send, const Literal& data) {
  HLO_ASSIGN_OR_RETURN(const std::vector<int64_t> targets, Peers(device, send));
  for (const int64_t target : targets) {
    messages_[{ChannelOf(send), target == kAnyDevice ? kAnyDevice : device, target}].push_back(
        data);
  }
  return absl::OkStatus();
}

absl::Status Network::Expect(int64_t device, const Instruction& recv) {
  HLO_ASSIGN_OR_RETURN(const std::vector<int64_t> sources, Peers(device, recv));
  expected_[{ChannelOf(recv), device}].push_back(sources.empty() ? kNoDevice : sources[0]);
  return absl::OkStatus();
}

void Network::Wait(int64_t device, const Instruction& instruction, Values operands) {
  waiters_[device] = {&instruction, {operands.begin(), operands.end()}};
}

absl::Status Network::TryReceive(int64_t device, Context& context, std::vector<Wakeup>& wakeups) {
  const Waiter& waiter = waiters_[device];
  const Instruction& done = *waiter.instruction;
  std::deque<int64_t>& sources = expected_[{ChannelOf(done), device}];
  const int64_t source = sources.empty() ? kNoDevice : sources.front();
  Literal data = waiter.operands[0].element(0);  // Zeros, for a device to which nobody sends.
  if (source != kNoDevice) {
    std::deque<Literal>& queue =
        messages_[{ChannelOf(done), source, source == kAnyDevice ? kAnyDevice : device}];
    if (queue.empty()) return absl::OkStatus();
    data = std::move(queue.front());
    queue.pop_front();
    if (!Fits(data.shape(), done.shape().element(0))) {
      return Error(done.location(), "'{}' expects {}, but {} was sent", done.name(),
                   done.shape().element(0), data.shape());
    }
  }
  if (!sources.empty()) sources.pop_front();
  wakeups.push_back({device, WithToken(data)});
  return context.Spend(kStepsPerInstruction);
}

absl::Status Network::TryCollective(int64_t device, Context& context,
                                    std::vector<Wakeup>& wakeups) {
  Waiter& first = waiters_[device];
  const Instruction& op = *first.instruction;
  if (!groups_.contains(&op)) {
    HLO_ASSIGN_OR_RETURN(groups_[&op], MakeGroups(op));
  }
  const Groups& groups = groups_[&op];
  if (groups.group_of[device] < 0) {
    if (!op.Is(kCollectiveBroadcast)) {
      return Error(op.location(), "device {} runs '{}', but is in none of its groups", device,
                   op.name());
    }
    wakeups.push_back({device, Literal::Zeros(ConcreteShape(op.shape()))});
    return absl::OkStatus();
  }
  const std::vector<int64_t>& members = groups.members[groups.group_of[device]];
  if (members[0] != device) return absl::OkStatus();
  std::vector<Values> operands;
  for (const int64_t member : members) {
    const auto other = waiters_.find(member);
    if (other == waiters_.end() ||
        !Meet(op, first.operands, *other->second.instruction, other->second.operands)) {
      return absl::OkStatus();
    }
    operands.emplace_back(other->second.operands);
  }
  const int64_t exchanges = op.Is(kAllToAll) ? members.size() : 1;
  HLO_RETURN_IF_ERROR(
      context.Spend(SaturatingProduct(members.size(), exchanges * 8 * kStepsPerInstruction)));
  HLO_ASSIGN_OR_RETURN(const std::vector<Literal> outputs, RunCollective(op, operands, context));
  for (size_t i = 0; i < members.size(); ++i) {
    HLO_ASSIGN_OR_RETURN(Literal value, CollectiveResult(*waiters_[members[i]].instruction,
                                                         operands[i], outputs[i]));
    wakeups.push_back({members[i], std::move(value)});
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Network::Wakeup>> Network::Resolve(Context& context) {
  std::vector<Wakeup> wakeups;
  for (const auto& [device, waiter] : waiters_) {
    HLO_RETURN_IF_ERROR(waiter.instruction->Is(kRecvDone)
                            ? TryReceive(device, context, wakeups)
                            : TryCollective(device, context, wakeups));
  }
  if (wakeups.empty() && !waiters_.empty()) return Deadlock();
  for (const Wakeup& wakeup : wakeups) waiters_.erase(wakeup.device);
  return wakeups;
}

absl::Status Network::Deadlock() const {
  std::vector<std::pair<const Instruction*, std::vector<int64_t>>> places;
  for (const auto& [device, waiter] : waiters_) {
    auto place =
        std::ranges::find(places, waiter.instruction, [](const auto& p) { return p.first; });
    if (place == places.end()) place = places.insert(place, {waiter.instruction, {}});
    place->second.push_back(device);
  }
  const auto describe = [](const auto& place) {
    const auto& [op, devices] = place;
    return Format("{} {} {} at {} '{}'", devices.size() == 1 ? "device" : "devices",
                  Join(std::views::take(devices, 16)) + (devices.size() > 16 ? ", ..." : ""),
                  devices.size() == 1 ? "waits" : "wait", op->opcode(), op->name());
  };
  const int64_t finished = device_count() - waiters_.size();
  absl::Status status = Error(
      places[0].first->location(), "deadlock: {}{}",
      Join(std::views::transform(places, describe), "; "),
      finished == 0 ? "" : Format("; {} finished", Count(finished, "device has", "devices have")));
  for (const auto& [op, devices] : std::views::drop(places, 1)) {
    status = Error(status).Note(op->location(), "'{}' is here", op->name());
  }
  return status;
}

void Network::ForEachValue(absl::FunctionRef<void(const Literal&)> visit) const {
  for (const auto& [device, waiter] : waiters_) std::ranges::for_each(waiter.operands, visit);
  for (const auto& [route, queue] : messages_) std::ranges::for_each(queue, visit);
}

}  // namespace hlo::eval
