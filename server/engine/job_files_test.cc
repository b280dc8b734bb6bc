// The files as a job sees them: the node's, the client's, and the limits on both.

#include "base/status.h"
#include "server/engine/engine_fixture.h"

namespace cujit::engine {
namespace {

using testing::FakeFiles;

class ReadingFiles : public EngineFixture {
 protected:
  // A task that reads `paths`, on a node whose /node/n.h has that text.
  TaskPtr OnANodeWith(const std::string& text, const Paths& paths = {"/node/n.h"}) {
    auto node = std::make_unique<FakeFiles>(FakeFiles::kNode);
    node->MakeFolder("/node/folder");
    node->Write("/node/n.h", text);
    TaskPtr task = ForWorker("k", paths);
    task->node_files = std::move(node);
    return task;
  }
};

TEST_F(ReadingFiles, TheNodeAnswersForItsOwnPathsAndAChangeThereIsAMiss) {
  ann.files->Write("/node/n.h", "the client's");
  EXPECT_EQ(Ask(ann, OnANodeWith("old")), "miss k(old)");
  EXPECT_TRUE(Waiter(engine(), OnANodeWith("old"), bob.requester).TryMemory());
  EXPECT_FALSE(Waiter(engine(), OnANodeWith("new"), bob.requester).TryMemory());
  EXPECT_EQ(Ask(bob, OnANodeWith("new")), "miss k(new)");
  EXPECT_EQ(Ask(ann, ForWorker("k", {"/node/n.h"})), "miss k(the client's)");
}

TEST_F(ReadingFiles, DotsInANodePathLeadOnlyOutOfAFolder) {
  EXPECT_EQ(Ask(ann, OnANodeWith("n", {"/node/folder/.././n.h", "/node/absent/../n.h"})),
            "miss k(n,-)");
}

TEST_F(ReadingFiles, APathThatTheClientRefusesIsARejection) {
  ann.files->Refuse("a.h", "it is private");
  const absl::Status status = Start(ann, ForWorker())->Wait().status();
  EXPECT_TRUE(IsRejection(status));
  EXPECT_THAT(status.message(), HasSubstr("a.h, which the client refuses: it is private"));
  EXPECT_EQ(Ask(bob, ForWorker()), "miss k(one)");
}

TEST_F(ReadingFiles, TheLimitOnPathsCountsEachOnce) {
  options.file_limits.count = 2;
  EXPECT_EQ(Ask(ann, OnANodeWith("n", {"a.h", "/node/n.h", "a.h", "/node/n.h"})),
            "miss k(one,n,one,n)");
  for (const TaskPtr& task :
       {OnANodeWith("n", {"a.h", "/node/n.h", "b.h"}),
        OnANodeWith("n", {"a.h", "/node/folder/../n.h"}), ForCaller("k", {"a.h", "b.h", "c.h"})}) {
    EXPECT_EQ(Ask(ann, task),
              "RESOURCE_EXHAUSTED: k: the compiler looks at more than the limit of 2 paths (cujitd "
              "--max-headers)");
  }
}

TEST_F(ReadingFiles, TheLimitOnBytesCountsOnlyTheClientsFiles) {
  options.file_limits.bytes = 4;
  ann.files->Write("b.h", "1");
  EXPECT_EQ(Ask(ann, OnANodeWith("large", {"a.h", "a.h", "/node/n.h", "b.h"})),
            "miss k(one,one,large,1)");
  ann.files->Write("b.h", "12");
  for (const TaskPtr& task : {ForWorker("k", {"a.h", "b.h"}), ForCaller("k", {"a.h", "b.h"})}) {
    EXPECT_EQ(Ask(ann, task),
              "RESOURCE_EXHAUSTED: k: with b.h the headers pass the limit of 4 bytes (cujitd "
              "--max-header-size)");
  }
}

TEST_F(ReadingFiles, ACallerMayNotListAPathTwice) {
  EXPECT_THAT(Ask(ann, ForCaller("k", {"a.h", "a.h"})), HasSubstr("a.h is listed twice"));
  EXPECT_TRUE(disk.IsEmpty());
}

TEST_F(ReadingFiles, ARestartKeepsOnlyTheKnownRowsAndOnlyIfTheyHold) {
  Job job({.task = OnANodeWith("n")}, ann.files, clock);
  JobFiles files(job, {});
  ASSERT_TRUE(files.Read("a.h").ok() && files.Read("/node/n.h").ok());
  const auto known = files.Manifest();
  ASSERT_TRUE(files.Read("b.h").ok());

  EXPECT_TRUE(files.Restart(known.get()).value());
  ASSERT_TRUE(files.Read("a.h").ok());
  EXPECT_EQ(files.Manifest(), known);

  ann.files->Write("a.h", "two");
  EXPECT_FALSE(files.Restart(known.get()).value());
  EXPECT_EQ(files.Manifest(), cache::Manifest::Of({}));
}

TEST_F(ReadingFiles, AKnownFileThatIsReadAgainIsSearchedForTheTime) {
  ann.files->Write("a.h", "__TIME__");
  Job job({.task = OnANodeWith("__TIME__")}, ann.files, clock);
  JobFiles files(job, {});
  ASSERT_TRUE(files.Read("a.h").ok() && files.Read("/node/n.h").ok());
  const auto known = files.Manifest();
  for (const char* path : {"a.h", "/node/n.h"}) {
    ASSERT_TRUE(files.Restart(known.get()).value());
    ASSERT_TRUE(files.Read(path).ok());
    EXPECT_TRUE(files.MentionsTime()) << path;
  }
}

}  // namespace
}  // namespace cujit::engine
