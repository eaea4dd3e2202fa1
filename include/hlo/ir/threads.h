// The names of execution threads. The main thread is stored as the empty name.
#pragma once

#include <string_view>

#include "hlo/support/interned.h"

namespace hlo {

inline constexpr std::string_view kMainThread = "main";

inline Symbol ThreadNamed(std::string_view name) {
  return name == kMainThread ? Symbol() : Symbol(name);
}

inline std::string_view NameOfThread(Symbol thread) {
  return thread.empty() ? kMainThread : thread.view();
}

}  // namespace hlo
