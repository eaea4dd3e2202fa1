#include "lib/driver/opt_flags.h"

#include <map>
#include <ranges>

#include "hlo/driver/command_line.h"
#include "hlo/transforms/rewriter.h"
#include "lib/driver/xla_flags.h"
#include "llvm/Support/CommandLine.h"

namespace hlo {
namespace {

namespace cl = llvm::cl;

constexpr std::string_view kExamples = R"(
Examples:
  hlo-opt dump.hlo                                   verify a module and print it
  hlo-opt dump.hlo --passes=call-inline,while-sink   run passes
  hlo-opt dump.hlo -O -o dump.hlo                    optimize a file in place
  hlo-opt dump.hlo --platform=gpu --stage=ptx        compile for an NVIDIA GPU
)";

// LLVM's libraries register some of the same names for their own passes.
llvm::StringRef Claim(llvm::StringRef name) {
  if (cl::Option* taken = cl::getRegisteredOptions().lookup(name)) taken->removeArgument();
  return name;
}

struct Switch {
  std::string_view name;
  bool OptFlags::* member;
  std::string_view help;
};

constexpr Switch kSwitches[] = {
    {"list-passes", &OptFlags::list_passes, "List the passes and their options"},
    {"list-stages", &OptFlags::list_stages, "List the values of --stage"},
    {"no-verify", &OptFlags::no_verify, "Do not verify the input"},
    {"verify-each", &OptFlags::verify_each, "Verify the module after each pass"},
    {"elide-large-constants", &OptFlags::elide_large_constants,
     "Print {...} for large constants, as XLA does"},
    {"split-input-file", &OptFlags::split_input_file,
     "Treat each part between '// -----' lines as a module"},
    {"verify-diagnostics", &OptFlags::verify_diagnostics,
     "Check diagnostics against expected-error comments"},
    {"fast-math", &OptFlags::fast_math, "Allow rewrites that can change a floating-point result"},
    {"print-after-all", &OptFlags::print_after_all, "Print the module to stderr after each pass"},
    {"time-passes", &OptFlags::time_passes, "Report the time that each pass and phase takes"},
    {"stats", &OptFlags::stats, "Report how often each pass did what"},
    {"remarks", &OptFlags::remarks, "Say what passes did, and why they declined"},
};

}  // namespace

std::optional<OptFlags> ParseOptFlags(int argc, char** argv,
                                      std::span<const PassInfo> known_passes) {
  const cl::cat category(FlagCategory());
  cl::opt<std::string> input(cl::Positional, cl::desc("[FILE | -]"), cl::init("-"), category);
  cl::opt<std::string> output("o", cl::desc("Write here, not to stdout"), cl::value_desc("file"),
                              cl::init("-"), category);
  cl::list<std::string> passes("passes", cl::desc("Run these passes"),
                               cl::value_desc("a,b,fixpoint(c,d)"), category);
  cl::opt<bool> optimize("O", cl::desc("Run the standard pipeline"), category);
  cl::opt<std::string> stage("stage", cl::desc("What to write (default: hlo)"),
                             cl::value_desc("name"), category);
  cl::opt<std::string> extract("extract",
                               cl::desc("Keep only this computation, fusion or instruction"),
                               cl::value_desc("name"), category);
  cl::opt<std::string> format("format", cl::desc("What the input is (default: by its extension)"),
                              cl::value_desc("hlo|pb|pbtxt"), category);
  cl::opt<std::string> emit_proto(
      "emit-proto", cl::desc("Write an HloModuleProto (default: pbtxt, but pb for -o FILE.pb)"),
      cl::ValueOptional, cl::value_desc("pb|pbtxt"), category);
  cl::opt<uint64_t> max_instructions(
      "max-instructions", cl::desc("Refuse to grow a module past this size (default: 20000000)"),
      cl::value_desc("n"), cl::init(PassOptions().max_instructions), category);
  std::vector<std::unique_ptr<cl::opt<bool>>> switches;
  for (const Switch& row : kSwitches) {
    switches.push_back(
        std::make_unique<cl::opt<bool>>(Claim(row.name), cl::desc(row.help), category));
  }
  RegisterXlaFlags();
  const auto explain = [&](std::string_view name) -> absl::Status {
    if (name.starts_with("xla_")) return NoSuchXlaFlag(name);
    if (!FindPass(name, known_passes).ok()) return absl::OkStatus();
    return Error("'{0}' is a pass, not a flag; give --passes={0}", name);
  };
  if (!ParseCommandLine(argc, argv, "hlo-opt", "runs passes on XLA's HLO, and compiles it for GPUs",
                        kExamples, explain)) {
    return std::nullopt;
  }

  OptFlags flags{
      .input = input,
      .output = output,
      .stage = stage,
      .extract = extract,
      .format = format,
      .max_instructions = static_cast<int64_t>(std::min<uint64_t>(max_instructions, INT64_MAX))};
  if (emit_proto.getNumOccurrences() > 0) flags.emit_proto = emit_proto.getValue();
  for (size_t i = 0; i < switches.size(); ++i) flags.*kSwitches[i].member = *switches[i];
  std::map<unsigned, std::string_view> pipelines;  // By their position on the command line.
  if (optimize) pipelines[optimize.getPosition()] = StandardPipeline();
  for (size_t i = 0; i < passes.size(); ++i) {
    if (!passes[i].empty()) pipelines[passes.getPosition(i)] = passes[i];
  }
  flags.pipeline = Join(std::views::values(pipelines), ",");
  return flags;
}

}  // namespace hlo
