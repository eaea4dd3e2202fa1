// Runs a program so that nothing of it outlasts this process, however it ends.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace hlo::gpu::codegen {

// A file without a name in any directory, which a program can open by path().
class MemoryFile {
 public:
  static absl::StatusOr<MemoryFile> Create(std::string_view contents = {});
  MemoryFile(MemoryFile&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~MemoryFile();

  int descriptor() const { return descriptor_; }
  std::string path() const;
  absl::StatusOr<std::string> Read() const;

 private:
  explicit MemoryFile(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
};

// Runs `command`, whose first word is a path, with access to `files`. It returns what the
// program printed, or fails with that unless the program exits with status 0 within
// $HLO_PTXAS_TIMEOUT seconds, by default 600.
absl::StatusOr<std::string> RunProgram(const std::vector<std::string>& command,
                                       const std::vector<const MemoryFile*>& files);

}  // namespace hlo::gpu::codegen
