#include "server/files/text_pool.h"

namespace cujit::files {

std::shared_ptr<const engine::FileText> TextPool::Intern(std::string data) {
  const std::string hash = cache::FastHash(data);
  std::shared_ptr<const engine::FileText> text;
  {
    const MutexLock lock(mutex_);
    if (const auto found = by_hash_.find(hash); found != by_hash_.end())
      text = found->second.lock();
  }
  if (text != nullptr && text->data() == data) return text;

  bytes_ += data.size();
  text.reset(new engine::FileText(std::move(data)), [this, hash](const engine::FileText* last) {
    bytes_ -= last->data().size();
    delete last;
    const MutexLock lock(mutex_);
    if (const auto found = by_hash_.find(hash); found != by_hash_.end() && found->second.expired())
      by_hash_.erase(found);
  });
  const MutexLock lock(mutex_);
  by_hash_[hash] = text;
  return text;
}

}  // namespace cujit::files
