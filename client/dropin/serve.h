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
  const Library& library;
  std::function<Served(std::string_view reply)> take;
  // Another user's daemon is shown only the paths under these.
  std::function<std::vector<std::string>()> roots;
};

// Why the program's own library does some work.
struct Unserved {
  // Empty for a handle that the real library has made, whose reason was told then.
  Refusal refusal;
  // How long it has taken to find that out.
  double seconds_lost = 0;
  // If the daemon has done the same work already: the time that it was thought to have spared.
  double seconds_repeated = 0;
};

Context ContextOf(const Library& library, std::string_view working_directory);
// Nothing if the daemon has done the work. Otherwise the reason has been counted.
std::optional<Unserved> Serve(Work work);
// Counts a reason for not asking the daemon at all.
Unserved Refuse(Refusal refusal);

// Tells `cujit run --summary` of something that takes no time.
void LogEvent(std::string_view outcome, const Tool& tool, std::string_view problem = "");

// While one lives the program's own library compiles, which `cujit run --summary` is told.
class LocalCompile {
 public:
  explicit LocalCompile(const Library& library, Unserved why = {}, std::string name = "")
      : library_(library), why_(std::move(why)), name_(std::move(name)) {}
  LocalCompile(const LocalCompile&) = delete;
  ~LocalCompile();

 private:
  const Library& library_;
  const Unserved why_;
  const std::string name_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_SERVE_H_
