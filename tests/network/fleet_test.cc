// Several daemons around a real valkey-server.

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <future>
#include <list>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "tests/network/network.h"
#include "tests/support/oracle.h"
#include "tests/support/stream.h"

namespace cujit::testing {
namespace {

constexpr char kKey[] = "the key of this test's fleet";
constexpr v1::CacheOutcome kHit = v1::CACHE_OUTCOME_HIT;
constexpr v1::CacheOutcome kMiss = v1::CACHE_OUTCOME_MISS;

class Valkey {
 public:
  explicit Valkey(Strings flags = {}) : flags_(std::move(flags)) { Start(); }

  void Start() {
    Command command{
        .arguments = {Tool("valkey-server"), "--bind", "127.0.0.1", "--port", port_.number(),
                      "--save", "", "--logfile", scratch_.Write("log", "")},
        .folder = scratch_.path()};
    command.arguments.insert(command.arguments.end(), flags_.begin(), flags_.end());
    process_.emplace(command);
    const auto ready = [&] {
      return absl::StrContains(Slurp(scratch_ / "log"), "Ready to accept");
    };
    CHECK(Eventually([&] { return ready() || !IsAlive(process_->pid()); }) && ready())
        << process_->Errors() << Slurp(scratch_ / "log");
  }
  void Kill() { process_.reset(); }
  void Signal(int signal) const { kill(process_->pid(), signal); }

  const Port& port() const { return port_; }

  // `last` is one more word, which may be any bytes.
  std::string Ask(const Strings& words, const std::string& last = "") const {
    Command command{.arguments = {Tool("valkey-cli"), "-h", "127.0.0.1", "-p", port_.number()},
                    .input = last};
    if (!last.empty()) command.arguments.emplace_back("-x");
    command.arguments.insert(command.arguments.end(), words.begin(), words.end());
    const Outcome outcome = Execute(command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out.substr(0, outcome.out.size() - 1);
  }

  Strings Names(const std::string& kind) const {
    return LinesWith(Ask({"KEYS", "*"}), "cujit:1:" + kind);
  }

  // Waits until it has run the command that many more times.
  [[nodiscard]] bool Sees(const std::string& command, int times) const {
    const auto calls = [&] {
      const std::string prefix = "cmdstat_" + command + ":calls=";
      const Strings lines = LinesWith(Ask({"INFO", "commandstats"}), prefix);
      return lines.empty() ? 0 : std::stoi(lines[0].substr(prefix.size()));
    };
    const int goal = calls() + times;
    return Eventually([&] { return calls() >= goal; });
  }

 private:
  const Scratch scratch_;
  const Port port_;
  const Strings flags_;
  std::optional<Child> process_;
};

v1::CompileRequest WithHeader(const std::string& include = "\"/value.h\"") {
  return Request(
      {"#include " + include + "\nextern \"C\" __global__ void put(int* x) { *x = VALUE; }"});
}

std::string Value(int value) { return "#define VALUE " + std::to_string(value) + "\n"; }

// Whether the reply is the kernel of that number, and came about in that way.
::testing::AssertionResult Gives(const Reply& reply, int number, v1::CacheOutcome outcome) {
  if (::testing::AssertionResult result = Succeeds(reply); !result) return result;
  if (reply->binary() != MakeCubin(Numbered(number)))
    return ::testing::AssertionFailure() << "it is another binary";
  if (reply->cache() == outcome) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << v1::CacheOutcome_Name(reply->cache());
}

Reply Put(const Daemon& node, int number) { return node.Compile(Request({Numbered(number)})); }

[[nodiscard]] bool HasWritten(const Daemon& node, uint64_t results) {
  return Eventually([&] { return node.Stats().fleet().writes() == results; });
}

[[nodiscard]] bool Recovers(const Daemon& node) {
  return Eventually([&] { return node.Stats().fleet().problem().empty(); });
}

std::string AwaitProblem(const Daemon& node) {
  std::string problem;
  EXPECT_TRUE(Eventually([&] { return !(problem = node.Stats().fleet().problem()).empty(); }));
  return problem;
}

// As docs/fleet.md describes it, with none of the product's code.
std::string Record(const std::string& name, std::string body, absl::Time expiry) {
  for (int i = 0; i < 8; ++i) body += static_cast<char>(absl::ToUnixSeconds(expiry) >> (8 * i));
  std::array<unsigned char, 32> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(body.data()), body.size(), hash.data());
  const std::string text = name + " " + std::string(hash.begin(), hash.end());
  HMAC(EVP_sha256(), kKey, sizeof kKey - 1, reinterpret_cast<const unsigned char*>(text.data()),
       text.size(), hash.data(), nullptr);
  return body.append(hash.begin(), hash.end());
}

class Fleet : public ::testing::Test {
 protected:
  // A given flag replaces the usual one of its name.
  Daemon::Options Node(const Strings& flags = {}) const {
    Daemon::Options options{.flags = flags};
    for (const std::string& flag :
         {"--shared-cache=redis://" + server_.port().address(), "--shared-cache-key=" + key_}) {
      const std::string name = flag.substr(0, flag.find('=') + 1);
      if (std::ranges::none_of(flags, [&](const auto& given) { return given.starts_with(name); }))
        options.flags.push_back(flag);
    }
    return options;
  }

  const Scratch scratch_;
  const std::string key_ = scratch_.Write("key", kKey);
  Valkey server_;
};

TEST_F(Fleet, FourDaemonsWithEightClientsEachMakeOneCompile) {
  const std::array nodes = {Daemon(Node()), Daemon(Node()), Daemon(Node()), Daemon(Node())};
  const std::string source = "#include <cuda/std/complex>\n" + std::string(kSaxpy);
  for (const Daemon& node : nodes) node.scratch().Write("k.cu", source);
  std::list<Child> clients;
  for (int i = 0; i < 32; ++i)
    clients.emplace_back(nodes[i % 4].Cli({"compile", "k.cu", "--arch", "sm_90", "-o", "-"}));
  const std::string cubin = DirectNvrtc({source, {"-arch=sm_90"}, "k.cu"}).output;
  for (Child& client : clients) {
    const Outcome outcome = client.Wait();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_TRUE(outcome.out == cubin);
  }
  uint64_t compiles = 0;
  uint64_t shared_hits = 0;
  for (const Daemon& node : nodes) {
    compiles += node.Stats().compiles();
    shared_hits += node.Stats().fleet().hits();
  }
  EXPECT_EQ(compiles, 1);
  EXPECT_EQ(shared_hits, 3);
  EXPECT_TRUE(Eventually([&] { return server_.Names("lease").empty(); }));
}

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
  const auto compile = [&](int node, int value) {
    return Stream(nodes[node].socket(), WithHeader(), {{"/value.h", Value(value)}}).Finish();
  };
  EXPECT_TRUE(Gives(compile(0, 1), 1, kMiss));
  EXPECT_TRUE(Gives(compile(1, 2), 2, kMiss));
  EXPECT_TRUE(IsRejected(Stream(nodes[2].socket(), WithHeader(), {}).Finish(), "value.h"));
  EXPECT_TRUE(
      IsRejected(nodes[2].client().Compile(WithHeader(), {.local_files = false}), "value.h"));
  EXPECT_TRUE(Gives(compile(2, 1), 1, kHit));
  EXPECT_TRUE(Gives(compile(2, 2), 2, kHit));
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

TEST_F(Fleet, ALeaseLastsWhileItsHolderLivesAndThenPassesToOneOtherNode) {
  Daemon holder(Node());
  const std::array others = {Daemon(Node()), Daemon(Node())};
  Stream held(holder.socket(), WithHeader(), {});
  ASSERT_TRUE(held.AwaitQuestion());
  std::array<std::future<Reply>, 2> replies;
  for (int i = 0; i < 2; ++i) {
    replies[i] = std::async(std::launch::async, [&, i] {
      return Stream(others[i].socket(), WithHeader(), {{"/value.h", Value(7)}}).Finish();
    });
  }
  const auto compiles = [&] { return others[0].Stats().compiles() + others[1].Stats().compiles(); };
  EXPECT_TRUE(server_.Sees("pexpire", 5));  // By then the first term is over.
  EXPECT_EQ(compiles(), 0);

  holder.Stop(SIGKILL);
  for (std::future<Reply>& future : replies) {
    const Reply reply = future.get();
    ASSERT_TRUE(Succeeds(reply));
    EXPECT_TRUE(reply->binary() == MakeCubin(Numbered(7)));
  }
  EXPECT_EQ(compiles(), 1);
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
    if (at_once == 1) {
      ASSERT_TRUE(server_.Sees("pttl", 30));  // The others have seen who holds it.
    }
    const auto holder = std::ranges::find_if(streams, compiles);
    EXPECT_TRUE(IsRejected(holder->second.Finish(), "time.h"));
    streams.erase(holder);
  }
  EXPECT_TRUE(server_.Names("entry").empty());
}

TEST_F(Fleet, KillingTheServerFailsNoRequestEvenOneThatWaitsForALease) {
  const Daemon holder(Node());
  const Daemon waiter(Node());
  Stream held(holder.socket(), WithHeader(), {{"/value.h", Value(1)}});
  ASSERT_TRUE(held.AwaitQuestion());
  Stream waiting(waiter.socket(), WithHeader(), {{"/value.h", Value(1)}});
  ASSERT_TRUE(server_.Sees("pttl", 2));
  server_.Kill();
  EXPECT_TRUE(Gives(waiting.Finish(), 1, kMiss));
  EXPECT_TRUE(Gives(held.Finish(), 1, kMiss));
  EXPECT_TRUE(Contains(AwaitProblem(waiter), "cannot connect to " + server_.port().address()));
  EXPECT_TRUE(Contains(waiter.Run({"stats"}).out, "cannot connect"));
  const Daemon newcomer(Node());
  EXPECT_TRUE(Gives(Put(newcomer, 2), 2, kMiss));

  server_.Start();
  ASSERT_TRUE(Recovers(waiter) && Recovers(newcomer));
  EXPECT_TRUE(Gives(Put(waiter, 3), 3, kMiss));
  EXPECT_TRUE(Gives(Put(newcomer, 3), 3, kHit));
}

TEST_F(Fleet, AFrozenServerDelaysOneRequestAndIsSkippedUntilItThaws) {
  const Daemon first(Node());
  const Daemon second(Node());
  for (const int number : {1, 2}) ASSERT_TRUE(Succeeds(Put(first, number)));
  ASSERT_TRUE(HasWritten(first, 2));
  EXPECT_TRUE(Gives(Put(second, 1), 1, kHit));

  server_.Signal(SIGSTOP);
  for (const int number : {3, 4, 5}) {
    EXPECT_TRUE(Gives(Put(second, number), number, kMiss));
    EXPECT_EQ(second.Stats().fleet().errors(), 1);  // Each wait for it would count.
  }
  EXPECT_TRUE(Contains(AwaitProblem(second), "did not answer in time"));
  EXPECT_EQ(LinesWith(second.Log(), "Skipping the shared cache").size(), 1);

  server_.Signal(SIGCONT);
  ASSERT_TRUE(Recovers(second));
  EXPECT_TRUE(Gives(Put(second, 2), 2, kHit));
}

TEST_F(Fleet, AReplyDoesNotWaitForTheWriteNorAStopForAFrozenServer) {
  Daemon node(Node());
  Stream held(node.socket(), WithHeader(), {{"/value.h", Value(1)}});
  ASSERT_TRUE(held.AwaitQuestion());
  server_.Signal(SIGSTOP);
  EXPECT_TRUE(Gives(held.Finish(), 1, kMiss));
  EXPECT_EQ(node.Stats().fleet().writes(), 0);
  EXPECT_EQ(node.Stop(SIGTERM).status, 0);
}

TEST_F(Fleet, AServerThatIsSlowOrTalksNonsenseIsSkippedUntilItMends) {
  const Child relay({.arguments = {Tool("python"), Runfile("tests/network/relay.py"),
                                   server_.port().number(), scratch_.Write("control", "")}});
  ASSERT_TRUE(Eventually([&] { return relay.Errors().ends_with('\n'); }));
  const Daemon node(
      Node({"--shared-cache=redis://127.0.0.1:" + std::to_string(std::stoi(relay.Errors()))}));
  std::string nested;
  for (int i = 0; i < 500'000; ++i) nested += "*1\r\n";
  const std::pair<std::string, std::string> faults[] = {
      // Too slowly, or not in time: that depends on how many pieces the answer comes in.
      {"slow", "answer"},
      {"HTTP/1.1 400 Bad Request\r\n\r\n", "not of the Redis protocol"},
      {nested + ":1\r\n", "not of the Redis protocol"},
      {"$1000\r\ncut short", "did not answer in time"}};
  int number = 0;
  for (const auto& [answer, problem] : faults) {
    SCOPED_TRACE(problem);
    scratch_.Write("control", answer);
    ++number;
    EXPECT_TRUE(Gives(Put(node, number), number, kMiss));
    EXPECT_TRUE(Contains(AwaitProblem(node), problem));
    scratch_.Write("control", "");
    ASSERT_TRUE(Recovers(node));
  }
  ASSERT_TRUE(Succeeds(Put(node, 0)));
  EXPECT_TRUE(HasWritten(node, 1));
}

TEST_F(Fleet, AFullServerStillServesAndItsRefusalsAreLogged) {
  const Daemon first(Node());
  const Daemon second(Node());
  ASSERT_TRUE(Succeeds(Put(first, 1)));
  ASSERT_TRUE(HasWritten(first, 1));
  ASSERT_EQ(server_.Ask({"CONFIG", "SET", "maxmemory", "1"}), "OK");
  EXPECT_TRUE(Gives(Put(second, 2), 2, kMiss));
  EXPECT_TRUE(Gives(Put(second, 1), 1, kHit));
  EXPECT_TRUE(Contains(second.Log(), "refused a command: OOM"));
  EXPECT_EQ(second.Stats().fleet().writes(), 0);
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

TEST_F(Fleet, RecordsThatWereMovedOrChangedAreNeverServedAndACompileMendsThem) {
  const Daemon writer(Node());
  const Daemon reader(Node());
  const auto compile = [](const Daemon& node, int value) {
    return Stream(node.socket(), WithHeader(), {{"/value.h", Value(value)}}).Finish();
  };
  const std::string decoy = "cujit:1:artifact:" + Put(writer, 99)->digest();
  ASSERT_TRUE(HasWritten(writer, 1));
  const std::string decoy_entry = server_.Names("entry").at(0);
  server_.Ask({"RENAME", decoy_entry, "entry"});
  server_.Ask({"RENAME", decoy, "artifact"});

  // The kind of record, and a command in which NAME stands for it.
  const std::pair<std::string, Strings> damages[] = {
      {"entry", {"COPY", "entry", "NAME", "REPLACE"}},
      {"entry", {"LSET", "NAME", "0", "short"}},
      {"entry", {"SET", "NAME", "not a list"}},
      {"artifact", {"COPY", "artifact", "NAME", "REPLACE"}},
      {"artifact", {"SETRANGE", "NAME", "100", "changed"}},
      {"artifact", {"COPY", "entry", "NAME", "REPLACE"}},
      {"artifact", {"DEL", "NAME"}},
      {"manifest", {"SET", "NAME", ""}},
      {"manifest", {"DEL", "NAME"}}};
  int value = 0;
  for (auto [kind, command] : damages) {
    SCOPED_TRACE(kind + " " + command[0]);
    for (const std::string& name : server_.Names("")) server_.Ask({"DEL", name});
    ASSERT_TRUE(Succeeds(compile(writer, ++value)));
    ASSERT_TRUE(HasWritten(writer, 1 + value));
    std::ranges::replace(command, std::string("NAME"), server_.Names(kind).at(0));
    server_.Ask(command);
    EXPECT_TRUE(Gives(compile(reader, value), value, kMiss));
    ASSERT_TRUE(HasWritten(reader, value));
    ASSERT_TRUE(writer.client().Clear().ok());
    EXPECT_TRUE(Gives(compile(writer, value), value, kHit));
  }
}

TEST_F(Fleet, ALeaseThatWouldNeverEndIsIgnored) {
  const Daemon node(Node());
  ASSERT_TRUE(Succeeds(Put(node, 1)));
  ASSERT_TRUE(HasWritten(node, 1));
  const std::string entry = server_.Names("entry").at(0);
  const std::string lease = "cujit:1:lease" + entry.substr(entry.rfind(':'));
  uint64_t writes = 1;
  for (const Strings& command : {Strings{"SET", lease, "x"}, {"SET", lease, "x", "EX", "9999"}}) {
    ASSERT_TRUE(node.client().Clear().ok());
    server_.Ask({"FLUSHALL"});
    server_.Ask(command);
    EXPECT_TRUE(Gives(node.client().Compile(Request({Numbered(1)}), {.timeout = absl::Minutes(1)}),
                      1, kMiss));
    ASSERT_TRUE(HasWritten(node, ++writes));
    EXPECT_EQ(server_.Ask({"GET", lease}), "x");
  }
}

TEST_F(Fleet, EveryRecordHasALifetimeThatTheServerCannotExtend) {
  const Daemon writer(Node({"--shared-cache-lifetime=7d"}));
  const Reply made = Stream(writer.socket(), WithHeader(), {{"/value.h", Value(1)}}).Finish();
  ASSERT_TRUE(HasWritten(writer, 1));
  for (const char* kind : {"entry", "manifest", "artifact"})
    EXPECT_NEAR(std::stoi(server_.Ask({"TTL", server_.Names(kind).at(0)})), 7 * 24 * 3600, 3600);

  const Daemon reader(Node());
  const std::string name = "cujit:1:artifact:" + made->digest();
  server_.Ask({"SET", name}, Record(name, made->binary(), absl::Now() - absl::Hours(1)));
  EXPECT_TRUE(absl::IsNotFound(reader.client().GetArtifact(made->digest()).status()));
  server_.Ask({"SET", name}, Record(name, made->binary(), absl::Now() + absl::Hours(1)));
  EXPECT_TRUE(reader.Run({"fetch", made->digest(), "-o", "-"}).out == made->binary());
  EXPECT_EQ(reader.Stats().fleet().rejected_records(), 0);
}

TEST_F(Fleet, TlsAUserAPasswordFileAndADatabaseWorkWithTheDocumentedRights) {
  const Authority authority;
  const auto [certificate, key] = authority.Issue("valkey", "IP:127.0.0.1");
  const Port port;
  const Valkey secure({"--tls-port", port.number(), "--tls-cert-file", certificate,
                       "--tls-key-file", key, "--tls-auth-clients", "no"});
  ASSERT_EQ(secure.Ask({"ACL", "SETUSER", "cujit", "on", ">open sesame", "~cujit:*", "+ping",
                        "+select", "+get", "+set", "+del", "+lrange", "+lpush", "+ltrim", "+expire",
                        "+pexpire", "+pttl", "+eval"}),
            "OK");
  const auto node = [&](const std::string& host, const std::string& password, const Authority& ca) {
    return Node({"--shared-cache=rediss://cujit@" + host + ":" + port.number() + "/3",
                 "--shared-cache-password-file=" + scratch_.Write("password", password),
                 "--shared-cache-ca=" + ca.certificate()});
  };
  const Daemon first(node("127.0.0.1", "open sesame", authority));
  const Daemon second(node("127.0.0.1", "\xef\xbb\xbfopen sesame\r\n", authority));
  EXPECT_TRUE(Gives(Put(first, 1), 1, kMiss));
  EXPECT_TRUE(Gives(Put(second, 1), 1, kHit));
  EXPECT_TRUE(Contains(secure.Ask({"INFO", "keyspace"}), "db3:"));
  EXPECT_EQ(first.Stats().fleet().errors(), 0);

  const Daemon forgetful(node("127.0.0.1", "open barley", authority));
  EXPECT_TRUE(Contains(AwaitProblem(forgetful), "WRONGPASS"));
  EXPECT_FALSE(Contains(forgetful.Log(), "barley"));
  EXPECT_TRUE(Gives(Put(forgetful, 1), 1, kMiss));
  EXPECT_TRUE(Contains(AwaitProblem(Daemon(node("127.0.0.1", "open sesame", Authority()))),
                       "certificate is not trusted"));
  EXPECT_TRUE(Contains(AwaitProblem(Daemon(node("[::ffff:127.0.0.1]", "open sesame", authority))),
                       "IP address mismatch"));
}

TEST_F(Fleet, ThePlainPasswordOfAServerComesFromAFile) {
  const Valkey guarded({"--requirepass", "sesame"});
  const std::string url = "--shared-cache=redis://" + guarded.port().address();
  EXPECT_TRUE(Contains(AwaitProblem(Daemon(Node({url}))), "NOAUTH"));
  const Daemon node(
      Node({url, "--shared-cache-password-file=" + scratch_.Write("pw", "sesame\n")}));
  ASSERT_TRUE(Succeeds(Put(node, 1)));
  EXPECT_TRUE(HasWritten(node, 1));
}

TEST_F(Fleet, MistakesInTheSetUpAreRefusedByName) {
  const std::string at = server_.port().address();
  const std::pair<Strings, std::string> mistakes[] = {
      {{"--shared-cache=" + at}, "redis://[USER@]HOST"},
      {{"--shared-cache=redis://" + at + "x"}, "redis://[USER@]HOST"},
      {{"--shared-cache=redis://" + at + "/first"}, "redis://[USER@]HOST"},
      {{"--shared-cache=redis://me:secret@" + at}, "--shared-cache-password-file"},
      {{"--shared-cache=redis://me@" + at}, "--shared-cache-password-file"},
      {{"--shared-cache-ca=" + key_}, "rediss://"},
      {{"--shared-cache=rediss://" + at, "--shared-cache-ca=" + key_}, "in PEM from " + key_},
      {{"--shared-cache-key=" + scratch_.Write("short", "1234")}, "at least 16"},
      {{"--shared-cache-key=" + scratch_ / "absent"}, "absent"}};
  for (const auto& [flags, message] : mistakes)
    EXPECT_TRUE(DaemonRefuses(Node(flags).flags, message)) << flags[0];
  EXPECT_TRUE(DaemonRefuses({"--shared-cache=redis://" + at}, "needs --shared-cache-key"));
}

}  // namespace
}  // namespace cujit::testing
