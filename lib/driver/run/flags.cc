#include "lib/driver/run/flags.h"

#include "hlo/driver/command_line.h"
#include "lib/driver/limit_flag.h"
#include "llvm/Support/CommandLine.h"

namespace hlo::run {
namespace {

namespace cl = llvm::cl;

constexpr std::string_view kExamples = R"(
Examples:
  hlo-run m.hlo                                          run on seeded inputs, and print the result
  hlo-run m.hlo --input=a.npy --input=b.npy --output-dir=out
  hlo-run m.hlo --input=a.npy --expect=want.npy --rtol=1e-5
  hlo-run m.hlo --replicas=4                             simulate four devices
  hlo-run m.hlo --kernel-report                          judge its GPU kernels without a GPU
)";

class ToleranceParser : public cl::parser<double> {
 public:
  using parser::parser;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): LLVM calls it by name.
  bool parse(cl::Option& option, llvm::StringRef name, llvm::StringRef text, double& tolerance) {
    return parser::parse(option, name, text, tolerance) ||
           (!(tolerance >= 0) && option.error("a tolerance must not be negative or NaN"));
  }
};

}  // namespace

std::optional<Flags> ParseFlags(int argc, char** argv) {
  const cl::cat category(FlagCategory());
  const EvalLimits limits;
  cl::opt<std::string> file(cl::Positional, cl::desc("[FILE | -]"), cl::init("-"), category);
  cl::opt<std::string> platform("platform", cl::desc("Where to run (default: interpreter)"),
                                cl::value_desc("interpreter|gpu-sim|gpu"), category);
  cl::list<std::string> inputs("input",
                               cl::desc("The next parameter leaf; without any, seeded values"),
                               cl::value_desc("file.npy"), category);
  cl::opt<std::string> output_dir("output-dir",
                                  cl::desc("Write 0.npy, 1.npy, ... here instead of printing"),
                                  cl::value_desc("directory"), category);
  cl::list<std::string> expected("expect", cl::desc("What the next result leaf must be"),
                                 cl::value_desc("file.npy"), category);
  cl::opt<double, false, ToleranceParser> atol(
      "atol", cl::desc("Absolute tolerance of --expect (default: 0)"), category);
  cl::opt<double, false, ToleranceParser> rtol(
      "rtol", cl::desc("Relative tolerance of --expect (default: 0)"), category);
  cl::opt<uint64_t> seed("seed", cl::desc("Seed of the inputs, rng and stand-ins (default: 0)"),
                         cl::value_desc("n"), category);
  cl::opt<unsigned> replicas("replicas", cl::desc("Number of replicas (default: the module's)"),
                             cl::value_desc("n"), category);
  LimitFlag max_steps("max-steps",
                      cl::desc("Give up after this many steps of about 1 ns (default: 5e9)"),
                      cl::value_desc("n|none"), cl::init(limits.max_steps), category);
  LimitFlag max_memory("max-memory", cl::desc("Refuse to hold more bytes of arrays (default: 4G)"),
                       cl::value_desc("n|none"), cl::init(limits.max_bytes), category);
  cl::opt<bool> stand_ins("stand-in-constants", cl::desc("Give {...} constants seeded values"),
                          category);
  cl::opt<bool> opaque("opaque-calls",
                       cl::desc("Give unknown custom-calls and host transfers seeded values"),
                       category);
  cl::opt<bool> effects("print-effects",
                        cl::desc("Print outfeeds and other side effects, in order"), category);
  cl::opt<bool> split("split-input-file",
                      cl::desc("Run each part between '// -----' lines as a module"), category);
  cl::opt<std::string> report(
      "kernel-report", cl::ValueOptional, cl::value_desc("json"),
      cl::desc("Print the registers and memory traffic of each GPU kernel instead of running"),
      category);
  if (!ParseCommandLine(argc, argv, "hlo-run", "runs a module of XLA's HLO", kExamples)) {
    return std::nullopt;
  }
  if (replicas.getNumOccurrences() > 0 && replicas == 0) {
    replicas.error("there must be at least 1 replica");
    return std::nullopt;
  }
  for (auto* tolerance : {&atol, &rtol}) {
    if (tolerance->getNumOccurrences() == 0 || !expected.empty()) continue;
    tolerance->error("it applies only to --expect");
    return std::nullopt;
  }
  if (!report.empty() && report != "text" && report != "json") {
    report.error("the formats are text and json");
    return std::nullopt;
  }
  const bool reports = report.getNumOccurrences() > 0;
  if (reports && (!inputs.empty() || !expected.empty() || !output_dir.empty())) {
    report.error("it has no use for --input, --expect or --output-dir");
    return std::nullopt;
  }
  return Flags{
      .file = file,
      .platform = platform,
      .inputs = {inputs.begin(), inputs.end()},
      .expected = {expected.begin(), expected.end()},
      .output_dir = output_dir,
      .split_input_file = split,
      .kernel_report = reports ? std::optional(report.getValue()) : std::nullopt,
      .tolerance = {.absolute = atol, .relative = rtol},
      .options = {.limits = {.max_steps = ToLimit(max_steps), .max_bytes = ToLimit(max_memory)},
                  .seed = seed,
                  .replicas = replicas,
                  .opaque_calls = opaque,
                  .stand_in_constants = stand_ins,
                  .record_effects = effects}};
}

}  // namespace hlo::run
