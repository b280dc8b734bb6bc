#include "server/engine/client_files.h"

#include <algorithm>

#include "server/formats/text.h"

namespace cujit::engine {
namespace {

absl::StatusOr<ClientFiles::File> Convert(v1::File answer) {
  ClientFiles::File file;
  cache::PathState& state = file.header.state;
  switch (answer.type()) {
    case v1::FILE_TYPE_ABSENT:
      return file;
    case v1::FILE_TYPE_UNREADABLE:
      state.type = cache::PATH_TYPE_UNREADABLE;
      return file;
    case v1::FILE_TYPE_REFUSED:
      state.type = cache::PATH_TYPE_UNSPECIFIED;
      file.refusal = answer.reason();
      return file;
    case v1::FILE_TYPE_DIRECTORY:
      state = {cache::PATH_TYPE_DIRECTORY, {}, answer.device(), answer.inode()};
      return file;
    case v1::FILE_TYPE_REGULAR: {
      // What is not text goes as it is, for the compiler to judge.
      std::optional<std::string> clean = formats::CleanText(answer.data()).value_or(std::nullopt);
      file.header.data = clean ? *std::move(clean) : std::move(*answer.mutable_data());
      state = {cache::PATH_TYPE_REGULAR, cache::Digest::Of(file.header.data), answer.device(),
               answer.inode()};
      return file;
    }
    default:
      return absl::InvalidArgumentError("a file in the client's answer has no known type");
  }
}

}  // namespace

absl::Status ClientFiles::Fetch(const v1::FileQuery& query) {
  if (!failure_.ok() || query.paths().empty()) return failure_;
  failure_ = [&]() -> absl::Status {
    CUJIT_ASSIGN_OR_RETURN(v1::FileAnswer answer, ask_(query));
    if (answer.files_size() != query.paths_size()) {
      return absl::InvalidArgumentError("the client's answer does not have one file for each path");
    }
    for (int i = 0; i < query.paths_size(); ++i) {
      CUJIT_ASSIGN_OR_RETURN(File file, Convert(std::move(*answer.mutable_files(i))));
      files_[query.paths(i)] = std::make_shared<const File>(std::move(file));
    }
    return absl::OkStatus();
  }();
  return failure_;
}

absl::StatusOr<std::shared_ptr<const ClientFiles::File>> ClientFiles::Get(const std::string& path) {
  if (!connected()) return std::make_shared<const File>();
  const std::lock_guard lock(mutex_);
  v1::FileQuery query;
  if (!files_.contains(path)) query.add_paths(path);
  CUJIT_RETURN_IF_ERROR(Fetch(query));
  return files_.at(path);
}

absl::StatusOr<bool> ClientFiles::Hold(const cache::PathRecords& rows) {
  if (!connected()) {
    return std::ranges::all_of(
        rows, [](const auto& row) { return row.type() == cache::PATH_TYPE_ABSENT; });
  }
  const std::lock_guard lock(mutex_);
  v1::FileQuery query;
  for (const cache::PathRecord& row : rows) {
    if (!files_.contains(row.path())) query.add_paths(row.path());
  }
  CUJIT_RETURN_IF_ERROR(Fetch(query));
  cache::PathListing listing;
  return std::ranges::all_of(rows, [&](const auto& row) {
    return listing.Matches(row, files_.at(row.path())->header.state);
  });
}

}  // namespace cujit::engine
