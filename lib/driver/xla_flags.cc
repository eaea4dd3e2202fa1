#include "lib/driver/xla_flags.h"

#include <algorithm>
#include <ranges>

#include "hlo/driver/command_line.h"
#include "hlo/ir/names.h"
#include "hlo/support/output.h"
#include "hlo/support/suggest.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Regex.h"

namespace hlo {
namespace {

namespace cl = llvm::cl;

// Leaves room for the rest of a file's name.
constexpr size_t kLongestModuleName = 120;

struct XlaFlags {
  cl::cat category{FlagCategory()};
  cl::opt<std::string> dump_to{"xla_dump_to", cl::value_desc("dir"), category,
                               cl::desc("Write the module there, before and after the passes")};
  cl::opt<std::string> dump_pattern{"xla_dump_hlo_pass_re", cl::value_desc("regex"), category,
                                    cl::desc("Also write it after each pass whose name matches")};
  cl::list<std::string> disabled{"xla_disable_hlo_passes", cl::value_desc("a,b"),
                                 cl::CommaSeparated, category,
                                 cl::desc("Skip these passes, in any pipeline")};
};

const XlaFlags& Flags() {
  static XlaFlags flags;
  return flags;
}

// Names files as XLA does: module_0000.NAME.0003.after_PASS.txt.
class FolderDumper : public ModuleDumper {
 public:
  FolderDumper(const PrintOptions& options, std::optional<llvm::Regex> pattern)
      : options_(options), pattern_(std::move(pattern)) {}

  absl::Status DumpInput(const Module& module) override {
    prefix_ = Format("{}/module_{:04}.{}", Flags().dump_to.getValue(), module_count_++,
                     SanitizeName(module.header().name).substr(0, kLongestModuleName));
    step_count_ = 0;
    return Dump(module, "before_optimizations");
  }

  absl::Status DumpResult(const Module& module) override {
    return Dump(module, "after_optimizations");
  }

  // As in XLA, a pattern for all passes leaves out those that change nothing.
  absl::Status AfterPass(const PassInfo& pass, const Module& module, bool changed) override {
    const auto matches = [&](std::string_view name) { return pattern_->match(name); };
    if (!pattern_ || std::ranges::none_of(NamesOf(pass), matches)) return absl::OkStatus();
    if (!changed && Flags().dump_pattern == ".*") return absl::OkStatus();
    return Dump(module, Format("{:04}.after_{}", step_count_++, pass.name));
  }

 private:
  absl::Status Dump(const Module& module, std::string_view suffix) const {
    return WriteOutput(Format("{}.{}.txt", prefix_, suffix), [&](llvm::raw_ostream& out) {
      PrintModule(module, out, options_);
      return absl::OkStatus();
    });
  }

  PrintOptions options_;
  std::optional<llvm::Regex> pattern_;
  std::string prefix_;
  int64_t module_count_ = 0;
  int64_t step_count_ = 0;
};

}  // namespace

void RegisterXlaFlags() { Flags(); }

absl::Status NoSuchXlaFlag(std::string_view name) {
  std::vector<std::string_view> known = FlagNames();
  std::erase_if(known, [](std::string_view flag) { return !flag.starts_with("xla_"); });
  return Error("XLA's flag --{} has no counterpart here{}", name, DidYouMean(name, known))
      .Note({}, "those that do are --{}", Join(known, ", --"));
}

absl::StatusOr<std::vector<const PassInfo*>> DisabledPasses(std::span<const PassInfo> passes) {
  std::vector<const PassInfo*> disabled;
  for (const std::string& name : Flags().disabled) {
    if (name.empty()) continue;
    HLO_ASSIGN_OR_RETURN(disabled.emplace_back(), FindPass(name, passes));
  }
  return disabled;
}

absl::StatusOr<std::unique_ptr<ModuleDumper>> ModuleDumper::FromFlags(const PrintOptions& options) {
  const std::string& folder = Flags().dump_to;
  const std::string& pattern_text = Flags().dump_pattern;
  if (folder.empty()) {
    if (pattern_text.empty()) return nullptr;
    return Error("--xla_dump_hlo_pass_re needs --xla_dump_to; --print-after-all prints to stderr");
  }
  std::optional<llvm::Regex> pattern;
  if (std::string fault; !pattern_text.empty() && !pattern.emplace(pattern_text).isValid(fault)) {
    return Error("--xla_dump_hlo_pass_re='{}' is not a regular expression: {}", pattern_text,
                 fault);
  }
  HLO_RETURN_IF_ERROR(CreateDirectory(folder));
  return std::make_unique<FolderDumper>(options, std::move(pattern));
}

}  // namespace hlo
