#include "base/thread_pool.h"

#include <chrono>
#include <system_error>
#include <utility>

namespace cujit {
namespace {

constexpr std::chrono::seconds kIdleLifetime{5};

}  // namespace

ThreadPool::~ThreadPool() {
  MutexLock lock(mutex_);
  closing_ = true;
  task_added_.notify_all();
  while (!threads_.empty()) thread_left_.wait(mutex_);
  if (last_to_leave_.joinable()) last_to_leave_.join();
}

bool ThreadPool::Run(std::function<void()> task) {
  const MutexLock lock(mutex_);
  if (tasks_.size() >= idle_threads_ && threads_.size() < max_threads_) {
    const auto thread = threads_.emplace(threads_.end());
    try {
      *thread = std::thread(&ThreadPool::Work, this, thread);
    } catch (const std::system_error&) {
      threads_.erase(thread);
      if (threads_.empty()) return false;
    }
  }
  tasks_.push_back(std::move(task));
  task_added_.notify_one();
  return true;
}

void ThreadPool::Work(std::list<std::thread>::iterator self) {
  MutexLock lock(mutex_);
  while (true) {
    ++idle_threads_;
    task_added_.wait_for(mutex_, kIdleLifetime, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return !tasks_.empty() || closing_;
    });
    --idle_threads_;
    if (tasks_.empty()) break;
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.Unlock();
    task();
    task = nullptr;
    lock.Lock();
  }
  std::thread earlier = std::exchange(last_to_leave_, std::move(*self));
  threads_.erase(self);
  thread_left_.notify_all();
  lock.Unlock();
  if (earlier.joinable()) earlier.join();
}

}  // namespace cujit
