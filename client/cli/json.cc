#include "client/cli/json.h"

#include <utf8_validity.h>

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/text_format.h"
#include "google/protobuf/wrappers.pb.h"

namespace cujit::cli {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

std::string Block(char open, const std::vector<std::string>& items, char close,
                  const std::string& indent) {
  if (items.empty()) return {open, close};
  return absl::StrCat(std::string(1, open), "\n", indent, "  ",
                      absl::StrJoin(items, ",\n  " + indent), "\n", indent, std::string(1, close));
}

std::string Object(const Message& message, const std::string& indent);

// `index` is -1 for a singular field.
std::string Value(const Message& message, const FieldDescriptor* field, int index,
                  const std::string& indent) {
  const google::protobuf::Reflection& get = *message.GetReflection();
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
    return Object(
        index < 0 ? get.GetMessage(message, field) : get.GetRepeatedMessage(message, field, index),
        indent);
  }
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    return JsonString(index < 0 ? get.GetString(message, field)
                                : get.GetRepeatedString(message, field, index));
  }
  std::string text;
  google::protobuf::TextFormat::PrintFieldValueToString(message, field, index, &text);
  return field->cpp_type() == FieldDescriptor::CPPTYPE_ENUM ? JsonString(text) : text;
}

std::string Object(const Message& message, const std::string& indent) {
  std::vector<std::string> members;
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    if (field->name() == "binary") continue;
    // Its zeros would read as facts.
    if (field->name() == "details" && !message.GetReflection()->HasField(message, field)) continue;
    // 0 would say that nothing spills.
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_UINT32 && field->has_presence() &&
        !message.GetReflection()->HasField(message, field)) {
      members.push_back(absl::StrCat("\"", field->name(), "\": null"));
      continue;
    }
    std::vector<std::string> items(
        field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : 0);
    for (size_t index = 0; index < items.size(); ++index)
      items[index] = Value(message, field, static_cast<int>(index), indent + "    ");
    members.push_back(absl::StrCat("\"", field->name(), "\": ",
                                   field->is_repeated()
                                       ? Block('[', items, ']', indent + "  ")
                                       : Value(message, field, -1, indent + "  ")));
  }
  return Block('{', members, '}', indent);
}

}  // namespace

std::string JsonString(std::string_view bytes) {
  google::protobuf::StringValue text;
  while (!bytes.empty()) {
    const size_t valid = utf8_range::SpanStructurallyValid(bytes);
    text.mutable_value()->append(valid > 0 ? bytes.substr(0, valid) : "\xef\xbf\xbd");
    bytes.remove_prefix(std::max<size_t>(valid, 1));
  }
  std::string json;
  google::protobuf::json::MessageToJsonString(text, &json).IgnoreError();
  return json;
}

std::string ToJson(const Message& message) { return Object(message, "") + "\n"; }

}  // namespace cujit::cli
