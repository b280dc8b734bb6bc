#ifndef CUJIT_SERVER_WORKER_CONSOLE_H_
#define CUJIT_SERVER_WORKER_CONSOLE_H_

#include <string>

namespace cujit::worker {

// What this process has printed since the last call. Its standard output and error are one file
// in memory, and the linkers report some errors only there.
std::string TakeConsole();

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_CONSOLE_H_
