#include "server/engine/job_runner.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>

#include "absl/log/log.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "server/formats/text.h"

namespace cujit::engine {
namespace {

// A plain compile would end no better.
bool IsFinal(const absl::Status& status) {
  return absl::IsCancelled(status) || absl::IsDeadlineExceeded(status);
}

// A precompiled header forgets which paths were one file, and `#pragma once` can tell.
bool HasAlias(const cache::PathRecords& rows, int precompiled_rows) {
  return std::ranges::any_of(rows, [&](const cache::PathRecord& row) {
    return row.type() == cache::PATH_TYPE_REGULAR && row.same_as() != 0 &&
           row.same_as() <= static_cast<uint32_t>(precompiled_rows);
  });
}

bool HasAlias(const cache::Manifest& all, const cache::Manifest& precompiled) {
  return HasAlias(all.record.toolkit(), precompiled.record.toolkit_size()) ||
         HasAlias(all.record.client(), precompiled.record.client_size());
}

// NVRTC gives an include of the program's own name the program, which the prefix job did not have.
bool MayIncludeItself(const worker::Job& job, const cache::Manifest& precompiled) {
  const worker::JobInput& source = job.inputs(0);
  // With no folder to search, a look-up of <name> leaves no trace in the manifest.
  if (std::ranges::none_of(job.flags(), [](const std::string& flag) {
        return flag.starts_with("-I") || flag.starts_with("--include-path");
      })) {
    const auto mentions = [&](const std::string& text) {
      return absl::StrContains(text, source.name());
    };
    if (mentions(source.data()) ||
        std::ranges::any_of(source.headers(), mentions, &v1::Header::data) ||
        std::ranges::count(precompiled.record.client(), cache::PATH_TYPE_REGULAR,
                           &cache::PathRecord::type) > 0) {
      return true;
    }
  }
  const auto last_name = [](std::string_view path) { return path.substr(path.rfind('/') + 1); };
  const auto is_it = [&](std::string_view path) {
    return last_name(path) == last_name(source.name());
  };
  return std::ranges::any_of(source.headers(), is_it, &v1::Header::name) ||
         std::ranges::any_of(precompiled.record.client(), is_it, &cache::PathRecord::path) ||
         std::ranges::any_of(precompiled.record.toolkit(), is_it, &cache::PathRecord::path);
}

bool NamesThePrefix(const worker::JobResult& result) {
  return std::ranges::any_of(
      std::array{&result.log(), &result.output(), &result.ptx()},
      [](const std::string* bytes) { return absl::StrContains(*bytes, PchTable::kPrefixName); });
}

}  // namespace

JobRun JobRunner::RunWith(const Order& order, const worker::Job& job, JobFiles& files, int pch,
                          const std::function<void(std::string_view)>& scan) {
  const auto resolve = [&](const std::string& path) {
    absl::StatusOr<worker::FileReply> reply = files.Resolve(path);
    if (reply.ok() && scan != nullptr) scan(reply->data());
    return reply;
  };
  absl::StatusOr<worker::JobResult> result =
      workers_.Run(order.setup, {job, resolve, order.stop, pch});
  return {std::move(result), files.manifest(), files.MentionsTime()};
}

std::optional<JobRun> JobRunner::Build(const Order& order, PchTable::Choice& choice) {
  Pch pch{UniqueFd(memfd_create("pch", MFD_CLOEXEC | MFD_ALLOW_SEALING))};
  if (!pch.file.valid()) {
    pchs_.Add(choice, nullptr);
    return std::nullopt;
  }
  bool base_file = false;
  const auto scan = [&](std::string_view text) { base_file |= formats::MentionsBaseFile(text); };
  scan(choice.prefix.inputs(0).data());
  for (const v1::Header& header : choice.prefix.inputs(0).headers()) scan(header.data());
  for (const std::string& flag : choice.prefix.flags())
    scan(flag.substr(flag.starts_with("-D") ? 2 : 0));
  JobFiles files(choice.prefix, order.sources);
  JobRun run = RunWith(order, choice.prefix, files, pch.file.get(), scan);
  pch.manifest = run.manifest;
  // Its headers' warnings would be lost.
  const bool sound = run.result.ok() && run.result->pch_done() && run.result->result_code() == 0 &&
                     run.result->log().empty() && !base_file && !run.mentions_time &&
                     !HasAlias(*pch.manifest, *pch.manifest) &&
                     fcntl(pch.file.get(), F_ADD_SEALS,
                           F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
  if (sound) {
    pch.size = lseek(pch.file.get(), 0, SEEK_END);
    choice.pch = std::make_shared<const Pch>(std::move(pch));
    ++counters_.pch_built;
  }
  pchs_.Add(choice, choice.pch);
  if (IsFinal(run.result.status())) return run;
  return sound ? Use(order, choice) : std::nullopt;
}

std::optional<JobRun> JobRunner::Use(const Order& order, const PchTable::Choice& choice) {
  const Pch& pch = *choice.pch;
  if (MayIncludeItself(order.job, *pch.manifest)) return std::nullopt;
  worker::Job job = order.job;
  job.set_pch(worker::PCH_ROLE_USE);
  JobFiles files(job, order.sources);
  if (!order.client_holds(pch.manifest->record.client()) ||
      !files.Replay(*pch.manifest).value_or(false)) {
    pchs_.Drop(choice);
    return std::nullopt;
  }
  // Opened anew, so that workers do not share an offset.
  const UniqueFd file(
      open(absl::StrCat("/proc/self/fd/", pch.file.get()).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return std::nullopt;
  JobRun run = RunWith(order, job, files, file.get());
  if (IsFinal(run.result.status())) return run;
  // A compile error is no fault of the header's, but only a plain compile is sure to word it right.
  if (run.result.ok() && run.result->pch_done() && !run.result->error().empty())
    return std::nullopt;
  if (!run.result.ok() || !run.result->pch_done() || NamesThePrefix(*run.result) ||
      HasAlias(*run.manifest, *pch.manifest)) {
    ++counters_.pch_distrusted;
    pchs_.Drop(choice);
    return std::nullopt;
  }
  ++counters_.pch_used;
  return run;
}

std::optional<JobRun> JobRunner::TryPch(const Order& order) {
  std::optional<PchTable::Choice> choice = pchs_.Choose(order.job);
  if (!choice) return std::nullopt;
  return choice->pch == nullptr ? Build(order, *choice) : Use(order, *choice);
}

JobRun JobRunner::Run(const Order& order) {
  // Debug information and LTO-IR keep the names of files in forms that cannot be checked here.
  if (order.may_use_pch && !order.job.records_places() && order.job.output() != v1::KIND_LTOIR) {
    if (std::optional<JobRun> run = TryPch(order)) return *std::move(run);
  }
  JobFiles files(order.job, order.sources);
  return RunWith(order, order.job, files, /*pch=*/-1);
}

}  // namespace cujit::engine
