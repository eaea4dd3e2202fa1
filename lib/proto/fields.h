// Moves values between a struct and the fields of a message, in either direction, so that each
// attribute's field is named once.
#pragma once

#include <bitset>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "hlo/ir/attribute_fields.h"
#include "lib/proto/conversion.h"

namespace hlo::proto {

class Fields {
 public:
  Fields(const Message& in, Conversion& conversion) : in_(&in), conversion_(&conversion) {}
  Fields(Message* out, Conversion& conversion) : in_(out), out_(out), conversion_(&conversion) {}

  bool reads() const { return out_ == nullptr; }
  Conversion& conversion() const { return *conversion_; }
  template <typename Proto>
  const Proto& in() const {
    return static_cast<const Proto&>(*in_);
  }
  template <typename Proto>
  Proto& out() const {
    return static_cast<Proto&>(*out_);
  }

  // Finds a field, and notes that it has been seen to. Names are string literals throughout.
  const FieldDescriptor* Use(const char* name);
  bool WasUsed(const FieldDescriptor* field) const { return used_[field->index()]; }
  // Whether the message has the field, or when writing, `is_set`.
  bool Has(const char* name, bool is_set);
  // The fields of a message inside this one. Writing creates it.
  Fields Part(const char* name);

  // An integer also serves for a field of bool, and for the number of an enumerator.
  void Map(const char* name, int64_t& value);
  void Map(const char* name, bool& value);
  void Map(const char* name, float& value);
  void Map(const char* name, double& value);
  void Map(const char* name, Symbol& value);
  void Map(const char* name, IntList& values);
  void Map(const char* name, List<bool>& values);

  // A string holds the value's spelling. An enumerator is named `prefix` and that in capitals.
  template <SpelledEnum Enum>
  void Map(const char* name, Enum& value, std::string_view prefix = "") {
    const int index =
        MapChoice(name, static_cast<int>(value), EnumSpellings<Enum>::kValues, prefix);
    value = static_cast<Enum>(index);
  }

  // A list of messages, each through map_item(fields, item).
  template <typename T>
  void MapItems(const char* name, List<T>& list, auto map_item) {
    const FieldDescriptor* field = Use(name);
    std::vector<T> items = list.ToVector();
    if (reads()) items.resize(in_->GetReflection()->FieldSize(*in_, field));
    for (size_t i = 0; i < items.size(); ++i) {
      Fields item = Item(field, i);
      map_item(item, items[i]);
    }
    list = items;
  }

 private:
  int MapChoice(const char* name, int index, std::span<const std::string_view> spellings,
                std::string_view prefix);
  Fields Item(const FieldDescriptor* field, int index);

  const Message* in_;
  Message* out_ = nullptr;
  Conversion* conversion_;
  std::bitset<128> used_;
};

}  // namespace hlo::proto
