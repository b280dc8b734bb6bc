#ifndef CUJIT_PROTO_OPTION_SPECS_H_
#define CUJIT_PROTO_OPTION_SPECS_H_

#include <string>
#include <vector>

#include "cujit/v1/options.pb.h"

namespace cujit {

// Options by reflection, for code that treats them all alike.

using OptionField = google::protobuf::FieldDescriptor;

inline const v1::OptionSpec& SpecOf(const OptionField* field) {
  return field->options().GetExtension(v1::spec);
}

inline bool IsBool(const OptionField* field) {
  return field->cpp_type() == OptionField::CPPTYPE_BOOL;
}

// In the order of their declaration.
std::vector<const OptionField*> AllOptions();
std::vector<const OptionField*> SetOptions(const v1::Options& options);

// The values of an option that is set, as text. A bool is "true" or "false".
std::vector<std::string> ValuesOf(const v1::Options& options, const OptionField* field);

// Sets an option, or adds to a repeated one. False if the text is not of its type.
bool AddValue(v1::Options& options, const OptionField* field, const std::string& text);

}  // namespace cujit

#endif  // CUJIT_PROTO_OPTION_SPECS_H_
