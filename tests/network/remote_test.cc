// The API over TCP: TLS, tokens, roles, and asking several nodes at once.

#include "absl/strings/strip.h"
#include "tests/network/network.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

using absl::StatusCode;

constexpr char kListen[] = "--listen=127.0.0.1:0";

std::string HostAndPort(const Daemon& daemon) {
  return std::string(absl::StripPrefix(TcpAddress(daemon.Log()), "tls://"));
}

// The same listener, by a name that cujit does not take for loopback.
std::string AsIfRemote(const std::string& address) {
  return "[::ffff:127.0.0.1]" + address.substr(address.rfind(':'));
}

// `cujit ARGUMENTS` with these variables and no others.
Outcome Cujit(const Strings& arguments, const Strings& environment,
              const std::string& folder = "") {
  Command command{{Runfile("deploy/bin/cujit")}, environment, folder};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  return Execute(command);
}

// What every call gets, with and without the stream.
void ExpectTurnedAway(const Client& client, StatusCode code, std::string_view text = "") {
  for (const absl::Status& status :
       {client.Compile(Request({kSaxpy})).status(),
        client.Compile(Request({kSaxpy}), {.local_files = false}).status(),
        client.Explain(Request({kSaxpy})).status(), client.GetCapabilities().status(),
        client.GetArtifact(std::string(64, '0')).status(), client.CanLink({}).status(),
        client.DescribeNvrtc({}).status(), client.FindLibrary({}).status(),
        client.Inspect({}).status(), client.GetStats().status(), client.Clear().status(),
        client.Stop().status()}) {
    EXPECT_TRUE(HasStatus(status, code, text));
  }
}

void ExpectNoAdmin(const Client& client) {
  EXPECT_TRUE(HasStatus(client.Clear().status(), StatusCode::kPermissionDenied, "own node"));
  EXPECT_TRUE(HasStatus(client.Stop().status(), StatusCode::kPermissionDenied, "own node"));
}

void ExpectUser(const Client& client) {
  for (const bool stream : {true, false}) {
    const Reply reply = client.Compile(Request({kSaxpy}), {.local_files = stream});
    ASSERT_TRUE(Succeeds(reply));
    EXPECT_TRUE(reply->binary() == MakeCubin(kSaxpy));
  }
  ExpectNoAdmin(client);
}

void ExpectReader(const Client& client, const Daemon& daemon) {
  const Reply made = daemon.Compile(Request({kSaxpy}));
  ASSERT_TRUE(Succeeds(made));
  const uint64_t compiles = daemon.Stats().compiles();
  const absl::StatusOr<v1::GetArtifactResponse> fetched = client.GetArtifact(made->digest());
  ASSERT_TRUE(fetched.ok()) << fetched.status();
  EXPECT_TRUE(fetched->binary() == made->binary());
  EXPECT_EQ(client.GetCapabilities()->toolkits_size(), 1);
  v1::CanLinkRequest question;
  *question.mutable_compile() = Request({kCaller, kCallee});
  EXPECT_TRUE(client.CanLink(question)->can_link());

  for (const std::string& source : {std::string(kSaxpy), Numbered(1)}) {
    for (const bool stream : {true, false}) {
      EXPECT_TRUE(HasStatus(client.Compile(Request({source}), {.local_files = stream}).status(),
                            StatusCode::kPermissionDenied, "read-only"));
      EXPECT_TRUE(HasStatus(client.Explain(Request({source}), {.local_files = stream}).status(),
                            StatusCode::kPermissionDenied, "read-only"));
    }
  }
  ExpectNoAdmin(client);
  EXPECT_EQ(daemon.Stats().compiles(), compiles);
}

class Remote : public ::testing::Test {
 protected:
  Strings WithTls(Strings flags) const {
    flags.insert(flags.end(), {"--tls-cert=" + server_.certificate, "--tls-key=" + server_.key});
    return flags;
  }

  Client Connect(const Daemon& daemon, const std::string& token,
                 const Authority::Identity& identity = {}) const {
    return Client({.address = TcpAddress(daemon.Log()),
                   .ca_file = authority_.certificate(),
                   .certificate_file = identity.certificate,
                   .key_file = identity.key,
                   .token_file = token});
  }

  const Scratch scratch_;
  const Authority authority_;
  const Authority::Identity server_ = authority_.Issue("node", "IP:127.0.0.1");
  const std::string token_ = scratch_.Write("token", "may-compile\n");
  const std::string reader_token_ = scratch_.Write("reader", "may-read\n");
};

TEST_F(Remote, WithoutAFlagThereIsNoTcpSocket) {
  const auto listens = [](const Daemon& daemon) {
    const std::string process = "/proc/" + std::to_string(daemon.pid());
    const Outcome descriptors = Execute({{"/bin/ls", "-l", process + "/fd"}});
    const std::string table =
        Slurp(process + "/net/tcp") + ReadFile(process + "/net/tcp6").value_or("");
    return std::ranges::any_of(LinesWith(descriptors.out, "socket:["), [&](const std::string& row) {
      return !LinesWith(table,
                        " " + std::to_string(std::stoull(row.substr(row.rfind('[') + 1))) + " ")
                  .empty();
    });
  };
  EXPECT_FALSE(listens(Daemon()));
  EXPECT_TRUE(listens(Daemon({.flags = {kListen}})));
}

TEST_F(Remote, LoopbackNeedsNoCredentialsButGivesNoAdminCalls) {
  const Daemon daemon({.flags = {kListen}});
  ExpectUser(Client({.address = TcpAddress(daemon.Log())}));
  EXPECT_EQ(daemon.Stats().store().entries(), 1);
  EXPECT_TRUE(Contains(daemon.Log(), "outcome=miss user=remote"));
}

TEST_F(Remote, BeyondLoopbackTlsAndCredentialsAreRequiredBeforeAnyBind) {
  // A bind would fail, with another status and message.
  const Port taken;
  taken.Occupy();
  for (const char* host : {"0.0.0.0", "[::]", "[::ffff:127.0.0.1]"}) {
    const std::string listen = std::string("--listen=") + host + ":" + taken.number();
    for (const Strings& flags :
         {Strings{listen}, {listen, "--token-file=" + token_}, WithTls({listen})})
      EXPECT_TRUE(DaemonRefuses(flags, "beyond loopback")) << host;
  }
  const std::string listen = "--listen=" + AsIfRemote(taken.address());
  for (const std::string& credentials :
       {"--token-file=" + token_, "--read-only-token-file=" + token_,
        "--tls-client-ca=" + authority_.certificate()})
    EXPECT_TRUE(DaemonRefuses(WithTls({listen, credentials}), "cannot listen on", 3));
}

TEST_F(Remote, MistakesInTheSetUpAreRefusedByName) {
  const Port port;
  port.Occupy();
  const std::pair<Strings, std::string> mistakes[] = {
      {{"--listen=" + port.number()}, "HOST:PORT"},
      {{"--listen=127.0.0.1:" + std::to_string(65536 + std::stoi(port.number()))}, "HOST:PORT"},
      {{"--token-file=" + token_}, "need --listen"},
      {{kListen, "--tls-cert=" + server_.certificate}, "go together"},
      {{kListen, "--tls-cert=" + server_.key, "--tls-key=" + server_.key}, "--tls-cert holds no"},
      {{kListen, "--tls-cert=" + server_.certificate, "--tls-key=" + token_}, "--tls-key holds no"},
      {WithTls({kListen, "--tls-client-ca=" + token_}), "--tls-client-ca holds no"},
      {{kListen, "--tls-client-ca=" + authority_.certificate()}, "needs --tls-cert"},
      {WithTls({kListen, "--read-only-client=a"}), "needs --tls-client-ca"},
      {{kListen, "--token-file=" + token_, "--read-only-token-file=" + token_}, "same token"},
      {{kListen, "--token-file=" + scratch_.Write("blank", "\n")}, "blank is empty"},
      {{kListen, "--token-file=" + scratch_.Write("two", "one\ntwo\n")}, "one line"},
      {{kListen, "--token-file=" + scratch_ / "absent"}, "absent"}};
  for (const auto& [flags, message] : mistakes) EXPECT_TRUE(DaemonRefuses(flags, message));
  EXPECT_TRUE(DaemonRefuses(
      {kListen, "--tls-cert=" + server_.certificate, "--tls-key=" + authority_.Issue("other").key},
      "cannot listen on", 3));

  const std::pair<ClientOptions, std::string> of_clients[] = {
      {{.ca_file = token_}, "token holds no CERTIFICATE"},
      {{.certificate_file = server_.key, .key_file = server_.key}, "node.key holds no CERTIFICATE"},
      {{.certificate_file = server_.certificate, .key_file = token_}, "holds no PRIVATE KEY"},
      {{.certificate_file = server_.certificate}, "go together"},
      {{.token_file = scratch_ / "two"}, "one line"},
      {{.token_file = scratch_ / "absent"}, "absent"}};
  for (auto [options, message] : of_clients) {
    options.address = port.address();
    EXPECT_TRUE(
        HasStatus(Client(options).GetStats().status(), StatusCode::kInvalidArgument, message));
  }
}

TEST_F(Remote, ATokenGivesItsRole) {
  const Daemon daemon({.flags = WithTls({kListen, "--token-file=" + token_,
                                         "--read-only-token-file=" + reader_token_})});
  ExpectTurnedAway(Connect(daemon, ""), StatusCode::kUnauthenticated, "CUJIT_CLIENT_TOKEN_FILE");
  for (const char* wrong : {"may-compil", "may-compile2", "MAY-COMPILE"}) {
    ExpectTurnedAway(Connect(daemon, scratch_.Write("wrong", wrong)), StatusCode::kUnauthenticated,
                     "not this daemon's");
  }
  // This daemon has no authority for clients.
  ExpectTurnedAway(Connect(daemon, "", authority_.Issue("client")), StatusCode::kUnauthenticated);
  EXPECT_EQ(daemon.Stats().requests(), 0);
  ExpectUser(Connect(daemon, scratch_.Write("saved", "\xef\xbb\xbfmay-compile\r\n")));
  ExpectReader(Connect(daemon, reader_token_), daemon);
  EXPECT_FALSE(Contains(daemon.Log(), "may-compile"));
}

TEST_F(Remote, AReadOnlyTokenAloneLetsNobodyCompile) {
  const Daemon daemon({.flags = {kListen, "--read-only-token-file=" + reader_token_}});
  ExpectTurnedAway(Client({.address = HostAndPort(daemon)}), StatusCode::kUnauthenticated);
  ExpectReader(Client({.address = HostAndPort(daemon), .token_file = reader_token_}), daemon);
}

TEST_F(Remote, ACertificateGivesTheRoleOfItsName) {
  const Daemon daemon({.flags = WithTls({kListen, "--tls-client-ca=" + authority_.certificate(),
                                         "--read-only-client=planner,planner.test"})});
  ExpectTurnedAway(Connect(daemon, ""), StatusCode::kUnauthenticated, "CUJIT_CLIENT_CERT");
  ExpectTurnedAway(Connect(daemon, token_), StatusCode::kUnauthenticated);
  const Authority other;
  ExpectTurnedAway(Connect(daemon, "", other.Issue("builder")), StatusCode::kUnavailable);
  EXPECT_EQ(daemon.Stats().requests(), 0);
  ExpectUser(Connect(daemon, "", authority_.Issue("builder")));
  ExpectReader(Connect(daemon, "", authority_.Issue("planner")), daemon);
  ExpectReader(Connect(daemon, "", authority_.Issue("by-alias", "DNS:planner.test")), daemon);
}

TEST_F(Remote, AClientListsWhatWasCompiledForItsCertificate) {
  const Daemon daemon({.flags = WithTls({kListen, "--tls-client-ca=" + authority_.certificate(),
                                         "--read-only-client=planner"})});
  const Client builder = Connect(daemon, "", authority_.Issue("builder"));
  ASSERT_TRUE(Succeeds(builder.Compile(Request({kSaxpy}))));
  EXPECT_EQ(builder.Compile(Request({kSaxpy}, "ftz: true"))->steps(0).miss_reasons(0),
            "option: --ftz=true now, none in the cache");
  EXPECT_EQ(builder.ListEntries()->entries(1).user(), "cert:builder");
  EXPECT_EQ(Connect(daemon, "", authority_.Issue("other")).ListEntries()->total_entries(), 0);
  EXPECT_TRUE(HasStatus(Connect(daemon, "", authority_.Issue("planner")).ListEntries().status(),
                        StatusCode::kPermissionDenied));
}

TEST_F(Remote, CertificatesAndTokensWorkSideBySide) {
  const Daemon daemon({.flags = WithTls({kListen, "--tls-client-ca=" + authority_.certificate(),
                                         "--read-only-client=planner", "--token-file=" + token_})});
  ExpectUser(Connect(daemon, token_));
  ExpectUser(Connect(daemon, "", authority_.Issue("builder")));
  ExpectReader(Connect(daemon, token_, authority_.Issue("planner")), daemon);
}

TEST_F(Remote, AClientTalksOnlyToADaemonThatItTrusts) {
  const Daemon daemon({.flags = WithTls({kListen})});
  const std::string address = HostAndPort(daemon);
  const auto status = [](ClientOptions options) {
    return Client(std::move(options)).GetStats().status();
  };
  const Authority other;
  EXPECT_TRUE(status({.address = address, .ca_file = authority_.certificate()}).ok());
  for (const ClientOptions& options :
       {ClientOptions{.address = address},
        {.address = "tls://" + address},
        {.address = address, .ca_file = other.certificate()},
        {.address = AsIfRemote(address), .ca_file = authority_.certificate()}})
    EXPECT_TRUE(HasStatus(status(options), StatusCode::kUnavailable)) << options.address;
}

TEST_F(Remote, ATokenNeverLeavesTheMachineInTheClear) {
  const Daemon daemon({.flags = {kListen, "--token-file=" + token_}});
  const std::string token = "CUJIT_CLIENT_TOKEN_FILE=" + token_;
  const Outcome far = Cujit({"stats"}, {"CUJIT_ADDRESS=" + AsIfRemote(HostAndPort(daemon)), token});
  EXPECT_EQ(far.status, 2);
  EXPECT_TRUE(Contains(far.err, "in the clear"));
  const Port proxy;
  const Outcome near = Cujit({"stats"}, {"CUJIT_ADDRESS=" + HostAndPort(daemon), token,
                                         "http_proxy=http://" + proxy.address()});
  EXPECT_EQ(near.status, 0) << near.err;
}

TEST_F(Remote, TheCommandShowsItsOwnHeadersAndNoOtherFile) {
  const Daemon daemon({.flags = WithTls({kListen, "--tls-client-ca=" + authority_.certificate()})});
  const auto [certificate, key] = authority_.Issue("builder");
  const auto compile = [&](const std::string& include) {
    scratch_.Write("work/k.cu", "#include \"" + include +
                                    "\"\nextern \"C\" __global__ void put(int* x) { *x = VALUE; }");
    return Cujit(
        {"compile", "k.cu", "-I", scratch_ / "include", "--arch", "sm_90", "-o", "-"},
        {"CUJIT_ADDRESS=" + TcpAddress(daemon.Log()), "CUJIT_CLIENT_CA=" + authority_.certificate(),
         "CUJIT_CLIENT_CERT=" + certificate, "CUJIT_CLIENT_KEY=" + key},
        scratch_ / "work");
  };
  for (const int value : {1, 2, 1}) {
    scratch_.Write("include/value.h", "#define VALUE " + std::to_string(value));
    const Outcome outcome = compile("value.h");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_TRUE(outcome.out == MakeCubin(Numbered(value)));
  }
  EXPECT_EQ(daemon.Stats().compiles(), 2);

  const std::string outside = scratch_.Write("private/value.h", "#error the secret");
  const Outcome refused = compile(outside);
  EXPECT_NE(refused.status, 0);
  EXPECT_TRUE(Contains(refused.err, outside));
  EXPECT_FALSE(Contains(refused.err, "the secret"));
}

TEST_F(Remote, AnyGrpcClientCanCallWithAHeaderAndCheckHealthWithout) {
  const Daemon daemon({.flags = WithTls({kListen, "--token-file=" + token_})});
  const auto call = [&](const std::string& header, const std::string& method) {
    return Execute({{Pinned("grpcurl"), "-cacert", authority_.certificate(), "-H", header,
                     HostAndPort(daemon), method}});
  };
  const std::string method = "cujit.v1.CompilerService/GetCapabilities";
  EXPECT_TRUE(Contains(call("authorization: Bearer may-compile", method).out, "sm_90"));
  for (const char* header : {"authorization: Bearer", "authorization: may-compile", "other: x"})
    EXPECT_TRUE(Contains(call(header, method).err, "Unauthenticated"));
  EXPECT_TRUE(Contains(call("other: x", "cujit.v1.CompilerService/ReportFallbacks").err,
                       "Unauthenticated"));
  EXPECT_TRUE(Contains(call("other: x", "grpc.health.v1.Health/Check").out, "SERVING"));
}

TEST_F(Remote, CapsShowsWhatAllNodesAcceptAndARowForEachThatDoesNotAnswer) {
  const Daemon newer({.flags = {kListen}});
  const Daemon older({.flags = {kListen}, .toolkits = {OtherToolkit("conda-12.4")}});
  const Daemon guarded({.flags = {kListen, "--token-file=" + token_}});
  const Port dead;
  const Port silent;
  silent.Occupy();
  // A first answer waits for the toolkits to be probed.
  for (const Daemon* node : {&newer, &older}) node->Capabilities();
  const Outcome table = Cujit({"caps", "--timeout=3s", HostAndPort(newer), HostAndPort(older),
                               HostAndPort(guarded), dead.address(), silent.address()},
                              {});
  EXPECT_EQ(table.status, 0) << table.err;
  EXPECT_EQ(LinesWith(table.out, "").size(), 8) << table.out;
  const auto row = [&](const std::string& start) {
    return LinesWith(table.out, start + " ").at(0);
  };
  EXPECT_TRUE(Contains(row(HostAndPort(newer)), "13.0"));
  EXPECT_TRUE(Contains(row(HostAndPort(older)), "12.4"));
  EXPECT_TRUE(Contains(row(HostAndPort(guarded)), "needs a token"));
  for (const Port* port : {&dead, &silent})
    EXPECT_TRUE(Contains(row(port->address()), "unreachable"));
  EXPECT_TRUE(
      Contains(table.out, "all 2 that answered accept LTO-IR up to CUDA 12.4, and PTX up to 8.4"));
  EXPECT_TRUE(Contains(row("targets:"), "sm_75 sm_80"));
  EXPECT_FALSE(Contains(row("targets:"), "sm_70"));
  EXPECT_FALSE(Contains(row("targets:"), "sm_100"));

  const Reply ltoir = older.Compile(Request({kSaxpy}, "", "output: KIND_LTOIR"));
  ASSERT_TRUE(Succeeds(ltoir));
  for (const Daemon* node : {&newer, &older})
    EXPECT_TRUE(
        Succeeds(Client({.address = HostAndPort(*node)}).Compile(Request({ltoir->binary()}))));

  const Outcome json =
      Cujit({"caps", "--json", HostAndPort(guarded) + ",unix:" + older.socket(), dead.address()},
            {"CUJIT_CLIENT_TOKEN_FILE=" + token_});
  const Outcome parsed = Execute(
      {.arguments = {Pinned("python"), "-c",
                     "import json, sys; r = json.load(sys.stdin); print(r['format'], r['max_ptx'], "
                     "r['max_ltoir'], [bool(n['problem']) for n in r['nodes']])"},
       .input = json.out});
  EXPECT_EQ(parsed.out, "KIND_LTOIR 8.4 12.4 [False, False, True]\n") << parsed.err;

  const Outcome nobody = Cujit({"caps", dead.address()}, {});
  EXPECT_EQ(nobody.status, 3);
  EXPECT_TRUE(Contains(nobody.out, "unreachable"));
}

TEST_F(Remote, ANodeWithoutALinkerNarrowsWhatAllAccept) {
  const Daemon whole({.flags = {kListen}});
  const Daemon compiler_only({.flags = {kListen}, .toolkits = {OtherToolkit("conda-13.0.48")}});
  const Daemon bare({.flags = {kListen}, .toolkits = {}});
  EXPECT_TRUE(Contains(Cujit({"caps", HostAndPort(whole), HostAndPort(compiler_only)}, {}).out,
                       "accept CUDA C++ only"));
  EXPECT_TRUE(Contains(Cujit({"caps", HostAndPort(whole), HostAndPort(bare)}, {}).out,
                       "accept no format\ntargets: none"));
}

}  // namespace
}  // namespace cujit::testing
