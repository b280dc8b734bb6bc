#ifndef CUJIT_SERVER_OPTIONS_VERBATIM_FLAGS_H_
#define CUJIT_SERVER_OPTIONS_VERBATIM_FLAGS_H_

#include <string>

#include "absl/status/statusor.h"
#include "google/protobuf/repeated_ptr_field.h"
#include "server/formats/version.h"

namespace cujit::options {

struct VerbatimFlags {
  // In their order and spelling, less those that only steer NVRTC's own caches.
  google::protobuf::RepeatedPtrField<std::string> flags;
  // The output may hold the working directory or facts about source files.
  bool records_places = false;
};

// INVALID_ARGUMENT for a flag whose effect a worker cannot have. One that is merely wrong is left
// for that release of NVRTC to refuse.
absl::StatusOr<VerbatimFlags> ReadVerbatimFlags(
    const google::protobuf::RepeatedPtrField<std::string>& flags, formats::Version release);

}  // namespace cujit::options

#endif  // CUJIT_SERVER_OPTIONS_VERBATIM_FLAGS_H_
