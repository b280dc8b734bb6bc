#include "cache/shared/leases.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"

namespace cujit::cache {
namespace {

using Clock = std::chrono::steady_clock;
using Item = RecordStore::Item;

constexpr Clock::duration kRenewalPeriod = std::chrono::seconds(1);
constexpr Clock::duration kTerm = std::chrono::seconds(8);
// What a client compiles itself, as with nvcc, may take far longer than a worker's job.
constexpr Clock::duration kLongestWaitForAWorker = std::chrono::minutes(2);
constexpr Clock::duration kLongestWaitForAClient = std::chrono::minutes(10);
// Up to this, a pause is an eighth of the wait so far. That adds little to the wait, and spares the
// store most questions.
constexpr Clock::duration kLongestPause = std::chrono::seconds(1);
// The first may die. But outcomes that suit nobody else, such as those of other headers, must
// not put the whole fleet in single file.
constexpr int kMostHoldersToWaitFor = 2;

}  // namespace

class Leases::Claim : public SharedTier::Lease {
 public:
  Claim(Leases& leases, const Key& key)
      : leases_(leases),
        key_(key.digest()),
        longest_wait_(key.user().empty() ? kLongestWaitForAWorker : kLongestWaitForAClient),
        name_{RecordStore::kLease, std::string(key_.bytes())},
        holder_(absl::StrCat(leases.node_, "-", ++leases.claims_)) {}

  bool TryAcquire() override {
    // A second job of this node's with that key reads other files, so the first is of no use to it.
    hold_ = leases_.Prolong(key_);
    if (hold_ != nullptr) return true;
    const Item mine = {name_, holder_ + " 0"};
    const std::optional<bool> taken = leases_.store_.TakeLease(mine);
    if (!taken) return true;
    // If the answer to a creation is lost, NFS and S3 clients send it again, and then it fails.
    if (!*taken) seen_ = Read();
    if (*taken || HolderOf(seen_.value_or("")) == holder_) {
      hold_ = leases_.Hold(key_, mine, std::move(dead_));
      return true;
    }
    return ++refusals_ > kMostHoldersToWaitFor || waited_ >= longest_wait_;
  }

  void AwaitRelease(const std::stop_token& stop) override {
    const Clock::time_point start = Clock::now() - waited_;
    for (Clock::time_point changed = Clock::now(); seen_ && waited_ < longest_wait_;
         waited_ = Clock::now() - start) {
      const Clock::duration shortest = leases_.store_.shortest_pause();
      if (!Pause(std::clamp(waited_ / 8, shortest, kLongestPause), stop)) return;
      const Clock::time_point asked = Clock::now();
      std::optional<std::string> now = Read();
      if (!now || HolderOf(*now) != HolderOf(*seen_)) return;
      if (*now != *seen_) {
        seen_ = std::move(now);
        changed = Clock::now();
      } else if (asked - changed > kTerm) {
        dead_.push_back({name_, *seen_});
        name_.digest = Digest::Of(name_.digest).bytes();
        return;
      }
    }
  }

  bool held() const override { return hold_ != nullptr; }

 private:
  std::optional<std::string> Read() {
    RecordStore::Values values = std::move(leases_.store_.Read({&name_, 1}, /*fresh=*/true)[0]);
    return values.empty() ? std::nullopt : std::optional(std::move(values[0]));
  }

  Leases& leases_;
  const Digest key_;
  const Clock::duration longest_wait_;
  RecordStore::Name name_;
  const std::string holder_;
  std::shared_ptr<void> hold_;
  // The other node's lease, as it was last read.
  std::optional<std::string> seen_;
  std::vector<Item> dead_;
  int refusals_ = 0;
  Clock::duration waited_{};
};

Leases::Leases(GuardedStore& store)
    : store_(store),
      node_(absl::StrCat(std::random_device()(), "-", std::random_device()(), "-",
                         std::random_device()())),
      keeper_(&Leases::Keep, this) {}

Leases::~Leases() {
  {
    const MutexLock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  keeper_.join();
}

std::unique_ptr<SharedTier::Lease> Leases::NewLease(const Key& key) {
  return std::make_unique<Claim>(*this, key);
}

std::shared_ptr<void> Leases::Prolong(const Digest& key) {
  const MutexLock lock(mutex_);
  const auto found = by_key_.find(key.bytes());
  return found == by_key_.end() ? nullptr : found->second.lock();
}

std::shared_ptr<void> Leases::Hold(const Digest& key, Item lease, std::vector<Item> dead) {
  const std::string holder(HolderOf(lease.bytes));
  const MutexLock lock(mutex_);
  to_renew_[holder] = lease.name;
  dead.push_back(std::move(lease));
  std::shared_ptr<void> hold(this, [key, holder, records = std::move(dead)](Leases* leases) {
    const MutexLock held(leases->mutex_);
    if (leases->by_key_[key.bytes()].expired()) leases->by_key_.erase(key.bytes());
    leases->to_renew_.erase(holder);
    std::ranges::copy(records, std::back_inserter(leases->to_release_));
    leases->changed_.notify_all();
  });
  by_key_[key.bytes()] = hold;
  return hold;
}

void Leases::Keep() {
  MutexLock lock(mutex_);
  Clock::time_point due = Clock::now() + kRenewalPeriod;
  for (uint64_t beat = 1; !closing_ || !to_release_.empty(); ++beat) {
    changed_.wait_until(mutex_, due, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return closing_ || !to_release_.empty();
    });
    std::vector<Item> released = std::exchange(to_release_, {});
    std::vector<Item> renewed;
    if (Clock::now() >= due) {
      due = Clock::now() + kRenewalPeriod;
      for (const auto& [holder, name] : to_renew_)
        renewed.push_back({name, absl::StrCat(holder, " ", beat)});
    }
    lock.Unlock();
    store_.ReleaseLeases(std::move(released));
    store_.RenewLeases(std::move(renewed));
    lock.Lock();
  }
}

}  // namespace cujit::cache
