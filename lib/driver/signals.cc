#include "lib/driver/signals.h"

#include <sysexits.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <vector>

#include "hlo/ir/names.h"
#include "hlo/transforms/running_pass.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo {
namespace {

struct Report {
  std::string_view program;
  std::span<char* const> command;
  bool is_input_verified = true;
};

constinit Report report;

// llvm::sys::printArg would leave the parentheses of a pipeline bare.
void PrintForShell(std::string_view word, llvm::raw_ostream& out) {
  const auto is_plain = [](char c) {
    return IsNameCharacter(c) || std::string_view("/=,:+").contains(c);
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) {
    out << word;
    return;
  }
  out << '\'';
  for (const char c : word) c == '\'' ? out << "'\\''" : out << c;
  out << '\'';
}

// It allocates nothing, since the heap may be what is broken.
void PrintReportAndExit(void*) {
  llvm::raw_ostream& out = llvm::errs();
  out << report.program << (report.is_input_verified ? ": internal error: " : ": error: ");
  if (RunningPass().empty()) {
    out << "the program crashed";
  } else {
    out << "the pass " << RunningPass() << " crashed";
  }
  if (!report.is_input_verified) {
    out << " on input that was not verified; run without --no-verify to see what is wrong with "
           "it\n";
    std::_Exit(1);
  }
  out << "; this command reproduces it:\n ";
  for (const char* word : report.command) PrintForShell(word, out << ' ');
  out << '\n';
  std::_Exit(EX_SOFTWARE);
}

void CleanUpAndEnd(int signal) {
  llvm::sys::RunInterruptHandlers();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void HandleSignals(std::string_view program, std::span<char* const> command) {
  report = {program, command};
  // LLVM would handle even those that are ignored, as under nohup, by removing the output.
  std::vector<int> ignored = {SIGPIPE, SIGXFSZ};  // A write then fails, and is reported.
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) ignored.push_back(signal);
  }
  llvm::sys::AddSignalHandler(PrintReportAndExit, nullptr);
  // LLVM counts these two as crashes, but they come from outside.
  for (const int signal : {SIGQUIT, SIGXCPU}) std::signal(signal, CleanUpAndEnd);
  for (const int signal : ignored) std::signal(signal, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, children would leave no status.
}

void NoteUnverifiedInput() { report.is_input_verified = false; }

}  // namespace hlo
