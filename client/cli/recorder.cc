#include "client/cli/recorder.h"

#include <fcntl.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace cujit::cli {
namespace {

// The bytes of the file that serve as locks. A recorder has the first to itself during its turn,
// and shares the second for as long as it lives.
constexpr off_t kTurn = 0;
constexpr off_t kPresence = 1;
constexpr absl::Duration kLongestWaitForTurn = absl::Seconds(20);

// False only if another has it. For a file system with no locks, see Start.
bool Lock(int file, off_t byte, short type) {
  flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  return fcntl(file, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Recorder>> Recorder::Create(const std::string& path) {
  UniqueFd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file.valid()) return ErrnoError("cannot write " + path);
  std::unique_ptr<Recorder> recorder(new Recorder(path, std::move(file)));
  CUJIT_RETURN_IF_ERROR(recorder->InTurn([&] { return recorder->Start(); }));
  return recorder;
}

Recorder::~Recorder() {
  if (!marker_.empty()) unlink(marker_.c_str());
}

absl::Status Recorder::InTurn(const std::function<absl::Status()>& work) {
  for (const absl::Time end = absl::Now() + kLongestWaitForTurn;
       !Lock(file_.get(), kTurn, F_WRLCK);) {
    if (absl::Now() > end)
      return absl::DeadlineExceededError("another process keeps " + path_ + " locked");
    absl::SleepFor(absl::Milliseconds(1));
  }
  absl::Status status = work();
  Lock(file_.get(), kTurn, F_UNLCK);
  return status;
}

absl::Status Recorder::Start() {
  std::string start(kAnyRecording.size(), '\0');
  if (pread(file_.get(), start.data(), start.size(), 0) > 0 && start != kAnyRecording)
    return absl::InvalidArgumentError(path_ +
                                      " exists and is not a recording, so it is left as it is");
  // With no locks there can be no turns, so a file beside the recording keeps a second recorder
  // out.
  if (flock probe = {.l_type = F_WRLCK}; fcntl(file_.get(), F_OFD_GETLK, &probe) != 0) {
    const std::string marker = path_ + ".lock";
    if (!UniqueFd(open(marker.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)).valid()) {
      return ErrnoError(absl::StrCat(
          "the file system of ", path_,
          " has no locks, so only one process can record there. If no other does, remove ",
          marker));
    }
    marker_ = marker;
  }
  const bool alone = Lock(file_.get(), kPresence, F_WRLCK);
  Lock(file_.get(), kPresence, F_RDLCK);
  if (!alone) {
    lseek(file_.get(), kRecordingLine.size(), SEEK_SET);
    return absl::OkStatus();
  }
  if (ftruncate(file_.get(), 0) != 0) return ErrnoError("cannot write " + path_);
  return WriteAll(file_.get(), path_, kRecordingLine);
}

absl::Status Recorder::CatchUp() {
  CUJIT_ASSIGN_OR_RETURN(const std::string added, ReadAll(file_.get(), path_));
  std::string_view rest = added;
  for (v1::RecordingItem item; TakeItem(rest, contents_.size(), item);) Note(item);
  // A recorder was killed in the middle of an item, which would hide all that follows it.
  if (!rest.empty() &&
      ftruncate(file_.get(), lseek(file_.get(), -static_cast<off_t>(rest.size()), SEEK_CUR)) != 0)
    return ErrnoError("cannot write " + path_);
  return absl::OkStatus();
}

bool Recorder::Note(const v1::RecordingItem& item) {
  if (item.has_content()) return contents_.try_emplace(item.content(), contents_.size() + 1).second;
  // Compiles that differ only in a folder that does not exist are one compile to the daemon.
  v1::RecordedCompile essence = item.compile();
  for (v1::Input& input : *essence.mutable_request()->mutable_inputs()) {
    if (input.folder_absent()) input.mutable_name()->erase(0, input.name().rfind('/'));
  }
  return compiles_.insert(essence.SerializeAsString()).second;
}

absl::Status Recorder::Append(v1::RecordedCompile compile,
                              const std::map<std::string, v1::File>& files) {
  CUJIT_RETURN_IF_ERROR(CatchUp());
  std::string bytes;
  v1::RecordingItem item;
  for (const auto& [path, file] : files) {
    v1::RecordedFile& recorded = *compile.add_files();
    recorded.set_path(path);
    recorded.mutable_file()->set_type(file.type());
    recorded.mutable_file()->set_device(file.device());
    recorded.mutable_file()->set_inode(file.inode());
    if (file.type() != v1::FILE_TYPE_REGULAR) continue;
    item.set_content(file.data());
    if (Note(item)) bytes += EncodeItem(item);
    recorded.set_content(contents_.at(file.data()));
  }
  *item.mutable_compile() = std::move(compile);
  if (Note(item)) bytes += EncodeItem(item);
  return WriteAll(file_.get(), path_, bytes);
}

void Recorder::Add(v1::RecordedCompile compile, const std::map<std::string, v1::File>& files) {
  if (compile.has_calls()) {
    compile.mutable_calls()->clear_max_queue_seconds();
  } else {
    compile.mutable_request()->clear_max_queue_seconds();
    compile.mutable_request()->clear_reply_before_storing();
  }
  const MutexLock lock(mutex_);
  if (!status_.ok()) return;
  status_ = InTurn(
      [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return Append(std::move(compile), files); });
}

absl::Status Recorder::Finish() {
  const MutexLock lock(mutex_);
  if (!status_.ok()) return WithContext(status_, "the recording is not whole");
  // Whoever ends last can tell.
  bool is_last = false;
  CUJIT_RETURN_IF_ERROR(InTurn([&] {
    is_last = Lock(file_.get(), kPresence, F_WRLCK);
    Lock(file_.get(), kPresence, F_UNLCK);
    return absl::OkStatus();
  }));
  struct stat info;
  if (!is_last || fstat(file_.get(), &info) != 0 || info.st_size > std::ssize(kRecordingLine))
    return absl::OkStatus();
  return absl::NotFoundError(absl::StrCat(
      "nothing was recorded in ", path_,
      ": the command sent the daemon no compile that succeeded. If it has a kernel cache of its "
      "own, empty that first."));
}

}  // namespace cujit::cli
