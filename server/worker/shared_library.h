#ifndef CUJIT_SERVER_WORKER_SHARED_LIBRARY_H_
#define CUJIT_SERVER_WORKER_SHARED_LIBRARY_H_

#include <string>

#include "base/status.h"

namespace cujit::worker {

// A library opened for the life of the process.
class SharedLibrary {
 public:
  static absl::StatusOr<SharedLibrary> Open(const std::string& path);

  // Of the image in memory, so it is right even if the file has since been replaced. A library
  // with none is identified by a hash of its code.
  std::string BuildId() const;

  // Null if it is not exported.
  void* Find(const std::string& name) const;

  // Like Find, but `status` notes a function that is missing.
  template <typename Function>
  void Require(const std::string& name, Function*& function, absl::Status& status) const {
    function = reinterpret_cast<Function*>(Find(name));
    if (function == nullptr) status.Update(absl::NotFoundError("it does not export " + name));
  }

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}

  void* handle_;
};

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_SHARED_LIBRARY_H_
