// What a request, and the worker that runs it, can reach on the daemon's node.

#include <fcntl.h>
#include <seccomp.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/daemon_folder.h"
#include "base/process.h"
#include "server/worker/sandbox.h"
#include "tests/faults/tripwire.h"
#include "tests/support/daemon.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;

constexpr char kMark[] = "kept_from_clients";
constexpr int kCreateLandlockRuleset = 444;

// The client shows no files, so whoever touches one of these is the daemon or a worker.
class DaemonsFiles : public ::testing::Test {
 protected:
  // In `text`, @ stands for the guarded folder.
  std::string At(std::string_view text) const {
    return absl::StrReplaceAll(text, {{"@", guarded.path()}});
  }

  Reply Try(const v1::CompileRequest& request, const Daemon& target) const {
    Reply reply = target.client().Compile(request, {.local_files = false});
    EXPECT_FALSE(tripwire.Tripped()) << request.ShortDebugString().substr(0, 600);
    EXPECT_FALSE(
        Contains(reply.ok() ? reply->SerializeAsString() : reply.status().ToString(), kMark));
    return reply;
  }
  Reply Try(const v1::CompileRequest& request) const { return Try(request, daemon); }

  const Daemon daemon;
  const Scratch guarded;
  const std::string header = guarded.Write("secret.h", absl::StrCat("#error ", kMark, "\n"));
  const std::string options = guarded.Write("options", absl::StrCat("--", kMark, "\n"));
  const Tripwire tripwire{guarded.path()};
};

TEST_F(DaemonsFiles, TheCompilerCalledDirectlyDoesReadThem) {
  EXPECT_TRUE(Contains(DirectNvrtc({At("#include \"@/secret.h\"")}).log, kMark));
  EXPECT_TRUE(tripwire.Tripped());
  DirectNvrtc({kSaxpy, {"-arch=sm_90", At("-Xptxas=--options-file=@/options")}});
  EXPECT_TRUE(tripwire.Tripped());
}

TEST_F(DaemonsFiles, NoIncludeReachesThem) {
  std::string up;
  for (int i = 0; i < 20; ++i) up += "../";
  for (const std::string& path :
       {header, up + header, "/proc/self/root" + header, "/cujit/toolkit/include/" + up + header,
        "/cujit/toolkit/include/crt/" + up + header, "/cujit/cwd/" + up + header}) {
    for (const std::string& line : {"#include \"" + path + "\"", "#include <" + path + ">"})
      EXPECT_TRUE(IsRejected(Try(Request({line})), "open source file"));
    EXPECT_TRUE(Succeeds(
        Try(Request({"#if __has_include(<" + path + ">)\n#error seen\n#endif\n" + kSaxpy}))));
  }
  const std::string source = "#include \"secret.h\"";
  v1::CompileRequest beside = Request({source});
  beside.mutable_inputs(0)->set_name(At("@/k.cu"));
  for (const v1::CompileRequest& request : {beside, Request({source}, At("include_path: '@'")),
                                            Request({source}, "", At("working_directory: '@'")),
                                            Request({kSaxpy}, At("pre_include: '@/secret.h'"))})
    EXPECT_TRUE(IsRejected(Try(request), "open source file"));
}

TEST_F(DaemonsFiles, NoIncludeClimbsOutThroughALinkInTheToolkit) {
  const Scratch toolkit;
  fs::create_directory_symlink(PinnedToolkit() + "/targets/x86_64-linux/lib", toolkit / "lib");
  toolkit.Write("include/cuda_runtime.h", "");
  toolkit.Write("include/plain/empty.h", "");
  const Scratch linked;
  linked.Write("inside.h", "");
  fs::create_directory_symlink(linked.path(), toolkit / "include/link");
  const Daemon other({.toolkits = {toolkit.path()}});
  const auto include = [&](const std::string& path) {
    return Try(Request({"#include <" + path + ">\n" + kSaxpy}), other);
  };
  EXPECT_TRUE(Succeeds(include("link/inside.h")));
  EXPECT_TRUE(Succeeds(include("plain/../cuda_runtime.h")));
  EXPECT_TRUE(IsRejected(include("absent/../cuda_runtime.h"), "open source file"));
  EXPECT_TRUE(
      IsRejected(include("link/../" + fs::path(guarded.path()).filename().native() + "/secret.h"),
                 "open source file"));
}

TEST_F(DaemonsFiles, NoOptionReachesThem) {
  const std::string ptx = MakePtx(kSaxpy);
  const std::string ltoir = MakeLtoIr(kSaxpy);
  EXPECT_TRUE(IsMistake(Try(Request({kSaxpy}, At("ptxas_options: '--options-file=@/options'"))),
                        "may not use files"));
  // Whether one is refused, fails or has no effect is the vendor's and the planner's business.
  for (const Strings& flags :
       std::vector<Strings>{{"-Xptxas=--options-file=@/options"},
                            {"-Xptxas", "--options-file=@/options"},
                            {"-Xptxas=-optf", "-Xptxas=@/options"},
                            {"--ptxas-options=-O2 -optf @/options"},
                            {"--ptxas-options=-O2,-optf,@/options"},
                            {"--ptxas-options=-O2\n-optf=@/options"},
                            {"-Xptxas=--options-fil\\e=@/options"},
                            {"-Xptxas=-o=@/written"},
                            {"-Xptxas=--fdevice-time-trace=@/written"},
                            {"-Xptxas=--apply-controls=@/options"},
                            {"-Xptxas=@/options"},
                            {"-Xnvvm=-info-output-file=@/written", "-Xnvvm=-time-passes"},
                            {"--options-file=@/options"},
                            {"--time=@/written"},
                            {"--fdevice-time-trace=@/written"},
                            {"--create-pch=@/written"},
                            {"--use-pch=@/options"},
                            {"--pch", "--pch-dir=@"},
                            {"-include", "@/secret.h"},
                            {"-L@", "-lsecret"}}) {
    for (const std::string& input : {std::string(kSaxpy), ptx, ltoir}) {
      v1::CompileRequest request = Request({input});
      for (const std::string& flag : flags) request.mutable_options()->add_extra_flags(At(flag));
      Try(request).IgnoreError();
    }
    v1::CompileRequest verbatim = Request({kSaxpy}, "", "verbatim { flags: '-arch=sm_90' }");
    verbatim.clear_options();
    for (const std::string& flag : flags) verbatim.mutable_verbatim()->add_flags(At(flag));
    Try(verbatim).IgnoreError();
  }
}

TEST_F(DaemonsFiles, NoLineDirectiveOrFileLineReachesThem) {
  const std::string source = At("#line 1 \"@/secret.h\"\n") + kSaxpy;
  const Direct ptx = DirectNvrtc({source, {"-arch=compute_90", "-lineinfo"}});
  ASSERT_TRUE(Contains(ptx.output, At("\"@/secret.h\"")));
  tripwire.Tripped();
  for (const char* flags : {"", "lineinfo: true", "debug: true"}) {
    EXPECT_TRUE(Succeeds(Try(Request({source}, flags))));
    EXPECT_TRUE(Succeeds(Try(Request({ptx.output}, flags))));
  }
  EXPECT_TRUE(IsRejected(Try(Request({At("#line 1 \"@/secret.h\"\noops")})), "secret.h(1)"));
}

TEST_F(DaemonsFiles, NoLibraryNameOrArchiveMemberReachesThem) {
  for (const std::string& name : {header, "../../../../../../../.." + header}) {
    EXPECT_FALSE(Succeeds(Try(Request({kSaxpy}, "", "libraries { name: '" + name + "' }"))));
    v1::FindLibraryRequest find;
    find.mutable_library()->set_name(name);
    EXPECT_FALSE(daemon.client().FindLibrary(find).ok());
  }
  EXPECT_TRUE(IsRejected(Try(Request({"!<thin>\n" + header})), "thin archive"));
}

// Whether `act` succeeds in a child process, confined or not.
bool Works(const std::function<bool()>& act, bool confined) {
  const pid_t child = fork();
  if (child == 0) {
    if (confined) worker::EnterSandbox(/*uses_gpu=*/false);
    // Not _exit, in which a sanitizer would want calls that are now refused.
    syscall(SYS_exit_group, act() ? 0 : 1);
  }
  const int status = Reap(child);
  EXPECT_TRUE(WIFEXITED(status)) << DescribeExit(status);
  return status == 0;
}

TEST(Sandbox, TakesFilesSocketsAndProcessesFromAChild) {
  const Scratch folder;
  const std::string file = folder.Write("file", "text");
  const std::string fresh = folder / "fresh";
  const absl::StatusOr<UniqueFd> listener = ListenAt(folder / "socket");
  ASSERT_TRUE(listener.ok());
  const absl::StatusOr<SocketAlias> alias = SocketAlias::For(folder / "socket");
  sockaddr_un address{.sun_family = AF_UNIX};
  alias->name().copy(address.sun_path, sizeof address.sun_path - 1);
  const UniqueFd inherited(socket(AF_UNIX, SOCK_STREAM, 0));
  const pid_t parent = getpid();

  const std::pair<const char*, std::function<bool()>> acts[] = {
      {"read", [&] { return open(file.c_str(), O_RDONLY) >= 0; }},
      {"write", [&] { return open(file.c_str(), O_WRONLY) >= 0; }},
      {"create", [&] { return open(fresh.c_str(), O_WRONLY | O_CREAT, 0600) >= 0; }},
      {"list", [&] { return open(folder.path().c_str(), O_RDONLY) >= 0; }},
      {"truncate", [&] { return truncate(file.c_str(), 0) == 0; }},
      {"change a mode", [&] { return chmod(file.c_str(), 0666) == 0; }},
      {"change a time", [&] { return utimensat(AT_FDCWD, file.c_str(), nullptr, 0) == 0; }},
      {"remove", [&] { return unlink(file.c_str()) == 0; }},
      {"make a socket", [] { return socket(AF_UNIX, SOCK_STREAM, 0) >= 0; }},
      {"connect",
       [&] {
         return connect(inherited.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) ==
                0;
       }},
      {"signal", [&] { return kill(parent, 0) == 0; }},
      {"fork", [] { return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) >= 0; }},
      {"run a program", [] { return execl("/bin/true", "true", nullptr) == 0; }}};
  for (const auto& [name, act] : acts) {
    EXPECT_FALSE(Works(act, /*confined=*/true)) << name;
    EXPECT_TRUE(Works(act, /*confined=*/false)) << name;
  }
}

TEST(Sandbox, HoldsEveryWorkerAndCapsSaysSo) {
  const Daemon daemon;
  daemon.Make(Request({kSaxpy}));
  const std::string status =
      Slurp(absl::StrCat("/proc/", ChildrenOf(daemon.pid()).at(0), "/status"));
  EXPECT_TRUE(Contains(status, "NoNewPrivs:\t1"));
  EXPECT_TRUE(Contains(status, "Seccomp:\t2"));
  const bool landlock = syscall(kCreateLandlockRuleset, nullptr, 0, /*ask the version*/ 1) > 0;
  EXPECT_TRUE(Contains(daemon.Run({"caps"}).out,
                       landlock ? "Landlock on, seccomp on" : "this kernel has no Landlock"));
}

TEST(Sandbox, OnAKernelWithNoLandlockCapsSaysSoAndFilesStayOutOfReach) {
  const Scratch folder;
  const std::string file = folder.Write("file", "text");
  // A filter holds for one thread and for whatever that starts.
  std::thread([&] {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), kCreateLandlockRuleset, 0);
    ASSERT_EQ(seccomp_load(filter), 0);
    seccomp_release(filter);
    EXPECT_FALSE(Works([&] { return open(file.c_str(), O_RDONLY) >= 0; }, /*confined=*/true));
    const Daemon daemon;
    EXPECT_TRUE(Contains(daemon.Run({"caps"}).out,
                         "Landlock OFF, seccomp on: this kernel has no Landlock"));
    daemon.Make(Request({std::string("#include <cuda_fp16.h>\n") + kSaxpy}));
    daemon.Make(Request({kCaller, MakeLtoIr(kCallee)}));
  }).join();
}

TEST(FreshWorkers, RunOneJobEachAndShareNoPrecompiledHeader) {
  for (const bool fresh : {false, true}) {
    const Daemon daemon({.flags = {"--eager-pch", fresh ? "--fresh-workers" : "--workers=1"}});
    const std::string header = daemon.scratch().Write("common.h", "struct Common {};\n");
    for (int i = 0; i < 3; ++i)
      daemon.Make(Request({"#include \"" + header + "\"\n" + Numbered(i)}));
    const v1::GetStatsResponse stats = daemon.Stats();
    EXPECT_EQ(stats.workers().started(), fresh ? 3 : 1);
    EXPECT_EQ(ChildrenOf(daemon.pid()).size(), fresh ? 0 : 1);
    EXPECT_EQ(stats.pch().used(), fresh ? 0 : 3);
    EXPECT_EQ(daemon.Capabilities().confinement().fresh_workers(), fresh);
  }
}

}  // namespace
}  // namespace cujit::testing
