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

}  // namespace
}  // namespace cujit
