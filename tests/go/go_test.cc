// The API through stubs that protoc makes for Go.

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "tests/support/daemon.h"

namespace cujit::testing {
namespace {

TEST(Go, StubsGenerateAndMakeEachKindOfCall) {
  const std::string go = GetEnv("CUJIT_TEST_GO");
  if (go.empty()) GTEST_SKIP() << "Go's gRPC comes from Debian, and this system has no apt";
  const Daemon daemon;
  const Scratch& files = daemon.scratch();
  files.Write("src/app/main.go", Slurp(Runfile("tests/go/main.go")));
  const auto run = [&](std::vector<std::string> arguments) {
    const Outcome outcome = Execute(
        {.arguments = std::move(arguments),
         .environment = {absl::StrCat("GOPATH=", files.path(), ":", go, "/usr/share/gocode"),
                         "GOCACHE=" + files / "cache", "GO111MODULE=off", "CGO_ENABLED=0"},
         .folder = files / "src"});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  };

  std::vector<std::string> protoc = {Pinned("protoc"),
                                     "-I" + Runfile("proto"),
                                     "--plugin=" + go + "/usr/bin/protoc-gen-go",
                                     "--plugin=" + go + "/usr/bin/protoc-gen-go-grpc",
                                     "--go_out=.",
                                     "--go-grpc_out=."};
  for (const auto& file : std::filesystem::directory_iterator(Runfile("proto/cujit/v1")))
    protoc.push_back(file.path());
  run(protoc);
  // With no optimisation, gRPC builds in half the time.
  run({go + "/usr/bin/go", "build", "-gcflags=all=-N -l", "-o", files / "app", "app"});
  const std::string printed =
      run({files / "app", "../daemon/grpc.sock", files.Write("k.cu", kSaxpy)});

  const Reply reply = daemon.Compile(Request({kSaxpy}));
  EXPECT_EQ(reply->cache(), v1::CACHE_OUTCOME_HIT);
  EXPECT_EQ(printed,
            absl::StrCat(reply->digest(), "\n", reply->digest(), "\n", reply->digest(), "\n"));
}

}  // namespace
}  // namespace cujit::testing
