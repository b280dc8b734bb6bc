#ifndef CUJIT_BASE_THREAD_POOL_H_
#define CUJIT_BASE_THREAD_POOL_H_

#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <thread>

#include "base/mutex.h"

namespace cujit {

// Runs tasks in order of arrival on at most `max_threads` threads, which start when needed and
// leave when idle. Thread-safe.
class ThreadPool {
 public:
  explicit ThreadPool(size_t max_threads) : max_threads_(max_threads) {}
  // Finishes every task, and joins every thread. Were the process to exit while a thread still ran
  // its destructors, both might free the same state of a library, such as OpenSSL's.
  ~ThreadPool();

  // False, with the task dropped, only if the system would give the pool no thread at all.
  [[nodiscard]] bool Run(std::function<void()> task);

 private:
  void Work(std::list<std::thread>::iterator self);

  const size_t max_threads_;
  Mutex mutex_;
  CondVar task_added_;
  CondVar thread_left_;
  std::deque<std::function<void()>> tasks_ ABSL_GUARDED_BY(mutex_);
  std::list<std::thread> threads_ ABSL_GUARDED_BY(mutex_);
  // Each thread that leaves joins the one that left before it.
  std::thread last_to_leave_ ABSL_GUARDED_BY(mutex_);
  size_t idle_threads_ ABSL_GUARDED_BY(mutex_) = 0;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace cujit

#endif  // CUJIT_BASE_THREAD_POOL_H_
