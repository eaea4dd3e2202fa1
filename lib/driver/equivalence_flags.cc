// --check-equivalence.
#include <algorithm>
#include <array>

#include "hlo/driver/command_line.h"
#include "hlo/transforms/equivalence.h"
#include "lib/driver/features.h"
#include "lib/driver/limit_flag.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo {
namespace {

namespace cl = llvm::cl;

const EquivalenceOptions kDefaults;

cl::opt<bool> check("check-equivalence", cl::cat(FlagCategory()),
                    cl::desc("Run the module before and after each pass, and compare"));
cl::opt<uint64_t> seed("check-seed", cl::cat(FlagCategory()), cl::value_desc("n"),
                       cl::desc("Seed of the check's inputs (default: 0)"));
cl::opt<unsigned> trials("check-trials", cl::cat(FlagCategory()), cl::value_desc("n"),
                         cl::init(kDefaults.trials),
                         cl::desc("Sets of inputs that the check tries (default: 32)"));
LimitFlag max_steps("check-max-steps", cl::cat(FlagCategory()), cl::value_desc("n|none"),
                    cl::init(kDefaults.limits.max_steps),
                    cl::desc("Steps of about 1 ns for one run of the check (default: 1e10)"));
LimitFlag max_bytes("check-max-bytes", cl::cat(FlagCategory()), cl::value_desc("n|none"),
                    cl::init(kDefaults.limits.max_bytes),
                    cl::desc("Memory for one run of the check (default: 4G)"));
cl::opt<std::string> reproducer(
    "check-reproducer", cl::cat(FlagCategory()), cl::value_desc("dir"),
    cl::desc("Where the check saves a difference (default: a new directory)"));

// Says so if a verdict is weaker than the user would assume.
class CandidChecker : public EquivalenceChecker {
 public:
  using EquivalenceChecker::EquivalenceChecker;

  absl::Status Finish() override {
    const int64_t rounded = tally().within_rounding - std::exchange(told_, tally().within_rounding);
    if (rounded > 0) {
      llvm::errs() << Format("note: after {}, results agree within rounding but not exactly\n",
                             Count(rounded, "pass run"));
    }
    return EquivalenceChecker::Finish();
  }

 private:
  int64_t told_ = 0;
};

int64_t Limit(double flag) { return std::clamp<int64_t>(ToLimit(flag), 1, INT64_MAX / 4); }

// A run that passes with one of these would seem to have been checked.
absl::Status RejectSettings() {
  for (const cl::Option* setting :
       std::array<const cl::Option*, 5>{&seed, &trials, &max_steps, &max_bytes, &reproducer}) {
    if (setting->getNumOccurrences() == 0) continue;
    return Error("--{} needs --check-equivalence", std::string_view(setting->ArgStr));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<PassObserver>> EquivalenceCheckerFromFlags(
    const PassOptions& options) {
  if (!check) {
    HLO_RETURN_IF_ERROR(RejectSettings());
    return nullptr;
  }
  EquivalenceOptions settings = {
      .seed = seed,
      .trials = static_cast<int>(std::clamp<unsigned>(trials, 1, INT32_MAX)),
      .limits = {.max_steps = Limit(max_steps), .max_bytes = Limit(max_bytes)},
      .fast_math = options.fast_math,
      .reproducer_directory = reproducer};
  if (options.fast_math) return std::make_unique<EquivalenceChecker>(std::move(settings));
  return std::make_unique<CandidChecker>(std::move(settings));
}

}  // namespace hlo
