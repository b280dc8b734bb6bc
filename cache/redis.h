#ifndef CUJIT_CACHE_REDIS_H_
#define CUJIT_CACHE_REDIS_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "cache/tls_stream.h"

namespace cujit::cache {

// Valkey or Redis, through hiredis. No call takes much longer than a second, plus a second for each
// 10 MB that it moves. Thread-safe.
class Redis {
 public:
  struct Options {
    // redis://[USER@]HOST[:PORT][/DATABASE], or rediss:// for TLS.
    std::string url;
    std::string password;
    std::string ca_file;
  };
  using Command = std::vector<std::string>;
  // A string or a number as text; an array's strings in `items`. Nil has neither.
  struct Reply {
    std::optional<std::string> text;
    std::vector<std::string> items;
    std::string error;
  };

  // Checks the options, and does not connect yet.
  static absl::StatusOr<std::unique_ptr<Redis>> Create(const Options& options);
  ~Redis();

  // Sends all the commands at once, and gives a reply for each.
  absl::StatusOr<std::vector<Reply>> Run(const std::vector<Command>& commands);

 private:
  class Connection;
  Redis();
  absl::StatusOr<std::unique_ptr<Connection>> Connect() const;

  std::string host_;
  int port_ = 6379;
  TlsStream::Context tls_;
  std::vector<Command> greeting_;

  Mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_REDIS_H_
