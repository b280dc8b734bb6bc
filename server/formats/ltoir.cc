#include "server/formats/ltoir.h"

#include <endian.h>

#include "server/formats/bytes.h"

namespace cujit::formats {
namespace {

constexpr std::string_view kMagic = "\xed\x43\x4e\x7f";

struct Header {
  char magic[4];
  // Major, then minor.
  uint16_t container_version;
  uint16_t ir_version;
  uint16_t debug_version;
  uint16_t llvm_version;
  uint16_t fields_offset;
  uint16_t level;
  uint32_t fields_end;
  uint32_t code_offset;
};

struct Field {
  uint16_t tag;
  uint16_t value;
};

constexpr uint16_t kTargetTag = 0x01;  // SM x 10.
constexpr uint16_t kSpecificTag = 0x20;

}  // namespace

bool LooksLikeLtoIr(std::string_view bytes) { return bytes.starts_with(kMagic); }

absl::StatusOr<Image> ReadLtoIr(std::string_view bytes) {
  CUJIT_ASSIGN_OR_RETURN(const auto header, Read<Header>(bytes, 0, "the LTO-IR header"));
  CUJIT_RETURN_IF_ERROR(Slice(bytes, header.code_offset, 1, "the code").status());
  Image image{.kind = v1::KIND_LTOIR,
              .lto = LtoVersion{be16toh(header.container_version), be16toh(header.ir_version),
                                be16toh(header.debug_version)},
              .bytes = bytes};
  Target target;
  for (uint64_t offset = header.fields_offset; offset < header.fields_end;
       offset += sizeof(Field)) {
    CUJIT_ASSIGN_OR_RETURN(const auto field, Read<Field>(bytes, offset, "an LTO-IR field"));
    if (field.tag == kTargetTag) target.sm = field.value / 10;
    if (field.tag == kSpecificTag && field.value == 1) target.features = Target::kSpecific;
  }
  if (target.sm != 0) image.target = target;
  return image;
}

std::string LtoIrHeader(const LtoVersion& version, int sm) {
  struct {
    Header header;
    Field fields[4];
    uint32_t end_mark;
  } bytes = {{{},
              htobe16(version.container),
              htobe16(version.ir),
              htobe16(version.debug),
              7,
              sizeof(Header),
              1,
              40,
              44},
             {{kTargetTag, static_cast<uint16_t>(sm * 10)}, {0x02, 2}, {0x63, 0}, {0, 0}},
             0};
  kMagic.copy(bytes.header.magic, kMagic.size());
  return {reinterpret_cast<const char*>(&bytes), sizeof bytes};
}

}  // namespace cujit::formats
