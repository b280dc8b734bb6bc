#include "server/engine/lookup.h"

#include <algorithm>
#include <ranges>

#include "base/status.h"
#include "cache/entry_summary.h"

namespace cujit::engine {

using cache::EntryPtr;

bool Tiers::Insert(const cache::Key& key, const EntryPtr& entry) const {
  // A nearer tier holds only what the last does, so that `stored` is true of every hit.
  if (!local.back()->Insert(key, entry)) return false;
  for (cache::Tier* tier : local | std::views::take(local.size() - 1)) tier->Insert(key, entry);
  return true;
}

std::vector<cache::Key> Tiers::CallerKeys(const cache::Key& key, const std::string& user) const {
  std::vector<cache::Key> keys;
  if (user.empty()) return keys;
  keys.push_back(key.For(user));
  for (const std::string& trusted : trusted_users) {
    if (trusted != user) keys.push_back(key.For(trusted));
  }
  return keys;
}

const std::vector<cache::Key>& Lookup::CallerKeys() {
  if (task_.open_to_callers && caller_keys_.empty())
    caller_keys_ = tiers_.CallerKeys(task_.key, user_);
  return caller_keys_;
}

bool Lookup::MayUse(const cache::Key& key) {
  return key == task_.key || std::ranges::count(CallerKeys(), key) > 0;
}

absl::StatusOr<bool> Lookup::Holds(const cache::Manifest& manifest) {
  CUJIT_ASSIGN_OR_RETURN(bool holds, client_files_.Holds(manifest));
  if (holds && !manifest.node_rows().empty()) {
    CUJIT_ASSIGN_OR_RETURN(holds,
                           task_.node_files == nullptr ? false : task_.node_files->Holds(manifest));
  }
  saw_other_files_ |= !holds;
  return holds;
}

absl::StatusOr<EntryPtr> Lookup::FindIn(cache::Tier& tier, cache::ManifestCheck holds) {
  found_key_ = &task_.key;
  absl::StatusOr<EntryPtr> entry = tier.Find(task_.key, holds);
  for (size_t i = 0; entry.ok() && *entry == nullptr && i < CallerKeys().size(); ++i) {
    found_key_ = &caller_keys_[i];
    entry = tier.Find(*found_key_, holds);
    // One that came in a file has not been checked as a hand-in is.
    if (entry.ok() && *entry != nullptr &&
        !task_.tool.CheckOutcome(task_.action, (*entry)->outcome).ok())
      entry = nullptr;
  }
  return entry;
}

absl::StatusOr<EntryPtr> Lookup::FindFormerIn(cache::Tier& tier, cache::ManifestCheck holds) {
  const std::optional<cache::Key> key = task_.tool.FormerKey(task_.action);
  if (!key) return nullptr;
  CUJIT_ASSIGN_OR_RETURN(EntryPtr entry, tier.Find(*key, holds));
  found_key_ = &task_.key;
  if (entry == nullptr || task_.tool.IsSpoilt(task_.action, *entry)) return nullptr;
  // Its copy under the present key has the same id, so that both are removed together.
  cache::Label label;
  label.set_id(cache::NewEntryId(key->hash(), entry->manifest->digest()));
  label.set_tool(task_.action.tool());
  return std::make_shared<const cache::Entry>(entry->manifest, entry->outcome, entry->uid,
                                              std::move(label));
}

void Lookup::NoteHit(size_t tier, const EntryPtr& entry) const {
  for (size_t other = 0; other < tiers_.local.size(); ++other) {
    if (other < tier) tiers_.local[other]->InsertCopy(*found_key_, entry);
    if (other > tier) tiers_.local[other]->NoteUse(*found_key_, *entry);
  }
  Offer(entry);
}

void Lookup::Offer(const EntryPtr& entry) const {
  if (tiers_.shared != nullptr && task_.for_fleet && !entry->on_a_seeds_word)
    tiers_.shared->Offer(*found_key_, entry);
}

EntryPtr Lookup::InMemory() {
  EntryPtr entry = *FindIn(*tiers_.local.front(), [&](const cache::Manifest& manifest) {
    return client_files_.IsKnownToHold(manifest) &&
           (manifest.node_rows().empty() ||
            (task_.node_files != nullptr && task_.node_files->IsKnownToHold(manifest)));
  });
  if (entry != nullptr) NoteHit(0, entry);
  return entry;
}

absl::StatusOr<EntryPtr> Lookup::OnThisNode() {
  const auto holds = [this](const cache::Manifest& manifest) { return Holds(manifest); };
  for (size_t tier = 0; tier < tiers_.local.size(); ++tier) {
    CUJIT_ASSIGN_OR_RETURN(EntryPtr entry, FindIn(*tiers_.local[tier], holds));
    if (entry == nullptr) continue;
    NoteHit(tier, entry);
    return entry;
  }
  for (cache::Tier* seed : tiers_.seeds) {
    CUJIT_ASSIGN_OR_RETURN(EntryPtr entry, FindIn(*seed, holds));
    if (entry == nullptr) continue;
    entry->on_a_seeds_word = found_key_ != &task_.key;
    tiers_.local.front()->InsertCopy(*found_key_, entry);
    Offer(entry);
    return entry;
  }
  std::vector<cache::Tier*> lasting = tiers_.seeds;
  lasting.insert(lasting.begin(), tiers_.local.back());
  for (cache::Tier* tier : lasting) {
    CUJIT_ASSIGN_OR_RETURN(EntryPtr former, FindFormerIn(*tier, holds));
    if (former == nullptr) continue;
    tiers_.Insert(task_.key, former);
    Offer(former);
    return former;
  }
  return nullptr;
}

EntryPtr Lookup::InSharedTier(cache::ManifestCheck holds, bool again) {
  std::vector<const cache::Key*> keys = {&task_.key};
  for (const cache::Key& key : CallerKeys()) keys.push_back(&key);
  const auto [entry, index] =
      tiers_.shared->FindFirst(keys, holds, again).value_or(cache::SharedTier::Found());
  found_key_ = keys[index];
  return entry != nullptr || again ? entry : FindFormerIn(*tiers_.shared, holds).value_or(nullptr);
}

}  // namespace cujit::engine
