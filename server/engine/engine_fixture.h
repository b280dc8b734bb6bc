#ifndef CUJIT_SERVER_ENGINE_ENGINE_FIXTURE_H_
#define CUJIT_SERVER_ENGINE_ENGINE_FIXTURE_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "server/engine/waiter.h"
#include "tests/support/fake_clock.h"
#include "tests/support/fake_executor.h"
#include "tests/support/fake_files.h"
#include "tests/support/fake_tier.h"

namespace cujit::engine {

using ::testing::ElementsAre;
using testing::FakeExecutor;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::StartsWith;

// An engine with fakes on every side, and some clients. Each client starts with one file, a.h,
// whose text is "one". FakeExecutor says what a task makes of it.
class EngineFixture : public ::testing::Test {
 protected:
  using TaskPtr = std::shared_ptr<Task>;
  using Paths = std::vector<std::string>;

  static constexpr absl::Duration kLease = absl::Seconds(10);
  static constexpr absl::Duration kPatience = absl::Seconds(30);

  struct Client {
    Client(std::string user, uint64_t number);

    std::shared_ptr<testing::FakeFiles> files = std::make_shared<testing::FakeFiles>();
    // Runs the actions that are leased to this client.
    FakeExecutor executor;
    std::stop_source stop;
    Requester requester;
  };

  // It does not trust a file that mentions the time, and has had an earlier release.
  struct TestTool : Tool {
    TestTool() : Tool("test") {}
    Repeats RepeatsOf(const v1::Action& action, const JobFiles& files) const override;
    std::optional<cache::Key> FormerKey(const v1::Action& action) const override;
    // An entry of the earlier release is spoilt if its log says so.
    bool IsSpoilt(const v1::Action& action, const cache::Entry& former) const override;
  };

  // Made from `options` when it is first needed.
  Engine& engine();
  Counters& counters() { return engine().counters(); }

  // Tasks that read `paths`. Their keys depend only on the arguments here, not on who can run them.
  TaskPtr ForWorker(const std::string& name = "k", const Paths& paths = {"a.h"});
  TaskPtr ForCaller(const std::string& name = "k", const Paths& paths = {"a.h"});
  TaskPtr ForEither(const std::string& name = "k", const Paths& paths = {"a.h"});

  // These give an answer in words, such as "miss k(one)", "joined k(one)" or "INTERNAL: why", once
  // its job has been stored and counted.
  std::string Ask(Client& client, const TaskPtr& task);
  std::future<std::string> AskOnAThread(Client& client, const TaskPtr& task);
  std::string Finish(Waiter& waiter);

  // A request that has looked in the cache, and has started or joined a job if it missed.
  std::unique_ptr<Waiter> Start(Client& client, const TaskPtr& task);

  // Keeps one worker busy for as long as the result lives.
  std::unique_ptr<Waiter> OccupyAWorker();

  // An entry with this output, for a client whose a.h has the text `header`.
  static cache::EntryPtr EntryOf(const std::string& output, const std::string& header = "one",
                                 const std::string& log = "");

  testing::FakeClock clock;
  testing::FakeTier memory;
  testing::FakeTier disk;
  // The engine has it only if a test puts it into `options`.
  testing::FakeTier shared;
  TestTool tool;
  FakeExecutor worker;
  Engine::Options options{.tiers = {.local = {&memory, &disk}}};

  Client ann{"ann", 1};
  Client ann_too{"ann", 2};
  Client bob{"bob", 3};
  Client cat{"cat", 4};

 private:
  Client occupier_{"occupier", 5};
  std::optional<Engine> engine_;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_ENGINE_FIXTURE_H_
