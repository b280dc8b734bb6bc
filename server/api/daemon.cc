#include "server/api/daemon.h"

#include "absl/strings/str_cat.h"
#include "server/api/labels.h"

namespace cujit::api {
namespace {

std::vector<cache::RecordTier*> RecordTiersOf(cache::DiskTier& disk,
                                              const Daemon::Options& options) {
  std::vector<cache::RecordTier*> tiers = {&disk};
  for (const std::shared_ptr<cache::Seed>& seed : options.seeds) tiers.push_back(seed.get());
  return tiers;
}

// Without its entry, an upload would be in no export.
void Touch(cache::DiskTier& disk, const cache::Digest& digest) {
  disk.store().Touch(cache::RecordKey(cache::kEntryTag, Daemon::KeyOfUpload(digest).hash()));
  disk.store().Touch(cache::RecordKey(cache::kArtifactTag, digest.bytes()));
}

// A small artifact is quick to read again.
plan::Content HoldIfLarge(Daemon& daemon, std::string bytes, const cache::Digest& digest) {
  plan::Content content = plan::Content::Own(std::move(bytes));
  content.digest = digest;
  if (content.bytes.size() <= kLargeRequestBytes) return content;
  auto ticket = daemon.admission.Admit(0, HeldArtifacts::CostOf(content.bytes.size()));
  return ticket.ok() ? daemon.held.Hold(std::move(content), *std::move(ticket), /*stored=*/true)
                     : content;
}

}  // namespace

Daemon::Daemon(Options given)
    : options(std::move(given)),
      admission(options.limits.max_requests(), options.limits.max_bytes_in_flight(),
                [this] { return held.DropOne(); }),
      memory(options.max_memory_bytes),
      disk({.path = options.store,
            .max_bytes = options.max_store_bytes,
            .on_evict = [this](std::string_view hash) { memory.Erase(hash); },
            .on_reset = [this] { memory.Clear(); }}),
      record_tiers(RecordTiersOf(disk, options)),
      history(disk),
      workers(options.workers),
      tools(options.tools),
      registry(options.toolkits, watch,
               [this](const worker::Setup& setup) { return workers.Examine(setup); }),
      engine({.tiers = {{&memory, &disk},
                        {record_tiers.begin() + 1, record_tiers.end()},
                        options.fleet,
                        options.trusted_users},
              .workers = options.workers.size,
              .file_limits = {options.limits.max_headers(), options.limits.max_header_bytes()},
              .quarantine = options.quarantine,
              .verify_hits = options.verify_hits,
              .label =
                  [](const engine::Job& job, const auto& manifest, const auto& outcome) {
                    return LabelOf(job.task(), job.key(), manifest, outcome, job.origin().user);
                  },
              .on_ran =
                  [this](const engine::Job& job, bool stored) {
                    if (job.origin().verifies) return;
                    const v1::MissReason reason = history.Note(job, stored);
                    if (job.task().counted) counters.CountMiss(reason);
                  }},
             Clock::Real()) {}

cache::Key Daemon::KeyOfUpload(const cache::Digest& digest) {
  v1::Action action;
  action.set_tool("an upload");  // No tool can have this name.
  action.add_arguments(digest.bytes());
  return cache::Key::Of(action);
}

std::optional<plan::Content> Daemon::FindHeld(const cache::Digest& digest) {
  std::optional<plan::Content> content = held.Find(digest);
  if (content) Touch(disk, digest);
  return content;
}

std::optional<std::string> Daemon::FindStored(const cache::Digest& digest) {
  for (cache::RecordTier* tier : record_tiers) {
    if (std::optional<std::string> bytes = tier->FindOutput(digest)) {
      Touch(disk, digest);
      return bytes;
    }
  }
  return std::nullopt;
}

absl::StatusOr<plan::Content> Daemon::FindOutput(const std::string& hex) {
  CUJIT_ASSIGN_OR_RETURN(const cache::Digest digest, cache::Digest::FromHex(hex));
  if (std::optional<plan::Content> content = FindHeld(digest)) return *std::move(content);
  std::optional<std::string> bytes = FindStored(digest);
  if (!bytes) {
    engine.Flush();  // It may have been given out and not yet stored.
    bytes = disk.FindOutput(digest);
  }
  if (!bytes && options.fleet != nullptr) bytes = options.fleet->FindOutput(digest);
  if (bytes) return HoldIfLarge(*this, *std::move(bytes), digest);
  return absl::NotFoundError(absl::StrCat("the cache does not hold ", digest.Hex(),
                                          ": it was never stored here, or has been evicted"));
}

void Daemon::Trim() {
  held.Trim();
  sessions.Trim();
  tools.Trim();
}

}  // namespace cujit::api
