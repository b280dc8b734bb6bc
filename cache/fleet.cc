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
#include "base/bytes.h"

namespace cujit::cache {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kLeaseLifetime{4000};
// How often leases are renewed and a skipped server is tried.
constexpr milliseconds kPeriod{1000};
constexpr absl::Duration kLongestWaitForALease = absl::Minutes(2);
// The first may die. But outcomes that suit nobody else, such as those of other headers, must
// not put the whole fleet in single file.
constexpr size_t kMostHoldersToWaitFor = 2;
constexpr size_t kMaxQueuedBytes = 256 << 20;
constexpr size_t kExpirySize = sizeof(uint64_t);
constexpr size_t kMacSize = 32;

// Neither may touch a lease that has passed to another node.
constexpr char kRenew[] =
    "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('PEXPIRE', KEYS[1], ARGV[2])";
constexpr char kRelease[] =
    "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1])";

// Format 2 added entries under new keys and left the other records as they were, so nodes of both
// formats share one set of names.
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
    const MutexLock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  maintainer_.join();
}

std::vector<Redis::Reply> Fleet::Run(const Commands& commands) {
  if (const MutexLock lock(mutex_); !stats_.problem.empty())
    return std::vector<Redis::Reply>(commands.size());
  absl::StatusOr<std::vector<Redis::Reply>> replies = redis_->Run(commands);
  const MutexLock lock(mutex_);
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
  const MutexLock lock(mutex_);
  LOG_IF(WARNING, stats_.rejected_records++ == 0)
      << "The shared cache's " << name << " is damaged or was signed with another key";
  return std::nullopt;
}

std::optional<std::string> Fleet::Get(std::string_view kind, const std::string& digest) {
  const std::string name = Name(kind, digest);
  std::optional<std::string> record = std::move(Run({{"GET", name}})[0].text);
  return record ? Verify(name, *std::move(record)) : std::nullopt;
}

std::optional<std::string> Fleet::FindOutput(const Digest& digest) {
  return Get("artifact", std::string(digest.bytes()));
}

absl::StatusOr<EntryPtr> Fleet::Find(const Key& key, ManifestCheck holds) {
  const std::string name = Name("entry", key.digest().bytes());
  Redis::Reply reply =
      std::move(Run({{"LRANGE", name, "0", absl::StrCat(kMaxEntriesOfAKey - 1)}})[0]);
  if (reply.error.starts_with("WRONGTYPE")) Queue({{"DEL", name}});
  for (std::string& record : reply.items) {
    const std::optional<std::string> payload = Verify(name, std::move(record));
    Candidate candidate;
    if (!payload || !candidate.ParseFromString(*payload)) continue;
    const std::optional<std::string> bytes =
        candidate.manifest().empty() ? "" : Get("manifest", candidate.manifest());
    ManifestRecord rows;
    if (!bytes || !rows.ParseFromString(*bytes)) continue;
    std::shared_ptr<const Manifest> manifest = Manifest::Of(std::move(rows));
    CUJIT_ASSIGN_OR_RETURN(const bool matches, holds(*manifest));
    if (!matches) continue;
    EntryPtr entry = FromCandidate(candidate, std::move(manifest), [&](const std::string& digest) {
      return Get("artifact", digest);
    });
    if (entry != nullptr) return entry;
  }
  return nullptr;
}

bool Fleet::TryLease(const std::string& name, Lease& lease) {
  // A second job of this node's with that key reads other files, so the first is of no use to it.
  if (const MutexLock lock(mutex_); leases_.contains(name)) return true;
  const std::vector<Redis::Reply> replies =
      Run({{"SET", name, node_, "NX", "PX", absl::StrCat(kLeaseLifetime.count())}, {"PTTL", name}});
  if (!replies[0].text) {
    // A lease that would never end is none of ours. -2 means that it has just gone.
    int64_t left = 0;
    return !absl::SimpleAtoi(replies[1].text.value_or(""), &left) || !replies[0].error.empty() ||
           left == -1 || left > kLeaseLifetime.count();
  }
  const MutexLock lock(mutex_);
  leases_.insert(name);
  lease = Lease(this, [name](Fleet* fleet) {
    // In this order, since once it is released another job of this node may take it.
    MutexLock held(fleet->mutex_);
    fleet->leases_.erase(name);
    held.Unlock();
    fleet->Queue({{"EVAL", kRelease, "1", name, fleet->node_}});
  });
  return true;
}

EntryPtr Fleet::FindOrLease(const Key& key, absl::FunctionRef<EntryPtr()> find,
                            const std::stop_token& stop, Lease& lease) {
  const std::string lease_name = Name("lease", key.digest().bytes());
  absl::flat_hash_set<std::string> holders;
  const absl::Time give_up = absl::Now() + kLongestWaitForALease;
  EntryPtr found;
  for (absl::Duration pause = absl::Milliseconds(5);
       !(found = find()) && !stop.stop_requested() && absl::Now() < give_up;
       pause = std::min(pause * 2, absl::Milliseconds(100))) {
    if (TryLease(lease_name, lease)) {
      if (lease != nullptr) found = find();  // Its last holder may have just finished.
      break;
    }
    if (const auto holder = Run({{"GET", lease_name}})[0].text) holders.insert(*holder);
    if (holders.size() > kMostHoldersToWaitFor) break;
    absl::SleepFor(pause);
  }
  const MutexLock lock(mutex_);
  ++(found ? stats_.hits : stats_.misses);
  return found;
}

bool Fleet::Insert(const Key& key, const EntryPtr& entry) {
  Candidate candidate = ToCandidate(*entry);
  candidate.clear_user();  // Another node must not take this node's users for its own.
  const std::string seconds =
      absl::StrCat(std::max<int64_t>(1, absl::ToInt64Seconds(options_.lifetime)));
  Commands commands;
  const auto set = [&](const std::string& name, std::string_view payload) {
    commands.push_back({"SET", name, std::string(payload), "EX", seconds});
  };
  for (const v1::Output& output : entry->outcome.outputs())
    set(Name("artifact", output.digest()), BytesOf(output.data()));
  if (!candidate.manifest().empty())
    set(Name("manifest", candidate.manifest()), entry->manifest->record().SerializeAsString());
  const std::string list = Name("entry", key.digest().bytes());
  commands.push_back({"LPUSH", list, candidate.SerializeAsString()});
  commands.push_back({"LTRIM", list, "0", absl::StrCat(kMaxEntriesOfAKey - 1)});
  commands.push_back({"EXPIRE", list, seconds});
  Queue(std::move(commands));
  return true;
}

void Fleet::Queue(Commands commands) {
  const size_t size = SizeOf(commands);
  const MutexLock lock(mutex_);
  if (!stats_.problem.empty() || queued_bytes_ + size > kMaxQueuedBytes) return;
  queued_bytes_ += size;
  queue_.push_back(std::move(commands));
  changed_.notify_all();
}

void Fleet::Maintain() {
  Run({{"PING"}});  // So that a wrong address or password shows at once, and delays no request.
  MutexLock lock(mutex_);
  for (auto due = std::chrono::steady_clock::now() + kPeriod; !closing_ || !queue_.empty();) {
    changed_.wait_until(mutex_, due, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return closing_ || !queue_.empty();
    });
    Commands commands;
    if (!queue_.empty()) {
      commands = std::move(queue_.front());
      queue_.pop_front();
      queued_bytes_ -= SizeOf(commands);
    }
    const bool publishes = !commands.empty() && commands[0][0] != "EVAL" && commands[0][0] != "DEL";
    const bool is_due = std::chrono::steady_clock::now() >= due;
    if (is_due) {
      due = std::chrono::steady_clock::now() + kPeriod;
      for (const std::string& lease : leases_)
        commands.push_back(
            {"EVAL", kRenew, "1", lease, node_, absl::StrCat(kLeaseLifetime.count())});
    }
    const bool probe = is_due && !closing_ && !stats_.problem.empty();
    lock.Unlock();
    // Signed here, since hashing a large result would otherwise be on the request's path.
    for (Redis::Command& command : commands) {
      if (command[0] == "SET" || command[0] == "LPUSH") command[2] = Sign(command[1], command[2]);
    }
    const std::vector<Redis::Reply> replies =
        commands.empty() ? std::vector<Redis::Reply>() : Run(commands);
    const bool recovered = probe && redis_->Run({{"PING"}}).ok();
    lock.Lock();
    stats_.writes +=
        publishes && replies[0].text &&
        std::ranges::all_of(replies, [](const Redis::Reply& one) { return one.error.empty(); });
    LOG_IF(INFO, recovered) << "The shared cache answers again";
    if (recovered) stats_.problem.clear();
  }
}

Fleet::Stats Fleet::GetStats() {
  const MutexLock lock(mutex_);
  return stats_;
}

}  // namespace cujit::cache
