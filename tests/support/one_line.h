#ifndef CUJIT_TESTS_SUPPORT_ONE_LINE_H_
#define CUJIT_TESTS_SUPPORT_ONE_LINE_H_

#include <string>

#include "absl/strings/ascii.h"
#include "google/protobuf/text_format.h"

namespace cujit::testing {

// Such as "flags: 1 overloaded: 2". DebugString is made unfit for comparing on purpose.
inline std::string OneLine(const google::protobuf::Message& message) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  std::string text;
  return printer.PrintToString(message, &text) ? std::string(absl::StripAsciiWhitespace(text))
                                               : "?";
}

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_ONE_LINE_H_
