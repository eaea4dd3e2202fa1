#include "lib/runtime/cuda/shared_library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <string>
#include <utility>

namespace hlo::gpu {

SharedLibrary::SharedLibrary(std::string file, Explain explain)
    : file_(std::move(file)), explain_(explain), handle_(dlopen(file_.c_str(), RTLD_LAZY)) {
  if (handle_) return;
  const std::string error = dlerror();
  const char* const roots[] = {std::getenv("CUDA_HOME"), "/usr/local/cuda"};
  for (const char* root : roots) {
    for (const char* directory : {"lib64", "lib"}) {
      if (handle_ || !root || *root == '\0') continue;
      handle_ = dlopen(Format("{}/{}/{}", root, directory, file_).c_str(), RTLD_LAZY);
    }
  }
  if (!handle_) load_error_ = error;
}

void* SharedLibrary::Find(const char* name) {
  void*& symbol = symbols_[name];
  if (!symbol && handle_) symbol = dlsym(handle_, name);
  return symbol;
}

absl::Status SharedLibrary::Check(const char* name, int status) {
  last_status_ = status;
  if (status == 0) return absl::OkStatus();
  const char* words = explain_ ? explain_(*this, status) : nullptr;
  return Error("{} failed with status {}{}{}", name, status, words ? ": " : "", words ? words : "");
}

absl::Status SharedLibrary::Missing(const char* name) const {
  if (handle_) return Error("{} is too old: it lacks {}", file_, name);
  return Error("cannot load {} ({})", file_, load_error_);
}

}  // namespace hlo::gpu
