#ifndef CUJIT_SERVER_OPTIONS_PLAIN_FLAGS_H_
#define CUJIT_SERVER_OPTIONS_PLAIN_FLAGS_H_

#include <string_view>

namespace cujit::options {

// A flag that NVRTC documents and that has no field in options.proto. It reaches the compiler as it
// was given, so cujit needs to know only how to read it and whether a result can be shared between
// working directories.
struct PlainFlag {
  // Both are without their dashes.
  std::string_view long_name;
  std::string_view short_name;
  bool takes_value = false;
  // The output may hold the working directory or facts about source files.
  bool records_places = false;
};

// The flag with this long or short name, or null.
const PlainFlag* FindPlainFlag(std::string_view name);

}  // namespace cujit::options

#endif  // CUJIT_SERVER_OPTIONS_PLAIN_FLAGS_H_
