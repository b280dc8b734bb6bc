#include "tests/network/servers.h"

#include <fcntl.h>

#include <csignal>
#include <filesystem>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace cujit::testing {

using Words = std::vector<std::string>;

void Server::Start() {
  const std::string log = scratch_.Write("log", "");
  const UniqueFd errors(open(log.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  command_.folder = scratch_.path();
  command_.error_fd = errors.get();
  process_.emplace(command_);
  const auto ready = [&] { return absl::StrContains(Slurp(log), ready_); };
  CHECK(Eventually([&] { return ready() || !IsAlive(process_->pid()); }) && ready()) << Slurp(log);
}

void Server::Signal(int signal) const { kill(process_->pid(), signal); }

Valkey::Valkey(const Words& flags) {
  command_.arguments = {Pinned("valkey-server"),
                        "--bind",
                        "127.0.0.1",
                        "--port",
                        port_.number(),
                        "--save",
                        "",
                        "--logfile",
                        "log",
                        "--repl-diskless-sync-delay",
                        "0"};
  command_.arguments.insert(command_.arguments.end(), flags.begin(), flags.end());
  ready_ = "Ready to accept";
  Start();
}

void Valkey::Set(const std::string& name, const std::string& value) {
  CHECK_EQ(Ask({"CONFIG", "SET", name, value}), "OK");
  command_.arguments.insert(command_.arguments.end(), {"--" + name, value});
}

std::string Valkey::Ask(const Words& words, const std::string& last) const {
  Command command{.arguments = {Pinned("valkey-cli"), "-h", "127.0.0.1", "-p", port_.number()},
                  .input = last};
  if (!last.empty()) command.arguments.emplace_back("-x");
  command.arguments.insert(command.arguments.end(), words.begin(), words.end());
  const Outcome outcome = Execute(command);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out.substr(0, outcome.out.size() - 1);
}

Words Valkey::Names(const std::string& kind) const {
  return LinesWith(Ask({"KEYS", "*"}), "cujit:1:" + kind);
}

ValkeyMember::ValkeyMember()
    : server({"--cluster-enabled", "yes", "--cluster-port", bus.number(), "--cluster-announce-ip",
              "127.0.0.1"}) {
  server.Set("cluster-announce-port", relay.port().number());
}

void ValkeyMember::Meet(const ValkeyMember& other) const {
  CHECK_EQ(server.Ask(
               {"CLUSTER", "MEET", "127.0.0.1", other.server.port().number(), other.bus.number()}),
           "OK");
}

ValkeyCluster::ValkeyCluster() {
  constexpr int kSlots = 16384;
  for (int i = 0; i < 3; ++i) {
    members[i].server.Ask({"CLUSTER", "SET-CONFIG-EPOCH", absl::StrCat(i + 1)});
    members[i].server.Ask({"CLUSTER", "ADDSLOTSRANGE", absl::StrCat(kSlots * i / 3),
                           absl::StrCat(kSlots * (i + 1) / 3 - 1)});
  }
  for (int i = 0; i < 3; ++i) members[i].Meet(members[(i + 1) % 3]);
  AwaitHealth();
}

void ValkeyCluster::AddReplica() {
  const ValkeyMember& replica = members.emplace_back();
  for (int i = 0; i < 3; ++i) replica.Meet(members[i]);
  const std::string primary = members[0].server.Ask({"CLUSTER", "MYID"});
  CHECK(Eventually([&] { return replica.server.Ask({"CLUSTER", "REPLICATE", primary}) == "OK"; }));
  CHECK(Eventually([&] { return absl::StrContains(replica.server.Ask({"ROLE"}), "connected"); }));
  AwaitHealth();
}

void ValkeyCluster::AwaitHealth() const {
  for (const ValkeyMember& member : members) {
    CHECK(Eventually([&] {
      return absl::StrContains(member.server.Ask({"CLUSTER", "INFO"}), "cluster_state:ok");
    }));
  }
}

Minio::Minio(const std::optional<Authority::Identity>& identity) {
  std::filesystem::create_directories(bucket_folder());
  if (identity) {
    scratch_.Write("certs/public.crt", Slurp(identity->certificate));
    scratch_.Write("certs/private.key", Slurp(identity->key));
  }
  command_.arguments = {Pinned("minio"), "server",           "--address",      port_.address(),
                        "--certs-dir",   scratch_ / "certs", scratch_ / "data"};
  command_.environment = {"HOME=" + scratch_.path(), absl::StrCat("MINIO_ROOT_USER=", kUser),
                          absl::StrCat("MINIO_ROOT_PASSWORD=", kPassword), "MINIO_BROWSER=off",
                          "MINIO_UPDATE=off"};
  ready_ = "API:";
  Start();
}

Words Minio::Environment(const std::string& endpoint) {
  return {"AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=" + endpoint, "AWS_REGION=us-east-1",
          absl::StrCat("AWS_ACCESS_KEY_ID=", kUser),
          absl::StrCat("AWS_SECRET_ACCESS_KEY=", kPassword)};
}

}  // namespace cujit::testing
