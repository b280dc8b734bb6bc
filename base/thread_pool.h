#ifndef CUJIT_BASE_THREAD_POOL_H_
#define CUJIT_BASE_THREAD_POOL_H_

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>

namespace cujit {

// Runs tasks in order of arrival on at most `max_threads` threads, which start when needed and
// leave when idle. Thread-safe.
class ThreadPool {
 public:
  explicit ThreadPool(size_t max_threads) : max_threads_(max_threads) {}
  // Finishes every task first.
  ~ThreadPool();

  // False, with the task dropped, only if the system would give the pool no thread at all.
  [[nodiscard]] bool Run(std::function<void()> task);

  // Tasks that wait for a thread.
  size_t Queued() const;

 private:
  void Work();

  const size_t max_threads_;
  mutable std::mutex mutex_;
  std::condition_variable task_added_;
  std::condition_variable thread_left_;
  std::deque<std::function<void()>> tasks_;
  size_t threads_ = 0;
  size_t idle_threads_ = 0;
  bool closing_ = false;
};

}  // namespace cujit

#endif  // CUJIT_BASE_THREAD_POOL_H_
