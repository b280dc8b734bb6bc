#ifndef CUJIT_SERVER_API_DAEMON_H_
#define CUJIT_SERVER_API_DAEMON_H_

#include <functional>

#include "cache/disk_tier.h"
#include "cache/export/seed.h"
#include "cache/memory_tier.h"
#include "cache/shared/fleet.h"
#include "server/api/admission.h"
#include "server/api/answered.h"
#include "server/api/held_artifacts.h"
#include "server/api/history.h"
#include "server/api/library_files.h"
#include "server/api/request_counters.h"
#include "server/api/runs.h"
#include "server/engine/engine.h"
#include "server/files/file_sessions.h"
#include "server/files/node_files.h"
#include "server/toolkit/registry.h"
#include "server/tools/toolbox.h"
#include "server/worker/pool.h"

namespace cujit::api {

// All that the calls of the API share. Each part is thread-safe. No call may be running when this
// is destroyed.
struct Daemon {
  struct Options {
    std::string folder;
    std::string store;
    uint64_t max_store_bytes = 0;
    uint64_t max_memory_bytes = 0;
    std::vector<std::shared_ptr<cache::Seed>> seeds;
    // May be null, and must outlive the daemon.
    cache::Fleet* fleet = nullptr;
    std::vector<std::string> trusted_users;
    worker::Pool::Options workers;
    executors::WorkerTool::Options tools;
    toolkit::Registry::Options toolkits;
    absl::Duration quarantine;
    double verify_hits = 0;
    // Those that `workers` does not hold.
    v1::Limits limits;
    // Neither may block.
    std::function<void()> on_stop;
    std::function<void(const Answered&)> on_answered;
  };

  explicit Daemon(Options options);

  // An upload or some entry's output, by its digest in hex, from this node or the fleet.
  absl::StatusOr<plan::Content> FindOutput(const std::string& hex);
  // Only from memory, or only from the disk and the seeds. Each counts as a use.
  std::optional<plan::Content> FindHeld(const cache::Digest& digest);
  std::optional<std::string> FindStored(const cache::Digest& digest);
  // An upload is stored as the output of an entry with this key.
  static cache::Key KeyOfUpload(const cache::Digest& digest);

  // Gives back the memory of what has idled. To be called about once a second.
  void Trim();

  const Options options;
  const absl::Time started = absl::Now();
  Admission admission;
  HeldArtifacts held;
  RequestCounters counters;
  Counter uploaded_bytes;

  cache::MemoryTier memory;
  cache::DiskTier disk;
  // The disk and then the seeds.
  const std::vector<cache::RecordTier*> record_tiers;
  History history;
  Runs runs;

  worker::Pool workers;
  tools::Toolbox tools;
  toolkit::PathWatch watch;
  toolkit::Registry registry;
  LibraryFiles library_files;
  files::DigestMemo node_digests;
  files::FileSessions sessions;

  // It comes last, since its jobs use all of the above until it has gone.
  engine::Engine engine;
};

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_DAEMON_H_
