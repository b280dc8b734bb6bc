#include "client/cli/preload.h"

#include <elf.h>
#include <fcntl.h>
#include <xxhash.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/daemon_folder.h"
#include "client/common/system.h"

namespace cujit::cli {
namespace {

namespace fs = std::filesystem;

// The loader splits LD_PRELOAD at these, and has no way to escape them.
constexpr char kSeparators[] = " :";
constexpr char kPreload[] = "libcujit_preload.so";

// 0 unless the file is called libnvrtc.so.MAJOR, or libnvrtc-HASH.so.MAJOR as in some wheels.
int MajorOfNvrtc(const std::string& path) {
  const std::vector<std::string> parts =
      absl::StrSplit(fs::path(common::RealPath(path)).filename().native(), '.');
  int major = 0;
  const bool is_nvrtc = parts.size() >= 3 && parts[0].starts_with("libnvrtc") &&
                        parts[0] != "libnvrtc-builtins" && absl::SimpleAtoi(parts[2], &major);
  return is_nvrtc ? major : 0;
}

// The file by a path that LD_PRELOAD can hold: if need be, through a link to its folder. The link
// is not in the daemon's folder, which may be cleaned while the job runs.
absl::StatusOr<std::string> Preloadable(const fs::path& file) {
  if (file.native().find_first_of(kSeparators) == std::string::npos) return file.native();
  CUJIT_ASSIGN_OR_RETURN(const std::string links, TemporaryFolder("-run"));
  const std::string folder = file.parent_path();
  const fs::path link =
      absl::StrCat(links, "/", absl::Hex(XXH3_64bits(folder.data(), folder.size())));
  std::error_code ignored;  // Another process may have made it.
  fs::create_directory_symlink(folder, link, ignored);
  std::string alias = link / file.filename();
  if (alias.find_first_of(kSeparators) == std::string::npos && fs::exists(alias, ignored))
    return alias;
  return absl::FailedPreconditionError(
      absl::StrCat("LD_PRELOAD cannot name ", file.native(),
                   ". Set TMPDIR to a folder with no space or colon in its path."));
}

// What an outer `cujit run` has added: this release's, or the first one's copy of its drop-in.
bool IsOurs(std::string_view entry) {
  return entry.ends_with(kPreload) ||
         (absl::StrContains(entry, "/dropin/") && absl::StrContains(entry, "/libnvrtc.so."));
}

}  // namespace

std::string HelperFolder() { return fs::path(ProgramFolder()).parent_path() / "libexec/cujit"; }

absl::StatusOr<std::string> CheckNvrtc(const std::string& path) {
  char start[SELFMAG] = {};
  if (MajorOfNvrtc(path) == 0 ||
      read(UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)).get(), start, SELFMAG) <
          0 ||
      std::string_view(start, SELFMAG) != ELFMAG)
    return absl::InvalidArgumentError(path + " is not a libnvrtc.so of NVIDIA's");
  return path.starts_with('/') ? path : common::RealPath(path);
}

absl::StatusOr<std::string> PreloadList(const std::string& nvrtc) {
  std::vector<std::string> files;
  files.push_back(absl::StrCat(HelperFolder(), "/", kPreload));
  if (access(files[0].c_str(), R_OK) != 0) return ErrnoError("cannot read " + files[0]);
  if (!nvrtc.empty()) {
    files.push_back(nvrtc);
    // NVRTC opens these by name, and would not look beside itself.
    if (std::string builtins = common::BuiltinsBeside(nvrtc, MajorOfNvrtc(nvrtc));
        !builtins.empty())
      files.push_back(std::move(builtins));
  }
  std::vector<std::string> list =
      absl::StrSplit(GetEnv("LD_PRELOAD"), absl::ByAnyChar(kSeparators), absl::SkipEmpty());
  std::erase_if(list, IsOurs);
  for (const std::string& file : files) {
    CUJIT_ASSIGN_OR_RETURN(list.emplace_back(), Preloadable(file));
  }
  return absl::StrJoin(list, ":");
}

}  // namespace cujit::cli
