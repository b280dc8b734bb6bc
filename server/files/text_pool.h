#ifndef CUJIT_SERVER_FILES_TEXT_POOL_H_
#define CUJIT_SERVER_FILES_TEXT_POOL_H_

#include <atomic>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "server/engine/file_source.h"

namespace cujit::files {

// Holds equal bytes once, however many clients send them. Thread-safe, and must outlive its texts.
class TextPool {
 public:
  std::shared_ptr<const engine::FileText> Intern(std::string data);

  // Of the texts that are alive.
  uint64_t bytes() const { return bytes_; }

 private:
  Mutex mutex_;
  absl::flat_hash_map<std::string, std::weak_ptr<const engine::FileText>> by_hash_
      ABSL_GUARDED_BY(mutex_);
  std::atomic<uint64_t> bytes_ = 0;
};

}  // namespace cujit::files

#endif  // CUJIT_SERVER_FILES_TEXT_POOL_H_
