#include "server/tools/nvrtc/pch_runner.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "proto/places.h"
#include "server/formats/include_prefix.h"
#include "server/formats/text.h"
#include "server/tools/cuda/action.h"
#include "server/tools/nvrtc/source.h"
#include "server/worker/backend.h"

namespace cujit::tools::nvrtc {
namespace {

using v1::PchObstacles;

constexpr size_t kLongestRefusal = 400;

// NVRTC gives an include of the program's own name the program itself, which the job that makes the
// header has only the beginning of, and under another name. Two devices show when that can matter.
//
// This follows the prefix. Its first line ends what is precompiled, and the rest fails if the
// prefix has included itself, as with #include __FILE__.
constexpr std::string_view kSelfIncludeTrap = R"(typedef int cujit_prefix_end;
#ifdef CUJIT_PREFIX_SEEN
#error cujit_prefix_includes_itself
#endif
#define CUJIT_PREFIX_SEEN
)";
constexpr std::string_view kSelfIncludeMessage = "cujit_prefix_includes_itself";

// This empty folder is searched when there is no other, so that every name that is looked for
// shows.
constexpr std::string_view kProbeFolder = "/cujit/probe";

worker::Job NewJob(const v1::Action& action, worker::Attachment attachment) {
  worker::Job job;
  *job.mutable_action() = action;
  job.set_attachment(attachment);
  if (!HasIncludeFolder(action))
    job.mutable_action()->add_arguments(absl::StrCat("-I", kProbeFolder));
  return job;
}

absl::StatusOr<worker::FileReply> ReadOrProbe(engine::JobFiles& files, const std::string& path) {
  if (!IsUnder(path, kProbeFolder)) return executors::ReadForWorker(files, path);
  worker::FileReply reply;
  reply.set_from_node(true);
  reply.mutable_file()->set_type(path == kProbeFolder ? v1::FILE_TYPE_DIRECTORY
                                                      : v1::FILE_TYPE_ABSENT);
  return reply;
}

// A plain compile would end no better.
bool IsFinal(const absl::Status& status) {
  return absl::IsCancelled(status) || absl::IsDeadlineExceeded(status) ||
         absl::IsUnavailable(status) || absl::IsAborted(status);
}

// A precompiled header forgets which paths were one file, and `#pragma once` can tell.
bool HasAlias(const cache::PathRecords& rows, const cache::PathRecords& precompiled) {
  return std::ranges::any_of(rows, [&](const cache::PathRecord& row) {
    return row.type() == cache::PATH_TYPE_REGULAR && row.same_as() != 0 &&
           row.same_as() <= static_cast<uint32_t>(precompiled.size());
  });
}

bool HasAlias(const cache::Manifest& all, const cache::Manifest& precompiled) {
  return HasAlias(all.node_rows(), precompiled.node_rows()) ||
         HasAlias(all.client_rows(), precompiled.client_rows());
}

bool MayIncludeItself(const v1::Action& action, const Pch& pch) {
  return pch.names_sought.contains(LastName(action.inputs(0).name())) || HasHeaderOfItsName(action);
}

bool NamesThePrefix(const v1::Outcome& outcome) {
  return absl::StrContains(outcome.log(), PchTable::kPrefixName) ||
         std::ranges::any_of(outcome.outputs(), [](const v1::Output& output) {
           return output.data().Contains(PchTable::kPrefixName);
         });
}

// Whether the error is worded as a plain compile would word it. With no folder to search, NVRTC has
// other words for a header that it does not find.
bool IsWordedRight(const v1::Action& action, const worker::Result& failure) {
  const std::string& log = failure.outcome().log();
  return failure.attachment_used() && !failure.doubtful() &&
         !absl::StrContains(log, worker::kAttachmentPath) && !NamesThePrefix(failure.outcome()) &&
         (HasIncludeFolder(action) || !absl::StrContains(log, "open source file"));
}

bool Seal(int file) {
  return fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
}

}  // namespace

absl::StatusOr<std::optional<worker::Result>> PchRunner::Try(executors::WorkerExecutor& worker,
                                                             engine::JobFiles& files) {
  const v1::Action& action = files.job().task().action;
  if (table_.options().max_bytes == 0 || files.job().origin().verifies) return std::nullopt;
  const std::vector<size_t> prefixes = formats::IncludePrefixes(BytesOf(action.inputs(0).data()));
  if (prefixes.empty()) return std::nullopt;

  const cuda::Properties properties = cuda::PropertiesOf(action);
  if (properties.release < formats::kFirstReleaseWithPch) {
    CountObstacle(PchObstacles::kOldNvrtcFieldNumber);
    return std::nullopt;
  }
  // These keep the names of files in forms that cannot be checked here.
  if (properties.records_places || properties.output == v1::KIND_LTOIR) {
    CountObstacle(PchObstacles::kDebugOrLtoFieldNumber);
    return std::nullopt;
  }

  std::optional<PchTable::Choice> choice = table_.Choose(action, prefixes);
  if (!choice) return std::nullopt;
  if (choice->pch == nullptr) {
    const absl::StatusOr<std::shared_ptr<const Pch>> built = Build(choice->prefix, worker, files);
    table_.Add(*choice, built.value_or(nullptr));
    CUJIT_ASSIGN_OR_RETURN(choice->pch, built);
    if (choice->pch == nullptr) return std::nullopt;
  }
  return Use(*choice, worker, files);
}

absl::StatusOr<std::shared_ptr<const Pch>> PchRunner::Build(const v1::Action& prefix,
                                                            executors::WorkerExecutor& worker,
                                                            engine::JobFiles& files) {
  Pch pch{UniqueFd(memfd_create("pch", MFD_CLOEXEC | MFD_ALLOW_SEALING))};
  const std::vector<std::string_view> texts = TextsOf(prefix);
  bool base_file = formats::MentionsBaseFile(texts);
  const auto read = [&](const std::string& path) {
    pch.names_sought.emplace(LastName(path));
    absl::StatusOr<worker::FileReply> reply = ReadOrProbe(files, path);
    base_file |= reply.ok() && formats::MentionsBaseFile({reply->file().data()});
    return reply;
  };
  worker::Job job = NewJob(prefix, worker::ATTACHMENT_WRITE);
  job.mutable_action()->mutable_inputs(0)->set_data(
      OwnBytes(absl::StrCat(BytesOf(prefix.inputs(0).data()), kSelfIncludeTrap)));
  const absl::StatusOr<worker::Result> result =
      pch.file.valid() ? worker.RunOnce(job, files, read, pch.file.get())
                       : absl::ResourceExhaustedError("the daemon cannot open a file");
  if (IsFinal(result.status())) return result.status();
  pch.manifest = files.Manifest();
  pch.size = lseek(pch.file.get(), 0, SEEK_END);

  const std::string_view log = result.ok() ? result->outcome().log() : result.status().message();
  const bool refused = !result.ok() || result->doubtful() ||
                       (!result->attachment_used() && result->outcome().result_code() == 0) ||
                       absl::StrContains(log, "precompiled header");
  const std::pair<bool, int> obstacles[] = {
      {absl::StrContains(log, kSelfIncludeMessage), PchObstacles::kSelfIncludeFieldNumber},
      {base_file || files.MentionsTime() || formats::MentionsTime(texts),
       PchObstacles::kTimeOrBaseFileFieldNumber},
      {refused || !Seal(pch.file.get()), PchObstacles::kRefusedFieldNumber},
      {!log.empty() || !result.value_or(worker::Result()).outcome().error().empty(),
       PchObstacles::kWarningsOrErrorsFieldNumber},
      {HasAlias(*pch.manifest, *pch.manifest), PchObstacles::kLinkedHeaderFieldNumber},
      {pch.size > table_.options().max_bytes, PchObstacles::kTooLargeFieldNumber}};
  const auto* obstacle = std::ranges::find(obstacles, true, &std::pair<bool, int>::first);
  if (obstacle != std::end(obstacles)) CountObstacle(obstacle->second);

  const MutexLock lock(mutex_);
  if (obstacle == std::end(obstacles)) {
    stats_.set_built(stats_.built() + 1);
    return std::make_shared<const Pch>(std::move(pch));
  }
  if (obstacle->second == PchObstacles::kRefusedFieldNumber) {
    // Only a line about the header itself: the others may quote one user's source to another.
    const size_t about = log.find("precompiled header");
    const std::string_view line = !result.ok() ? "the job crashed or met a limit"
                                  : about == std::string_view::npos
                                      ? "it wrote none, and gave no reason"
                                      : log.substr(about, log.find('\n', about) - about);
    stats_.set_last_refusal(line.substr(0, kLongestRefusal));
  }
  return nullptr;
}

absl::StatusOr<std::optional<worker::Result>> PchRunner::Use(const PchTable::Choice& choice,
                                                             executors::WorkerExecutor& worker,
                                                             engine::JobFiles& files) {
  const v1::Action& action = files.job().task().action;
  const Pch& pch = *choice.pch;
  if (MayIncludeItself(action, pch)) {
    CountObstacle(PchObstacles::kSelfIncludeFieldNumber);
    return std::nullopt;
  }
  CUJIT_ASSIGN_OR_RETURN(const bool files_hold, files.Restart(pch.manifest.get()));
  if (!files_hold) {
    table_.Drop(choice);
    return std::nullopt;
  }
  // It is opened anew, so that workers do not share an offset.
  const UniqueFd file(
      open(absl::StrCat("/proc/self/fd/", pch.file.get()).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return std::nullopt;
  const auto read = [&](const std::string& path) { return ReadOrProbe(files, path); };
  absl::StatusOr<worker::Result> result =
      worker.RunOnce(NewJob(action, worker::ATTACHMENT_READ), files, read, file.get());
  // A crash may be the header's fault. Any other error is the files' or the daemon's.
  if (!result.ok() && !absl::IsInternal(result.status())) return result.status();

  const bool failed = result.ok() && !result->outcome().error().empty();
  if (failed && !IsWordedRight(action, *result)) return std::nullopt;
  const bool trusted = result.ok() && result->attachment_used() &&
                       !NamesThePrefix(result->outcome()) &&
                       !HasAlias(*files.Manifest(), *pch.manifest);
  if (!trusted) table_.Drop(choice);
  const MutexLock lock(mutex_);
  if (!trusted) {
    stats_.set_distrusted(stats_.distrusted() + 1);
    return std::nullopt;
  }
  stats_.set_used(stats_.used() + 1);
  return *std::move(result);
}

void PchRunner::CountObstacle(int field) {
  const google::protobuf::FieldDescriptor* count =
      PchObstacles::descriptor()->FindFieldByNumber(field);
  const google::protobuf::Reflection& reflection = *PchObstacles::GetReflection();
  const MutexLock lock(mutex_);
  reflection.SetUInt64(stats_.mutable_not_made(), count,
                       reflection.GetUInt64(stats_.not_made(), count) + 1);
}

v1::PchStats PchRunner::GetStats() {
  const uint64_t bytes = table_.bytes();
  const MutexLock lock(mutex_);
  stats_.set_size_bytes(bytes);
  return stats_;
}

}  // namespace cujit::tools::nvrtc
