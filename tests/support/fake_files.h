#ifndef CUJIT_TESTS_SUPPORT_FAKE_FILES_H_
#define CUJIT_TESTS_SUPPORT_FAKE_FILES_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/mutex.h"
#include "server/engine/file_source.h"

namespace cujit::testing {

// Files in memory, whose owner can be made to stall or fail. Thread-safe.
class FakeFiles : public engine::FileSource {
 public:
  // The node's files are those under /node, and it knows them without having to ask anyone.
  enum Owner { kClient, kNode };

  explicit FakeFiles(Owner owner = kClient) : owner_(owner) {}

  void Write(const std::string& path, std::string text);
  void MakeFolder(const std::string& path);
  void Refuse(const std::string& path, std::string reason);

  // From now on a question about any path waits, until Resume or Fail.
  void Stall();
  void Resume();
  // Returns once a question is waiting.
  void AwaitStalledQuestion();
  // Every question gives this error from now on, even one that is waiting.
  void Fail(absl::Status failure);

  bool Covers(std::string_view path) const override { return path.starts_with("/node"); }
  absl::StatusOr<std::shared_ptr<const engine::File>> Read(const std::string& path) override;
  absl::StatusOr<std::vector<cache::PathState>> StatesOf(const cache::PathRecords& rows) override;
  absl::StatusOr<bool> Holds(const cache::Manifest& manifest) override;
  bool IsKnownToHold(const cache::Manifest& manifest) override;

 private:
  void Put(const std::string& path, engine::File file);

  const Owner owner_;
  Mutex mutex_;
  CondVar changed_;
  std::map<std::string, std::shared_ptr<const engine::File>> files_ ABSL_GUARDED_BY(mutex_);
  bool stalled_ ABSL_GUARDED_BY(mutex_) = false;
  int open_questions_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_FAKE_FILES_H_
