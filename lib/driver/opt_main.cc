#include "hlo/driver/opt_main.h"

#include <algorithm>
#include <chrono>
#include <ranges>

#include "hlo/ir/verifier.h"
#include "hlo/support/output.h"
#include "hlo/support/suggest.h"
#include "hlo/text/parser.h"
#include "hlo/text/split_input.h"
#include "hlo/transforms/extract.h"
#include "lib/driver/expected_diagnostics.h"
#include "lib/driver/features.h"
#include "lib/driver/formats.h"
#include "lib/driver/opt_flags.h"
#include "lib/driver/reports.h"
#include "lib/driver/signals.h"
#include "lib/driver/xla_flags.h"
#include "llvm/Support/BuryPointer.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo {
namespace {

constexpr std::string_view kProgram = "hlo-opt";

class PrintAfterEach : public PassObserver {
 public:
  explicit PrintAfterEach(const PrintOptions& options) : options_(options) {}

  absl::Status AfterPass(const PassInfo& pass, const Module& module, bool changed) override {
    llvm::errs() << "// After " << pass.name << (changed ? ":\n" : ": no change\n");
    if (changed) PrintModule(module, llvm::errs(), options_);
    return absl::OkStatus();
  }

 private:
  const PrintOptions& options_;
};

absl::StatusOr<Stage> ChooseStage(const OptFlags& flags, const OptConfig& config) {
  HLO_ASSIGN_OR_RETURN(const std::string name, StageNameFromFlags(flags.stage));
  if (std::optional<Stage> analysis = AnalysisStageFromFlags()) {
    if (!name.empty()) {
      return Error("--print-analysis and {} each say what to write; give one",
                   flags.stage.empty() ? "--summary" : "--stage");
    }
    return *std::move(analysis);
  }
  if (name.empty()) return config.stages.front();
  const auto found = std::ranges::find(config.stages, name, &Stage::name);
  if (found != config.stages.end()) return *found;
  const auto names =
      std::ranges::to<std::vector>(std::views::transform(config.stages, &Stage::name));
  return Error("unknown stage '{}'{}; the stages are {}", name, DidYouMean(name, names),
               Join(names));
}

// One run of the program on one input.
class Job {
 public:
  Job(const OptFlags& flags, const OptConfig& config)
      : flags_(flags), config_(config), print_options_{flags.elide_large_constants} {}

  // Returns whether it went well. Everything is reported by then.
  bool Run() {
    if (const absl::Status status = Prepare(); !status.ok()) {
      ReportError(status, nullptr, kProgram);
      return false;
    }
    if (flags_.verify_diagnostics) expected_.emplace(*source_);
    const absl::Status status =
        WriteOutput(flags_.output, [&](llvm::raw_ostream& out) { return ProcessAll(out); });
    if (!status.ok() && !absl::IsAborted(status)) ReportError(status, nullptr, kProgram);
    if (flags_.stats) llvm::errs() << StatsReport(manager_->records());
    if (flags_.time_passes) llvm::errs() << TimeReport(manager_->records(), phases_);
    return status.ok();
  }

 private:
  enum Phase : uint8_t { kParse, kVerify, kWrite };

  absl::Status MakePassManager() {
    PassManager::Options options{
        .passes = {.fast_math = flags_.fast_math, .max_instructions = flags_.max_instructions},
        .verify_each = flags_.verify_each};
    if (flags_.remarks) options.on_remark = [this](const Diagnostic& remark) { Report(remark); };
    if (flags_.print_after_all) options.observers.push_back(&print_after_each_);
    HLO_ASSIGN_OR_RETURN(checker_, EquivalenceCheckerFromFlags(options.passes));
    if (checker_) options.observers.push_back(checker_.get());
    HLO_ASSIGN_OR_RETURN(dumper_, ModuleDumper::FromFlags(print_options_));
    if (dumper_) options.observers.push_back(dumper_.get());
    HLO_ASSIGN_OR_RETURN(options.disabled, DisabledPasses(config_.passes));
    manager_.emplace(std::move(options));
    return absl::OkStatus();
  }

  // What makes the output binary, if anything does.
  std::string BinaryFlag() const {
    if (formats_.output == ProtoEncoding::kBinary) return "--emit-proto=pb";
    return stage_.is_binary ? Format("--stage={}", stage_.name) : "";
  }

  absl::Status Prepare() {
    HLO_ASSIGN_OR_RETURN(pipeline_, ParsePipeline(flags_.pipeline, config_.passes));
    HLO_ASSIGN_OR_RETURN(stage_, ChooseStage(flags_, config_));
    HLO_ASSIGN_OR_RETURN(formats_, PrepareFormats(flags_, stage_, config_.protos));
    if (!BinaryFlag().empty() && flags_.split_input_file && !flags_.verify_diagnostics) {
      return Error("{} is binary, so it cannot be combined with --split-input-file", BinaryFlag());
    }
    if (stage_.is_page && flags_.split_input_file && !flags_.verify_diagnostics) {
      return Error(
          "--stage={} writes the page of one module, so it cannot be combined with "
          "--split-input-file",
          stage_.name);
    }
    if (config_.prepare) HLO_RETURN_IF_ERROR(config_.prepare(stage_));
    HLO_RETURN_IF_ERROR(MakePassManager());
    HLO_ASSIGN_OR_RETURN(source_, Timed(kParse, [&] { return Source::Read(flags_.input); }));
    return absl::OkStatus();
  }

  // Fails with AbortedError once the cause has been reported.
  absl::Status ProcessAll(llvm::raw_ostream& out) {
    if (!BinaryFlag().empty() && out.is_displayed()) {
      return Error("{} is binary; give -o FILE, or redirect the output", BinaryFlag());
    }
    const std::vector<std::string_view> parts =
        flags_.split_input_file ? SplitInput(source_->text()) : std::vector{source_->text()};
    bool failed = false;
    for (const std::string_view& part : parts) {
      if (&part != parts.data()) out << kSplitMarker << '\n';
      const absl::Status status = Process(part, out);
      if (status.ok()) continue;
      failed = true;
      for (const Diagnostic& diagnostic : DiagnosticsOf(status)) Report(diagnostic);
    }
    if (expected_) failed = !expected_->Finish();
    return failed ? absl::AbortedError("") : absl::OkStatus();
  }

  ProtoOptions OptionsFor(ProtoEncoding encoding) {
    return {encoding, [this](const Diagnostic& warning) { Report(warning); }};
  }

  absl::StatusOr<std::unique_ptr<Module>> Read(std::string_view text) {
    if (!formats_.input) return ParseModule(source_, text);
    return config_.protos.read(source_, text, OptionsFor(*formats_.input));
  }

  absl::Status Write(llvm::raw_ostream& out) {
    if (formats_.output) return config_.protos.write(*module_, out, OptionsFor(*formats_.output));
    PrintModule(*module_, out, print_options_);
    return absl::OkStatus();
  }

  absl::Status Process(std::string_view text, llvm::raw_ostream& out) {
    HLO_ASSIGN_OR_RETURN(module_, Timed(kParse, [&] { return Read(text); }));
    if (!flags_.no_verify) {
      if (const absl::Status status = Timed(kVerify, [&] { return Verify(*module_); });
          !status.ok()) {
        return Error(status).Note({}, "--no-verify skips this check");
      }
    }
    if (!flags_.extract.empty()) {
      HLO_ASSIGN_OR_RETURN(module_, Extract(*module_, flags_.extract));
    }
    if (dumper_) HLO_RETURN_IF_ERROR(dumper_->DumpInput(*module_));
    HLO_RETURN_IF_ERROR(manager_->Run(pipeline_, *module_));
    HLO_RETURN_IF_ERROR(RunStage(out));
    return dumper_ ? dumper_->DumpResult(*module_) : absl::OkStatus();
  }

  absl::Status RunStage(llvm::raw_ostream& out) {
    const auto run_passes = [&](std::string_view pipeline_text) -> absl::Status {
      HLO_ASSIGN_OR_RETURN(const Pipeline pipeline, ParsePipeline(pipeline_text, config_.passes));
      const double before = PassSeconds();
      absl::Status status = manager_->Run(pipeline, *module_);
      phases_[kWrite].seconds -= PassSeconds() - before;
      return status;
    };
    return Timed(kWrite, [&] {
      return stage_.run({*module_, run_passes, manager_->options().passes, print_options_, out,
                         *source_, [&] { return Write(out); }});
    });
  }

  double PassSeconds() const {
    double seconds = 0;
    for (const PassManager::PassRecord& record : manager_->records()) seconds += record.seconds;
    return seconds;
  }

  template <typename Work>
  std::invoke_result_t<Work> Timed(Phase phase, Work work) {
    const auto start = std::chrono::steady_clock::now();
    auto result = work();
    phases_[phase].seconds +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return result;
  }

  void Report(const Diagnostic& diagnostic) {
    expected_ ? expected_->Observe(diagnostic)
              : ReportDiagnostic(diagnostic, source_.get(), kProgram);
  }

  const OptFlags& flags_;
  const OptConfig& config_;
  PrintOptions print_options_;
  PrintAfterEach print_after_each_{print_options_};
  std::unique_ptr<PassObserver> checker_;
  std::unique_ptr<ModuleDumper> dumper_;
  std::optional<PassManager> manager_;
  Pipeline pipeline_;
  Stage stage_;
  Formats formats_;
  std::shared_ptr<const Source> source_;
  std::optional<ExpectedDiagnostics> expected_;
  std::unique_ptr<Module> module_;
  PhaseTime phases_[3] = {{"parse"}, {"verify"}, {"write"}};
};

bool PrintList(const std::string& text) {
  const absl::Status status = WriteText("-", text);
  if (!status.ok()) ReportError(status, nullptr, kProgram);
  return status.ok();
}

}  // namespace

std::vector<Stage> StandardStages() {
  std::vector<Stage> stages = {
      {.name = "hlo",
       .summary = "HLO text",
       .run = [](const StageContext& context) { return context.write_module(); },
       .writes_module = true}};
  stages.append_range(ViewStages());
  return stages;
}

int HloOptMain(int argc, char** argv, const OptConfig& config) {
  const std::optional<OptFlags> flags = ParseOptFlags(argc, argv, config.passes);
  if (!flags) return 1;
  if (flags->list_passes) return PrintList(ListPasses(config.passes)) ? 0 : 1;
  if (flags->list_stages) return PrintList(ListStages(config.stages)) ? 0 : 1;
  if (flags->no_verify) NoteUnverifiedInput();
  auto job = std::make_unique<Job>(*flags, config);
  const bool succeeded = job->Run();
  llvm::BuryPointer(std::move(job));  // The system frees memory sooner than destructors do.
  return succeeded ? 0 : 1;
}

}  // namespace hlo
