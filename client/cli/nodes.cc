#include "client/cli/nodes.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cpp/client.h"

namespace cujit::cli {
namespace {

using Strings = std::vector<std::string>;

// The empty version is the oldest.
bool IsOlder(const std::string& a, const std::string& b) {
  return strverscmp(a.c_str(), b.c_str()) < 0;
}

// What one node takes, with any of its toolkits.
struct Offer {
  explicit Offer(const v1::GetCapabilitiesResponse& node) {
    for (const v1::Toolkit& toolkit : node.toolkits()) {
      max_ptx = std::max(max_ptx, toolkit.max_ptx(), IsOlder);
      max_ltoir = std::max(max_ltoir, toolkit.max_ltoir(), IsOlder);
      compiles |= !toolkit.nvrtc().version().empty();
      versions.push_back(toolkit.version());
      archs.insert(archs.end(), toolkit.archs().begin(), toolkit.archs().end());
    }
    for (const v1::Gpu& gpu : node.gpus()) {
      max_ptx = std::max(max_ptx, node.driver().max_ptx(), IsOlder);
      gpus.push_back(gpu.arch());
      archs.push_back(gpu.arch());
    }
    for (Strings* list : {&versions, &gpus, &archs}) {
      std::ranges::sort(*list, IsOlder);
      list->erase(std::ranges::unique(*list).begin(), list->end());
    }
  }

  std::string max_ptx;
  std::string max_ltoir;
  bool compiles = false;
  Strings versions;
  Strings gpus;
  Strings archs;
};

void FindCommonGround(NodesReport& report) {
  std::optional<Offer> all;
  for (const Node& node : report.nodes()) {
    if (!node.problem().empty()) continue;
    const Offer offer(node.capabilities());
    if (!all) all = offer;
    all->max_ptx = std::min(all->max_ptx, offer.max_ptx, IsOlder);
    all->max_ltoir = std::min(all->max_ltoir, offer.max_ltoir, IsOlder);
    all->compiles &= offer.compiles;
    std::erase_if(all->archs, [&](const std::string& arch) {
      return std::ranges::count(offer.archs, arch) == 0;
    });
  }
  if (!all) return;
  report.set_format(!all->max_ltoir.empty() ? v1::KIND_LTOIR
                    : !all->max_ptx.empty() ? v1::KIND_PTX
                    : all->compiles         ? v1::KIND_SOURCE
                                            : v1::KIND_UNSPECIFIED);
  report.set_max_ptx(all->max_ptx);
  report.set_max_ltoir(all->max_ltoir);
  report.mutable_archs()->Assign(all->archs.begin(), all->archs.end());
}

std::string OrNone(const std::string& text) { return text.empty() ? "none" : text; }

// A row's last cell takes whatever room it needs.
std::string Table(const std::vector<Strings>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const Strings& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string out;
  for (const Strings& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      absl::StrAppend(&out, row[i],
                      i + 1 < row.size() ? std::string(widths[i] + 2 - row[i].size(), ' ') : "\n");
  }
  return out;
}

}  // namespace

NodesReport SurveyNodes(const Strings& addresses, const v1::GetCapabilitiesRequest& request,
                        CallOptions call) {
  if (call.timeout == absl::InfiniteDuration()) call.timeout = absl::Seconds(10);
  NodesReport report;
  std::vector<std::jthread> askers;
  for (const std::string& address : addresses) {
    Node* node = report.add_nodes();
    node->set_address(address);
    askers.emplace_back([&, node] {
      const absl::StatusOr<v1::GetCapabilitiesResponse> reply =
          Client({.address = node->address(), .start_daemon = false})
              .GetCapabilities(request, call);
      if (reply.ok()) *node->mutable_capabilities() = *reply;
      node->set_problem(reply.ok() || !reply.status().message().empty() ? reply.status().message()
                                                                        : "it failed");
    });
  }
  askers.clear();
  FindCommonGround(report);
  return report;
}

std::string ToText(const NodesReport& report) {
  std::vector<Strings> rows = {{"node", "gpus", "driver", "toolkits", "PTX", "LTO-IR"}};
  size_t answered = 0;
  for (const Node& node : report.nodes()) {
    const Offer offer(node.capabilities());
    answered += node.problem().empty();
    rows.push_back(!node.problem().empty()
                       ? Strings{node.address(), "unreachable: " + node.problem()}
                       : Strings{node.address(), OrNone(absl::StrJoin(offer.gpus, ",")),
                                 OrNone(node.capabilities().driver().version()),
                                 OrNone(absl::StrJoin(offer.versions, ",")), OrNone(offer.max_ptx),
                                 OrNone(offer.max_ltoir)});
  }
  if (answered == 0) return Table(rows);
  const std::string format = report.format() == v1::KIND_LTOIR
                                 ? absl::StrCat("LTO-IR up to CUDA ", report.max_ltoir(),
                                                ", and PTX up to ", report.max_ptx())
                             : report.format() == v1::KIND_PTX    ? "PTX up to " + report.max_ptx()
                             : report.format() == v1::KIND_SOURCE ? "CUDA C++ only"
                                                                  : "no format";
  return absl::StrCat(Table(rows), "\nall ", answered, " that answered accept ", format,
                      "\ntargets: ", OrNone(absl::StrJoin(report.archs(), " ")), "\n");
}

}  // namespace cujit::cli
