#include "client/cli/preload.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <xxhash.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/daemon_folder.h"
#include "base/files.h"
#include "base/process.h"
#include "client/common/system.h"

namespace cujit::cli {
namespace {

namespace fs = std::filesystem;

// Empty if it is not found.
std::string OnPath(const std::string& name) {
  if (absl::StrContains(name, '/')) return name;
  for (const std::string& folder : common::Split(GetEnv("PATH"), ':')) {
    if (std::string path = absl::StrCat(folder, "/", name); access(path.c_str(), X_OK) == 0)
      return path;
  }
  return "";
}

bool IsPython(std::string_view path) {
  return path.substr(path.rfind('/') + 1).starts_with("python");
}

// The program itself, or what its #! line or its arguments name, or else the one on PATH.
std::string PythonOf(const std::string& program, std::vector<std::string> words) {
  if (IsPython(program)) return program;
  char start[512] = {};
  if (read(UniqueFd(open(program.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)).get(), start,
           sizeof start - 1) > 2 &&
      absl::StartsWith(start, "#!")) {
    const std::string_view line(start + 2);
    const std::vector<std::string> named =
        absl::StrSplit(line.substr(0, line.find('\n')), ' ', absl::SkipEmpty());
    words.insert(words.begin(), named.begin(), named.end());
  }
  words.insert(words.end(), {"python3", "python"});
  for (const std::string& word : words) {
    if (std::string path = IsPython(word) ? OnPath(word) : ""; access(path.c_str(), X_OK) == 0)
      return path;
  }
  return "";
}

// The loader lists what it would load, and runs none of it.
std::optional<common::NvrtcFile> LinkedNvrtc(const std::string& program) {
  const UniqueFd listing(memfd_create("listing", MFD_CLOEXEC));
  const absl::StatusOr<pid_t> loader =
      Spawn({.arguments = {"/lib64/ld-linux-x86-64.so.2", "--list", common::RealPath(program)},
             .descriptors = {-1, listing.get(), -1}});
  if (!loader.ok()) return std::nullopt;
  Reap(*loader);
  lseek(listing.get(), 0, SEEK_SET);
  for (const std::string& line : common::Split(ReadAll(listing.get(), "").value_or(""), '\n')) {
    const size_t arrow = line.find(" => ");
    if (!line.starts_with("\tlibnvrtc.so.") || arrow == std::string::npos) continue;
    return common::ExamineNvrtc(line.substr(arrow + 4, line.rfind(" (") - arrow - 4));
  }
  return std::nullopt;
}

// The loader splits LD_PRELOAD at these, and has no way to escape them.
bool CanPreloadFrom(const std::string& path) {
  struct statvfs system{};
  return path.find_first_of(" :") == std::string::npos && statvfs(path.c_str(), &system) == 0 &&
         (system.f_flag & ST_NOEXEC) == 0;
}

bool MakeStandIn(const fs::path& root, const fs::path& drop_in, const fs::path& libraries) {
  const fs::path building = absl::StrCat(root.native(), ".", getpid());
  const fs::path own = building / libraries.filename();
  std::error_code error;
  fs::create_directories(own, error);
  if (!error) fs::copy_file(drop_in, own / drop_in.filename(), error);
  // A name that is taken stays as it is.
  std::error_code ignored;
  for (const std::string& name : common::NamesIn(libraries.parent_path(), ""))
    fs::create_symlink(libraries.parent_path() / name, building / name, ignored);
  for (const char* start : {"libcu", "libnv"}) {
    for (const std::string& name : common::NamesIn(libraries, start))
      fs::create_symlink(libraries / name, own / name, ignored);
  }
  if (!error) fs::rename(building, root, ignored);  // Another process may have been quicker.
  fs::remove_all(building, ignored);
  return fs::exists(root, ignored);
}

}  // namespace

std::optional<common::NvrtcFile> NvrtcOfCommand(const std::vector<std::string>& command) {
  const std::string program = command.empty() ? "" : OnPath(command[0]);
  if (!program.empty() && !IsPython(program)) {
    if (std::optional<common::NvrtcFile> linked = LinkedNvrtc(program)) return linked;
  }
  std::error_code ignored;
  const std::string python = PythonOf(program, command);
  return common::FindNvrtc(
      {.majors = {13, 12},
       .python = python.empty() ? "" : fs::absolute(python, ignored).lexically_normal().native(),
       .loader_path = common::Split(GetEnv("LD_LIBRARY_PATH"), ':')});
}

absl::StatusOr<std::string> DropInFor(const common::NvrtcFile& nvrtc, const std::string& folder) {
  const fs::path installed = fs::path(ProgramFolder()).parent_path() /
                             absl::StrCat("libexec/cujit/libnvrtc.so.", nvrtc.major);
  const FileStamp stamp = FileStamp::Of(installed);
  if (stamp.inode == 0)
    return absl::NotFoundError(
        absl::StrCat("there is no drop-in for NVRTC ", nvrtc.major, " at ", installed.native()));

  const fs::path libraries = fs::path(common::RealPath(nvrtc.path)).parent_path();
  const std::string identity =
      absl::StrCat(libraries.native(), " ", FileStamp::Of(libraries).modified_ns, " ",
                   ReadFile(installed).value_or(""));
  const auto copy_in = [&](const std::string& place) {
    const fs::path root =
        absl::StrCat(place, "/dropin/", absl::Hex(XXH3_64bits(identity.data(), identity.size())));
    const std::string copy = root / libraries.filename() / installed.filename();
    const bool usable =
        CanPreloadFrom(place) &&
        (CanPreloadFrom(copy) || (MakeStandIn(root, installed, libraries) && CanPreloadFrom(copy)));
    return usable ? copy : "";
  };
  std::string copy = copy_in(folder);
  if (copy.empty()) copy = copy_in(TemporaryFolder().value_or(""));
  if (!copy.empty()) return copy;
  return absl::FailedPreconditionError(
      "LD_PRELOAD needs a folder that can be written, is not mounted noexec, and has no space or "
      "colon in its path. Set CUJIT_DIR or TMPDIR to one.");
}

}  // namespace cujit::cli
