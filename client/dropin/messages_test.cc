#include "client/dropin/messages.h"

#include <gtest/gtest.h>

#include "client/dropin/call_messages.h"
#include "cujit/v1/local.pb.h"
#include "google/protobuf/text_format.h"
#include "tests/support/scratch.h"

namespace cujit::dropin {
namespace {

template <typename Message>
std::string Encoded(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message.SerializeAsString();
}

v1::LocalRequest Parsed(const std::string& bytes) {
  v1::LocalRequest request;
  EXPECT_TRUE(request.ParseFromString(bytes));
  return request;
}

void ExpectRequest(const std::string& bytes, const std::string& text) {
  EXPECT_EQ(Parsed(bytes).DebugString(), Parsed(Encoded<v1::LocalRequest>(text)).DebugString());
}

constexpr Context kContext = {"ab", "/lib", "/work", "token", 1.5, 2};

TEST(Requests, AreWhatProtobufReads) {
  const std::string large(20'000, 'x');
  const NvrtcDetails details = {"13.0", "cd"};
  ExpectRequest(
      EncodeCompile({{large, "k.cu", {"h"}, {"text"}, {"f<1>"}},
                     /*folder_absent=*/true,
                     {"-G", ""},
                     details,
                     kContext}),
      "compile_with_files { session: 'token' lease_seconds: 2 compile { working_directory: '/work' "
      "max_queue_seconds: 1.5 reply_before_storing: true "
      "inputs { name: 'k.cu' folder_absent: true data: '" +
          large +
          "' headers { name: 'h' data: 'text' } name_expressions: 'f<1>' } "
          "verbatim { flags: ['-G', ''] nvrtc { build_id: 'ab' path: '/lib' "
          "version: '13.0' builtins_build_id: 'cd' } } } }");
  ExpectRequest(EncodeRenewal(), "compile_with_files { hand_in {} }");
  EXPECT_FALSE(HasOutcome(EncodeRenewal()));
  EXPECT_TRUE(
      HasOutcome(Encoded<v1::LocalRequest>("compile_with_files { hand_in { outcome {} } }")));
  ExpectRequest(
      EncodeCalls("nvvm", {"-lto"},
                  {{LibraryCall::kAdd, 2, "", "ir"},
                   {LibraryCall::kAddLazily},
                   {.function = LibraryCall::kVerify},
                   {.function = LibraryCall::kFinish, .options = {"-g"}}},
                  kContext),
      "compile_with_files { session: 'token' lease_seconds: 2 look_up { calls { tool: 'nvvm' "
      "build_id: 'ab' path: '/lib' options: '-lto' working_directory: '/work' max_queue_seconds: "
      "1.5 "
      "calls { function: FUNCTION_ADD input_type: 2 name: '' data: 'ir' } "
      "calls { function: FUNCTION_ADD_LAZILY } calls { function: FUNCTION_VERIFY } "
      "calls { function: FUNCTION_FINISH options: '-g' } } } }");
  std::array<uint64_t, kFallbackCount> counts{};
  uint64_t count = 100;
  for (const Fallback reason :
       {kDaemonAbsent, kDaemonFrozen, kOverloaded, kNoToolkit, kCompileFailed, kFlags, kEnvironment,
        kUnusualCall, kRefusedPath, kUndocumented})
    counts[reason] = ++count;
  ExpectRequest(EncodeFallbacks(counts, "__f"),
                "report_fallbacks { fallbacks { daemon_absent: 101 daemon_frozen: 102 overloaded: "
                "103 no_toolkit: 104 compile_failed: 105 flags: 106 environment: 107 unusual_call: "
                "108 refused_path: 109 undocumented: 110 } entry_point: '__f' }");
}

TEST(Responses, AreWhatProtobufWrites) {
  const std::string frame = Encoded<v1::LocalResponse>(
      "compile_with_files { result { success: true kind: KIND_CUBIN binary: 'cubin' ptx: 'ptx' "
      "log: 'log' cache: CACHE_OUTCOME_JOINED lowered_names { expression: 'f' symbol: '_Z1f' } "
      "timings { total_seconds: 1 compile_seconds: 2.5 } } }");
  const std::optional<Compiled> compiled = DecodeCompiled(Response(frame).body);
  ASSERT_TRUE(compiled);
  EXPECT_EQ(std::tie(compiled->cubin, compiled->ptx, compiled->ltoir, compiled->log,
                     compiled->provenance.cache_outcome),
            std::tuple("cubin", "ptx", "", "log", uint64_t{v1::CACHE_OUTCOME_JOINED}));
  EXPECT_EQ(compiled->lowered_names, std::vector<std::string>{"_Z1f"});
  EXPECT_EQ(compiled->provenance.compile_seconds, 2.5);
  EXPECT_EQ(Response(frame.substr(0, frame.size() - 1)).kind, Response::kDamaged);

  const std::string failure =
      Encoded<v1::LocalResponse>("relayed: true failure { code: 8 message: 'full' }");
  const Response response(failure);
  EXPECT_EQ(std::tie(response.kind, response.failure_code, response.body, response.relayed),
            std::tuple(Response::kFailure, 8U, "full", true));

  EXPECT_TRUE(ToolIsAbsent(
      Response(Encoded<v1::LocalResponse>("compile_with_files { lease { tool_absent: true } }"))
          .body));
}

TEST(Responses, GiveTheStatesOfALibraryUnlessOneWouldOverrunABuffer) {
  const auto decode = [](const std::string& state) {
    v1::LocalResponse response;
    v1::LookUpResult& result = *response.mutable_compile_with_files()->mutable_looked_up();
    result.set_cache(v1::CACHE_OUTCOME_HIT);
    result.mutable_outcome()->set_seconds(2.5);
    for (const char* name : {"state", "finished"}) {
      v1::Output& output = *result.mutable_outcome()->add_outputs();
      output.set_name(name);
      output.set_data(Encoded<v1::LibraryState>(state));
    }
    return DecodeCallsReply(Response(response.SerializeAsString()).body);
  };
  const CallsReply reply = decode("result_code: 4 outputs { name: 'InfoLog' size: 2 data: 'abc' }");
  ASSERT_TRUE(reply.state && reply.finished && !reply.in_doubt);
  EXPECT_EQ(reply.state->result_code, 4);
  const LibraryOutput& log = reply.state->outputs.at(0);
  EXPECT_EQ(std::tie(log.name, log.size, log.data), std::tuple("InfoLog", 2U, "abc"));
  EXPECT_EQ(reply.provenance.compile_seconds, 2.5);
  EXPECT_FALSE(decode("outputs { size: 2 data: 'abcd' }").state);
  EXPECT_TRUE(decode("outputs { size: 2 data: 'a' }").state);
  EXPECT_TRUE(DecodeCallsReply(Encoded<v1::LookUpResult>("outcome {} in_doubt: true")).in_doubt);
}

TEST(Responses, GiveAFailureOnlyIfItIsTheCompilersVerdictOnTheSource) {
  const auto decode = [](const std::string& fields) {
    return DecodeCompiled(Encoded<v1::CompileResponse>("log: 'log' " + fields));
  };
  EXPECT_TRUE(decode("compiler_verdict: true steps { result_code: 6 }").value().failed);
  EXPECT_FALSE(decode("compiler_verdict: true steps { result_code: 5 }"));
  EXPECT_FALSE(decode("steps { result_code: 6 }"));
  EXPECT_EQ(Response(Encoded<v1::LocalResponse>("compile_with_files { lease {} }")).kind,
            Response::kLease);
}

TEST(Answers, HaveThePathsAndThenThoseThatChanged) {
  const testing::Scratch folder;
  folder.Write("a.h", "A");
  folder.Write("b.h", "B");
  common::Disk disk(folder.path());
  const std::string absent = std::to_string(disk.Read("none.h").stamp);
  const std::string frame = Encoded<v1::LocalResponse>(
      "compile_with_files { query { paths: 'a.h' known_paths: ['none.h', 'b.h'] known_stamps: [" +
      absent + ", " + absent + "] } }");
  ASSERT_EQ(Response(frame).kind, Response::kQuery);
  bool refused = false;
  const v1::FileAnswer answer =
      Parsed(*EncodeAnswer(Response(frame).body, disk, refused)).compile_with_files().files();
  ASSERT_EQ(answer.files_size(), 2);
  EXPECT_EQ(answer.files(0).data() + answer.files(1).data(), "AB");
  EXPECT_EQ(answer.files(0).inode(), disk.Read("a.h").inode);
  EXPECT_EQ(std::vector(answer.changed().begin(), answer.changed().end()), std::vector{1U});
  EXPECT_FALSE(refused);
}

}  // namespace
}  // namespace cujit::dropin
