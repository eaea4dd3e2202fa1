// The stages that show a module to a person, and --summary.
#include <string>
#include <vector>

#include "hlo/driver/command_line.h"
#include "hlo/view/view.h"
#include "lib/driver/features.h"
#include "llvm/Support/CommandLine.h"

namespace hlo {
namespace {

llvm::cl::opt<std::string> summary_format(
    "summary", llvm::cl::ValueOptional, llvm::cl::value_desc("json"), llvm::cl::cat(FlagCategory()),
    llvm::cl::desc("Print ops, FLOPs, bytes, peak memory and loops in place of the module"));

template <void Print(const Module&, llvm::raw_ostream&)>
absl::Status Draw(const StageContext& context) {
  Print(context.module, context.out);
  return absl::OkStatus();
}

template <view::SummaryFormat kFormat>
absl::Status Summarize(const StageContext& context) {
  return view::PrintSummary(context.module, kFormat, context.out);
}

}  // namespace

std::vector<Stage> ViewStages() {
  return {
      {.name = "html",
       .summary = "A page for exploring the graph, which works offline",
       .run = Draw<view::PrintHtml>,
       .is_page = true},
      {"dot", "The graph, for Graphviz", Draw<view::PrintDot>},
      {"summary", "The same as --summary", Summarize<view::SummaryFormat::kText>},
      {"summary-json", "The same as --summary=json", Summarize<view::SummaryFormat::kJson>},
  };
}

absl::StatusOr<std::string> StageNameFromFlags(const std::string& stage) {
  if (summary_format.getNumOccurrences() == 0) return stage;
  if (!stage.empty()) return Error("--summary and --stage each say what to write; give one");
  const std::string& format = summary_format;
  if (format.empty() || format == "text") return "summary";
  if (format == "json") return "summary-json";
  return Error("unknown format '{}' for --summary; the formats are text and json", format);
}

}  // namespace hlo
