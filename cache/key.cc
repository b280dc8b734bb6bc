#include "cache/key.h"

#include <endian.h>

#include <cstdint>
#include <vector>

#include "absl/log/log.h"
#include "cache/digest.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"

namespace cujit::cache {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// Raise it when equal descriptions stop meaning equal results, as after mending a wrong result.
constexpr uint64_t kRecipeVersion = 1;

void AppendNumber(uint64_t number, std::string& out) {
  number = htole64(number);
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void AppendMessage(const Message& message, std::string& out);

// `index` is negative for a singular field.
void AppendValue(const Message& message, const FieldDescriptor* field, int index,
                 std::string& out) {
  const google::protobuf::Reflection& get = *message.GetReflection();
  const bool one = index < 0;
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_STRING: {
      std::string scratch;
      const std::string& text =
          one ? get.GetStringReference(message, field, &scratch)
              : get.GetRepeatedStringReference(message, field, index, &scratch);
      AppendNumber(text.size(), out);
      out.append(text);
      return;
    }
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return AppendMessage(
          one ? get.GetMessage(message, field) : get.GetRepeatedMessage(message, field, index),
          out);
    case FieldDescriptor::CPPTYPE_ENUM:
      return AppendNumber(
          one ? get.GetEnumValue(message, field) : get.GetRepeatedEnumValue(message, field, index),
          out);
    case FieldDescriptor::CPPTYPE_BOOL:
      return AppendNumber(
          one ? get.GetBool(message, field) : get.GetRepeatedBool(message, field, index), out);
    case FieldDescriptor::CPPTYPE_UINT32:
      return AppendNumber(
          one ? get.GetUInt32(message, field) : get.GetRepeatedUInt32(message, field, index), out);
    default:
      LOG(FATAL) << field->full_name() << " has a type that keys do not cover";
  }
}

// The number of fields, then for each its tag, its number of values, and the values.
void AppendMessage(const Message& message, std::string& out) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  AppendNumber(fields.size(), out);
  for (const FieldDescriptor* field : fields) {
    const int count = field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : 1;
    AppendNumber(field->number(), out);
    AppendNumber(count, out);
    for (int i = 0; i < count; ++i) AppendValue(message, field, field->is_repeated() ? i : -1, out);
  }
}

}  // namespace

Key Key::Of(const Message& description) {
  std::string material;
  material.reserve(description.ByteSizeLong() + 512);
  AppendNumber(kRecipeVersion, material);
  AppendMessage(description, material);
  std::string hash = FastHash(material);
  return {std::move(material), std::move(hash)};
}

}  // namespace cujit::cache
