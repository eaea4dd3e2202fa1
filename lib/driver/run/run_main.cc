#include "hlo/driver/run_main.h"

#include <algorithm>
#include <ranges>

#include "hlo/driver/progress_line.h"
#include "hlo/driver/protos.h"
#include "hlo/ir/verifier.h"
#include "hlo/support/output.h"
#include "hlo/text/split_input.h"
#include "lib/driver/run/arguments.h"
#include "lib/driver/run/flags.h"
#include "lib/driver/run/results.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo {
namespace {

constexpr std::string_view kProgram = "hlo-run";

std::string DescribeSteps(int64_t steps, int64_t max_steps) {
  const std::string done = Format("{} million steps", steps / 1'000'000);
  return max_steps < INT64_MAX ? Format("{} of at most {}", done, max_steps / 1'000'000) : done;
}

absl::StatusOr<NamedPlatform> ChoosePlatform(const run::Flags& flags,
                                             std::span<const NamedPlatform> platforms) {
  const std::string_view name = flags.platform;
  const auto found = std::ranges::find_if(platforms, [&](const NamedPlatform& platform) {
    return name.empty() ? !flags.kernel_report || platform.report_kernels : platform.name == name;
  });
  if (flags.kernel_report && (found == platforms.end() ? name.empty() : !found->report_kernels)) {
    return Error("--kernel-report needs --platform=gpu-sim");
  }
  if (found != platforms.end()) return *found;
  const auto names = std::views::transform(platforms, &NamedPlatform::name);
  return Error("unknown platform '{}'; the platforms are {}", name, Join(names));
}

absl::StatusOr<std::vector<Outcome>> Execute(Module& module, Platform platform,
                                             const run::Flags& flags) {
  HLO_ASSIGN_OR_RETURN(const auto arguments, run::MakeArguments(module, flags));
  // A directory that cannot be made should not cost a long run.
  if (!flags.output_dir.empty()) HLO_RETURN_IF_ERROR(CreateDirectory(flags.output_dir));
  EvalOptions options = flags.options;
  ProgressLine line("running");
  if (line.is_enabled()) {
    options.progress = [&](int64_t steps) {
      line.Set(DescribeSteps(steps, options.limits.max_steps));
    };
  }
  auto outcomes = platform(module, arguments, options);
  if (!IsLimitError(outcomes.status())) return outcomes;
  return Error(outcomes.status()).Note({}, "--max-steps and --max-memory raise the limits");
}

absl::Status RunModule(const absl::StatusOr<std::unique_ptr<Module>>& read,
                       const NamedPlatform& platform, const run::Flags& flags,
                       llvm::raw_ostream& out) {
  HLO_RETURN_IF_ERROR(read.status());
  Module* module = read->get();
  // The shapes of collectives are verified for the devices that will run them.
  if (flags.options.replicas > 0) module->header().replica_count = flags.options.replicas;
  HLO_RETURN_IF_ERROR(Verify(*module));
  if (flags.kernel_report) {
    return platform.report_kernels(*module, flags.kernel_report == "json", out);
  }
  HLO_ASSIGN_OR_RETURN(const std::vector<Outcome> outcomes, Execute(*module, platform.run, flags));
  run::PrintOutcomes(outcomes, flags.output_dir.empty() && flags.expected.empty(), out);
  if (!flags.output_dir.empty()) HLO_RETURN_IF_ERROR(run::WriteResults(outcomes, flags.output_dir));
  return flags.expected.empty() ? absl::OkStatus() : run::CheckResults(outcomes, flags);
}

// Returns whether every module ran. Errors in a module have been reported.
absl::StatusOr<bool> RunFile(const run::Flags& flags, std::span<const NamedPlatform> platforms,
                             decltype(&ReadProto) read_proto) {
  HLO_ASSIGN_OR_RETURN(const NamedPlatform platform, ChoosePlatform(flags, platforms));
  if (flags.split_input_file && !flags.output_dir.empty()) {
    return Error(
        "--output-dir holds the result of one module, so it cannot be combined with "
        "--split-input-file");
  }
  HLO_ASSIGN_OR_RETURN(const std::shared_ptr<const Source> source, Source::Read(flags.file));
  const std::vector<std::string_view> parts =
      flags.split_input_file ? SplitInput(source->text()) : std::vector{source->text()};
  bool succeeded = true;
  HLO_RETURN_IF_ERROR(WriteOutput("-", [&](llvm::raw_ostream& out) {
    for (const std::string_view& part : parts) {
      if (&part != parts.data()) out << kSplitMarker << '\n';
      std::shared_ptr<const Source> shown = source;
      const absl::Status status =
          RunModule(ReadModule(shown, part, read_proto), platform, flags, out);
      out.flush();
      if (!status.ok()) ReportError(status, shown.get(), kProgram);
      succeeded &= status.ok();
    }
    return absl::OkStatus();
  }));
  return succeeded;
}

}  // namespace

int HloRunMain(int argc, char** argv, std::span<const NamedPlatform> platforms,
               decltype(&ReadProto) read_proto) {
  const std::optional<run::Flags> flags = run::ParseFlags(argc, argv);
  if (!flags) return 1;
  const absl::StatusOr<bool> succeeded = RunFile(*flags, platforms, read_proto);
  if (!succeeded.ok()) ReportError(succeeded.status(), nullptr, kProgram);
  return succeeded.value_or(false) ? 0 : 1;
}

}  // namespace hlo
