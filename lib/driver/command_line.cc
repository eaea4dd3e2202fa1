#include "hlo/driver/command_line.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

#include "hlo/support/source.h"
#include "hlo/support/suggest.h"
#include "lib/driver/signals.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo {
namespace {

namespace cl = llvm::cl;

[[noreturn]] void ExitOutOfMemory() {
  llvm::sys::RunInterruptHandlers();  // Removes an output that is not finished.
  llvm::errs() << "error: out of memory\n";
  std::_Exit(1);
}

// LLVM's own message suggests the nearest of all its flags, however far off that is.
absl::Status RejectUnknownFlags(std::span<char* const> arguments, const FlagExplainer& explain) {
  for (size_t i = 1; i < arguments.size(); ++i) {
    llvm::StringRef argument = arguments[i];
    if (argument == "--") break;
    if (argument == "-" || !argument.consume_front("-")) continue;
    argument.consume_front("-");
    const std::string_view name = argument.split('=').first;
    if (const cl::Option* flag = cl::getRegisteredOptions().lookup(name)) {
      // The next argument is then its value, whatever that looks like.
      if (flag->getValueExpectedFlag() == cl::ValueRequired && !argument.contains('=')) ++i;
      continue;
    }
    if (explain) HLO_RETURN_IF_ERROR(explain(name));
    std::vector<std::string_view> known = FlagNames();
    known.append_range(std::array{"help", "version"});
    return Error("unknown flag '{}'{}; --help lists them all", name, DidYouMean(name, known));
  }
  return absl::OkStatus();
}

}  // namespace

cl::OptionCategory& FlagCategory() {
  static cl::OptionCategory category("Options");
  return category;
}

std::vector<std::string_view> FlagNames() {
  std::vector<std::string_view> names;
  for (const auto& [name, flag] : cl::getRegisteredOptions()) {
    if (std::ranges::contains(flag->Categories, &FlagCategory())) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

bool ParseCommandLine(int argc, char** argv, std::string_view program, std::string_view overview,
                      std::string_view examples, const FlagExplainer& explain) {
  // Or the output could take the number of a closed standard error, and receive its messages.
  if (llvm::sys::Process::FixupStandardFileDescriptors()) return false;
  const std::span<char* const> arguments(argv, argc);
  HandleSignals(program, arguments);
  std::set_new_handler(ExitOutOfMemory);

  cl::SetVersionPrinter(
      [program](llvm::raw_ostream& out) { out << program << " " HLO_VERSION "\n"; });
  cl::HideUnrelatedOptions(FlagCategory());
  if (const absl::Status status = RejectUnknownFlags(arguments, explain); !status.ok()) {
    ReportError(status, nullptr, program);
    return false;
  }
  const cl::extrahelp more_help(examples);
  return cl::ParseCommandLineOptions(argc, argv, overview, &llvm::errs());
}

}  // namespace hlo
