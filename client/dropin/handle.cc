#include "client/dropin/handle.h"

#include <array>
#include <atomic>
#include <tuple>

namespace cujit::dropin {
namespace {

// A handle's value is the address of its place here. So any word can be told to be one or not, and
// there is no lock for a fork to leave held.
constinit std::array<std::atomic<Handle*>, 1 << 16> places{};

// Each thread looks first at places of its own, which share no cache line with another's.
constexpr size_t kPlacesOfAThread = 16;
constinit std::atomic<size_t> threads = 0;

std::atomic<Handle*>* PlaceOf(Word value) {
  const Word offset = value - reinterpret_cast<Word>(places.data());
  return offset < sizeof places ? &places[offset / sizeof places[0]] : nullptr;
}

}  // namespace

void* Handle::Publish(std::unique_ptr<Handle>& handle) {
  thread_local const size_t first = kPlacesOfAThread * threads++;
  for (size_t i = 0; i < places.size(); ++i) {
    std::atomic<Handle*>& place = places[(first + i) % places.size()];
    if (Handle* none = nullptr;
        place == nullptr && place.compare_exchange_strong(none, handle.get())) {
      std::ignore = handle.release();
      return &place;
    }
  }
  return nullptr;
}

Handle* Handle::Find(Word value) {
  const std::atomic<Handle*>* place = PlaceOf(value);
  return place == nullptr ? nullptr : place->load();
}

Reply Handle::Destroy(const Function& /*function*/, void** value) {
  std::atomic<Handle*>* place =
      value == nullptr ? nullptr : PlaceOf(reinterpret_cast<Word>(*value));
  if (place == nullptr) return std::nullopt;
  delete place->exchange(nullptr);
  *value = nullptr;
  return 0;
}

}  // namespace cujit::dropin
