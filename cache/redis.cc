#include "cache/redis.h"

#include <hiredis/hiredis.h>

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
constexpr absl::Duration kTimePerByte = absl::Nanoseconds(100);
constexpr size_t kLargestAnswer = size_t{1} << 30;
constexpr size_t kMaxIdleConnections = 8;

Redis::Reply Convert(const redisReply& reply) {
  Redis::Reply result;
  if (reply.type == REDIS_REPLY_ERROR) result.error.assign(reply.str, reply.len);
  if (reply.type == REDIS_REPLY_STRING || reply.type == REDIS_REPLY_STATUS)
    result.text.emplace(reply.str, reply.len);
  if (reply.type == REDIS_REPLY_INTEGER) result.text = absl::StrCat(reply.integer);
  for (size_t i = 0; i < reply.elements; ++i)
    result.items.push_back(Convert(*reply.element[i]).text.value_or(""));
  return result;
}

}  // namespace

// hiredis connects, formats and parses. The bytes go through a TlsStream, since its own timeouts
// start again with every byte and its TLS is not in every build.
class Redis::Connection {
 public:
  explicit Connection(redisContext* context) : context_(context, redisFree), stream_(context->fd) {
    context->reader->maxelements = 1024;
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
    while (redisReaderGetReply(context_->reader, &reply) == REDIS_OK &&
           received_ <= kLargestAnswer) {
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

  const std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
  TlsStream stream_;
  absl::Time deadline_;
  size_t received_ = 0;
};

Redis::Redis() = default;
Redis::~Redis() = default;

absl::StatusOr<std::unique_ptr<Redis>> Redis::Create(const Options& options) {
  std::unique_ptr<Redis> redis(new Redis);
  std::string_view rest = options.url;
  const absl::Status mistake = absl::InvalidArgumentError(
      "the shared cache must be redis://[USER@]HOST[:PORT][/DATABASE], or the same with rediss://");
  if (absl::ConsumePrefix(&rest, "rediss://")) {
    CUJIT_ASSIGN_OR_RETURN(redis->tls_, TlsStream::MakeContext(options.ca_file));
  } else if (!absl::ConsumePrefix(&rest, "redis://")) {
    return mistake;
  }
  std::string user = "default";
  if (const size_t at = rest.rfind('@'); at != std::string_view::npos) {
    user = rest.substr(0, at);
    rest.remove_prefix(at + 1);
    if (absl::StrContains(user, ':'))
      return absl::InvalidArgumentError(
          "every user of the node could read a password in the shared cache's address. Put it in a "
          "file.");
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
  const timeval patience = absl::ToTimeval(kPatience);
  redisOptions options = {.options = REDIS_OPT_PREFER_IP_UNSPEC, .connect_timeout = &patience};
  REDIS_OPTIONS_SET_TCP(&options, host_.c_str(), port_);
  redisContext* context = redisConnectWithOptions(&options);
  if (context == nullptr) return absl::ResourceExhaustedError("out of memory");
  if (context->err != 0) {
    absl::Status failure = absl::UnavailableError(
        absl::StrCat("cannot connect to ", host_, ":", port_, ": ", context->errstr));
    redisFree(context);
    return failure;
  }
  auto connection = std::make_unique<Connection>(context);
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
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    connection = std::move(idle_.back());
    idle_.pop_back();
  }
  absl::StatusOr<std::vector<Reply>> replies =
      connection != nullptr ? connection->Run(commands) : absl::UnavailableError("");
  if (absl::IsUnavailable(replies.status())) {  // Servers close connections that idle.
    CUJIT_ASSIGN_OR_RETURN(connection, Connect());
    replies = connection->Run(commands);
  }
  const std::lock_guard lock(mutex_);
  if (replies.ok() && idle_.size() < kMaxIdleConnections) idle_.push_back(std::move(connection));
  return replies;
}

}  // namespace cujit::cache
