#include "tools/hlo-reduce/test_pool.h"

#include <sys/wait.h>

#include <span>
#include <utility>

namespace hlo::reduce {

TestPool::TestPool(TestCommand command, int64_t jobs) : command_(std::move(command)), jobs_(jobs) {
  sigset_t blocked;
  sigemptyset(&blocked);
  sigemptyset(&interrupts_);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    sigaddset(&blocked, signal);
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&interrupts_, signal);  // As nohup asks.
  }
  sigaddset(&blocked, SIGCHLD);
  sigprocmask(SIG_BLOCK, &blocked, nullptr);
}

absl::StatusOr<std::optional<Candidate>> TestPool::FindFirst(Candidates next,
                                                             absl::FunctionRef<void()> idle) {
  auto found = Race(next, idle);
  CancelFrom(0);
  return found;
}

absl::StatusOr<Verdict> TestPool::RunOne(std::string_view text, bool shows_output) {
  std::optional<Candidate> only = Candidate{std::string(text)};
  const int64_t timed_out = timed_out_;
  command_.shows_output = shows_output;
  const auto found = FindFirst([&] { return std::exchange(only, std::nullopt); }, [] {});
  command_.shows_output = false;
  if (!found.ok()) return found.status();
  if (found->has_value()) return Verdict::kInteresting;
  return timed_out_ > timed_out ? Verdict::kTimedOut : Verdict::kBoring;
}

absl::Status TestPool::CheckInterrupt() {
  TakeSignal(interrupts_, 0);
  if (is_interrupted_) return Error("interrupted");
  return absl::OkStatus();
}

// An interesting candidate wins only when all before it have lost.
absl::StatusOr<std::optional<Candidate>> TestPool::Race(Candidates next,
                                                        absl::FunctionRef<void()> idle) {
  sigset_t events = interrupts_;
  sigaddset(&events, SIGCHLD);
  std::optional<Candidate> found;
  for (bool has_more = true;;) {
    HLO_RETURN_IF_ERROR(CheckInterrupt());
    HLO_RETURN_IF_ERROR(Collect(found));
    if (has_more && !found && std::ssize(running_) < jobs_) {
      std::optional<Candidate> candidate = next();
      has_more = candidate.has_value();
      if (!has_more) continue;
      HLO_ASSIGN_OR_RETURN(const pid_t watcher, StartTest(command_, candidate->text));
      running_.push_back({watcher, *std::move(candidate)});
    } else if (running_.empty()) {
      return found;
    } else {
      TakeSignal(events, 1);
      idle();
    }
  }
}

absl::Status TestPool::Collect(std::optional<Candidate>& found) {
  for (size_t index = 0; index < running_.size();) {
    int status = 0;
    if (waitpid(running_[index].watcher, &status, WNOHANG) == 0) {
      ++index;
      continue;
    }
    Candidate candidate = std::move(running_[index].candidate);
    running_.erase(running_.begin() + index);
    HLO_ASSIGN_OR_RETURN(const Verdict verdict, VerdictOf(status));
    finished_ += 1;
    timed_out_ += verdict == Verdict::kTimedOut ? 1 : 0;
    if (verdict != Verdict::kInteresting) continue;
    found = std::move(candidate);
    CancelFrom(index);
  }
  return absl::OkStatus();
}

void TestPool::TakeSignal(const sigset_t& signals, time_t seconds) {
  const timespec limit = {.tv_sec = seconds};
  const int signal = sigtimedwait(&signals, nullptr, &limit);
  if (signal > 0 && signal != SIGCHLD) is_interrupted_ = true;
}

void TestPool::CancelFrom(size_t first) {
  const std::span<const Job> cancelled = std::span(running_).subspan(first);
  for (const Job& job : cancelled) kill(job.watcher, SIGTERM);
  for (const Job& job : cancelled) waitpid(job.watcher, nullptr, 0);
  running_.resize(first);
}

}  // namespace hlo::reduce
