#include "cache/shared/object_records.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <future>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/thread_pool.h"
#include "cache/entry.h"

namespace cujit::cache {
namespace {

using Progress = ObjectStore::Progress;

// A first call also finds credentials and sets up TLS, and a bucket's slowest answers take seconds.
constexpr std::chrono::seconds kPatience{4};
constexpr std::chrono::nanoseconds kTimePerByte{500};
constexpr size_t kMostCallsAtOnce = 128;
// Each loss means that another node's entry has got in.
constexpr int kMostRacesToLose = 16;

std::string PathOf(const RecordStore::Name& name) {
  const std::string hex = absl::BytesToHexString(name.digest);
  return absl::StrCat(hex.substr(0, 2), "/", hex, ".", name.KindText());
}

absl::StatusOr<RecordStore::Values> ReadValues(ObjectStore& objects, const RecordStore::Name& name,
                                               bool fresh, Progress& progress) {
  CUJIT_ASSIGN_OR_RETURN(auto object, objects.Get(PathOf(name), fresh, progress));
  RecordStore::Values values;
  if (!object) return values;
  SignedEntries list;
  if (name.kind != RecordStore::kEntry || !list.ParseFromString(object->bytes)) {
    values.push_back(std::move(object->bytes));
    return values;
  }
  for (SignedEntries::Item& item : *list.mutable_items()) {
    if (values.size() < kMaxEntriesOfAKey) values.push_back(std::move(*item.mutable_record()));
  }
  return values;
}

// Nearly every key is new, so it tries that before it reads.
absl::StatusOr<bool> AddToList(ObjectStore& objects, const std::string& path,
                               const SignedEntries::Item& fresh, Progress& progress) {
  std::optional<ObjectStore::Object> old;
  for (int lost = 0; lost < kMostRacesToLose; ++lost) {
    SignedEntries list;
    *list.add_items() = fresh;
    if (SignedEntries others; old && others.ParseFromString(old->bytes)) {
      for (SignedEntries::Item& item : *others.mutable_items()) {
        if (item.manifest() != fresh.manifest() && list.items_size() < kMaxEntriesOfAKey)
          *list.add_items() = std::move(item);
      }
    }
    CUJIT_ASSIGN_OR_RETURN(const bool written,
                           objects.Put(path, list.SerializeAsString(),
                                       old ? old->version : ObjectStore::kAbsent, progress));
    if (written) return true;
    CUJIT_ASSIGN_OR_RETURN(old, objects.Get(path, /*fresh=*/true, progress));
  }
  return absl::OutOfRangeError("too many nodes write one key at once");
}

class Records : public RecordStore {
 public:
  explicit Records(std::shared_ptr<ObjectStore> objects) : objects_(std::move(objects)) {}

  ~Records() override {
    if (*unfinished_ == 0) return;
    // The pool would wait for a call that is stuck. Nor may libraries clean up under that call.
    std::ignore = threads_.release();
    on_exit(
        [](int status, void* /*unused*/) {
          std::fflush(nullptr);
          std::_Exit(status);
        },
        nullptr);
  }

  absl::StatusOr<std::vector<Values>> Read(std::span<const Name> names, bool fresh) override {
    return Each(std::vector(names.begin(), names.end()),
                [fresh](ObjectStore& objects, const Name& name, Progress& progress) {
                  return ReadValues(objects, name, fresh, progress);
                });
  }

  absl::StatusOr<bool> HasAll(std::span<const Name> names) override {
    CUJIT_ASSIGN_OR_RETURN(const std::vector<bool> has,
                           Each(std::vector(names.begin(), names.end()),
                                [](ObjectStore& objects, const Name& name, Progress& /*progress*/) {
                                  return objects.Has(PathOf(name));
                                }));
    return std::ranges::count(has, false) == 0;
  }

  absl::Status Write(std::vector<Item> items) override {
    return Put(std::move(items), std::nullopt).status();
  }

  absl::Status AddEntry(Item item, std::string_view manifest) override {
    std::vector<SignedEntries::Item> fresh(1);
    fresh[0].set_manifest(manifest);
    fresh[0].set_record(std::move(item.bytes));
    // A folder might let one of two writers overwrite the other. Those of one node take turns.
    const MutexLock lock(
        list_mutexes_[static_cast<unsigned char>(item.name.digest[0]) % list_mutexes_.size()]);
    return Each(std::move(fresh),
                [path = PathOf(item.name)](ObjectStore& objects, const SignedEntries::Item& one,
                                           Progress& progress) {
                  return AddToList(objects, path, one, progress);
                })
        .status();
  }

  absl::StatusOr<bool> TakeLease(Item lease) override {
    CUJIT_ASSIGN_OR_RETURN(const std::vector<bool> taken,
                           Put({std::move(lease)}, ObjectStore::kAbsent));
    return taken[0];
  }

  absl::Status RenewLeases(std::vector<Item> leases) override { return Write(std::move(leases)); }

  absl::Status ReleaseLeases(std::vector<Item> leases) override {
    return Each(std::move(leases),
                [](ObjectStore& objects, const Item& lease,
                   Progress& /*progress*/) -> absl::StatusOr<bool> {
                  CUJIT_RETURN_IF_ERROR(objects.Delete(PathOf(lease.name)));
                  return true;
                })
        .status();
  }

  std::chrono::milliseconds shortest_pause() const override { return objects_->shortest_pause(); }

  absl::Status Check() override {
    return Each(std::vector<int>(1),
                [](ObjectStore& objects, int /*only*/,
                   Progress& /*progress*/) -> absl::StatusOr<bool> {
                  CUJIT_RETURN_IF_ERROR(objects.Check());
                  return true;
                })
        .status();
  }

 private:
  absl::StatusOr<std::vector<bool>> Put(std::vector<Item> items,
                                        std::optional<std::string_view> if_version) {
    return Each(std::move(items),
                [if_version](ObjectStore& objects, const Item& item, Progress& progress) {
                  return objects.Put(PathOf(item.name), item.bytes, if_version, progress);
                });
  }

  // Makes the call for every input at once. A call may outlive this, so it must own all it uses.
  template <typename Input, typename Call,
            typename Result = std::invoke_result_t<Call, ObjectStore&, const Input&, Progress&>>
  absl::StatusOr<std::vector<typename Result::value_type>> Each(std::vector<Input>&& inputs,
                                                                const Call& call) {
    const auto start = std::chrono::steady_clock::now();
    const auto progress = std::make_shared<Progress>(0);
    std::vector<std::future<Result>> futures;
    for (Input& input : inputs) {
      const auto task = std::make_shared<std::packaged_task<Result()>>(
          [objects = objects_, unfinished = unfinished_, input = std::move(input), call, progress] {
            Result result = call(*objects, input, *progress);
            --*unfinished;
            return result;
          });
      futures.push_back(task->get_future());
      ++*unfinished_;
      if (!threads_->Run([task] { (*task)(); })) {
        --*unfinished_;
        return absl::UnavailableError("the daemon cannot start a thread");
      }
    }
    const auto deadline = [&] { return start + kPatience + kTimePerByte * progress->load(); };
    std::vector<typename Result::value_type> results;
    for (std::future<Result>& future : futures) {
      while (future.wait_until(deadline()) != std::future_status::ready) {
        if (std::chrono::steady_clock::now() >= deadline())
          return absl::DeadlineExceededError("the server did not answer in time");
      }
      CUJIT_ASSIGN_OR_RETURN(auto result, future.get());
      results.push_back(std::move(result));
    }
    return results;
  }

  const std::shared_ptr<ObjectStore> objects_;
  const std::shared_ptr<std::atomic<int>> unfinished_ = std::make_shared<std::atomic<int>>(0);
  std::array<Mutex, 256> list_mutexes_;
  std::unique_ptr<ThreadPool> threads_ = std::make_unique<ThreadPool>(kMostCallsAtOnce);
};

}  // namespace

std::unique_ptr<RecordStore> ObjectRecords(std::shared_ptr<ObjectStore> objects) {
  return std::make_unique<Records>(std::move(objects));
}

}  // namespace cujit::cache
