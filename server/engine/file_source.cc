#include "server/engine/file_source.h"

#include "base/status.h"
#include "server/formats/text.h"

namespace cujit::engine {

bool FileText::MentionsTime() const {
  std::call_once(scanned_, [this] {
    if (!mentions_time_) mentions_time_ = formats::MentionsTime({data_});
  });
  return *mentions_time_;
}

absl::StatusOr<std::optional<int>> FirstDifference(const cache::PathRecords& rows,
                                                   FileSource& files) {
  CUJIT_ASSIGN_OR_RETURN(const std::vector<cache::PathState> states, files.StatesOf(rows));
  return cache::FirstDifference(rows, states);
}

}  // namespace cujit::engine
