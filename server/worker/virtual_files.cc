#include "server/worker/virtual_files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "proto/places.h"

namespace cujit::worker {
namespace {

constinit std::atomic<VirtualFiles*> active = nullptr;
constinit thread_local bool asking = false;

constexpr uint64_t kWorkingDirectoryInode = 1;
// In a job that reads an attachment, no file may pass for one that the attachment's writer saw.
constexpr uint64_t kFirstInodeAfterAttachment = uint64_t{1} << 30;

// A compiler joins a relative path to the working directory and cancels each ".." against a name
// there. Where that folder is made up, it is deep enough to tell how many were cancelled.
constexpr int kNeutralDepth = 32;
constexpr std::string_view kNeutralLevel = "/.cujit";

// A path that was made from such a folder, as the relative path it was.
std::string WithoutNeutralFolder(std::string_view path) {
  if (!absl::ConsumePrefix(&path, kNeutralFolder)) return std::string(path);
  int cancelled = kNeutralDepth;
  while (cancelled > 0 && absl::ConsumePrefix(&path, kNeutralLevel)) --cancelled;
  std::string relative = cancelled == 0 ? "." : "..";
  while (--cancelled > 0) relative += "/..";
  return std::string(absl::StripPrefix(relative.append(path), "./"));
}

bool StartsWithAny(std::string_view path, const std::vector<std::string_view>& prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view one) { return path.starts_with(one); });
}

pid_t RandomPid() {
  uint32_t bits = 0;
  if (getrandom(&bits, sizeof bits, 0) != sizeof bits) std::abort();
  return static_cast<pid_t>(std::max<uint32_t>(bits >> 1, 2));
}

}  // namespace

VirtualFiles::VirtualFiles(const Job& job, FileRules rules, int attachment, Ask ask)
    : named_directory_(job.action().working_directory()),
      rules_(std::move(rules)),
      working_directory_(named_directory_),
      pid_(rules_.needs_real_pid ? 0 : RandomPid()),
      attachment_(attachment),
      attachment_exists_(job.attachment() == ATTACHMENT_READ),
      ask_(std::move(ask)),
      last_inode_(attachment_exists_ ? kFirstInodeAfterAttachment : kWorkingDirectoryInode) {
  if (working_directory_ == kNeutralFolder && !rules_.records_folder) {
    for (int i = 0; i < kNeutralDepth; ++i) working_directory_ += kNeutralLevel;
  }
  active = this;
}

VirtualFiles::~VirtualFiles() { active = nullptr; }

VirtualFiles* VirtualFiles::Active() { return asking ? nullptr : active.load(); }

bool VirtualFiles::IsWritable(std::string_view path) const {
  return attachment_ >= 0 &&
         (path == kAttachmentPath || StartsWithAny(path, rules_.scratch_prefixes));
}

int VirtualFiles::ExistingWritable(std::string_view path) const {
  return path == kAttachmentPath && attachment_exists_ ? attachment_ : -1;
}

int VirtualFiles::OpenWritable(std::string_view path) {
  if (path != kAttachmentPath) return memfd_create("scratch", MFD_CLOEXEC);
  attachment_exists_ = true;
  lseek(attachment_, 0, SEEK_SET);
  return fcntl(attachment_, F_DUPFD_CLOEXEC, 0);
}

const VirtualFiles::Node* VirtualFiles::Find(std::string_view path, bool for_content) {
  static const Node kAbsent = {.error = ENOENT};
  if (StartsWithAny(path, rules_.real_prefixes) && path.find("..") == std::string_view::npos)
    return nullptr;
  const MutexLock lock(mutex_);
  if (const auto found = known_.find(path); found != known_.end()) return &found->second;
  if (path.empty() || (!for_content && std::ranges::count(rules_.in_memory, path) > 0))
    return &kAbsent;
  Node node = LookUp(working_directory_ == named_directory_ ? std::string(path)
                                                            : WithoutNeutralFolder(path));
  return &known_.emplace(path, std::move(node)).first->second;
}

VirtualFiles::Nodes VirtualFiles::Known() {
  const MutexLock lock(mutex_);
  return known_;
}

FileReply VirtualFiles::AskOutside(const std::string& path) {
  asking = true;
  FileReply reply = ask_(path);
  asking = false;
  return reply;
}

VirtualFiles::Node VirtualFiles::LookUp(std::string path) {
  // Compilers always ask about the working directory, which needs no client to answer.
  if (path == "." || path == named_directory_)
    return {.directory = true, .inode = kWorkingDirectoryInode};
  if (IsUnder(path, kAbsentFolder)) return {.error = ENOENT};
  path = absl::StripPrefix(path, absl::StrCat(kNeutralFolder, "/"));

  FileReply reply = AskOutside(path);
  v1::File& file = *reply.mutable_file();
  Node node{.error = file.type() == v1::FILE_TYPE_ABSENT       ? ENOENT
                     : file.type() == v1::FILE_TYPE_UNREADABLE ? EACCES
                                                               : 0,
            .directory = file.type() == v1::FILE_TYPE_DIRECTORY,
            .inode = ++last_inode_,
            .data = std::move(*file.mutable_data())};
  // A folder of the client's may be the working directory by another name.
  if (node.directory && !reply.from_node() && !std::exchange(asked_about_here_, true)) {
    const v1::File here = AskOutside(".").file();
    inodes_[{false, here.device(), here.inode()}] = kWorkingDirectoryInode;
  }
  if (file.inode() != 0) {
    node.inode = inodes_.try_emplace({reply.from_node(), file.device(), file.inode()}, node.inode)
                     .first->second;
  }
  return node;
}

}  // namespace cujit::worker
