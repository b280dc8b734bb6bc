#ifndef CUJIT_SERVER_API_HISTORY_H_
#define CUJIT_SERVER_API_HISTORY_H_

#include <vector>

#include "cache/disk_tier.h"
#include "cujit/v1/explain.pb.h"
#include "server/engine/job.h"

namespace cujit::api {

// Keeps a description of the jobs that have run, and says what sets a miss apart from the nearest.
// Thread-safe.
class History {
 public:
  using Origins = std::vector<cache::DiskTier::Origin>;
  using Sentences = google::protobuf::RepeatedPtrField<std::string>;

  explicit History(cache::DiskTier& disk) : disk_(disk) {}

  // For a job that has run, and whose waiters have their answer. Gives the first reason why it was
  // not a hit.
  v1::MissReason Note(const engine::Job& job, bool stored);

  // Never empty. Of another user's entry it tells nothing that the asker does not already have.
  // `moved` are further entries that would hit, were the asker's files the same.
  std::vector<v1::Difference> Explain(const engine::Task& task, const engine::Requester& asker,
                                      Origins moved = {});
  Sentences ExplainInWords(const engine::Task& task, const engine::Requester& asker,
                           Origins moved = {});

 private:
  std::vector<v1::Difference> CompareFiles(const engine::Task& task, const engine::Requester& asker,
                                           Origins origins);
  cache::History Read(const std::string& topic);

  cache::DiskTier& disk_;
  // Makes reading, changing and writing a topic one step.
  Mutex write_mutex_;
};

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_HISTORY_H_
