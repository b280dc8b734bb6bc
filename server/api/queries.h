// The calls that run no job, each named as in proto/cujit/v1/services.proto. They may wait for a
// disk or a worker.

#ifndef CUJIT_SERVER_API_QUERIES_H_
#define CUJIT_SERVER_API_QUERIES_H_

#include "cujit/v1/artifacts.pb.h"
#include "cujit/v1/capabilities.pb.h"
#include "cujit/v1/daemon.pb.h"
#include "cujit/v1/entries.pb.h"
#include "cujit/v1/explain.pb.h"
#include "cujit/v1/transfer.pb.h"
#include "server/api/call.h"

// Calls X(Name, field of v1::LocalRequest) for each call of CompilerService, and of AdminService.
#define CUJIT_QUERIES(X)                          \
  X(Explain, explain)                             \
  X(GetArtifact, get_artifact)                    \
  X(FindMissingArtifacts, find_missing_artifacts) \
  X(GetCapabilities, get_capabilities)            \
  X(DescribeNvrtc, describe_nvrtc)                \
  X(CanLink, can_link)                            \
  X(FindLibrary, find_library)                    \
  X(Inspect, inspect)                             \
  X(GetStats, get_stats)                          \
  X(ListEntries, list_entries)                    \
  X(RemoveEntries, remove_entries)                \
  X(ReportFallbacks, report_fallbacks)            \
  X(StartRun, start_run)                          \
  X(ExportCache, export_cache)                    \
  X(ImportCache, import_cache)                    \
  X(SyncSharedCache, sync_shared_cache)
#define CUJIT_ADMIN_CALLS(X) \
  X(Clear, clear)            \
  X(Stop, stop)

namespace cujit::api {

struct Daemon;

#define CUJIT_DECLARE_CALL(Name, field)                                                     \
  absl::StatusOr<v1::Name##Response> Name(Daemon& daemon, const v1::Name##Request& request, \
                                          const Call& call);
CUJIT_QUERIES(CUJIT_DECLARE_CALL)
CUJIT_ADMIN_CALLS(CUJIT_DECLARE_CALL)

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_QUERIES_H_
