// The fuzz targets for what arrives on the local socket.

#include <sys/socket.h>

#include <cstring>

#include "absl/log/check.h"
#include "base/files.h"
#include "client/dropin/call_messages.h"
#include "client/dropin/wire.h"
#include "cujit/v1/local.pb.h"
#include "google/protobuf/text_format.h"
#include "proto/frame_socket.h"
#include "tests/fuzz/fuzz_target.h"

namespace cujit::fuzz {
namespace {

// Above FrameSocket's first buffer, so that it must grow.
constexpr size_t kFrameLimit = 40'000;
// An input is written whole before any of it is read, so it must fit in the socket's buffer.
constexpr size_t kLongestInput = 100'000;

std::string Framed(const std::string& body) {
  const auto size = static_cast<uint32_t>(body.size());
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + body;
}

// Holds FrameSocket to the plainest reading of the same bytes.
bool ReadFrames(std::string_view bytes) {
  bytes = bytes.substr(0, kLongestInput);
  int ends[2];
  PCHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  const UniqueFd receiver(ends[0]);
  CHECK_OK(WriteAll(UniqueFd(ends[1]).get(), "the socket", bytes));
  FrameSocket frames(receiver.get());
  std::string_view body;
  for (uint32_t size = 0; bytes.size() >= sizeof size; bytes.remove_prefix(sizeof size + size)) {
    std::memcpy(&size, bytes.data(), sizeof size);
    const bool whole = size <= bytes.size() - sizeof size;
    FrameSocket::Result result = frames.Receive(body, kFrameLimit);
    CHECK_EQ(result == FrameSocket::kTooLarge, size > kFrameLimit);
    if (result == FrameSocket::kOk) CHECK(body == bytes.substr(sizeof size, size));
    if (result == FrameSocket::kTooLarge) result = frames.Skip();
    CHECK_EQ(result, whole ? FrameSocket::kOk : FrameSocket::kClosed);
    if (!whole) return false;
  }
  CHECK_EQ(frames.Receive(body), FrameSocket::kClosed);
  return bytes.empty();
}

std::string Response(const char* text) {
  v1::LocalResponse response;
  CHECK(google::protobuf::TextFormat::ParseFromString(text, &response));
  return response.SerializeAsString();
}

bool ReadResponse(std::string_view frame, const std::string& folder) {
  for (dropin::Reader reader(frame); reader.Next();) CHECK(LiesWithin(reader.bytes(), frame));
  const dropin::Response response(frame);
  CHECK(LiesWithin(response.body, frame));
  if (response.kind == dropin::Response::kFailure) return true;
  if (response.kind == dropin::Response::kLast) {
    const bool compiled = dropin::DecodeCompiled(response.body).has_value();
    const std::optional<dropin::LibraryState> state = dropin::DecodeCallsReply(response.body).state;
    for (const dropin::LibraryOutput& output : state.value_or(dropin::LibraryState()).outputs)
      CHECK_LE(output.data.size(), output.size + 1);
    return state || compiled;
  }
  if (response.kind == dropin::Response::kDamaged) return false;
  common::Disk disk(folder);
  disk.Restrict({folder});
  bool refused = false;
  const std::optional<std::string> answer = dropin::EncodeAnswer(response.body, disk, refused);
  if (!answer) return false;
  v1::LocalRequest request;
  CHECK(request.ParseFromString(*answer) && request.compile_with_files().has_files());
  for (const v1::File& file : request.compile_with_files().files().files())
    CHECK(file.data().empty() || file.data() == "shown") << "a file outside the roots was read";
  return true;
}

}  // namespace

FuzzTarget FramesTarget(const testing::Scratch& /*folder*/) {
  const std::string small = Framed("a message") + Framed("") + Framed("x");
  return {
      {small, small + Framed(std::string(30'000, 'a')) + Framed(std::string(35'000, 'b')) + small,
       Framed(std::string(kFrameLimit + 1, 'c')) + small},
      ReadFrames};
}

FuzzTarget MessagesTarget(const testing::Scratch& folder) {
  folder.Write("root/inc/a.h", "shown");
  folder.Write("b.h", "hidden");
  return {{Response(R"(compile_with_files { result {
               success: true log: "log" kind: KIND_CUBIN binary: "binary" ptx: "ptx"
               lowered_names { expression: "f<1>" symbol: "_Z1f" }
               cache: CACHE_OUTCOME_HIT timings { compile_seconds: 0.5 } } })"),
           Response(R"(relayed: true compile_with_files { query {
               paths: ["inc/a.h", "inc", "absent/../inc/a.h", "inc/../../b.h"]
               known_paths: ["inc/a.h", "../b.h"] known_stamps: [2, 4] } })"),
           Response(R"(compile_with_files { looked_up { cache: CACHE_OUTCOME_HIT outcome { outputs {
               name: "state" data: "\x12\x09\x0a\001L\x10\x02\x1a\x02ok" } } } })"),
           Response("failure { code: 8 message: 'too many' }")},
          [root = folder / "root"](std::string_view frame) { return ReadResponse(frame, root); }};
}

}  // namespace cujit::fuzz
