#ifndef CUJIT_CLIENT_CLI_NODES_H_
#define CUJIT_CLIENT_CLI_NODES_H_

#include "client/cli/reports.pb.h"
#include "client/cpp/options.h"

namespace cujit::cli {

// Asks all the daemons at once. One that does not answer in time is a row with a problem.
NodesReport SurveyNodes(const std::vector<std::string>& addresses,
                        const v1::GetCapabilitiesRequest& request, CallOptions call);

std::string ToText(const NodesReport& report);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_NODES_H_
