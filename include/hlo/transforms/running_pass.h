// What the pass manager is doing, for the report of a crash.
#pragma once

#include <string_view>

namespace hlo {

// The name of the pass that this thread is in, or empty. A signal handler may call it.
std::string_view RunningPass();

}  // namespace hlo
