#include "server/formats/containers.h"

#include <ar.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "server/formats/bytes.h"
#include "server/formats/elf.h"

namespace cujit::formats {
namespace {

constexpr std::string_view kFatbinMagic = "\x50\xed\x55\xba";
constexpr std::string_view kThinArchiveMagic = "!<thin>\n";
constexpr uint64_t kLargestImage = uint64_t{1} << 30;

struct FatbinHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t header_size;
  uint64_t payload_size;
};

struct EntryHeader {
  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t payload_size;
  uint32_t compressed_size;
  uint32_t options_offset;
  uint16_t minor;
  uint16_t major;
  uint32_t sm;
  uint64_t name_place;
  uint64_t flags;
  uint64_t reserved;
  uint64_t unpacked_size;
};

constexpr uint64_t kLz4Flag = 0x2000;
constexpr uint64_t kZstdFlag = 0x8000;
constexpr uint64_t kSpecificFlag = 0x100000;
constexpr uint64_t kFamilyFlag = 0x200000;

Image DescribeEntry(const EntryHeader& entry, std::string_view payload) {
  Image image{
      .target = Target{static_cast<int>(entry.sm & 0xffff)}, .bytes = payload, .unread = true};
  if (entry.kind == 1) {
    image.kind = v1::KIND_PTX;
    image.ptx = {entry.major, entry.minor};
  } else if (entry.kind == 2) {
    image.kind = v1::KIND_CUBIN;
  } else if (entry.kind == 8) {
    image.kind = v1::KIND_LTOIR;
    // The payload is opaque, so only the container's version is known.
    image.lto = LtoVersion{.container = static_cast<uint16_t>(entry.major * 256 + entry.minor)};
    image.unread = false;
  }
  if ((entry.flags & kSpecificFlag) != 0) image.target->features = Target::kSpecific;
  if ((entry.flags & kFamilyFlag) != 0) image.target->features = Target::kFamily;
  if ((entry.flags & (kLz4Flag | kZstdFlag)) != 0) {
    image.compression = (entry.flags & kZstdFlag) != 0 ? Image::kZstd : Image::kLz4;
    image.bytes = payload.substr(0, entry.compressed_size);
    image.unpacked_size = entry.unpacked_size;
  }
  return image;
}

absl::StatusOr<Part> ReadEntries(std::string_view entries) {
  Part part;
  for (uint64_t offset = 0; offset < entries.size();) {
    CUJIT_ASSIGN_OR_RETURN(const auto entry, Read<EntryHeader>(entries, offset, "a fatbin entry"));
    if (entry.header_size < sizeof entry)
      return Rejection("it is damaged: a fatbin entry has no header");
    CUJIT_ASSIGN_OR_RETURN(
        const std::string_view payload,
        Slice(entries, offset + entry.header_size, entry.payload_size, "a fatbin image"));
    if (entry.compressed_size > payload.size()) {
      return Rejection("it is damaged: a compressed image is larger than its entry");
    }
    const Image image = DescribeEntry(entry, payload);
    if (image.kind != v1::KIND_UNSPECIFIED) part.images.push_back(image);
    offset += entry.header_size + payload.size();
  }
  return part;
}

std::string MemberName(std::string_view field, std::string_view long_names) {
  size_t offset = 0;
  if (field.starts_with('/') && absl::SimpleAtoi(field.substr(1), &offset) &&
      offset < long_names.size()) {
    field = long_names.substr(offset, long_names.find('\n', offset) - offset);
  }
  return std::string(absl::StripSuffix(field, "/"));
}

// Checked before any memory is taken for it.
bool CanUnpackToItsSize(const Image& image) {
  constexpr uint64_t kBestLz4Ratio = 255;
  constexpr uint64_t kBestZstdRatio = 32 << 10;
  return image.unpacked_size <=
         image.bytes.size() * (image.compression == Image::kLz4 ? kBestLz4Ratio : kBestZstdRatio);
}

}  // namespace

bool LooksLikeFatbin(std::string_view bytes) { return bytes.starts_with(kFatbinMagic); }

bool LooksLikeArchive(std::string_view bytes) {
  return bytes.starts_with(ARMAG) || bytes.starts_with(kThinArchiveMagic);
}

absl::StatusOr<std::vector<Part>> ReadFatbin(std::string_view bytes) {
  std::vector<Part> parts;
  // `ld -r` leaves several in one section, with padding between them.
  while (!bytes.empty()) {
    CUJIT_ASSIGN_OR_RETURN(const auto header, Read<FatbinHeader>(bytes, 0, "the fatbin header"));
    if (!LooksLikeFatbin(bytes) || header.header_size < sizeof header) {
      return Rejection("it is damaged: a fatbin header is not where one should be");
    }
    CUJIT_ASSIGN_OR_RETURN(const std::string_view entries,
                           Slice(bytes, header.header_size, header.payload_size, "the fatbin"));
    CUJIT_ASSIGN_OR_RETURN(Part part, ReadEntries(entries));
    if (!part.images.empty()) parts.push_back(std::move(part));
    bytes.remove_prefix(header.header_size + entries.size());
    bytes.remove_prefix(std::min(bytes.find_first_not_of('\0'), bytes.size()));
  }
  return parts;
}

absl::StatusOr<std::vector<Part>> ReadObject(std::string_view bytes) {
  CUJIT_ASSIGN_OR_RETURN(const Elf elf, Elf::Parse(bytes));
  if (elf.header().e_type != ET_REL) {
    return Rejection(
        "it is a host program or shared library. Give an object file made by nvcc -dc.");
  }
  if (const Elf::Section* section = elf.FindSection("__nv_relfatbin"))
    return ReadFatbin(section->data);
  const Elf::Section* section = elf.FindSection(".nv_fatbin");
  CUJIT_ASSIGN_OR_RETURN(std::vector<Part> parts,
                         ReadFatbin(section == nullptr ? "" : section->data));
  // Linkers do not look in this section.
  for (Part& part : parts) {
    for (Image& image : part.images) image.linkable = false;
  }
  return parts;
}

absl::StatusOr<std::vector<Part>> ReadArchive(std::string_view bytes) {
  if (!bytes.starts_with(ARMAG)) {
    return Rejection("it is a thin archive, which only names its members. Give the members.");
  }
  std::vector<Part> parts;
  std::string_view long_names;
  for (uint64_t offset = SARMAG; offset < bytes.size();) {
    CUJIT_ASSIGN_OR_RETURN(const auto header, Read<ar_hdr>(bytes, offset, "a member's header"));
    uint64_t size = 0;
    if (std::string_view(header.ar_fmag, sizeof header.ar_fmag) != ARFMAG ||
        !absl::SimpleAtoi(std::string_view(header.ar_size, sizeof header.ar_size), &size)) {
      return Rejection("it is damaged: a member's header is not where one should be");
    }
    CUJIT_ASSIGN_OR_RETURN(const std::string_view member,
                           Slice(bytes, offset + sizeof header, size, "a member"));
    offset += sizeof header + size + size % 2;

    const std::string_view field =
        absl::StripTrailingAsciiWhitespace({header.ar_name, sizeof header.ar_name});
    if (field == "//") long_names = member;
    if (field == "/" || field == "//" || field == "/SYM64/") continue;
    const std::string name = MemberName(field, long_names);
    if (!member.starts_with(ELFMAG))
      return Rejection("its member " + name + " is not an object file");
    absl::StatusOr<std::vector<Part>> found = ReadObject(member);
    if (!found.ok()) return WithContext(found.status(), "member " + name);
    for (Part& part : *found) parts.push_back({name, std::move(part.images)});
  }
  return parts;
}

absl::StatusOr<std::string> Unpack(const Image& image) {
  std::string bytes;
  if (image.compression == Image::kNone) {
    bytes = image.bytes;
  } else {
    if (image.unpacked_size > kLargestImage || image.bytes.size() > kLargestImage) {
      return Rejection("it holds an image of more than 1 GiB");
    }
    if (!CanUnpackToItsSize(image))
      return Rejection("it is damaged: an image does not decompress to its stated size");
    bytes.resize(image.unpacked_size);
    const size_t size =
        image.compression == Image::kZstd
            ? ZSTD_decompress(bytes.data(), bytes.size(), image.bytes.data(), image.bytes.size())
            : LZ4_decompress_safe(image.bytes.data(), bytes.data(),
                                  static_cast<int>(image.bytes.size()),
                                  static_cast<int>(bytes.size()));
    if (size > bytes.size()) return Rejection("it is damaged: an image does not decompress");
    bytes.resize(size);
  }
  if (image.kind == v1::KIND_PTX) bytes.resize(std::min(bytes.find('\0'), bytes.size()));
  return bytes;
}

}  // namespace cujit::formats
