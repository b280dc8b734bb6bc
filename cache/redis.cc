#include "cache/redis.h"

#include <fcntl.h>
#include <hiredis/hiredis.h>

#include <future>
#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/status.h"

namespace cujit::cache {
namespace {

constexpr absl::Duration kPatience = absl::Seconds(1);
// A request makes several exchanges, so a server that is always just in time is too slow.
constexpr absl::Duration kLate = absl::Milliseconds(300);
constexpr int kMostLateInARow = 1;
constexpr absl::Duration kTimePerByte = absl::Nanoseconds(100);
constexpr size_t kLargestAnswer = size_t{1} << 30;
constexpr size_t kMaxIdleConnections = 8;

using Context = std::unique_ptr<redisContext, void (*)(redisContext*)>;

std::optional<std::string> TextOf(const redisReply& reply) {
  if (reply.type == REDIS_REPLY_INTEGER) return absl::StrCat(reply.integer);
  if (reply.type != REDIS_REPLY_STRING && reply.type != REDIS_REPLY_STATUS) return std::nullopt;
  return std::string(reply.str, reply.len);
}

Redis::Reply Convert(const redisReply& reply) {
  constexpr size_t kLongestError = 300;
  Redis::Reply result{.text = TextOf(reply)};
  if (reply.type == REDIS_REPLY_ERROR)  // It goes into the log.
    result.error = absl::CHexEscape({reply.str, std::min(reply.len, kLongestError)});
  for (size_t i = 0; i < reply.elements; ++i)
    result.items.push_back(TextOf(*reply.element[i]).value_or(""));
  return result;
}

// On a thread that may be left behind, since looking a name up has no time limit.
absl::StatusOr<Context> Dial(const std::string& host, int port) {
  std::packaged_task<Context()> task([host, port] {
    const timeval patience = absl::ToTimeval(kPatience);
    redisOptions options = {.options = REDIS_OPT_PREFER_IP_UNSPEC, .connect_timeout = &patience};
    REDIS_OPTIONS_SET_TCP(&options, host.c_str(), port);
    return Context(redisConnectWithOptions(&options), redisFree);
  });
  std::future<Context> dialled = task.get_future();
  const auto failure = [&](std::string_view why) {
    return absl::UnavailableError(absl::StrCat("cannot connect to ", host, ":", port, ": ", why));
  };
  try {
    std::thread(std::move(task)).detach();
  } catch (const std::system_error& error) {
    return failure(error.what());
  }
  if (dialled.wait_for(absl::ToChronoMilliseconds(kPatience)) != std::future_status::ready)
    return failure("no answer in time");
  Context context = dialled.get();
  if (context == nullptr) return failure("out of memory");
  if (context->err != 0) return failure(context->errstr);
  fcntl(context->fd, F_SETFD, FD_CLOEXEC);
  return context;
}

}  // namespace

// hiredis connects, formats and parses. The bytes go through a TlsStream, since its own timeouts
// start again with every byte and its TLS is not in every build.
class Redis::Connection {
 public:
  explicit Connection(Context context) : context_(std::move(context)), stream_(context_->fd) {
    context_->reader->maxelements = 1024;
  }

  TlsStream& stream() { return stream_; }

  absl::StatusOr<std::vector<Reply>> Run(const std::vector<Command>& commands) {
    deadline_ = absl::Now() + kPatience;
    received_ = 0;
    for (const Command& command : commands) CUJIT_RETURN_IF_ERROR(Send(command));
    std::vector<Reply> replies(commands.size());
    for (Reply& reply : replies) {
      CUJIT_ASSIGN_OR_RETURN(reply, Receive());
    }
    late_ = deadline_ - absl::Now() < kPatience - kLate ? late_ + 1 : 0;
    if (late_ > kMostLateInARow)
      return absl::DeadlineExceededError("the server answers too slowly");
    return replies;
  }

 private:
  absl::Status Send(const Command& command) {
    std::vector<const char*> words;
    std::vector<size_t> sizes;
    for (const std::string& word : command) {
      words.push_back(word.data());
      sizes.push_back(word.size());
    }
    char* bytes = nullptr;
    const long long size =
        redisFormatCommandArgv(&bytes, static_cast<int>(words.size()), words.data(), sizes.data());
    if (size < 0) return absl::ResourceExhaustedError("out of memory");
    const std::unique_ptr<char, void (*)(char*)> owner(bytes, redisFreeCommand);
    for (std::string_view rest(bytes, size); !rest.empty();) {
      CUJIT_ASSIGN_OR_RETURN(const size_t count,
                             stream_.Write(rest.data(), rest.size(), deadline_));
      deadline_ += kTimePerByte * count;
      rest.remove_prefix(count);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Reply> Receive() {
    void* reply = nullptr;
    // No command here gets arrays within arrays, and hiredis frees those by recursion.
    while (redisReaderGetReply(context_->reader, &reply) == REDIS_OK &&
           context_->reader->ridx <= 1 && received_ <= kLargestAnswer) {
      if (const std::unique_ptr<void, void (*)(void*)> owner(reply, freeReplyObject);
          reply != nullptr)
        return Convert(*static_cast<redisReply*>(reply));
      char buffer[64 * 1024];
      CUJIT_ASSIGN_OR_RETURN(const size_t count, stream_.Read(buffer, sizeof buffer, deadline_));
      deadline_ += kTimePerByte * count;
      received_ += count;
      redisReaderFeed(context_->reader, buffer, count);
    }
    if (reply != nullptr) freeReplyObject(reply);
    return absl::DataLossError("the server's answer is not of the Redis protocol");
  }

  const Context context_;
  TlsStream stream_;
  absl::Time deadline_;
  size_t received_ = 0;
  int late_ = 0;
};

Redis::Redis() = default;
Redis::~Redis() = default;

absl::StatusOr<std::unique_ptr<Redis>> Redis::Create(const Options& options) {
  std::unique_ptr<Redis> redis(new Redis);
  std::string_view rest = options.url;
  absl::Status mistake = absl::InvalidArgumentError(
      "the shared cache must be redis://[USER@]HOST[:PORT][/DATABASE], or the same with rediss://");
  if (absl::ConsumePrefix(&rest, "rediss://")) {
    CUJIT_ASSIGN_OR_RETURN(redis->tls_, TlsStream::MakeContext(options.ca_file));
  } else if (!absl::ConsumePrefix(&rest, "redis://")) {
    return mistake;
  } else if (!options.ca_file.empty()) {
    return absl::InvalidArgumentError("--shared-cache-ca needs an address with rediss://");
  }
  std::string user = "default";
  if (const size_t at = rest.rfind('@'); at != std::string_view::npos) {
    user = rest.substr(0, at);
    rest.remove_prefix(at + 1);
    if (absl::StrContains(user, ':'))
      return absl::InvalidArgumentError(
          "every user of the node could read a password in the shared cache's address. Put it in a "
          "file, and name that with --shared-cache-password-file.");
    if (options.password.empty())
      return absl::InvalidArgumentError(
          "a user in the shared cache's address needs --shared-cache-password-file");
  }
  auto [host, database] =
      std::pair<std::string_view, std::string>(absl::StrSplit(rest, absl::MaxSplits('/', 1)));
  if (const size_t colon = host.rfind(':');
      colon != std::string_view::npos && !host.ends_with(']')) {
    if (!absl::SimpleAtoi(host.substr(colon + 1), &redis->port_) || redis->port_ < 1 ||
        redis->port_ > 65535)
      return mistake;
    host = host.substr(0, colon);
  }
  redis->host_ = absl::StripSuffix(absl::StripPrefix(host, "["), "]");
  if (redis->host_.empty() || database.find_first_not_of("0123456789") != std::string::npos)
    return mistake;
  if (!options.password.empty()) redis->greeting_.push_back({"AUTH", user, options.password});
  if (!database.empty()) redis->greeting_.push_back({"SELECT", database});
  redis->greeting_.push_back({"PING"});
  return redis;
}

absl::StatusOr<std::unique_ptr<Redis::Connection>> Redis::Connect() const {
  CUJIT_ASSIGN_OR_RETURN(Context context, Dial(host_, port_));
  auto connection = std::make_unique<Connection>(std::move(context));
  if (tls_ != nullptr)
    CUJIT_RETURN_IF_ERROR(connection->stream().Secure(tls_, host_, absl::Now() + kPatience));
  CUJIT_ASSIGN_OR_RETURN(const std::vector<Reply> replies, connection->Run(greeting_));
  for (const Reply& reply : replies) {
    if (!reply.error.empty()) return absl::PermissionDeniedError(reply.error);
  }
  return connection;
}

absl::StatusOr<std::vector<Redis::Reply>> Redis::Run(const std::vector<Command>& commands) {
  std::unique_ptr<Connection> connection;
  if (const MutexLock lock(mutex_); !idle_.empty()) {
    connection = std::move(idle_.back());
    idle_.pop_back();
  }
  absl::StatusOr<std::vector<Reply>> replies =
      connection != nullptr ? connection->Run(commands) : absl::UnavailableError("");
  if (absl::IsUnavailable(replies.status())) {  // Servers close connections that idle.
    absl::StatusOr<std::unique_ptr<Connection>> fresh = Connect();
    replies = fresh.ok() ? (connection = *std::move(fresh))->Run(commands) : fresh.status();
  }
  const MutexLock lock(mutex_);
  // A router may have dropped them all, and each would take its own time to find that out.
  if (!replies.ok()) idle_.clear();
  if (replies.ok() && idle_.size() < kMaxIdleConnections) idle_.push_back(std::move(connection));
  return replies;
}

}  // namespace cujit::cache
