#ifndef CUJIT_SERVER_TOOLKIT_REGISTRY_H_
#define CUJIT_SERVER_TOOLKIT_REGISTRY_H_

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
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

  Registry(Options options, PathWatch& watch, Examiner examine);

  // How a caller stands.
  struct Asker {
    // Whether the daemon may look in, and load libraries from, the places it names.
    bool trusted = false;
    bool may_wait = true;
  };

  // A Rejection if the choice names a toolkit that is not there.
  absl::StatusOr<std::shared_ptr<const Inventory>> Get(const v1::ToolkitChoice& choice,
                                                       Asker asker);

  // An inventory whose one toolkit has that NVRTC, or else FAILED_PRECONDITION.
  absl::StatusOr<std::shared_ptr<const Inventory>> GetNvrtc(const v1::NvrtcBuild& build,
                                                            Asker asker);

  // The driver, measured. Apart from Get because starting the driver can take a second.
  absl::StatusOr<worker::Library> Gpus(const Driver& driver, bool may_wait);

  // For when a worker has found a library that is not the one remembered.
  void Forget();

 private:
  struct Known {
    uint64_t epoch;
    std::shared_ptr<const Inventory> inventory;
  };
  struct Examined {
    std::vector<FileStamp> stamps;
    worker::Probe probe;
  };

  // `make` clears its second argument if what it found may change unnoticed.
  absl::StatusOr<std::shared_ptr<const Inventory>> Recall(
      const std::string& key, bool may_wait,
      absl::FunctionRef<absl::Status(Inventory&, bool& lasting)> make);
  void Search(const v1::ToolkitChoice& choice, Inventory& inventory, bool& lasting);
  std::vector<Place> Places(const v1::ToolkitChoice& choice) const;
  absl::StatusOr<worker::Probe> Examine(const worker::Setup& setup,
                                        const std::vector<std::string>& files);
  // False, like `lasting`, when no worker answered: that may pass, so it is not remembered.
  bool AddToolkit(ToolkitFiles files, Inventory& inventory);
  Driver FindDriver(bool& lasting);

  const Options options_;
  PathWatch& watch_;
  const Examiner examine_;

  // Held while a worker is asked, so that each question is put once.
  std::mutex examine_mutex_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Known> known_;
  absl::flat_hash_map<std::string, Examined> examined_;
  absl::flat_hash_map<std::string, worker::Library> gpus_;
};

}  // namespace cujit::toolkit

#endif  // CUJIT_SERVER_TOOLKIT_REGISTRY_H_
