// Tells a person at a terminal that a long job is alive.
#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace hlo {

// One line on stderr, such as "running for 3 s: 250 million steps". It appears after a second, is
// redrawn every second, and is erased at the end. Off a terminal it does nothing.
class ProgressLine {
 public:
  explicit ProgressLine(std::string_view activity);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  bool is_enabled() const { return ticker_.joinable(); }

  // Any thread may call it. An empty status erases the line, so that other output can follow.
  void Set(std::string_view status);

 private:
  void Tick(const std::stop_token& stop);

  std::string_view activity_;
  std::mutex mutex_;
  std::string status_;
  bool is_drawn_ = false;
  std::jthread ticker_;
};

}  // namespace hlo
