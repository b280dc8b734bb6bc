#include "proto/option_specs.h"

#include "absl/strings/numbers.h"

namespace cujit {

std::vector<const OptionField*> AllOptions() {
  std::vector<const OptionField*> fields(v1::Options::descriptor()->field_count());
  for (size_t i = 0; i < fields.size(); ++i)
    fields[i] = v1::Options::descriptor()->field(static_cast<int>(i));
  return fields;
}

std::vector<const OptionField*> SetOptions(const v1::Options& options) {
  std::vector<const OptionField*> fields;
  v1::Options::GetReflection()->ListFields(options, &fields);
  return fields;
}

std::vector<std::string> ValuesOf(const v1::Options& options, const OptionField* field) {
  const google::protobuf::Reflection& get = *v1::Options::GetReflection();
  const bool number = field->cpp_type() == OptionField::CPPTYPE_INT32;
  if (IsBool(field)) return {get.GetBool(options, field) ? "true" : "false"};
  if (!field->is_repeated()) {
    return {number ? std::to_string(get.GetInt32(options, field)) : get.GetString(options, field)};
  }
  std::vector<std::string> values;
  for (int i = 0, count = get.FieldSize(options, field); i < count; ++i) {
    values.push_back(number ? std::to_string(get.GetRepeatedInt32(options, field, i))
                            : get.GetRepeatedString(options, field, i));
  }
  return values;
}

bool AddValue(v1::Options& options, const OptionField* field, const std::string& text) {
  const google::protobuf::Reflection& set = *v1::Options::GetReflection();
  if (IsBool(field)) {
    bool value = false;
    if (!absl::SimpleAtob(text, &value)) return false;
    set.SetBool(&options, field, value);
  } else if (field->cpp_type() == OptionField::CPPTYPE_INT32) {
    int32_t value = 0;
    if (!absl::SimpleAtoi(text, &value)) return false;
    field->is_repeated() ? set.AddInt32(&options, field, value)
                         : set.SetInt32(&options, field, value);
  } else {
    field->is_repeated() ? set.AddString(&options, field, text)
                         : set.SetString(&options, field, text);
  }
  return true;
}

}  // namespace cujit
