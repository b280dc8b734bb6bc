#ifndef CUJIT_SERVER_API_LIBRARY_FILES_H_
#define CUJIT_SERVER_API_LIBRARY_FILES_H_

#include <list>
#include <memory>
#include <string>

#include "base/files.h"
#include "base/mutex.h"
#include "server/plan/unit.h"

namespace cujit::api {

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

  Mutex mutex_;
  std::list<Loaded> loaded_ ABSL_GUARDED_BY(mutex_);  // Most recently used first.
};

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_LIBRARY_FILES_H_
