#include "lib/view/labels.h"

#include <algorithm>

#include "hlo/support/format.h"
#include "hlo/text/printer.h"
#include "llvm/Support/JSON.h"

namespace hlo::view {

std::string ValidUtf8(std::string_view text) {
  return llvm::json::isUTF8(text) ? std::string(text) : llvm::json::fixUTF8(text);
}

std::string Shorten(std::string_view text, size_t limit) {
  if (text.size() <= limit) return ValidUtf8(text);
  while (limit > 0 && (text[limit] & 0xC0) == 0x80) --limit;  // Not within a character.
  return ValidUtf8(text.substr(0, limit)) + "...";
}

std::string OneLine(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return text;
}

std::string SourceLineOf(const FrameTable& table, const FrameTable::Frame& frame) {
  const FrameTable::FileLocation& place = table.file_locations[frame.file_location_id - 1];
  return Format("{}:{}", ValidUtf8(table.file_names[place.file_name_id - 1]), place.line);
}

const std::string& SourceLines::Of(const Instruction& instruction) {
  const Metadata metadata = instruction.metadata();
  const uint32_t frame = metadata.stack_frame_id();
  std::string_view rest = frame == 0 ? metadata.text() : "";
  if (const std::string_view name = frame == 0 ? metadata.escaped_op_name() : ""; !name.empty()) {
    rest.remove_prefix(std::min<size_t>(name.end() - rest.begin() + 2, rest.size()));
  }
  const auto [entry, is_new] = lines_.try_emplace(std::pair(frame, rest));
  std::string& line = entry->second;
  if (!is_new) return line;
  if (frame != 0) {
    const FrameTable& table = instruction.module().frames();
    line = SourceLineOf(table, table.frames[frame - 1]);
  } else if (const MetadataFields fields = metadata.Decode(); !fields.source_file.empty()) {
    line = Format("{}:{}", ValidUtf8(fields.source_file), fields.source_line);
  }
  return line;
}

std::string Headline(const Instruction& instruction) {
  const auto with = [&](const auto& detail) {
    return Format("{} {}", instruction.opcode(), detail);
  };
  if (instruction.Is(Opcode::kParameter)) return with(instruction.parameter_number());
  if (instruction.Is(Opcode::kGetTupleElement)) return with(instruction.tuple_index());
  if (instruction.Is(Opcode::kConstant) && instruction.shape().is_scalar()) {
    return with(PrintLiteral(instruction.literal()));
  }
  if (instruction.Is(Opcode::kCustomCall)) {
    return with(Shorten(instruction.attrs<CustomCallAttrs>().target.view(), 60));
  }
  return std::string(ToString(instruction.opcode()));
}

}  // namespace hlo::view
