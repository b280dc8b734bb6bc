#include "cache/manifest.h"

namespace cujit::cache {

uint32_t PathListing::NextSameAs(const PathState& state) {
  ++rows_;
  if (state.inode == 0) return 0;
  const auto [first, added] = first_rows_.try_emplace({state.device, state.inode}, rows_);
  return added ? 0 : first->second;
}

PathRecord PathListing::Record(std::string_view path, const PathState& state) {
  PathRecord row;
  row.set_path(path);
  row.set_type(state.type);
  if (state.type == PATH_TYPE_REGULAR) row.set_digest(state.digest.bytes());
  row.set_same_as(NextSameAs(state));
  return row;
}

bool PathListing::Matches(const PathRecord& row, const PathState& state) {
  return NextSameAs(state) == row.same_as() && state.type == row.type() &&
         (state.type != PATH_TYPE_REGULAR || state.digest.bytes() == row.digest());
}

}  // namespace cujit::cache
