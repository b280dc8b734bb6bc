#include "tests/launcher/builds.h"

#include <csignal>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;

// nvcc puts its process ID into an object, in the name of a temporary file.
std::string WithoutProcessId(std::string bytes) {
  constexpr std::string_view kStart = "tmpxft_";
  for (size_t at = 0; (at = bytes.find(kStart, at)) != std::string::npos;)
    bytes.replace(at += kStart.size(), 8, "00000000");
  return bytes;
}

void AddDescendants(pid_t parent, std::vector<pid_t>& all) {
  for (const pid_t child : ChildrenOf(parent)) {
    all.push_back(child);
    AddDescendants(child, all);
  }
}

}  // namespace

Builds::Builds(Daemon::Options options) : Programs(std::move(options)) {
  fs::create_directory(folder);
  fs::create_directory(files / "tmp");
  environment.push_back("TMPDIR=" + files / "tmp");
}

Builds::Words Builds::Joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Builds::Words Builds::Gcc(const Words& words) {
  return Joined({Pinned("x86_64-conda-linux-gnu-gcc")}, words);
}

Builds::Words Builds::Gxx(const Words& words) {
  return Joined({Pinned("x86_64-conda-linux-gnu-g++")}, words);
}

Builds::Words Builds::Clang(const Words& words) { return Joined({Pinned("clang-22")}, words); }

Builds::Words Builds::Nvcc(const Words& words) {
  return Joined({Pinned("nvcc"), "-ccbin", Gxx({})[0]}, words);
}

Command Builds::InFolder(Command command) const {
  command.folder = folder;
  command.environment.push_back("PWD=" + folder);
  return command;
}

std::string Builds::Write(std::string_view name, std::string_view text) const {
  return files.Write(absl::StrCat(folder.substr(files.path().size() + 1), "/", name), text);
}

Builds::Made Builds::Take(const Command& command) const {
  const auto list = [&] {
    std::set<std::string> paths;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(files.path())) {
      if (!entry.path().native().starts_with(daemon.dir())) paths.insert(entry.path());
    }
    return paths;
  };
  const std::set<std::string> before = list();
  Made made{Execute(InFolder(command))};
  for (const std::string& path : list()) {
    if (before.contains(path)) continue;
    made.files[path] = absl::StrCat(static_cast<int>(fs::status(path).permissions()), " ",
                                    fs::is_regular_file(path) ? WithoutProcessId(Slurp(path)) : "");
  }
  for (const auto& [path, bytes] : made.files) fs::remove_all(path);
  return made;
}

void Builds::ExpectEqual(const Made& served, const Made& plain) const {
  EXPECT_EQ(served.outcome.status, plain.outcome.status);
  EXPECT_EQ(served.outcome.out, plain.outcome.out);
  EXPECT_EQ(served.outcome.err, plain.outcome.err);
  for (const auto& [path, bytes] : served.files) EXPECT_TRUE(plain.files.contains(path)) << path;
  for (const auto& [path, bytes] : plain.files) {
    ASSERT_TRUE(served.files.contains(path)) << path;
    if (path.ends_with(".d")) {
      EXPECT_EQ(served.files.at(path), bytes);
    } else {
      EXPECT_TRUE(served.files.at(path) == bytes || varies(path)) << path << " differs";
    }
  }
}

std::string Builds::Verdict(const std::function<void()>& run) const {
  const v1::GetStatsResponse before = daemon.Stats();
  run();
  const v1::GetStatsResponse after = daemon.Stats();
  const auto& reasons = *v1::Fallbacks::descriptor();
  const auto& reflection = *v1::Fallbacks::GetReflection();
  for (int i = 0; i < reasons.field_count(); ++i) {
    if (reflection.GetUInt64(after.fallbacks(), reasons.field(i)) >
        reflection.GetUInt64(before.fallbacks(), reasons.field(i)))
      return std::string(reasons.field(i)->name());
  }
  if (after.compiles() > before.compiles()) return "miss";
  return after.hits() > before.hits() ? "hit" : "unseen";
}

std::string Builds::Build(const Words& program) const {
  return Verdict([&] {
    const Made served = Take(Served(program));
    ExpectEqual(served, Take(Plain(program)));
  });
}

std::string Builds::Run(const Words& program) const {
  return Verdict([&] {
    const Outcome outcome = Execute(InFolder(Served(program)));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  });
}

void Builds::ExpectMissThenHit(const Words& program) const {
  const Made plain = Take(Plain(program));
  ASSERT_EQ(plain.outcome.status, 0) << plain.outcome.err;
  ASSERT_FALSE(plain.files.empty());
  for (const char* expected : {"miss", "hit"})
    EXPECT_EQ(Verdict([&] { ExpectEqual(Take(Served(program)), plain); }), expected);
}

HeldCompile::HeldCompile(const Command& command) : Child(command) {
  EXPECT_TRUE(Eventually([&] { return absl::StrContains(Errors(), "reached"); })) << Errors();
  AddDescendants(pid(), compilers_);
  EXPECT_FALSE(compilers_.empty());
  Signal(SIGSTOP);
}

HeldCompile::~HeldCompile() { Signal(SIGKILL); }

void HeldCompile::Signal(int signal) const {
  for (const pid_t compiler : compilers_) kill(compiler, signal);
}

Outcome HeldCompile::Finish() {
  Signal(SIGCONT);
  compilers_.clear();
  return Wait();
}

}  // namespace cujit::testing
