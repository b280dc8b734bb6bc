#include "server/service.h"

#include <grp.h>
#include <unistd.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "proto/address.h"
#include "server/request_log.h"

namespace cujit {
namespace {

constexpr size_t kShortestFleetKey = 16;

// Empty for no path.
absl::StatusOr<std::string> ReadFlagFile(const std::string& path) {
  absl::StatusOr<std::string> text = path.empty() ? "" : ReadSecret(path);
  return text.ok() ? text : absl::InvalidArgumentError(text.status().message());
}

absl::StatusOr<rpc::Network> NetworkOf(const DaemonFlags& flags) {
  rpc::Network network{.address = flags.listen, .read_only_names = flags.read_only_clients};
  CUJIT_ASSIGN_OR_RETURN(network.certificate, ReadFlagFile(flags.tls_cert));
  CUJIT_ASSIGN_OR_RETURN(network.key, ReadFlagFile(flags.tls_key));
  CUJIT_ASSIGN_OR_RETURN(network.client_ca, ReadFlagFile(flags.tls_client_ca));
  CUJIT_ASSIGN_OR_RETURN(network.token, ReadFlagFile(flags.token_file));
  CUJIT_ASSIGN_OR_RETURN(network.read_only_token, ReadFlagFile(flags.read_only_token_file));
  CUJIT_RETURN_IF_ERROR(network.Check());
  return network;
}

absl::StatusOr<std::unique_ptr<cache::Fleet>> FleetOf(const DaemonFlags& flags) {
  if (flags.shared_cache.empty()) return nullptr;
  CUJIT_ASSIGN_OR_RETURN(std::string secret, ReadFlagFile(flags.shared_cache_key));
  if (secret.size() < kShortestFleetKey) {
    return absl::InvalidArgumentError(
        absl::StrCat("--shared-cache needs --shared-cache-key, a file of at least ",
                     kShortestFleetKey, " random bytes that is the same on every node"));
  }
  CUJIT_ASSIGN_OR_RETURN(std::string password, ReadFlagFile(flags.shared_cache_password_file));
  absl::StatusOr<std::unique_ptr<cache::Redis>> redis =
      cache::Redis::Create({flags.shared_cache, std::move(password), flags.shared_cache_ca});
  if (!redis.ok()) return absl::InvalidArgumentError(redis.status().message());
  return std::make_unique<cache::Fleet>(
      *std::move(redis),
      cache::Fleet::Options{std::move(secret),
                            std::min(flags.shared_cache_lifetime, absl::Hours(24 * 3650))});
}

// Lets the group reach the sockets, and nothing else in the folder.
absl::StatusOr<std::optional<gid_t>> AdmitGroup(const std::string& name,
                                                const DaemonFolder& folder) {
  if (name.empty()) return std::nullopt;
  gid_t number = 0;
  if (const group* found = getgrnam(name.c_str())) {
    number = found->gr_gid;
  } else if (!absl::SimpleAtoi(name, &number)) {
    return absl::InvalidArgumentError("--group: there is no group called " + name);
  }
  if (chown(folder.path().c_str(), -1, number) != 0 || chmod(folder.path().c_str(), 0710) != 0)
    return ErrnoError(absl::StrCat("cannot open ", folder.path(), " to the group ", name));
  return number;
}

engine::Engine::Options EngineOptions(const DaemonFlags& flags, const DaemonFolder& folder) {
  engine::Engine::Options options = {
      .cache = {folder.store(), flags.max_size, flags.memory_cache},
      .workers = {.program = ProgramFolder() + "/../libexec/cujit/cujit-worker",
                  .size = flags.workers,
                  .job_limit = flags.compile_timeout,
                  .memory_limit = flags.worker_memory,
                  .idle_limit = flags.worker_idle_timeout,
                  .log_limit = flags.max_log_size,
                  .fresh = flags.fresh_workers},
      .toolkits = {flags.toolkits, flags.fallback_toolkits, !flags.no_search, flags.driver},
      // A precompiled header is the memory of one user's worker, which another's would trust.
      .scheduler = {.pch = {flags.fresh_workers ? 0 : flags.pch_memory, flags.eager_pch},
                    .headers = {flags.max_headers, flags.max_header_size},
                    .quarantine = flags.quarantine,
                    .verify_hits = flags.verify_hits},
      .folder = folder.path()};
  options.limits.set_max_message_bytes(flags.max_message_size);
  options.limits.set_max_requests(flags.max_requests);
  options.limits.set_max_connections(flags.max_connections);
  options.limits.set_max_bytes_in_flight(flags.max_bytes_in_flight);
  options.limits.set_max_inputs(flags.max_inputs);
  return options;
}

std::string WithPort(std::string_view address, int port) {
  return absl::StrCat(address.substr(0, address.rfind(':')), ":", port);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Service>> Service::Start(const DaemonFlags& flags,
                                                        const DaemonFolder& folder,
                                                        std::function<void()> on_stop) {
  // Protobuf builds this on first use, behind a lock that ThreadSanitizer cannot see.
  v1::Options::descriptor();
  std::unique_ptr<Service> service(new Service(flags));
  CUJIT_ASSIGN_OR_RETURN(const rpc::Network network, NetworkOf(flags));
  CUJIT_ASSIGN_OR_RETURN(service->fleet_, FleetOf(flags));
  if (!flags.metrics.empty()) service->metrics_ = rpc::Metrics::Create();

  engine::Engine::Options options = EngineOptions(flags, folder);
  if (access(options.workers.program.c_str(), X_OK) != 0)
    return ErrnoError("cannot run " + options.workers.program);
  options.fleet = service->fleet_.get();
  options.on_stop = std::move(on_stop);
  options.on_answered = [metrics =
                             service->metrics_.get()](const engine::Engine::Answered& answered) {
    LogRequest(answered);
    if (metrics != nullptr) metrics->Observe(answered);
  };
  service->engine_ = std::make_unique<engine::Engine>(std::move(options));
  CUJIT_RETURN_IF_ERROR(service->OpenDoors(flags, folder, network));
  return service;
}

absl::Status Service::OpenDoors(const DaemonFlags& flags, const DaemonFolder& folder,
                                const rpc::Network& network) {
  CUJIT_ASSIGN_OR_RETURN(const std::optional<gid_t> group, AdmitGroup(flags.group, folder));
  const rpc::DoorLimits limits = {flags.max_message_size, flags.max_connections,
                                  flags.client_timeout};
  // gRPC kills calls as it nears its quota, so that must be well above what the dispatcher admits.
  CUJIT_ASSIGN_OR_RETURN(
      grpc_door_,
      rpc::GrpcDoor::Open(*engine_, dispatcher_, limits,
                          flags.max_bytes_in_flight + 2 * flags.max_message_size + (256 << 20),
                          network));
  addresses_ = "unix:" + folder.socket();
  if (!flags.listen.empty())
    absl::StrAppend(&addresses_, " and ", flags.tls_cert.empty() ? "" : "tls://",
                    WithPort(flags.listen, grpc_door_->port()));
  if (metrics_ != nullptr) {
    CUJIT_ASSIGN_OR_RETURN(const int port, metrics_->Listen(flags.metrics, *engine_));
    absl::StrAppend(&addresses_, " and http://", WithPort(flags.metrics, port), "/metrics");
  }
  local_door_ = std::make_unique<rpc::LocalDoor>(*engine_, dispatcher_, limits);
  CUJIT_ASSIGN_OR_RETURN(
      listeners_.emplace_back(),
      rpc::Listener::Open(folder.local_socket(), group, [this](rpc::Visitor visitor) {
        local_door_->Welcome(std::move(visitor));
      }));
  CUJIT_ASSIGN_OR_RETURN(listeners_.emplace_back(),
                         rpc::Listener::Open(folder.socket(), group, [this](rpc::Visitor visitor) {
                           grpc_door_->Welcome(std::move(visitor));
                         }));
  return absl::OkStatus();
}

Service::~Service() {
  listeners_.clear();
  const absl::Time deadline = absl::Now() + drain_timeout_;
  std::jthread local;
  if (local_door_ != nullptr) local = std::jthread([&] { local_door_->Drain(deadline); });
  if (grpc_door_ != nullptr) grpc_door_->Drain(deadline);
  if (metrics_ != nullptr) metrics_->Close();
}

}  // namespace cujit
