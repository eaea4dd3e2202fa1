// LLVM compiles the kernels in batches, on several threads, and one run of ptxas assembles them all
// on threads of its own. The batches depend only on the kernels, so the bytes do not depend on the
// threads. Assembling batches apart and linking them would be a little quicker, but the slow path
// of a division then becomes a call by the ABI, which can double a kernel's registers.
#include "hlo/codegen/cubin.h"

#include <algorithm>
#include <atomic>
#include <cassert>
#include <optional>
#include <vector>

#include "hlo/support/error.h"
#include "lib/codegen/nvptx/backend.h"
#include "lib/codegen/nvptx/process.h"
#include "lib/codegen/nvptx/resources.h"
#include "lib/codegen/nvptx/toolkit.h"
#include "llvm/Support/Threading.h"
#include "llvm/Support/thread.h"

namespace hlo::gpu {
namespace {

using codegen::MemoryFile;

struct Architecture {
  int sm;
  int ptx_version;  // That of CUDA 12.8, or the first that knows the architecture.
};

constexpr Architecture kArchitectures[] = {{80, 87},  {86, 87},  {87, 87},  {89, 87},  {90, 87},
                                           {100, 87}, {103, 88}, {110, 90}, {120, 87}, {121, 88}};

// Enough LLVM IR that setting up LLVM and libdevice for it hardly counts.
constexpr size_t kBatchBytes = 24 << 10;
constexpr size_t kMaxBatches = 64;

// The last line of what every PTX module starts with.
constexpr std::string_view kEndOfHeader = ".address_size 64\n";

// LLVM recurses over long chains of instructions.
constexpr unsigned kStackBytes = 256 << 20;

codegen::PtxTarget TargetOf(const KernelOptions& options) {
  const auto* found = std::ranges::find(kArchitectures, options.sm, &Architecture::sm);
  assert(found != std::end(kArchitectures));
  return {.sm = options.sm, .ptx_version = found->ptx_version, .fast_math = options.fast_math};
}

std::vector<std::span<const Kernel>> MakeBatches(const KernelSet& set) {
  const std::span<const Kernel> kernels = set.kernels();
  // Each batch would number the source file anew.
  if (set.options().line_info || kernels.empty()) return {kernels};
  size_t total = 0;
  for (const Kernel& kernel : kernels) total += kernel.definition.size();
  std::vector<std::span<const Kernel>> batches;
  for (size_t first = 0, end = 0, bytes = 0; end < kernels.size();) {
    bytes += kernels[end++].definition.size();
    if (bytes < std::max(kBatchBytes, total / kMaxBatches) && end < kernels.size()) continue;
    batches.push_back(kernels.subspan(first, end - first));
    first = end;
    bytes = 0;
  }
  return batches;
}

// Runs job(0) to job(count - 1), and returns the failure of the first that fails.
absl::Status RunJobs(size_t count, int threads, absl::FunctionRef<absl::Status(size_t)> job) {
  std::vector<absl::Status> statuses(count);
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t index = next++; index < count; index = next++) {
      statuses[index] = job(index);
      if (!statuses[index].ok()) next = count;
    }
  };
  std::vector<llvm::thread> workers(
      std::min<size_t>(count, llvm::hardware_concurrency(threads).compute_thread_count()));
  for (llvm::thread& worker : workers) worker = llvm::thread(std::optional(kStackBytes), work);
  for (llvm::thread& worker : workers) worker.join();
  for (const absl::Status& status : statuses) HLO_RETURN_IF_ERROR(status);
  return absl::OkStatus();
}

void Report(const CompileOptions& options, std::string_view status) {
  if (options.progress) options.progress(status);
}

struct Assembly {
  std::string cubin;
  std::string log;
};

absl::StatusOr<Assembly> Assemble(const KernelSet& kernels, const CompileOptions& options,
                                  const std::vector<std::string>& flags) {
  HLO_ASSIGN_OR_RETURN(const std::string ptx, CompileToPtx(kernels, options));
  HLO_ASSIGN_OR_RETURN(const std::string ptxas, codegen::FindPtxas());
  HLO_ASSIGN_OR_RETURN(const MemoryFile input, MemoryFile::Create(ptx));
  HLO_ASSIGN_OR_RETURN(const MemoryFile output, MemoryFile::Create());
  // The cubin records these flags, so the number of threads has to be 0, for all.
  std::vector<std::string> command = {ptxas,
                                      Format("--gpu-name=sm_{}", kernels.options().sm),
                                      "--split-compile=0",
                                      input.path(),
                                      "-o",
                                      output.path()};
  if (kernels.options().line_info) command.emplace_back("--generate-line-info");
  command.append_range(flags);
  Report(options, Format("ptxas is assembling {}", Count(std::ssize(kernels.kernels()), "kernel")));
  absl::StatusOr<std::string> log = codegen::RunProgram(command, {&input, &output});
  Report(options, {});
  HLO_RETURN_IF_ERROR(log.status());
  HLO_ASSIGN_OR_RETURN(std::string cubin, output.Read());
  if (!cubin.starts_with("\177ELF")) return Error("{} did not write a cubin", ptxas);
  return Assembly{std::move(cubin), *std::move(log)};
}

}  // namespace

absl::StatusOr<int> ParseArchitecture(std::string_view name) {
  std::vector<std::string> names;
  for (const Architecture& architecture : kArchitectures) {
    if (names.emplace_back(Format("sm_{}", architecture.sm)) == name) return architecture.sm;
  }
  return Error("unknown architecture '{}'; the choices are {}", name, Join(names));
}

absl::StatusOr<std::string> LinkedLlvmIr(const KernelSet& kernels) {
  codegen::PtxTarget target = TargetOf(kernels.options());
  target.stops_at_llvm = true;
  std::string text;
  // A job has the stack that LLVM needs.
  HLO_RETURN_IF_ERROR(RunJobs(1, 1, [&](size_t batch) -> absl::Status {
    HLO_ASSIGN_OR_RETURN(
        text, codegen::LlvmToPtx(LlvmIr(kernels.kernels(), kernels.options()), target, batch));
    return absl::OkStatus();
  }));
  return text;
}

absl::StatusOr<std::string> CompileToPtx(const KernelSet& kernels, const CompileOptions& options) {
  const std::vector<std::span<const Kernel>> batches = MakeBatches(kernels);
  std::vector<std::string> parts(batches.size());
  const absl::Status status =
      RunJobs(batches.size(), options.threads, [&](size_t i) -> absl::Status {
        Report(options,
               Format("LLVM is at kernel {} of {}",
                      batches[i].data() - kernels.kernels().data() + 1, kernels.kernels().size()));
        HLO_ASSIGN_OR_RETURN(parts[i], codegen::LlvmToPtx(LlvmIr(batches[i], kernels.options()),
                                                          TargetOf(kernels.options()), i));
        return absl::OkStatus();
      });
  Report(options, {});
  HLO_RETURN_IF_ERROR(status);
  std::string ptx = std::move(parts[0]);
  for (const std::string& part : std::span(parts).subspan(1))
    ptx.append(part, part.find(kEndOfHeader) + kEndOfHeader.size());
  return ptx;
}

absl::StatusOr<std::string> CompileToCubin(const KernelSet& kernels,
                                           const CompileOptions& options) {
  HLO_ASSIGN_OR_RETURN(Assembly assembly, Assemble(kernels, options, {}));
  return std::move(assembly.cubin);
}

absl::StatusOr<std::vector<KernelResources>> ResourcesOf(const KernelSet& kernels,
                                                         const CompileOptions& options) {
  HLO_ASSIGN_OR_RETURN(const Assembly assembly, Assemble(kernels, options, {"--verbose"}));
  return codegen::ParseResources(assembly.log, kernels.kernels());
}

}  // namespace hlo::gpu
