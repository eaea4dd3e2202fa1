#include <cstdint>
#include <span>
#include <string>

#include "hlo/runtime/kernel_report.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo::gpu {
namespace {

std::string Ratio(double count, double least) {
  return least > 0 ? Format("{:.2f}", count / least) : "-";
}

void WriteFields(const KernelReport& report, llvm::json::OStream& json) {
  const Traffic& traffic = report.traffic;
  json.attribute("name", llvm::StringRef(report.name));
  json.attribute("form", llvm::StringRef(report.form));
  json.attribute("launches", report.launches);
  json.attribute("estimated_us", report.seconds * 1e6);
  json.attribute("blocks", report.blocks);
  json.attribute("threads", report.threads);
  json.attribute("registers", report.resources.registers);
  json.attribute("stack_bytes", report.resources.stack_bytes);
  json.attribute("spill_bytes", report.resources.spill_bytes);
  json.attribute("occupancy", report.occupancy);
  json.attribute("waves", report.waves);
  json.attribute("sectors", traffic.sectors);
  json.attribute("least_sectors", traffic.least_sectors);
  json.attribute("requested_sectors", traffic.requested_sectors);
  json.attribute("least_requested_sectors", traffic.least_requested_sectors);
  json.attribute("requested_bytes", traffic.requested_bytes);
  json.attribute("wide_bytes", traffic.wide_bytes);
  json.attribute("widest_bytes", traffic.widest_bytes);
  json.attribute("shared_turns", traffic.shared_turns);
  json.attribute("least_shared_turns", traffic.least_shared_turns);
  json.attribute("sampled_blocks", traffic.sampled_blocks);
  json.attribute("cut_short", traffic.is_cut_short);
  json.attributeArray("misses", [&] {
    for (const llvm::StringRef miss : report.misses) json.value(miss);
  });
}

}  // namespace

void PrintKernelTable(std::span<const KernelReport> reports, llvm::raw_ostream& out) {
  out << "   est. us launches   blocks threads regs spills occupancy   waves        MB sectors "
         "requests bits banks  kernel (form)\n";
  for (const KernelReport& report : reports) {
    const Traffic& traffic = report.traffic;
    out << Format("{:10.1f} {:8.0f} {:8} {:7} {:4} {:6} {:8.0f}% {:7.2f} ", report.seconds * 1e6,
                  report.launches, report.blocks, report.threads, report.resources.registers,
                  report.resources.spill_bytes, 100 * report.occupancy, report.waves)
        << Format("{:8.2f}{} {:>7} {:>8} {:4} {:>5}  {} ({})", traffic.sectors * 32 / 1e6,
                  traffic.is_cut_short ? '+' : ' ', Ratio(traffic.sectors, traffic.least_sectors),
                  Ratio(traffic.requested_sectors, traffic.least_requested_sectors),
                  8 * traffic.widest_bytes, Ratio(traffic.shared_turns, traffic.least_shared_turns),
                  report.name, report.form)
        << (report.misses.empty() ? "" : ", misses: " + Join(report.misses)) << '\n';
  }
}

void PrintKernelJson(std::span<const KernelReport> reports, llvm::raw_ostream& out) {
  llvm::json::OStream json(out, 2);
  json.array([&] {
    for (const KernelReport& report : reports) json.object([&] { WriteFields(report, json); });
  });
  out << '\n';
}

}  // namespace hlo::gpu
