#ifndef CUJIT_SERVER_ENGINE_HEADER_TEXTS_H_
#define CUJIT_SERVER_ENGINE_HEADER_TEXTS_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "cache/digest.h"

namespace cujit::engine {

// The bytes of a header that a client has sent. Thread-safe.
class HeaderText {
 public:
  explicit HeaderText(std::string data)
      : data_(std::move(data)), digest_(cache::Digest::Of(data_)) {}

  const std::string& data() const { return data_; }
  const cache::Digest& digest() const { return digest_; }
  // Worked out when first asked, which a hit never does.
  bool MentionsTime() const;

 private:
  const std::string data_;
  const cache::Digest digest_;
  mutable std::once_flag scanned_;
  mutable bool mentions_time_ = false;
};

// Holds equal bytes once, however many clients send them. Thread-safe, and must outlive its texts.
class HeaderTexts {
 public:
  std::shared_ptr<const HeaderText> Intern(std::string data);

  // Of the texts that are alive.
  uint64_t bytes() const { return bytes_; }

 private:
  std::mutex mutex_;
  absl::flat_hash_map<std::string, std::weak_ptr<const HeaderText>> by_hash_;
  std::atomic<uint64_t> bytes_ = 0;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_HEADER_TEXTS_H_
