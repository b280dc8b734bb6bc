#include "server/api/artifacts.h"

#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "server/api/labels.h"
#include "server/api/request_reader.h"

namespace cujit::api {
namespace {

absl::StatusOr<std::string> ReceiveAll(const v1::PutArtifactRequest& first, UploadStream& rest) {
  std::string bytes;
  bytes.reserve(first.size());
  bytes = first.data();
  for (v1::PutArtifactRequest piece; bytes.size() < first.size();) {
    CUJIT_RETURN_IF_ERROR(WithContext(
        rest.Transfer(nullptr, &piece),
        absl::StrCat("the upload ends after ", bytes.size(), " of ", first.size(), " bytes")));
    if (piece.data().empty()) return absl::InvalidArgumentError("a piece of the upload is empty");
    bytes += piece.data();
  }
  if (bytes.size() == first.size()) return bytes;
  return absl::InvalidArgumentError(
      absl::StrCat("the upload has more than the ", first.size(), " bytes of its `size`"));
}

// As the output of an entry, so that it is evicted, exported and shared as any result is.
bool Store(Daemon& daemon, const plan::Content& content, const Call& call) {
  v1::Outcome outcome;
  v1::Output& output = *outcome.add_outputs();
  output.set_name(tools::cuda::kCode);
  output.set_data(ShareBytes(content.bytes, content.owner));
  output.set_digest(content.digest->bytes());
  const cache::Key key = Daemon::KeyOfUpload(*content.digest);
  const auto manifest = cache::Manifest::Of({});
  cache::Candidate first;
  if (call.peer.uid) first.set_user(*call.peer.uid);
  *first.mutable_label() = NewLabel("upload", key, *manifest, call.peer.user);
  // It stays its first uploader's, or any user could take it over and remove it.
  for (cache::Candidate& earlier : daemon.disk.Candidates(key)) first = std::move(earlier);
  return daemon.engine.Publish(
      key, std::make_shared<const cache::Entry>(
               manifest, std::move(outcome),
               first.has_user() ? std::optional(first.user()) : std::nullopt, first.label()));
}

}  // namespace

absl::StatusOr<v1::PutArtifactResponse> PutArtifact(Daemon& daemon,
                                                    const v1::PutArtifactRequest& first,
                                                    UploadStream& rest, const Call& call) {
  CUJIT_RETURN_IF_ERROR(Require(Peer::kUser, call.peer));
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(first));
  if (first.size() == 0)
    return absl::InvalidArgumentError("the upload is empty, or its first piece has no `size`");
  CUJIT_RETURN_IF_ERROR(CheckLimit(first.size(), daemon.options.limits.max_artifact_bytes(),
                                   "bytes to upload", "--max-artifact-size"));
  std::optional<cache::Digest> expected;
  if (!first.digest().empty()) {
    CUJIT_ASSIGN_OR_RETURN(expected, cache::Digest::FromHex(first.digest()));
  }
  CUJIT_ASSIGN_OR_RETURN(Admission::Ticket ticket,
                         daemon.admission.Admit(0, HeldArtifacts::CostOf(first.size())));
  CUJIT_ASSIGN_OR_RETURN(std::string bytes, ReceiveAll(first, rest));
  daemon.uploaded_bytes.Add(bytes.size());
  plan::Content content = plan::Content::Own(std::move(bytes));
  content.digest = cache::Digest::Of(content.bytes);
  if (expected && expected != content.digest) {
    return absl::DataLossError(absl::StrCat("the upload has the digest ", content.digest->Hex(),
                                            ", and not ", expected->Hex()));
  }
  v1::PutArtifactResponse reply;
  reply.set_digest(content.digest->Hex());
  reply.set_size(content.bytes.size());
  reply.set_stored(!first.transient() && Store(daemon, content, call));
  if (!reply.stored()) daemon.held.Hold(std::move(content), std::move(ticket), /*stored=*/false);
  return reply;
}

absl::StatusOr<v1::FindMissingArtifactsResponse> FindMissingArtifacts(
    Daemon& daemon, const v1::FindMissingArtifactsRequest& request, const Call& call) {
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request));
  CUJIT_RETURN_IF_ERROR(CheckLimit(request.digests_size(), daemon.options.limits.max_variants(),
                                   "digests", "--max-variants"));
  daemon.engine.Flush();
  v1::FindMissingArtifactsResponse reply;
  for (const std::string& hex : request.digests()) {
    if (call.stop.stop_requested()) return absl::CancelledError("the request was cancelled");
    CUJIT_ASSIGN_OR_RETURN(const cache::Digest digest, cache::Digest::FromHex(hex));
    const std::optional<plan::Content> held =
        call.peer.role >= Peer::kUser ? daemon.FindHeld(digest) : std::nullopt;
    // Whoever hears that the node has it will not upload it, so it must last.
    if (held && daemon.held.MarkStored(digest)) Store(daemon, *held, call);
    if (!held && !daemon.FindStored(digest)) reply.add_digests(hex);
  }
  return reply;
}

absl::StatusOr<v1::GetArtifactResponse> GetArtifact(Daemon& daemon,
                                                    const v1::GetArtifactRequest& request,
                                                    const Call& /*call*/) {
  constexpr uint64_t kRoomForOtherFields = 1024;
  CUJIT_ASSIGN_OR_RETURN(const plan::Content output, daemon.FindOutput(request.digest()));
  if (request.offset() > output.bytes.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("offset is beyond the artifact's ", output.bytes.size(), " bytes"));
  }
  v1::GetArtifactResponse reply;
  reply.set_digest(output.digest->Hex());
  reply.set_kind(formats::ReadModule(output.bytes).value_or(formats::Module()).kind);
  reply.set_binary(output.bytes.substr(
      request.offset(), request.has_offset()
                            ? daemon.options.limits.max_message_bytes() - kRoomForOtherFields
                            : std::string_view::npos));
  reply.set_size(output.bytes.size());
  return reply;
}

}  // namespace cujit::api
