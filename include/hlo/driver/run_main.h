// hlo-run as a function.
#pragma once

#include <span>
#include <string_view>

#include "hlo/eval/platform.h"
#include "hlo/proto/proto.h"

namespace llvm {
class raw_ostream;  // NOLINT(readability-identifier-naming)
}

namespace hlo {

struct NamedPlatform {
  std::string_view name;
  Platform run;
  // For --kernel-report, if the platform has kernels that it can measure.
  absl::Status (*report_kernels)(Module& module, bool as_json, llvm::raw_ostream& out) = nullptr;
};

// The first platform is the default. `read_proto` is as for ReadModule. Returns the exit status.
int HloRunMain(int argc, char** argv, std::span<const NamedPlatform> platforms,
               decltype(&ReadProto) read_proto = nullptr);

}  // namespace hlo
