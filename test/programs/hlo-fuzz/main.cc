// hlo-fuzz: the property tests. It generates modules from seeds, and checks that each survives text
// and a random pipeline. What fails is reduced and printed as a lit test.
#include <algorithm>
#include <sstream>

#include "hlo/gpu/pipeline.h"
#include "hlo/support/output.h"
#include "hlo/support/source.h"
#include "hlo/text/printer.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/raw_ostream.h"
#include "test/programs/hlo-fuzz/generator.h"
#include "test/programs/hlo-fuzz/isolation.h"
#include "test/programs/hlo-fuzz/properties.h"
#include "test/programs/hlo-fuzz/reducer.h"

namespace hlo::fuzz {
namespace {

namespace cl = llvm::cl;

cl::OptionCategory category("Options");
cl::opt<uint64_t> first_seed("seed", cl::desc("The first seed"), cl::cat(category));
cl::opt<uint64_t> count("count", cl::desc("How many modules"), cl::init(100), cl::cat(category));
cl::opt<std::string> fixed_passes("passes", cl::desc("Use this pipeline, or -O, not random ones"),
                                  cl::cat(category));
cl::opt<unsigned> ops("ops", cl::desc("About how many ops an entry has"), cl::init(12),
                      cl::cat(category));
cl::opt<unsigned> max_dimension("max-dimension",
                                cl::desc("The largest size of a dimension, from 4 up"), cl::init(4),
                                cl::cat(category));
cl::opt<bool> portable("portable", cl::desc("Only modules on which all platforms must agree"),
                       cl::cat(category));
cl::opt<std::string> output_directory("write", cl::desc("Write DIR/SEED.hlo, and check nothing"),
                                      cl::value_desc("DIR"), cl::cat(category));
cl::opt<unsigned> max_findings("max-findings", cl::desc("Stop after this many"), cl::init(3),
                               cl::cat(category));
cl::opt<bool> no_reduce("no-reduce", cl::desc("Print one line for each finding"),
                        cl::cat(category));

// Modules that share a process, unless one of them fails.
constexpr uint64_t kBatch = 50;
constexpr int kSecondsPerModule = 20;

std::unique_ptr<Module> Generate(uint64_t seed) {
  return GenerateModule(seed, {.portable = portable,
                               .ops = std::max(1U, ops.getValue()),
                               .max_dimension = std::max(4U, max_dimension.getValue())});
}

std::vector<PassInfo> AllPasses() {
  std::vector<PassInfo> passes = StandardPasses();
  passes.append_range(gpu::GpuPasses());
  return passes;
}

absl::Status WriteModules() {
  HLO_RETURN_IF_ERROR(CreateDirectory(output_directory));
  for (uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    HLO_RETURN_IF_ERROR(WriteText(Format("{}/{}.hlo", output_directory.getValue(), seed),
                                  PrintModule(*Generate(seed))));
  }
  return absl::OkStatus();
}

// Or a mistyped --passes would be reported as a finding in each module.
absl::Status CheckFixedPasses() {
  if (fixed_passes.empty() || fixed_passes == "-O") return absl::OkStatus();
  return ParsePipeline(fixed_passes, AllPasses()).status();
}

class Campaign {
 public:
  // Returns whether nothing was found.
  bool Run() {
    const uint64_t end = first_seed + count;
    for (uint64_t seed = first_seed; seed < end && findings_ < max_findings; seed += kBatch) {
      const uint64_t batch_end = std::min(end, seed + kBatch);
      if (CheckSeeds(seed, batch_end).ok()) continue;
      for (uint64_t one = seed; one < batch_end && findings_ < max_findings; ++one) {
        if (const absl::Status status = CheckSeeds(one, one + 1); !status.ok()) Report(one, status);
      }
    }
    for (const PassInfo& pass : passes_) {
      llvm::outs() << Format("{:>8} changes by {}\n", changes_[std::string(pass.name)], pass.name);
    }
    llvm::outs() << Format("{}, {}\n", Count(passed_ + findings_, "module"),
                           Count(findings_, "finding"));
    return findings_ == 0;
  }

 private:
  Treatment TreatmentOf(uint64_t seed) const {
    if (fixed_passes.empty()) return ChooseTreatment(seed, passes_);
    return {.steps = {fixed_passes == "-O" ? StandardStep() : fixed_passes}};
  }

  absl::Status CheckSeeds(uint64_t begin, uint64_t end) {
    const auto check_and_count = [&]() -> absl::StatusOr<std::string> {
      for (uint64_t seed = begin; seed < end; ++seed) {
        HLO_ASSIGN_OR_RETURN(const std::string text, Properties::CheckRoundTrip(*Generate(seed)));
        HLO_RETURN_IF_ERROR(properties_.CheckTreatment(text, TreatmentOf(seed)).status());
      }
      std::string counts;
      for (const auto& [name, runs] : properties_.changes())
        counts += Format("{} {}\n", name, runs);
      return counts;
    };
    const int seconds = kSecondsPerModule + static_cast<int>(end - begin);
    HLO_ASSIGN_OR_RETURN(const std::string counts,
                         Isolated(check_and_count, seconds, /*silent=*/end - begin > 1));
    passed_ += end - begin;
    std::istringstream lines(counts);
    std::string name;
    for (int64_t runs = 0; lines >> name >> runs;) changes_[name] += runs;
    return absl::OkStatus();
  }

  void Report(uint64_t seed, const absl::Status& status) {
    findings_ += 1;
    Finding finding = {.treatment = TreatmentOf(seed), .failure = MessageOf(status)};
    const auto text = Isolated([&] { return PrintModule(*Generate(seed)); }, kSecondsPerModule);
    if (text.ok() && !no_reduce) {
      finding.text = *text;
      finding = Reduce(std::move(finding), properties_);
    }
    llvm::outs() << Format("// Seed {}: {}\n", seed, finding.failure);
    if (!finding.text.empty()) {
      llvm::outs() << Format("// RUN: hlo-opt %s --passes='{}' --verify-each {}\n{}",
                             Join(finding.treatment.steps, ","),
                             finding.treatment.fast_math ? "--fast-math" : "--check-equivalence",
                             finding.text);
    }
    llvm::outs().flush();
  }

  std::vector<PassInfo> passes_ = AllPasses();
  Properties properties_{passes_};
  std::map<std::string, int64_t> changes_;
  int64_t passed_ = 0;
  int64_t findings_ = 0;
};

}  // namespace
}  // namespace hlo::fuzz

int main(int argc, char** argv) {
  using namespace hlo::fuzz;
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, "Checks passes and text on random modules\n");
  const absl::Status status = output_directory.empty() ? CheckFixedPasses() : WriteModules();
  if (!status.ok()) {
    hlo::ReportError(status, nullptr, "hlo-fuzz");
    return 1;
  }
  return !output_directory.empty() || Campaign().Run() ? 0 : 1;
}
