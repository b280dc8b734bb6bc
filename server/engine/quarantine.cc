#include "server/engine/quarantine.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"

namespace cujit::engine {
namespace {

constexpr int kStrikes = 3;
constexpr size_t kMaxRecords = 256;

std::string NameOf(const cache::Key& key) {
  return std::string(cache::Digest::Of(key.material()).bytes());
}

}  // namespace

void Quarantine::Note(const cache::Key& key, const std::shared_ptr<const cache::Manifest>& manifest,
                      const absl::Status& status) {
  const bool failed = absl::IsInternal(status) || absl::IsDeadlineExceeded(status);
  const std::lock_guard lock(mutex_);
  if (status.ok() && !records_.empty()) records_.erase(NameOf(key));
  if (!failed) return;
  if (records_.size() >= kMaxRecords)
    records_.erase(
        std::ranges::min_element(records_, {}, [](const auto& row) { return row.second.expiry; }));
  Record& record = records_[NameOf(key)];
  record = {manifest, status, record.strikes + 1, absl::Now() + length_};
}

absl::Status Quarantine::Check(const cache::Key& key, cache::Cache::ManifestCheck holds) {
  std::unique_lock lock(mutex_);
  const auto found = records_.empty() ? records_.end() : records_.find(NameOf(key));
  if (found == records_.end()) return absl::OkStatus();
  const Record record = found->second;
  lock.unlock();
  const absl::Duration left = record.expiry - absl::Now();
  if (record.strikes < kStrikes || left <= absl::ZeroDuration() ||
      !holds(*record.manifest).value_or(false))
    return absl::OkStatus();
  return {record.failure.code(),
          absl::StrCat(record.failure.message(), ". That has happened ", record.strikes,
                       " times, so this input is refused for another ",
                       absl::FormatDuration(absl::Ceil(left, absl::Seconds(1))),
                       " (cujitd --quarantine)")};
}

}  // namespace cujit::engine
