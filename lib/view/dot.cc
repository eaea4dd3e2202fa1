// --stage=dot.
#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "hlo/view/view.h"
#include "lib/view/labels.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo::view {
namespace {

// For use between quotes, where Graphviz reads both backslashes and entities.
struct Text {
  std::string_view text;
};

llvm::raw_ostream& operator<<(llvm::raw_ostream& out, Text label) {
  constexpr size_t kMaxSize = 120;
  const auto is_plain = [](char c) {
    return c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '&';
  };
  if (label.text.size() <= kMaxSize && std::ranges::all_of(label.text, is_plain))
    return out << label.text;
  for (const char c : OneLine(Shorten(label.text, kMaxSize))) {
    out << (c == '"' || c == '\\' ? "\\" : "") << c << (c == '&' ? "amp;" : "");
  }
  return out;
}

struct Node {
  const Instruction* instruction;
};

llvm::raw_ostream& operator<<(llvm::raw_ostream& out, Node node) {
  return out << 'n' << node.instruction->parent()->id() << '_' << node.instruction->id();
}

void PrintNode(const Instruction& op, SourceLines& lines, llvm::raw_ostream& out) {
  out << "    " << Node{&op} << " [label=\"" << Text{op.name()} << "\\n"
      << Text{Headline(op)} << "\\n"
      << Text{ToString(op.shape())};
  if (const std::string& source = lines.Of(op); !source.empty()) out << "\\n" << Text{source};
  out << (op.is_root() ? "\", peripheries=2];\n" : "\"];\n");
}

void PrintEdgesTo(const Instruction& op, llvm::raw_ostream& out) {
  const auto edge = [&](const Instruction* from) -> llvm::raw_ostream& {
    return out << "  " << Node{from} << " -> " << Node{&op};
  };
  for (int64_t index = 0; const Instruction* operand : op.operands()) {
    edge(operand);
    if (op.operand_count() > 1) out << " [headlabel=" << index++ << ']';
    out << ";\n";
  }
  for (const Instruction* predecessor : op.ControlPredecessors())
    edge(predecessor) << " [style=dotted];\n";
  for (const Computation* callee : op.callees()) {
    edge(callee->root()) << " [style=dashed, ltail=cluster_" << callee->id() << "];\n";
  }
}

}  // namespace

void PrintDot(const Module& module, llvm::raw_ostream& out) {
  out << "digraph hlo {\n  label=\"" << Text{module.header().name} << "\";\n"
      << "  labelloc=t;\n  compound=true;\n  node [shape=box, style=rounded, fontsize=10];\n"
      << "  edge [fontsize=8];\n";
  const std::vector<Computation*> computations = module.Computations();
  SourceLines lines;
  for (const Computation* computation : computations) {
    out << "  subgraph cluster_" << computation->id() << " {\n    label=\""
        << (computation->is_entry() ? "ENTRY " : "") << Text{computation->name()} << "\";\n";
    for (const Instruction* op : computation->instructions()) PrintNode(*op, lines, out);
    out << "  }\n";
  }
  // An edge within a cluster would draw its other end into that cluster.
  for (const Computation* computation : computations) {
    for (const Instruction* instruction : computation->instructions()) {
      PrintEdgesTo(*instruction, out);
    }
  }
  out << "}\n";
}

}  // namespace hlo::view
