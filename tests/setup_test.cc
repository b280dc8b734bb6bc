// Creating the build environment, and installing.

#include <filesystem>

#include "tests/network/servers.h"
#include "tests/support/daemon.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;

TEST(Setup, AnInterruptedOneResumesAndAFinishedOneIsLeftAlone) {
  const Scratch home;
  // Leaves half an environment and dies, the first time.
  fs::permissions(home.Write("bin/conda", R"(#!/bin/sh
while [ "$1" != --prefix ]; do shift; done
mkdir "$2" || exit
echo run >>"$HOME/runs"
[ -e "$HOME/interrupted" ] || { touch "$HOME/interrupted"; kill -9 $$; }
)"),
                  fs::perms::owner_all);
  const Command setup = {
      .arguments = {"bash", "-c",
                    "source tools/env.sh; type() { [[ $2 == conda ]] && builtin type \"$@\"; }; "
                    "ensure_build_env"},
      .environment = {"HOME=" + home.path(), "PATH=" + home / "bin:/usr/bin:/bin"}};
  EXPECT_NE(Execute(setup).status, 0);
  EXPECT_EQ(Execute(setup).status, 0);
  EXPECT_EQ(Execute(setup).status, 0);
  EXPECT_EQ(Slurp(home / "runs"), "run\nrun\n");
}

TEST(Install, GivesASmallTreeThatWorksWhereverItIsMoved) {
  const Scratch folder;
  const Outcome installed = Execute({.arguments = {Runfile("deploy/install"), PinnedToolkit(),
                                                   "x86_64-conda-linux-gnu", folder / "first"}});
  ASSERT_EQ(installed.status, 0) << installed.err;
  fs::rename(folder / "first", folder / "moved here");

  EXPECT_LT(Execute({.arguments = {"tar", "cz", "moved here"}, .folder = folder.path()}).out.size(),
            30 << 20);
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(folder / "moved here")) {
    const std::string name = file.path().filename();
    if (!file.is_regular_file()) continue;
    EXPECT_FALSE(name.starts_with("libnv") || name.starts_with("libcuda")) << name;
    if (!Slurp(file.path()).starts_with("\177ELF")) continue;
    EXPECT_FALSE(Contains(Execute({.arguments = {"ldd", file.path()}}).out, PinnedToolkit()))
        << name;
  }

  folder.Write("saxpy.cu", kSaxpy);
  Command cujit = {.arguments = {folder / "moved here/bin/cujit", "compile", "saxpy.cu", "--arch",
                                 "sm_90", "-o", "-"},
                   .environment = {"CUJIT_DIR=" + folder / "daemon", "CUDA_HOME=" + PinnedToolkit(),
                                   "CUJIT_DRIVER=none"},
                   .folder = folder.path()};
  // The S3 client is loaded only on demand.
  const Minio server;
  std::ranges::copy(Minio::Environment("http://" + server.port().address()),
                    std::back_inserter(cujit.environment));
  cujit.environment.push_back(std::string("CUJIT_SHARED_CACHE=s3://") + Minio::kBucket);
  cujit.environment.push_back("CUJIT_SHARED_CACHE_KEY=" + folder.Write("key", kSaxpy));
  const Outcome compiled = Execute(cujit);
  EXPECT_TRUE(compiled.out == MakeCubin(kSaxpy)) << compiled.err;
  cujit.arguments = {cujit.arguments[0], "stats"};
  EXPECT_TRUE(Eventually([&] { return Contains(Execute(cujit).out, "1 misses, 1 writes"); }));
  cujit.arguments = {cujit.arguments[0], "stop"};
  EXPECT_EQ(Execute(cujit).status, 0);
}

}  // namespace
}  // namespace cujit::testing
