#include "server/toolkit/registry.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cache/digest.h"

namespace cujit::toolkit {
namespace {

constexpr size_t kMaxRemembered = 256;
constexpr std::string_view kNamedOrigin = "request";
constexpr char kDriverName[] = "libcuda.so.1";

bool IsNamed(const Toolkit& toolkit, std::string_view name) {
  if (name.starts_with('/'))
    return toolkit.files.origin.starts_with(kNamedOrigin) || toolkit.files.root == name;
  return name == toolkit.id || name == toolkit.version.Text() ||
         name == absl::StrCat(toolkit.version.major);
}

// pip installs NVRTC without most of the headers. Those of the same release do as well, after the
// toolkit's own.
void LendHeaders(Inventory& inventory) {
  for (std::shared_ptr<const Toolkit>& toolkit : inventory.toolkits) {
    const auto lender = std::ranges::find_if(inventory.toolkits, [&](const auto& other) {
      return other->files.has_all_headers && other->version == toolkit->version;
    });
    if (toolkit->files.has_all_headers || lender == inventory.toolkits.end()) continue;
    const auto lent = std::make_shared<Toolkit>(*toolkit);
    std::ranges::copy((*lender)->files.include_folders,
                      std::back_inserter(lent->files.include_folders));
    toolkit = lent;
  }
}

absl::Status KeepNamed(std::string_view name, Inventory& inventory) {
  std::vector<std::string> others;
  std::erase_if(inventory.toolkits, [&](const std::shared_ptr<const Toolkit>& toolkit) {
    if (IsNamed(*toolkit, name)) return false;
    others.push_back(toolkit->Name());
    return true;
  });
  if (!inventory.toolkits.empty()) return absl::OkStatus();
  std::string text = absl::StrCat("there is no toolkit '", name, "'. The node has ",
                                  others.empty() ? "none" : absl::StrJoin(others, ", "), ".");
  for (const std::string& problem : inventory.problems) absl::StrAppend(&text, " ", problem, ".");
  return Rejection(text);
}

}  // namespace

Registry::Registry(Options options, PathWatch& watch, Examiner examine)
    : options_(std::move(options)), watch_(watch), examine_(std::move(examine)) {}

std::vector<Place> Registry::Places(const v1::ToolkitChoice& choice) const {
  std::vector<Place> places;
  const auto add = [&](std::string_view path, std::string_view origin) {
    while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
    if (path.starts_with('/') && std::ranges::find(places, path, &Place::path) == places.end()) {
      places.push_back({std::string(path), std::string(origin)});
    }
  };
  add(choice.name(), kNamedOrigin);
  for (const std::string& path : choice.environments()) add(path, "client's environment");
  for (const std::string& path : options_.roots) add(path, "--toolkit");
  if (options_.search) {
    add(GetEnv("VIRTUAL_ENV"), "VIRTUAL_ENV");
    if (const std::string home = GetEnv("HOME"); !home.empty())
      add(home + "/.local", "user's site-packages");
    add(GetEnv("CONDA_PREFIX"), "CONDA_PREFIX");
  }
  for (const std::string& path : choice.cuda_homes()) add(path, "client's CUDA_HOME");
  if (options_.search) {
    add(GetEnv("CUDA_HOME"), "CUDA_HOME");
    add(GetEnv("CUDA_PATH"), "CUDA_PATH");
    for (Place& place : SystemPlaces()) {
      if (std::ranges::find(places, place.path, &Place::path) == places.end())
        places.push_back(std::move(place));
    }
    for (const std::string& path : options_.fallback_roots) add(path, "--fallback-toolkit");
  }
  return places;
}

absl::StatusOr<worker::Probe> Registry::Examine(const worker::Setup& setup,
                                                const std::vector<std::string>& files) {
  const std::string key = setup.SerializeAsString();
  std::vector<FileStamp> stamps;
  stamps.reserve(files.size());
  for (const std::string& path : files) stamps.push_back(FileStamp::Of(path));

  std::unique_lock examining(examine_mutex_, std::defer_lock);
  while (true) {
    {
      const std::lock_guard lock(mutex_);
      const auto found = examined_.find(key);
      if (found != examined_.end() && found->second.stamps == stamps) return found->second.probe;
    }
    if (examining.owns_lock()) break;
    examining.lock();
  }
  CUJIT_ASSIGN_OR_RETURN(worker::Probe probe, examine_(setup));
  const std::lock_guard lock(mutex_);
  if (examined_.size() >= kMaxRemembered) examined_.clear();
  examined_[key] = {std::move(stamps), probe};
  return probe;
}

bool Registry::AddToolkit(ToolkitFiles files, Inventory& inventory) {
  auto toolkit = std::make_shared<Toolkit>();
  toolkit->setup.set_nvrtc(files.nvrtc);
  toolkit->setup.set_nvjitlink(files.nvjitlink);
  toolkit->setup.set_nvvm(files.nvvm);
  worker::Setup measuring = toolkit->setup;
  measuring.set_measure(true);
  std::vector<std::string> paths = files.nvrtc_builtins;
  paths.insert(paths.end(), {files.nvrtc, files.nvjitlink, files.nvvm});
  absl::StatusOr<worker::Probe> probe = Examine(measuring, paths);
  if (!probe.ok()) {
    inventory.problems.push_back(absl::StrCat("For ", files.root, ", ", probe.status().message()));
    return false;
  }
  toolkit->probe = *std::move(probe);
  toolkit->files = std::move(files);

  std::string build_ids;
  for (const worker::Library* library :
       {&toolkit->probe.nvvm(), &toolkit->probe.nvjitlink(), &toolkit->probe.nvrtc()}) {
    if (!library->problem().empty()) {
      inventory.problems.push_back(absl::StrCat("A library in ", toolkit->files.root,
                                                " does not load: ", library->problem()));
    }
    if (!Toolkit::Has(*library)) continue;
    absl::StrAppend(&build_ids, library->build_id(), "\n");
    toolkit->version = formats::Version::FromNumber(library->version());
  }
  toolkit->id = absl::BytesToHexString(cache::FastHash(build_ids)).substr(0, 12);
  if (!build_ids.empty()) inventory.toolkits.push_back(std::move(toolkit));
  return true;
}

Driver Registry::FindDriver(bool& lasting) {
  Driver driver;
  if (options_.driver == "none") {
    driver.library.set_problem("cujitd was started with --driver none");
    return driver;
  }
  // A worker has no LD_LIBRARY_PATH, which is how containers are often given the driver. A bare
  // name is found through the loader's cache, which installing a driver rewrites.
  std::string path = options_.driver;
  for (const std::string_view folder : absl::StrSplit(GetEnv("LD_LIBRARY_PATH"), ':')) {
    const std::string candidate = absl::StrCat(folder, "/", kDriverName);
    if (path.empty() && folder.starts_with('/') && !folder.ends_with("/stubs") &&
        FileStamp::Of(candidate).inode != 0) {
      path = candidate;
    }
  }
  const std::string file = path.empty() ? "/etc/ld.so.cache" : path;
  lasting &= watch_.Add(file);
  driver.setup.set_driver(path.empty() ? kDriverName : path);
  const absl::StatusOr<worker::Probe> probe = Examine(driver.setup, {file});
  if (probe.ok()) {
    driver.library = probe->driver();
  } else {
    driver.library.set_problem(probe.status().message());
    lasting = false;
  }
  return driver;
}

absl::StatusOr<std::shared_ptr<const Inventory>> Registry::Recall(
    const std::string& key, bool may_wait,
    absl::FunctionRef<absl::Status(Inventory&, bool&)> make) {
  const uint64_t epoch = watch_.Epoch();
  {
    const std::lock_guard lock(mutex_);
    const auto found = known_.find(key);
    if (found != known_.end() && found->second.epoch == epoch) return found->second.inventory;
  }
  if (!may_wait) return WouldBlock();
  auto inventory = std::make_shared<Inventory>();
  bool lasting = true;
  CUJIT_RETURN_IF_ERROR(make(*inventory, lasting));
  if (lasting) {
    const std::lock_guard lock(mutex_);
    if (known_.size() >= kMaxRemembered) known_.clear();
    known_[key] = {epoch, inventory};
  }
  return inventory;
}

void Registry::Search(const v1::ToolkitChoice& choice, Inventory& inventory, bool& lasting) {
  const std::vector<Place> places = Places(choice);
  Discovery found = Discover(places, watch_);
  for (const Place& place : places)
    inventory.places_tried.push_back(absl::StrCat(place.path, " (", place.origin, ")"));
  lasting &= found.watched;
  for (ToolkitFiles& files : found.toolkits) lasting &= AddToolkit(std::move(files), inventory);
  LendHeaders(inventory);
  inventory.libraries = std::move(found.libraries);
  inventory.driver = FindDriver(lasting);
}

absl::StatusOr<std::shared_ptr<const Inventory>> Registry::Get(const v1::ToolkitChoice& choice,
                                                               Asker asker) {
  const std::string key =
      asker.trusted ? "owner " + choice.SerializeAsString() : "guest " + choice.name();
  return Recall(key, asker.may_wait, [&](Inventory& inventory, bool& lasting) {
    Search(asker.trusted ? choice : v1::ToolkitChoice(), inventory, lasting);
    return choice.name().empty() ? absl::OkStatus() : KeepNamed(choice.name(), inventory);
  });
}

absl::StatusOr<std::shared_ptr<const Inventory>> Registry::GetNvrtc(const v1::NvrtcBuild& build,
                                                                    Asker asker) {
  const std::string_view path = asker.trusted ? build.path() : std::string_view();
  const std::string key =
      absl::StrCat("nvrtc ", build.build_id().size(), " ", build.build_id(), path);
  return Recall(key, asker.may_wait, [&](Inventory& inventory, bool& lasting) {
    const auto keep_build = [&] {
      std::erase_if(inventory.toolkits, [&](const std::shared_ptr<const Toolkit>& toolkit) {
        const worker::Library& nvrtc = toolkit->probe.nvrtc();
        return !Toolkit::Has(nvrtc) ||
               (!build.build_id().empty() && !nvrtc.build_id().starts_with(build.build_id() + "+"));
      });
      inventory.toolkits.resize(std::min<size_t>(inventory.toolkits.size(), 1));
      return !inventory.toolkits.empty();
    };
    Discovery named = DiscoverNvrtc(std::string(path), watch_);
    lasting &= named.watched;
    for (ToolkitFiles& files : named.toolkits) lasting &= AddToolkit(std::move(files), inventory);
    if (keep_build()) return absl::OkStatus();
    if (!build.build_id().empty()) Search({}, inventory, lasting);
    if (keep_build()) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrCat(
        "the daemon lacks the NVRTC at ", build.path(), build.build_id().empty() ? "" : ", build ",
        build.build_id(), ". Add its toolkit with cujitd --toolkit.",
        inventory.problems.empty() ? "" : " ", absl::StrJoin(inventory.problems, ". ")));
  });
}

absl::StatusOr<worker::Library> Registry::Gpus(const Driver& driver, bool may_wait) {
  if (!driver.present()) return driver.library;
  {
    const std::lock_guard lock(mutex_);
    const auto found = gpus_.find(driver.library.build_id());
    if (found != gpus_.end()) return found->second;
  }
  if (!may_wait) return WouldBlock();
  worker::Setup setup = driver.setup;
  setup.set_measure(true);
  const absl::StatusOr<worker::Probe> probe = Examine(setup, {setup.driver(), "/dev/nvidiactl"});
  worker::Library library = probe.ok() ? probe->driver() : driver.library;
  if (!probe.ok()) library.set_gpu_problem(probe.status().message());
  // With none, look again when the device file changes: the daemon may have started before them.
  if (!library.sms().empty()) {
    const std::lock_guard lock(mutex_);
    gpus_[driver.library.build_id()] = library;
  }
  return library;
}

void Registry::Forget() {
  const std::lock_guard lock(mutex_);
  known_.clear();
  examined_.clear();
}

}  // namespace cujit::toolkit
