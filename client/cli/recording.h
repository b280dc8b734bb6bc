#ifndef CUJIT_CLIENT_CLI_RECORDING_H_
#define CUJIT_CLIENT_CLI_RECORDING_H_

#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/files.h"
#include "base/mutex.h"
#include "cujit/v1/recording.pb.h"

// The files of proto/cujit/v1/recording.proto.
namespace cujit::cli {

// Appends as it goes, so a program that is killed leaves a usable file. Thread-safe.
class Recorder {
 public:
  // Replaces an earlier recording, but no other file.
  static absl::StatusOr<std::unique_ptr<Recorder>> Create(const std::string& path);

  // A compile that is there already is left out.
  void Add(const v1::CompileRequest& request, const std::map<std::string, v1::File>& files);

  // The first write that failed.
  absl::Status status();

 private:
  Recorder(std::string path, UniqueFd file) : path_(std::move(path)), file_(std::move(file)) {}
  void Write(const v1::RecordingItem& item) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string path_;
  const UniqueFd file_;
  Mutex mutex_;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, uint32_t> contents_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<std::string> compiles_ ABSL_GUARDED_BY(mutex_);
};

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
