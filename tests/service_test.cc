// What the RPCs take and give.

#include "tests/support/daemon.h"
#include "tests/support/oracle.h"
#include "tests/support/stream.h"

namespace cujit::testing {
namespace {

using absl::StatusCode;

class Service : public ::testing::Test {
 protected:
  Outcome Grpcurl(const Strings& arguments, const std::string& body = "") const {
    Command command{.arguments = {Pinned("grpcurl"), "-plaintext", "-unix"},
                    .folder = daemon.dir()};
    if (!body.empty()) command.arguments.insert(command.arguments.end(), {"-d", body});
    command.arguments.emplace_back("unix:grpc.sock");
    command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
    return Execute(command);
  }

  Daemon daemon;
};

TEST_F(Service, TheReplyDescribesTheResult) {
  const Reply reply = daemon.Compile(Request({kSaxpy}));
  ASSERT_TRUE(Succeeds(reply));
  EXPECT_EQ(reply->digest(),
            Execute({.arguments = {"sha256sum"}, .input = reply->binary()}).out.substr(0, 64));
  EXPECT_EQ(reply->size(), reply->binary().size());
  EXPECT_EQ(reply->kind(), v1::KIND_CUBIN);
  EXPECT_EQ(reply->backend(), v1::BACKEND_NVRTC);
  EXPECT_TRUE(reply->stored());
  EXPECT_GT(reply->timings().compile_seconds(), 0);
  EXPECT_GE(reply->timings().total_seconds(), reply->timings().compile_seconds());
}

TEST_F(Service, ACompileErrorIsAnOkReplyWithTheCompilersLog) {
  const std::string source = "__global__ void f() { caf\xe9 = 1; }";
  const Direct direct = DirectNvrtc({source, {"-arch=sm_90"}, "in1"});
  for (int attempt = 1; attempt <= 2; ++attempt) {
    const Reply reply = daemon.Compile(Request({source}));
    ASSERT_TRUE(IsRejected(reply, "in1 does not compile"));
    EXPECT_EQ(reply->log(), direct.log);
    EXPECT_EQ(reply->steps(0).result_code(), direct.code);
    EXPECT_EQ(daemon.Stats().compiles(), 1);
  }
}

TEST_F(Service, EveryKindOfInputLinksAsNvJitLinkLinksIt) {
  const std::string caller = MakePtx(kCaller);
  const std::tuple<v1::Kind, std::string, Strings> inputs[] = {
      {v1::KIND_PTX, MakePtx(kCallee), {"-arch=sm_90"}},
      {v1::KIND_LTOIR, MakeLtoIr(kCallee), {"-arch=sm_90", "-lto"}},
      {v1::KIND_CUBIN, MakeRelocatable(kCallee), {"-arch=sm_90"}},
      {v1::KIND_FATBIN, TestData("callee.fatbin"), {"-arch=sm_90"}},
      {v1::KIND_OBJECT, TestData("callee.o"), {"-arch=sm_90"}},
      {v1::KIND_OBJECT, TestData("callee_lto.o"), {"-arch=sm_90"}},
      {v1::KIND_ARCHIVE, TestData("libcallee.a"), {"-arch=sm_90"}}};
  for (const auto& [kind, bytes, flags] : inputs) {
    SCOPED_TRACE(v1::Kind_Name(kind));
    const Direct direct = DirectNvJitLink({{"in1", caller}, {"in2", bytes}}, flags);
    ASSERT_EQ(direct.code, 0) << direct.log;
    v1::CompileRequest request = Request({caller, bytes});
    const Reply reply = daemon.Compile(request);
    ASSERT_TRUE(Succeeds(reply));
    EXPECT_TRUE(reply->binary() == direct.output);
    EXPECT_EQ(reply->backend(), v1::BACKEND_NVJITLINK);

    request.mutable_inputs(1)->set_kind(kind);
    EXPECT_TRUE(Succeeds(daemon.Compile(request)));
    request.mutable_inputs(1)->set_kind(v1::KIND_SOURCE);
    EXPECT_TRUE(IsMistake(daemon.Compile(request), "in2: it is declared to be CUDA C++"));
  }
}

TEST_F(Service, AnEarlierResultIsAnInputByItsDigest) {
  const Reply callee =
      daemon.Compile(Request({kCallee}, "", "output: KIND_LTOIR omit_binary: true"));
  ASSERT_TRUE(Succeeds(callee));
  EXPECT_EQ(callee->binary(), "");
  v1::CompileRequest request = Request({kCaller});
  request.add_inputs()->set_digest(callee->digest());
  EXPECT_EQ(KernelsOf(daemon.Inspect(daemon.Make(request))), Strings{"apply"});

  request.mutable_inputs(1)->set_digest(std::string(64, '0'));
  EXPECT_TRUE(HasStatus(daemon.Compile(request).status(), StatusCode::kNotFound, "0000"));
}

TEST_F(Service, AFinishedCubinIsCheckedStoredAndReturnedUnchanged) {
  const std::string cubin = MakeCubin(kSaxpy, "80");
  const Reply reply = daemon.Compile(Request({cubin}, "arch: 'sm_86'"));
  ASSERT_TRUE(Succeeds(reply));
  EXPECT_TRUE(reply->binary() == cubin);
  EXPECT_EQ(reply->backend(), v1::BACKEND_NONE);
  EXPECT_TRUE(daemon.client().GetArtifact(reply->digest())->binary() == cubin);
  EXPECT_TRUE(Succeeds(daemon.Compile(Request({cubin}, "arch: ''"))));

  EXPECT_TRUE(IsRejected(daemon.Compile(Request({cubin})),
                         "a cubin for sm_80, which cannot be used for sm_90"));
  EXPECT_TRUE(IsRejected(daemon.Compile(Request({cubin.substr(0, 2000)})), "cut short"));
  EXPECT_EQ(daemon.Stats().compiles(), 0);
}

TEST_F(Service, AFinishedContainerGivesItsCubinOrCompilesItsPtx) {
  for (const auto& [file, arch] : NamedTexts{
           {"finished.fatbin", "sm_80"}, {"finished.fatbin", "sm_90"}, {"finished.o", "sm_90"}}) {
    const v1::Image image =
        daemon.Inspect(daemon.Make(Request({TestData(file)}, "arch: '" + arch + "'")));
    EXPECT_EQ(image.arch(), arch);
    EXPECT_EQ(KernelsOf(image), Strings{"saxpy"});
  }
}

TEST_F(Service, ArtifactsAreFetchedByDigest) {
  const Reply reply = daemon.Compile(Request({kSaxpy}, "", "output: KIND_PTX"));
  ASSERT_TRUE(Succeeds(reply));
  const auto artifact = daemon.client().GetArtifact(reply->digest());
  ASSERT_TRUE(artifact.ok());
  EXPECT_EQ(artifact->binary(), reply->binary());
  EXPECT_EQ(artifact->kind(), v1::KIND_PTX);
  EXPECT_TRUE(
      HasStatus(daemon.client().GetArtifact(std::string(64, 'a')).status(), StatusCode::kNotFound));
  EXPECT_TRUE(HasStatus(daemon.client().GetArtifact("abc").status(), StatusCode::kInvalidArgument,
                        "64 hex digits"));
}

TEST_F(Service, TheToolkitsHeadersCanBeHidden) {
  EXPECT_TRUE(IsRejected(
      daemon.Compile(Request({"#include <cuda_fp16.h>\n"}, "", "no_toolkit_headers: true")),
      "cuda_fp16.h"));
}

TEST_F(Service, AMalformedRequestIsAMistakeThatSaysWhy) {
  EXPECT_TRUE(IsMistake(daemon.Compile(Request({})), "no inputs"));
  EXPECT_TRUE(IsMistake(daemon.Compile(Request({}, "", "inputs { name: 'a.cu' }")),
                        "a.cu has neither data nor a digest"));
  EXPECT_TRUE(IsMistake(daemon.Compile(Request({kSaxpy}, "arch: ''")), "--arch sm_90"));
  EXPECT_TRUE(
      IsMistake(daemon.Compile(Request({kSaxpy}, "", "output: KIND_OBJECT")), "output must be"));
  EXPECT_TRUE(
      IsMistake(daemon.Compile(Request({kSaxpy}, "", "working_directory: 'here'")), "absolute"));

  EXPECT_EQ(daemon.Stats().compiles(), 0);
}

// Calls `send` once for each message that can be nested in `message`, with an unknown field in it.
void WithEachUnknownField(google::protobuf::Message& message, const std::function<void()>& send) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  SCOPED_TRACE(message.GetTypeName());
  reflection.MutableUnknownFields(&message)->AddVarint(999, 1);
  send();
  reflection.MutableUnknownFields(&message)->Clear();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const google::protobuf::FieldDescriptor* field = message.GetDescriptor()->field(i);
    if (field->message_type() == nullptr) continue;
    WithEachUnknownField(field->is_repeated() ? *reflection.AddMessage(&message, field)
                                              : *reflection.MutableMessage(&message, field),
                         send);
    field->is_repeated() ? reflection.RemoveLast(&message, field)
                         : reflection.ClearField(&message, field);
  }
}

TEST_F(Service, AFieldOfANewerClientIsRefusedWhereverItIs) {
  v1::CompileRequest compile = Request({kSaxpy});
  WithEachUnknownField(compile, [&] { EXPECT_TRUE(IsMistake(daemon.Compile(compile), "999")); });
  v1::CanLinkRequest question;
  question.add_formats()->set_kind(v1::KIND_PTX);
  WithEachUnknownField(question, [&] {
    EXPECT_TRUE(HasStatus(daemon.client().CanLink(question).status(),
                          absl::StatusCode::kInvalidArgument,
                          question.compile().has_verbatim() ? "verbatim" : "999"));
  });
}

// A cubin is read by its tables, so what follows them is only weight.
std::string CubinOfSize(size_t size) {
  std::string cubin = MakeCubin(kSaxpy);
  cubin.resize(size);
  return cubin;
}

TEST_F(Service, MessagesUpToTheStatedLimitTravelBothWays) {
  const size_t limit = daemon.Capabilities().limits().max_message_bytes();
  EXPECT_EQ(limit, 256 << 20);
  const std::string cubin = CubinOfSize(limit - 4096);
  for (const bool stream : {false, true}) {
    const Reply reply = daemon.client().Compile(Request({cubin}), {.local_files = stream});
    ASSERT_TRUE(Succeeds(reply));
    EXPECT_TRUE(reply->binary() == cubin);
    const auto artifact = daemon.client().GetArtifact(reply->digest());
    EXPECT_TRUE(artifact.ok() && artifact->binary() == cubin);
  }
}

TEST(Limits, AMessageOverTheLimitIsRefusedWithTheFlagThatRaisesIt) {
  const Daemon daemon({.flags = {"--max-message-size=64K"}});
  const std::string large_result = "__device__ int table[100000] = {1};" + std::string(kSaxpy);
  for (const bool stream : {false, true}) {
    for (const std::string& input : {CubinOfSize(100'000), large_result}) {
      EXPECT_TRUE(
          HasStatus(daemon.client().Compile(Request({input}), {.local_files = stream}).status(),
                    StatusCode::kResourceExhausted, "--max-message-size"));
    }
  }
  const std::string header = daemon.scratch().Write("large.h", std::string(100'000, '\n'));
  EXPECT_TRUE(HasStatus(daemon.Compile(Request({"#include \"" + header + "\""})).status(),
                        StatusCode::kResourceExhausted, "--max-message-size"));
  EXPECT_TRUE(Succeeds(daemon.Compile(Request({kSaxpy}))));
}

TEST_F(Service, GrpcurlWorksWithNoProtoFile) {
  EXPECT_TRUE(Contains(Grpcurl({"list"}).out, "cujit.v1.CompilerService"));
  EXPECT_TRUE(Contains(
      Grpcurl({"grpc.health.v1.Health/Check"}, R"({"service": "cujit.v1.CompilerService"})").out,
      "\"SERVING\""));
  // The data is "__global__ void f() {}".
  const Outcome outcome = Grpcurl(
      {"cujit.v1.CompilerService/Compile"},
      R"({"inputs": [{"data": "X19nbG9iYWxfXyB2b2lkIGYoKSB7fQ=="}], "options": {"arch": "sm_90"}})");
  EXPECT_TRUE(Contains(outcome.out, "\"success\": true")) << outcome.err;
}

TEST(Stopping, AHealthWatchDoesNotHoldItUpButARequestDoes) {
  const Daemon daemon({.flags = {"--drain-timeout=1h"}});
  const std::string seen = daemon.scratch().Write("seen", "");
  const Child watch(
      {.arguments = {"/bin/sh", "-c", "exec \"$@\" >\"$0\"", seen, Pinned("grpcurl"), "-plaintext",
                     "-unix", "unix:grpc.sock", "grpc.health.v1.Health/Watch"},
       .folder = daemon.dir()});
  ASSERT_TRUE(Eventually([&] { return Contains(Slurp(seen), "\"SERVING\""); }));
  Stream held(daemon.socket(), Request({"#include \"/k.h\""}), {{"/k.h", kSaxpy}});
  ASSERT_TRUE(held.AwaitQuestion());
  kill(daemon.pid(), SIGTERM);
  ASSERT_TRUE(Eventually([&] { return Contains(Slurp(seen), "NOT_SERVING"); }));
  sleep(2);  // Twice as long as a daemon with no call of its own waits.
  EXPECT_TRUE(Succeeds(held.Finish()));
  EXPECT_TRUE(Eventually([&] { return !IsAlive(daemon.pid()); }));
}

TEST_F(Service, NoVendorLibraryEntersTheDaemon) {
  ASSERT_TRUE(Succeeds(daemon.Compile(Request({kCaller, kCallee}))));
  const auto maps = [](pid_t pid) { return Slurp("/proc/" + std::to_string(pid) + "/maps"); };
  for (const char* library : {"libnvrtc", "libnvJitLink", "libnvvm", "libcuda"})
    EXPECT_FALSE(Contains(maps(daemon.pid()), library));
  EXPECT_TRUE(Contains(maps(ChildrenOf(daemon.pid()).at(0)), "libnvrtc"));
}

}  // namespace
}  // namespace cujit::testing
