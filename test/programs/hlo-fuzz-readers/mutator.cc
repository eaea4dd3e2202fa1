// Edits of text by token, group and line. An edit of random bytes rarely leaves a module that
// parses, let alone a valid one, so the verifier and the passes would see little.
#include <algorithm>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hlo/ir/element_type.h"
#include "hlo/ir/names.h"
#include "hlo/ir/opcode.h"
#include "test/programs/hlo-fuzz-readers/libfuzzer.h"
#include "test/programs/hlo-fuzz-readers/wire_mutator.h"
#include "test/programs/hlo-fuzz/random.h"

namespace hlo::fuzz {
namespace {

constexpr std::string_view kEdgeNumbers[] = {"0",
                                             "1",
                                             "2",
                                             "3",
                                             "-1",
                                             "-2",
                                             "7",
                                             "8",
                                             "31",
                                             "32",
                                             "63",
                                             "64",
                                             "65",
                                             "127",
                                             "128",
                                             "255",
                                             "256",
                                             "65536",
                                             "2147483647",
                                             "2147483648",
                                             "-2147483648",
                                             "4294967296",
                                             "4611686018427387904",
                                             "9223372036854775807",
                                             "-9223372036854775807",
                                             "-9223372036854775808"};

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// Slices of a text, by kind.
struct Pieces {
  explicit Pieces(std::string_view text) {
    std::vector<size_t> open;
    size_t line = 0;
    size_t attribute = text.npos;
    for (size_t i = 0, end = 0; i < text.size(); i = end) {
      const char c = text[i];
      end = i + 1;
      if (IsDigit(c)) {
        while (end < text.size() && IsDigit(text[end])) ++end;
        numbers.push_back(text.substr(i, end - i));
      } else if (c >= 'A' && IsNameCharacter(c) && (c != 'x' || i == 0 || !IsDigit(text[i - 1]))) {
        while (end < text.size() && IsNameCharacter(text[end])) ++end;
        const char next = end < text.size() ? text[end] : ' ';
        (next == '[' ? types : next == '(' ? opcodes : names).push_back(text.substr(i, end - i));
      } else if (c == '(' || c == '[' || c == '{') {
        open.push_back(i);
      } else if ((c == ')' || c == ']' || c == '}') && !open.empty()) {
        groups.push_back(text.substr(open.back(), end - open.back()));
        open.pop_back();
      } else if (c == '\n' || (c == ',' && (open.empty() || open.back() < line))) {
        if (attribute != text.npos) attributes.push_back(text.substr(attribute, i - attribute));
        attribute = c == ',' ? i : text.npos;
        if (c == '\n') lines.push_back(text.substr(line, end - line)), line = end;
      }
    }
  }

  std::vector<std::string_view> numbers, types, opcodes, names, groups, attributes, lines;
};

// Changes a text, with pieces of a donor that may be the same text.
class Mutator {
 public:
  Mutator(std::string_view text, std::string_view donor, Random& random)
      : text_(text),
        own_(text),
        donor_(text.data() == donor.data() ? own_ : Pieces(donor)),
        random_(random) {}

  std::string Mutate() {
    switch (random_.Below(12)) {
      case 0:
      case 1:
      case 2:
        return Swap(own_.numbers, random_.From(std::span(kEdgeNumbers)));
      case 3:
        return Swap(own_.types, random_.From(std::span(kElementTypes)).spelling);
      case 4:
        return Swap(own_.opcodes, random_.From(std::span(kOpcodes)).spelling);
      case 5:
      case 6:
        return Replace(Pick(own_.names), Pick(donor_.names));
      case 7:
      case 8:
        return ChangeGroup();
      case 9:
        return Replace(Pick(own_.attributes), random_.Percent(50) ? "" : Pick(donor_.attributes));
      case 10: {
        const std::string_view line = Pick(own_.lines);
        return Replace(line.substr(line.empty() ? 0 : line.size() - 1, 0), Pick(donor_.attributes));
      }
      default:
        return random_.Percent(50) ? Replace(Pick(own_.lines), "")
                                   : Replace(Pick(own_.lines).substr(0, 0), Pick(donor_.lines));
    }
  }

 private:
  std::string_view Pick(const std::vector<std::string_view>& pieces) {
    return pieces.empty() ? text_.substr(0, 0) : random_.From(pieces);
  }

  std::string Replace(std::string_view piece, std::string_view replacement) const {
    return std::string(text_).replace(piece.data() - text_.data(), piece.size(), replacement);
  }

  // Replaces one piece or, since that more often keeps a module valid, all that are spelled alike.
  std::string Swap(const std::vector<std::string_view>& pieces, std::string_view replacement) {
    return Swap(pieces, Pick(pieces), replacement);
  }
  std::string Swap(const std::vector<std::string_view>& pieces, std::string_view old,
                   std::string_view replacement) {
    if (random_.Percent(40)) return Replace(old, replacement);
    std::string result;
    const char* done = text_.data();
    for (const std::string_view piece : pieces) {
      if (piece != old) continue;
      result.append(done, piece.data()).append(replacement);
      done = piece.data() + piece.size();
    }
    return result.append(done, text_.data() + text_.size());
  }

  std::string ChangeGroup() {
    const std::string_view group = Pick(own_.groups);
    if (group.empty()) return std::string(text_);
    std::string changed(group);
    if (random_.Percent(15)) {
      changed = {group.front(), group.back()};
    } else if (random_.Percent(20)) {
      changed.insert(1, std::string(Pick(own_.numbers)) + (group.size() > 2 ? "," : ""));
    } else if (group.front() == '[' && random_.Percent(20)) {
      changed.insert(1, random_.Percent(80) ? "<=" : "?,");
    } else {
      for (int tries = 0; tries < 8 && (tries == 0 || !changed.starts_with(group[0])); ++tries) {
        changed = Pick(donor_.groups);
      }
    }
    return Swap(own_.groups, group, changed);
  }

  std::string_view text_;
  Pieces own_;
  Pieces donor_;
  Random& random_;
};

std::string_view AsText(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

size_t Store(const std::string& text, uint8_t* out, size_t max_size) {
  const size_t size = std::min(text.size(), max_size);
  std::copy_n(text.begin(), size, out);
  return size;
}

}  // namespace
}  // namespace hlo::fuzz

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  using namespace hlo::fuzz;
  Random random(seed);
  const std::string_view text = AsText(data, size);
  if (random.Percent(text.starts_with("\x93NUMPY") ? 80 : 20)) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  // A binary proto starts with its field 1, whose tag is a newline, and has control characters.
  if (text.starts_with('\n') && text.contains('\x12')) {
    return Store(MutateMessage(text, random), data, max_size);
  }
  return Store(Mutator(text, text, random).Mutate(), data, max_size);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other,
                                 size_t other_size, uint8_t* out, size_t max_size, unsigned seed) {
  using namespace hlo::fuzz;
  Random random(seed);
  return Store(Mutator(AsText(data, size), AsText(other, other_size), random).Mutate(), out,
               max_size);
}
