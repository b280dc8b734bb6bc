#ifndef CUJIT_CLIENT_LAUNCHER_TRACE_H_
#define CUJIT_CLIENT_LAUNCHER_TRACE_H_
#include <functional>
#include <string>
#include <string_view>

#include "base/unique_fd.h"
#include "client/launcher/trace_log.h"

namespace cujit::launcher {

// The launcher's end of the log that tracer.c writes. For one thread.
class Trace {
 public:
  struct Event {
    TraceKind kind;
    int error;
    uint64_t version;
    std::string path;
    std::string_view other;
  };

  Trace();
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  bool valid() const { return header_ != nullptr; }
  // For the compiler to inherit.
  int fd() const { return fd_.get(); }

  // Gives each event that has been written since the last call.
  void Read(const std::function<void(const Event&)>& take);
  // Whether all has been read. After the compile, false means that events were lost.
  bool is_read() const;

 private:
  UniqueFd fd_;
  TraceHeader* header_ = nullptr;
  uint64_t read_ = sizeof(TraceHeader);
};

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_TRACE_H_
