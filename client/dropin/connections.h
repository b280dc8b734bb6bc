#ifndef CUJIT_CLIENT_DROPIN_CONNECTIONS_H_
#define CUJIT_CLIENT_DROPIN_CONNECTIONS_H_

#include <memory>
#include <string>

#include "proto/frame_socket.h"

namespace cujit::dropin {

// One thread's use of a connection to the daemon. Connections are pooled, and the child of a fork
// starts with none, even if no fork handler has run.
class Connection {
 public:
  // An idle connection if there is one, and otherwise a new one to `path`. If that fails, errno is
  // as common::ConnectTo leaves it.
  explicit Connection(const std::string& path);
  // Closes it, unless it is to be kept.
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  bool valid() const { return slot_ != nullptr; }
  bool reused() const { return reused_; }
  FrameSocket& frames();
  bool same_user() const;

  // For when a call has ended with nothing left unread.
  void Keep() { keep_ = true; }

  struct Slot;

 private:
  Slot* slot_ = nullptr;
  bool reused_ = false;
  bool keep_ = false;
};

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_CONNECTIONS_H_
