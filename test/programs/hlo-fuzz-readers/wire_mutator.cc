#include "test/programs/hlo-fuzz-readers/wire_mutator.h"

#include <cstdint>

#include "lib/proto/wire.h"

namespace hlo::fuzz {
namespace {

int64_t ChooseInteger(Random& random) {
  if (random.Percent(70)) return random.Below(random.OneOf({4, 40}));
  return random.OneOf<int64_t>({-1, 64, INT32_MAX, INT32_MIN, 1LL << 32, INT64_MAX, INT64_MIN});
}

std::string MutateField(const proto::WireField& field, Random& random) {
  std::string out;
  if (random.Percent(85) && field.type == proto::WireType::kBytes) {
    proto::PutBytes(out, field.number, MutateMessage(field.bytes, random));
  } else if (random.Percent(60) && field.type == proto::WireType::kVarint) {
    proto::PutInteger(out, field.number, ChooseInteger(random));
  } else if (random.Percent(30)) {
    out.append(field.whole).append(field.whole);
  } else if (random.Percent(50)) {
    out = field.whole;
    proto::PutInteger(out, static_cast<int>(random.Between(1, random.OneOf({16, 100}))),
                      ChooseInteger(random));
  }
  return out;
}

}  // namespace

std::string MutateMessage(std::string_view message, Random& random) {
  // Choosing a byte, not a field, makes each part as likely as it is large.
  const size_t place = random.Below(std::ssize(message) + 1);
  std::string out;
  const bool is_message = proto::ForEachWireField(message, [&](const proto::WireField& field) {
    const size_t start = field.whole.data() - message.data();
    const bool is_chosen = place >= start && place < start + field.whole.size();
    out += is_chosen ? MutateField(field, random) : std::string(field.whole);
  });
  if (is_message && !message.empty()) return out;

  // A string, or packed integers.
  std::string integer;
  if (random.Percent(80)) proto::PutVarint(integer, ChooseInteger(random));
  return std::string(message).replace(place, random.Percent(70) ? 1 : 0, integer);
}

}  // namespace hlo::fuzz
