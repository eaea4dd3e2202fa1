// Keeps track of where inlined instructions came from.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "hlo/ir/clone.h"
#include "hlo/support/string_map.h"

namespace hlo {

// A callee's op_name paths, stack frames and origins are relative to its call. Once the call is
// gone, each instruction has to carry the whole of them.
class CallContext {
 public:
  explicit CallContext(Module& module) : module_(module) {}

  // Extends what `instruction` says by what `call` says.
  void Extend(const Instruction& call, Instruction& instruction);
  // Likewise for the loop bodies and branches below `caller`, but for those that others call too.
  void ExtendBelow(const Instruction& call, const Instruction& caller);

 private:
  struct PairHash {
    size_t operator()(const std::pair<HashedString, HashedString>& pair) const {
      return absl::HashOf(pair.first.hash(), pair.second.hash());
    }
  };

  void ExtendMetadata(Metadata outer, Instruction& instruction);
  std::string_view JoinPaths(Metadata inner);
  uint32_t JoinFrames(uint32_t outer, uint32_t inner);

  Module& module_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> joined_frames_;
  std::vector<uint32_t> chain_;
  std::vector<const Instruction*> pending_;
  const Instruction* call_ = nullptr;
  HashedString path_{std::string_view()};  // The op_name of call_.
  // The text of metadata, by the path that was put before it and the old text.
  absl::flat_hash_map<std::pair<HashedString, HashedString>, std::string_view, PairHash>
      joined_paths_;
};

// InlineCall, for a pass that inlines many.
CloneMap InlineCall(Instruction* call, CallContext& context);
// Likewise for the only call of a callee, whose instructions move and keep their names. Erases it.
void InlineOnlyCall(Instruction* call, CallContext& context);

}  // namespace hlo
