// What people are told of a task and its entry. No result depends on any of it. Pure, but for the
// time.
#ifndef CUJIT_SERVER_API_LABELS_H_
#define CUJIT_SERVER_API_LABELS_H_

#include <string>

#include "server/engine/task.h"

namespace cujit::api {

// The name that a client or a person has given the task: its description's, or its first file's.
// Empty if there is none.
std::string_view GivenName(const engine::Task& task);
// That, or else a kernel of its inputs.
std::string NameOf(const engine::Task& task);

// For the entry that will be stored under `key`.
cache::Label LabelOf(const engine::Task& task, const cache::Key& key,
                     const cache::Manifest& manifest, const v1::Outcome& outcome,
                     std::string_view user);
// For one that is no task's.
cache::Label NewLabel(std::string_view tool, const cache::Key& key, const cache::Manifest& manifest,
                      std::string_view user);

// The entry's name, or the task's if an older release has stored it.
std::string NameOf(const engine::Task& task, const cache::Entry& entry);

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_LABELS_H_
