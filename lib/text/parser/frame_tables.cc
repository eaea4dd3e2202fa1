#include "lib/text/parser/frame_tables.h"

#include <array>
#include <bit>

namespace hlo::text {
namespace {

// Calls read_row() after the number of each row, which is ignored.
void ParseTable(Scanner& in, std::string_view heading, auto read_row) {
  if (!in.TakeWord(heading)) in.FailExpecting(Format("the table '{}'", heading));
  in.set_context("the table", heading);
  while (in.AtInteger()) {
    in.Integer();
    read_row();
  }
}

// {a=1 b=2}, with all of the keys in any order.
template <size_t N>
std::array<int32_t, N> ParseRow(Scanner& in, const std::array<std::string_view, N>& keys) {
  std::array<int32_t, N> values{};
  const Location location = in.Here();
  uint32_t seen = 0;
  in.Expect('{');
  for (size_t expected = 0; !in.Take('}') && !in.failed(); ++expected) {
    size_t index = expected;
    if (expected >= N || !in.TakeKey(keys[expected])) {
      index = std::ranges::find(keys, in.PeekWord()) - keys.begin();
      if (index == N) return in.FailExpecting(Format("one of {}", Join(keys))), values;
      in.TakeKey(keys[index]);
    }
    values[index] = in.IntegerIn(INT32_MIN, INT32_MAX, keys[index]);
    seen |= 1U << index;
    in.Take(',');
  }
  if (std::popcount(seen) != N)
    in.Fail(location, "this row lacks '{}'", keys[std::countr_one(seen)]);
  return values;
}

}  // namespace

FrameTable ParseFrameTables(Scanner& in) {
  FrameTable table;
  if (in.PeekWord() != "FileNames") return table;
  ParseTable(in, "FileNames", [&] { table.file_names.emplace_back(in.String()); });
  ParseTable(in, "FunctionNames", [&] { table.function_names.emplace_back(in.String()); });
  ParseTable(in, "FileLocations", [&] {
    table.file_locations.push_back(std::bit_cast<FrameTable::FileLocation>(ParseRow<6>(
        in, {"file_name_id", "function_name_id", "line", "end_line", "column", "end_column"})));
  });
  ParseTable(in, "StackFrames", [&] {
    const auto [location, parent] = ParseRow<2>(in, {"file_location_id", "parent_frame_id"});
    // The parent is written as its id plus one.
    table.frames.emplace_back(location, std::max(parent, 1) - 1);
  });
  in.set_context({}, {});
  return table;
}

}  // namespace hlo::text
