#include "server/engine/header_texts.h"

#include "server/formats/text.h"

namespace cujit::engine {

bool HeaderText::MentionsTime() const {
  std::call_once(scanned_, [this] { mentions_time_ = formats::MentionsTime(data_); });
  return mentions_time_;
}

std::shared_ptr<const HeaderText> HeaderTexts::Intern(std::string data) {
  const std::string hash = cache::FastHash(data);
  std::shared_ptr<const HeaderText> text;
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = by_hash_.find(hash); found != by_hash_.end())
      text = found->second.lock();
  }
  if (text != nullptr && text->data() == data) return text;

  bytes_ += data.size();
  text.reset(new HeaderText(std::move(data)), [this, hash](const HeaderText* last) {
    bytes_ -= last->data().size();
    delete last;
    const std::lock_guard lock(mutex_);
    if (const auto found = by_hash_.find(hash); found != by_hash_.end() && found->second.expired())
      by_hash_.erase(found);
  });
  const std::lock_guard lock(mutex_);
  by_hash_[hash] = text;
  return text;
}

}  // namespace cujit::engine
