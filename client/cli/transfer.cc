#include "client/cli/transfer.h"

#include <fcntl.h>

#include <atomic>
#include <csignal>
#include <deque>
#include <filesystem>
#include <future>
#include <map>

#include "absl/strings/str_cat.h"
#include "cache/export/reader.h"
#include "cache/export/writer.h"
#include "client/cli/arguments.h"
#include "client/cli/display.h"
#include "client/cli/output_path.h"
#include "client/cli/progress.h"

namespace cujit::cli {
namespace {

// Larger ones make the daemon map new memory for each.
constexpr size_t kPartBytes = 400 << 10;
constexpr size_t kPartsAtOnce = 3;

// While it lives, the first SIGINT, SIGTERM or SIGHUP only asks the export to stop, so that it can
// remove its unfinished file. That signal then takes its course.
class Interruption {
 public:
  Interruption() {
    struct sigaction note = {.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART)};
    note.sa_handler = [](int number) { received_ = number; };
    for (auto& [number, before] : actions_) {
      if (sigaction(number, nullptr, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(number, &note, nullptr);
    }
  }
  ~Interruption() {
    for (const auto& [number, before] : actions_) sigaction(number, &before, nullptr);
    if (Came()) raise(received_);
  }

  static bool Came() { return received_ != 0; }

 private:
  static inline std::atomic<int> received_ = 0;
  std::map<int, struct sigaction> actions_ = {{SIGINT, {}}, {SIGTERM, {}}, {SIGHUP, {}}};
};

// The user's own daemon has a local socket, which copies far less than gRPC.
Client QuickestWayTo(const v1::DaemonInfo& daemon) {
  return Client(
      {.address = GetEnv("CUJIT_ADDRESS").empty() ? "local:" + daemon.folder() + "/local.sock" : "",
       .session = false});
}

absl::Status WriteExport(const Client& usual, v1::ExportCacheRequest request,
                         const CallOptions& call, int fd, ExportReport& report) {
  std::atomic<uint64_t> done = 0;
  std::atomic<uint64_t> total = 0;
  const Progress progress([&] { return "exporting " + ProgressBar(done, total); });
  CUJIT_ASSIGN_OR_RETURN(const v1::GetStatsResponse stats, usual.GetStats(call));
  const Client client = QuickestWayTo(stats.daemon());
  cache::ExportWriter writer(fd, report.path());
  const auto ask = [&] {
    return std::async(std::launch::async,
                      [&, request] { return client.ExportCache(request, call); });
  };
  for (auto next = ask(); next.valid();) {
    CUJIT_ASSIGN_OR_RETURN(v1::ExportCacheResponse reply, next.get());
    if (Interruption::Came()) return absl::CancelledError("interrupted");
    request.set_cursor(reply.cursor());
    if (!reply.cursor().empty()) next = ask();
    for (v1::CacheRecord& record : *reply.mutable_part()->mutable_records())
      CUJIT_RETURN_IF_ERROR(AsNo(writer.Add(std::move(record))));
    report.set_lost(report.lost() + reply.lost());
    total = std::max({total.load(), reply.total_keys(), done + reply.keys()});
    done += reply.keys();
  }
  CUJIT_RETURN_IF_ERROR(AsNo(writer.Finish()));
  report.set_entries(writer.summary().entries);
  report.set_size_bytes(writer.summary().bytes);
  report.set_file_bytes(writer.file_bytes());
  return absl::OkStatus();
}

absl::Status ForEachBlock(const cache::ExportReader& file, const std::string& activity,
                          absl::FunctionRef<absl::Status(const cache::ExportReader::Block&)> use) {
  std::atomic<uint64_t> offset = cache::ExportReader::kFirstBlock;
  const Progress progress([&] {
    return absl::StrCat(activity, " ", ProgressBar(offset >> 20, file.file_bytes() >> 20), " MiB");
  });
  while (offset < file.file_bytes()) {
    CUJIT_ASSIGN_OR_RETURN(const cache::ExportReader::Block block, file.ReadBlock(offset));
    CUJIT_RETURN_IF_ERROR(use(block));
    offset = block.next;
  }
  return absl::OkStatus();
}

// Sends records in parts of a good size, a few parts at a time.
class Sender {
 public:
  Sender(const Client& client, const CallOptions& call, uint64_t total_bytes, size_t part_bytes)
      : client_(client), call_(call), total_bytes_(total_bytes), part_bytes_(part_bytes) {}

  absl::Status Add(v1::CacheRecord record) {
    const size_t size = record.ByteSizeLong();
    if (bytes_ > 0 && bytes_ + size > part_bytes_) CUJIT_RETURN_IF_ERROR(Send());
    bytes_ += size;
    *part_.mutable_part()->add_records() = std::move(record);
    return absl::OkStatus();
  }

  absl::StatusOr<v1::ImportCacheResponse> Finish() {
    CUJIT_RETURN_IF_ERROR(Send());
    while (!replies_.empty()) CUJIT_RETURN_IF_ERROR(AwaitReply());
    return sum_;
  }

 private:
  absl::Status Send() {
    if (replies_.size() == kPartsAtOnce) CUJIT_RETURN_IF_ERROR(AwaitReply());
    bytes_ = 0;
    part_.set_total_bytes(total_bytes_);
    replies_.push_back(
        std::async(std::launch::async, [this, part = std::exchange(part_, {})]() mutable {
          return client_.ImportCache(std::move(part), call_);
        }));
    return absl::OkStatus();
  }

  absl::Status AwaitReply() {
    CUJIT_ASSIGN_OR_RETURN(const v1::ImportCacheResponse reply, replies_.front().get());
    replies_.pop_front();
    sum_.set_narrowed(sum_.narrowed() + reply.narrowed());
    sum_.set_added(sum_.added() + reply.added());
    sum_.set_already_cached(sum_.already_cached() + reply.already_cached());
    return absl::OkStatus();
  }

  const Client& client_;
  const CallOptions& call_;
  const uint64_t total_bytes_;
  const size_t part_bytes_;
  v1::ImportCacheRequest part_;
  size_t bytes_ = 0;
  v1::ImportCacheResponse sum_;
  std::deque<std::future<absl::StatusOr<v1::ImportCacheResponse>>> replies_;
};

}  // namespace

absl::Status CheckExportPath(const std::string& path) {
  return CheckOutputPath(path, "an export", cache::export_format::kFirstWords);
}

absl::StatusOr<ExportReport> Export(const Client& client, const std::string& path,
                                    const std::string& run, const CallOptions& call) {
  v1::ExportCacheRequest request;
  request.set_run(run);
  ExportReport report;
  report.set_path(path == "-" ? "standard output" : path);
  absl::Status written;
  const auto write = [&](int fd) {
    return written = WriteExport(client, request, call, fd, report);
  };
  if (path != "-") CUJIT_RETURN_IF_ERROR(CheckExportPath(path));
  std::optional<Interruption> interruption;
  // A pipe has no such file, and could block the export for ever.
  if (std::error_code ignored; path != "-" && !std::filesystem::is_other(path, ignored))
    interruption.emplace();
  const absl::Status replaced = path == "-" ? write(STDOUT_FILENO) : ReplaceFileWith(path, write);
  CUJIT_RETURN_IF_ERROR(written.ok() ? AsNo(replaced) : written);
  return report;
}

absl::StatusOr<v1::ImportCacheResponse> Import(const Client& client, const std::string& path,
                                               const CallOptions& call) {
  using Block = cache::ExportReader::Block;
  CUJIT_ASSIGN_OR_RETURN(const auto file,
                         cache::ExportReader::Open(path == "-" ? "/dev/stdin" : path));
  CUJIT_RETURN_IF_ERROR(
      ForEachBlock(file, "checking", [](const Block& /*block*/) { return absl::OkStatus(); }));
  CUJIT_ASSIGN_OR_RETURN(const v1::GetStatsResponse stats, client.GetStats(call));
  const Client quick = QuickestWayTo(stats.daemon());
  Sender sender(quick, call, file.summary().bytes,
                std::min<size_t>(kPartBytes, stats.daemon().max_message_bytes() / 2));
  const absl::Status sent = ForEachBlock(file, "importing", [&](const Block& block) {
    CUJIT_ASSIGN_OR_RETURN(v1::CacheRecords records, file.RecordsOf(block));
    for (v1::CacheRecord& record : *records.mutable_records())
      CUJIT_RETURN_IF_ERROR(sender.Add(std::move(record)));
    return absl::OkStatus();
  });
  absl::StatusOr<v1::ImportCacheResponse> sum = sent.ok() ? sender.Finish() : sent;
  return sum.ok() ? sum : WithContext(sum.status(), "cannot import " + path);
}

std::string ToText(const ExportReport& report) {
  return absl::StrCat(
      report.entries(), " entries exported to ", report.path(), ", ", Size(report.file_bytes()),
      report.lost() == 0 ? ""
                         : absl::StrCat("; ", report.lost(), " more have been evicted or damaged"),
      "\n");
}

std::string ToText(const v1::ImportCacheResponse& report) {
  return absl::StrCat(
      report.added(), " entries imported, ", report.already_cached(), " already cached\n",
      report.narrowed() == 0
          ? ""
          : absl::StrCat(report.narrowed(),
                         " of them now serve at most your own programs under `cujit run`. For the "
                         "rest, the daemon's owner must import the file.\n"));
}

}  // namespace cujit::cli
