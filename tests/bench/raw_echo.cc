#include "tests/bench/raw_echo.h"

#include <thread>

#include "absl/log/check.h"
#include "base/daemon_folder.h"
#include "client/common/system.h"

namespace cujit::bench {

void ServeRawEcho(const std::string& socket, size_t reply_size) {
  const UniqueFd listener = *ListenAt(socket);
  while (true) {
    std::thread([reply_size, connection = UniqueFd(accept(listener.get(), nullptr, nullptr))] {
      std::string buffer(std::max<size_t>(reply_size, 1 << 16), 'x');
      while (recv(connection.get(), buffer.data(), buffer.size(), 0) > 0)
        send(connection.get(), buffer.data(), reply_size, MSG_NOSIGNAL);
    }).detach();
  }
}

RawEcho::RawEcho(size_t request_size, size_t reply_size)
    : request_size_(request_size),
      reply_size_(reply_size),
      server_({.arguments = {"/proc/self/exe", "--raw-echo", folder_ / "echo.sock",
                             std::to_string(reply_size)},
               .environment = {"LD_LIBRARY_PATH=" + GetEnv("LD_LIBRARY_PATH")}}) {}

std::function<void()> RawEcho::Connect() const {
  const auto socket = std::make_shared<UniqueFd>();
  ucred server{};
  CHECK(testing::Eventually(
      [&] { return (*socket = common::ConnectTo(folder_ / "echo.sock", server)).valid(); }));
  return [this, socket, buffer = std::string(std::max(request_size_, reply_size_), 'x')]() mutable {
    send(socket->get(), buffer.data(), request_size_, 0);
    CHECK_EQ(recv(socket->get(), buffer.data(), reply_size_, MSG_WAITALL),
             static_cast<ssize_t>(reply_size_));
  };
}

}  // namespace cujit::bench
