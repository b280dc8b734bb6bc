#ifndef CUJIT_SERVER_ENGINE_HISTORY_H_
#define CUJIT_SERVER_ENGINE_HISTORY_H_

#include <mutex>
#include <vector>

#include "cache/cache.h"
#include "server/engine/client_files.h"
#include "server/plan/plan.h"
#include "server/toolkit/node_headers.h"

namespace cujit::engine {

// Keeps a description of the jobs that have run, and says what sets a miss apart from the nearest.
// Thread-safe.
class History {
 public:
  // A step whose job has the data or the digest of each input.
  struct Subject {
    const plan::Step& step;
    const cache::Key& key;
    std::optional<uint32_t> user;
  };

  History(cache::Cache& cache, toolkit::NodeHeaders& node_headers)
      : cache_(cache), node_headers_(node_headers) {}

  // `not_kept` says why the result was not stored, if it was not.
  void Note(const Subject& subject, std::string_view not_kept);

  // Never empty. Of another user's entry it tells nothing that the subject does not already have.
  std::vector<v1::Difference> Explain(const Subject& subject, ClientFiles& files);

 private:
  std::vector<v1::Difference> CompareFiles(const Subject& subject, ClientFiles& files);

  cache::Cache& cache_;
  toolkit::NodeHeaders& node_headers_;
  std::mutex write_mutex_;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_HISTORY_H_
