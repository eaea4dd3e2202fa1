#include "hlo/driver/command_line.h"

#include <cstdlib>

#include "lib/driver/signals.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo {
namespace {

[[noreturn]] void ExitOutOfMemory() {
  llvm::sys::RunInterruptHandlers();  // Removes an output that is not finished.
  llvm::errs() << "error: out of memory\n";
  std::_Exit(1);
}

}  // namespace

llvm::cl::OptionCategory& FlagCategory() {
  static llvm::cl::OptionCategory category("Options");
  return category;
}

bool ParseCommandLine(int argc, char** argv, std::string_view program, std::string_view overview,
                      std::string_view examples) {
  // Or the output could take the number of a closed standard error, and receive its messages.
  if (llvm::sys::Process::FixupStandardFileDescriptors()) return false;
  HandleSignals(program, {argv, static_cast<size_t>(argc)});
  std::set_new_handler(ExitOutOfMemory);

  llvm::cl::SetVersionPrinter(
      [program](llvm::raw_ostream& out) { out << program << " " HLO_VERSION "\n"; });
  llvm::cl::HideUnrelatedOptions(FlagCategory());
  const llvm::cl::extrahelp more_help(examples);
  return llvm::cl::ParseCommandLineOptions(argc, argv, overview, &llvm::errs());
}

}  // namespace hlo
