// What differs between the drop-ins, and what marks them as such.

#include <elf.h>

#include "client/dropin/real_nvrtc.h"

namespace cujit::dropin {
namespace {

struct Note {
  Elf64_Nhdr header;
  char owner[8];
  int32_t major;
};

[[gnu::used, gnu::section(".note.cujit"), gnu::aligned(4)]] constexpr Note kNote = {
    {sizeof common::kDropInNoteOwner, sizeof(int32_t), 1}, "cujit", CUJIT_NVRTC_MAJOR};

}  // namespace

int Major() { return CUJIT_NVRTC_MAJOR; }

}  // namespace cujit::dropin
