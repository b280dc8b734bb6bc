// One daemon and several real users. The daemon is root's, so no file is hidden from it.

#include <fcntl.h>
#include <sys/syscall.h>

#include <filesystem>
#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/faults/tripwire.h"
#include "tests/support/daemon.h"
#include "tests/support/look_up.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;
using absl::StatusCode;

// None needs an account. All but the outsider are in the group.
constexpr uid_t kAlice = 61001;
constexpr uid_t kBob = 61002;
constexpr uid_t kOutsider = 61003;
constexpr gid_t kGroup = 61000;

constexpr char kPut[] = "extern \"C\" __global__ void put(int* x) { *x = VALUE; }\n";
constexpr char kSecret[] = "7654321";

gid_t GroupOf(uid_t user) { return user == kOutsider ? user : kGroup; }

void OpenUp(const std::string& path) { fs::permissions(path, fs::perms{0755}); }

// The system calls, unlike the C library's functions, change only the calling thread.
void OnAThreadOf(uid_t user, const std::function<void()>& act) {
  std::thread([&] {
    ASSERT_EQ(syscall(SYS_setgroups, 0, nullptr), 0);
    ASSERT_EQ(syscall(SYS_setresgid, -1, GroupOf(user), -1), 0);
    ASSERT_EQ(syscall(SYS_setresuid, -1, user, -1), 0);
    act();
  }).join();
}

class Users : public ::testing::Test {
 protected:
  // The build's own files may lie in root's home, so the others get copies.
  static void SetUpTestSuite() {
    if (geteuid() != 0) return;
    setenv("TEST_TMPDIR", "/tmp", 1);
    tree.emplace();
    const Outcome installed = Execute({.arguments = {Runfile("deploy/install"), PinnedToolkit(),
                                                     "x86_64-conda-linux-gnu", tree->path()}});
    ASSERT_EQ(installed.status, 0) << installed.err;
    fs::create_directories(*tree / "cuda/lib");
    for (const char* name : {"libnvrtc.so.13", "libnvrtc-builtins.so.13.0"})
      fs::copy_file(PinnedToolkit() + "/lib/" + name, *tree / "cuda/lib/" + name);
    fs::copy_file(Runfile("tests/dropin/caller"), *tree / "bin/caller");
    ASSERT_EQ(Execute({.arguments = {"chmod", "-R", "a+rX", tree->path()}}).status, 0);
  }
  static void TearDownTestSuite() { tree.reset(); }

  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "only root can act as other users";
    umask(022);
    daemon.emplace(Daemon::Options{.flags = {absl::StrCat("--group=", kGroup)}});
    OpenUp(files().path());
    for (const uid_t user : {kAlice, kBob, kOutsider}) {
      fs::create_directory(Home(user));
      ASSERT_EQ(chown(Home(user).c_str(), user, user), 0);
    }
    files().Write("saxpy.cu", kSaxpy);
    files().Write("put.cu", absl::StrCat("#include \"value.h\"\n", kPut));
    const std::string header = files().Write("value.h", absl::StrCat("#define VALUE ", kSecret));
    ASSERT_EQ(chown(header.c_str(), kAlice, kAlice), 0);
    fs::permissions(header, fs::perms::owner_read | fs::perms::owner_write);
  }

  const Scratch& files() const { return daemon->scratch(); }
  std::string Home(uid_t user) const { return files() / absl::StrCat("home-", user); }

  Outcome As(uid_t user, const Strings& arguments, Strings environment) const {
    Command command = {.arguments = {"setpriv", absl::StrCat("--reuid=", user),
                                     absl::StrCat("--regid=", GroupOf(user)), "--clear-groups"},
                       .environment = std::move(environment),
                       .folder = files().path()};
    command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
    command.environment.push_back("LD_LIBRARY_PATH=" + *tree / "cuda/lib");
    return Execute(command);
  }

  // `cujit ARGUMENTS` with the shared daemon.
  Outcome Cujit(uid_t user, Strings arguments) const {
    arguments.insert(arguments.begin(), *tree / "bin/cujit");
    return As(user, arguments, {"HOME=" + Home(user), "CUJIT_ADDRESS=unix:" + daemon->socket()});
  }

  Outcome Compile(uid_t user, const std::string& file) const {
    return Cujit(user, {"compile", file, "--arch", "sm_90", "-o", "-"});
  }

  // A program that compiles `file` with NVRTC, after any words of `launcher`.
  Outcome Call(uid_t user, const std::string& file, Strings launcher = {},
               Strings environment = {}) const {
    launcher.insert(launcher.end(), {*tree / "bin/caller", "flag=-arch=sm_90", "compile=" + file});
    return As(user, launcher, std::move(environment));
  }

  Outcome CallUnderRun(uid_t user, const std::string& file) const {
    return Call(user, file, {*tree / "bin/cujit", "run", "--"},
                {"HOME=" + Home(user), "CUJIT_ADDRESS=unix:" + daemon->socket()});
  }

  void OnBothSockets(uid_t user, const std::function<void(const Client&)>& act) const {
    for (const std::string& address :
         {"local:" + daemon->local_socket(), "unix:" + daemon->socket()}) {
      OnAThreadOf(user, [&] {
        SCOPED_TRACE(address);
        act(Client({.address = address}));
      });
    }
  }

  static inline std::optional<Scratch> tree;
  std::optional<Daemon> daemon;
};

class HandedIn : public Users {
 protected:
  Stream Ask(uid_t user, const std::string& socket,
             const v1::CompileWithFilesRequest& opening) const {
    std::optional<Stream> stream;
    OnAThreadOf(user, [&] { stream.emplace(socket, opening); });
    return *std::move(stream);
  }
};

TEST_F(HandedIn, ServesNoOtherUserAndMakesNoneWait) {
  for (const std::string& socket : {daemon->socket(), daemon->local_socket()}) {
    const v1::CompileWithFilesRequest opening = LookUpOf(socket, "lease_seconds: 600");
    Stream alice = Ask(kAlice, socket, opening);
    ASSERT_EQ(NextOf(alice), "lease");
    Stream bob = Ask(kBob, socket, opening);
    ASSERT_EQ(NextOf(bob), "lease");
    alice.HandIn(OutcomeOf("hers"));
    ASSERT_EQ(NextOf(alice), "miss: hers");
    bob.HandIn(OutcomeOf("his"));
    ASSERT_EQ(NextOf(bob), "miss: his");
    for (const auto& [user, answer] :
         {std::pair<uid_t, std::string>(kAlice, "hit: hers"), {kBob, "hit: his"}, {0, "lease"}}) {
      Stream again = Ask(user, socket, opening);
      EXPECT_EQ(NextOf(again), answer);
    }
  }
}

TEST_F(HandedIn, IsRefusedFromUsersThatTheDaemonsNamespaceCannotTellApart) {
  const std::string dir = files() / "contained";
  const Child contained(
      {.arguments = {"setpriv", absl::StrCat("--regid=", kGroup), "--clear-groups", "unshare",
                     "--map-root-user", *tree / "bin/cujitd", "--dir", dir, "--group=0"}});
  ASSERT_TRUE(Eventually([&] {
    return absl::StrContains(contained.Errors(), " serves ") || !IsAlive(contained.pid());
  }));
  if (contained.Errors().starts_with("unshare:")) GTEST_SKIP() << contained.Errors();
  Stream alice = Ask(kAlice, dir + "/local.sock", LookUpOf("a"));
  EXPECT_TRUE(Contains(NextOf(alice), "this connection has none"));
  Stream owner = Ask(0, dir + "/local.sock", LookUpOf("a"));
  EXPECT_EQ(NextOf(owner), "lease");
}

TEST_F(HandedIn, ByACompilerProgramReachesNoOtherUser) {
  const std::string ptxas = *tree / "cuda/ptxas";
  fs::copy_file(Pinned("ptxas"), ptxas);
  OpenUp(ptxas);
  files().Write("k.ptx", MakePtx(kSaxpy));
  for (const auto& [user, compiles] : {std::pair(kAlice, 1), {kBob, 2}, {kAlice, 2}, {kBob, 2}}) {
    const Outcome outcome =
        Cujit(user, {"run", "--", ptxas, "-arch=sm_90", "k.ptx", "-o", Home(user) + "/k.cubin"});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(daemon->Stats().compiles(), compiles);
  }
  EXPECT_EQ(daemon->Stats().hits(), 2);
}

TEST_F(HandedIn, ByATrustedUserServesEveryone) {
  daemon.emplace(Daemon::Options{
      .flags = {absl::StrCat("--group=", kGroup), absl::StrCat("--trust-user=", kAlice)}});
  OpenUp(files().path());
  Stream alice = Ask(kAlice, daemon->socket(), LookUpOf("a"));
  ASSERT_EQ(NextOf(alice), "lease");
  alice.HandIn(OutcomeOf("hers"));
  ASSERT_EQ(NextOf(alice), "miss: hers");
  Stream bob = Ask(kBob, daemon->socket(), LookUpOf("a"));
  EXPECT_EQ(NextOf(bob), "hit: hers");
}

TEST_F(HandedIn, IsExportedOnlyByItsUserOrTheOwnerAndAnImportIsTheImportersWord) {
  const auto hand_in = [&](uid_t user, const std::string& input, const std::string& output) {
    return HandInOnAMiss(Ask(user, daemon->socket(), LookUpOf(input)), output);
  };
  hand_in(kAlice, "a", "hers");
  hand_in(kBob, "b", "his");
  ASSERT_EQ(Compile(kAlice, "saxpy.cu").status, 0);
  ASSERT_EQ(Compile(kBob, "put.cu").status, 1);
  const std::string hers = Home(kAlice) + "/export";
  const std::string all = files() / "export";
  EXPECT_TRUE(Contains(Cujit(kAlice, {"export", hers}).out, "2 entries exported"));
  ASSERT_EQ(daemon->Run({"export", all}).status, 0);

  // A guest vouches for a file to nobody else.
  ASSERT_TRUE(daemon->client().Clear().ok());
  EXPECT_TRUE(Contains(Cujit(kBob, {"import", hers}).out, "1 of them now serve at most your own"));
  EXPECT_EQ(hand_in(kBob, "a", "new"), "hit: hers");
  EXPECT_EQ(hand_in(kAlice, "a", "new"), "miss: new");
  const uint64_t compiles = daemon->Stats().compiles();
  ASSERT_EQ(Compile(kAlice, "saxpy.cu").status, 0);
  EXPECT_EQ(daemon->Stats().compiles(), compiles + 1);

  // The owner gives each user's entries back to that user.
  ASSERT_TRUE(daemon->client().Clear().ok());
  ASSERT_EQ(daemon->Run({"import", all}).status, 0);
  EXPECT_EQ(hand_in(kAlice, "a", "new"), "hit: hers");
  EXPECT_EQ(hand_in(kAlice, "b", "new"), "miss: new");
  EXPECT_EQ(hand_in(kBob, "b", "new"), "hit: his");

  // Whoever names a seed vouches for its exporter to everyone.
  const std::string seed = tree->Write("seed", Slurp(hers));
  daemon.emplace(Daemon::Options{.flags = {absl::StrCat("--group=", kGroup), "--seed=" + seed}});
  OpenUp(files().path());
  EXPECT_EQ(hand_in(kBob, "a", "new"), "hit: hers");
}

TEST_F(HandedIn, ForACompileOfTheDaemonsOwnNvrtcReachesNoOtherUser) {
  daemon.emplace(Daemon::Options{.flags = {absl::StrCat("--group=", kGroup), "--workers=1"}});
  OpenUp(files().path());
  Stream held(daemon->socket(), Request({"#include \"/held.h\"\n"}), {{"/held.h", ""}});
  ASSERT_TRUE(held.AwaitQuestion());
  v1::CompileWithFilesRequest opening = Opening(
      "lease_seconds: 600 compile { max_queue_seconds: 0.01 verbatim { flags: '-arch=sm_90' } }");
  opening.mutable_compile()->add_inputs()->set_data(kSaxpy);
  Stream alice = Ask(kAlice, daemon->local_socket(), opening);
  ASSERT_EQ(NextOf(alice), "lease");
  alice.HandIn("outcome { outputs { name: 'code' data: '" + absl::CEscape(MakeCubin(Numbered(1))) +
               "' } }");
  ASSERT_TRUE(Succeeds(alice.Finish()));
  ASSERT_TRUE(Succeeds(held.Finish()));

  opening.mutable_compile()->clear_max_queue_seconds();
  const Reply for_bob = Ask(kBob, daemon->local_socket(), opening).Finish();
  EXPECT_EQ(for_bob->cache(), v1::CACHE_OUTCOME_MISS);
  EXPECT_TRUE(for_bob->binary() == MakeCubin(kSaxpy));
}

TEST_F(Users, EachListsAndRemovesOnlyItsOwnAndTheOwnerAll) {
  ASSERT_EQ(Compile(kAlice, "put.cu").status, 0);
  ASSERT_EQ(Compile(kBob, "saxpy.cu").status, 0);
  const std::string listed = Cujit(kAlice, {"ls"}).out;
  EXPECT_TRUE(Contains(listed, "uid:61001 "));
  EXPECT_TRUE(Contains(listed, " put.cu\n1 entries, "));
  const std::string alices = listed.substr(listed.find('\n') + 1, 12);
  for (const char* command : {"ls", "show", "rm"}) {
    const Outcome outcome = Cujit(kBob, {command, alices});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(outcome.out + outcome.err, "cujit: you have no entry " + alices + "\n");
  }
  EXPECT_TRUE(
      Contains(Cujit(kBob, {"rm", "--user=61001"}).err, "only the user who runs the daemon"));
  EXPECT_TRUE(Contains(daemon->Run({"ls"}).out, "\n2 entries, "));
  EXPECT_TRUE(Contains(Cujit(kBob, {"rm", "--tool=nvrtc"}).out, "removed 1 entries"));
  EXPECT_TRUE(Contains(Cujit(kAlice, {"show", alices}).out, "value.h"));
  EXPECT_TRUE(Contains(daemon->Run({"rm", "--user=61001"}).out, "removed 1 entries"));
  EXPECT_EQ(Cujit(kAlice, {"ls"}).out, "0 entries, 0 B\n");
}

TEST_F(Users, ASecondUserTakesOverNoUploadAndShowsTheFirstNoPath) {
  for (const uid_t user : {kAlice, kBob}) {
    ASSERT_EQ(Cujit(user, {"put", "saxpy.cu"}).status, 0);
    files().Write(absl::StrCat("of-", user, "/inc/v.h"), "#define VALUE 1\n");
    files().Write("v.cu", absl::StrCat("#include <v.h>\n", kPut));
    const std::string folder = files() / absl::StrCat("of-", user, "/inc");
    EXPECT_TRUE(Contains(Cujit(user, {"compile", "v.cu", "--arch=sm_90", "-I" + folder}).out,
                         user == kAlice ? "miss: " : "hit: "));
  }
  EXPECT_TRUE(Contains(Cujit(kBob, {"rm", "--tool=upload"}).out, "removed 0 entries"));
  for (const uid_t user : {kAlice, kBob}) {
    const std::string listed = Cujit(user, {"ls", "--tool=nvrtc"}).out;
    const std::string shown = Cujit(user, {"show", listed.substr(listed.find('\n') + 1, 12)}).out;
    EXPECT_TRUE(Contains(shown, absl::StrCat("/of-", user, "/inc/v.h")));
    EXPECT_FALSE(Contains(shown, absl::StrCat("/of-", user == kAlice ? kBob : kAlice)));
  }
}

TEST_F(Users, ShareOneCompileThroughTheCommand) {
  for (const uid_t user : {kAlice, kBob}) {
    const Outcome outcome = Compile(user, "saxpy.cu");
    EXPECT_TRUE(outcome.out == MakeCubin(kSaxpy)) << outcome.err;
  }
  EXPECT_EQ(daemon->Stats().compiles(), 1);
  EXPECT_EQ(daemon->Stats().hits(), 1);
  EXPECT_TRUE(Contains(daemon->Log(), absl::StrCat("user=", kAlice)));
}

TEST_F(Users, APrivateHeaderGivesAnotherUserNeitherTextNorAHitThroughTheCommand) {
  const Outcome first = Compile(kAlice, "put.cu");
  ASSERT_TRUE(first.out == MakeCubin(Numbered(std::stoi(kSecret)))) << first.err;
  const Outcome second = Compile(kBob, "put.cu");
  EXPECT_EQ(second.status, 1);
  EXPECT_EQ(second.out, "");
  EXPECT_TRUE(Contains(second.err, "cannot open source file \"value.h\""));
  EXPECT_FALSE(Contains(second.err, kSecret));
  EXPECT_EQ(daemon->Stats().hits(), 0);

  fs::permissions(files() / "value.h", fs::perms{0644});
  EXPECT_TRUE(Compile(kBob, "put.cu").out == first.out);
  EXPECT_EQ(daemon->Stats().hits(), 1);
}

TEST_F(Users, ShareOneCompileThroughTheDropIn) {
  const Outcome direct = Call(kBob, "saxpy.cu");
  ASSERT_EQ(direct.status, 0) << direct.err;
  for (const uid_t user : {kAlice, kBob}) {
    const Outcome outcome = CallUnderRun(user, "saxpy.cu");
    EXPECT_EQ(outcome.out, direct.out);
    EXPECT_EQ(outcome.err, "");
  }
  EXPECT_EQ(daemon->Stats().compiles(), 1);
  EXPECT_EQ(daemon->Stats().hits(), 1);
}

TEST_F(Users, APrivateHeaderGivesAnotherUserNeitherTextNorAHitThroughTheDropIn) {
  const Outcome first = CallUnderRun(kAlice, "put.cu");
  ASSERT_EQ(first.status, 0) << first.out << first.err;
  ASSERT_EQ(daemon->Stats().store().entries(), 1);
  const Outcome second = CallUnderRun(kBob, "put.cu");
  EXPECT_EQ(second.status, 1);
  EXPECT_TRUE(Contains(second.out, "Permission denied"));
  EXPECT_EQ(second.out, Call(kBob, "put.cu").out);
  EXPECT_EQ(daemon->Stats().hits(), 0);

  fs::permissions(files() / "value.h", fs::perms{0644});
  EXPECT_EQ(CallUnderRun(kBob, "put.cu").out, first.out);
  EXPECT_EQ(daemon->Stats().hits(), 1);
}

TEST_F(Users, AnotherUsersDaemonIsShownNoFileOutsideTheRequestsFolders) {
  const Scratch elsewhere;
  OpenUp(elsewhere.path());
  const std::string header = elsewhere.Write("value.h", "#define VALUE 1\n");
  files().Write("far.cu", absl::StrCat("#include \"", header, "\"\n", kPut));
  const Tripwire tripwire(elsewhere.path());
  const Outcome refused = Compile(kAlice, "far.cu");
  EXPECT_EQ(refused.status, 1);
  EXPECT_TRUE(Contains(refused.err, header + ", which the client refuses"));
  EXPECT_FALSE(tripwire.Tripped());
  EXPECT_EQ(Cujit(kAlice, {"compile", "far.cu", "--arch", "90", "-I", elsewhere.path()}).status, 0);
}

TEST_F(Users, ExplainShowsNobodyAnotherUsersValues) {
  const auto explain = [&](uid_t user, const char* file, Strings more = {}) {
    more.insert(more.begin(), {"explain", file, "--arch", "sm_90"});
    const Outcome text = Cujit(user, more);
    more.emplace_back("--json");
    return text.out + text.err + Cujit(user, more).out;
  };
  ASSERT_EQ(Cujit(kAlice, {"compile", "saxpy.cu", "--arch", "sm_90", "-DPROJECT=apollo",
                           "--max-register-count=77"})
                .status,
            0);
  for (const Strings& flags : {Strings{}, Strings{"-DPROJECT=gemini"}}) {
    const std::string own = explain(kAlice, "saxpy.cu", flags);
    const std::string other = explain(kBob, "saxpy.cu", flags);
    EXPECT_TRUE(Contains(other, "\"other_user\": true"));
    for (const char* value : {"apollo", "maxrregcount"}) {
      EXPECT_TRUE(Contains(own, value));
      EXPECT_FALSE(Contains(other, value)) << other;
    }
  }

  // Not even the digest of a header, or the name of one that only it includes.
  files().Write("apollo.h", "#define VALUE 1\n");
  files().Write("value.h", "#include \"apollo.h\"\n");
  ASSERT_EQ(Compile(kAlice, "put.cu").status, 0);
  files().Write("apollo.h", "#define VALUE 2\n");
  const std::string own = explain(kAlice, "put.cu");
  const std::string other = explain(kBob, "put.cu");
  EXPECT_TRUE(Contains(other, "value.h"));
  for (const char* value : {"apollo", "sha256"}) {
    EXPECT_TRUE(Contains(own, value));
    EXPECT_FALSE(Contains(other, value)) << other;
  }
}

TEST_F(Users, OnlyTheOwnerMayClearOrStop) {
  ASSERT_EQ(Compile(kAlice, "saxpy.cu").status, 0);
  for (const char* command : {"clear", "stop"}) {
    const Outcome outcome = Cujit(kAlice, {command});
    EXPECT_NE(outcome.status, 0);
    EXPECT_TRUE(Contains(outcome.err, "only the user who runs the daemon"));
  }
  OnBothSockets(kAlice, [](const Client& client) {
    EXPECT_TRUE(HasStatus(client.Clear().status(), StatusCode::kPermissionDenied));
    EXPECT_TRUE(HasStatus(client.Stop().status(), StatusCode::kPermissionDenied));
  });
  EXPECT_EQ(daemon->Stats().store().entries(), 1);
  EXPECT_EQ(daemon->Run({"clear"}).status, 0);
  EXPECT_EQ(daemon->Stats().store().entries(), 0);
}

TEST_F(Users, OnlyTheGroupConnectsAndItReachesNothingButTheSockets) {
  const auto shut_out = [](const Client& client) {
    EXPECT_TRUE(
        HasStatus(client.GetStats().status(), StatusCode::kUnavailable, "Permission denied"));
  };
  OnBothSockets(kAlice, [](const Client& client) { EXPECT_TRUE(client.GetStats().ok()); });
  OnBothSockets(kOutsider, shut_out);
  EXPECT_EQ(Cujit(kOutsider, {"stats"}).status, 3);

  ASSERT_EQ(Compile(kBob, "saxpy.cu").status, 0);
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(daemon->dir())) {
    OnAThreadOf(kAlice, [&] {
      EXPECT_FALSE(UniqueFd(open(file.path().c_str(), O_RDONLY)).valid()) << file;
    });
  }

  OpenUp(daemon->dir());  // The sockets' own modes are a second fence.
  OnBothSockets(kOutsider, shut_out);
}

TEST_F(Users, ADaemonWithNoGroupAdmitsNobodyElse) {
  daemon.emplace();
  OpenUp(files().path());
  OpenUp(daemon->dir());
  OnBothSockets(kAlice, [](const Client& client) {
    EXPECT_TRUE(
        HasStatus(client.GetStats().status(), StatusCode::kUnavailable, "Permission denied"));
  });
}

TEST_F(Users, AGuestCannotHaveALibraryLoadedFromAPathItNames) {
  const std::string library = files().Write("bait/lib/libnvrtc.so.13", "not a library");
  const std::string root = files() / "bait";
  const Tripwire tripwire(root + "/lib");
  const v1::CompileRequest named = Request({kSaxpy}, "", "toolkit { name: '" + root + "' }");
  const v1::CompileRequest hinted =
      Request({kSaxpy}, "",
              absl::StrCat("toolkit { environments: '", root, "' cuda_homes: '", root, "' }"));
  v1::CompileRequest verbatim =
      Request({kSaxpy}, "", "verbatim { nvrtc { path: '" + library + "' } }");
  verbatim.clear_options();
  v1::DescribeNvrtcRequest describe;
  describe.mutable_nvrtc()->set_path(library);
  v1::GetCapabilitiesRequest capabilities;
  *capabilities.mutable_toolkit() = hinted.toolkit();

  OnBothSockets(kAlice, [&](const Client& client) {
    const CallOptions no_files = {.local_files = false};
    EXPECT_TRUE(IsRejected(client.Compile(named, no_files), "there is no toolkit"));
    EXPECT_TRUE(Succeeds(client.Compile(hinted, no_files)));
    EXPECT_TRUE(client.GetCapabilities(capabilities).ok());
    for (const absl::Status& status :
         {client.Compile(verbatim, no_files).status(), client.DescribeNvrtc(describe).status()})
      EXPECT_TRUE(HasStatus(status, StatusCode::kFailedPrecondition, "lacks the NVRTC"));
  });
  EXPECT_FALSE(tripwire.Tripped());

  for (const v1::CompileRequest& request : {named, verbatim}) {
    const Daemon own;
    EXPECT_FALSE(Succeeds(own.Compile(request)));
    EXPECT_TRUE(tripwire.Tripped()) << "the owner's request should have reached the library";
  }
}

TEST_F(Users, AToolkitThatTheOwnerNamedIsNotLentToAGuest) {
  const v1::CompileRequest request =
      Request({kSaxpy}, "", "toolkit { name: '" + *tree / "cuda" + "' }");
  daemon->Make(request);
  OnBothSockets(kAlice, [&](const Client& client) {
    EXPECT_TRUE(IsRejected(client.Compile(request), "there is no toolkit"));
  });
}

TEST_F(Users, AClientRefusesAnotherUsersDaemonInItsOwnFolder) {
  const std::string folder = Home(kBob) + "/cujit";
  OnAThreadOf(kBob, [&] {
    fs::create_directory(folder);
    fs::create_symlink(daemon->socket(), folder + "/grpc.sock");
    fs::create_symlink(daemon->local_socket(), folder + "/local.sock");
  });
  const Outcome outcome = As(kBob, {*tree / "bin/cujit", "compile", "saxpy.cu", "--arch", "sm_90"},
                             {"CUJIT_DIR=" + folder});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_TRUE(Contains(outcome.err, "is another user's"));
  const Outcome run =
      Call(kBob, "saxpy.cu", {*tree / "bin/cujit", "run", "--"}, {"CUJIT_DIR=" + folder});
  EXPECT_EQ(run.status, 0);
  EXPECT_TRUE(Contains(run.err, "is another user's"));
  EXPECT_EQ(daemon->Stats().requests(), 0);
}

TEST_F(Users, AClientRefusesAnotherUsersDaemonInTheSharedTemporaryFolder) {
  const std::string temporary = files() / "tmp";
  const std::string folder = absl::StrCat(temporary, "/cujit-", kBob);
  fs::create_directories(folder);
  fs::permissions(temporary, fs::perms{01777});
  fs::permissions(folder, fs::perms::all);
  fs::create_hard_link(daemon->socket(), folder + "/grpc.sock");
  fs::create_hard_link(daemon->local_socket(), folder + "/local.sock");
  const Outcome outcome = As(kBob, {*tree / "bin/cujit", "compile", "saxpy.cu", "--arch", "sm_90"},
                             {"TMPDIR=" + temporary});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_TRUE(Contains(outcome.err, "is not a private folder"));
  // As for a job whose own daemon's folder has been cleaned away since it began.
  const Outcome job = Call(kBob, "saxpy.cu",
                           {"env", "LD_PRELOAD=" + *tree / "libexec/cujit/libcujit_preload.so",
                            "CUJIT_SOCKET=" + folder + "/local.sock"});
  EXPECT_EQ(job.status, 0);
  EXPECT_TRUE(Contains(job.err, "is another user's"));
  EXPECT_EQ(daemon->Stats().requests(), 0);
}

}  // namespace
}  // namespace cujit::testing
