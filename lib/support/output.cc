#include "hlo/support/output.h"

#include <filesystem>
#include <optional>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo {
namespace {

namespace fs = llvm::sys::fs;

Error CannotWrite(const std::string& path, const std::string& reason) {
  return Error("cannot write {}: {}", path == "-" ? "standard output" : "'" + path + "'", reason);
}

absl::Status WriteAndFlush(const std::string& path, llvm::raw_fd_ostream& out, Writer write) {
  absl::Status status = write(out);
  out.flush();
  const std::error_code error = out.error();
  out.clear_error();
  if (status.ok() && error) return CannotWrite(path, error.message());
  return status;
}

// The open descriptor that a path such as /dev/fd/1 stands for.
std::optional<int> DescriptorAt(const std::filesystem::path& path) {
  int descriptor = -1;
  if (!llvm::to_integer(path.filename().string(), descriptor, 10) ||
      !fs::equivalent(path.parent_path().string(), "/proc/self/fd")) {
    return std::nullopt;
  }
  return descriptor;
}

// Where a chain of symbolic links ends, whether or not a file is there yet.
std::filesystem::path FollowLinks(std::filesystem::path path) {
  std::error_code error;
  while (std::filesystem::is_symlink(path, error) && !DescriptorAt(path)) {
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  }
  return path;
}

absl::Status Replace(const std::string& path, const std::filesystem::path& target,
                     const fs::file_status& old, Writer write) {
  if (fs::exists(old) && !fs::can_write(path)) return CannotWrite(path, "Permission denied");
  // LLVM fills in each '%' of the model, so the folder's name cannot be part of it.
  std::string temporary;
  int descriptor = -1;
  std::error_code error;
  do {
    temporary =
        target.parent_path() / Format(".hlo-{:x}.tmp", llvm::sys::Process::GetRandomNumber());
    error = fs::openFileForWrite(temporary, descriptor, fs::CD_CreateNew);
  } while (error == std::errc::file_exists);
  if (error == std::errc::permission_denied && fs::exists(old)) {
    return CannotWrite(path, "a new file must replace it, but its folder is not writable");
  }
  if (error) return CannotWrite(path, error.message());

  llvm::sys::RemoveFileOnSignal(temporary);
  if (fs::exists(old)) {
    // Only root may give a file away, so the others keep at most its group.
    if (fs::changeFileOwnership(descriptor, old.getUser(), old.getGroup())) {
      error = fs::changeFileOwnership(descriptor, /*Owner=*/-1, old.getGroup());
    }
    error = fs::setPermissions(descriptor, old.permissions());
  }
  llvm::raw_fd_ostream out(descriptor, /*shouldClose=*/false);
  absl::Status status =
      error ? CannotWrite(path, error.message()) : WriteAndFlush(path, out, write);
  error = fs::closeFile(descriptor);
  if (status.ok() && !error) error = fs::rename(temporary, target.string());
  if (status.ok() && error) status = CannotWrite(path, error.message());
  if (!status.ok()) std::filesystem::remove(temporary, error);
  llvm::sys::DontRemoveFileOnSignal(temporary);
  return status;
}

}  // namespace

absl::Status WriteOutput(const std::string& path, Writer write) {
  if (path == "-") return WriteAndFlush(path, llvm::outs(), write);

  fs::file_status old;
  std::error_code error = fs::status(path, old);
  if (error && error != std::errc::no_such_file_or_directory) {
    return CannotWrite(path, error.message());
  }
  const std::filesystem::path target = FollowLinks(path);
  // Behind /dev/stdout may be a log that the shell appends to, which must not be replaced.
  if (const std::optional<int> descriptor = DescriptorAt(target)) {
    llvm::raw_fd_ostream out(*descriptor, /*shouldClose=*/false);
    return WriteAndFlush(path, out, write);
  }
  if (!fs::exists(old) || fs::is_regular_file(old)) return Replace(path, target, old, write);

  llvm::raw_fd_ostream out(path, error, fs::CD_OpenExisting);
  if (error) return CannotWrite(path, error.message());
  return WriteAndFlush(path, out, write);
}

absl::Status WriteText(const std::string& path, std::string_view text) {
  return WriteOutput(path, [&](llvm::raw_ostream& out) {
    out << text;
    return absl::OkStatus();
  });
}

absl::Status CreateDirectory(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) return Error("cannot create the directory '{}': {}", path, error.message());
  return absl::OkStatus();
}

}  // namespace hlo
