// What the rewrites for cuBLASLt, cuDNN and cuFFT have in common.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "hlo/analysis/call_graph.h"
#include "hlo/gpu/library_call.h"
#include "hlo/ir/builder.h"
#include "hlo/transforms/rewriter.h"

namespace hlo::gpu {

enum class Library : uint8_t { kCublasLt, kCudnn, kCudnnAttention, kCufft };

// Builds the fusion of one library call in place of `origin`.
class LibraryFusion {
 public:
  explicit LibraryFusion(Instruction* origin);

  // Builds inside the fusion.
  Builder& inside() { return inside_; }
  // Adds an operand, and returns the parameter that stands for it.
  Instruction* Take(Instruction* operand);
  // Makes the fusion with `outside`.
  Instruction* Finish(Builder& outside, Library library, Instruction* root);

 private:
  const Instruction* origin_;
  Builder inside_;
  std::vector<Instruction*> operands_;
};

// Whether its instructions are launches. What an async-start wraps must stay one instruction.
bool MayHoldCalls(const Computation& computation, const CallGraph& graph);

// The opcode with which a reduce of one array combines two elements, if that is all that it does.
std::optional<Opcode> CombinerOf(const Instruction& reduce);

// Whether the op's precision lets products of `type` be rounded to TF32.
bool MayUseTf32(ElementType type, List<Precision> precisions, DotAlgorithm algorithm);

// Whether cuBLASLt multiplies these two types of f8.
bool AreF8Operands(ElementType a, ElementType b);

// The options of gpu-libraries.
struct LibraryRules {
  int64_t min_products = 0;
  bool allow_relu = false;
  bool allow_gelu = false;
  bool allow_f8 = false;
};

// Each replaces the op with a call, or else returns why it is better left to a generated kernel.
using Refusal = std::optional<std::string_view>;
Refusal RewriteDot(Instruction* dot, const LibraryRules& rules, Rewriter& rewriter);
Refusal RewriteConvolution(Instruction* convolution, int64_t min_products, Rewriter& rewriter);
Refusal RewriteFft(Instruction* fft, int64_t min_products, Rewriter& rewriter);

// Each takes the root of a fusion, all of whose arrays are static and dense.
std::optional<LibraryCall> DescribeMatmul(Instruction* root, bool allow_tf32);
std::optional<LibraryCall> DescribeConvolution(Instruction* root, bool allow_tf32);
std::optional<LibraryCall> DescribeFft(Instruction* root);
// This takes the fusion itself.
std::optional<LibraryCall> DescribeAttention(const Instruction& fusion);

}  // namespace hlo::gpu
