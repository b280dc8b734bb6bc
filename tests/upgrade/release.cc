#include "tests/upgrade/release.h"

#include <endian.h>

#include <cstring>
#include <filesystem>
#include <set>

#include "absl/log/check.h"
#include "client/common/system.h"
#include "proto/framing.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> FramesIn(const std::string& path) {
  const std::string bytes = Slurp(path);
  std::vector<std::string> frames;
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint32_t) + frames.back().size()) {
    uint32_t size = 0;
    std::memcpy(&size, &bytes[at], sizeof size);
    frames.push_back(bytes.substr(at + sizeof size, le32toh(size)));
  }
  return frames;
}

// Appends the calls of one process. `stem` is the path of its two files, without the extension.
void ReadCalls(const fs::path& stem, std::vector<OldCall>& calls) {
  const std::vector<std::string> sent = FramesIn(stem.string() + ".sent");
  const std::vector<std::string> got = FramesIn(stem.string() + ".got");
  CHECK_EQ(sent.size(), got.size()) << stem;
  const std::string numbered = stem.filename();
  OldCall call{.name = numbered.substr(numbered.find('-') + 1)};
  for (size_t i = 0; i < sent.size(); ++i) {
    v1::LocalRequest request;
    CHECK(request.ParseFromString(sent[i])) << stem;
    if (const v1::CompileWithFilesResponse& last = call.response.compile_with_files();
        last.has_query()) {
      for (int path = 0; path < last.query().paths_size(); ++path)
        call.files[last.query().paths(path)] = request.compile_with_files().files().files(path);
    } else {
      call.frame = sent[i];
      call.request = request;
    }
    CHECK(call.response.ParseFromString(got[i])) << stem;
    if (!call.response.compile_with_files().has_query()) calls.push_back(call);
  }
}

}  // namespace

Release::Release(std::string_view archive) {
  // The drop-in's messages name an NVRTC there, and a daemon would load whatever it found.
  CHECK(!fs::exists("/tmp/cujit-release")) << "Remove /tmp/cujit-release, or let capture.py end";
  const Outcome unpacked = Execute({.arguments = {"/usr/bin/env", "tar", "--no-same-owner", "-xzf",
                                                  Runfile("tests/upgrade/").append(archive)},
                                    .folder = folder_.path()});
  CHECK_EQ(unpacked.status, 0) << unpacked.err;
  std::set<fs::path> stems;
  for (fs::path path : fs::directory_iterator(folder_ / "calls"))
    stems.insert(path.replace_extension());
  for (const fs::path& stem : stems) ReadCalls(stem, calls_);
}

v1::LocalResponse Replay(const OldCall& call, const Daemon& daemon) {
  ucred peer{};
  const UniqueFd socket = common::ConnectTo(daemon.local_socket(), peer);
  FrameSocket frames(socket.get());
  CHECK_EQ(frames.Send(call.frame), FrameSocket::kOk);
  while (true) {
    v1::LocalResponse response;
    CHECK_OK(ReceiveMessage(frames, response)) << daemon.Log();
    if (response.method_case() == v1::LocalResponse::METHOD_NOT_SET) continue;
    if (!response.compile_with_files().has_query()) return response;
    // No file changed while a process ran, so the known paths need no answer.
    v1::LocalRequest answer;
    v1::FileAnswer& files = *answer.mutable_compile_with_files()->mutable_files();
    for (const std::string& path : response.compile_with_files().query().paths()) {
      v1::File& file = *files.add_files();
      file.set_type(v1::FILE_TYPE_ABSENT);
      if (call.files.contains(path)) file = call.files.at(path);
    }
    CHECK_OK(SendMessage(frames, answer));
  }
}

}  // namespace cujit::testing
