#include "client/cli/entry_flags.h"

#include "absl/strings/escaping.h"
#include "base/flag_values.h"

namespace cujit::cli {
namespace {

CLI::Option* AddIds(CLI::App& app, v1::EntryFilter& filter) {
  return app
      .add_option_function<std::vector<std::string>>(
          "ID",
          [&filter](const std::vector<std::string>& ids) {
            for (const std::string& id : ids) filter.add_ids(absl::CHexEscape(id));
          },
          "An entry's id or an output's digest, or its first 4 or more digits")
      ->type_name("");
}

void AddConditions(CLI::App& app, v1::EntryFilter& filter) {
  AddEach(app, "--tool", "TOOL", "Only this tool's, as nvrtc, nvcc or triton",
          [&](const std::string& text) {
            // An empty variable in a script must not widen what `rm` takes.
            if (text.empty()) throw CLI::ValidationError("--tool needs a name");
            filter.set_tool(absl::CHexEscape(text));
          });
  AddEach(app, "--user", "USER", "Only this user's: a name, a number, cert:NAME or token",
          [&](const std::string& text) {
            const std::optional<std::string> user = ParseUser(text);
            if (!user) throw CLI::ValidationError("--user: there is no user called '" + text + "'");
            filter.set_user(*user);
          });
  app.add_option_function<uint64_t>(
         "--larger-than", [&](uint64_t bytes) { filter.set_min_size_bytes(bytes); },
         "Only those of at least this size, as 10M")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
      ->type_name("SIZE");
  const auto add_time = [&](const std::string& flag, const std::string& help,
                            void (v1::EntryFilter::*set)(double)) {
    AddEach(app, flag, "TIME", help, [flag, set, &filter](const std::string& text) {
      const std::optional<absl::Duration> time = ParseTime(text);
      if (!time)
        throw CLI::ValidationError(flag + ": '" + text + "' is not a time such as 90s, 10m or 7d");
      (filter.*set)(absl::ToDoubleSeconds(*time));
    });
  };
  add_time("--older-than", "Only those made at least so long ago, as 7d",
           &v1::EntryFilter::set_min_age_seconds);
  add_time("--unused-for", "Only those not used for so long",
           &v1::EntryFilter::set_min_unused_seconds);
  add_time("--slower-than", "Only those that took at least so long to compile",
           &v1::EntryFilter::set_min_compile_seconds);
}

}  // namespace

void AddList(CLI::App& app, Arguments& arguments) {
  v1::ListEntriesRequest& list = arguments.list;
  AddIds(app, *list.mutable_filter());
  AddConditions(app, *list.mutable_filter());
  AddEach(
      app, "--sort", "use|age|size|time",
      "First the last used (the default), the newest, the largest, or the slowest to compile",
      [&](const std::string& text) {
        const std::map<std::string, v1::EntryOrder> orders = {
            {"use", v1::ENTRY_ORDER_USE},
            {"age", v1::ENTRY_ORDER_AGE},
            {"size", v1::ENTRY_ORDER_SIZE},
            {"time", v1::ENTRY_ORDER_COMPILE_TIME}};
        if (!orders.contains(text))
          throw CLI::ValidationError("--sort: '" + text + "' is not one of use, age, size, time");
        list.set_order(orders.at(text));
      });
  app.add_flag_callback("-r,--reverse", [&] { list.set_reverse(true); }, "Turn the order round");
  app.add_option("-n,--limit", arguments.limit, "List so many; 0 for all. Default: 50")
      ->type_name("N");
  AddEach(app, "--page-token", "TOKEN", "Go on from the next_page_token that --json has given",
          [&](const std::string& text) { list.set_page_token(absl::CHexEscape(text)); });
}

void AddShow(CLI::App& app, Arguments& arguments) {
  AddIds(app, *arguments.list.mutable_filter())->required();
}

void AddRemove(CLI::App& app, Arguments& arguments) {
  AddIds(app, *arguments.list.mutable_filter());
  AddConditions(app, *arguments.list.mutable_filter());
}

}  // namespace cujit::cli
