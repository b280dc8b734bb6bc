#include "server/cpus.h"

#include <gtest/gtest.h>
#include <sched.h>

#include "tests/support/scratch.h"

namespace cujit {
namespace {

class Cpus : public ::testing::Test {
 protected:
  void SetUp() override {
    if (UsableCpus(root.path()) < 2) GTEST_SKIP() << "a limit shows only with two CPUs";
  }

  testing::Scratch root;
};

TEST_F(Cpus, TheTightestQuotaOfCgroupV2CountsRoundedUp) {
  root.Write("proc/self/cgroup", "0::/job/step\n");
  root.Write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  root.Write("sys/fs/cgroup/job/cpu.max", "50000 100000\n");
  EXPECT_EQ(UsableCpus(root.path()), 1);
  root.Write("sys/fs/cgroup/job/cpu.max", "150000 100000\n");
  EXPECT_EQ(UsableCpus(root.path()), 2);
}

TEST_F(Cpus, CgroupV1CountsInAContainerThatMountsOnlyItsOwn) {
  root.Write("proc/self/cgroup", "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n");
  root.Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_GE(UsableCpus(root.path()), 2);
  root.Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(UsableCpus(root.path()), 1);
}

TEST_F(Cpus, AffinityCounts) {
  cpu_set_t before;
  cpu_set_t one = {};
  ASSERT_EQ(sched_getaffinity(0, sizeof before, &before), 0);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(UsableCpus(root.path()), 1);
  sched_setaffinity(0, sizeof before, &before);
}

}  // namespace
}  // namespace cujit
