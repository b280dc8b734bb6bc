#ifndef CUJIT_SERVER_WORKER_SANDBOX_H_
#define CUJIT_SERVER_WORKER_SANDBOX_H_

#include <string>

namespace cujit::worker {

// Why the kernel would not do each. Empty if it did.
struct Sandbox {
  std::string landlock_problem;
  std::string seccomp_problem;
};

// For good, takes from this process the node's files (Landlock), and the network, other processes
// and every system call that compiling does not need (seccomp). Landlock binds only this thread and
// its later ones. If it `uses_gpu`, it keeps what the driver needs to reach one.
Sandbox EnterSandbox(bool uses_gpu);

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_SANDBOX_H_
