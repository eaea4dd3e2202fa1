#include "lib/proto/wire.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hlo::proto {
namespace {

constexpr int kTypeBits = 3;
constexpr int kMaxVarintBytes = 10;

void PutTag(std::string& out, int number, WireType type) {
  PutVarint(out, number << kTypeBits | std::to_underlying(type));
}

}  // namespace

bool TakeField(std::string_view& bytes, WireField& field) {
  const char* start = bytes.data();
  uint64_t tag = 0;
  if (!TakeVarint(bytes, tag) || tag >> kTypeBits == 0 || tag > UINT32_MAX) return false;
  field = {.number = static_cast<int>(tag >> kTypeBits),
           .type = static_cast<WireType>(tag % (1 << kTypeBits))};
  uint64_t size = 0;
  if (field.type == WireType::kFixed32 || field.type == WireType::kFixed64) {
    size = field.type == WireType::kFixed32 ? 4 : 8;
  } else if (field.type == WireType::kBytes) {
    if (!TakeVarint(bytes, size)) return false;
  } else if (field.type != WireType::kVarint || !TakeVarint(bytes, field.integer)) {
    return false;
  }
  if (size > bytes.size()) return false;
  field.bytes = bytes.substr(0, size);
  bytes.remove_prefix(size);
  field.whole = {start, bytes.data()};
  return true;
}

bool AppendIntegers(const WireField& field, std::vector<int64_t>& integers) {
  if (field.type == WireType::kVarint) {
    integers.push_back(static_cast<int64_t>(field.integer));
    return true;
  }
  if (field.type != WireType::kBytes) return false;
  for (std::string_view packed = field.bytes; !packed.empty();) {
    uint64_t value = 0;
    if (!TakeVarint(packed, value)) return false;
    integers.push_back(static_cast<int64_t>(value));
  }
  return true;
}

void PutVarint(std::string& out, uint64_t value) {
  if (value < 0x80) return out.push_back(static_cast<char>(value));
  uint8_t bytes[kMaxVarintBytes];
  out.append(reinterpret_cast<const char*>(bytes), llvm::encodeULEB128(value, bytes));
}

void PutInteger(std::string& out, int number, int64_t value) {
  PutTag(out, number, WireType::kVarint);
  PutVarint(out, value);
}

void PutBytes(std::string& out, int number, std::string_view bytes) {
  PutTag(out, number, WireType::kBytes);
  PutVarint(out, bytes.size());
  out.append(bytes);
}

void WrapBytes(std::string& out, int number, size_t start) {
  std::string header;
  PutTag(header, number, WireType::kBytes);
  PutVarint(header, out.size() - start);
  out.insert(start, header);
}

}  // namespace hlo::proto
