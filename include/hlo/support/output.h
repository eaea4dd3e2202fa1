// Writing results, without ever leaving a file half written.
#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "hlo/support/error.h"

namespace llvm {
class raw_ostream;
}

namespace hlo {

using Writer = absl::FunctionRef<absl::Status(llvm::raw_ostream&)>;

// Gives `write` a stream to `path`, or to standard output for "-". A regular file is replaced only
// once all of it is written, and keeps its permissions; a device or a pipe is written to.
absl::Status WriteOutput(const std::string& path, Writer write);
absl::Status WriteText(const std::string& path, std::string_view text);

// With its parents. It may be there already.
absl::Status CreateDirectory(const std::string& path);

}  // namespace hlo
