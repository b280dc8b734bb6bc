#ifndef CUJIT_TESTS_BENCH_RAW_ECHO_H_
#define CUJIT_TESTS_BENCH_RAW_ECHO_H_

#include "base/files.h"
#include "tests/support/command.h"
#include "tests/support/scratch.h"

namespace cujit::bench {

// Answers each message on a unix socket with `reply_size` bytes, on a thread for each connection,
// and does nothing else. Never returns.
void ServeRawEcho(const std::string& socket, size_t reply_size);

// That server, in a process of its own.
class RawEcho {
 public:
  RawEcho(size_t request_size, size_t reply_size);

  // Connects, and gives a function that makes one round trip.
  std::function<void()> Connect() const;

 private:
  const size_t request_size_;
  const size_t reply_size_;
  const testing::Scratch folder_;
  const testing::Child server_;
};

}  // namespace cujit::bench

#endif  // CUJIT_TESTS_BENCH_RAW_ECHO_H_
