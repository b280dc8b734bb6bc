#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "tests/bench/groups.h"
#include "tests/bench/table.h"
#include "tests/support/daemon.h"

namespace cujit::bench {

namespace {

void GrpcHit(const testing::Daemon& daemon, std::string_view name, const std::string& source,
             bool stream) {
  const v1::CompileRequest request = testing::Request({source});
  const CallOptions call = {.local_files = stream};
  const testing::Reply reply = daemon.client().Compile(request, call);
  CHECK(testing::Succeeds(reply));

  const testing::Scratch folder;
  const testing::Child server({.arguments = {"/proc/self/exe", "--grpc-echo", "echo.sock"},
                               .environment = {"LD_LIBRARY_PATH=" + GetEnv("LD_LIBRARY_PATH")},
                               .folder = folder.path(),
                               .input = reply->SerializeAsString()});
  const Client echo({.address = "unix:" + folder / "echo.sock"});
  CHECK(testing::Eventually([&] { return echo.Compile(request, call).ok(); }));

  const auto hit = [&] {
    CHECK(daemon.client().Compile(request, call)->cache() == v1::CACHE_OUTCOME_HIT);
  };
  const auto empty = [&] { CHECK_OK(echo.Compile(request, call)); };
  Race(500, hit, empty);
  PrintCost(absl::StrCat("gRPC hit, ", name), "empty call", Race(5000, hit, empty), 1.25);
}

}  // namespace

void Hits() {
  const testing::Daemon daemon;
  GrpcHit(daemon, "no headers", testing::kSaxpy, /*stream=*/false);
  GrpcHit(daemon, "no headers, on the stream", testing::kSaxpy, /*stream=*/true);
  GrpcHit(daemon, "CUB from the toolkit",
          absl::StrCat("#include <cub/block/block_reduce.cuh>\n", testing::kSaxpy),
          /*stream=*/false);
}

}  // namespace cujit::bench
