#include "base/thread_pool.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>

namespace cujit {
namespace {

TEST(ThreadPool, RunsAsManyTasksAtOnceAsAllowedAndQueuesTheRest) {
  std::latch started(3);
  std::latch release(1);
  std::atomic<int> finished = 0;
  {
    ThreadPool pool(3);
    for (int i = 0; i < 3; ++i) {
      ASSERT_TRUE(pool.Run([&] {
        started.count_down();
        release.wait();
      }));
    }
    started.wait();
    for (int i = 0; i < 5; ++i) ASSERT_TRUE(pool.Run([&] { ++finished; }));
    EXPECT_EQ(finished, 0);
    release.count_down();
  }
  EXPECT_EQ(finished, 5);
}

TEST(ThreadPool, OutlastsTheDestructorsOfItsThreads) {
  static std::atomic<int> ended;
  struct SlowToEnd {
    ~SlowToEnd() {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      ++ended;
    }
  };
  ended = 0;
  std::latch started(3);
  {
    ThreadPool pool(3);
    for (int i = 0; i < 3; ++i) {
      ASSERT_TRUE(pool.Run([&] {
        thread_local const SlowToEnd state;
        started.arrive_and_wait();
      }));
    }
  }
  EXPECT_EQ(ended, 3);
}

}  // namespace
}  // namespace cujit
