#include "base/thread_pool.h"

#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

namespace cujit {
namespace {

constexpr std::chrono::seconds kIdleLifetime{5};

}  // namespace

ThreadPool::~ThreadPool() {
  MutexLock lock(mutex_);
  closing_ = true;
  task_added_.notify_all();
  while (threads_ > 0) thread_left_.wait(mutex_);
}

bool ThreadPool::Run(std::function<void()> task) {
  const MutexLock lock(mutex_);
  if (tasks_.size() >= idle_threads_ && threads_ < max_threads_) {
    try {
      std::thread(&ThreadPool::Work, this).detach();
      ++threads_;
    } catch (const std::system_error&) {
      if (threads_ == 0) return false;
    }
  }
  tasks_.push_back(std::move(task));
  task_added_.notify_one();
  return true;
}

void ThreadPool::Work() {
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
  --threads_;
  thread_left_.notify_all();
}

}  // namespace cujit
