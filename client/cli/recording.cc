#include "client/cli/recording.h"

#include <fcntl.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace cujit::cli {
namespace {

constexpr std::string_view kAnyFormat = "cujit recording ";
constexpr std::string_view kFirstLine = "cujit recording 1\n";

struct [[gnu::packed]] ItemHeader {
  uint32_t size;
  uint64_t checksum;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Recorder>> Recorder::Create(const std::string& path) {
  UniqueFd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file.valid()) return ErrnoError("cannot write " + path);
  std::string start(kAnyFormat.size(), '\0');
  if (pread(file.get(), start.data(), start.size(), 0) > 0 && start != kAnyFormat)
    return absl::InvalidArgumentError(path +
                                      " exists and is not a recording, so it is left as it is");
  if (ftruncate(file.get(), 0) != 0) return ErrnoError("cannot write " + path);
  CUJIT_RETURN_IF_ERROR(WriteAll(file.get(), path, kFirstLine));
  return std::unique_ptr<Recorder>(new Recorder(path, std::move(file)));
}

void Recorder::Write(const v1::RecordingItem& item) {
  const std::string bytes = item.SerializeAsString();
  const ItemHeader header = {static_cast<uint32_t>(bytes.size()),
                             XXH3_64bits(bytes.data(), bytes.size())};
  if (status_.ok())
    status_ = WriteAll(
        file_.get(), path_,
        absl::StrCat(std::string_view(reinterpret_cast<const char*>(&header), sizeof header),
                     bytes));
}

void Recorder::Add(const v1::CompileRequest& request,
                   const std::map<std::string, v1::File>& files) {
  v1::RecordingItem item;
  *item.mutable_compile()->mutable_request() = request;
  item.mutable_compile()->mutable_request()->clear_max_queue_seconds();
  item.mutable_compile()->mutable_request()->clear_reply_before_storing();
  const MutexLock lock(mutex_);
  for (const auto& [path, file] : files) {
    v1::RecordedFile& recorded = *item.mutable_compile()->add_files();
    recorded.set_path(path);
    recorded.mutable_file()->set_type(file.type());
    recorded.mutable_file()->set_device(file.device());
    recorded.mutable_file()->set_inode(file.inode());
    if (file.type() != v1::FILE_TYPE_REGULAR) continue;
    const auto [content, added] = contents_.try_emplace(file.data(), contents_.size() + 1);
    recorded.set_content(content->second);
    if (added) {
      v1::RecordingItem bytes;
      bytes.set_content(file.data());
      Write(bytes);
    }
  }
  // Compiles that differ only in a folder that does not exist are one compile to the daemon.
  v1::RecordingItem essence = item;
  for (v1::Input& input : *essence.mutable_compile()->mutable_request()->mutable_inputs()) {
    if (input.folder_absent()) input.mutable_name()->erase(0, input.name().rfind('/'));
  }
  if (compiles_.insert(essence.SerializeAsString()).second) Write(item);
}

absl::Status Recorder::status() {
  const MutexLock lock(mutex_);
  return status_;
}

absl::StatusOr<Recording> Recording::Parse(std::string_view bytes) {
  if (!absl::ConsumePrefix(&bytes, kFirstLine)) {
    return absl::DataLossError(
        bytes.starts_with(kAnyFormat)
            ? "it is a recording of a newer format, or was changed as if it were text"
            : "it is not a recording of `cujit run --record`");
  }
  Recording recording;
  for (ItemHeader header; bytes.size() >= sizeof header;
       bytes.remove_prefix(sizeof header + header.size)) {
    std::memcpy(&header, bytes.data(), sizeof header);
    const std::string_view message = bytes.substr(sizeof header, header.size);
    v1::RecordingItem item;
    if (message.size() != header.size ||
        XXH3_64bits(message.data(), message.size()) != header.checksum ||
        !item.ParseFromString(message) ||
        std::ranges::any_of(item.compile().files(), [&](const v1::RecordedFile& file) {
          return file.content() > recording.contents.size();
        })) {
      break;
    }
    if (item.has_content()) recording.contents.push_back(std::move(*item.mutable_content()));
    if (item.has_compile()) recording.compiles.push_back(std::move(*item.mutable_compile()));
  }
  recording.cut_short = !bytes.empty();
  return recording;
}

}  // namespace cujit::cli
