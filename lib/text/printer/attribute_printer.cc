#include "lib/text/printer/attribute_printer.h"

#include <algorithm>

#include "hlo/ir/attribute_fields.h"
#include "hlo/ir/computation.h"
#include "hlo/support/format.h"
#include "lib/text/printer/annotation_printer.h"
#include "lib/text/printer/literal_printer.h"
#include "lib/text/printer/sharding_printer.h"
#include "lib/text/window_fields.h"

namespace hlo::text {
namespace {

using text::WriteValue;

void WriteValue(TextBuffer& out, bool value) { out << (value ? "true" : "false"); }
void WriteValue(TextBuffer& out, int64_t value) { out << value; }
void WriteValue(TextBuffer& out, float value) { out << Format("{:g}", value); }
void WriteValue(TextBuffer& out, Symbol value) { WriteString(out, value.view()); }
void WriteValue(TextBuffer& out, Shape value) { out << value.text(); }
void WriteValue(TextBuffer& out, IntList value) { out.Integers(value); }
void WriteValue(TextBuffer& out, const Literal* value) { WriteLiteralWithShapes(out, *value); }
void WriteValue(TextBuffer& out, const ReplicaGroups& value) { WriteReplicaGroups(out, value); }
void WriteValue(TextBuffer& out, SpelledEnum auto value) { out << ToString(value); }

void WriteList(TextBuffer& out, const auto& items, std::string_view separator) {
  out << '{';
  out.Items(items, separator, [&](const auto& item) { WriteValue(out, item); });
  out << '}';
}

void WriteValue(TextBuffer& out, List<IntList> lists) { WriteList(out, lists, ","); }
void WriteValue(TextBuffer& out, List<Precision> precisions) { WriteList(out, precisions, ","); }
void WriteValue(TextBuffer& out, List<Shape> shapes) { WriteList(out, shapes, ", "); }

void WriteValue(TextBuffer& out, List<SliceDimension> ranges) {
  const bool has_strides =
      std::ranges::any_of(ranges, [](auto& range) { return range.stride != 1; });
  out << '{';
  out.Items(ranges, ", ", [&](const SliceDimension& range) {
    out << '[' << range.start << ':' << range.limit;
    if (has_strides) out << ':' << range.stride;
    out << ']';
  });
  out << '}';
}

void WriteValue(TextBuffer& out, List<PadDimension> padding) {
  const bool has_interior =
      std::ranges::any_of(padding, [](auto& pad) { return pad.interior != 0; });
  out.Items(padding, "x", [&](const PadDimension& pad) {
    out << pad.low << '_' << pad.high;
    if (has_interior) out << '_' << pad.interior;
  });
}

void WriteValue(TextBuffer& out, Window window) {
  out << '{';
  for (const WindowField& field : kWindowFields) {
    const bool is_size = field.member == &WindowDimension::size;
    const bool is_pad = field.member == &WindowDimension::padding_low;
    const auto is_shown = [&](const WindowDimension& dimension) {
      return is_size || dimension.*field.member != WindowDimension().*field.member ||
             (is_pad && dimension.padding_high != 0);
    };
    if (std::ranges::none_of(window, is_shown)) continue;
    out << (is_size ? "" : " ") << field.name << '=';
    out.Items(window, "x", [&](const WindowDimension& dimension) {
      out << dimension.*field.member;
      if (is_pad) out << '_' << dimension.padding_high;
    });
  }
  out << '}';
}

void WriteLabels(TextBuffer& out, const ConvolutionDimensions::Labels& labels, char batch,
                 char feature) {
  std::string text;
  const auto place = [&](size_t position, char label) {
    if (position >= text.size()) text.resize(position + 1, '?');
    text[position] = label;
  };
  place(labels.batch, batch);
  place(labels.feature, feature);
  for (char digit = '0'; const int64_t position : labels.spatial) place(position, digit++);
  out << text;
}

void WriteValue(TextBuffer& out, const ConvolutionDimensions& dimensions) {
  WriteLabels(out, dimensions.input, 'b', 'f');
  WriteLabels(out << '_', dimensions.kernel, 'o', 'i');
  WriteLabels(out << "->", dimensions.output, 'b', 'f');
}

void WriteValue(TextBuffer& out, const SparsityConfig& config) {
  const auto write = [&](std::string_view side, const SparsityConfig::Operand& operand) {
    out << side << "={sparsity=" << operand.non_zero << 'x' << operand.block_size
        << " dimension=" << operand.dimension << " stride=" << operand.stride << '}';
  };
  const bool has_lhs = config.lhs != SparsityConfig::Operand();
  out << '{';
  if (has_lhs) write("lhs", config.lhs);
  if (config.rhs != SparsityConfig::Operand()) write(has_lhs ? " rhs" : "rhs", config.rhs);
  out << '}';
}

void WriteValue(TextBuffer& out, const ResultAccuracy& accuracy) {
  if (accuracy.mode != ResultAccuracy::Mode::kTolerance) {
    out << "{mode=" << ToString(accuracy.mode) << '}';
  } else {
    out << Format("{{tolerance={{atol={:g},rtol={:g},ulps={}}}}}", accuracy.atol, accuracy.rtol,
                  accuracy.ulps);
  }
}

void WriteValue(TextBuffer& out, const DomainShardings& domain) {
  WriteSharding(out << "{kind=\"sharding\", entry=", *domain.entry, /*with_metadata=*/false);
  WriteSharding(out << ", exit=", *domain.exit, /*with_metadata=*/false);
  out << '}';
}

template <typename T>
void WriteValue(TextBuffer& out, const std::optional<T>& value) {
  WriteValue(out, *value);
}

void WriteCallees(TextBuffer& out, const Instruction& caller, std::string_view name, int position) {
  if (caller.callees().empty()) return;
  out << ", " << name;
  if (position != CalleeField::kAllCallees) {
    out << "=%" << caller.callee(position)->name();
    return;
  }
  out << "={";
  out.Items(caller.callees(), ", ",
            [&](const Computation* callee) { out << '%' << callee->name(); });
  out << '}';
}

enum class Fields : uint8_t { kEarly, kEarlyValues, kLate };

template <typename Attrs>
void WriteFields(TextBuffer& out, const Instruction& instruction, Fields which) {
  const Attrs& attrs = instruction.attrs<Attrs>();
  ForEachField<Attrs>(instruction.opcode(), [&](const auto& field) {
    if constexpr (requires { field.member; }) {
      const auto& value = attrs.*field.member;
      if (field.is_late != (which == Fields::kLate)) return;
      if (field.presence == Presence::kOptional && value == kDefaultAttrs<Attrs>.*field.member)
        return;
      out << ", " << field.name << '=';
      if (field.is_braced) out << '{';
      WriteValue(out, value);
      if (field.is_braced) out << '}';
    } else if (which == Fields::kEarly) {
      WriteCallees(out, instruction, field.name, field.position);
    }
  });
}

void WriteFields(TextBuffer& out, const Instruction& instruction, Fields which) {
  WithAttrsType(instruction.opcode(),
                [&]<typename Attrs>() { WriteFields<Attrs>(out, instruction, which); });
}

void WriteBranches(TextBuffer& out, const Instruction& conditional) {
  if (conditional.operand(0)->element_type() == ElementType::kPred) {
    WriteCallees(out, conditional, "true_computation", 0);
    WriteCallees(out, conditional, "false_computation", 1);
  } else {
    WriteCallees(out, conditional, "branch_computations", CalleeField::kAllCallees);
  }
}

}  // namespace

void WriteValue(TextBuffer& out, List<bool> flags) { WriteList(out, flags, ","); }

void WriteValue(TextBuffer& out, List<OutputOperandAlias> aliases) {
  out << '{';
  out.Items(aliases, ", ", [&](const OutputOperandAlias& alias) {
    out.Integers(alias.output_index);
    (out << ": (" << alias.operand << ", ").Integers(alias.operand_index);
    out << ')';
  });
  out << '}';
}

void WriteAttributes(TextBuffer& out, const Instruction& instruction) {
  if (instruction.Is(Opcode::kConditional)) return WriteBranches(out, instruction);
  if (instruction.Is(Opcode::kMap))
    (out << ", dimensions=").Integers(Iota(instruction.shape().rank()));
  WriteFields(out, instruction, Fields::kEarly);
}

void WriteAttributesWithoutCallees(TextBuffer& out, const Instruction& instruction) {
  WriteFields(out, instruction, Fields::kEarlyValues);
}

void WriteLateAttributes(TextBuffer& out, const Instruction& instruction) {
  if (instruction.HasTrait(kElementwise)) WriteFields(out, instruction, Fields::kLate);
}

}  // namespace hlo::text
