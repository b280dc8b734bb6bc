#include "server/files/file_sessions.h"

#include <algorithm>
#include <vector>

#include "absl/time/clock.h"

namespace cujit::files {
namespace {

constexpr absl::Duration kIdleLifetime = absl::Minutes(2);
constexpr uint64_t kBudget = 192 << 20;
constexpr uint64_t kBytesPerFile = 320;
constexpr size_t kMaxSessions = 4096;
// Shorter, and one client might guess another's.
constexpr size_t kTokenSize = 16;

}  // namespace

std::shared_ptr<FileSession> FileSessions::Find(const Name& name) {
  if (name.token.size() != kTokenSize) return nullptr;
  const auto key = std::tuple(name.user, name.token, name.verbatim);
  const MutexLock lock(mutex_);
  if (slots_.size() >= kMaxSessions && !slots_.contains(key)) return nullptr;
  Slot& slot = slots_[key];
  slot.used = absl::Now();
  return slot.session;
}

void FileSessions::Trim() {
  while (true) {
    std::shared_ptr<FileSession> dropped;  // Its files are freed after the lock is released.
    const MutexLock lock(mutex_);
    uint64_t bytes = texts_.bytes();
    for (const auto& [key, slot] : slots_)
      bytes += (slot.session->size + slot.session->proven) * kBytesPerFile;
    const auto oldest =
        std::ranges::min_element(slots_, {}, [](const auto& row) { return row.second.used; });
    if (oldest == slots_.end()) return;
    if (bytes <= kBudget && slots_.size() <= kMaxSessions / 2 &&
        absl::Now() - oldest->second.used < kIdleLifetime)
      return;
    dropped = std::move(oldest->second.session);
    slots_.erase(oldest);
  }
}

}  // namespace cujit::files
