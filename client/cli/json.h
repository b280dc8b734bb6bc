#ifndef CUJIT_CLIENT_CLI_JSON_H_
#define CUJIT_CLIENT_CLI_JSON_H_

#include <string>

#include "google/protobuf/message.h"

namespace cujit::cli {

// A reply for people and scripts. Unlike Protobuf's own JSON it keeps the fields' names, prints
// zeros, gives 64-bit counts as numbers and bytes as text, and leaves out any field called
// `binary`, and `details` that are not set. A byte that is not UTF-8 becomes U+FFFD.
std::string ToJson(const google::protobuf::Message& message);

// With its quotes.
std::string JsonString(std::string_view bytes);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_JSON_H_
