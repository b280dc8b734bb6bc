#include "client/cli/compile.h"

#include <unistd.h>

#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"
#include "client/cli/dependencies.h"
#include "client/cli/inputs.h"
#include "client/cli/json.h"
#include "client/cli/progress.h"
#include "client/cli/text.h"
#include "client/cli/words.h"
#include "client/common/system.h"

namespace cujit::cli {
namespace {

// Prints the log and any error, and writes the files. Gives the text of the report. `label` comes
// before the first line of each.
absl::StatusOr<std::string> Deliver(const v1::CompileResponse& reply, const Arguments& arguments,
                                    const std::string& label = "") {
  std::cerr << reply.log() << (reply.log().empty() || reply.log().ends_with('\n') ? "" : "\n");
  if (!reply.success()) {
    std::cerr << "cujit: " << label << reply.error() << "\n";
    return "";
  }
  // In this order, make never finds a new output beside an old list of what it depends on.
  CUJIT_RETURN_IF_ERROR(WriteDependencies(arguments, reply));
  CUJIT_RETURN_IF_ERROR(WriteOutput(reply.binary(), arguments));
  std::string report = label + ToText(reply);
  for (const v1::Kernel& kernel : reply.kernels())
    report += arguments.resources ? ToText(kernel) : "";
  return report;
}

// A line of the file of variants.
struct Line {
  std::string label;
  // With those of the command line.
  Arguments arguments;
};

// The variant has all of its request but the common inputs.
absl::StatusOr<Arguments> ReadVariant(const std::vector<std::string>& words,
                                      const Arguments& common, v1::Variant& variant) {
  CUJIT_ASSIGN_OR_RETURN(Arguments whole, ParseVariant(common, words));
  Arguments own = whole;
  own.inputs.erase(own.inputs.begin(), own.inputs.begin() + std::ssize(common.inputs));
  if (own.output == "-" || std::ranges::count(own.inputs, "-") > 0)
    return absl::InvalidArgumentError("a variant cannot use standard input or output");
  if (!common.inputs.empty() && own.request.options().name() != common.request.options().name())
    return absl::InvalidArgumentError(
        "--name names the first input, so it belongs on the command line");
  for (std::string& name : std::exchange(own.name_expressions, {}))
    variant.add_name_expressions(std::move(name));
  CUJIT_ASSIGN_OR_RETURN(*variant.mutable_request(),
                         ReadRequest(own, /*has_first_input=*/common.inputs.empty()));
  CUJIT_RETURN_IF_ERROR(CheckNotAnInput(whole.output, whole));
  CUJIT_RETURN_IF_ERROR(PrepareDependencies(whole, *variant.mutable_request()));
  return whole;
}

absl::StatusOr<std::vector<Line>> ReadVariants(const Arguments& common, v1::Batch& batch) {
  CUJIT_ASSIGN_OR_RETURN(const std::string file, ReadArgument(common.variants));
  if (absl::StrContains(file, '\0'))
    return absl::InvalidArgumentError(common.variants + " is not UTF-8 text");
  std::vector<Line> lines;
  std::set<std::string> taken = {RealPath(common.variants)};
  const auto read = [&](std::string_view text, const std::string& place) -> absl::Status {
    CUJIT_ASSIGN_OR_RETURN(const std::vector<std::string> words, SplitWords(text));
    if (words.empty()) return absl::OkStatus();
    CUJIT_ASSIGN_OR_RETURN(Arguments whole, ReadVariant(words, common, *batch.add_variants()));
    for (const std::string& path : {whole.output, DependencyFileOf(whole)}) {
      if (!path.empty() && path != "/dev/null" && !taken.insert(RealPath(path)).second)
        return absl::InvalidArgumentError(
            path + " is the file of variants, or an earlier line also writes it");
    }
    lines.push_back({place + ": ", std::move(whole)});
    return absl::OkStatus();
  };
  int number = 0;
  const std::string clean =
      absl::StrReplaceAll(absl::StripPrefix(file, "\xef\xbb\xbf"), {{"\r\n", "\n"}, {"\r", "\n"}});
  for (const std::string_view text : absl::StrSplit(clean, '\n')) {
    const std::string place = absl::StrCat(common.variants, ":", ++number);
    CUJIT_RETURN_IF_ERROR(WithContext(read(text, place), place));
  }
  if (lines.empty()) return absl::NotFoundError(common.variants + " has no variants");
  return lines;
}

}  // namespace

absl::Status WriteOutput(std::string_view binary, const Arguments& arguments) {
  if (arguments.output.empty()) return absl::OkStatus();
  return AsNo(arguments.output == "-" ? WriteAll(STDOUT_FILENO, "standard output", binary)
                                      : ReplaceFile(arguments.output, binary));
}

absl::Status Print(std::string_view report, const Arguments& arguments) {
  if (arguments.quiet && !arguments.json) return absl::OkStatus();
  return AsNo(
      WriteAll(arguments.output == "-" ? STDERR_FILENO : STDOUT_FILENO, "the report", report));
}

absl::StatusOr<ExitStatus> Compile(const Client& client, const Arguments& arguments,
                                   const CallOptions& call) {
  CUJIT_ASSIGN_OR_RETURN(v1::CompileRequest request, ReadRequest(arguments));
  CUJIT_RETURN_IF_ERROR(PrepareDependencies(arguments, request));
  CUJIT_ASSIGN_OR_RETURN(const v1::CompileResponse reply, [&] {
    const std::string& name = arguments.inputs[0];
    const Progress progress([&] { return absl::StrCat("compiling ", common::LastName(name)); });
    return client.Compile(std::move(request), call);
  }());
  CUJIT_ASSIGN_OR_RETURN(const std::string report, Deliver(reply, arguments));
  CUJIT_RETURN_IF_ERROR(Print(arguments.json ? ToJson(reply) : report, arguments));
  return reply.success() ? kDone : kNo;
}

absl::StatusOr<ExitStatus> CompileVariants(const Client& client, const Arguments& arguments,
                                           const CallOptions& call) {
  v1::Batch batch;
  CUJIT_ASSIGN_OR_RETURN(const std::vector<Line> lines, ReadVariants(arguments, batch));
  CUJIT_ASSIGN_OR_RETURN(v1::CompileRequest common, ReadRequest(arguments));
  *batch.mutable_common()->mutable_inputs() = std::move(*common.mutable_inputs());
  for (v1::Input& input : *batch.mutable_common()->mutable_inputs()) input.clear_name_expressions();
  BatchResults results = client.CompileBatch(std::move(batch), call);
  ExitStatus worst = kDone;
  v1::CompileBatchResponse all;
  for (size_t i = 0; i < lines.size(); ++i) all.add_results()->set_index(i);
  for (size_t done = 0; done < lines.size(); ++done) {
    BatchResults::Result result = [&] {
      const Progress progress([&] { return ProgressBar(done, lines.size()); });
      return *results.Next();
    }();
    const Line& line = lines[result.index];
    v1::VariantResult& row = *all.mutable_results(static_cast<int>(result.index));
    const absl::StatusOr<std::string> report =
        result.reply.ok() ? Deliver(*result.reply, line.arguments, line.label)
                          : result.reply.status();
    if (!report.ok()) {
      std::cerr << "cujit: " << line.label << report.status().message() << "\n";
      row.set_code(report.status().raw_code());
      row.set_message(report.status().message());
      worst = std::max(worst, ExitStatusOf(report.status()));
      continue;
    }
    worst = std::max(worst, result.reply->success() ? kDone : kNo);
    if (!arguments.json) CUJIT_RETURN_IF_ERROR(Print(*report, arguments));
    result.reply->clear_binary();
    if (arguments.json) *row.mutable_reply() = *std::move(result.reply);
  }
  if (arguments.json) CUJIT_RETURN_IF_ERROR(Print(ToJson(all), arguments));
  return worst;
}

}  // namespace cujit::cli
