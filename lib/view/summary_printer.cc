// Prints a summary as text or as JSON.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hlo/analysis/leaves.h"
#include "hlo/ir/verifier.h"
#include "hlo/support/format.h"
#include "hlo/view/view.h"
#include "lib/view/labels.h"
#include "lib/view/summary.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo::view {
namespace {

constexpr size_t kRowsOfText = 20;

std::string Scaled(double figure, double base, std::span<const std::string_view> units) {
  size_t unit = 0;
  for (; figure >= base && unit + 1 < units.size(); ++unit) figure /= base;
  if (figure >= base) return Format("{:.2e}{}", figure, units[unit]);
  return Format("{:.{}f}{}", figure, unit == 0 ? 0 : 2, units[unit]);
}

std::string Flops(double flops) {
  constexpr std::string_view kUnits[] = {"", " k", " M", " G", " T", " P", " E"};
  return Scaled(flops, 1000, kUnits);
}

std::string Bytes(double bytes) {
  constexpr std::string_view kUnits[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
  return Scaled(bytes, 1024, kUnits);
}

using TableRow = std::vector<std::string>;

// `alignment` has '<' or '>' for each column. The first row is the heading.
void PrintTable(std::vector<TableRow> rows, std::string_view alignment, size_t limit,
                llvm::raw_ostream& out) {
  if (rows.size() == 1) return;
  const size_t omitted = rows.size() - 1 - std::min(rows.size() - 1, limit);
  rows.resize(rows.size() - omitted);
  std::vector<size_t> widths(alignment.size());
  for (const TableRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  out << '\n';
  for (const TableRow& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line += (alignment[i] == '<' ? row[i] + padding : padding + row[i]) + "  ";
    }
    out << OneLine(line.substr(0, line.find_last_not_of(' ') + 1)) << '\n';
  }
  if (omitted > 0) out << Format("... and {} more, which --summary=json lists\n", omitted);
}

void PrintGroups(std::string title, std::span<const Group> groups, size_t limit,
                 llvm::raw_ostream& out) {
  std::vector<TableRow> rows = {{std::move(title), "Count", "FLOPs", "Bytes"}};
  for (const auto& [name, count, cost] : groups) {
    rows.push_back({name, std::to_string(count), Flops(cost.flops), Bytes(cost.bytes)});
  }
  PrintTable(std::move(rows), "<>>>", limit, out);
}

void PrintTotals(const Summary& summary, llvm::raw_ostream& out) {
  const Module& module = summary.module;
  const MemoryUse& memory = summary.memory;
  const Cost total = summary.costs.Of(*module.entry());
  out << Format("Module       {}: {} in {}\n", OneLine(ValidUtf8(module.header().name)),
                Count(module.InstructionCount(), "instruction"),
                Count(std::ssize(module.Computations()), "computation"))
      << Format("FLOPs        {}\nBytes moved  {}\n", Flops(total.flops), Bytes(total.bytes))
      << Format("Peak memory  {} at {}, with {} of parameters and {} of constants\n",
                Bytes(memory.peak_bytes), memory.peak_at->name(), Bytes(memory.parameter_bytes),
                Bytes(memory.constant_bytes));
  if (summary.unknown_trip_counts > 0) {
    out << Format("Not counted  trips after the first, in {} of unknown length\n",
                  Count(summary.unknown_trip_counts, "loop"));
  }
  if (summary.custom_calls > 0) {
    out << Format("Not counted  the FLOPs of {}\n", Count(summary.custom_calls, "custom-call"));
  }
}

void PrintText(const Summary& summary, llvm::raw_ostream& out) {
  PrintTotals(summary, out);
  PrintGroups("Op", summary.ops, summary.ops.size(), out);
  PrintGroups("Source line", summary.lines, kRowsOfText, out);

  SourceLines lines;
  std::vector<TableRow> arrays = {{"Largest buffers", "Size", "Shape", "Source"}};
  for (const auto& [instruction, shape] : summary.memory.arrays) {
    arrays.push_back({std::string(instruction->name()),
                      Bytes(static_cast<double>(LeafBytes(shape))), std::string(ToString(shape)),
                      lines.Of(*instruction)});
  }
  PrintTable(std::move(arrays), "<><<", kRowsOfText, out);

  std::vector<TableRow> loops = {{"Loop", "Trips", "FLOPs", "Bytes", "Source"}};
  for (const Instruction* loop : summary.loops) {
    const std::optional<int64_t> trips = summary.costs.TripCount(*loop);
    const Cost cost = summary.costs.Of(*loop);
    loops.push_back({std::string(loop->name()), trips ? std::to_string(*trips) : "?",
                     Flops(cost.flops), Bytes(cost.bytes), lines.Of(*loop)});
  }
  PrintTable(std::move(loops), "<>>><", kRowsOfText, out);
}

class JsonPrinter {
 public:
  JsonPrinter(const Summary& summary, llvm::raw_ostream& out) : summary_(summary), json_(out, 2) {}

  void Print() {
    const Module& module = summary_.module;
    json_.object([&] {
      json_.attribute("module", ValidUtf8(module.header().name));
      json_.attribute("instructions", module.InstructionCount());
      json_.attribute("computations", std::ssize(module.Computations()));
      PrintCost(summary_.costs.Of(*module.entry()));
      json_.attribute("unknown_trip_counts", summary_.unknown_trip_counts);
      json_.attribute("custom_calls", summary_.custom_calls);
      json_.attributeObject("memory", [&] { PrintMemory(summary_.memory); });
      json_.attributeArray("ops", [&] { PrintGroups("opcode", summary_.ops); });
      json_.attributeArray("source_lines", [&] { PrintGroups("source", summary_.lines); });
      json_.attributeArray("loops", [&] { PrintLoops(); });
    });
  }

 private:
  void PrintCost(const Cost& cost) {
    json_.attribute("flops", cost.flops);
    json_.attribute("bytes", cost.bytes);
  }

  void PrintPlace(const Instruction& instruction) {
    const std::string& source = lines_.Of(instruction);
    json_.attribute("name", ValidUtf8(instruction.name()));
    json_.attribute("computation", ValidUtf8(instruction.parent()->name()));
    json_.attribute("source", source.empty() ? llvm::json::Value(nullptr) : source);
  }

  void PrintMemory(const MemoryUse& memory) {
    json_.attribute("peak_bytes", memory.peak_bytes);
    json_.attributeObject("peak_at", [&] { PrintPlace(*memory.peak_at); });
    json_.attribute("parameter_bytes", memory.parameter_bytes);
    json_.attribute("constant_bytes", memory.constant_bytes);
    json_.attributeArray("largest_buffers", [&] {
      for (const Array& array : memory.arrays) {
        json_.object([&] {
          PrintPlace(*array.instruction);
          json_.attribute("shape", llvm::StringRef(ToString(array.shape)));
          json_.attribute("bytes", LeafBytes(array.shape));
        });
      }
    });
  }

  void PrintGroups(llvm::StringRef key, std::span<const Group> groups) {
    for (const Group& group : groups) {
      json_.object([&] {
        json_.attribute(key, group.name);
        json_.attribute("count", group.count);
        PrintCost(group.cost);
      });
    }
  }

  void PrintLoops() {
    for (const Instruction* loop : summary_.loops) {
      json_.object([&] {
        PrintPlace(*loop);
        json_.attribute("trip_count", summary_.costs.TripCount(*loop));
        PrintCost(summary_.costs.Of(*loop));
      });
    }
  }

  const Summary& summary_;
  SourceLines lines_;
  llvm::json::OStream json_;
};

}  // namespace

absl::Status PrintSummary(const Module& module, SummaryFormat format, llvm::raw_ostream& out) {
  if (const absl::Status status = Verify(module); !status.ok()) {
    return Error(status).Note({}, "a summary needs a valid module");
  }
  HLO_ASSIGN_OR_RETURN(const Summary summary, Summarize(module));
  if (format == SummaryFormat::kText) {
    PrintText(summary, out);
  } else {
    JsonPrinter(summary, out).Print();
    out << '\n';
  }
  return absl::OkStatus();
}

}  // namespace hlo::view
