#ifndef CUJIT_TESTS_BENCH_THROUGHPUT_H_
#define CUJIT_TESTS_BENCH_THROUGHPUT_H_

#include <functional>

namespace cujit::bench {

// Gives one client the function that makes one call.
using MakeClient = std::function<std::function<void()>()>;

// Calls a second from 64 clients, which are threads of this process, or else children of it.
double ThroughputOfThreads(const MakeClient& make);
double ThroughputOfProcesses(const MakeClient& make);

}  // namespace cujit::bench

#endif  // CUJIT_TESTS_BENCH_THROUGHPUT_H_
