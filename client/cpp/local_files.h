#ifndef CUJIT_CLIENT_CPP_LOCAL_FILES_H_
#define CUJIT_CLIENT_CPP_LOCAL_FILES_H_

#include <filesystem>
#include <string>
#include <vector>

#include "cujit/v1/compile.pb.h"

namespace cujit {

// Answers the daemon's questions about this process's files, for one request.
class LocalFiles {
 public:
  // If `restricted`, only what lies under the request's include folders, its inputs' folders and
  // its working directory is shown, and its pre-included files.
  LocalFiles(const v1::CompileRequest& request, bool restricted);

  v1::FileAnswer Answer(const v1::FileQuery& query) const;

 private:
  v1::File Describe(const std::filesystem::path& path) const;
  bool MayShow(const std::filesystem::path& path) const;

  std::filesystem::path working_directory_;
  bool restricted_;
  std::vector<std::filesystem::path> shown_;  // Real paths.
};

}  // namespace cujit

#endif  // CUJIT_CLIENT_CPP_LOCAL_FILES_H_
