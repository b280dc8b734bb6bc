#ifndef CUJIT_TESTS_UPGRADE_RELEASE_H_
#define CUJIT_TESTS_UPGRADE_RELEASE_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cujit/v1/local.pb.h"
#include "tests/support/daemon.h"

namespace cujit::testing {

// One call that a release's client made of that release's daemon.
struct OldCall {
  const v1::CompileRequest& compile() const { return request.compile_with_files().compile(); }
  const v1::CompileResponse& result() const { return response.compile_with_files().result(); }
  bool is_compile() const { return request.has_compile_with_files(); }

  // What capture.py calls the process that made it.
  std::string name;
  // The first message, as it was sent and as it is read today.
  std::string frame;
  v1::LocalRequest request;
  // What that process has answered about its files.
  std::map<std::string, v1::File> files;
  // The daemon's last message.
  v1::LocalResponse response;
};

// An unpacked archive of capture.py's, which describes its parts.
class Release {
 public:
  // `archive` is a file of tests/upgrade.
  explicit Release(std::string_view archive);

  std::string operator/(std::string_view part) const { return folder_ / part; }
  // In the order in which they were made.
  const std::vector<OldCall>& calls() const { return calls_; }

 private:
  const Scratch folder_;
  std::vector<OldCall> calls_;
};

// Sends the call's first message byte for byte, answers for its files as the old client did, and
// returns the daemon's first message that is no question. Any other path is said to be absent.
v1::LocalResponse Replay(const OldCall& call, const Daemon& daemon);

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_UPGRADE_RELEASE_H_
