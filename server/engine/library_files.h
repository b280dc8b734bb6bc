#ifndef CUJIT_SERVER_ENGINE_LIBRARY_FILES_H_
#define CUJIT_SERVER_ENGINE_LIBRARY_FILES_H_

#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "base/files.h"
#include "server/plan/unit.h"

namespace cujit::engine {

// Device libraries, read and hashed once for as long as their files stay the same. Thread-safe.
class LibraryFiles {
 public:
  absl::StatusOr<std::shared_ptr<const plan::Unit>> Load(const std::string& path);

 private:
  struct Loaded {
    std::string path;
    FileStamp stamp;
    std::shared_ptr<const plan::Unit> unit;
  };

  std::mutex mutex_;
  std::list<Loaded> loaded_;  // Most recently used first.
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_LIBRARY_FILES_H_
