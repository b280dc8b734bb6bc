#include "server/toolkit/path_watch.h"

#include <fcntl.h>
#include <fnmatch.h>

#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/file_system.h"

namespace cujit::toolkit {
namespace {

constexpr uint32_t kFolderEvents = IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_ONLYDIR;
// On the file itself, since a write through another hard link tells only that link's folder.
constexpr uint32_t kFileEvents = IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE;
constexpr int kMaxLinkDepth = 16;

bool CanBeWatched(const std::string& folder) {
  struct statfs info;
  return statfs(folder.c_str(), &info) == 0 && IsLocal(info);
}

}  // namespace

PathWatch::PathWatch() : events_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  for (Poller& poller : pollers_) {
    poller.set.Reset(epoll_create1(EPOLL_CLOEXEC));
    poller.mounts.Reset(open("/proc/self/mounts", O_RDONLY | O_CLOEXEC));
    epoll_event changes = {.events = EPOLLIN};
    epoll_event mounts = {.events = EPOLLPRI};
    if (epoll_ctl(poller.set.get(), EPOLL_CTL_ADD, events_.get(), &changes) != 0 ||
        epoll_ctl(poller.set.get(), EPOLL_CTL_ADD, poller.mounts.get(), &mounts) != 0)
      events_.Reset();
  }
}

uint64_t PathWatch::Epoch() {
  Poller& poller = pollers_.OfThisThread();
  const MutexLock poller_lock(poller.mutex);
  epoll_event ready[2] = {};
  // The state is read after the poll, so it shows any events that another thread has taken before.
  if (epoll_wait(poller.set.get(), ready, 2, 0) <= 0) {
    if (const uint64_t state = state_; state % 2 == 0) return state / 2;
  }
  const MutexLock lock(mutex_);
  uint64_t epoch = state_++ / 2;
  if (DrainEvents() || ((ready[0].events | ready[1].events) & EPOLLPRI) != 0) {
    ++epoch;
    watches_.clear();
    folders_.clear();
    files_.clear();
    subfolders_.clear();
  }
  state_ = 2 * epoch;
  return epoch;
}

// Says whether any event concerns what was added.
bool PathWatch::DrainEvents() {
  bool changed = false;
  alignas(inotify_event) char buffer[16 * 1024];
  for (ssize_t size = 0; (size = read(events_.get(), buffer, sizeof buffer)) > 0;) {
    for (const char* at = buffer; at < buffer + size && !changed;) {
      const auto* event = reinterpret_cast<const inotify_event*>(at);
      at += sizeof *event + event->len;
      const auto folder = folders_.find(event->wd);
      if (folder == folders_.end()) {
        changed = (event->mask & IN_Q_OVERFLOW) != 0 || files_.contains(event->wd);
      } else {
        const auto matches = [&](const std::string& pattern) {
          return fnmatch(pattern.c_str(), event->name, 0) == 0;
        };
        changed = event->len == 0 || folder->second.names.contains(event->name) ||
                  std::ranges::any_of(folder->second.patterns, matches);
      }
    }
  }
  return changed;
}

bool PathWatch::Add(std::string_view path) {
  const MutexLock lock(mutex_);
  std::string real = "/";
  return events_.valid() && path.starts_with('/') && Walk(real, path, 0);
}

bool PathWatch::WatchName(const std::string& folder, std::string_view name) {
  const auto [watch, added] = watches_.try_emplace(folder, -1);
  if (added && CanBeWatched(folder))
    watch->second = inotify_add_watch(events_.get(), folder.c_str(), kFolderEvents);
  if (watch->second < 0) return false;
  Folder& watched = folders_[watch->second];
  watched.names.emplace(name);
  if (name.find('*') != std::string_view::npos) watched.patterns.emplace(name);
  return true;
}

bool PathWatch::Walk(std::string& real, std::string_view path, int depth) {
  if (depth > kMaxLinkDepth) return false;
  if (path.starts_with('/')) real = "/";
  for (const std::string_view name : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (real.empty()) break;
    if (name == ".") continue;
    if (name == "..") {
      real.resize(std::max<size_t>(real.rfind('/'), 1));
      continue;
    }
    std::string next = absl::StrCat(real, real == "/" ? "" : "/", name);
    if (subfolders_.contains(next)) {
      real = std::move(next);
      continue;
    }
    if (!WatchName(real, name)) return false;
    struct stat info;
    if (lstat(next.c_str(), &info) != 0) {
      if (errno != ENOENT) return false;
      real.clear();
    } else if (S_ISLNK(info.st_mode)) {
      std::error_code error;
      const std::string target = std::filesystem::read_symlink(next, error);
      if (error || !Walk(real, target, depth + 1)) return false;
    } else if (S_ISDIR(info.st_mode)) {
      subfolders_.insert(next);
      real = std::move(next);
    } else {
      const int watch = inotify_add_watch(events_.get(), next.c_str(), kFileEvents);
      if (watch < 0) return false;
      files_.insert(watch);
      real.clear();
    }
  }
  return true;
}

}  // namespace cujit::toolkit
