// NumPy's file format for one array.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "hlo/ir/literal.h"
#include "hlo/support/error.h"

namespace hlo {

// Reads any version, order and endianness. Types that NumPy lacks travel as raw items, which are
// taken for `raw_type` if they have its size, and are an error otherwise.
absl::StatusOr<Literal> ReadNpy(const std::string& path,
                                std::optional<ElementType> raw_type = std::nullopt);

// Likewise from the bytes of a file. `path` is for messages.
absl::StatusOr<Literal> ParseNpy(std::string_view file, const std::string& path,
                                 std::optional<ElementType> raw_type = std::nullopt);

// Writes an array as numpy.save would.
absl::Status WriteNpy(const std::string& path, const Literal& array);

}  // namespace hlo
