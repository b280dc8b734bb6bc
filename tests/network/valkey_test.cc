// What is peculiar to a shared cache in Valkey or Redis.

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <array>

#include "absl/time/clock.h"
#include "tests/network/nodes.h"

namespace cujit::testing {
namespace {

// As docs/fleet.md describes it, with none of the product's code.
std::string Record(const std::string& name, std::string body, absl::Time expiry) {
  for (int i = 0; i < 8; ++i) body += static_cast<char>(absl::ToUnixSeconds(expiry) >> (8 * i));
  std::array<unsigned char, 32> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(body.data()), body.size(), hash.data());
  const std::string text = name + " " + std::string(hash.begin(), hash.end());
  HMAC(EVP_sha256(), kFleetKey, sizeof kFleetKey - 1,
       reinterpret_cast<const unsigned char*>(text.data()), text.size(), hash.data(), nullptr);
  return body.append(hash.begin(), hash.end());
}

TEST_F(OnValkey, EveryRecordHasALifetimeThatTheServerCannotExtend) {
  const Daemon writer(Node({"--shared-cache-lifetime=7d"}));
  const Reply made = PutWithHeader(writer, 1);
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

TEST_F(OnValkey, TlsAUserAPasswordFileAndADatabaseWorkWithTheRightsOfRelease1) {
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

  Daemon::Options by_variable = node("127.0.0.1", "open sesame", authority);
  std::erase(by_variable.flags, "--shared-cache-ca=" + authority.certificate());
  by_variable.environment = {"SSL_CERT_FILE=" + authority.certificate()};
  EXPECT_TRUE(Gives(Put(Daemon(by_variable), 1), 1, kHit));

  const Daemon forgetful(node("127.0.0.1", "open barley", authority));
  EXPECT_TRUE(Contains(AwaitProblem(forgetful), "WRONGPASS"));
  EXPECT_FALSE(Contains(forgetful.Log(), "barley"));
  EXPECT_TRUE(Gives(Put(forgetful, 1), 1, kMiss));
  EXPECT_TRUE(Contains(AwaitProblem(Daemon(node("127.0.0.1", "open sesame", Authority()))),
                       "certificate is not trusted"));
  EXPECT_TRUE(Contains(AwaitProblem(Daemon(node("[::ffff:127.0.0.1]", "open sesame", authority))),
                       "IP address mismatch"));
}

TEST_F(OnValkey, ThePlainPasswordOfAServerComesFromAFile) {
  const Valkey guarded({"--requirepass", "sesame"});
  const std::string url = "--shared-cache=redis://" + guarded.port().address();
  EXPECT_TRUE(Contains(AwaitProblem(Daemon(Node({url}))), "NOAUTH"));
  const Daemon node(
      Node({url, "--shared-cache-password-file=" + scratch_.Write("pw", "sesame\n")}));
  ASSERT_TRUE(Succeeds(Put(node, 1)));
  EXPECT_TRUE(HasWritten(node, 1));
}

TEST_F(OnValkey, AServerThatIsSlowOrTalksNonsenseIsSkippedUntilItMends) {
  Relay relay(server_.port());
  const Daemon node(NodeAt("redis://" + relay.port().address()));
  std::string nested;
  for (int i = 0; i < 500'000; ++i) nested += "*1\r\n";
  const std::pair<std::string, std::string> faults[] = {
      // Too slowly, or not in time: that depends on how many pieces the answer comes in.
      {"", "answer"},
      {"HTTP/1.1 400 Bad Request\r\n\r\n", "not of the Redis protocol"},
      {nested + ":1\r\n", "not of the Redis protocol"},
      {"$1000\r\ncut short", "did not answer in time"}};
  int number = 0;
  for (const auto& [answer, problem] : faults) {
    SCOPED_TRACE(problem);
    relay.Intercept("", answer);
    relay.Delay(std::chrono::milliseconds(answer.empty() ? 500 : 0));
    ++number;
    EXPECT_TRUE(Gives(Put(node, number), number, kMiss));
    EXPECT_TRUE(Contains(AwaitProblem(node), problem));
    relay.Intercept("", "");
    relay.Delay({});
    ASSERT_TRUE(Recovers(node));
  }
  ASSERT_TRUE(Succeeds(Put(node, 0)));
  EXPECT_TRUE(HasWritten(node, 1));
}

TEST_F(OnValkey, AValueOfAnotherTypeIsAMissAndIsReplaced) {
  const Daemon node(Node());
  ASSERT_TRUE(Succeeds(Put(node, 1)));
  ASSERT_TRUE(HasWritten(node, 1));
  server_.Ask({"SET", server_.Names("entry").at(0), "not a list"});
  const Daemon other(Node());
  EXPECT_TRUE(Gives(Put(other, 1), 1, kMiss));
  ASSERT_TRUE(HasWritten(other, 1));
  EXPECT_TRUE(Gives(Put(Daemon(Node()), 1), 1, kHit));
}

TEST_F(OnValkey, NodesFollowAFailoverToAnotherOfTheGivenServers) {
  Valkey second({"--replicaof", "127.0.0.1", server_.port().number()});
  const std::string url = "redis://" + server_.port().address() + "," + second.port().address();
  const Daemon node(NodeAt(url));
  ASSERT_TRUE(Succeeds(Put(node, 1)));
  ASSERT_TRUE(Eventually([&] { return second.Names("entry").size() == 1; }));

  // The old primary stays, as a replica that takes no writes.
  second.Ask({"REPLICAOF", "NO", "ONE"});
  server_.Ask({"REPLICAOF", "127.0.0.1", second.port().number()});
  EXPECT_TRUE(Gives(Put(node, 2), 2, kMiss));
  ASSERT_TRUE(HasWritten(node, 2));
  ASSERT_TRUE(Eventually([&] { return server_.Names("entry").size() == 2; }));

  // And back, after a crash.
  second.Kill();
  server_.Ask({"REPLICAOF", "NO", "ONE"});
  EXPECT_TRUE(Gives(Put(node, 3), 3, kMiss));
  ASSERT_TRUE(Recovers(node));
  EXPECT_TRUE(Gives(Put(node, 4), 4, kMiss));
  const Daemon newcomer(NodeAt(url));
  for (const int number : {1, 2, 4}) EXPECT_TRUE(Gives(Put(newcomer, number), number, kHit));
}

TEST_F(OnValkey, AReplicaServesAReadOnlyNodeAndShowsAsDownOnAnyOther) {
  const Valkey replica({"--replicaof", "127.0.0.1", server_.port().number()});
  ASSERT_TRUE(Succeeds(Put(Daemon(Node()), 1)));
  ASSERT_TRUE(Eventually([&] { return replica.Names("entry").size() == 1; }));
  const std::string url = "redis://" + replica.port().address();
  const Daemon reader(NodeAt(url, {"--shared-cache-read-only"}));
  EXPECT_TRUE(Gives(Put(reader, 1), 1, kHit));
  EXPECT_EQ(reader.Stats().fleet().problem(), "");
  EXPECT_TRUE(Contains(AwaitProblem(Daemon(NodeAt(url))), "it takes no writes: READONLY"));
}

TEST(OnACluster, NodesFollowSlotsThatMoveAndAReplicaThatTakesOver) {
  constexpr int kResults = 30;
  ValkeyCluster cluster;
  cluster.AddReplica();
  const auto server = [&](int member) -> Valkey& { return cluster.members[member].server; };
  const Daemon::Options options = NodeAt("redis://" + cluster.members[0].relay.port().address());
  const Daemon writer(options);
  const Daemon reader(options);
  const auto expect_hits = [&] {
    ASSERT_TRUE(reader.client().Clear().ok());
    for (int i = 0; i < kResults; ++i) EXPECT_EQ(HandIn(reader, absl::StrCat(i), ""), "hit: x");
  };
  for (int i = 0; i < kResults; ++i) ASSERT_EQ(HandIn(writer, absl::StrCat(i), "x"), "miss: x");
  ASSERT_TRUE(HasWritten(writer, kResults));
  for (const int member : {0, 1, 2}) EXPECT_FALSE(server(member).Names("entry").empty());
  expect_hits();

  // Half-way through a move, the old owner says ASK. After it, MOVED.
  const std::string key = server(1).Names("entry").at(0);
  const std::string slot = server(1).Ask({"CLUSTER", "KEYSLOT", key});
  const std::string heir = server(2).Ask({"CLUSTER", "MYID"});
  server(2).Ask({"CLUSTER", "SETSLOT", slot, "IMPORTING", server(1).Ask({"CLUSTER", "MYID"})});
  server(1).Ask({"CLUSTER", "SETSLOT", slot, "MIGRATING", heir});
  ASSERT_EQ(server(1).Ask({"MIGRATE", "127.0.0.1", server(2).port().number(), key, "0", "60000"}),
            "OK");
  expect_hits();
  for (const int member : {2, 1, 0}) server(member).Ask({"CLUSTER", "SETSLOT", slot, "NODE", heir});
  expect_hits();
  EXPECT_EQ(reader.Stats().fleet().errors(), 0);

  // The one server that the nodes were told of dies.
  ASSERT_TRUE(Eventually([&] { return server(3).Ask({"DBSIZE"}) == server(0).Ask({"DBSIZE"}); }));
  server(0).Kill();
  ASSERT_EQ(server(3).Ask({"CLUSTER", "FAILOVER", "TAKEOVER"}), "OK");
  for (int i = kResults; i < 2 * kResults; ++i)
    EXPECT_EQ(HandIn(reader, absl::StrCat(i), "y"), "miss: y");
  EXPECT_GT(reader.Stats().fleet().errors(), 0);
  ASSERT_TRUE(Recovers(reader));
  expect_hits();
}

}  // namespace
}  // namespace cujit::testing
