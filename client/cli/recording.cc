#include "client/cli/recording.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace cujit::cli {
namespace {

constexpr std::string_view kLineOfFormat1 = "cujit recording 1\n";

struct [[gnu::packed]] ItemHeader {
  uint32_t size;
  uint64_t checksum;
};

}  // namespace

std::string EncodeItem(const v1::RecordingItem& item) {
  const std::string bytes = item.SerializeAsString();
  const ItemHeader header = {static_cast<uint32_t>(bytes.size()),
                             XXH3_64bits(bytes.data(), bytes.size())};
  return absl::StrCat(std::string_view(reinterpret_cast<const char*>(&header), sizeof header),
                      bytes);
}

bool TakeItem(std::string_view& bytes, size_t contents, v1::RecordingItem& item) {
  ItemHeader header;
  if (bytes.size() < sizeof header) return false;
  std::memcpy(&header, bytes.data(), sizeof header);
  const std::string_view message = bytes.substr(sizeof header, header.size);
  if (message.size() != header.size ||
      XXH3_64bits(message.data(), message.size()) != header.checksum ||
      !item.ParseFromString(message) ||
      std::ranges::any_of(item.compile().files(),
                          [&](const v1::RecordedFile& file) { return file.content() > contents; }))
    return false;
  bytes.remove_prefix(sizeof header + header.size);
  return true;
}

absl::StatusOr<Recording> Recording::Parse(std::string_view bytes) {
  if (!absl::ConsumePrefix(&bytes, kRecordingLine) &&
      !absl::ConsumePrefix(&bytes, kLineOfFormat1)) {
    return absl::DataLossError(
        bytes.starts_with(kAnyRecording)
            ? "it is a recording of a newer format, or was changed as if it were text"
            : "it is not a recording of `cujit run --record`");
  }
  Recording recording;
  for (v1::RecordingItem item; TakeItem(bytes, recording.contents.size(), item);) {
    if (item.has_content()) recording.contents.push_back(std::move(*item.mutable_content()));
    if (item.has_compile()) recording.compiles.push_back(std::move(*item.mutable_compile()));
  }
  recording.cut_short = !bytes.empty();
  return recording;
}

}  // namespace cujit::cli
