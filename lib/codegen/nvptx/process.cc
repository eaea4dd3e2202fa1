// llvm::sys::ExecuteAndWait would not do: its time limit is one alarm for the whole process, and
// its children survive their parent.
#include "lib/codegen/nvptx/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <optional>
#include <span>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "hlo/support/error.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo::gpu::codegen {
namespace {

constexpr int kDefaultTimeoutSeconds = 600;
constexpr size_t kMaxQuotedBytes = 2000;
constexpr int kExecFailed = 127;

absl::StatusOr<int> TimeoutSeconds() {
  const char* variable = std::getenv("HLO_PTXAS_TIMEOUT");
  if (!variable) return kDefaultTimeoutSeconds;
  const std::string_view text = variable;
  int seconds = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seconds);
  if (error == std::errc() && end == text.end() && seconds > 0) return seconds;
  return Error("HLO_PTXAS_TIMEOUT is '{}', but it must be a positive number of seconds", text);
}

// A fifth of ptxas's time goes to page faults, unless malloc grows in large steps of huge pages.
std::vector<char*> Environment() {
  static char tunables[] = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216";
  std::vector<char*> variables;
  if (!std::getenv("GLIBC_TUNABLES")) variables.push_back(tunables);
  for (char** variable = environ; *variable; ++variable) variables.push_back(*variable);
  variables.push_back(nullptr);
  return variables;
}

// Only system calls may run here, since the child shares the parent's memory.
[[noreturn]] void Execute(char* const* arguments, char* const* environment,
                          std::span<const int> inherited, int log, int lifeline) {
  setpgid(0, 0);
  // When the parent's end of this pipe closes, even by its death, the kernel kills the whole group:
  // the program may be a script that has started others.
  fcntl(lifeline, F_SETOWN, -getpid());
  fcntl(lifeline, F_SETSIG, SIGKILL);
  fcntl(lifeline, F_SETFL, O_ASYNC);
  fcntl(lifeline, F_SETFD, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // For a program that closes what it inherits.
  for (int descriptor : inherited) fcntl(descriptor, F_SETFD, 0);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  execve(arguments[0], arguments, environment);
  _exit(kExecFailed);
}

// Unlike posix_spawn, vfork lets the child ask to die with its parent; unlike fork, it copies
// nothing.
[[gnu::noinline]] pid_t Spawn(char* const* arguments, std::span<const int> inherited, int log,
                              int lifeline) {
  const std::vector<char*> variables = Environment();
  char* const* environment = variables.data();
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) Execute(arguments, environment, inherited, log, lifeline);
  return child;
}

// Returns how the child ended, or nothing if it had to be killed.
std::optional<siginfo_t> Wait(pid_t child, int seconds) {
  bool timed_out = false;
  siginfo_t ending = {};
  {
    const std::jthread watchdog([&](const std::stop_token& stop) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait_for(lock, stop, std::chrono::seconds(seconds),
                                             [] { return false; });
      timed_out = !stop.stop_requested();
      if (timed_out) kill(-child, SIGKILL);
    });
    // Until the child is reaped, its number cannot pass to a process that the watchdog would hit.
    while (waitid(P_PID, child, &ending, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
    }
  }
  waitpid(child, nullptr, 0);
  return timed_out ? std::nullopt : std::optional(ending);
}

}  // namespace

absl::StatusOr<MemoryFile> MemoryFile::Create(std::string_view contents) {
  MemoryFile file(memfd_create("hlo", MFD_CLOEXEC));
  if (file.descriptor_ < 0)
    return Error("cannot create a file in memory: {}", std::strerror(errno));
  llvm::raw_fd_ostream out(file.descriptor_, /*shouldClose=*/false, /*unbuffered=*/true);
  out << contents;
  const std::error_code error = out.error();
  out.clear_error();
  if (error) return Error("cannot write a file in memory: {}", error.message());
  return file;
}

MemoryFile::~MemoryFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string MemoryFile::path() const { return Format("/proc/self/fd/{}", descriptor_); }

absl::StatusOr<std::string> MemoryFile::Read() const {
  const auto buffer = llvm::MemoryBuffer::getFile(path());
  if (!buffer) return Error("cannot read {}: {}", path(), buffer.getError().message());
  return (*buffer)->getBuffer().str();
}

absl::StatusOr<std::string> RunProgram(const std::vector<std::string>& command,
                                       const std::vector<const MemoryFile*>& files) {
  const std::string& program = command[0];
  if (access(program.c_str(), X_OK) != 0)
    return Error("cannot run {}: {}", program, std::strerror(errno));
  HLO_ASSIGN_OR_RETURN(const int seconds, TimeoutSeconds());
  HLO_ASSIGN_OR_RETURN(const MemoryFile log, MemoryFile::Create());
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = const_cast<char*>(command[i].c_str());
  std::vector<int> inherited(files.size());
  for (size_t i = 0; i < files.size(); ++i) inherited[i] = files[i]->descriptor();

  int lifeline[2];
  if (pipe2(lifeline, O_CLOEXEC) != 0)
    return Error("cannot run {}: {}", program, std::strerror(errno));
  const absl::Cleanup cut_lifeline = [&] {
    close(lifeline[1]);
    close(lifeline[0]);
  };
  const pid_t child = Spawn(arguments.data(), inherited, log.descriptor(), lifeline[0]);
  if (child < 0) return Error("cannot run {}: {}", program, std::strerror(errno));
  const std::optional<siginfo_t> ending = Wait(child, seconds);
  if (!ending) {
    return Error("{} did not finish in {}", program, Count(seconds, "second"))
        .Note({}, "set HLO_PTXAS_TIMEOUT to allow more");
  }
  const bool has_exited = ending->si_code == CLD_EXITED;
  if (has_exited && ending->si_status == 0) return log.Read();
  Error error("{} {} {}", program, has_exited ? "exited with status" : "was ended by signal",
              ending->si_status);
  std::string printed = log.Read().value_or("").substr(0, kMaxQuotedBytes);
  while (printed.ends_with('\n')) printed.pop_back();
  if (printed.empty()) return error;
  return std::move(error).Note({}, "it printed: {}", printed);
}

}  // namespace hlo::gpu::codegen
