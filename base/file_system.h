#ifndef CUJIT_BASE_FILE_SYSTEM_H_
#define CUJIT_BASE_FILE_SYSTEM_H_

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>

namespace cujit {

// Whether every change to that file system goes through this kernel.
inline bool IsLocal(const struct statfs& info) {
  constexpr long kXfs = 0x58465342;
  constexpr long kZfs = 0x2fc12fc1;
  constexpr long kErofs = 0xe0f5e1e2;
  constexpr long kLocal[] = {EXT4_SUPER_MAGIC,
                             BTRFS_SUPER_MAGIC,
                             TMPFS_MAGIC,
                             F2FS_SUPER_MAGIC,
                             OVERLAYFS_SUPER_MAGIC,
                             SQUASHFS_MAGIC,
                             kXfs,
                             kZfs,
                             kErofs};
  return std::ranges::find(kLocal, info.f_type) != std::end(kLocal);
}

}  // namespace cujit

#endif  // CUJIT_BASE_FILE_SYSTEM_H_
