// Several daemons that share a cache: what is the same whatever keeps their records.

#include <array>
#include <filesystem>

#include "tests/network/nodes.h"

namespace cujit::testing {
namespace {

using Fleet = OnValkey;

TEST_F(Fleet, AHitHasAllThatTheCompileGaveAndStaysOnTheNode) {
  const Daemon first(Node());
  const Daemon second(Node());
  v1::CompileRequest request =
      Request({"template <int N> __global__ void put(int* x) { int unused; *x = N; }"});
  request.mutable_inputs(0)->add_name_expressions("put<3>");
  const Reply made = first.Compile(request);
  ASSERT_TRUE(Succeeds(made));
  const Reply found = second.Compile(request);
  ASSERT_TRUE(Succeeds(found));
  EXPECT_EQ(found->cache(), kHit);
  EXPECT_TRUE(found->binary() == made->binary());
  EXPECT_TRUE(Contains(found->log(), "unused"));
  EXPECT_EQ(found->log(), made->log());
  ASSERT_EQ(found->lowered_names_size(), 1);
  EXPECT_EQ(found->lowered_names(0).symbol(), "_Z3putILi3EEvPi");
  EXPECT_GT(second.Stats().saved_seconds(), 0);

  v1::CompileRequest verbatim = Request({kSaxpy}, "", "verbatim { flags: '-arch=sm_90' }");
  verbatim.clear_options();
  const Reply with_ptx = first.Compile(verbatim);
  ASSERT_TRUE(Succeeds(with_ptx));
  EXPECT_TRUE(Contains(with_ptx->ptx(), ".entry saxpy"));
  EXPECT_EQ(second.Compile(verbatim)->ptx(), with_ptx->ptx());
  EXPECT_EQ(second.Stats().compiles(), 0);

  server_.Kill();
  EXPECT_EQ(second.Compile(request)->cache(), kHit);
  EXPECT_EQ(second.Stats().fleet().errors(), 0);
}

TEST_F(Fleet, ADigestCanBeFetchedAndLinkedAnywhere) {
  const Daemon first(Node());
  const Daemon second(Node());
  const Reply callee =
      first.Compile(Request({kCallee}, "relocatable_device_code: true", "output: KIND_PTX"));
  ASSERT_TRUE(Succeeds(callee));
  ASSERT_TRUE(HasWritten(first, 1));
  EXPECT_EQ(second.Run({"fetch", callee->digest(), "-o", "-"}).out, callee->binary());
  EXPECT_EQ(second.Run({"fetch", std::string(64, '0'), "-o", "-"}).status, 1);

  v1::CompileRequest link = Request({kCaller});
  link.add_inputs()->set_digest(callee->digest());
  const std::string cubin = second.Make(link);
  EXPECT_EQ(KernelsOf(second.Inspect(cubin)), Strings{"apply"});
  EXPECT_TRUE(first.Make(link) == cubin);
  EXPECT_EQ(first.Stats().compiles(), 1);
}

TEST_F(Fleet, OtherHeadersNeverShareAResult) {
  const std::array nodes = {Daemon(Node()), Daemon(Node()), Daemon(Node())};
  EXPECT_TRUE(Gives(PutWithHeader(nodes[0], 1), 1, kMiss));
  EXPECT_TRUE(Gives(PutWithHeader(nodes[1], 2), 2, kMiss));
  EXPECT_TRUE(IsRejected(Stream(nodes[2].socket(), WithHeader(), {}).Finish(), "value.h"));
  EXPECT_TRUE(
      IsRejected(nodes[2].client().Compile(WithHeader(), {.local_files = false}), "value.h"));
  EXPECT_TRUE(Gives(PutWithHeader(nodes[2], 1), 1, kHit));
  EXPECT_TRUE(Gives(PutWithHeader(nodes[2], 2), 2, kHit));
}

TEST_F(Fleet, AToolkitSharesByItsBuildAndHeadersNotByItsPlace) {
  const auto compile = [&](const std::string& place, const std::string& origin, int value) {
    scratch_.Write(place + "/include/cuda_runtime.h", "");
    scratch_.Write(place + "/include/value.h", Value(value));
    std::filesystem::create_directory_symlink(origin + "/targets/x86_64-linux/lib",
                                              scratch_ / (place + "/lib"));
    const Daemon node({.flags = Node().flags, .toolkits = {scratch_ / place}});
    return node.Compile(WithHeader("<value.h>"));
  };
  EXPECT_TRUE(Gives(compile("a", PinnedToolkit(), 1), 1, kMiss));
  EXPECT_TRUE(Gives(compile("elsewhere", PinnedToolkit(), 1), 1, kHit));
  EXPECT_TRUE(Gives(compile("patched", PinnedToolkit(), 2), 2, kMiss));
  const Reply older = compile("older", OtherToolkit("conda-13.0.48"), 1);
  ASSERT_TRUE(Succeeds(older));
  EXPECT_EQ(older->cache(), kMiss);
}

TEST_F(Fleet, ACompileErrorIsSharedToo) {
  const Daemon first(Node());
  const Daemon second(Node());
  const Reply made = first.Compile(Request({"bad"}));
  ASSERT_TRUE(IsRejected(made, "error"));
  ASSERT_TRUE(Eventually([&] { return !server_.Names("entry").empty(); }));
  EXPECT_EQ(second.Compile(Request({"bad"}))->log(), made->log());
  EXPECT_EQ(second.Stats().compiles(), 0);
}

TEST_F(Fleet, AResultThatIsNotKeptDoesNotPutTheNodesInSingleFile) {
  const std::array nodes = {Daemon(Node()), Daemon(Node()), Daemon(Node()), Daemon(Node())};
  std::map<const Daemon*, Stream> streams;
  for (const Daemon& node : nodes)
    streams.try_emplace(&node, node.socket(), Request({"#include \"/time.h\"\n"}),
                        Stream::Files{{"/time.h", "#error __TIME__\n"}});
  const auto compiles = [](const auto& row) { return row.first->Stats().compiles() > 0; };
  for (const int at_once : {1, 1, 2}) {
    ASSERT_TRUE(Eventually([&] { return std::ranges::count_if(streams, compiles) == at_once; }));
    for (const auto& row : streams) {
      // It has then seen who holds the lease.
      ASSERT_TRUE(compiles(row) || AsksAboutLeases(*row.first, 5));
    }
    const auto holder = std::ranges::find_if(streams, compiles);
    EXPECT_TRUE(IsRejected(holder->second.Finish(), "time.h"));
    streams.erase(holder);
  }
  EXPECT_TRUE(server_.Names("entry").empty());
}

TEST_F(Fleet, RecordsOfAnotherKeyAreNeverServed) {
  const Daemon stranger(
      Node({"--shared-cache-key=" + scratch_.Write("other", "the key of some other fleet")}));
  const Reply planted = Put(stranger, 1);
  ASSERT_TRUE(HasWritten(stranger, 1));
  const Daemon node(Node());
  EXPECT_TRUE(absl::IsNotFound(node.client().GetArtifact(planted->digest()).status()));
  EXPECT_TRUE(Gives(Put(node, 1), 1, kMiss));
  EXPECT_GT(node.Stats().fleet().rejected_records(), 0);
  EXPECT_EQ(LinesWith(node.Log(), "signed with another key").size(), 1);
}

TEST_F(Fleet, ABusyNodeTakesNoLeaseForAJobInItsQueue) {
  const Daemon busy(Node({"--workers=1"}));
  const Daemon idle(Node());
  Stream held(busy.socket(), WithHeader(), {{"/value.h", Value(1)}});
  ASSERT_TRUE(held.AwaitQuestion());
  Stream queued(busy.socket(), Request({Numbered(2)}), {});
  ASSERT_TRUE(busy.Reaches([](const v1::WorkerStats& workers) { return workers.queued() == 1; }));
  EXPECT_TRUE(Gives(Put(idle, 2), 2, kMiss));
  ASSERT_TRUE(HasWritten(idle, 1));
  EXPECT_TRUE(Gives(held.Finish(), 1, kMiss));
  EXPECT_TRUE(Gives(queued.Finish(), 2, kHit));
}

TEST_F(Fleet, WarmFillsTheSharedCacheAlsoWithWhatTheNodeAlreadyHas) {
  const Daemon node(Node());
  Strings run = {"run", "--record=recording", "--", Runfile("tests/dropin/caller"),
                 "flag=-arch=sm_90"};
  for (const int number : {1, 2, 3})
    run.push_back("compile=" + node.scratch().Write(std::to_string(number), Numbered(number)));
  ASSERT_EQ(node.Run(run).status, 0);
  ASSERT_TRUE(HasWritten(node, 3));
  server_.Ask({"FLUSHALL"});
  EXPECT_EQ(node.Run({"warm", "recording"}).out,
            "0 compiled, 3 already cached, 0 failed\n"
            "3 written to the shared cache, 0 could not be\n");
  const Strings warm = {"warm", node.scratch() / "recording"};
  EXPECT_EQ(Daemon(Node()).Run(warm).out, "0 compiled, 3 already cached, 0 failed\n");

  server_.Kill();
  EXPECT_TRUE(Contains(node.Run(warm).out, "the shared cache is down: "));
}

TEST_F(Fleet, MistakesInTheSetUpAreRefusedByName) {
  const std::string at = server_.port().address();
  const std::string key = scratch_.Write("key", kFleetKey);
  const std::pair<Strings, std::string> mistakes[] = {
      {{"--shared-cache=" + at}, "redis://[USER@]HOST"},
      {{"--shared-cache=redis://" + at + "x"}, "redis://[USER@]HOST"},
      {{"--shared-cache=redis://" + at + "/first"}, "redis://[USER@]HOST"},
      {{"--shared-cache=redis://me:secret@" + at}, "--shared-cache-password-file"},
      {{"--shared-cache=redis://me@" + at}, "--shared-cache-password-file"},
      {{"--shared-cache=file://shared"}, "three slashes"},
      {{"--shared-cache=s3://"}, "s3://BUCKET/PREFIX"},
      {{"--shared-cache=s3://" + at + "/bucket"}, "AWS_ENDPOINT_URL"},
      {{"--shared-cache-size=1G"}, "is for file://"},
      {{"--shared-cache=file://" + scratch_.path(), "--shared-cache-size=1K"}, "at least 1M"},
      {{"--shared-cache=file://" + scratch_.path(), "--shared-cache-password-file=" + key},
       "is for redis://"},
      {{"--shared-cache-ca=" + key}, "rediss://"},
      {{"--shared-cache=rediss://" + at, "--shared-cache-ca=" + key}, "in PEM from " + key},
      {{"--shared-cache-key=" + scratch_.Write("short", "1234")}, "at least 16"},
      {{"--shared-cache-key=" + scratch_ / "absent"}, "absent"}};
  for (const auto& [flags, message] : mistakes)
    EXPECT_TRUE(DaemonRefuses(Node(flags).flags, message)) << flags[0];
  EXPECT_TRUE(DaemonRefuses({"--shared-cache=redis://" + at}, "needs --shared-cache-key"));
}

}  // namespace
}  // namespace cujit::testing
