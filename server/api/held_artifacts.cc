#include "server/api/held_artifacts.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"

namespace cujit::api {
namespace {

// An artifact may idle for the longer time only while all of them fit the budget.
constexpr uint64_t kBudget = 256 << 20;
constexpr absl::Duration kLongestIdle = absl::Minutes(1);
constexpr absl::Duration kLongestIdleOverBudget = absl::Seconds(10);

}  // namespace

std::optional<plan::Content> HeldArtifacts::Find(const cache::Digest& digest) {
  const MutexLock lock(mutex_);
  const auto found = by_digest_.find(digest.bytes());
  if (found == by_digest_.end()) return std::nullopt;
  found->second->used = absl::Now();
  held_.splice(held_.end(), held_, found->second);
  return found->second->content;
}

plan::Content HeldArtifacts::Hold(plan::Content content, Admission::Ticket ticket, bool stored) {
  const MutexLock lock(mutex_);
  if (const auto found = by_digest_.find(content.digest->bytes()); found != by_digest_.end()) {
    found->second->used = absl::Now();
    held_.splice(held_.end(), held_, found->second);
    return found->second->content;
  }
  bytes_ += CostOf(content.bytes.size());
  const auto held =
      held_.insert(held_.end(), {std::move(content), std::move(ticket), absl::Now(), stored});
  by_digest_.emplace(held->content.digest->bytes(), held);
  return held->content;
}

bool HeldArtifacts::MarkStored(const cache::Digest& digest) {
  const MutexLock lock(mutex_);
  const auto found = by_digest_.find(digest.bytes());
  return found != by_digest_.end() && !std::exchange(found->second->stored, true);
}

HeldArtifacts::List::iterator HeldArtifacts::Drop(List::iterator held) {
  bytes_ -= CostOf(held->content.bytes.size());
  by_digest_.erase(held->content.digest->bytes());
  return held_.erase(held);
}

bool HeldArtifacts::DropOne() {
  const MutexLock lock(mutex_);
  auto idle =
      std::ranges::find_if(held_, [](const Held& held) { return held.stored && !InUse(held); });
  if (idle == held_.end()) idle = std::ranges::find_if_not(held_, InUse);
  if (idle == held_.end()) return false;
  Drop(idle);
  return true;
}

void HeldArtifacts::Trim() {
  const absl::Time now = absl::Now();
  const MutexLock lock(mutex_);
  for (auto held = held_.begin(); held != held_.end();) {
    if (InUse(*held)) held->used = now;
    const bool stale =
        now - held->used > (bytes_ > kBudget ? kLongestIdleOverBudget : kLongestIdle);
    held = stale ? Drop(held) : std::next(held);
  }
}

void HeldArtifacts::Forget(std::string_view digest) {
  const MutexLock lock(mutex_);
  if (const auto found = by_digest_.find(digest); found != by_digest_.end()) Drop(found->second);
}

void HeldArtifacts::Clear() {
  const MutexLock lock(mutex_);
  while (!held_.empty()) Drop(held_.begin());
}

}  // namespace cujit::api
