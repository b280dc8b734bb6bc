#ifndef CUJIT_CLIENT_CLI_RECORDING_H_
#define CUJIT_CLIENT_CLI_RECORDING_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cujit/v1/recording.pb.h"

// The files of proto/cujit/v1/recording.proto.
namespace cujit::cli {

// What a file of any format starts with, and the first line of the present one.
inline constexpr std::string_view kAnyRecording = "cujit recording ";
inline constexpr std::string_view kRecordingLine = "cujit recording 2\n";

std::string EncodeItem(const v1::RecordingItem& item);
// Takes one off the front. False, with nothing taken, if there is no whole one, or if it names a
// content beyond the `contents` that came before it.
bool TakeItem(std::string_view& bytes, size_t contents, v1::RecordingItem& item);

struct Recording {
  // DATA_LOSS if it is none, or of a newer format.
  static absl::StatusOr<Recording> Parse(std::string_view bytes);

  std::vector<std::string> contents;
  // Each file's `content` is within `contents`.
  std::vector<v1::RecordedCompile> compiles;
  // It goes on, but not with a whole item.
  bool cut_short = false;
};

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_RECORDING_H_
