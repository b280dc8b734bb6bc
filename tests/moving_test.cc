// `cujit export`, `cujit run --export`, `cujit import` and `cujitd --seed`.

#include <csignal>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "tests/launcher/builds.h"
#include "tests/network/nodes.h"
#include "tests/support/terminal.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;

class Moving : public Builds {
 protected:
  Daemon::Options Seeded() const { return {.flags = {"--seed=" + file}}; }

  // Both ways in which the file can serve a new node.
  void OnNewNodes(const std::function<void(const Daemon&)>& expect) const {
    expect(Daemon(Seeded()));
    const Daemon importer;
    const Outcome imported = importer.Run({"import", file});
    ASSERT_EQ(imported.status, 0) << imported.err;
    expect(importer);
  }

  // A script that uses NVRTC, gcc and ptxas on files of its own, in a new folder of that daemon's.
  static Outcome UseEachTool(const Daemon& node, Words options) {
    node.scratch().Write("include/value.h", Value(5));
    node.scratch().Write("put.cu", WithHeader("<value.h>").inputs(0).data());
    node.scratch().Write("f.c", "#include <value.h>\nint f(void) { return VALUE; }\n");
    node.scratch().Write("k.ptx", MakePtx(kSaxpy));
    const std::string include = "-I" + node.scratch() / "include";
    options.insert(options.begin(), "run");
    const Outcome outcome = node.Run(
        Joined(options,
               {"--", "sh", "-ec",
                absl::StrCat(Caller({})[0], " flag=-arch=sm_90 flag=", include, " compile=put.cu;",
                             Gcc({})[0], " ", include, " -c f.c;", Pinned("ptxas"),
                             " -arch=sm_90 k.ptx -o k.cubin; cksum f.o k.cubin")}));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }

  const std::string file = files / "warm cache é.cujit";
};

TEST_F(Moving, AnExportHasAllOfTheCacheWithEachStateOfTheHeaders) {
  for (const int number : {1, 2}) ASSERT_TRUE(Succeeds(PutWithHeader(daemon, number)));
  const Reply made = Put(daemon, 3);
  ASSERT_TRUE(IsRejected(daemon.Compile(Request({"bad"})), "error"));
  const std::string large = absl::BytesToHexString(Noise(3 << 20, 1));
  for (const char* name : {"a", "b"}) ASSERT_TRUE(HandIn(daemon, name, large) == "miss: " + large);
  const Outcome exported = daemon.Run({"export", file});
  EXPECT_TRUE(Contains(exported.out, "6 entries exported to " + file)) << exported.err;
  EXPECT_LT(fs::file_size(file), large.size());
  EXPECT_TRUE(daemon.Run({"export", "-"}).out == Slurp(file));

  OnNewNodes([&](const Daemon& node) {
    EXPECT_TRUE(node.client().GetArtifact(made->digest())->binary() == made->binary());
    for (const int number : {1, 2}) EXPECT_TRUE(Gives(PutWithHeader(node, number), number, kHit));
    EXPECT_TRUE(Gives(Put(node, 3), 3, kHit));
    EXPECT_TRUE(IsRejected(node.Compile(Request({"bad"})), "error"));
    for (const char* name : {"a", "b"}) EXPECT_TRUE(HandIn(node, name, "") == "hit: " + large);
    EXPECT_EQ(node.Stats().compiles(), 0);
    EXPECT_TRUE(Gives(PutWithHeader(node, 4), 4, kMiss));
  });
  EXPECT_EQ(daemon.Run({"import", file}).out, "0 entries imported, 6 already cached\n");
}

TEST_F(Moving, ARunExportsJustWhatItUsedOfEveryToolAndThatServesInAnotherFolder) {
  ASSERT_TRUE(Succeeds(Put(daemon, 1)));
  // The first run compiles, and the second hits.
  for (int run = 0; run < 2; ++run) {
    const Outcome baked = UseEachTool(daemon, {"--export", file});
    EXPECT_TRUE(Contains(baked.err, " entries exported to " + file));
    OnNewNodes([&](const Daemon& node) {
      const Outcome served = UseEachTool(node, {"--summary"});
      EXPECT_EQ(served.out, baked.out);
      EXPECT_TRUE(Contains(served.err, "0 compiled, 3 hits, 0 joined, 0 compiled locally"));
      EXPECT_TRUE(Gives(Put(node, 1), 1, kMiss));
    });
  }
}

TEST_F(Moving, WhatARunGotFromTheFleetServesInAnotherFolderToo) {
  const Daemon::Options shared = NodeAt("file://" + files / "shared");
  files.Write("include/value.h", Value(5));
  files.Write("put.cu", WithHeader("<value.h>").inputs(0).data());
  const auto compile = [&](const Daemon& node, const std::string& include, const Words& options) {
    Command command = node.Cli(Joined(
        options, Caller({"flag=-arch=sm_90", "flag=-I" + files / include, "compile=put.cu"})));
    command.folder = files.path();
    return Execute(command).err;
  };
  compile(Daemon(shared), "include", {"run"});
  EXPECT_TRUE(Contains(compile(Daemon(shared), "include", {"run", "--summary", "--export", file}),
                       "0 compiled, 1 hits"));
  fs::rename(files / "include", files / "moved");
  EXPECT_TRUE(Contains(compile(Daemon(Seeded()), "moved", {"run", "--summary"}), "1 hits"));
}

TEST_F(Moving, ASeedIsOnlyReadAndALayerCanBeAddedToIt) {
  ASSERT_TRUE(Succeeds(Put(daemon, 1)));
  ASSERT_EQ(daemon.Run({"export", file}).status, 0);
  const FileStamp before = FileStamp::Of(file);
  const Daemon node(Seeded());
  EXPECT_TRUE(Gives(Put(node, 1), 1, kHit));
  EXPECT_EQ(node.Stats().store().entries(), 0);
  ASSERT_TRUE(node.client().Clear().ok());
  EXPECT_TRUE(Gives(Put(node, 1), 1, kHit));
  EXPECT_TRUE(Gives(Put(node, 2), 2, kMiss));
  EXPECT_TRUE(Contains(node.Run({"stats"}).out, file + ": 1 entries, 2 hits"));
  EXPECT_EQ(FileStamp::Of(file), before);

  EXPECT_TRUE(Contains(node.Run({"export", file}).out, "2 entries exported"));
  OnNewNodes([](const Daemon& next) {
    for (const int number : {1, 2}) EXPECT_TRUE(Gives(Put(next, number), number, kHit));
  });
}

TEST_F(Moving, ACutOrAlteredFileIsRefusedByNameAndNothingIsLost) {
  for (int i = 0; i < 4; ++i)
    HandIn(daemon, absl::StrCat(i), absl::BytesToHexString(Noise(1 << 20, i)));
  ASSERT_EQ(daemon.Run({"export", file}).status, 0);
  const std::string whole = Slurp(file);
  std::string altered = whole;
  altered[whole.size() * 7 / 8] ^= 1;
  const Daemon node;
  ASSERT_TRUE(Succeeds(Put(node, 1)));
  const std::pair<std::string, std::string> spoilt[] = {
      {whole.substr(0, whole.size() - 1), " is cut short"},
      {"", " is empty"},
      {"cujit export 2\n" + whole.substr(15), " is altered, or of a newer format"},
      {kSaxpy, " is not a file of `cujit export`"},
      {altered, " has been altered"}};
  for (const auto& [bytes, why] : spoilt) {
    const std::string path = files.Write("spoilt.cujit", bytes);
    const Outcome outcome = node.Run({"import", path});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_TRUE(Contains(outcome.err, path + why));
    EXPECT_EQ(node.Stats().store().entries(), 1);
    EXPECT_TRUE(bytes == altered || DaemonRefuses({"--seed=" + path}, path + why));
  }
  EXPECT_TRUE(DaemonRefuses({"--seed=" + files / "absent"}, "cannot read " + files / "absent"));

  // A seed is too large to be read at the start.
  const Daemon seeded({.flags = {"--seed=" + files / "spoilt.cujit"}});
  int hits = 0;
  for (int i = 0; i < 4; ++i) {
    const std::string answer = HandIn(seeded, absl::StrCat(i), "new");
    hits += answer != "miss: new";
    EXPECT_TRUE(answer == "miss: new" ||
                answer == "hit: " + absl::BytesToHexString(Noise(1 << 20, i)));
  }
  EXPECT_EQ(hits, 3);
  EXPECT_TRUE(Contains(seeded.Log(), "spoilt.cujit has been altered"));
  EXPECT_TRUE(Contains(seeded.Run({"export", file}).out, "1 more have been evicted or damaged"));
  OnNewNodes([](const Daemon& next) {
    for (int i = 0; i < 4; ++i) EXPECT_TRUE(HandIn(next, absl::StrCat(i), "").starts_with("hit: "));
  });

  const Outcome too_large = Daemon({.flags = {"--max-size=4M"}}).Run({"import", file});
  EXPECT_NE(too_large.status, 0);
  EXPECT_TRUE(Contains(too_large.err, "Raise cujitd --max-size"));
}

TEST_F(Moving, NoFileIsLostToAMistakeOrAFailedCommand) {
  const Words compile = Caller({"flag=-arch=sm_90", "compile=k.cu"});
  for (const Words& command : {Words{"export", "k.cu"}, {"run", "--export", "k.cu", "true"}}) {
    const Outcome outcome = daemon.Run(command);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_TRUE(Contains(outcome.err, "k.cu is not an export, and would be overwritten"));
  }
  EXPECT_EQ(Slurp(files / "k.cu"), kSaxpy);
  EXPECT_TRUE(Contains(Execute(Served(compile, {"--export=absent/file"})).err, "absent/file"));
  EXPECT_EQ(daemon.Stats().compiles(), 0);

  ASSERT_EQ(Execute(Served(compile, {"--export", file})).status, 0);
  const std::string good = Slurp(file);
  const Outcome failed = Execute(Served({"sh", "-c", "exit 7"}, {"--export", file}));
  EXPECT_EQ(failed.status, 7);
  EXPECT_TRUE(Contains(failed.err, "stays as it was"));
  EXPECT_TRUE(Slurp(file) == good);

  const std::string clears = absl::StrCat("\"$@\" && ", Runfile("deploy/bin/cujit"), " clear");
  const Outcome evicted =
      Execute(Served(Joined({"sh", "-c", clears, "sh"}, compile), {"--export=other"}));
  EXPECT_EQ(evicted.status, 3);
  EXPECT_TRUE(Contains(evicted.err, "1 more have been evicted"));
}

TEST_F(Moving, ALongExportShowsProgressAndCtrlCLeavesNoFile) {
  kill(daemon.pid(), SIGSTOP);
  OnATerminal exporting(daemon.Cli({"export", folder + "/file"}));
  const std::string shown = exporting.ShownUpTo("1 s");
  kill(exporting.child().pid(), SIGINT);
  kill(daemon.pid(), SIGCONT);
  EXPECT_TRUE(Contains(shown, "exporting ["));
  EXPECT_EQ(exporting.child().Wait().status, 128 + SIGINT);
  EXPECT_TRUE(fs::is_empty(folder));
}

}  // namespace
}  // namespace cujit::testing
