#include "client/dropin/connections.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>

#include "base/mutex.h"
#include "client/common/system.h"

namespace cujit::dropin {

// A place for one connection. Whoever makes it kBusy has the rest to itself.
struct alignas(64) Connection::Slot {
  enum State { kEmpty, kIdle, kBusy };

  bool Take(State from, uint64_t taker) {
    return process == taker && state == from && state.compare_exchange_strong(from, kBusy);
  }

  // A program may close descriptors that it did not open, and then reuse their numbers.
  bool IsStillOurs() const {
    struct stat info;
    return fstat(frames.fd(), &info) == 0 && S_ISSOCK(info.st_mode) && info.st_ino == inode;
  }

  const uint64_t process;
  std::atomic<State> state = kBusy;
  FrameSocket frames{-1};
  ino_t inode = 0;
  bool same_user = false;
  Slot* next = nullptr;
};

namespace {

using Slot = Connection::Slot;

constexpr int kMostKept = 128;

// Held while a connection is opened or closed, and across a fork. Reusing one takes no lock.
constinit Mutex mutex;
// See ThisProcess.
std::atomic<uint64_t>* const process_mark = []() noexcept {
  alignas(4096) static constinit std::atomic<uint64_t> page[4096 / sizeof(uint64_t)] = {};
  madvise(page, sizeof page, MADV_WIPEONFORK);
  return page;
}();
// Slots are only ever added, and never freed: a program may compile while it exits.
constinit std::atomic<Slot*> slots = nullptr;
constinit std::atomic<int> open_connections = 0;
// Tried first, so that a thread keeps to one connection, and so to one thread of the daemon.
constinit thread_local Slot* last_used = nullptr;

void Empty(Slot& slot) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
  if (slot.IsStillOurs()) close(slot.frames.fd());
  slot.frames = FrameSocket(-1);
  slot.state = Slot::kEmpty;
  --open_connections;
}

void LockForFork() ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) { mutex.lock(); }
void UnlockInParent() ABSL_UNLOCK_FUNCTION(mutex) { mutex.unlock(); }

// The other threads are gone, and their connections would hide the parent's death from the daemon.
// One of them may have been changing its slot, so the slots are left behind.
void StartAfreshInChild() ABSL_UNLOCK_FUNCTION(mutex) {
  for (const Slot* slot = slots.exchange(nullptr); slot != nullptr; slot = slot->next) {
    if (slot->IsStillOurs()) close(slot->frames.fd());
  }
  last_used = nullptr;
  open_connections = 0;
  mutex.unlock();
}

[[maybe_unused]] const int kForkHandlers =
    pthread_atfork(LockForFork, UnlockInParent, StartAfreshInChild);

// Differs between a process and each of its descendants. After _Fork or clone no fork handler runs,
// and two processes on one connection would take each other's replies. The process ID alone could
// repeat in a new PID namespace, so it is kept in a page that a fork wipes, beside a count.
uint64_t ThisProcess() {
  static constinit std::atomic<uint32_t> count = 0;
  uint64_t known = *process_mark;
  const auto pid = static_cast<uint32_t>(getpid());
  if (static_cast<uint32_t>(known) == pid) return known;
  const uint64_t fresh = uint64_t{++count} << 32 | pid;
  return process_mark->compare_exchange_strong(known, fresh) ? fresh : known;
}

Slot* TakeSlot(Slot::State state, uint64_t process) {
  if (last_used != nullptr && last_used->Take(state, process)) return last_used;
  Slot* slot = slots;
  while (slot != nullptr && !slot->Take(state, process)) slot = slot->next;
  return slot;
}

}  // namespace

Connection::Connection(const std::string& path) {
  const uint64_t process = ThisProcess();
  while ((slot_ = TakeSlot(Slot::kIdle, process)) != nullptr) {
    reused_ = slot_->IsStillOurs();
    if (reused_) return;
    const MutexLock lock(mutex);
    Empty(*slot_);
  }
  const MutexLock lock(mutex);
  ucred daemon{};
  UniqueFd socket = common::ConnectTo(path, daemon);
  struct stat info;
  if (!socket.valid() || fstat(socket.get(), &info) != 0) return;
  slot_ = TakeSlot(Slot::kEmpty, process);
  if (slot_ == nullptr) slots = slot_ = new Slot{.process = process, .next = slots};
  slot_->frames = FrameSocket(socket.Release());
  slot_->inode = info.st_ino;
  slot_->same_user = daemon.uid == geteuid();
  ++open_connections;
}

Connection::~Connection() {
  if (slot_ == nullptr) return;
  if (keep_ && open_connections <= kMostKept) {
    last_used = slot_;
    slot_->state = Slot::kIdle;
    return;
  }
  const MutexLock lock(mutex);
  Empty(*slot_);
}

FrameSocket& Connection::frames() { return slot_->frames; }
bool Connection::same_user() const { return slot_->same_user; }

}  // namespace cujit::dropin
