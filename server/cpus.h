#ifndef CUJIT_SERVER_CPUS_H_
#define CUJIT_SERVER_CPUS_H_

#include <cstdint>
#include <string>

namespace cujit {

// How many CPUs this process may use: its affinity, lowered to the tightest CPU quota of its
// cgroups (v1 or v2), rounded up. `root` is put before /proc and /sys, for tests.
uint32_t UsableCpus(const std::string& root = "");

}  // namespace cujit

#endif  // CUJIT_SERVER_CPUS_H_
