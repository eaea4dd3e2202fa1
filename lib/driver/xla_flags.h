// The --xla_... flags of XLA's hlo-opt that have a meaning here.
#pragma once

#include <memory>

#include "hlo/text/printer.h"
#include "hlo/transforms/pass_manager.h"

namespace hlo {

// Makes them known to the command line.
void RegisterXlaFlags();

// The error for any other --xla_... flag.
absl::Status NoSuchXlaFlag(std::string_view name);

// The passes that --xla_disable_hlo_passes names.
absl::StatusOr<std::vector<const PassInfo*>> DisabledPasses(std::span<const PassInfo> passes);

// Writes the files of --xla_dump_to.
class ModuleDumper : public PassObserver {
 public:
  // Null without the flag.
  static absl::StatusOr<std::unique_ptr<ModuleDumper>> FromFlags(const PrintOptions& options);

  // Before and after all that is done to one module.
  virtual absl::Status DumpInput(const Module& module) = 0;
  virtual absl::Status DumpResult(const Module& module) = 0;
};

}  // namespace hlo
