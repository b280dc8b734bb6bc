#include "client/cli/run.h"

#include <fcntl.h>

#include <filesystem>
#include <iostream>
#include <map>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/daemon_folder.h"
#include "base/status.h"
#include "client/cli/child.h"
#include "client/cli/preload.h"
#include "client/cli/relay.h"
#include "client/common/system.h"

namespace cujit::cli {
namespace {

namespace fs = std::filesystem;
using Settings = std::map<std::string, std::string>;

// The local socket of the daemon to use. Empty if it has none on this node.
std::string LocalSocket(const std::string& address, const DaemonFolder& folder) {
  if (address.empty()) return folder.local_socket();
  std::error_code ignored;
  const fs::path socket =
      SocketOf(address).empty() ? fs::path() : fs::absolute(SocketOf(address), ignored);
  if (address.starts_with("local:")) return socket;
  const fs::path beside = socket.parent_path() / "local.sock";
  return socket.filename() == "grpc.sock" &&
                 (fs::exists(beside, ignored) || !fs::exists(socket, ignored))
             ? beside
             : "";
}

// An outer `cujit run` may have preloaded the drop-in of another major version.
std::string PreloadList(const std::string& drop_in) {
  std::string list;
  for (const std::string& entry :
       common::Split(absl::StrReplaceAll(GetEnv("LD_PRELOAD"), {{" ", ":"}}), ':')) {
    if (!absl::StrContains(entry, "/libnvrtc.so.")) list += entry + ":";
  }
  return list + drop_in;
}

absl::StatusOr<Settings> FindSettings(const Arguments& arguments,
                                      const std::optional<common::NvrtcFile>& named) {
  const std::optional<common::NvrtcFile> nvrtc = named ? named : NvrtcOfCommand(arguments.inputs);
  if (!nvrtc) {
    return absl::NotFoundError(
        "no NVRTC 12 or 13 is in the program's site-packages, CONDA_PREFIX, library path, "
        "CUDA_HOME or /usr/local/cuda. Name one with --nvrtc.");
  }
  CUJIT_ASSIGN_OR_RETURN(const DaemonFolder folder, DaemonFolder::Open(""));
  CUJIT_ASSIGN_OR_RETURN(const std::string drop_in, DropInFor(*nvrtc, folder.path()));
  const std::string address = GetEnv("CUJIT_ADDRESS");
  if (address.empty()) {
    absl::Status started = LinkToFolder({.deadline = absl::Now() + absl::Seconds(10)}).status();
    if (absl::IsPermissionDenied(started)) return started;
    if (!started.ok()) std::cerr << "cujit: " << started.message() << "\n";
  }
  Settings settings = {
      {"LD_PRELOAD", PreloadList(drop_in)},
      {"CUJIT_SOCKET", LocalSocket(address, folder)},
      {"CUJIT_WORKER", fs::path(ProgramFolder()).parent_path() / "libexec/cujit/cujit-worker"}};
  if (named) settings["CUJIT_NVRTC"] = named->path;
  return settings;
}

absl::Status PrintSettings(const Settings& settings) {
  if (settings.at("CUJIT_SOCKET").empty())
    return absl::InvalidArgumentError(
        "--print-env needs a daemon on this node. For one elsewhere, run the command under `cujit "
        "run`.");
  for (const auto& [name, value] : settings) {
    // Bare where it can be, which is what `docker run --env-file` needs.
    const bool plain = std::ranges::all_of(
        value, [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("/._-:+,@", c); });
    std::cout << name << "="
              << (plain ? value : "'" + absl::StrReplaceAll(value, {{"'", "'\\''"}}) + "'") << "\n";
  }
  return absl::OkStatus();
}

std::string Summary(const std::string& log) {
  std::map<std::string, int> counts;
  double spent = 0;
  double saved = 0;
  std::istringstream lines(log);
  std::string outcome;
  for (double microseconds = 0, saved_microseconds = 0;
       lines >> outcome >> microseconds >> saved_microseconds;) {
    ++counts[outcome];
    spent += microseconds / 1e6;
    saved += saved_microseconds / 1e6;
  }
  return absl::StrFormat(
      "cujit: %d compiled, %d hits, %d joined, %d compiled locally; %.2f s spent, %.2f s saved\n",
      counts["miss"], counts["hit"], counts["joined"], counts["local"], spent, saved);
}

// For when this process has work of its own to do while the command runs.
absl::StatusOr<int> Supervise(const Arguments& arguments, const std::string& socket) {
  const Supervisor supervisor;
  std::unique_ptr<Recorder> recorder;
  if (!arguments.record.empty()) {
    absl::StatusOr<std::unique_ptr<Recorder>> created = Recorder::Create(arguments.record);
    if (!created.ok()) return absl::InvalidArgumentError(created.status().message());
    recorder = *std::move(created);
  }
  CUJIT_ASSIGN_OR_RETURN(const DaemonFolder folder, DaemonFolder::Open(""));
  std::string scratch = folder.path() + "/run-XXXXXX";
  if (mkdtemp(scratch.data()) == nullptr) return ErrnoError("cannot create " + scratch);
  const std::string log = scratch + "/log";
  if (arguments.summary && ReplaceFile(log, "").ok()) setenv("CUJIT_RUN_LOG", log.c_str(), 1);

  std::unique_ptr<Relay> relay;
  if (socket.empty() || recorder != nullptr) {
    const std::string path = scratch + "/local.sock";
    setenv("CUJIT_SOCKET", path.c_str(), 1);
    // A compile that the program does itself would be missing from the recording.
    if (recorder != nullptr) setenv("CUJIT_QUEUE_MS", "0", /*replace=*/0);
    CUJIT_ASSIGN_OR_RETURN(
        relay,
        Relay::Open(path, {.address = socket.empty() ? "" : "local:" + socket}, recorder.get()));
  }
  const int status = supervisor.Run(arguments.inputs);
  relay.reset();
  if (arguments.summary) std::cerr << Summary(ReadFile(log).value_or(""));
  if (recorder != nullptr && !recorder->status().ok())
    std::cerr << "cujit: the recording is not whole: " << recorder->status().message() << "\n";
  std::error_code ignored;
  fs::remove_all(scratch, ignored);
  return status;
}

[[noreturn]] void RunWithout(const absl::Status& why, const Arguments& arguments) {
  std::cerr << "cujit: running without the daemon: " << why.message() << "\n";
  BecomeCommand(arguments.inputs);
}

}  // namespace

absl::Status RunUnderDropIn(const Arguments& arguments) {
  const std::string nvrtc = arguments.nvrtc.empty() ? GetEnv("CUJIT_NVRTC") : arguments.nvrtc;
  const std::optional<common::NvrtcFile> named = common::ExamineNvrtc(nvrtc);
  if (!nvrtc.empty() && !named)
    return absl::InvalidArgumentError(nvrtc + " is not a libnvrtc.so of NVIDIA's");
  const absl::StatusOr<Settings> settings = FindSettings(arguments, named);
  if (arguments.print_env) return settings.ok() ? PrintSettings(*settings) : settings.status();
  if (!settings.ok()) RunWithout(settings.status(), arguments);

  for (const auto& [name, value] : *settings) setenv(name.c_str(), value.c_str(), 1);
  const std::string& socket = settings->at("CUJIT_SOCKET");
  // While this is open the daemon is not idle, however long the program takes to compile anything.
  ucred daemon{};
  const UniqueFd presence = socket.empty() ? UniqueFd() : common::ConnectTo(socket, daemon);
  if (!socket.empty() && !arguments.summary && arguments.record.empty()) {
    // Out of the way of the low numbers that scripts use.
    constexpr int kFirstFreeDescriptor = 100;
    fcntl(presence.get(), F_DUPFD, kFirstFreeDescriptor);
    BecomeCommand(arguments.inputs);
  }
  CUJIT_ASSIGN_OR_RETURN(const int status, Supervise(arguments, socket));
  Supervisor::EndAs(status);
}

}  // namespace cujit::cli
