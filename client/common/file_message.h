#ifndef CUJIT_CLIENT_COMMON_FILE_MESSAGE_H_
#define CUJIT_CLIENT_COMMON_FILE_MESSAGE_H_

#include "client/common/disk.h"
#include "cujit/v1/files.pb.h"

namespace cujit::common {

// For the programs that have Protobuf, which the drop-in has not.
inline v1::File ToMessage(DiskFile found) {
  v1::File file;
  file.set_type(static_cast<v1::FileType>(found.type));
  file.set_data(std::move(found.data));
  file.set_device(found.device);
  file.set_inode(found.inode);
  file.set_reason(std::move(found.reason));
  file.set_stamp(found.stamp);
  return file;
}

}  // namespace cujit::common

#endif  // CUJIT_CLIENT_COMMON_FILE_MESSAGE_H_
