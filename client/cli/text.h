#ifndef CUJIT_CLIENT_CLI_TEXT_H_
#define CUJIT_CLIENT_CLI_TEXT_H_

#include <string>

#include "cujit/v1/artifacts.pb.h"
#include "cujit/v1/capabilities.pb.h"
#include "cujit/v1/daemon.pb.h"
#include "cujit/v1/explain.pb.h"

namespace cujit::cli {

// Replies as people read them. Scripts should use --json.

std::string ToText(const v1::CompileResponse& reply);
std::string ToText(const v1::Kernel& kernel);
std::string ToText(const v1::PutArtifactResponse& reply);
std::string ToText(const v1::FindMissingArtifactsResponse& reply);
std::string ToText(const v1::ExplainResponse& reply);
std::string ToText(const v1::GetArtifactResponse& reply);
std::string ToText(const v1::GetCapabilitiesResponse& reply);
std::string ToText(const v1::CanLinkResponse& reply);
std::string ToText(const v1::FindLibraryResponse& reply);
std::string ToText(const v1::InspectResponse& reply);
std::string ToText(const v1::DaemonInfo& daemon);
std::string ToText(const v1::GetStatsResponse& reply);
std::string ToText(const v1::ClearResponse& reply);
std::string ToText(const v1::StopResponse& reply);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_TEXT_H_
