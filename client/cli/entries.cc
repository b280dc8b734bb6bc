#include "client/cli/entries.h"

#include <pwd.h>

#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "client/cli/display.h"

namespace cujit::cli {
namespace {

constexpr size_t kShortId = 12;

std::string OrUnknown(std::string_view text) { return text.empty() ? "-" : Printable(text); }

std::string UserName(std::string_view user) {
  uid_t number = 0;
  const bool is_local = user.starts_with("uid:") && absl::SimpleAtoi(user.substr(4), &number);
  const passwd* found = is_local ? getpwuid(number) : nullptr;
  return OrUnknown(found == nullptr ? user : found->pw_name);
}

absl::Time TimeOf(double since_1970) { return absl::UnixEpoch() + absl::Seconds(since_1970); }

// In its largest unit, as "3h".
std::string Ago(double time) {
  if (time == 0) return "-";
  const int64_t seconds = std::max<int64_t>(0, absl::ToInt64Seconds(absl::Now() - TimeOf(time)));
  for (const auto& [unit, size] : {std::pair("d", 86400), {"h", 3600}, {"m", 60}}) {
    if (seconds >= size) return absl::StrCat(seconds / size, unit);
  }
  return absl::StrCat(seconds, "s");
}

std::string Date(double time) {
  return time == 0 ? "-"
                   : absl::FormatTime("%Y-%m-%d %H:%M:%S %Z", TimeOf(time), absl::LocalTimeZone());
}

std::string Paragraph(const v1::CacheEntry& entry) {
  const v1::EntryDetails& details = entry.details();
  std::string out;
  Row(out, "id", Printable(entry.id()));
  Row(out, "name", OrUnknown(entry.name()));
  Row(out, "tool", OrUnknown(entry.tool()));
  if (!details.arguments().empty()) Row(out, "arguments", Printable(details.arguments()));
  Row(out, "user", UserName(entry.user()),
      details.handed_in()
          ? " (made by a client, so it serves only this user and those who trust it)"
          : " (made by the daemon, so it serves every user)");
  Row(out, "made", Date(entry.made_at()), ", in ", Time(entry.compile_seconds()));
  Row(out, "last used", Date(entry.used_at()));
  if (!details.error().empty()) Row(out, "error", Printable(details.error()));
  for (const v1::EntryDetails::Output& output : details.outputs()) {
    Row(out, "output", Printable(output.name()), ", ", Size(output.size_bytes()), ", digest ",
        Printable(output.digest()));
  }
  for (const std::string& file : details.files()) Row(out, "depends on", Printable(file));
  for (const std::string_view line : absl::StrSplit(details.log(), '\n', absl::SkipEmpty()))
    Row(out, "log", Printable(line));
  return out;
}

std::string Table(const v1::ListEntriesResponse& reply) {
  static constexpr std::string_view kColumns = "%-12s  %-9s  %-10s %10s  %4s  %4s  %8s  %s\n";
  std::string out = reply.entries().empty()
                        ? ""
                        : absl::StrFormat(kColumns, "ID", "TOOL", "USER", "SIZE", "AGE", "USED",
                                          "COMPILE", "NAME");
  std::map<std::string, std::string> names;
  for (const v1::CacheEntry& entry : reply.entries()) {
    std::string& user = names[entry.user()];
    if (user.empty()) user = UserName(entry.user());
    absl::StrAppendFormat(&out, kColumns, Printable(entry.id().substr(0, kShortId)),
                          OrUnknown(entry.tool()), user, Size(entry.size_bytes()),
                          Ago(entry.made_at()), Ago(entry.used_at()), Time(entry.compile_seconds()),
                          OrUnknown(entry.name()));
  }
  absl::StrAppend(&out, reply.total_entries(), " entries, ", Size(reply.total_size_bytes()));
  if (!reply.next_page_token().empty())
    absl::StrAppend(&out, "; ", reply.entries_size(), " shown (--limit 0 shows all)");
  return out + "\n";
}

}  // namespace

absl::StatusOr<v1::ListEntriesResponse> List(const Client& client, v1::ListEntriesRequest request,
                                             uint32_t limit, const CallOptions& call) {
  const absl::Time deadline = absl::Now() + call.timeout;
  v1::ListEntriesResponse all;
  for (uint32_t left = limit == 0 ? UINT32_MAX : limit; left > 0;) {
    request.set_page_size(left);
    CUJIT_ASSIGN_OR_RETURN(const v1::ListEntriesResponse page,
                           client.ListEntries(request, {.timeout = deadline - absl::Now()}));
    all.MergeFrom(page);
    all.set_next_page_token(page.next_page_token());
    request.set_page_token(page.next_page_token());
    left =
        page.next_page_token().empty() ? 0 : left - std::min<uint32_t>(left, page.entries_size());
  }
  return all;
}

std::string ToText(const v1::ListEntriesResponse& reply) {
  if (reply.entries().empty() || !reply.entries(0).has_details()) return Table(reply);
  std::string out;
  for (const v1::CacheEntry& entry : reply.entries())
    absl::StrAppend(&out, out.empty() ? "" : "\n", Paragraph(entry));
  return out;
}

std::string ToText(const v1::RemoveEntriesResponse& reply) {
  return absl::StrCat("removed ", reply.entries(), " entries, which frees ",
                      Size(reply.freed_bytes()), "\n",
                      reply.entries() > 0 && reply.may_be_elsewhere()
                          ? "A seed or the shared cache may still serve them.\n"
                          : "");
}

}  // namespace cujit::cli
