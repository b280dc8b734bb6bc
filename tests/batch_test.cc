// Batches, priorities and asynchronous calls.

#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "tests/support/daemon.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

using absl::StatusCode;

constexpr char kTunable[] = R"(
#if N < 0
#include "runaway.h"
#endif
static_assert(N != 13, "unlucky");
template <int M> __global__ void k(int* x) { *x = N * M; })";

v1::Batch BatchOf(const std::vector<int>& numbers, const std::string& source = kTunable) {
  v1::Batch batch;
  *batch.mutable_common() = Request({source});
  v1::Header& header = *batch.mutable_common()->mutable_inputs(0)->add_headers();
  header.set_name("runaway.h");
  header.set_data(Runaway());
  for (const int number : numbers) {
    v1::Variant& variant = *batch.add_variants();
    variant.mutable_request()->mutable_options()->add_define_macro(absl::StrCat("N=", number));
    variant.add_name_expressions(absl::StrCat("k<", number, ">"));
  }
  return batch;
}

std::map<size_t, Reply> All(BatchResults results) {
  std::map<size_t, Reply> replies;
  while (auto result = results.Next())
    EXPECT_TRUE(replies.emplace(result->index, result->reply).second);
  return replies;
}

TEST(Batch, EachVariantGetsWhatNvrtcMakesOfItOrItsOwnFailure) {
  const Daemon daemon;
  v1::Batch batch = BatchOf({1, 13, 3, 4, 1});
  batch.mutable_variants(2)->mutable_request()->mutable_options()->set_arch("sm_80");
  batch.mutable_variants(3)->mutable_request()->mutable_options()->set_arch("sm_9000x");
  for (int round = 0; round < 2; ++round) {
    std::map<size_t, Reply> replies = All(daemon.client().CompileBatch(batch));
    ASSERT_EQ(replies.size(), 5U);
    for (const auto& [index, n, arch] :
         {std::tuple(0, "1", "90"), {2, "3", "80"}, {4, "1", "90"}}) {
      const Direct direct = DirectNvrtc({kTunable,
                                         {absl::StrCat("-arch=sm_", arch), absl::StrCat("-DN=", n)},
                                         "in1",
                                         {},
                                         {absl::StrCat("k<", n, ">")}});
      ASSERT_TRUE(Succeeds(replies[index]));
      EXPECT_TRUE(replies[index]->binary() == direct.output);
      EXPECT_EQ(replies[index]->lowered_names(0).symbol(), direct.lowered_names.at(0));
    }
    EXPECT_TRUE(IsRejected(replies[1], "unlucky"));
    EXPECT_TRUE(IsMistake(replies[3], "sm_9000x"));
    EXPECT_EQ(daemon.Stats().compiles(), 3U);
  }
}

TEST(Batch, ResultsComeAsTheyFinishAndDroppingThemDropsTheRest) {
  const Daemon daemon({.flags = {"--workers=2"}});
  std::vector<int> numbers = {-1, 7};
  for (int i = 2; i < 100; ++i) numbers.push_back(-i);
  All(daemon.client().CompileBatch(BatchOf({7})));
  {
    BatchResults results = daemon.client().CompileBatch(BatchOf(numbers));
    EXPECT_EQ(results.Next()->index, 1U);
    ASSERT_TRUE(
        daemon.Reaches([](const auto& now) { return now.busy() == 2 && now.queued() > 20; }));
  }
  ASSERT_TRUE(daemon.Reaches([](const auto& now) { return now.busy() == 0 && now.queued() == 0; }));
  EXPECT_LT(daemon.Stats().compiles(), 35U);

  BatchResults results = daemon.client().CompileBatch(BatchOf({-1, 8}));
  EXPECT_EQ(results.Next()->index, 1U);
}

TEST(Batch, ThoseThatAreLeftGetTheStatusOfTheCall) {
  const Daemon daemon({.flags = {"--workers=2", "--max-variants=2"}});
  std::stop_source stop;
  BatchResults results = daemon.client().CompileBatch(BatchOf({-1, 2}), {.stop = stop.get_token()});
  EXPECT_TRUE(Succeeds(results.Next()->reply));
  stop.request_stop();
  EXPECT_TRUE(HasStatus(results.Next()->reply.status(), StatusCode::kCancelled));
  EXPECT_FALSE(results.Next());

  EXPECT_TRUE(HasStatus(All(daemon.client().CompileBatch(BatchOf({1, 2, 3})))[2].status(),
                        StatusCode::kResourceExhausted, "--max-variants"));
  v1::Batch verbatim = BatchOf({1});
  verbatim.mutable_common()->mutable_verbatim();
  EXPECT_TRUE(IsMistake(All(daemon.client().CompileBatch(verbatim))[0], "verbatim"));
  EXPECT_TRUE(All(daemon.client().CompileBatch({})).empty());
}

TEST(Batch, SeesTheClientsHeadersAndNoticesAChange) {
  const Daemon daemon;
  v1::Batch batch = BatchOf(
      {1, 2, 3}, "#include <m.h>\ntemplate <int> __global__ void k(int* x) { *x = N + M; }");
  batch.mutable_common()->mutable_options()->add_include_path(daemon.scratch().path());
  std::set<std::string> digests;
  for (const char* text : {"#define M 10", "#define M 10", "#define M 200"}) {
    const std::string header = daemon.scratch().Write("m.h", text);
    for (const auto& [index, reply] : All(daemon.client().CompileBatch(batch))) {
      ASSERT_TRUE(Succeeds(reply));
      EXPECT_EQ(Strings(reply->headers().begin(), reply->headers().end()), Strings{header});
      digests.insert(reply->digest());
    }
  }
  EXPECT_EQ(digests.size(), 6U);
  EXPECT_EQ(daemon.Stats().hits(), 3U);
  EXPECT_TRUE(
      IsRejected(All(daemon.client().CompileBatch(batch, {.local_files = false}))[0], "m.h"));
}

TEST(Batch, AsksAboutAHeaderOnceForAllItsVariants) {
  const Daemon daemon;
  const std::string source =
      "#include <m.h>\ntemplate <int> __global__ void k(int* x) { *x = N + M; }";
  // Only a file that has settled is remembered from one call to the next.
  const std::string header = daemon.scratch().Write("m.h", "#define M 1000");
  ASSERT_TRUE(Eventually([&] { return FileStamp::Of(header).Settled(); }));
  const auto batch_of = [&](const std::vector<int>& numbers) {
    v1::Batch batch = BatchOf(numbers, source);
    batch.mutable_common()->mutable_options()->add_include_path(daemon.scratch().path());
    return batch;
  };
  for (int i = 0; i < 3; ++i) All(daemon.client().CompileBatch(batch_of({1})));
  int questions = 0;
  const auto count = [&](const std::string& path) {
    questions += path == header ? 1 : 0;
    return std::nullopt;
  };
  EXPECT_TRUE(
      Succeeds(All(daemon.client().CompileBatch(batch_of({1, 2, 1}), {.files = count}))[1]));
  EXPECT_EQ(questions, 1);
}

TEST(Batch, ALargeOneStaysWithinTheLimitOnBytesInFlight) {
  const Daemon daemon({.flags = {"--max-bytes-in-flight=8M"}});
  v1::Batch batch = BatchOf({1, 2, 3, 4, 5, 6, 7, 8});
  batch.mutable_common()->mutable_inputs(0)->mutable_headers(0)->set_data(
      std::string(1 << 20, ' '));
  for (const auto& [index, reply] : All(daemon.client().CompileBatch(batch)))
    EXPECT_TRUE(Succeeds(reply));
}

TEST(Priority, AnUrgentVariantStartsBeforeTheRestOfItsBatch) {
  const Daemon daemon({.flags = {"--workers=1", "--max-requests=2"}});
  v1::Batch batch = BatchOf({-1, -2, 3});
  batch.mutable_variants(2)->mutable_request()->set_priority(v1::PRIORITY_URGENT);
  EXPECT_EQ(daemon.client().CompileBatch(batch).Next()->index, 2U);
}

TEST(Batch, ManyResultsAndALargeCommonInputFitSmallMessages) {
  const Daemon daemon({.flags = {"--max-message-size=64K"}});
  const std::string callee = MakePtx(kCallee) + "// " + std::string(1 << 20, 'x');
  v1::Batch batch;
  *batch.mutable_common() = Request({callee});
  for (int i = 0; i < 60; ++i)
    batch.add_variants()->mutable_request()->add_inputs()->set_data(
        absl::StrCat(kCaller, "//", i % 2));
  batch.add_variants()->mutable_request()->add_inputs()->set_data(
      "__device__ char big[100000] = {1}; __global__ void k(char* x) { *x = big[*x]; }");
  for (int round = 0; round < 2; ++round) {
    std::map<size_t, Reply> replies = All(daemon.client().CompileBatch(batch));
    for (int i = 0; i < 60; ++i) EXPECT_TRUE(Succeeds(replies[i]));
    EXPECT_TRUE(HasStatus(replies[60].status(), StatusCode::kResourceExhausted, "omit_binary"));
  }
  EXPECT_EQ(daemon.Stats().uploaded_bytes(), callee.size());
}

TEST(Priority, AnUrgentRequestOvertakesItsOwnClientsBatch) {
  const Daemon daemon({.flags = {"--workers=1"}});
  std::stop_source stop;
  auto running = daemon.client().CompileAsync(Request({Runaway()}), {.stop = stop.get_token()});
  ASSERT_TRUE(daemon.Reaches([](const auto& now) { return now.busy() == 1; }));
  const BatchResults endless = daemon.client().CompileBatch(BatchOf({-1, -2, -3}));
  ASSERT_TRUE(daemon.Reaches([](const auto& now) { return now.queued() == 3; }));
  auto urgent = daemon.client().CompileAsync(Request({kSaxpy}, "", "priority: PRIORITY_URGENT"));
  ASSERT_TRUE(daemon.Reaches([](const auto& now) { return now.queued() == 4; }));
  stop.request_stop();
  EXPECT_TRUE(HasStatus(running.get().status(), StatusCode::kCancelled));
  EXPECT_TRUE(Succeeds(urgent.get()));
  EXPECT_TRUE(IsMistake(daemon.Compile(Request({kSaxpy}, "", "priority: 9")), "priority"));
}

TEST(Async, CallsRunSideBySideAndEndWithTheirClient) {
  const Daemon daemon({.flags = {"--workers=2"}});
  std::future<Reply> endless;
  {
    const Client client({.address = "unix:" + daemon.socket()});
    endless = client.CompileAsync(Request({Runaway()}));
    std::promise<Reply> done;
    client.CompileAsync(Request({kSaxpy}), {},
                        [&](Reply reply) { done.set_value(std::move(reply)); });
    EXPECT_TRUE(done.get_future().get()->binary() == daemon.Make(Request({kSaxpy})));
    EXPECT_TRUE(
        HasStatus(client.CompileAsync(Request({Runaway()}), {.timeout = absl::Milliseconds(50)})
                      .get()
                      .status(),
                  StatusCode::kDeadlineExceeded));
  }
  EXPECT_TRUE(HasStatus(endless.get().status(), StatusCode::kCancelled));
  EXPECT_TRUE(daemon.Reaches([](const auto& now) { return now.busy() == 0; }));
}

TEST(Variants, ALineGivesWhatTheWholeCommandWithItsWordsGives) {
  const Daemon daemon;
  const Scratch& files = daemon.scratch();
  files.Write("k.cu", "#include <h.h>\n__global__ void k(int* x) { *x = H; }");
  files.Write("system/h.h", "#define H 1");
  files.Write("own/h.h", "#define H 2");
  files.Write("v.txt", "-Iown -gencode arch=compute_80,code=sm_80 -o line.fatbin");
  const auto run = [&](Strings words) {
    words.insert(words.begin(), {"compile", "k.cu", "-isystem", "system", "-gencode",
                                 "arch=compute_90,code=[sm_90,compute_90]"});
    return daemon.Run(words).status;
  };
  ASSERT_EQ(run({"--variants", "v.txt"}), 0);
  ASSERT_EQ(run({"-Iown", "-gencode", "arch=compute_80,code=sm_80", "-o", "whole.fatbin"}), 0);
  EXPECT_TRUE(Slurp(files / "line.fatbin") == Slurp(files / "whole.fatbin"));
}

TEST(Variants, TheCommandCompilesEachLineOfAFileAsPeopleSaveIt) {
  const Daemon daemon;
  const Scratch& files = daemon.scratch();
  files.Write("k.cu", kTunable);
  files.Write("v.txt",
              "\xef\xbb\xbf# Two sizes\r\n-DN=1 -o one.cubin\r\n\r\n"
              "  -DN=13\r\n-DN='(2 + '\"2)\" --name-expression=k\\<5\\> -o 'a b.ptx' # The last");
  const Outcome outcome = daemon.Run(
      {"compile", "k.cu", "-arch=sm_90", "--variants", "v.txt", "--priority", "low", "-MMD"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Contains(outcome.err, "v.txt:4: a dependency file needs -o"));

  const Outcome run =
      daemon.Run({"compile", "k.cu", "-arch=sm_90", "--variants", "v.txt", "--priority", "low"});
  EXPECT_EQ(run.status, 1);
  EXPECT_TRUE(Contains(run.out, "v.txt:2: miss: "));
  EXPECT_TRUE(Contains(run.out, "k<5> = _Z1kILi5EEvPi"));
  EXPECT_TRUE(Contains(run.err, "cujit: v.txt:4: "));
  EXPECT_TRUE(Slurp(files / "one.cubin") ==
              DirectNvrtc({kTunable, {"-arch=sm_90", "-DN=1"}, "k.cu"}).output);
  EXPECT_TRUE(Contains(Slurp(files / "a b.ptx"), ", 20;"));
  EXPECT_TRUE(
      Contains(daemon.Run({"compile", "k.cu", "-arch=sm_90", "--variants", "v.txt", "--json"}).out,
               "\"index\": 2"));

  for (const auto& [text, error] :
       {std::pair("-DN=1\n--no-such", "v.txt:2: "),
        {"-o a.cubin\n-o ./a.cubin", "an earlier line also writes"},
        {"-o k.cubin -MD\n-o k.ptx -MD", "k.d is the file of variants, or"},
        {"-o v.txt", "is the file of variants"},
        {"-o 'a.cubin", "a quote is not closed"},
        {"-o k.cu", "would overwrite the input"}}) {
    files.Write("v.txt", text);
    const Outcome refused = daemon.Run({"compile", "k.cu", "-arch=sm_90", "--variants", "v.txt"});
    EXPECT_EQ(refused.status, 2) << text;
    EXPECT_TRUE(Contains(refused.err, error));
  }
}

}  // namespace
}  // namespace cujit::testing
