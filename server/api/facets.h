// A task's key, taken apart into pieces that people know, so that two keys can be compared. Pure.
#ifndef CUJIT_SERVER_API_FACETS_H_
#define CUJIT_SERVER_API_FACETS_H_

#include <map>
#include <string>
#include <vector>

#include "cujit/v1/explain.pb.h"
#include "server/engine/task.h"

namespace cujit::api {

// Each piece's value, by its kind and its name.
using Facets = std::map<std::pair<v1::MissReason, std::string>, std::string>;

Facets FacetsOf(const engine::Task& task);

// Whether it is a header or a name expression.
bool BelongsToASource(const v1::ActionInput& input);
// Equal for tasks that compile the same code, with whatever options.
std::string ContentOf(const engine::Task& task);

// Leaves out what follows from another difference. With `other_user`, it tells nothing of
// `precedent` that `ours` does not have.
std::vector<v1::Difference> Compare(const cache::Precedent& precedent, Facets ours,
                                    bool other_user);

v1::Difference Differ(v1::MissReason reason, std::string_view name, std::string_view cached = "",
                      std::string_view requested = "", bool other_user = false);
// The start of a SHA-256, as a value.
std::string Short(std::string_view digest);

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_FACETS_H_
