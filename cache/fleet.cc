#include "cache/fleet.h"

#include <endian.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace cujit::cache {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kLeaseLifetime{4000};
// How often leases are renewed and a skipped server is tried.
constexpr milliseconds kPeriod{1000};
constexpr absl::Duration kLongestWaitForALease = absl::Minutes(2);
// The first may die. But results that suit nobody else, such as errors, must not put the whole
// fleet in single file.
constexpr size_t kMostHoldersToWaitFor = 2;
constexpr size_t kMaxQueuedBytes = 256 << 20;
constexpr size_t kExpirySize = sizeof(uint64_t);
constexpr size_t kMacSize = 32;

// Neither may touch a lease that has passed to another node.
constexpr char kRenew[] =
    "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('PEXPIRE', KEYS[1], ARGV[2])";
constexpr char kRelease[] =
    "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1])";

std::string Name(std::string_view kind, std::string_view digest) {
  return absl::StrCat("cujit:1:", kind, ":", absl::BytesToHexString(digest));
}

// The name is signed too, so that a record cannot be moved.
std::string Mac(const std::string& secret, const std::string& name, std::string_view body) {
  const std::string text = absl::StrCat(name, " ", Digest::Of(body).bytes());
  unsigned char mac[kMacSize];
  HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(), mac, nullptr);
  return {reinterpret_cast<const char*>(mac), sizeof mac};
}

size_t SizeOf(const std::vector<Redis::Command>& commands) {
  size_t size = 0;
  for (const Redis::Command& command : commands) {
    for (const std::string& word : command) size += word.size();
  }
  return size;
}

}  // namespace

Fleet::Fleet(std::unique_ptr<Redis> redis, Options options)
    : redis_(std::move(redis)),
      options_(std::move(options)),
      node_(absl::StrCat(std::random_device()(), "-", std::random_device()(), "-",
                         std::random_device()())),
      maintainer_(&Fleet::Maintain, this) {}

Fleet::~Fleet() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  maintainer_.join();
}

std::vector<Redis::Reply> Fleet::Run(const Commands& commands) {
  if (const std::lock_guard lock(mutex_); !stats_.problem.empty())
    return std::vector<Redis::Reply>(commands.size());
  absl::StatusOr<std::vector<Redis::Reply>> replies = redis_->Run(commands);
  const std::lock_guard lock(mutex_);
  if (replies.ok()) {
    for (const Redis::Reply& reply : *replies) {
      if (reply.error.empty()) continue;
      ++stats_.errors;
      LOG_EVERY_N_SEC(WARNING, 60) << "The shared cache refused a command: " << reply.error;
    }
    return *std::move(replies);
  }
  ++stats_.errors;
  LOG_IF(WARNING, stats_.problem.empty())
      << "Skipping the shared cache until it answers: " << replies.status().message();
  stats_.problem = replies.status().message();
  return std::vector<Redis::Reply>(commands.size());
}

std::string Fleet::Sign(const std::string& name, std::string_view payload) const {
  const uint64_t expiry = htole64(absl::ToUnixSeconds(absl::Now() + options_.lifetime));
  std::string record =
      absl::StrCat(payload, std::string_view(reinterpret_cast<const char*>(&expiry), kExpirySize));
  return record += Mac(options_.secret, name, record);
}

std::optional<std::string> Fleet::Verify(const std::string& name, std::string record) {
  if (record.size() >= kExpirySize + kMacSize) {
    const std::string_view body(record.data(), record.size() - kMacSize);
    if (CRYPTO_memcmp(Mac(options_.secret, name, body).data(), body.end(), kMacSize) == 0) {
      uint64_t expiry = 0;
      std::memcpy(&expiry, body.end() - kExpirySize, kExpirySize);
      if (absl::FromUnixSeconds(static_cast<int64_t>(le64toh(expiry))) < absl::Now())
        return std::nullopt;
      record.resize(body.size() - kExpirySize);
      return record;
    }
  }
  const std::lock_guard lock(mutex_);
  LOG_IF(WARNING, stats_.rejected_records++ == 0)
      << "The shared cache's " << name << " is damaged or was signed with another key";
  return std::nullopt;
}

std::optional<std::string> Fleet::Get(std::string_view kind, const std::string& digest) {
  const std::string name = Name(kind, digest);
  std::optional<std::string> record = std::move(Run({{"GET", name}})[0].text);
  return record ? Verify(name, *std::move(record)) : std::nullopt;
}

std::shared_ptr<const Artifact> Fleet::FindArtifact(const Digest& digest) {
  std::optional<std::string> bytes = Get("artifact", std::string(digest.bytes()));
  return bytes ? Artifact::Of(*std::move(bytes)) : nullptr;
}

std::optional<Fleet::Found> Fleet::Find(const std::string& name, Cache::ManifestCheck holds) {
  Redis::Reply reply = std::move(Run({{"LRANGE", name, "0", absl::StrCat(kMaxCandidates - 1)}})[0]);
  if (reply.error.starts_with("WRONGTYPE")) Queue({{"DEL", name}});
  for (std::string& record : reply.items) {
    const std::optional<std::string> payload = Verify(name, std::move(record));
    Candidate candidate;
    if (!payload || !candidate.ParseFromString(*payload)) continue;
    auto manifest = std::make_shared<Manifest>();
    const std::optional<std::string> rows =
        candidate.manifest().empty() ? "" : Get("manifest", candidate.manifest());
    if (!rows || !manifest->record.ParseFromString(*rows) || !holds(*manifest).value_or(false))
      continue;
    std::optional<Result> result = FromCandidate(candidate, [&](const std::string& digest) {
      std::optional<std::string> bytes = Get("artifact", digest);
      return bytes ? Artifact::Of(*std::move(bytes)) : nullptr;
    });
    if (result) return Found{std::move(manifest), *std::move(result)};
  }
  return std::nullopt;
}

bool Fleet::TryLease(const std::string& name, Lease& lease) {
  const std::vector<Redis::Reply> replies =
      Run({{"SET", name, node_, "NX", "PX", absl::StrCat(kLeaseLifetime.count())}, {"PTTL", name}});
  if (!replies[0].text) {
    // A lease that would never end is none of ours. -2 means that it has just gone.
    int64_t left = 0;
    return !absl::SimpleAtoi(replies[1].text.value_or(""), &left) || !replies[0].error.empty() ||
           left == -1 || left > kLeaseLifetime.count();
  }
  const std::lock_guard lock(mutex_);
  leases_.insert(name);
  lease = Lease(this, [name](Fleet* fleet) {
    // In this order, since once it is released another flight of this node may take it.
    std::unique_lock held(fleet->mutex_);
    fleet->leases_.erase(name);
    held.unlock();
    fleet->Queue({{"EVAL", kRelease, "1", name, fleet->node_}});
  });
  return true;
}

std::optional<Fleet::Found> Fleet::FindOrLease(const Key& key, Cache::ManifestCheck holds,
                                               const std::stop_token& stop, Lease& lease) {
  const Digest digest = Digest::Of(key.material());
  const std::string entry = Name("entry", digest.bytes());
  const std::string lease_name = Name("lease", digest.bytes());
  absl::flat_hash_set<std::string> holders;
  const absl::Time give_up = absl::Now() + kLongestWaitForALease;
  std::optional<Found> found;
  for (absl::Duration pause = absl::Milliseconds(5);
       !(found = Find(entry, holds)) && !stop.stop_requested() && absl::Now() < give_up;
       pause = std::min(pause * 2, absl::Milliseconds(100))) {
    if (TryLease(lease_name, lease)) {
      if (lease != nullptr) found = Find(entry, holds);  // Its last holder may have just finished.
      break;
    }
    if (const auto holder = Run({{"GET", lease_name}})[0].text) holders.insert(*holder);
    if (holders.size() > kMostHoldersToWaitFor) break;
    absl::SleepFor(pause);
  }
  const std::lock_guard lock(mutex_);
  ++(found ? stats_.hits : stats_.misses);
  return found;
}

void Fleet::Publish(const Key& key, const Manifest& manifest, const Result& result) {
  const std::string rows = manifest.record.SerializeAsString();
  Candidate candidate = ToCandidate(result, rows);
  candidate.clear_user();  // A number means nothing on another node.
  const std::string seconds =
      absl::StrCat(std::max<int64_t>(1, absl::ToInt64Seconds(options_.lifetime)));
  Commands commands;
  const auto set = [&](const std::string& name, std::string_view payload) {
    commands.push_back({"SET", name, std::string(payload), "EX", seconds});
  };
  set(Name("artifact", candidate.artifact()), result.artifact->bytes);
  if (result.ptx != nullptr) set(Name("artifact", candidate.ptx()), result.ptx->bytes);
  if (!rows.empty()) set(Name("manifest", candidate.manifest()), rows);
  const std::string entry = Name("entry", Digest::Of(key.material()).bytes());
  commands.push_back({"LPUSH", entry, candidate.SerializeAsString()});
  commands.push_back({"LTRIM", entry, "0", absl::StrCat(kMaxCandidates - 1)});
  commands.push_back({"EXPIRE", entry, seconds});
  Queue(std::move(commands));
}

void Fleet::Queue(Commands commands) {
  const size_t size = SizeOf(commands);
  const std::lock_guard lock(mutex_);
  if (!stats_.problem.empty() || queued_bytes_ + size > kMaxQueuedBytes) return;
  queued_bytes_ += size;
  queue_.push_back(std::move(commands));
  changed_.notify_all();
}

void Fleet::Maintain() {
  Run({{"PING"}});  // So that a wrong address or password shows at once, and delays no request.
  std::unique_lock lock(mutex_);
  for (auto due = std::chrono::steady_clock::now() + kPeriod; !closing_ || !queue_.empty();) {
    changed_.wait_until(lock, due, [this] { return closing_ || !queue_.empty(); });
    Commands commands;
    if (!queue_.empty()) {
      commands = std::move(queue_.front());
      queue_.pop_front();
      queued_bytes_ -= SizeOf(commands);
    }
    const bool publishes = !commands.empty() && commands[0][0] == "SET";
    const bool is_due = std::chrono::steady_clock::now() >= due;
    if (is_due) {
      due = std::chrono::steady_clock::now() + kPeriod;
      for (const std::string& lease : leases_)
        commands.push_back(
            {"EVAL", kRenew, "1", lease, node_, absl::StrCat(kLeaseLifetime.count())});
    }
    const bool probe = is_due && !closing_ && !stats_.problem.empty();
    lock.unlock();
    // Signed here, since hashing a large result would otherwise be on the request's path.
    for (Redis::Command& command : commands) {
      if (command[0] == "SET" || command[0] == "LPUSH") command[2] = Sign(command[1], command[2]);
    }
    const std::vector<Redis::Reply> replies =
        commands.empty() ? std::vector<Redis::Reply>() : Run(commands);
    const bool recovered = probe && redis_->Run({{"PING"}}).ok();
    lock.lock();
    stats_.writes +=
        publishes && replies[0].text &&
        std::ranges::all_of(replies, [](const Redis::Reply& one) { return one.error.empty(); });
    LOG_IF(INFO, recovered) << "The shared cache answers again";
    if (recovered) stats_.problem.clear();
  }
}

Fleet::Stats Fleet::GetStats() {
  const std::lock_guard lock(mutex_);
  return stats_;
}

}  // namespace cujit::cache
