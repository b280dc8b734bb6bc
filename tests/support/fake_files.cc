#include "tests/support/fake_files.h"

#include <utility>

#include "base/status.h"

namespace cujit::testing {

void FakeFiles::Put(const std::string& path, engine::File file) {
  const MutexLock lock(mutex_);
  files_[path] = std::make_shared<const engine::File>(std::move(file));
}

void FakeFiles::Write(const std::string& path, std::string text) {
  const auto bytes = std::make_shared<const engine::FileText>(std::move(text));
  Put(path, {.state = {cache::PATH_TYPE_REGULAR, bytes->digest()}, .text = bytes});
}

void FakeFiles::MakeFolder(const std::string& path) {
  Put(path, {.state = {cache::PATH_TYPE_DIRECTORY}});
}

void FakeFiles::Refuse(const std::string& path, std::string reason) {
  Put(path, {.state = {cache::PATH_TYPE_UNSPECIFIED}, .refusal = std::move(reason)});
}

void FakeFiles::Stall() {
  const MutexLock lock(mutex_);
  stalled_ = true;
}

void FakeFiles::Resume() {
  const MutexLock lock(mutex_);
  stalled_ = false;
  changed_.notify_all();
}

void FakeFiles::AwaitStalledQuestion() {
  const MutexLock lock(mutex_);
  while (open_questions_ == 0) changed_.wait(mutex_);
}

void FakeFiles::Fail(absl::Status failure) {
  const MutexLock lock(mutex_);
  failure_ = std::move(failure);
  changed_.notify_all();
}

absl::StatusOr<std::shared_ptr<const engine::File>> FakeFiles::Read(const std::string& path) {
  const MutexLock lock(mutex_);
  ++open_questions_;
  changed_.notify_all();
  while (stalled_ && failure_.ok()) changed_.wait(mutex_);
  --open_questions_;
  CUJIT_RETURN_IF_ERROR(failure_);
  const auto found = files_.find(path);
  return found == files_.end() ? std::make_shared<const engine::File>() : found->second;
}

absl::StatusOr<std::vector<cache::PathState>> FakeFiles::StatesOf(const cache::PathRecords& rows) {
  std::vector<cache::PathState> states;
  for (const cache::PathRecord& row : rows) {
    CUJIT_ASSIGN_OR_RETURN(const auto file, Read(row.path()));
    states.push_back(file->state);
  }
  const MutexLock lock(mutex_);
  CUJIT_RETURN_IF_ERROR(failure_);
  return states;
}

absl::StatusOr<bool> FakeFiles::Holds(const cache::Manifest& manifest) {
  const cache::PathRecords& rows = owner_ == kNode ? manifest.node_rows() : manifest.client_rows();
  CUJIT_ASSIGN_OR_RETURN(const std::optional<int> row, engine::FirstDifference(rows, *this));
  return !row;
}

bool FakeFiles::IsKnownToHold(const cache::Manifest& manifest) {
  return owner_ == kNode ? Holds(manifest).value_or(false) : manifest.client_rows().empty();
}

}  // namespace cujit::testing
