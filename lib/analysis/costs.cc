#include "hlo/analysis/costs.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>
#include <string_view>
#include <utility>

#include "hlo/analysis/kernel_cost.h"
#include "hlo/analysis/leaves.h"
#include "hlo/analysis/loop_analysis.h"

namespace hlo {
namespace {

double Saturate(double figure) { return std::min(figure, 1e300); }

// Of an array, or of the first array of a variadic op's result.
double ElementsOf(const Instruction& instruction) {
  const Shape shape = instruction.shape();
  return static_cast<double>(shape.leaf_count() == 0 ? 0 : LeafShape(shape, 0).element_count());
}

double BytesOf(const Instruction& instruction) {
  return static_cast<double>(instruction.shape().byte_size());
}

double SizeOf(Shape shape, int64_t dimension) {
  return std::max(static_cast<double>(shape.dimension(dimension)), 1.0);
}

double WindowSize(Window window) {
  double size = 1;
  for (const WindowDimension& dimension : window) {
    size = Saturate(size * static_cast<double>(dimension.size));
  }
  return size;
}

double DotFlops(const Instruction& dot) {
  double terms = 1;
  for (const int64_t dimension : dot.attrs<DotAttrs>().lhs_contracting_dims) {
    terms *=
        static_cast<double>(std::max<int64_t>(dot.operand(0)->shape().dimension(dimension), 0));
  }
  return 2 * terms * ElementsOf(dot);
}

// Padding counts as data, but the holes that lhs_dilate makes do not.
double ConvolutionFlops(const Instruction& convolution) {
  const auto& attrs = convolution.attrs<ConvolutionAttrs>();
  const Instruction& kernel = *convolution.operand(1);
  double terms =
      ElementsOf(kernel) / SizeOf(kernel.shape(), attrs.dimensions.kernel_output_feature());
  for (const WindowDimension& dimension : attrs.window) {
    terms /= static_cast<double>(dimension.base_dilation);
  }
  return std::round(2 * terms * ElementsOf(convolution));
}

// 5 n log2(n), the convention of FFT benchmarks, and half of that for real data.
double FftFlops(const Instruction& fft) {
  const auto& attrs = fft.attrs<FftAttrs>();
  double levels = 0;
  for (const int64_t length : attrs.lengths) {
    levels += std::log2(std::max(static_cast<double>(length), 1.0));
  }
  const bool is_real = attrs.type == FftType::kRfft || attrs.type == FftType::kIrfft;
  const double points = std::max(ElementsOf(fft), ElementsOf(*fft.operand(0)));
  return std::round((is_real ? 2.5 : 5) * points * levels);
}

// Of the square matrices that are the first operand.
double MatrixOrder(const Instruction& instruction) {
  const Shape matrices = instruction.operand(0)->shape();
  return SizeOf(matrices, matrices.rank() - 1);
}

const Instruction& UpdatesOf(const Instruction& instruction) {
  return *instruction.operand(instruction.Is(Opcode::kScatter) ? instruction.operand_count() - 1
                                                               : 1);
}

double BytesRead(const Instruction& user, int64_t operand) {
  if (operand == 0 && user.Is(Opcode::kSlice, Opcode::kDynamicSlice, Opcode::kGather)) {
    return BytesOf(user);
  }
  if (operand == 0 && user.Is(Opcode::kDynamicUpdateSlice)) return 0;
  if (user.Is(Opcode::kScatter) && operand < user.operand_count() / 2) {
    return BytesOf(UpdatesOf(user));
  }
  return BytesOf(*user.operand(operand));
}

double BytesWritten(const Instruction& instruction) {
  if (instruction.Is(Opcode::kDynamicUpdateSlice)) return BytesOf(UpdatesOf(instruction));
  if (!instruction.Is(Opcode::kScatter)) return BytesOf(instruction);
  const int64_t arrays = instruction.operand_count() / 2;
  return static_cast<double>(arrays) * BytesOf(UpdatesOf(instruction));
}

// Only parameters and results touch memory, and of those only the parts that are used.
double FusedBytes(const Computation& fused) {
  double bytes = 0;
  for (const Instruction* parameter : fused.parameters()) {
    double read = parameter->is_root() ? BytesOf(*parameter) : 0;
    for (const Use* use : parameter->uses()) read += BytesRead(*use->user(), use->operand_index());
    bytes += std::min(read, BytesOf(*parameter));
  }
  const auto written = [](const Instruction* result) {
    return BytesWritten(result->Is(Opcode::kBitcast) ? *result->operand(0) : *result);
  };
  if (!fused.root()->Is(Opcode::kTuple)) return bytes + written(fused.root());
  for (const Instruction* result : fused.root()->operands()) bytes += written(result);
  return bytes;
}

// What an earlier compiler found, for a counter that can no longer be followed.
std::optional<int64_t> DeclaredTripCount(const Instruction& loop) {
  constexpr std::string_view kKey = R"("known_trip_count":{"n":")";
  const std::string_view config = loop.backend_config();
  const size_t key = config.find(kKey);
  if (key == std::string_view::npos) return std::nullopt;
  int64_t trips = -1;
  std::from_chars(config.begin() + key + kKey.size(), config.end(), trips);
  return trips >= 0 ? std::optional(trips) : std::nullopt;
}

}  // namespace

Cost& Cost::operator+=(const Cost& other) {
  return *this = {Saturate(flops + other.flops), Saturate(bytes + other.bytes)};
}

Cost Cost::operator*(const Cost& factors) const {
  return {Saturate(flops * factors.flops), Saturate(bytes * factors.bytes)};
}

Costs::Costs(const Module& module) : tables_(module) {
  const std::vector<Computation*> order = module.CalleesFirst();
  LoopAnalysis loops(module);
  for (const Computation* computation : order) {
    Table& table = tables_[computation];
    table.rows = InstructionMap<Row>(*computation);
    for (const Instruction* instruction : computation->instructions()) {
      Row& row = table.rows[instruction];
      if (instruction->Is(Opcode::kWhile)) {
        row.trips = loops.TripCount(*instruction);
        if (!row.trips) row.trips = DeclaredTripCount(*instruction);
      }
      if (instruction->Is(Opcode::kConditional)) {
        row.costliest_branch = CostliestBranch(*instruction);
      }
      row.with_callees = row.own = {Saturate(OwnFlops(*instruction)), OwnBytes(*instruction)};
      for (int64_t index = 0; const Computation* callee : instruction->callees()) {
        row.with_callees += Of(*callee) * WeightOfCall(*instruction, index++);
      }
      table.total += row.with_callees;
    }
  }

  tables_[module.entry()].weight = {1, 1};
  for (const Computation* computation : order | std::views::reverse) {
    for (const Instruction* instruction : computation->instructions()) {
      for (int64_t index = 0; const Computation* callee : instruction->callees()) {
        tables_[callee].weight += tables_[computation].weight * WeightOfCall(*instruction, index++);
      }
    }
  }
}

double Costs::OwnFlops(const Instruction& instruction) const {
  const auto applied = [&](int64_t callee = 0) { return Of(*instruction.callee(callee)).flops; };
  const auto input = [&](int64_t operand = 0) { return ElementsOf(*instruction.operand(operand)); };
  const double elements = ElementsOf(instruction);
  switch (instruction.opcode()) {
    case Opcode::kDot:
    case Opcode::kRaggedDot:
    case Opcode::kScaledDot:
      return DotFlops(instruction);
    case Opcode::kConvolution:
      return ConvolutionFlops(instruction);
    case Opcode::kFft:
      return FftFlops(instruction);
    case Opcode::kCholesky:
      return std::round(elements * MatrixOrder(instruction) / 3);
    case Opcode::kTriangularSolve:
      return elements * MatrixOrder(instruction);
    case Opcode::kMap:
      return elements * applied();
    case Opcode::kReduce:
    case Opcode::kAllReduce:
    case Opcode::kAllReduceStart:
    case Opcode::kReduceScatter:
      return instruction.operand_count() == 0 ? 0 : input() * applied();
    case Opcode::kReduceWindow:
      return elements * static_cast<double>(TermsPerElement(instruction)) * applied();
    case Opcode::kSelectAndScatter: {
      const double window = WindowSize(instruction.attrs<SelectAndScatterAttrs>().window);
      return input(1) * Saturate(window * applied(SelectAndScatterAttrs::kSelect) +
                                 applied(SelectAndScatterAttrs::kScatter));
    }
    case Opcode::kScatter:
      return ElementsOf(UpdatesOf(instruction)) * applied();
    case Opcode::kScan:
      return applied() *
             SizeOf(instruction.operand(0)->shape(), instruction.attrs<ScanAttrs>().dimension);
    case Opcode::kSort: {
      const double length =
          SizeOf(instruction.operand(0)->shape(), instruction.attrs<SortAttrs>().dimension);
      return input() * std::ceil(std::log2(length)) * applied();
    }
    default:
      return instruction.HasTrait(kElementwise) ? elements : 0;
  }
}

double Costs::OwnBytes(const Instruction& instruction) {
  if (IsView(instruction) || IsFreeView(instruction) ||
      instruction.HasTrait(kControlFlow | kAsyncDone) ||
      instruction.Is(Opcode::kParameter, Opcode::kConstant, Opcode::kAsyncUpdate)) {
    return 0;
  }
  if (instruction.Is(Opcode::kFusion)) {
    std::optional<double>& bytes = tables_[instruction.callee()].fused_bytes;
    if (!bytes) bytes = FusedBytes(*instruction.callee());
    return *bytes;
  }
  double bytes = BytesWritten(instruction);
  for (int64_t i = 0; i < instruction.operand_count(); ++i) bytes += BytesRead(instruction, i);
  return bytes;
}

int64_t Costs::CostliestBranch(const Instruction& conditional) const {
  const auto branches = conditional.callees();
  const auto cost = [&](const Computation* branch) {
    return std::pair(Of(*branch).flops, Of(*branch).bytes);
  };
  return std::ranges::max_element(branches, {}, cost) - branches.begin();
}

Cost Costs::WeightOfCall(const Instruction& caller, int64_t callee) const {
  if (caller.Is(Opcode::kFusion)) return {.flops = 1, .bytes = 0};
  // What an op applies to elements is part of its own cost.
  double runs = caller.HasTrait(kControlFlow) ? 1 : 0;
  if (caller.Is(Opcode::kWhile)) {
    runs = static_cast<double>(TripCount(caller).value_or(1)) + (callee == WhileAttrs::kCondition);
  } else if (caller.Is(Opcode::kConditional)) {
    runs = callee == RowOf(caller).costliest_branch;
  }
  return {runs, runs};
}

}  // namespace hlo
