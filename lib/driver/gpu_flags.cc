#include "hlo/driver/gpu_flags.h"

#include "hlo/driver/command_line.h"
#include "llvm/Support/CommandLine.h"

namespace hlo {
namespace {

namespace cl = llvm::cl;

cl::opt<bool> no_libraries("no-libraries", cl::cat(FlagCategory()),
                           cl::desc("Generate every kernel; call no cuBLASLt, cuDNN or cuFFT"));
cl::opt<bool> no_tf32("no-tf32", cl::cat(FlagCategory()),
                      cl::desc("Never round the f32 operands of dots and convolutions to TF32"));
cl::opt<bool> no_attention("no-cudnn-attention", cl::cat(FlagCategory()),
                           cl::desc("Leave attention as separate dots and a softmax"));
cl::opt<bool> no_loop_kernels("no-loop-kernels", cl::cat(FlagCategory()),
                              cl::desc("Launch the kernels of a loop anew on each trip"));

}  // namespace

gpu::LibraryOptions LibraryOptionsFromFlags() {
  return {.enabled = !no_libraries, .allow_tf32 = !no_tf32, .use_attention = !no_attention};
}

bool LoopKernelsFromFlags() { return !no_loop_kernels; }

}  // namespace hlo
