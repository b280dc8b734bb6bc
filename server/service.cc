#include "server/service.h"

#include <grp.h>
#include <unistd.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/flag_values.h"
#include "base/status.h"
#include "cache/shared/open.h"
#include "server/request_log.h"

namespace cujit {
namespace {

constexpr size_t kShortestFleetKey = 16;

std::string Helper(std::string_view name) {
  return absl::StrCat(ProgramFolder(), "/../libexec/cujit/", name);
}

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
  const absl::Duration lifetime = std::min(flags.shared_cache_lifetime, absl::Hours(24 * 3650));
  CUJIT_ASSIGN_OR_RETURN(std::unique_ptr<cache::RecordStore> store,
                         cache::OpenRecordStore({.url = flags.shared_cache,
                                                 .password = std::move(password),
                                                 .ca_file = flags.shared_cache_ca,
                                                 .lifetime = lifetime,
                                                 .max_bytes = flags.shared_cache_size,
                                                 .read_only = flags.shared_cache_read_only,
                                                 .s3_library = Helper("libcujit_s3.so")}));
  return std::make_unique<cache::Fleet>(
      std::move(store),
      cache::Fleet::Options{std::move(secret), lifetime, flags.shared_cache_read_only});
}

absl::StatusOr<std::shared_ptr<cache::Seed>> OpenSeed(const std::string& path) {
  absl::StatusOr<std::unique_ptr<cache::Seed>> seed = cache::Seed::Open(path);
  if (seed.ok()) return *std::move(seed);
  return absl::InvalidArgumentError(absl::StrCat("--seed: ", seed.status().message()));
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

api::Daemon::Options DaemonOptions(const DaemonFlags& flags, const DaemonFolder& folder) {
  api::Daemon::Options options = {
      .folder = folder.path(),
      .store = folder.store(),
      .max_store_bytes = flags.max_size,
      .max_memory_bytes = flags.memory_cache,
      .workers = {.program = Helper("cujit-worker"),
                  .size = flags.workers,
                  .job_limit = flags.compile_timeout,
                  .memory_limit = flags.worker_memory,
                  .idle_limit = flags.worker_idle_timeout,
                  .log_limit = flags.max_log_size,
                  .fresh = flags.fresh_workers},
      // An attachment is the memory of one user's worker, which another's would trust.
      .tools = {flags.fresh_workers ? 0 : flags.pch_memory, flags.eager_pch},
      .toolkits = {flags.toolkits, flags.fallback_toolkits, !flags.no_search, flags.driver},
      .quarantine = flags.quarantine,
      .verify_hits = flags.verify_hits};
  options.limits.set_max_headers(flags.max_headers);
  options.limits.set_max_header_bytes(flags.max_header_size);
  options.limits.set_max_message_bytes(flags.max_message_size);
  options.limits.set_max_requests(flags.max_requests);
  options.limits.set_max_connections(flags.max_connections);
  options.limits.set_max_bytes_in_flight(flags.max_bytes_in_flight);
  options.limits.set_max_inputs(flags.max_inputs);
  options.limits.set_max_variants(flags.max_variants);
  options.limits.set_max_artifact_bytes(flags.max_artifact_size);
  return options;
}

// gRPC holds a request until all of it has come, before it can be admitted, and refuses calls as it
// nears this quota. With what has been admitted that makes less than twice the limit, unless the
// limit leaves no room for one message and the connections' own buffers.
uint64_t GrpcBufferBytes(const DaemonFlags& flags) {
  constexpr uint64_t kForConnections = 128 << 20;
  return std::max(flags.max_bytes_in_flight / 4 * 3,
                  std::min(flags.max_message_size, flags.max_bytes_in_flight) + kForConnections);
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

  api::Daemon::Options options = DaemonOptions(flags, folder);
  for (const std::string& name : flags.trusted_users) {
    const std::optional<std::string> user = ParseUser(name);
    if (!user) {
      return absl::InvalidArgumentError(
          absl::StrCat("--trust-user: there is no user called ", name,
                       ". Give a name, a number, cert:NAME or token."));
    }
    options.trusted_users.push_back(*user);
  }
  for (const std::string& path : flags.seeds) {
    CUJIT_ASSIGN_OR_RETURN(options.seeds.emplace_back(), OpenSeed(path));
  }
  if (access(options.workers.program.c_str(), X_OK) != 0)
    return ErrnoError("cannot run " + options.workers.program);
  if (!GetEnv(kAutomaticVariable).empty())
    service->worker_program_ = FileStamp::Of(options.workers.program);
  service->lock_path_ = folder.daemon_lock();
  service->lock_ = FileStamp::Of(folder.daemon_lock());
  options.fleet = service->fleet_.get();
  options.on_stop = std::move(on_stop);
  options.on_answered = [metrics = service->metrics_.get()](const api::Answered& answered) {
    LogRequest(answered);
    if (metrics != nullptr) metrics->Observe(answered);
  };
  service->daemon_ = std::make_unique<api::Daemon>(std::move(options));
  CUJIT_RETURN_IF_ERROR(service->StartServers(flags, folder, network));
  return service;
}

absl::Status Service::StartServers(const DaemonFlags& flags, const DaemonFolder& folder,
                                   const rpc::Network& network) {
  CUJIT_ASSIGN_OR_RETURN(const std::optional<gid_t> group, AdmitGroup(flags.group, folder));
  const rpc::ClientLimits limits = {flags.max_message_size, flags.max_connections,
                                    flags.client_timeout};
  CUJIT_ASSIGN_OR_RETURN(grpc_server_,
                         rpc::GrpcServer::Open(*daemon_, limits, GrpcBufferBytes(flags), network));
  addresses_ = "unix:" + folder.socket();
  if (!flags.listen.empty())
    absl::StrAppend(&addresses_, " and ", flags.tls_cert.empty() ? "" : "tls://",
                    WithPort(flags.listen, grpc_server_->port()));
  if (metrics_ != nullptr) {
    CUJIT_ASSIGN_OR_RETURN(const int port, metrics_->Listen(flags.metrics, *daemon_));
    absl::StrAppend(&addresses_, " and http://", WithPort(flags.metrics, port), "/metrics");
  }
  local_server_ = std::make_unique<rpc::LocalServer>(*daemon_, limits);
  CUJIT_RETURN_IF_ERROR(Listen(folder.local_socket(), group,
                               std::bind_front(&rpc::LocalServer::Add, local_server_.get())));
  return Listen(folder.socket(), group, std::bind_front(&rpc::GrpcServer::Add, grpc_server_.get()));
}

absl::Status Service::Listen(const std::string& path, std::optional<gid_t> group,
                             std::function<void(rpc::AcceptedSocket)> serve) {
  const auto accept = [this, serve = std::move(serve)](rpc::AcceptedSocket client,
                                                       const rpc::Listener& listener) {
    if (!InstallHasGone()) return serve(std::move(client));
    // The client tries again at once, and must then start a daemon of its own installation.
    listener.Withdraw();
    daemon_->options.on_stop();
  };
  CUJIT_ASSIGN_OR_RETURN(listeners_.emplace_back(), rpc::Listener::Open(path, group, accept));
  return absl::OkStatus();
}

bool Service::InstallHasGone() const {
  return worker_program_ &&
         !worker_program_->IsSameFile(FileStamp::Of(daemon_->options.workers.program));
}

std::string Service::WhatHasGone() const {
  if (InstallHasGone()) return daemon_->options.workers.program;
  if (!lock_.IsSameFile(FileStamp::Of(lock_path_))) return lock_path_;
  for (const std::unique_ptr<rpc::Listener>& listener : listeners_) {
    if (!listener->IsReachable()) return listener->path();
  }
  return "";
}

Service::~Service() {
  listeners_.clear();
  const absl::Time deadline = absl::Now() + drain_timeout_;
  std::jthread local;
  if (local_server_ != nullptr) local = std::jthread([&] { local_server_->Drain(deadline); });
  if (grpc_server_ != nullptr) grpc_server_->Drain(deadline);
  if (metrics_ != nullptr) metrics_->Close();
}

}  // namespace cujit
