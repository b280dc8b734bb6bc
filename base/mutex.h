#ifndef CUJIT_BASE_MUTEX_H_
#define CUJIT_BASE_MUTEX_H_

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <shared_mutex>
#include <stop_token>

#include "absl/base/thread_annotations.h"
#include "base/sharded.h"

// The standard mutexes, with the annotations that let clang check ABSL_GUARDED_BY. Abseil's own
// mutex comes prebuilt, so ThreadSanitizer could not see it. This file needs no library.
namespace cujit {

class ABSL_LOCKABLE Mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }
  bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) { return mutex_.try_lock(); }

 private:
  std::mutex mutex_;
};

// For data that many threads read and few change. A reader locks one of several parts and a writer
// all, so readers on different cores do not pass one cache line around.
class ABSL_LOCKABLE SharedMutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    for (std::shared_mutex& part : parts_) part.lock();
  }
  void unlock() ABSL_UNLOCK_FUNCTION() {
    for (std::shared_mutex& part : parts_) part.unlock();
  }
  void lock_shared() ABSL_SHARED_LOCK_FUNCTION() { parts_.OfThisThread().lock_shared(); }
  void unlock_shared() ABSL_UNLOCK_FUNCTION() { parts_.OfThisThread().unlock_shared(); }

 private:
  Sharded<std::shared_mutex> parts_;
};

// Its waits take the Mutex itself.
using CondVar = std::condition_variable_any;

// Holds a mutex until the end of its scope, except between Unlock and Lock.
class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : lock_(mutex) {}
  ~MutexLock() ABSL_UNLOCK_FUNCTION() {}  // NOLINT(modernize-use-equals-default): it is annotated.

  void Unlock() ABSL_UNLOCK_FUNCTION() { lock_.unlock(); }
  void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { lock_.lock(); }

 private:
  std::unique_lock<Mutex> lock_;
};

class ABSL_SCOPED_LOCKABLE WriterLock {
 public:
  explicit WriterLock(SharedMutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : lock_(mutex) {}
  ~WriterLock() ABSL_UNLOCK_FUNCTION() {}

 private:
  std::unique_lock<SharedMutex> lock_;
};

class ABSL_SCOPED_LOCKABLE ReaderLock {
 public:
  explicit ReaderLock(SharedMutex& mutex) ABSL_SHARED_LOCK_FUNCTION(mutex) : lock_(mutex) {}
  ~ReaderLock() ABSL_UNLOCK_FUNCTION() {}

  void Unlock() ABSL_UNLOCK_FUNCTION() { lock_.unlock(); }

 private:
  std::shared_lock<SharedMutex> lock_;
};

// Sleeps, and gives false if it was stopped.
inline bool Pause(std::chrono::steady_clock::duration time, const std::stop_token& stop) {
  Mutex unshared;
  const MutexLock lock(unshared);
  return !CondVar().wait_for(unshared, stop, time, [&] { return stop.stop_requested(); });
}

}  // namespace cujit

#endif  // CUJIT_BASE_MUTEX_H_
