#include "tests/faults/mutator.h"

#include <algorithm>
#include <cstring>
#include <random>

namespace cujit::faults {
namespace {

using Random = std::mt19937_64;

size_t Place(const std::string& bytes, Random& random) {
  // Headers and tables lie near the ends.
  const size_t reach = std::min<size_t>(bytes.size(), size_t{16} << (random() % 14));
  const size_t distance = random() % (reach + 1);
  return random() % 3 == 0 ? bytes.size() - distance : distance;
}

// Overwrites what may be a size, an offset or a count with a value at which checks go wrong.
void SpoilNumber(std::string& bytes, size_t at, Random& random) {
  const size_t width = size_t{1} << (random() % 4);
  if (random() % 4 != 0) at -= at % width;
  if (at + width > bytes.size()) return;
  uint64_t old = 0;
  std::memcpy(&old, &bytes[at], width);
  const uint64_t edges[] = {0,
                            old,
                            old * 2,
                            bytes.size(),
                            bytes.size() - at,
                            0 - at,
                            uint64_t{1} << (width * 8 - 1),
                            uint64_t{1} << (random() % 64)};
  const uint64_t value = edges[random() % std::size(edges)] + random() % 5 - 2;
  std::memcpy(&bytes[at], &value, width);
}

}  // namespace

std::string Mutant(const std::vector<std::string>& samples, uint64_t seed, uint64_t run) {
  Random random(seed * 0x9e3779b97f4a7c15 + run);
  std::string bytes = samples[random() % samples.size()];
  for (uint64_t faults = 1 + random() % (random() % 4 == 0 ? 12 : 2); faults > 0; --faults) {
    const size_t at = Place(bytes, random);
    const size_t length = 1 + random() % (size_t{2} << (random() % 8));
    switch (random() % 12) {
      case 0:
        bytes.resize(at);
        break;
      case 1:
        bytes.erase(at, length);
        break;
      case 2:
        bytes.insert(at, length, static_cast<char>(random()));
        break;
      case 3:
      case 4: {
        const std::string& other = samples[random() % samples.size()];
        const std::string piece = other.substr(Place(other, random), length);
        bytes.replace(at, random() % 2 == 0 ? piece.size() : 0, piece);
        break;
      }
      case 5:
      case 6:
        if (at < bytes.size()) bytes[at] = static_cast<char>(bytes[at] ^ (1 << (random() % 8)));
        break;
      default:
        SpoilNumber(bytes, at, random);
    }
  }
  return bytes;
}

}  // namespace cujit::faults
