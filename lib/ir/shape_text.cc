// The spelling of shapes, which messages need as well as the printer.
#include "hlo/ir/shape.h"
#include "hlo/support/format.h"

namespace hlo {
namespace {

void AppendTile(IntList sizes, std::string& text) {
  text += '(';
  for (const int64_t& size : sizes) {
    if (&size != sizes.begin()) text += ',';
    text += size == LayoutDetails::kCombinedTileSize ? "*" : std::to_string(size);
  }
  text += ')';
}

void AppendDetails(const LayoutDetails& details, std::string& text) {
  text += details.tiles.empty() ? ":" : ":T";
  for (const IntList tile : details.tiles) AppendTile(tile, text);
  if (details.tail_padding_alignment != 1) text += Format("L({})", details.tail_padding_alignment);
  if (details.index_bits != 0) text += Format("#(u{})", details.index_bits);
  if (details.pointer_bits != 0) text += Format("*(u{})", details.pointer_bits);
  if (details.element_bits != 0) text += Format("E({})", details.element_bits);
  if (details.memory_space != 0) text += Format("S({})", details.memory_space);
  if (!details.splits.empty()) text += "SC";
  for (const LayoutDetails::Split& split : details.splits) {
    text += Format("({}:{})", split.dimension, Join(split.points, ","));
  }
  if (details.dynamic_metadata_bytes != 0) text += Format("M({})", details.dynamic_metadata_bytes);
}

void AppendArray(Shape shape, bool with_layout, std::string& text) {
  text += ToString(shape.element_type());
  text += '[';
  for (int64_t i = 0; i < shape.rank(); ++i) {
    if (i > 0) text += ',';
    if (shape.dimension(i) == kUnboundedSize) {
      text += '?';
    } else {
      if (shape.is_dynamic_dimension(i)) text += "<=";
      text += std::to_string(shape.dimension(i));
    }
  }
  text += ']';
  if (!with_layout || shape.layout() == Layout()) return;
  text += '{';
  text += Join(shape.layout().minor_to_major, ",");
  if (shape.layout().details) AppendDetails(*shape.layout().details, text);
  text += '}';
}

// Inner tuples are spelled out anew, since keeping their text would be quadratic in the depth.
void AppendElements(Shape shape, bool with_layout, std::string& text) {
  text += shape.is_buffer() ? "b(" : "(";
  for (int64_t index = 0; const Shape element : shape.elements()) {
    if (index > 0) text += ", ";
    if (HasIndexComment(index)) text += Format("/*index={}*/", index);
    ++index;
    if (element.is_tuple()) {
      AppendElements(element, with_layout, text);
    } else {
      text += with_layout ? element.text() : element.text_without_layout();
    }
  }
  text += ')';
}

}  // namespace

Symbol Shape::BuildText(Spelling spelling) const {
  std::string text;
  if (is_tuple() || is_buffer()) {
    AppendElements(*this, spelling == kWithLayout, text);
  } else {
    AppendArray(*this, spelling == kWithLayout, text);
  }
  const Symbol symbol(text);
  data_->text[spelling].store(symbol, std::memory_order_release);
  return symbol;
}

}  // namespace hlo
