#include "lib/proto/fields.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "hlo/support/escape.h"
#include "llvm/ADT/StringRef.h"

namespace hlo::proto {

const FieldDescriptor* Fields::Use(const char* name) {
  const google::protobuf::Descriptor* type = in_->GetDescriptor();
  const FieldDescriptor*& field = conversion_->fields_by_name[{type, name}];
  if (!field) field = type->FindFieldByName(name);
  assert(field);
  used_[field->index()] = true;
  return field;
}

bool Fields::Has(const char* name, bool is_set) {
  return reads() ? in_->GetReflection()->HasField(*in_, Use(name)) : is_set;
}

Fields Fields::Part(const char* name) {
  const auto& reflection = *in_->GetReflection();
  if (reads()) return {reflection.GetMessage(*in_, Use(name)), *conversion_};
  return {reflection.MutableMessage(out_, Use(name)), *conversion_};
}

Fields Fields::Item(const FieldDescriptor* field, int index) {
  const auto& reflection = *in_->GetReflection();
  if (reads()) return {reflection.GetRepeatedMessage(*in_, field, index), *conversion_};
  return {reflection.AddMessage(out_, field), *conversion_};
}

void Fields::Map(const char* name, int64_t& value) {
  const FieldDescriptor* field = Use(name);
  const auto& reflection = *in_->GetReflection();
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      if (!reads()) return reflection.SetBool(out_, field, value != 0);
      value = reflection.GetBool(*in_, field);
      break;
    case FieldDescriptor::CPPTYPE_ENUM:
      if (!reads()) return reflection.SetEnumValue(out_, field, value);
      value = reflection.GetEnumValue(*in_, field);
      break;
    case FieldDescriptor::CPPTYPE_INT32:
      if (!std::in_range<int32_t>(value)) {
        return conversion_->Fail("{} is {}, but a proto has 32 bits for it", name, value);
      }
      if (!reads()) return reflection.SetInt32(out_, field, value);
      value = reflection.GetInt32(*in_, field);
      break;
    default:
      if (!reads()) return reflection.SetInt64(out_, field, value);
      value = reflection.GetInt64(*in_, field);
  }
}

void Fields::Map(const char* name, bool& value) {
  int64_t number = value;
  Map(name, number);
  value = number != 0;
}

void Fields::Map(const char* name, float& value) {
  if (!reads()) return in_->GetReflection()->SetFloat(out_, Use(name), value);
  value = in_->GetReflection()->GetFloat(*in_, Use(name));
}

void Fields::Map(const char* name, double& value) {
  if (!reads()) return in_->GetReflection()->SetDouble(out_, Use(name), value);
  value = in_->GetReflection()->GetDouble(*in_, Use(name));
}

void Fields::Map(const char* name, Symbol& value) {
  if (!reads()) return in_->GetReflection()->SetString(out_, Use(name), std::string(value.view()));
  value = Symbol(in_->GetReflection()->GetString(*in_, Use(name)));
}

void Fields::Map(const char* name, IntList& values) {
  const FieldDescriptor* field = Use(name);
  const auto& reflection = *in_->GetReflection();
  if (!reads()) {
    for (const int64_t value : values) reflection.AddInt64(out_, field, value);
    return;
  }
  std::vector<int64_t> items(reflection.FieldSize(*in_, field));
  for (int i = 0; int64_t& item : items) item = reflection.GetRepeatedInt64(*in_, field, i++);
  values = items;
}

void Fields::Map(const char* name, List<bool>& values) {
  const FieldDescriptor* field = Use(name);
  const auto& reflection = *in_->GetReflection();
  if (!reads()) {
    for (const bool value : values) reflection.AddBool(out_, field, value);
    return;
  }
  absl::InlinedVector<bool, 16> items(reflection.FieldSize(*in_, field));
  for (int i = 0; bool& item : items) item = reflection.GetRepeatedBool(*in_, field, i++);
  values = std::span<const bool>(items);
}

int Fields::MapChoice(const char* name, int index, std::span<const std::string_view> spellings,
                      std::string_view prefix) {
  const FieldDescriptor* field = Use(name);
  const auto& reflection = *in_->GetReflection();
  const bool is_string = field->cpp_type() == FieldDescriptor::CPPTYPE_STRING;
  const auto stored_name = [&](std::string_view spelling) {
    return is_string ? std::string(spelling)
                     : std::string(prefix) + llvm::StringRef(spelling).upper();
  };
  if (!reads()) {
    const std::string stored = stored_name(spellings[index]);
    is_string ? reflection.SetString(out_, field, stored)
              : reflection.SetEnum(out_, field, field->enum_type()->FindValueByName(stored));
    return index;
  }
  std::string stored;
  if (is_string) {
    stored = reflection.GetString(*in_, field);
  } else {
    const int number = reflection.GetEnumValue(*in_, field);
    const auto* value = field->enum_type()->FindValueByNumber(number);
    stored = value ? std::string(value->name()) : std::to_string(number);
  }
  const auto found = std::ranges::find(spellings, stored, stored_name);
  if (found != spellings.end()) return found - spellings.begin();
  conversion_->Fail("'{}' is not a value of {}", Escape(stored), name);
  return index;
}

}  // namespace hlo::proto
