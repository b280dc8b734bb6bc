// Hits in a large store. Compiling a million kernels would take hours, so the entries are finished
// cubins, each with other bytes at its end, put there as the daemon would put them.

#include <csignal>
#include <random>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/bytes.h"
#include "cache/disk_tier.h"
#include "server/api/labels.h"
#include "server/tools/cuda/action.h"
#include "tests/bench/groups.h"
#include "tests/bench/table.h"
#include "tests/support/daemon.h"
#include "tests/support/oracle.h"

namespace cujit::bench {
namespace {

namespace cuda = tools::cuda;

class FullDaemon {
 public:
  explicit FullDaemon(uint32_t entries) : entries_(entries) {
    daemon.Stop(SIGTERM);
    v1::Action action = cuda::NewAction(v1::BACKEND_NONE, "", {.output = v1::KIND_CUBIN});
    v1::ActionInput& input = *action.add_inputs();
    input.set_name("in1");
    input.set_role(cuda::RoleOf(v1::KIND_CUBIN));
    cache::DiskTier disk({daemon.dir() + "/store", uint64_t{10} << 30});
    for (uint32_t i = 0; i < entries; ++i) {
      input.set_data(OwnBytes(absl::StrCat(cubin_, i)));
      v1::Outcome outcome;
      cuda::AddOutput(cuda::kCode, std::string(input.data()), outcome);
      outcome.set_seconds(std::uniform_real_distribution<double>(0.01, 30)(random_));
      const cache::Key key = cache::Key::Of(action);
      const auto manifest = cache::Manifest::Of({});
      CHECK(disk.Insert(key, cache::Entry::Of(manifest, outcome, geteuid(),
                                              api::NewLabel(action.tool(), key, *manifest, ""))));
    }
  }

  void HitAny() {
    request_.mutable_inputs(0)->set_data(absl::StrCat(cubin_, random_() % entries_));
    CHECK(daemon.Compile(request_)->cache() == v1::CACHE_OUTCOME_HIT);
  }

  // With no cache in memory, which would hold much of the small store and none of the large.
  testing::Daemon daemon{{.flags = {"--memory-cache=0"}, .local = true}};

 private:
  const uint32_t entries_;
  const std::string cubin_ = testing::MakeCubin(testing::kSaxpy);
  v1::CompileRequest request_ = testing::Request({""});
  std::mt19937 random_{entries_};
};

}  // namespace

void Entries() {
  FullDaemon small(10'000);
  FullDaemon large(1'000'000);
  const auto start = [](FullDaemon& full) {
    return SecondsFor([&] {
      full.daemon.Start();
      full.HitAny();
    });
  };
  const Pair ready = {start(large), start(small)};
  const auto in_large = [&] { large.HitAny(); };
  const auto in_small = [&] { small.HitAny(); };
  Race(20'000, in_large, in_small);
  PrintCost("hit from disk, 1,000,000 entries", "10,000 entries", Race(50'000, in_large, in_small),
            1.5);
  PrintRow("start to first hit, 1,000,000 entries", Time(ready.ours),
           "10,000 entries: " + Time(ready.baseline),
           absl::StrFormat("%.1fx the time", ready.ours / ready.baseline),
           ready.ours < 2 ? "under 2 s" : "under 2 s, **missed**");
  for (const char* order : {"use", "age", "size", "time"}) {
    const auto list = [&](const FullDaemon& full) {
      CHECK_EQ(full.daemon.Run({"ls", "--sort", order}).status, 0);
    };
    const double first = SecondsFor([&] { list(large); });
    const Pair page = Race(5, [&] { list(large); }, [&] { list(small); });
    PrintRow(absl::StrCat("`cujit ls --sort ", order, "`, 1,000,000 entries"),
             absl::StrCat(Time(page.ours), ", at first ", Time(first)),
             "10,000 entries: " + Time(page.baseline),
             absl::StrFormat("%.0fx the time", page.ours / page.baseline),
             std::max(first, page.ours) < 1 ? "under 1 s" : "under 1 s, **missed**");
  }
  const Pair memory = {ResidentMiB(large.daemon.pid()), ResidentMiB(small.daemon.pid())};
  PrintRow("resident memory, 1,000,000 entries", absl::StrFormat("%.0f MiB", memory.ours),
           absl::StrFormat("10,000 entries: %.0f MiB", memory.baseline),
           absl::StrFormat("%.1fx", memory.ours / memory.baseline),
           memory.ours < 400 ? "under 400 MiB" : "under 400 MiB, **missed**");
}

}  // namespace cujit::bench
