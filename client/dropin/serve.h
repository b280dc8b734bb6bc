#ifndef CUJIT_CLIENT_DROPIN_SERVE_H_
#define CUJIT_CLIENT_DROPIN_SERVE_H_
#include <chrono>
#include <functional>

#include "client/dropin/daemon.h"
#include "client/dropin/library.h"

// Has the daemon do a library's work. Thread-safe.
namespace cujit::dropin {

// What a reply was good for.
struct Served {
  Fallback reason;
  Provenance provenance;
};

struct Work {
  std::string request;
  // The library's path, for a lease.
  std::string_view library;
  std::function<Served(std::string_view reply)> take;
  // Another user's daemon is shown only the paths under these.
  std::function<std::vector<std::string>()> roots;
};

Context ContextOf(const Library& library, std::string_view working_directory);
// False if the program's own library must do the work. The reason has then been counted.
bool Serve(Work work);

// While one lives the program's own library compiles, which `cujit run --summary` is told.
class LocalCompile {
 public:
  LocalCompile() = default;
  LocalCompile(const LocalCompile&) = delete;
  ~LocalCompile();

 private:
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_SERVE_H_
