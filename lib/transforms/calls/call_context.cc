#include "lib/transforms/calls/call_context.h"

#include <ranges>

#include "hlo/support/format.h"

namespace hlo {
namespace {

// As in XLA. It also keeps the paths of a deep chain of calls from growing quadratically.
constexpr size_t kLongestPath = 1024;
// Few enough to stay in the cache.
constexpr size_t kMaxRememberedPaths = 7000;

const Origin* Prefixed(const Origin* origin, std::string_view call) {
  Origin prefixed = *origin;
  const size_t size = call.size() + origin->instruction.view().size();
  if (!origin->instruction.empty()) {
    prefixed.instruction =
        size < kLongestPath ? Symbol(Format("{}/{}", call, origin->instruction)) : Symbol();
  }
  std::vector<const Origin*> elements;
  for (const Origin* element : origin->elements) elements.push_back(Prefixed(element, call));
  prefixed.elements = elements;
  return Intern(prefixed);
}

void ExtendOrigin(const Origin* outer, Instruction& instruction) {
  Annotations annotations = instruction.annotations();
  if (!annotations.origin || !outer || outer->kind == Origin::Kind::kSyntheticCall) return;
  while (!outer->elements.empty()) outer = outer->elements[0];
  if (outer->instruction.empty()) return;
  annotations.origin = Prefixed(annotations.origin, outer->instruction.view());
  instruction.set_annotations(annotations);
}

}  // namespace

void CallContext::Extend(const Instruction& call, Instruction& instruction) {
  if (std::exchange(call_, &call) != &call) path_ = call.metadata().escaped_op_name();
  ExtendOrigin(call.annotations().origin, instruction);
  if (!call.metadata().empty()) ExtendMetadata(call.metadata(), instruction);
}

void CallContext::ExtendBelow(const Instruction& call, const Instruction& caller) {
  if (call.metadata().empty()) return;
  for (pending_.assign(1, &caller); !pending_.empty();) {
    const Instruction* next = pending_.back();
    pending_.pop_back();
    if (!next->Is(Opcode::kWhile, Opcode::kConditional)) continue;
    for (const Computation* callee : next->callees()) {
      if (callee->caller_count() > 1) continue;
      for (Instruction* inner : callee->instructions()) {
        Extend(call, *inner);
        if (!inner->callees().empty()) pending_.push_back(inner);
      }
    }
  }
}

void CallContext::ExtendMetadata(Metadata outer, Instruction& instruction) {
  const Metadata inner = instruction.metadata();
  if (inner.empty()) return instruction.set_metadata(outer);
  instruction.set_metadata(
      {JoinPaths(inner), JoinFrames(outer.stack_frame_id(), inner.stack_frame_id())});
}

// Joined paths can outweigh the whole input, but most are repeats, which share their text.
std::string_view CallContext::JoinPaths(Metadata inner) {
  const std::string_view path = path_.view();
  const std::string_view name = inner.escaped_op_name();
  if (name.starts_with(path) || path.size() + name.size() >= kLongestPath) return inner.text();
  if (joined_paths_.size() == kMaxRememberedPaths) joined_paths_.clear();
  std::string_view& joined = joined_paths_[{path_, inner.text()}];
  if (joined.empty()) {
    joined = inner.WithOpName({path, name.empty() ? "" : "/", name}, module_.arena()).text();
  }
  return joined;
}

// The frames of `inner` on top of those of `outer`, unless `outer` is among them already.
uint32_t CallContext::JoinFrames(uint32_t outer, uint32_t inner) {
  if (outer == 0 || inner == 0) return outer + inner;
  std::vector<FrameTable::Frame>& frames = module_.frames().frames;
  uint32_t joined = outer;
  chain_.clear();
  for (uint32_t id = inner; id != 0; id = frames[id - 1].parent_id) {
    if (id == outer) return inner;
    if (const auto known = joined_frames_.find({outer, id}); known != joined_frames_.end()) {
      joined = known->second;
      break;
    }
    chain_.push_back(id);
  }
  for (const uint32_t id : std::views::reverse(chain_)) {
    frames.push_back({frames[id - 1].file_location_id, joined});
    joined = joined_frames_[{outer, id}] = frames.size();
  }
  return joined;
}

}  // namespace hlo
