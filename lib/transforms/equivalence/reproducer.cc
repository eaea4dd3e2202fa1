#include "lib/transforms/equivalence/reproducer.h"

#include "hlo/eval/values.h"
#include "hlo/support/output.h"
#include "hlo/text/npy.h"
#include "hlo/text/printer.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"

namespace hlo::equivalence {
namespace {

absl::StatusOr<std::string> MakeDirectory(const std::string& wanted) {
  if (!wanted.empty()) {
    HLO_RETURN_IF_ERROR(CreateDirectory(wanted));
    return wanted;
  }
  llvm::SmallString<128> path;
  if (const std::error_code error = llvm::sys::fs::createUniqueDirectory("hlo-reproducer", path)) {
    return Error("cannot create '{}': {}", std::string(path), error.message());
  }
  return std::string(path);
}

// Returns the flags that pass them to hlo-run.
absl::StatusOr<std::string> SaveInputs(const std::string& directory,
                                       const std::vector<Literal>& arguments) {
  std::string flags;
  int64_t count = 0;
  for (const Literal& leaf : LeavesOf(Literal::Tuple(arguments))) {
    if (!leaf.shape().is_array()) continue;
    const std::string name = Format("input-{}.npy", count++);
    HLO_RETURN_IF_ERROR(WriteNpy(Format("{}/{}", directory, name), leaf));
    flags += Format(" --input={}", name);
  }
  return flags;
}

}  // namespace

absl::StatusOr<std::string> SaveReproducer(const PassInfo& pass, const Module& before,
                                           const Module& after, const Trial& trial,
                                           const EquivalenceOptions& options) {
  HLO_ASSIGN_OR_RETURN(std::string directory, MakeDirectory(options.reproducer_directory));
  HLO_ASSIGN_OR_RETURN(const std::string inputs,
                       SaveInputs(directory, trial.ArgumentsFor(*before.entry()).front()));
  const std::string check = Format(
      "// To see the difference again, with any options that the pass had:\n"
      "//   hlo-opt before.hlo --passes={}{} --check-equivalence --check-seed={}\n",
      pass.name, options.fast_math ? " --fast-math" : "", options.seed);
  for (const auto& [name, module] : {std::pair("before.hlo", &before), {"after.hlo", &after}}) {
    const std::string comment =
        Format("{}// To run this module on the inputs that showed it:\n//   hlo-run {}{}\n", check,
               name, inputs);
    HLO_RETURN_IF_ERROR(
        WriteText(Format("{}/{}", directory, name), comment + PrintModule(*module)));
  }
  return directory;
}

}  // namespace hlo::equivalence
