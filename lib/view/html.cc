// --stage=html: page/page.html, with its style, its scripts and the module filled in.
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "hlo/analysis/costs.h"
#include "hlo/ir/verifier.h"
#include "hlo/support/format.h"
#include "hlo/text/printer.h"
#include "hlo/view/view.h"
#include "lib/view/labels.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/raw_ostream.h"

#ifdef __clang__
#pragma clang diagnostic ignored "-Wc23-extensions"
#endif

namespace hlo::view {
namespace {

constexpr unsigned char kPage[] = {
#embed "page/page.html"
};
constexpr unsigned char kStyle[] = {
#embed "page/style.css"
};
constexpr unsigned char kModelScript[] = {
#embed "page/model.js"
};
constexpr unsigned char kGraphScript[] = {
#embed "page/graph.js"
};
constexpr unsigned char kPanelsScript[] = {
#embed "page/panels.js"
};
constexpr unsigned char kDagre[] = {
#embed "dagre/dagre.min.js"
};
constexpr unsigned char kDagreLicense[] = {
#embed "dagre/LICENSE"
};

constexpr size_t kMaxTextSize = 4000;

std::string_view TextOf(std::span<const unsigned char> file) {
  return {reinterpret_cast<const char*>(file.data()), file.size()};
}

// Writes what page/model.js reads. Instructions and computations are named by their positions, and
// text that repeats by its position in "strings".
class ModuleWriter {
 public:
  ModuleWriter(const Module& module, llvm::raw_ostream& out)
      : module_(module), json_(out), computation_positions_(module) {
    if (Verify(module).ok()) costs_.emplace(module);
  }

  void Write() {
    const std::vector<Computation*> computations = module_.Computations();
    for (int64_t position = 0; const Computation* computation : computations) {
      computation_positions_[computation] = position++;
    }
    json_.object([&] {
      json_.attribute("name", ValidUtf8(module_.header().name));
      json_.attribute("valid", costs_.has_value());
      json_.attribute("entry", computation_positions_[module_.entry()]);
      json_.attributeArray("computations", [&] {
        for (const Computation* computation : computations) WriteComputation(*computation);
      });
      json_.attributeArray("frames", [&] { WriteFrames(); });
      json_.attributeArray("strings", [&] {
        for (const std::string& text : strings_) json_.value(text);
      });
    });
  }

 private:
  void WriteComputation(const Computation& computation) {
    positions_ = InstructionMap<int64_t>(computation);
    for (int64_t position = 0; const Instruction* instruction : computation.instructions()) {
      positions_[instruction] = position++;
    }
    json_.array([&] {
      json_.value(ValidUtf8(computation.name()));
      json_.value(positions_[computation.root()]);
      WriteCost(costs_ ? costs_->Of(computation) : Cost());
      json_.array([&] {
        for (const Instruction* instruction : computation.instructions()) {
          json_.array([&] { WriteInstruction(*instruction); });
        }
      });
    });
  }

  void WriteInstruction(const Instruction& instruction) {
    json_.value(ValidUtf8(instruction.name()));
    WriteShared(Headline(instruction));
    WriteShared(Shorten(ToString(instruction.shape()), kMaxTextSize));
    json_.value(
        Shorten(PrintInstruction(instruction, {.elide_large_constants = true}), kMaxTextSize));
    WritePositions(instruction.operands());
    WritePositions(instruction.ControlPredecessors());
    json_.array([&] {
      for (const Computation* callee : instruction.callees()) {
        json_.value(computation_positions_[callee]);
      }
    });
    WriteShared(ValidUtf8(instruction.metadata().Decode().op_name));
    WriteShared(lines_.Of(instruction));
    json_.value(instruction.metadata().stack_frame_id());
    WriteCost(costs_ ? costs_->Of(instruction) : Cost());
    // As text, since JavaScript would round it.
    if (const auto trips = costs_ ? costs_->TripCount(instruction) : std::nullopt) {
      json_.value(std::to_string(*trips));
    }
  }

  void WriteFrames() {
    const FrameTable& table = module_.frames();
    for (const FrameTable::Frame& frame : table.frames) {
      const uint32_t function = table.file_locations[frame.file_location_id - 1].function_name_id;
      json_.array([&] {
        WriteShared(SourceLineOf(table, frame));
        WriteShared(ValidUtf8(table.function_names[function - 1]));
        json_.value(frame.parent_id);
      });
    }
  }

  void WritePositions(std::span<Instruction* const> instructions) {
    json_.array([&] {
      for (const Instruction* instruction : instructions) json_.value(positions_[instruction]);
    });
  }

  void WriteCost(const Cost& cost) {
    // Integers print much sooner.
    for (const double figure : {cost.flops, cost.bytes}) {
      figure < 1e15 && figure == std::floor(figure) ? json_.value(static_cast<int64_t>(figure))
                                                    : json_.value(figure);
    }
  }

  void WriteShared(const std::string& text) {
    const auto [entry, is_new] = string_positions_.try_emplace(text, std::ssize(strings_));
    if (is_new) strings_.push_back(text);
    json_.value(entry->second);
  }

  const Module& module_;
  llvm::json::OStream json_;
  std::optional<Costs> costs_;
  SourceLines lines_;
  ComputationMap<int64_t> computation_positions_;
  InstructionMap<int64_t> positions_;  // In the computation being written.
  std::vector<std::string> strings_;
  absl::flat_hash_map<std::string, int64_t> string_positions_;
};

// Without a '<', no text of the module can end the script element or open a comment in it.
void PrintModuleData(const Module& module, llvm::raw_ostream& out) {
  std::string json;
  llvm::raw_string_ostream stream(json);
  ModuleWriter(module, stream).Write();
  std::string_view rest = json;
  for (size_t at = 0; (at = rest.find('<')) != std::string_view::npos; rest.remove_prefix(at + 1)) {
    out << rest.substr(0, at) << "\\u003c";
  }
  out << rest;
}

}  // namespace

void PrintHtml(const Module& module, llvm::raw_ostream& out) {
  std::string_view rest = TextOf(kPage);
  const auto advance_to = [&](std::string_view name) -> llvm::raw_ostream& {
    const std::string marker = Format("{{{{{}}}}}", name);
    const size_t at = rest.find(marker);
    out << rest.substr(0, at);
    rest.remove_prefix(at + marker.size());
    return out;
  };
  advance_to("style.css") << TextOf(kStyle);
  PrintModuleData(module, advance_to("module"));
  advance_to("LICENSE") << TextOf(kDagreLicense);
  advance_to("dagre.min.js") << TextOf(kDagre);
  advance_to("model.js") << TextOf(kModelScript);
  advance_to("graph.js") << TextOf(kGraphScript);
  advance_to("panels.js") << TextOf(kPanelsScript);
  out << rest;
}

}  // namespace hlo::view
