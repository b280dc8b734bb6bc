#ifndef CUJIT_CLIENT_DROPIN_SETTINGS_H_
#define CUJIT_CLIENT_DROPIN_SETTINGS_H_

#include <atomic>
#include <string>
#include <string_view>

namespace cujit::dropin {

// What `cujit run` has put into the environment. docs/dropin.md lists the variables.
struct Settings {
  // As they were when the first compiler library was loaded.
  static const Settings& Get();

  std::string socket;
  std::string run_log;
  std::string run;
  // Each is empty if there is none.
  std::string worker_program;
  std::string starter_program;
  double max_queue_seconds;
  // See cujit.v1.CompileWithFilesRequest.
  std::string session;
};

// Whether --only and --skip leave that tool to be served.
bool IsChosen(std::string_view tool);

// Sets `slot` for good, unless another thread has just done so, and gives what it holds. It takes
// no lock, since a caller may hold the loader's and a fork may come at any time.
template <typename T>
const T& Settle(std::atomic<const void*>& slot, T* fresh) {
  const void* other = nullptr;
  if (slot.compare_exchange_strong(other, fresh)) return *fresh;
  delete fresh;
  return *static_cast<const T*>(other);
}

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_SETTINGS_H_
