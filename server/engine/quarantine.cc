#include "server/engine/quarantine.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace cujit::engine {
namespace {

constexpr int kStrikes = 3;
constexpr size_t kMaxRecords = 256;

std::string NameOf(const cache::Key& key) { return std::string(key.digest().bytes()); }

// A job that is killed may have read only the first few of its files.
bool SameFiles(const cache::Manifest& a, const cache::Manifest& b) {
  const auto agree = [](const cache::PathRecords& ours, const cache::PathRecords& theirs) {
    const auto [our, their] = std::ranges::mismatch(ours, theirs, [](const auto& x, const auto& y) {
      return x.path() == y.path() && x.type() == y.type() && x.digest() == y.digest();
    });
    return our == ours.end() || their == theirs.end();
  };
  return agree(a.client_rows(), b.client_rows()) && agree(a.node_rows(), b.node_rows());
}

}  // namespace

void Quarantine::Note(const cache::Key& key, const std::shared_ptr<const cache::Manifest>& manifest,
                      const absl::Status& status) {
  const bool failed = absl::IsInternal(status) || absl::IsDeadlineExceeded(status);
  const MutexLock lock(mutex_);
  const auto last = records_.empty() ? records_.end() : records_.find(NameOf(key));
  const bool again = last != records_.end() && SameFiles(*last->second.manifest, *manifest);
  if (status.ok() && again) records_.erase(last);
  if (!failed) return;
  const int strikes = again ? last->second.strikes + 1 : 1;
  if (records_.size() >= kMaxRecords)
    records_.erase(
        std::ranges::min_element(records_, {}, [](const auto& row) { return row.second.expiry; }));
  records_[NameOf(key)] = {manifest, status, strikes, clock_.Now() + length_};
}

absl::Status Quarantine::Check(const cache::Key& key, cache::ManifestCheck holds) {
  MutexLock lock(mutex_);
  const auto found = records_.empty() ? records_.end() : records_.find(NameOf(key));
  if (found == records_.end()) return absl::OkStatus();
  const Record record = found->second;
  lock.Unlock();
  const absl::Duration left = record.expiry - clock_.Now();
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
