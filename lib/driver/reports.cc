#include "lib/driver/reports.h"

#include <algorithm>

namespace hlo {

std::string ListPasses(std::span<const PassInfo> passes) {
  std::vector<PassInfo> sorted(passes.begin(), passes.end());
  std::ranges::sort(sorted, {}, &PassInfo::name);
  std::string text;
  for (const PassInfo& pass : sorted) {
    text += Format("{}\n    {}\n", pass.name, pass.summary);
    if (!pass.xla_names.empty()) text += Format("    also: {}\n", pass.xla_names);
    for (const PassOption& option : pass.options) {
      text += Format("    option {}={}: {}\n", option.name, option.default_value, option.help);
    }
  }
  return text;
}

std::string ListStages(std::span<const Stage> stages) {
  std::string text;
  for (const Stage& stage : stages) text += Format("{:<26} {}\n", stage.name, stage.summary);
  return text;
}

std::string TimeReport(std::span<const PassManager::PassRecord> passes,
                       std::span<const PhaseTime> phases) {
  std::string text = "        ms  runs  changed  step\n";
  double total = 0;
  for (const PassManager::PassRecord& record : passes) {
    text += Format("{:10.3f} {:5} {:8}  {}\n", 1e3 * record.seconds, record.runs,
                   record.changing_runs, record.pass->name);
    total += record.seconds;
  }
  for (const PhaseTime& phase : phases) {
    text += Format("{:10.3f} {:14}  ({})\n", 1e3 * phase.seconds, "", phase.name);
    total += phase.seconds;
  }
  return text + Format("{:10.3f} {:14}  total\n", 1e3 * total, "");
}

std::string StatsReport(std::span<const PassManager::PassRecord> passes) {
  std::string text;
  for (const PassManager::PassRecord& record : passes) {
    for (const auto& [counter, count] : record.counters) {
      text += Format("{:10} {}: {}\n", count, record.pass->name, counter);
    }
  }
  return text;
}

}  // namespace hlo
