#include <string>
#include <utility>

#include "hlo/codegen/cubin.h"
#include "hlo/codegen/program.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo::gpu {

absl::Status WriteArtifact(Artifact artifact, const Module& module, const CompileOptions& options,
                           llvm::raw_ostream& out) {
  HLO_ASSIGN_OR_RETURN(const Program program, BuildProgram(module, options));
  const KernelSet& kernels = program.kernels;
  const auto write = [&](const absl::StatusOr<std::string>& bytes) {
    if (bytes.ok()) out << *bytes;
    return bytes.status();
  };
  switch (artifact) {
    case Artifact::kBuffers:
      return write(PrintBufferAssignment(module, program.buffers));
    case Artifact::kThunks:
      PrintLaunchPlan(program.plan, out);
      return absl::OkStatus();
    case Artifact::kLlvm:
      return write(LlvmIr(kernels.kernels(), kernels.options()));
    case Artifact::kLinkedLlvm:
      return write(LinkedLlvmIr(kernels));
    case Artifact::kPtx:
      return write(CompileToPtx(kernels, options));
    case Artifact::kCubin:
      return write(CompileToCubin(kernels, options));
  }
  std::unreachable();
}

}  // namespace hlo::gpu
