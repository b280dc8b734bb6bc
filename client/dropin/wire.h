#ifndef CUJIT_CLIENT_DROPIN_WIRE_H_
#define CUJIT_CLIENT_DROPIN_WIRE_H_

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

// Protobuf's wire format. Its own runtimes would clash with the program's, or take longer to load
// than a hit takes.
namespace cujit::dropin {

class Writer {
 public:
  Writer() { bytes_.reserve(1000); }
  void Number(uint32_t field, uint64_t value) {
    Varint(field << 3);
    Varint(value);
  }
  template <typename T>
  void Fixed64(uint32_t field, T value) {
    static_assert(sizeof value == 8);
    Varint(field << 3 | 1);
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void Bytes(uint32_t field, std::string_view value) {
    Varint(field << 3 | 2);
    Varint(value.size());
    bytes_.append(value);
  }
  // Its length is padded to five bytes, so that it can be filled in afterwards.
  template <typename Fill>
  void Message(uint32_t field, const Fill& fill) {
    Varint(field << 3 | 2);
    const size_t start = bytes_.append(kLengthSize, '\0').size();
    fill();
    for (size_t i = 0, size = bytes_.size() - start; i < kLengthSize; ++i, size >>= 7) {
      bytes_[start - kLengthSize + i] =
          static_cast<char>((size & 0x7f) | (i + 1 < kLengthSize ? 0x80 : 0));
    }
  }

  std::string Take() { return std::move(bytes_); }

 private:
  static constexpr size_t kLengthSize = 5;

  void Varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<char>(value | 0x80));
    bytes_.push_back(static_cast<char>(value));
  }

  std::string bytes_;
};

// Steps through the fields of one message. Bounds-checked.
class Reader {
 public:
  explicit Reader(std::string_view message) : rest_(message) {}

  // False at the end, or at damage.
  bool Next() {
    uint64_t tag = 0;
    if (rest_.empty()) return false;
    number_ = 0;
    bytes_ = {};
    ok_ = TakeVarint(rest_, tag) && TakeValue(tag & 7);
    field_ = static_cast<uint32_t>(tag >> 3);
    return ok_;
  }

  bool ok() const { return ok_; }
  uint32_t field() const { return field_; }
  uint64_t number() const { return number_; }
  std::string_view bytes() const { return bytes_; }

 private:
  static bool TakeVarint(std::string_view& bytes, uint64_t& value) {
    value = 0;
    for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(bytes.front());
      bytes.remove_prefix(1);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return true;
    }
    return false;
  }

  bool TakeValue(uint64_t type) {
    if (type == 0) return TakeVarint(rest_, number_);
    uint64_t size = type == 1 ? 8 : 4;
    if ((type == 2 ? !TakeVarint(rest_, size) : type != 1 && type != 5) || size > rest_.size())
      return false;
    bytes_ = rest_.substr(0, size);
    rest_.remove_prefix(size);
    if (type != 2) std::memcpy(&number_, bytes_.data(), size);
    return true;
  }

  std::string_view rest_;
  bool ok_ = true;
  uint32_t field_ = 0;
  uint64_t number_ = 0;
  std::string_view bytes_;
};

// A reader that stands at the first field of that number. Its values are empty if there is none.
inline Reader FieldOf(std::string_view message, uint32_t number) {
  for (Reader reader(message); reader.Next();) {
    if (reader.field() == number) return reader;
  }
  return Reader("");
}

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_WIRE_H_
