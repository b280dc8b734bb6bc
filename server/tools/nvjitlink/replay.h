#ifndef CUJIT_SERVER_TOOLS_NVJITLINK_REPLAY_H_
#define CUJIT_SERVER_TOOLS_NVJITLINK_REPLAY_H_

#include <deque>

#include "cujit/v1/calls.pb.h"
#include "server/tools/nvjitlink/api.h"
#include "server/worker/virtual_files.h"

namespace cujit::tools::nvjitlink {

// Repeats a program's calls of nvJitLink, in a worker.
//
// nvJitLinkAddData compiles PTX at once, and the program must hear of an error there and then. So
// each such call is a job, with all the calls before it. The handle stays open between jobs, so
// that the next one need only make the call that is new.
class Replay {
 public:
  explicit Replay(const Api& api) : api_(api) {}

  worker::Result Run(const v1::Action& action);

 private:
  // Whether the open handle is just what the first of these calls would make of a new one.
  bool CanContinue(const v1::Action& action, const std::vector<v1::LibraryCall>& calls) const;
  // Whether the link so far could change the outcome of another in this process.
  bool LeavesTraces() const;
  void Close();
  nvJitLinkResult Make(v1::LibraryCall call);
  v1::LibraryState StateAfter(nvJitLinkResult code) const;
  bool HasOption(std::string_view option) const;

  const Api& api_;
  nvJitLinkHandle handle_ = nullptr;
  // What the handle has been given and has seen. The library keeps pointers into the calls' data.
  std::vector<std::string> options_;
  std::string working_directory_;
  std::deque<v1::LibraryCall> made_;
  worker::VirtualFiles::Nodes files_;
};

}  // namespace cujit::tools::nvjitlink

#endif  // CUJIT_SERVER_TOOLS_NVJITLINK_REPLAY_H_
