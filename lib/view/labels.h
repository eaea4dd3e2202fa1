// The words that views put on instructions. All are valid UTF-8, whatever the module holds.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/node_hash_map.h"
#include "hlo/ir/module.h"

namespace hlo::view {

// With U+FFFD in place of each faulty sequence.
std::string ValidUtf8(std::string_view text);
// Cut after `limit` bytes, which "..." then follows.
std::string Shorten(std::string_view text, size_t limit);
// With a space in place of each control character.
std::string OneLine(std::string text);

// "FILE:LINE" of a row of the frame table.
std::string SourceLineOf(const FrameTable& table, const FrameTable::Frame& frame);

// Many instructions share a line, so each is spelled once.
class SourceLines {
 public:
  // "FILE:LINE" in the user's program, or empty if the module does not say.
  const std::string& Of(const Instruction& instruction);

 private:
  // By frame, or else by the metadata that follows op_name.
  absl::node_hash_map<std::pair<uint32_t, std::string_view>, std::string> lines_;
};

// The opcode, and what tells most about the op: "parameter 0", "constant 1.5", "custom-call foo".
std::string Headline(const Instruction& instruction);

}  // namespace hlo::view
