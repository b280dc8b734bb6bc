#ifndef CUJIT_CLIENT_CPP_CLIENT_H_
#define CUJIT_CLIENT_CPP_CLIENT_H_

#include <memory>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cujit/v1/capabilities.pb.h"
#include "cujit/v1/compile.pb.h"
#include "cujit/v1/daemon.pb.h"

namespace cujit {

struct ClientOptions {
  // "unix:PATH" or "HOST:PORT": use that daemon and start none. Default: CUJIT_ADDRESS. With
  // neither, the client uses the daemon of `dir`.
  std::string address;
  // Default: CUJIT_DIR, then the user's cache folder.
  std::string dir;
  // Whether to start the daemon of `dir` when it is not running. It leaves again when idle.
  bool start_daemon = true;
  // The cujitd to start. Default: CUJIT_DAEMON, then the one beside this program, then PATH.
  std::string daemon_program;
};

struct CallOptions {
  absl::Duration timeout = absl::InfiniteDuration();
  // Cancels the call, from any thread.
  std::stop_token stop;
  // For Compile: whether includes may find this process's files, as they would under NVRTC here.
  // Another user's daemon is shown only the include folders, the sources' folders and the working
  // directory.
  bool local_files = true;
};

// A connection to cujitd. proto/cujit/v1/services.proto describes each call and its statuses: note
// that a compile error is an OK reply whose success() is false.
//
// It connects on first use, and again if the daemon has gone. Thread-safe. Like anything built on
// gRPC it must not be used in the child of a fork.
//
// A request's working_directory defaults to this process's. Its `toolkit` is told of this process's
// virtual environment, conda environment and CUDA_HOME, if the daemon is the user's own.
class Client {
 public:
  explicit Client(ClientOptions options = {});
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  ~Client();

  absl::StatusOr<v1::CompileResponse> Compile(v1::CompileRequest request,
                                              const CallOptions& call = {}) const;
  absl::StatusOr<v1::GetArtifactResponse> GetArtifact(const std::string& digest,
                                                      const CallOptions& call = {}) const;
  absl::StatusOr<v1::GetCapabilitiesResponse> GetCapabilities(
      v1::GetCapabilitiesRequest request = {}, const CallOptions& call = {}) const;
  absl::StatusOr<v1::CanLinkResponse> CanLink(v1::CanLinkRequest request,
                                              const CallOptions& call = {}) const;
  absl::StatusOr<v1::FindLibraryResponse> FindLibrary(v1::FindLibraryRequest request,
                                                      const CallOptions& call = {}) const;
  absl::StatusOr<v1::InspectResponse> Inspect(const v1::InspectRequest& request,
                                              const CallOptions& call = {}) const;
  absl::StatusOr<v1::GetStatsResponse> GetStats(const CallOptions& call = {}) const;
  absl::StatusOr<v1::ClearResponse> Clear(const CallOptions& call = {}) const;

  // Waits until a local daemon has exited. Never starts one: with none running, the pid is 0.
  absl::StatusOr<v1::StopResponse> Stop(const CallOptions& call = {}) const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace cujit

#endif  // CUJIT_CLIENT_CPP_CLIENT_H_
