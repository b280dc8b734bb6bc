#include "client/cli/run.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <chrono>
#include <filesystem>
#include <iostream>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/daemon_folder.h"
#include "base/status.h"
#include "client/cli/child.h"
#include "client/cli/preload.h"
#include "client/cli/relay.h"
#include "client/cli/summary.h"
#include "client/cli/trace.h"
#include "client/cli/transfer.h"
#include "client/common/run_log.h"
#include "client/common/system.h"

namespace cujit::cli {
namespace {

namespace fs = std::filesystem;
using Settings = std::map<std::string, std::string>;

// The local socket of the daemon at that address. Empty if it has none on this node.
std::string LocalSocket(const std::string& address) {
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

// Whether this user owns the folder and can write to it.
bool IsOwn(const fs::path& folder) {
  struct stat info;
  return stat(folder.c_str(), &info) == 0 && info.st_uid == geteuid() &&
         access(folder.c_str(), W_OK) == 0;
}

// Starts the user's own daemon if need be, and gives its local socket.
absl::StatusOr<std::string> SocketOfOwnDaemon() {
  CUJIT_ASSIGN_OR_RETURN(const DaemonFolder folder, DaemonFolder::Open(""));
  absl::Status started = LinkToFolder({.deadline = absl::Now() + absl::Seconds(10)}).status();
  if (absl::IsPermissionDenied(started)) return started;
  if (!started.ok()) std::cerr << "cujit: " << started.message() << "\n";
  return folder.local_socket();
}

absl::StatusOr<Settings> FindSettings(const Arguments& arguments, const std::string& nvrtc) {
  Settings settings = {{"CUJIT_WORKER", HelperFolder() + "/cujit-worker"}};
  CUJIT_ASSIGN_OR_RETURN(settings["LD_PRELOAD"], PreloadList(nvrtc));
  const std::string address = GetEnv("CUJIT_ADDRESS");
  CUJIT_ASSIGN_OR_RETURN(settings["CUJIT_SOCKET"],
                         address.empty() ? SocketOfOwnDaemon() : LocalSocket(address));
  if (address.empty()) settings["CUJIT_STARTER"] = ProgramFolder() + "/cujit";
  if (!nvrtc.empty()) settings["CUJIT_NVRTC"] = nvrtc;
  if (arguments.tools) settings["CUJIT_TOOLS"] = absl::StrJoin(*arguments.tools, ",");
  // By default the driver keeps what it compiles in the home folder, which a container loses.
  const fs::path folder = fs::path(settings["CUJIT_SOCKET"]).parent_path();
  if (std::getenv("CUDA_CACHE_PATH") == nullptr && IsOwn(folder))
    settings["CUDA_CACHE_PATH"] = folder / "driver-cache";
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

// The daemon's folder is the second choice, since it may be cleaned while the command runs.
absl::StatusOr<std::string> MakeScratchFolder() {
  absl::StatusOr<std::string> parent = TemporaryFolder("-run");
  if (!parent.ok()) {
    CUJIT_ASSIGN_OR_RETURN(const DaemonFolder folder, DaemonFolder::Open(""));
    parent = folder.path();
  }
  std::string scratch = *parent + "/run-XXXXXX";
  if (mkdtemp(scratch.data()) == nullptr) return ErrnoError("cannot create " + scratch);
  return scratch;
}

// The daemon would not hear of what a program finds there. A folder that the user has named stays.
void EmptyTheProgramsOwnCaches(const std::string& scratch) {
  std::vector<const char*> names = {"CUPY_CACHE_DIR", "TRITON_CACHE_DIR"};
  // Inductor's kernels for the CPU hit only under the same path, so it moves only if it must.
  std::error_code ignored;
  for (const auto& file : fs::directory_iterator(fs::temp_directory_path(ignored), ignored)) {
    if (file.path().filename().native().starts_with("torchinductor_") && IsOwn(file.path()))
      names.push_back("TORCHINDUCTOR_CACHE_DIR");
  }
  for (const char* name : names)
    setenv(name, absl::StrCat(scratch, "/", name).c_str(), /*replace=*/0);
}

// Says on standard error how it went, and returns whether the file has all that the run has used.
bool ExportRun(const Client& daemon, const std::string& path, const std::string& run, bool failed) {
  const absl::StatusOr<ExportReport> report =
      failed && FileStamp::Of(path).size > 0
          ? absl::CancelledError("the command has failed, so " + path + " stays as it was")
          : Export(daemon, path, run, {});
  std::cerr << "cujit: "
            << (report.ok()
                    ? ToText(*report)
                    : absl::StrCat("nothing is exported: ", report.status().message(), "\n"));
  return report.ok() && report->lost() == 0;
}

int64_t NowInMicroseconds() {
  return std::chrono::floor<std::chrono::microseconds>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

bool NeedsALog(const Arguments& arguments) { return arguments.summary || arguments.trace; }

// For a command that has just ended.
void ReportRun(const Arguments& arguments, const std::string& log, int64_t start) {
  const Event run{.outcome = "run",
                  .name = absl::StrJoin(arguments.inputs, " "),
                  .start = start,
                  .spent = NowInMicroseconds() - start,
                  .process = getpid(),
                  .program = "cujit run"};
  const std::vector<Event> events = ReadEvents(ReadFile(log).value_or(""));
  if (arguments.summary) std::cerr << Summary(events, arguments.inputs[0]);
  if (!arguments.trace) return;
  if (const absl::Status written = ReplaceFile(*arguments.trace, Trace(run, events)); !written.ok())
    std::cerr << "cujit: " << written.message() << "\n";
}

// For when this process has work of its own to do while the command runs. It fails only before
// the command has started.
absl::StatusOr<int> Supervise(const Supervisor& supervisor, const Arguments& arguments,
                              const std::string& socket) {
  std::unique_ptr<Recorder> recorder;
  if (!arguments.record.empty()) {
    absl::StatusOr<std::unique_ptr<Recorder>> created = Recorder::Create(arguments.record);
    if (!created.ok()) return absl::InvalidArgumentError(created.status().message());
    recorder = *std::move(created);
  }
  // On the local socket where there is one, so that no thread of gRPC's is there when it forks.
  const Client daemon({.address = socket.empty() ? "" : "local:" + socket});
  std::string run;
  if (arguments.export_to) {
    CUJIT_ASSIGN_OR_RETURN(const v1::StartRunResponse started,
                           daemon.StartRun({.timeout = absl::Minutes(1)}));
    setenv(common::kRunVariable, (run = started.run()).c_str(), 1);
  }
  CUJIT_ASSIGN_OR_RETURN(const std::string scratch, MakeScratchFolder());
  absl::Cleanup remove_scratch = [&] {
    std::error_code ignored;
    fs::remove_all(scratch, ignored);
  };
  if (arguments.export_to) EmptyTheProgramsOwnCaches(scratch);
  // A compile that the program does itself might be missing from the file.
  if (arguments.export_to || recorder != nullptr) setenv("CUJIT_QUEUE_MS", "0", /*replace=*/0);
  const std::string log = scratch + "/log";
  if (NeedsALog(arguments) && ReplaceFile(log, "").ok())
    setenv(common::kRunLogVariable, log.c_str(), 1);

  std::unique_ptr<Relay> relay;
  if (socket.empty() || recorder != nullptr) {
    const std::string path = scratch + "/local.sock";
    setenv("CUJIT_SOCKET", path.c_str(), 1);
    unsetenv("CUJIT_STARTER");  // The relay starts the daemon again, if it is the user's own.
    if (recorder != nullptr) {
      setenv("CUJIT_RECORDER", path.c_str(), 1);
      if (!socket.empty()) setenv("CUJIT_DAEMON_SOCKET", socket.c_str(), 1);
    }
    const bool named = !socket.empty() && !GetEnv("CUJIT_ADDRESS").empty();
    CUJIT_ASSIGN_OR_RETURN(
        relay, Relay::Open(path, {.address = named ? "local:" + socket : ""}, recorder.get()));
  }
  const int64_t start = NowInMicroseconds();
  const int status = supervisor.Run(arguments.inputs);
  relay.reset();
  if (NeedsALog(arguments)) ReportRun(arguments, log, start);
  if (const absl::Status recorded = recorder == nullptr ? absl::OkStatus() : recorder->Finish();
      !recorded.ok())
    std::cerr << "cujit: " << recorded.message() << "\n";
  std::move(remove_scratch).Invoke();
  if (!arguments.export_to) return status;
  supervisor.Unblock();
  const bool exported = ExportRun(daemon, *arguments.export_to, run, /*failed=*/status != 0);
  // A build that bakes an image must not go on without the whole file.
  return status == 0 && !exported ? W_EXITCODE(kServiceFailed, 0) : status;
}

[[noreturn]] void RunWithout(std::string_view what, const absl::Status& why,
                             const Arguments& arguments) {
  std::cerr << "cujit: running without " << what << ": " << why.message() << "\n";
  BecomeCommand(arguments.inputs);
}

}  // namespace

absl::Status RunUnderDropIn(const Arguments& arguments) {
  std::string nvrtc = arguments.nvrtc.empty() ? GetEnv("CUJIT_NVRTC") : arguments.nvrtc;
  if (!nvrtc.empty()) {
    CUJIT_ASSIGN_OR_RETURN(nvrtc, CheckNvrtc(nvrtc));
  }
  if (arguments.export_to == "-" || arguments.trace == "-") {
    return absl::InvalidArgumentError(
        absl::StrCat(arguments.trace == "-" ? "--trace" : "--export",
                     " needs a file: standard output is the command's"));
  }
  if (arguments.trace) CUJIT_RETURN_IF_ERROR(CheckTracePath(*arguments.trace));
  if (arguments.export_to) CUJIT_RETURN_IF_ERROR(CheckExportPath(*arguments.export_to));
  const absl::StatusOr<Settings> settings = FindSettings(arguments, nvrtc);
  if (arguments.print_env) return settings.ok() ? PrintSettings(*settings) : settings.status();
  if (!settings.ok() && arguments.export_to) return settings.status();
  if (!settings.ok()) RunWithout("the daemon", settings.status(), arguments);

  for (const char* of_outer_run : {"CUJIT_STARTER", "CUJIT_DAEMON_SOCKET"}) unsetenv(of_outer_run);
  for (const auto& [name, value] : *settings) setenv(name.c_str(), value.c_str(), 1);
  const std::string& socket = settings->at("CUJIT_SOCKET");
  // While this is open the daemon is not idle, however long the program takes to compile anything.
  ucred daemon{};
  const UniqueFd presence = socket.empty() ? UniqueFd() : common::ConnectTo(socket, daemon);
  if (!socket.empty() && !NeedsALog(arguments) && arguments.record.empty() &&
      !arguments.export_to) {
    // Out of the way of the low numbers that scripts use.
    constexpr int kFirstFreeDescriptor = 100;
    fcntl(presence.get(), F_DUPFD, kFirstFreeDescriptor);
    BecomeCommand(arguments.inputs);
  }
  const Supervisor supervisor;
  const absl::StatusOr<int> status = Supervise(supervisor, arguments, socket);
  if (status.ok()) common::EndAs(*status);
  if (!arguments.record.empty() || arguments.export_to) return status.status();
  supervisor.Unblock();
  RunWithout(socket.empty() ? "the daemon" : "a summary or trace", status.status(), arguments);
}

}  // namespace cujit::cli
