// Writes the attributes that any instruction may have, but for shardings.
#pragma once

#include <string>
#include <string_view>

#include "hlo/ir/annotations.h"
#include "hlo/ir/metadata.h"
#include "lib/text/printer/text_buffer.h"

namespace hlo::text {

void WriteString(TextBuffer& out, std::string_view text);
// Bare if it is a dictionary, and otherwise in quotes.
void WriteStringOrDictionary(TextBuffer& out, std::string_view text);
void WriteFrontendAttributes(TextBuffer& out, FrontendAttributes attributes);
std::string OriginText(const Origin& origin);

// XLA leaves out metadata that has only line numbers and the like.
bool IsWorthPrinting(Metadata metadata);
// Without the braces.
void WriteMetadata(TextBuffer& out, Metadata metadata);
std::string MetadataText(Metadata metadata);

}  // namespace hlo::text
