#include "server/tools/nvrtc/pch_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/bytes.h"
#include "cache/key.h"
#include "server/tools/cuda/action.h"

namespace cujit::tools::nvrtc {
namespace {

constexpr size_t kMaxPrefixesOfAJob = 16;
constexpr size_t kMaxSlots = 16384;
constexpr uint32_t kMostNeeded = 1 << 20;
constexpr absl::Duration kIdleLifetime = absl::Minutes(10);

// All that a precompiled header depends on, but for its text and its files. The source's folder is
// there because quoted includes search it.
v1::Action WithoutSource(v1::Action action) {
  auto& inputs = *action.mutable_inputs();
  inputs.erase(std::ranges::find(inputs, cuda::kNameExpression, &v1::ActionInput::role),
               inputs.end());
  v1::ActionInput& source = inputs[0];
  source.set_name(absl::StrCat(source.name().substr(0, source.name().rfind('/') + 1),
                               PchTable::kPrefixName, ".cu"));
  source.clear_data();
  source.clear_digest();
  return action;
}

}  // namespace

std::optional<PchTable::Choice> PchTable::Choose(const v1::Action& action,
                                                 std::vector<size_t> sizes) {
  const std::string_view source = BytesOf(action.inputs(0).data());
  std::ranges::reverse(sizes);
  sizes.resize(std::min(sizes.size(), kMaxPrefixesOfAJob));

  Choice choice{WithoutSource(action)};
  const cache::Digest rest = cache::Key::Of(choice.prefix).digest();
  for (const size_t size : sizes)
    choice.keys.push_back(
        absl::StrCat(rest.bytes(), cache::Digest::Of(source.substr(0, size)).bytes()));

  const MutexLock lock(mutex_);
  if (slots_.size() > kMaxSlots)
    absl::erase_if(
        slots_, [](const auto& row) { return row.second.pch == nullptr && !row.second.building; });
  bool has_one = false;
  for (const std::string& key : choice.keys) {
    ++slots_[key].sightings;
    has_one |= slots_[key].pch != nullptr || slots_[key].building;
  }
  for (const size_t size : sizes) {
    Slot& slot = slots_[choice.keys.front()];
    // A longer prefix has less to gain where a shorter one is served.
    const bool worth_making = options_.eager || slot.sightings >= slot.needed * (has_one ? 2 : 1);
    if (slot.pch != nullptr || (worth_making && !slot.building)) {
      slot.building = slot.pch == nullptr;
      slot.used = absl::Now();
      choice.pch = slot.pch;
      choice.prefix.mutable_inputs(0)->set_data(OwnBytes(std::string(source.substr(0, size))));
      return choice;
    }
    if (slot.building) break;
    choice.keys.erase(choice.keys.begin());
  }
  return std::nullopt;
}

void PchTable::Release(Slot& slot) {
  if (slot.pch != nullptr) bytes_ -= slot.pch->size;
  slot.pch = nullptr;
  slot.sightings = 0;
}

void PchTable::BackOff(const Choice& choice) {
  for (const std::string& key : choice.keys) {
    Slot& slot = slots_[key];
    slot.sightings = 0;
    slot.needed = std::min(slot.needed * 4, kMostNeeded);
  }
}

void PchTable::Add(const Choice& choice, std::shared_ptr<const Pch> pch) {
  const MutexLock lock(mutex_);
  Slot& slot = slots_[choice.keys.front()];
  slot.building = false;
  if (pch == nullptr) return BackOff(choice);
  Release(slot);
  while (bytes_ + pch->size > options_.max_bytes) {
    Slot& oldest = std::ranges::min_element(slots_, {}, [](const auto& row) {
                     return row.second.pch == nullptr ? absl::InfiniteFuture() : row.second.used;
                   })->second;
    Release(oldest);
    oldest.needed = std::min(oldest.needed * 4, kMostNeeded);
  }
  // The shorter prefixes have repeated only as parts of this one.
  for (const std::string& key : choice.keys) {
    if (const auto found = slots_.find(key); found != slots_.end()) found->second.sightings = 0;
  }
  bytes_ += pch->size;
  slot.pch = std::move(pch);
}

void PchTable::Drop(const Choice& choice) {
  const MutexLock lock(mutex_);
  if (Slot& slot = slots_[choice.keys.front()]; slot.pch == choice.pch) {
    Release(slot);
    BackOff(choice);
  }
}

void PchTable::Trim() {
  const absl::Time oldest = absl::Now() - kIdleLifetime;
  const MutexLock lock(mutex_);
  if (bytes_ == 0) return;
  for (auto& [key, slot] : slots_) {
    if (slot.pch != nullptr && slot.used < oldest) Release(slot);
  }
}

void PchTable::Clear() {
  const MutexLock lock(mutex_);
  slots_.clear();
  bytes_ = 0;
}

uint64_t PchTable::bytes() {
  const MutexLock lock(mutex_);
  return bytes_;
}

}  // namespace cujit::tools::nvrtc
