#include "server/independence.h"

#include <linux/mempolicy.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace cujit {
namespace {

constexpr rlim_t kUsualStack = 8 << 20;

// Gives the soft limit that results.
rlim_t SetSoftLimit(int resource, rlim_t wanted) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  setrlimit(resource, &limit);
  return limit.rlim_cur;
}

}  // namespace

void ShedTheStartersLimits() {
  // The kernel keeps those that the cpuset allows. One cpu_set_t has room for only 1024.
  std::array<cpu_set_t, 8> all_cpus;
  for (cpu_set_t& part : all_cpus) std::ranges::fill(part.__bits, ~0UL);
  sched_setaffinity(0, sizeof all_cpus, all_cpus.data());
  syscall(SYS_set_mempolicy, MPOL_DEFAULT, nullptr, 0);
  const sched_param usual{};
  sched_setscheduler(0, SCHED_OTHER, &usual);
  setpriority(PRIO_PROCESS, 0, 0);

  for (const int resource :
       {RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_MEMLOCK, RLIMIT_NPROC})
    SetSoftLimit(resource, RLIM_INFINITY);
  // The C library has already taken the old limit as the size of every thread's stack.
  pthread_attr_t threads;
  pthread_attr_init(&threads);
  pthread_attr_setstacksize(&threads, SetSoftLimit(RLIMIT_STACK, kUsualStack));
  pthread_setattr_default_np(&threads);
  pthread_attr_destroy(&threads);
}

}  // namespace cujit
