#include "client/cli/commands.h"

#include <algorithm>
#include <iostream>

#include "absl/time/clock.h"
#include "base/status.h"
#include "client/cli/compile.h"
#include "client/cli/doctor.h"
#include "client/cli/entries.h"
#include "client/cli/inputs.h"
#include "client/cli/json.h"
#include "client/cli/nodes.h"
#include "client/cli/progress.h"
#include "client/cli/run.h"
#include "client/cli/text.h"
#include "client/cli/transfer.h"
#include "client/cli/warm.h"
#include "client/common/system.h"
#include "client/cpp/client.h"

namespace cujit::cli {
namespace {

class Runner {
 public:
  explicit Runner(const Arguments& arguments)
      : arguments_(arguments), call_{.timeout = arguments.timeout} {}

  absl::StatusOr<ExitStatus> Run() const {
    switch (arguments_.command) {
      case Command::kCompile:
        return arguments_.variants.empty() ? Compile(client_, arguments_, call_)
                                           : CompileVariants(client_, arguments_, call_);
      case Command::kExplain:
        return Explain();
      case Command::kRun:
        CUJIT_RETURN_IF_ERROR(RunUnderDropIn(arguments_));
        return kDone;
      case Command::kWarm: {
        const absl::StatusOr<WarmReport> report = Warm(arguments_);
        return Report(report,
                      report.ok() && report->failed() == 0 && !report->cut_short() ? kDone : kNo);
      }
      case Command::kExport:
        return Report(Export(client_, arguments_.output, /*run=*/"", call_));
      case Command::kImport:
        return Report(Import(client_, arguments_.inputs[0], call_));
      case Command::kFetch:
        return Fetch();
      case Command::kPut:
        return Put();
      case Command::kMissing: {
        const auto reply = client_.FindMissingArtifacts(arguments_.inputs, call_);
        return Report(reply, reply.ok() && reply->digests().empty() ? kDone : kNo);
      }
      case Command::kCaps:
        return Caps();
      case Command::kCanLink:
        return CanLink();
      case Command::kFindLib:
        return FindLib();
      case Command::kInspect:
        return Inspect();
      case Command::kList:
        return Report(List(client_, arguments_.list, arguments_.limit, call_));
      case Command::kShow: {
        v1::ListEntriesRequest request = arguments_.list;
        request.set_details(true);
        return Report(List(client_, std::move(request), /*limit=*/0, call_));
      }
      case Command::kRemove:
        return Report(client_.RemoveEntries(arguments_.list.filter(), call_));
      case Command::kStats:
        return Report(client_.GetStats(call_));
      case Command::kClear:
        return Report(client_.Clear(call_));
      case Command::kStart: {
        CUJIT_ASSIGN_OR_RETURN(const v1::GetStatsResponse stats, client_.GetStats(call_));
        return Report<v1::DaemonInfo>(stats.daemon());
      }
      case Command::kStop:
        return Report(client_.Stop(call_));
      case Command::kDoctor: {
        const DoctorReport report = Examine(client_, call_);
        return Report<DoctorReport>(report, HasAProblem(report) ? kNo : kDone);
      }
    }
    return kWrongUsage;
  }

 private:
  template <typename Reply>
  absl::StatusOr<ExitStatus> Report(const absl::StatusOr<Reply>& reply,
                                    ExitStatus status = kDone) const {
    if (!reply.ok()) return reply.status();
    CUJIT_RETURN_IF_ERROR(Print(arguments_.json ? ToJson(*reply) : ToText(*reply), arguments_));
    return status;
  }

  absl::StatusOr<ExitStatus> Fetch() const {
    const absl::StatusOr<v1::GetArtifactResponse> reply =
        client_.GetArtifact(arguments_.inputs[0], call_);
    if (reply.ok()) CUJIT_RETURN_IF_ERROR(WriteOutput(reply->binary(), arguments_));
    return Report(reply);
  }

  absl::StatusOr<ExitStatus> Put() const {
    for (const std::string& argument : arguments_.inputs) {
      CUJIT_ASSIGN_OR_RETURN(const std::string bytes, ReadArgument(argument));
      const absl::StatusOr<v1::PutArtifactResponse> reply = [&] {
        const Progress progress(
            [&] { return absl::StrCat("uploading ", common::LastName(argument)); });
        return client_.PutArtifact(bytes, call_);
      }();
      CUJIT_RETURN_IF_ERROR(WithContext(Report(reply).status(), argument));
      if (reply->stored()) continue;
      std::cerr << "cujit: warning: the cache has no room for " << argument
                << " (cujitd --max-size), so the daemon keeps it only while it is in use\n";
    }
    return kDone;
  }

  absl::StatusOr<ExitStatus> Explain() const {
    if (!arguments_.variants.empty())
      return absl::InvalidArgumentError("explain takes one request, and no --variants");
    CUJIT_ASSIGN_OR_RETURN(v1::CompileRequest request, ReadRequest(arguments_));
    const absl::StatusOr<v1::ExplainResponse> reply = client_.Explain(std::move(request), call_);
    return Report(reply, reply.ok() && reply->hit() ? kDone : kNo);
  }

  absl::StatusOr<ExitStatus> Caps() const {
    v1::GetCapabilitiesRequest request;
    *request.mutable_toolkit() = arguments_.request.toolkit();
    if (arguments_.inputs.empty()) return Report(client_.GetCapabilities(request, call_));
    const NodesReport report = SurveyNodes(arguments_.inputs, request, call_);
    const bool none_answers = std::ranges::none_of(
        report.nodes(), [](const Node& node) { return node.problem().empty(); });
    return Report<NodesReport>(report, none_answers ? kServiceFailed : kDone);
  }

  absl::StatusOr<ExitStatus> CanLink() const {
    v1::CanLinkRequest request;
    CUJIT_ASSIGN_OR_RETURN(*request.mutable_compile(), ReadRequest(arguments_));
    request.mutable_formats()->Assign(arguments_.formats.begin(), arguments_.formats.end());
    const absl::StatusOr<v1::CanLinkResponse> reply = client_.CanLink(std::move(request), call_);
    return Report(reply, reply.ok() && reply->can_link() ? kDone : kNo);
  }

  absl::StatusOr<ExitStatus> FindLib() const {
    v1::FindLibraryRequest request;
    *request.mutable_library() = arguments_.request.libraries(0);
    *request.mutable_toolkit() = arguments_.request.toolkit();
    request.set_arch(arguments_.request.options().arch());
    return Report(client_.FindLibrary(request, call_));
  }

  absl::StatusOr<ExitStatus> Inspect() const {
    v1::InspectRequest request;
    CUJIT_ASSIGN_OR_RETURN(*request.mutable_input(), ReadInput(arguments_.inputs[0]));
    return Report(client_.Inspect(request, call_));
  }

  const Arguments& arguments_;
  const CallOptions call_;
  const Client client_{{.session = false}};
};

}  // namespace

ExitStatus Run(const Arguments& arguments) {
  if (arguments.quiet) Progress::Silence();
  const absl::Time start = absl::Now();
  const absl::StatusOr<ExitStatus> result = Runner(arguments).Run();
  if (result.ok()) return *result;
  const absl::Status& status = result.status();
  std::cerr << "cujit: " << status.message();
  if (absl::IsDeadlineExceeded(status) && absl::Now() - start >= arguments.timeout)
    std::cerr << " (--timeout " << arguments.timeout << ")";
  std::cerr << "\n";
  return ExitStatusOf(status);
}

}  // namespace cujit::cli
