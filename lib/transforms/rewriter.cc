#include "hlo/transforms/rewriter.h"

#include <algorithm>
#include <charconv>

#include "hlo/ir/clone.h"
#include "hlo/ir/verifier.h"
#include "hlo/transforms/pass_manager.h"

namespace hlo {
namespace {

bool HasBitcast(const Module& module) {
  for (const Computation* computation : module.Computations()) {
    if (!computation->MayHave(Opcode::kBitcast)) continue;
    for (const Instruction* instruction : computation->instructions()) {
      if (instruction->Is(Opcode::kBitcast)) return true;
    }
  }
  return false;
}

// Whether a user relies on the layout of `value`, even before layouts are assigned.
bool HasLayoutReader(const Instruction& value) {
  return std::ranges::any_of(value.uses(), [](const Use* use) {
    const Instruction& user = *use->user();
    return user.HasTrait(kCollective) && HasAttrs<CollectiveAttrs>(user.opcode()) &&
           user.attrs<CollectiveAttrs>().constrain_layout;
  });
}

// An async start that control edges keep needs its done.
bool EndsOrderedChain(const Instruction& instruction) {
  const Instruction* link = &instruction;
  while (link->HasTrait(kAsyncDone) || link->Is(Opcode::kAsyncUpdate)) {
    link = link->operand(0);
    if (link->has_control_edges()) return true;
  }
  return false;
}

// A transfer that is passed on to be finished elsewhere needs some user.
bool HoldsTransfer(const Instruction& instruction) {
  return std::ranges::any_of(instruction.operands(), [&](const Instruction* operand) {
    return operand->Is(Opcode::kSend, Opcode::kRecv) && operand->SoleUser() == &instruction;
  });
}

void TakeOver(Instruction& old, Instruction& replacement) {
  if (replacement.metadata().empty()) replacement.set_metadata(old.metadata());
  if (!replacement.location().known()) replacement.set_location(old.location());
  if (old.has_annotations()) {
    Annotations merged = replacement.annotations();
    const Annotations& from = old.annotations();
    if (from.sharding) merged.sharding = from.sharding;
    if (from.origin) merged.origin = from.origin;
    if (merged.frontend_attributes.empty()) merged.frontend_attributes = from.frontend_attributes;
    replacement.set_annotations(merged);
  }
  CopyControlEdges(old, replacement);
  old.DropControlEdges();
}

}  // namespace

Rewriter::Rewriter(Module& module, PassManager& manager, const PassInvocation& invocation)
    : module_(module),
      manager_(manager),
      invocation_(invocation),
      first_new_id_(module),
      wants_remarks_(manager.options().on_remark != nullptr) {
  for (const Computation* computation : module.Computations()) {
    first_new_id_[computation] = computation->id_limit();
  }
}

const PassOptions& Rewriter::options() const { return manager_.options().passes; }

std::string_view Rewriter::TextOption(std::string_view name) const {
  const std::vector<PassOption>& known = invocation_.pass->options;
  return invocation_.option_values.at(std::ranges::find(known, name, &PassOption::name) -
                                      known.begin());
}

int64_t Rewriter::IntOption(std::string_view name) const {
  const std::string_view text = TextOption(name);
  int64_t value = 0;
  std::from_chars(text.begin(), text.end(), value);
  return value;
}

bool Rewriter::layouts_matter() const {
  if (!layouts_matter_) layouts_matter_ = module_.is_scheduled() || HasBitcast(module_);
  return *layouts_matter_;
}

bool Rewriter::IsNew(const Instruction& instruction) const {
  return instruction.id() >= first_new_id_[instruction.parent()] && !instruction.has_uses() &&
         !instruction.is_root();
}

std::string_view Rewriter::ObstacleToReplacing(const Instruction& old,
                                               const Instruction& replacement, bool is_new) {
  if (old.shape() != replacement.shape()) {
    if (!EqualIgnoringLayout(old.shape(), replacement.shape())) return "its shape differs";
    if (layouts_matter() || HasLayoutReader(old)) return "its layout differs";
  }
  if (is_new) return {};
  if (replacement.Is(Opcode::kSend, Opcode::kRecv) && !MayHaveUsersOf(replacement, old)) {
    return "a transfer cannot have its users";
  }
  if (old.has_control_edges()) return "control edges would be lost";
  if (old.sharding() && old.sharding() != replacement.sharding()) return "its sharding differs";
  return {};
}

bool Rewriter::TryReplace(Instruction* old, Instruction* replacement) {
  if (old == replacement) return false;
  const bool is_new = IsNew(*replacement);
  if (is_new && old->shape() != replacement->shape() && !layouts_matter() &&
      EqualIgnoringLayout(old->shape(), replacement->shape()) &&
      !replacement->Is(Opcode::kConstant)) {
    replacement->set_shape(old->shape());
  }
  if (const std::string_view obstacle = ObstacleToReplacing(*old, *replacement, is_new);
      !obstacle.empty()) {
    Remark(*old, "'{}' is not replaced by '{}': {}", old->name(), replacement->name(), obstacle);
    if (is_new) EraseIfDead(replacement);
    return false;
  }
  // A replacement that reads `old` leaves it in place, along with its control edges.
  if (is_new && !std::ranges::contains(replacement->operands(), old)) TakeOver(*old, *replacement);
  old->ReplaceUsesWith(replacement);
  EraseIfDead(old);
  return true;
}

bool Rewriter::IsDead(const Instruction& instruction) {
  return !instruction.has_uses() && !instruction.is_erased() && !instruction.is_root() &&
         !instruction.Is(Opcode::kParameter) && !instruction.has_control_edges() &&
         !HasSideEffect(instruction) && !EndsOrderedChain(instruction) &&
         !HoldsTransfer(instruction);
}

bool Rewriter::EraseIfDead(Instruction* instruction) {
  if (!IsDead(*instruction)) return false;
  for (pending_.assign(1, instruction); !pending_.empty();) {
    Instruction* next = pending_.back();
    pending_.pop_back();
    if (!IsDead(*next)) continue;
    next->parent()->Erase(next);
    pending_.append_range(next->operands());
    for (Computation* callee : next->callees()) module_.EraseIfUnused(callee);
  }
  return true;
}

absl::Status Rewriter::CheckSize(int64_t instruction_count, Location location,
                                 std::string_view what) const {
  if (instruction_count <= options().max_instructions) return absl::OkStatus();
  return Error(location,
               "{} would give more than {} instructions; --max-instructions raises the limit", what,
               options().max_instructions);
}

void Rewriter::Count(std::string_view counter, int64_t amount) {
  auto& counters = manager_.RecordOf(*invocation_.pass).counters;
  auto found = counters.find(counter);
  if (found == counters.end()) found = counters.emplace(counter, 0).first;
  found->second += amount;
}

void Rewriter::EmitRemark(Location location, std::string message) {
  message += Format(" [{}]", invocation_.pass->name);
  manager_.options().on_remark({Severity::kRemark, location, std::move(message)});
}

}  // namespace hlo
