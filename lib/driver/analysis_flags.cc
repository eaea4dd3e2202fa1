// --print-analysis.
#include <algorithm>
#include <string>
#include <vector>

#include "hlo/analysis/print_analysis.h"
#include "hlo/driver/command_line.h"
#include "hlo/gpu/buffer_assignment.h"
#include "hlo/support/suggest.h"
#include "lib/driver/features.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo {
namespace {

llvm::cl::opt<std::string> analysis_name(
    "print-analysis", llvm::cl::value_desc("name"), llvm::cl::cat(FlagCategory()),
    llvm::cl::desc("Print an analysis in place of the module: call-graph, dataflow, aliasing, "
                   "liveness, loops or buffers"));

absl::StatusOr<std::string> PrintBuffers(const Module& module) {
  HLO_ASSIGN_OR_RETURN(const gpu::BufferAssignment assignment, gpu::AssignBuffers(module));
  return gpu::PrintBufferAssignment(module, assignment);
}

absl::Status PrintAnalysis(const StageContext& context) {
  std::vector<AnalysisPrinter> printers(std::from_range, AnalysisPrinters());
  printers.push_back({"buffers", PrintBuffers});
  const std::string_view name = analysis_name.getValue();
  const auto found = std::ranges::find(printers, name, &AnalysisPrinter::name);
  if (found == printers.end()) {
    std::vector<std::string_view> names;
    names.reserve(printers.size());
    for (const AnalysisPrinter& printer : printers) names.push_back(printer.name);
    return Error("unknown analysis '{}'{}; the analyses are {}", name, DidYouMean(name, names),
                 Join(names));
  }
  HLO_ASSIGN_OR_RETURN(const std::string text, found->print(context.module));
  context.out << text;
  return absl::OkStatus();
}

}  // namespace

std::optional<Stage> AnalysisStageFromFlags() {
  if (analysis_name.getNumOccurrences() == 0) return std::nullopt;
  return Stage{kAnalysisStage, "An analysis of the module", PrintAnalysis};
}

}  // namespace hlo
