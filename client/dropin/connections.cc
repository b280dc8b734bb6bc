#include "client/dropin/connections.h"

#include <pthread.h>
#include <sys/stat.h>

#include <list>
#include <mutex>

#include "client/common/system.h"

namespace cujit::dropin {

struct Connection::Link {
  // A program may close descriptors that it did not open, and then reuse their numbers.
  bool IsStillOurs() const {
    struct stat info;
    return fstat(frames.fd(), &info) == 0 && S_ISSOCK(info.st_mode) && info.st_ino == inode;
  }
  void Close() const {
    if (IsStillOurs()) close(frames.fd());
  }

  FrameSocket frames;
  ino_t inode;
  bool same_user;
  bool idle = false;
};

namespace {

constexpr size_t kMaxIdle = 64;

// Never destroyed: a program may compile while it exits. The idle links come first.
constinit std::mutex mutex;
std::list<Connection::Link>* links = nullptr;
pthread_once_t once = PTHREAD_ONCE_INIT;
void (*on_fork)() = nullptr;

// The other threads are gone, and their connections would hide the parent's death from the daemon.
void StartAfresh() {
  for (const Connection::Link& link : *links) link.Close();
  links->clear();
  mutex.unlock();
  if (on_fork != nullptr) on_fork();
}

void SetUp() {
  links = new std::list<Connection::Link>;
  pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, StartAfresh);
}

}  // namespace

void Connection::OnFork(void (*callback)()) {
  pthread_once(&once, SetUp);
  const std::lock_guard lock(mutex);
  on_fork = callback;
}

Connection::Connection(const std::string& path) {
  pthread_once(&once, SetUp);
  const std::lock_guard lock(mutex);
  while (!links->empty() && links->front().idle) {
    if (links->front().IsStillOurs()) {
      link_ = links->begin();
      link_->idle = false;
      links->splice(links->end(), *links, link_);
      valid_ = reused_ = true;
      return;
    }
    links->pop_front();
  }
  ucred daemon{};
  UniqueFd socket = common::ConnectTo(path, daemon);
  struct stat info;
  if (!socket.valid() || fstat(socket.get(), &info) != 0) return;
  link_ = links->emplace(links->end(), FrameSocket(socket.Release()), info.st_ino,
                         daemon.uid == geteuid());
  valid_ = true;
}

Connection::~Connection() {
  if (!valid_) return;
  const std::lock_guard lock(mutex);
  link_->idle = keep_ && links->size() <= kMaxIdle;
  if (link_->idle) {
    links->splice(links->begin(), *links, link_);
    return;
  }
  link_->Close();
  links->erase(link_);
}

FrameSocket& Connection::frames() { return link_->frames; }

bool Connection::same_user() const { return link_->same_user; }

}  // namespace cujit::dropin
