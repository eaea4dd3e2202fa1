// Writes shardings and replica groups.
#pragma once

#include <string_view>

#include "hlo/ir/sharding.h"
#include "lib/text/printer/text_buffer.h"

namespace hlo::text {

std::string_view SpellingOf(Sharding::Kind kind);
void WriteSharding(TextBuffer& out, const Sharding& sharding, bool with_metadata = true);
void WriteReplicaGroups(TextBuffer& out, const ReplicaGroups& groups);

}  // namespace hlo::text
