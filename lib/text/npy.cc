// A file is a magic string, a version, the length of a header, the header, and then the elements.
// The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
#include "hlo/text/npy.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <vector>

#include "hlo/support/limits.h"
#include "hlo/support/output.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo {
namespace {

using llvm::StringRef;

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kAlignment = 64;

// NumPy's letter for the kind of a type; V, for raw items, if it lacks the type.
char KindLetter(ElementType type) {
  if (type == ElementType::kPred) return 'b';
  if (IsComplex(type)) return 'c';
  if (IsInteger(type) && BitWidth(type) >= 8) return IsSigned(type) ? 'i' : 'u';
  return IsFloat(type) && BitWidth(type) >= 16 && type != ElementType::kBF16 ? 'f' : 'V';
}

struct Header {
  StringRef descr;
  bool is_column_major = false;
  std::vector<int64_t> sizes;
};

bool Consume(StringRef& text, StringRef token) {
  text = text.ltrim();
  return text.consume_front(token);
}

std::optional<StringRef> ConsumeString(StringRef& text) {
  const StringRef quote = text.ltrim().take_front();
  if ((quote != "'" && quote != "\"") || !Consume(text, quote) || !text.contains(quote))
    return std::nullopt;
  const auto [content, rest] = text.split(quote);
  text = rest;
  return content;
}

bool ConsumeSizes(StringRef& text, std::vector<int64_t>& sizes) {
  if (!Consume(text, "(")) return false;
  while (!Consume(text, ")")) {
    if (text.consumeInteger(10, sizes.emplace_back()) || sizes.back() < 0) return false;
    Consume(text, "L");  // As Python 2 wrote a long.
    Consume(text, ",");
  }
  return true;
}

std::optional<Header> ParseHeader(StringRef text) {
  Header header;
  bool has_shape = false;
  if (!Consume(text, "{")) return std::nullopt;
  while (!Consume(text, "}")) {
    const std::optional<StringRef> key = ConsumeString(text);
    if (!key || !Consume(text, ":")) return std::nullopt;
    if (*key == "descr") {
      header.descr = ConsumeString(text).value_or("");
      if (header.descr.empty()) return std::nullopt;
    } else if (*key == "fortran_order") {
      header.is_column_major = Consume(text, "True");
      if (!header.is_column_major && !Consume(text, "False")) return std::nullopt;
    } else if (*key != "shape" || std::exchange(has_shape, true) ||
               !ConsumeSizes(text, header.sizes)) {
      return std::nullopt;
    }
    Consume(text, ",");
  }
  if (!has_shape || header.descr.empty()) return std::nullopt;
  return header;
}

// Takes the header off the front of a file.
absl::StatusOr<Header> ConsumeHeader(const std::string& path, StringRef& file) {
  if (!file.consume_front(kMagic) || file.size() < 6) {
    return Error("'{}' is not a .npy file{}", path,
                 file.starts_with("PK") ? "; it may be a .npz archive of them" : "");
  }
  const int version = static_cast<uint8_t>(file[0]);
  if (version < 1 || version > 3)
    return Error("'{}' is of .npy version {}, but 1 to 3 are known", path, version);
  uint32_t length = 0;
  const size_t length_size = version == 1 ? 2 : 4;
  std::memcpy(&length, file.data() + 2, length_size);
  file = file.drop_front(2 + length_size);
  const std::optional<Header> header = ParseHeader(file.take_front(length));
  if (!header || length > file.size())
    return Error("the header of '{}' does not describe an array of numbers", path);
  if (std::ssize(header->sizes) > kMaxRank)
    return Error("'{}' has more than {} dimensions", path, kMaxRank);
  file = file.drop_front(length);
  return *header;
}

absl::StatusOr<ElementType> TypeOf(const std::string& path, StringRef descr,
                                   std::optional<ElementType> raw_type) {
  const StringRef code = descr.ltrim("<>|=");
  const auto is_stored_as = [&](ElementType type) {
    return IsArrayType(type) && code == Format("{}{}", KindLetter(type), ByteWidth(type));
  };
  // ml_dtypes files one of its types under the letter of floats.
  if (code == "f1") return ElementType::kF8E5M2;
  if (code.starts_with("V")) {
    if (raw_type && is_stored_as(*raw_type)) return *raw_type;
    return Error("'{}' holds raw items ('{}'){}", path, std::string_view(descr),
                 raw_type ? Format(", which cannot be read as {}", *raw_type) : "");
  }
  for (const ElementTypeInfo& info : kElementTypes) {
    if (is_stored_as(info.type)) return info.type;
  }
  return Error("'{}' holds elements of NumPy's type '{}', which HLO lacks", path,
               std::string_view(descr));
}

void CopyFromColumnMajor(const char* from, Literal& array) {
  const IntList sizes = array.shape().dimensions();
  const int width = ByteWidth(array.shape().element_type());
  std::vector<int64_t> strides = {width};
  for (const int64_t size : sizes) strides.push_back(strides.back() * size);
  std::vector<int64_t> index(sizes.size());
  for (size_t done = 0; done < array.bytes().size(); done += width) {
    std::memcpy(&array.mutable_bytes()[done], from, width);
    for (int64_t d = sizes.size() - 1; d >= 0; --d) {
      if (++index[d] < sizes[d]) {
        from += strides[d];
        break;
      }
      from -= strides[d] * (std::exchange(index[d], 0) - 1);
    }
  }
}

}  // namespace

absl::StatusOr<Literal> ParseNpy(std::string_view file, const std::string& path,
                                 std::optional<ElementType> raw_type) {
  StringRef data = file;
  HLO_ASSIGN_OR_RETURN(const Header header, ConsumeHeader(path, data));
  HLO_ASSIGN_OR_RETURN(const ElementType type, TypeOf(path, header.descr, raw_type));
  const Shape shape = Shape::Array(type, header.sizes);
  if (std::cmp_less(data.size(), shape.byte_size())) {
    return Error("'{}' is cut short: {} needs {}, but it has {}", path, shape,
                 Count(shape.byte_size(), "byte"), data.size());
  }

  Literal array = Literal::Uninitialized(shape);
  const std::span<std::byte> bytes = array.mutable_bytes();
  if (header.is_column_major && !bytes.empty()) {
    CopyFromColumnMajor(data.begin(), array);
  } else {
    std::memcpy(bytes.data(), data.data(), bytes.size());
  }
  const size_t part_width = ByteWidth(PartType(type));
  for (size_t i = 0; header.descr[0] == '>' && i < bytes.size(); i += part_width) {
    std::ranges::reverse(bytes.subspan(i, part_width));
  }
  if (type == ElementType::kPred || BitWidth(type) < 8) {
    for (int64_t i = 0; i < shape.element_count(); ++i) {
      array.SetBits(
          i, type == ElementType::kPred ? int64_t{array.GetBits(i) != 0} : array.GetInteger(i));
    }
  }
  return array;
}

absl::StatusOr<Literal> ReadNpy(const std::string& path, std::optional<ElementType> raw_type) {
  const auto buffer =
      llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!buffer) return Error("cannot read '{}': {}", path, buffer.getError().message());
  return ParseNpy((*buffer)->getBuffer(), path, raw_type);
}

absl::Status WriteNpy(const std::string& path, const Literal& array) {
  const Shape shape = array.shape();
  const ElementType type = shape.element_type();
  const char letter = KindLetter(type);
  std::string header =
      Format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
             letter == 'V' || ByteWidth(type) == 1 ? '|' : '<', letter, ByteWidth(type),
             Join(shape.dimensions()), shape.rank() == 1 ? "," : "");
  header.append(kAlignment - (kMagic.size() + 4 + header.size() + 1) % kAlignment, ' ');
  header += '\n';
  return WriteOutput(path, [&](llvm::raw_ostream& out) {
    out << kMagic << '\1' << '\0' << static_cast<char>(header.size() % 256)
        << static_cast<char>(header.size() / 256) << header;
    const std::span<const char> bytes = array.data<char>();
    if (BitWidth(type) >= 8) {
      out.write(bytes.data(), bytes.size());
    } else {
      // ml_dtypes keeps the spare bits of a byte clear.
      for (const char byte : bytes) out << static_cast<char>(byte & ((1 << BitWidth(type)) - 1));
    }
    return absl::OkStatus();
  });
}

}  // namespace hlo
