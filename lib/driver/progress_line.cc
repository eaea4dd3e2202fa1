#include "hlo/driver/progress_line.h"

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <mutex>
#include <string_view>
#include <utility>

#include "hlo/support/format.h"
#include "llvm/Support/Process.h"

namespace hlo {
namespace {

// Unlike llvm::errs(), C's stream may be shared between threads.
void Redraw(std::string_view line) { std::fputs(Format("\r\033[K{}", line).c_str(), stderr); }

}  // namespace

ProgressLine::ProgressLine(std::string_view activity) : activity_(activity) {
  if (!llvm::sys::Process::StandardErrIsDisplayed()) return;
  ticker_ = std::jthread([this](const std::stop_token& stop) { Tick(stop); });
}

ProgressLine::~ProgressLine() { Set({}); }

void ProgressLine::Set(std::string_view status) {
  const std::scoped_lock lock(mutex_);
  status_ = status;
  if (status.empty() && std::exchange(is_drawn_, false)) Redraw({});
}

void ProgressLine::Tick(const std::stop_token& stop) {
  const auto start = std::chrono::steady_clock::now();
  std::condition_variable_any timer;
  std::unique_lock lock(mutex_);
  for (int64_t seconds = 1; !stop.stop_requested(); ++seconds) {
    timer.wait_until(lock, stop, start + std::chrono::seconds(seconds), [] { return false; });
    if (status_.empty()) continue;
    Redraw(Format("{} for {} s: {}", activity_, seconds, status_));
    is_drawn_ = true;
  }
}

}  // namespace hlo
