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
  std::unique_lock lock(mutex_);
  closing_ = true;
  task_added_.notify_all();
  thread_left_.wait(lock, [this] { return threads_ == 0; });
}

bool ThreadPool::Run(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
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

size_t ThreadPool::Queued() const {
  const std::lock_guard lock(mutex_);
  return tasks_.size();
}

void ThreadPool::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_threads_;
    task_added_.wait_for(lock, kIdleLifetime, [this] { return !tasks_.empty() || closing_; });
    --idle_threads_;
    if (tasks_.empty()) break;
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
  }
  --threads_;
  thread_left_.notify_all();
}

}  // namespace cujit
