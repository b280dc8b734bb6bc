#include "client/launcher/scratch.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "client/common/system.h"
#include "client/launcher/trace_log.h"

namespace cujit::launcher {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestStep = size_t{1} << 30;

// nvcc makes the names of a unit's internal symbols from its first external one, so two units with
// one ID could never be linked anyway. If it has none, the ID ends in a hash and a process ID.
bool IsMadeUnique(std::string_view module_id) {
  const Words words = common::Split(module_id, '_');
  return words.size() < 2 ||
         (words.end()[-2].size() == 8 &&
          words.end()[-2].find_first_not_of("0123456789abcdef") == std::string::npos);
}

}  // namespace

Scratch::Scratch() {
  const std::string_view given = common::Variable("TMPDIR");
  std::string path = common::RealPath(std::string(given.empty() ? "/tmp" : given));
  if (path.empty() || mkdtemp(path.append("/cujit-XXXXXX").data()) == nullptr) return;
  if (mkdir((path + CUJIT_TEMPORARY_FOLDER).c_str(), 0700) == 0 &&
      mkdir((path + CUJIT_KEPT_FOLDER).c_str(), 0700) == 0) {
    path_ = path;
  } else {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
}

Scratch::~Scratch() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

std::string Scratch::preprocessed() const { return path_ + CUJIT_KEPT_FOLDER "/source.ii"; }

void Scratch::PinPlaces(const Invocation& invocation, Places& places, bool by_clang) const {
  bool has_preprocessed = false;
  bool has_module_id = false;
  std::error_code error;
  for (fs::directory_iterator entry(path_ + CUJIT_KEPT_FOLDER, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string_view suffix = SuffixOf(entry->path().native());
    if (suffix == ".module_id" ? !invocation.relocatable : !places.has_folders()) continue;
    const std::optional<std::string> text = common::ReadToEnd(
        UniqueFd(open(entry->path().c_str(), O_RDONLY | O_CLOEXEC)).get(), kLargestStep);
    has_preprocessed |= suffix == ".ii";
    has_module_id |= suffix == ".module_id";
    if (!text || (suffix == ".module_id" && IsMadeUnique(*text))) {
      places.PinAll();
    } else if (suffix == ".ii") {
      places.PinUsedIn(*text, by_clang);
    } else if (suffix == ".ptx") {
      places.PinNamedIn(*text, /*as_ptx_too=*/true);
    }
  }
  if (error || (invocation.relocatable && !has_module_id)) places.PinAll();
  if (invocation.preprocesses && !has_preprocessed) places.PinFolders();
}

}  // namespace cujit::launcher
