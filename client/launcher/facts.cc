#include "client/launcher/facts.h"

#include <dirent.h>
#include <fcntl.h>

#include <climits>
#include <cstring>
#include <memory>

#include "client/common/system.h"
#include "client/launcher/console.h"
#include "client/launcher/fingerprint.h"

namespace cujit::launcher {
namespace {

using common::DiskFile;

std::pair<std::string_view, std::string_view> KindAndSubject(std::string_view name) {
  const size_t start = name.find(' ') + 1;
  return {name.substr(0, start), name.substr(start)};
}

std::string NamesIn(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (listing == nullptr) return "";
  std::set<std::string> names;
  while (const dirent* entry = readdir(listing.get())) names.insert(entry->d_name);
  std::string text;
  for (const std::string& name : names) text += name + "/";
  return text;
}

std::string TargetOf(const std::string& link) {
  std::string target(PATH_MAX, '\0');
  target.resize(std::max<ssize_t>(0, readlink(link.c_str(), target.data(), target.size())));
  return target;
}

struct stat StatusOf(const std::string& path) {
  struct stat info{};
  stat(path.c_str(), &info);
  return info;
}

// What the kernel says of the first processor, but for what differs between its cores or moments.
std::string Processor() {
  std::string text(size_t{16} << 10, '\0');
  const UniqueFd file(open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC));
  text.resize(std::max<ssize_t>(0, read(file.get(), text.data(), text.size())));
  std::string kept;
  for (const std::string& line : common::Split(text.substr(0, text.find("\n\n")), '\n')) {
    if (IsAmong(line.substr(0, line.find_first_of(" \t")),
                "vendor_id model stepping cache flags Features CPU") ||
        line.starts_with("cpu family"))
      kept += line;
  }
  return kept;
}

uint64_t StampOf(const std::string& fingerprint) {
  uint64_t stamp = 0;
  std::memcpy(&stamp, fingerprint.data(), sizeof stamp);
  return stamp;
}

}  // namespace

Words SearchPath(const char* variable) {
  Words folders;
  const char* value = std::getenv(variable);
  for (std::string_view rest = value == nullptr ? "" : value; value != nullptr;) {
    std::string_view folder = rest.substr(0, rest.find(':'));
    const bool is_last = folder.size() == rest.size();
    rest.remove_prefix(folder.size() + (is_last ? 0 : 1));
    while (folder.size() > 1 && folder.ends_with('/')) folder.remove_suffix(1);
    folders.emplace_back(folder.empty() ? "." : folder);
    if (is_last) break;
  }
  return folders;
}

std::string Facts::Search(const char* variable, const std::string& name, int mode) {
  for (std::string path : SearchPath(variable)) {
    if (access(path.append("/").append(name).c_str(), mode) == 0)
      return places_.Hide(path) + "\n" + places_.Hide(disk_.RealPathOf(path));
  }
  return "";
}

std::string Facts::ValueOf(std::string_view kind, const std::string& subject) {
  if (kind == fact::kResolve) return places_.Hide(disk_.RealPathOf(subject));
  if (kind == fact::kList) return NamesIn(subject);
  if (kind == fact::kLink) return places_.Hide(TargetOf(subject));
  if (kind == fact::kTwins) {
    const size_t newline = subject.find('\n');
    const time_t first = StatusOf(subject.substr(0, newline)).st_mtime;
    return first == StatusOf(subject.substr(newline + 1)).st_mtime ? "one" : "two";
  }
  if (kind == fact::kDate) {
    const struct stat info = StatusOf(subject);
    return std::to_string(info.st_mtime) + " " + std::to_string(info.st_size);
  }
  if (kind == fact::kVariable) {
    const char* value = std::getenv(subject.c_str());
    return value == nullptr ? "" : std::string("=") + value;
  }
  if (kind == fact::kProgram) return Search("PATH", subject, X_OK);
  if (kind == fact::kLibrary) return Search("LD_LIBRARY_PATH", subject, R_OK);
  if (kind == fact::kName) return subject;
  if (kind == fact::kLastName) return std::string(LastName(subject));
  if (kind == fact::kOptions) return places_.HideEverywhere(ReadOptionsFile(subject).value_or(""));
  if (kind == fact::kParts) return lost_parts_.contains(subject) ? "lost" : "whole";
  if (kind == fact::kFolder) return common::WorkingDirectory();
  if (kind == fact::kConsole) return Console::Describe();
  if (kind == fact::kProcessor) return Processor();
  return common::RandomBytes(16);  // Of a later release: it never holds.
}

DiskFile Facts::Find(std::string_view name) {
  const auto [kind, hidden] = KindAndSubject(name);
  const std::string subject = places_.Show(hidden);
  if (kind != fact::kRead && kind != fact::kFind) {
    std::string value = Fingerprint(ValueOf(kind, subject));
    const uint64_t stamp = StampOf(value);
    return {.type = DiskFile::kRegular, .data = std::move(value), .stamp = stamp};
  }
  DiskFile file = disk_.Look(subject);
  if (file.type == DiskFile::kRefused) return {.type = DiskFile::kUnreadable};
  if (file.type != DiskFile::kRegular) return file;
  if (kind == fact::kFind) {
    file.data = access(subject.c_str(), X_OK) == 0 ? "program" : "file";
    file.inode = 0;  // Installers link equal files to each other, or do not.
  } else if (std::optional<std::string> fingerprint = FingerprintAt(subject)) {
    file.data = *std::move(fingerprint);
  } else {
    return {.type = DiskFile::kUnreadable};
  }
  return file;
}

bool Facts::Unchanged(std::string_view name, uint64_t stamp) {
  const auto [kind, hidden] = KindAndSubject(name);
  const std::string subject = places_.Show(hidden);
  return kind == fact::kRead || kind == fact::kFind
             ? disk_.Unchanged(subject, stamp)
             : StampOf(Fingerprint(ValueOf(kind, subject))) == stamp;
}

}  // namespace cujit::launcher
