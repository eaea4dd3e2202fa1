// Protobuf's binary format, a field at a time. Most parts of a module repeat, so they are handled
// as bytes, and only the distinct ones become messages.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "llvm/Support/LEB128.h"

namespace hlo::proto {

enum class WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

struct WireField {
  bool Is(int wanted, WireType wanted_type) const {
    return number == wanted && type == wanted_type;
  }

  int number = 0;
  WireType type = WireType::kVarint;
  uint64_t integer = 0;    // Of kVarint.
  std::string_view bytes;  // Of the other types.
  std::string_view whole;  // With its tag.
};

// These remove what they read from the front of `bytes`, and return false if it is malformed.
inline bool TakeVarint(std::string_view& bytes, uint64_t& value) {
  constexpr size_t kMaxBytes = 10;  // As in protobuf. Past that, LLVM would shift out of range.
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  if (!bytes.empty() && *start < 0x80) {
    value = *start;
    bytes.remove_prefix(1);
    return true;
  }
  unsigned length = 0;
  const char* error = nullptr;
  value = llvm::decodeULEB128(start, &length, start + std::min(bytes.size(), kMaxBytes), &error);
  bytes.remove_prefix(length);
  return error == nullptr;
}
bool TakeField(std::string_view& bytes, WireField& field);

// Returns false if the message is malformed.
bool ForEachWireField(std::string_view message, auto visit) {
  for (WireField field; !message.empty(); visit(field)) {
    if (!TakeField(message, field)) return false;
  }
  return true;
}

// Of a repeated field, which may be packed. Returns false if it holds something else.
bool AppendIntegers(const WireField& field, std::vector<int64_t>& integers);

void PutVarint(std::string& out, uint64_t value);
void PutInteger(std::string& out, int number, int64_t value);
void PutBytes(std::string& out, int number, std::string_view bytes);
// Makes the bytes from `start` on into a field.
void WrapBytes(std::string& out, int number, size_t start);

}  // namespace hlo::proto
