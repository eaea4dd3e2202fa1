// hlo-diff A B: shows what changed between two modules, and exits with 1 if anything did.
#include "hlo/analysis/diff.h"
#include "hlo/driver/command_line.h"
#include "hlo/driver/protos.h"
#include "hlo/support/output.h"
#include "llvm/Support/CommandLine.h"

namespace {

namespace cl = llvm::cl;

constexpr std::string_view kProgram = "hlo-diff";
constexpr std::string_view kExamples = R"(
Instructions are matched by structure, so names and order do not count as changes.

Examples:
  hlo-diff before.hlo after.hlo
  hlo-opt dump.hlo -O | hlo-diff dump.hlo -
)";

// Null after an error, which has been reported.
std::unique_ptr<hlo::Module> Read(const std::string& path) {
  auto source = hlo::Source::Read(path);
  auto module =
      source.ok() ? hlo::ReadModule(*source, (*source)->text(), hlo::ReadProto) : source.status();
  if (module.ok()) return *std::move(module);
  hlo::ReportError(module.status(), source.ok() ? source->get() : nullptr, kProgram);
  return nullptr;
}

}  // namespace

int main(int argc, char** argv) {
  const cl::cat category(hlo::FlagCategory());
  cl::opt<std::string> before_path(cl::Positional, cl::Required, cl::desc("BEFORE"), category);
  cl::opt<std::string> after_path(cl::Positional, cl::Required, cl::desc("AFTER"), category);
  cl::opt<bool> metadata("metadata", cl::desc("Count changes of metadata too"), category);
  if (!hlo::ParseCommandLine(argc, argv, kProgram, "compares two HLO modules", kExamples)) return 1;
  if (before_path == "-" && after_path == "-") {
    hlo::ReportError(hlo::Error("only one of the modules can come from standard input"), nullptr,
                     kProgram);
    return 1;
  }

  const std::unique_ptr<hlo::Module> before = Read(before_path);
  const std::unique_ptr<hlo::Module> after = before ? Read(after_path) : nullptr;
  if (!after) return 1;
  const std::string changes = hlo::Diff(*before, *after, {.compare_metadata = metadata});
  if (changes.empty()) return 0;
  const absl::Status status = hlo::WriteText(
      "-",
      hlo::Format("--- {}\n+++ {}\n{}", before_path.getValue(), after_path.getValue(), changes));
  if (!status.ok()) hlo::ReportError(status, nullptr, kProgram);
  return 1;
}
