#ifndef CUJIT_CLIENT_CLI_RECORDER_H_
#define CUJIT_CLIENT_CLI_RECORDER_H_

#include <map>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/files.h"
#include "base/mutex.h"
#include "client/cli/recording.h"

namespace cujit::cli {

// Writes a recording. It appends as it goes, so a program that is killed leaves a usable file.
// Thread-safe.
//
// The ranks of a job may each have one for the same file. They take turns, and each reads what the
// others have added before it adds anything, so the file has every compile and every header once.
class Recorder {
 public:
  // Joins a recording that others are still writing. It replaces an earlier one, but no other file.
  static absl::StatusOr<std::unique_ptr<Recorder>> Create(const std::string& path);
  ~Recorder();

  // `compile` comes without its files. One that is there already is left out.
  void Add(v1::RecordedCompile compile, const std::map<std::string, v1::File>& files);
  // Says what is wrong with the recording: that a write has failed, or that it is empty.
  absl::Status Finish();

 private:
  Recorder(std::string path, UniqueFd file) : path_(std::move(path)), file_(std::move(file)) {}

  // Runs `work` while no other process is in its turn.
  absl::Status InTurn(const std::function<absl::Status()>& work);
  absl::Status Start();
  absl::Status CatchUp() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // False for a compile that is known already.
  bool Note(const v1::RecordingItem& item) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Append(v1::RecordedCompile compile, const std::map<std::string, v1::File>& files)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string path_;
  // Its offset is the end of what has been noted.
  const UniqueFd file_;
  // The file that stands in for the locks, where there are none.
  std::string marker_;
  Mutex mutex_;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, uint32_t> contents_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<std::string> compiles_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_RECORDER_H_
