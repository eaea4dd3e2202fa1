// hlo-reduce FILE --test=COMMAND: shrinks a module while the command still finds it interesting.
#include <chrono>
#include <filesystem>

#include "hlo/driver/command_line.h"
#include "hlo/driver/protos.h"
#include "hlo/ir/verifier.h"
#include "hlo/support/output.h"
#include "hlo/text/printer.h"
#include "hlo/transforms/reduce.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Threading.h"
#include "llvm/Support/raw_ostream.h"
#include "tools/hlo-reduce/test_pool.h"

namespace hlo::reduce {
namespace {

namespace cl = llvm::cl;
namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr std::string_view kProgram = "hlo-reduce";
constexpr std::string_view kExamples = R"(
A module is interesting if COMMAND, run by /bin/sh, exits with 0. The module's file is "$1", which
is added as the last argument if COMMAND does not mention it.

Examples:
  hlo-reduce dump.hlo --test=./still-fails.sh
  hlo-reduce dump.hlo --test='hlo-opt "$1" -O --check-equivalence 2>&1 | grep -q changed'
)";
constexpr std::chrono::seconds kLongestSilence(5);

const cl::cat category(FlagCategory());
cl::opt<std::string> input_path(cl::Positional, cl::Required, cl::desc("FILE"), category);
cl::opt<std::string> test("test", cl::Required, cl::value_desc("COMMAND"), category,
                          cl::desc("Exits with 0 if the module is interesting"));
cl::opt<std::string> output_flag("o", cl::value_desc("FILE"), category,
                                 cl::desc("Keep the best module here (default: NAME.reduced.hlo)"));
cl::opt<unsigned> jobs("jobs", cl::value_desc("N"), category,
                       cl::desc("Run this many tests at once (default: one for each core)"));
cl::opt<double> timeout("timeout", cl::init(60), cl::value_desc("SECONDS"), category,
                        cl::desc("A test that takes longer is not interesting (default: 60)"));
cl::opt<bool> quiet("quiet", cl::desc("Show no progress"), category);

absl::StatusOr<TestCommand> CommandFromFlags() {
  std::string script = test;
  script.erase(script.find_last_not_of(" \t\n") + 1);
  if (script.empty()) return Error("--test is empty, but must be a command");
  if (!(timeout > 0)) return Error("--timeout is {}, but must be above 0", timeout.getValue());
  if (!script.contains("$1") && !script.contains("${1") && !script.contains("$@")) {
    script += " \"$1\"";
  }
  return TestCommand{script, std::chrono::duration<double>(timeout.getValue())};
}

absl::StatusOr<std::string> OutputPath() {
  if (!output_flag.empty()) return output_flag.getValue();
  std::error_code error;
  if (input_path == "-" || input_path == "/dev/stdin" ||
      fs::is_other(input_path.getValue(), error)) {
    return std::string("reduced.hlo");
  }
  const fs::path path = fs::path(input_path.getValue()).replace_extension(".reduced.hlo");
  if (fs::equivalent(path, input_path.getValue(), error)) {
    return Error("'{}' is the input under another name; choose an output with -o", path.string());
  }
  return path.string();
}

// A second run, on the input as it was written, shows the user what the command has to say.
absl::Status CheckInteresting(TestPool& pool, const std::string& printed, const Source& source) {
  HLO_ASSIGN_OR_RETURN(Verdict verdict, pool.RunOne(printed, /*shows_output=*/false));
  if (verdict == Verdict::kInteresting) return absl::OkStatus();
  if (verdict == Verdict::kBoring) {
    const std::string_view written = EncodingOfPath(source.name()) ? printed : source.text();
    HLO_ASSIGN_OR_RETURN(verdict, pool.RunOne(written, /*shows_output=*/true));
  }
  if (verdict == Verdict::kInteresting) {
    return Error("'{}' is interesting as it is written, but not as hlo-opt prints it",
                 source.name())
        .Note({}, "the test depends on comments or spelling, or does not always give one answer");
  }
  if (verdict == Verdict::kTimedOut) {
    return Error("'{}' is not interesting: the test ran out of its {} s", source.name(),
                 timeout.getValue())
        .Note({}, "--timeout raises the limit");
  }
  return Error("'{}' is not interesting: the test must exit with 0 on it", source.name());
}

// Asks the pool, keeps the best module on disk, and shows progress.
class Session : public Judge {
 public:
  Session(TestPool& pool, std::string path) : pool_(pool), path_(std::move(path)) {
    std::error_code error;
    is_stream_ = path_ == "-" || fs::is_other(path_, error);
  }

  absl::Status Run(const Module& module, const std::string& text) {
    HLO_RETURN_IF_ERROR(Improved(module, text, "the input is interesting"));
    const absl::Status status = Shrink(module, *this).status();
    if (is_stream_) HLO_RETURN_IF_ERROR(Save());
    if (!status.ok()) return Error(status).Note({}, "the best module so far is in '{}'", path_);
    Show(Format("done, in '{}'", path_));
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::optional<Candidate>> FindFirst(Candidates next) override {
    return pool_.FindFirst(next, [&] { BreakSilence(); });
  }

  absl::Status Improved(const Module& module, const std::string& text,
                        std::string_view how) override {
    text_ = text;
    instructions_ = module.InstructionCount();
    if (!is_stream_) HLO_RETURN_IF_ERROR(Save());
    Show(how);
    return absl::OkStatus();
  }

  absl::Status Poll() override {
    BreakSilence();
    return pool_.CheckInterrupt();
  }

  absl::Status Save() const { return WriteText(path_, text_); }

  void BreakSilence() {
    if (Clock::now() - shown_ > kLongestSilence) Show("still trying");
  }

  void Show(std::string_view event) {
    shown_ = Clock::now();
    if (quiet) return;
    const int64_t late = pool_.timed_out();
    llvm::errs() << Format(
        "[{:.1f} s, {}{}] {}, {}: {}\n", std::chrono::duration<double>(shown_ - start_).count(),
        Count(pool_.finished(), "test"), late > 0 ? Format(", {} timed out", late) : "",
        Count(instructions_, "instruction"), Count(std::ssize(text_), "byte"), event);
    llvm::errs().clear_error();  // Nobody reading the progress is no reason to fail.
  }

  TestPool& pool_;
  std::string path_;
  bool is_stream_;  // It cannot be written twice, so it gets only the last module.
  std::string text_;
  int64_t instructions_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_ = start_;
};

absl::Status Run(std::shared_ptr<const Source>& source) {
  HLO_ASSIGN_OR_RETURN(TestCommand command, CommandFromFlags());
  HLO_ASSIGN_OR_RETURN(std::string path, OutputPath());
  HLO_ASSIGN_OR_RETURN(source, Source::Read(input_path));
  HLO_ASSIGN_OR_RETURN(const std::unique_ptr<Module> module,
                       ReadModule(source, source->text(), ReadProto));
  if (const absl::Status status = Verify(*module); !status.ok()) {
    return Error(status).Note({}, "only a valid module can be reduced");
  }
  TestPool pool(std::move(command),
                jobs > 0 ? jobs.getValue() : llvm::hardware_concurrency().compute_thread_count());
  const std::string text = PrintModule(*module);
  HLO_RETURN_IF_ERROR(CheckInteresting(pool, text, *source));
  return Session(pool, std::move(path)).Run(*module, text);
}

}  // namespace
}  // namespace hlo::reduce

int main(int argc, char** argv) {
  using namespace hlo::reduce;
  if (!hlo::ParseCommandLine(argc, argv, kProgram,
                             "shrinks an HLO module while a command finds it interesting",
                             kExamples)) {
    return 1;
  }
  std::shared_ptr<const hlo::Source> source;
  const absl::Status status = Run(source);
  if (!status.ok()) hlo::ReportError(status, source.get(), kProgram);
  return status.ok() ? 0 : 1;
}
