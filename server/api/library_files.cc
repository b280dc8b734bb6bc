#include "server/api/library_files.h"

#include <algorithm>

namespace cujit::api {
namespace {

// They take up to 20 MB each.
constexpr size_t kMaxLoaded = 4;

}  // namespace

absl::StatusOr<std::shared_ptr<const plan::Unit>> LibraryFiles::Load(const std::string& path) {
  const FileStamp stamp = FileStamp::Of(path);
  {
    const MutexLock lock(mutex_);
    const auto found = std::ranges::find(loaded_, path, &Loaded::path);
    if (found != loaded_.end() && found->stamp == stamp) {
      loaded_.splice(loaded_.begin(), loaded_, found);
      return found->unit;
    }
    if (found != loaded_.end()) loaded_.erase(found);
  }

  absl::StatusOr<std::string> bytes = ReadFile(path);
  if (!bytes.ok()) return Rejection(bytes.status().message());
  plan::Content content = plan::Content::Own(*std::move(bytes));
  content.digest = cache::Digest::Of(content.bytes);
  // Named without its folder, so that two installations of one library share results.
  CUJIT_ASSIGN_OR_RETURN(plan::Unit unit,
                         plan::ReadUnit(path.substr(path.rfind('/') + 1), std::move(content), {}));
  if (unit.module.kind == v1::KIND_SOURCE) return Rejection(path + " is not a device library");
  for (formats::Part& part : unit.module.parts) {
    for (formats::Image& image : part.images)
      CUJIT_RETURN_IF_ERROR(WithContext(formats::ReadImage(image), path));
  }
  auto shared = std::make_shared<const plan::Unit>(std::move(unit));
  if (stamp.Settled() && FileStamp::Of(path) == stamp) {
    const MutexLock lock(mutex_);
    loaded_.push_front({path, stamp, shared});
    if (loaded_.size() > kMaxLoaded) loaded_.pop_back();
  }
  return shared;
}

}  // namespace cujit::api
