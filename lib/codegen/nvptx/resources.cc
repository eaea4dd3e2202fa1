#include "lib/codegen/nvptx/resources.h"

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "hlo/support/error.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace hlo::gpu::codegen {
namespace {

// The first number that `unit` follows, or -1.
int64_t NumberOf(llvm::StringRef text, llvm::StringRef unit) {
  const auto [before, after] = text.split(unit);
  int64_t number = -1;
  if (after.empty() || before.rsplit(' ').second.getAsInteger(10, number)) return -1;
  return number;
}

}  // namespace

absl::StatusOr<std::vector<KernelResources>> ParseResources(std::string_view log,
                                                            std::span<const Kernel> kernels) {
  llvm::StringMap<llvm::StringRef> paragraphs;
  for (const llvm::StringRef part : llvm::split(log, "Compiling entry function '")) {
    paragraphs.insert(part.split('\''));
  }
  std::vector<KernelResources> all;
  for (const Kernel& kernel : kernels) {
    const llvm::StringRef text = paragraphs.lookup(kernel.name);
    const KernelResources& resources =
        all.emplace_back(NumberOf(text, " registers"), NumberOf(text, " bytes stack frame"),
                         NumberOf(text, " bytes spill stores"));
    if (resources.registers < 0 || resources.stack_bytes < 0 || resources.spill_bytes < 0) {
      return Error("ptxas did not report the registers and spills of kernel '{}'", kernel.name);
    }
  }
  return all;
}

}  // namespace hlo::gpu::codegen
