#ifndef CUJIT_SERVER_TOOLKIT_REGISTRY_H_
#define CUJIT_SERVER_TOOLKIT_REGISTRY_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "cujit/v1/compile.pb.h"
#include "server/toolkit/inventory.h"

namespace cujit::toolkit {

// Knows the node's toolkits and driver. It looks when first asked and again when their files
// change, and otherwise answers from memory. Thread-safe.
class Registry {
 public:
  struct Options {
    // From --toolkit and --fallback-toolkit.
    std::vector<std::string> roots;
    std::vector<std::string> fallback_roots;
    // Whether to search this process's environment and the system too.
    bool search = true;
    // A path, "none", or empty for the system's.
    std::string driver;
  };

  // Loads libraries in a worker and says what they are.
  using Examiner = std::function<absl::StatusOr<worker::Probe>(const worker::Setup&)>;
  using Found = absl::StatusOr<std::shared_ptr<const Inventory>>;

  // The very library that a program has loaded.
  struct Build {
    static Build Of(const v1::NvrtcBuild& nvrtc);

    std::string_view tool;
    // The start of a worker::Library's. Empty means whichever build is at `path`.
    std::string id;
    std::string_view path;
  };

  // Which toolkits a request may use.
  struct Query {
    const v1::ToolkitChoice& choice;
    // If set, only one that has this library, whatever the choice.
    std::optional<Build> build;
    // Whether the daemon may look in, and load libraries from, the places that the caller names.
    bool trusted = false;
  };

  Registry(Options options, PathWatch& watch, Examiner examine);

  // A Rejection if the choice names a toolkit that is not there, and FAILED_PRECONDITION if the
  // build is not.
  Found Get(const Query& query);

  // The driver, measured. It is apart from Get because starting the driver can take a second.
  worker::Library Gpus(const Driver& driver);

  // The same answers, if they can be had without touching a disk or a worker.
  std::optional<Found> Peek(const Query& query);
  std::optional<worker::Library> PeekGpus(const Driver& driver);

  // For when a worker has found a library that is not the one remembered.
  void Forget();

 private:
  // What an answer rests on.
  struct Basis {
    uint64_t epoch = 0;
    // The paths that cannot be watched, as on a network file system, each as it was then.
    std::vector<Unwatched> unwatched;
    // False if a worker did not answer. That may pass, so the answer is not remembered.
    bool lasting = true;
  };
  struct Known {
    Basis basis;
    // The same answer in each, with a count of references of its own.
    Sharded<Found> found;
  };
  struct Examined {
    std::vector<FileStamp> stamps;
    worker::Probe probe;
  };

  // An answer that rests on unwatched paths, if they are as they were.
  std::optional<Found> Recheck(const std::string& key, uint64_t epoch);
  absl::Status FindChosen(const Query& query, Inventory& inventory, Basis& basis);
  absl::Status FindBuild(const Query& query, Inventory& inventory, Basis& basis);
  void Search(const v1::ToolkitChoice& choice, Inventory& inventory, Basis& basis);
  std::vector<Place> Places(const v1::ToolkitChoice& choice) const;
  void AddToolkits(Discovery& found, Inventory& inventory, Basis& basis);
  // False when no worker answered.
  bool AddToolkit(ToolkitFiles files, Inventory& inventory);
  Driver FindDriver(Basis& basis);
  absl::StatusOr<worker::Probe> Examine(const worker::Setup& setup,
                                        const std::vector<std::string>& files);

  const Options options_;
  PathWatch& watch_;
  const Examiner examine_;

  // Held while a worker is asked, so that each question is put once.
  Mutex examine_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  SharedMutex mutex_;
  absl::flat_hash_map<std::string, Examined> examined_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, Known> known_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, worker::Library> gpus_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cujit::toolkit

#endif  // CUJIT_SERVER_TOOLKIT_REGISTRY_H_
