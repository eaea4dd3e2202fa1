// Flags that limit steps or memory.
#pragma once

#include <cmath>
#include <cstdint>

#include "llvm/Support/CommandLine.h"

namespace hlo {

// "none", or a positive number, which may have an exponent or end in K, M, G or T for a power of
// 1024.
class LimitParser : public llvm::cl::parser<double> {
 public:
  using parser::parser;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): LLVM calls it by name.
  bool parse(llvm::cl::Option& option, llvm::StringRef /*name*/, llvm::StringRef text,
             double& limit) {
    limit = INFINITY;
    if (text == "none") return false;
    const size_t power = llvm::StringRef("KMGT").find(text.take_back().upper()) + 1;
    if (text.empty() || text.drop_back(power > 0 ? 1 : 0).getAsDouble(limit) || !(limit > 0)) {
      return option.error("'" + text + "' is not a limit such as 1000, 1e10, 16G or none");
    }
    limit = std::ldexp(limit, 10 * power);
    return false;
  }
};

using LimitFlag = llvm::cl::opt<double, false, LimitParser>;

inline int64_t ToLimit(double limit) {
  return limit < 0x1p63 ? static_cast<int64_t>(limit) : INT64_MAX;
}

}  // namespace hlo
