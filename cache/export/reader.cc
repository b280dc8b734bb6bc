#include "cache/export/reader.h"

#include <fcntl.h>
#include <zstd.h>

#include <climits>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace cujit::cache {

namespace format = export_format;

absl::StatusOr<ExportReader> ExportReader::Open(const std::string& path) {
  ExportReader reader;
  reader.path_ = path;
  reader.file_.Reset(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info;
  if (!reader.file_.valid() || fstat(reader.file_.get(), &info) != 0)
    return absl::NotFoundError(ErrnoError("cannot read " + path).message());
  if (!S_ISREG(info.st_mode))
    return absl::DataLossError(path + " is not a regular file, which an export must be");
  reader.size_ = info.st_size;

  CUJIT_ASSIGN_OR_RETURN(const std::string line,
                         reader.ReadAt(0, std::min(reader.size_, kFirstBlock)));
  if (line.empty()) return absl::DataLossError(path + " is empty");
  if (!format::kFirstLine.starts_with(line)) {
    const char* why = " is not a file of `cujit export`";
    if (line.starts_with("cujit recording")) why = " is a recording, which is for `cujit warm`";
    if (line.starts_with(format::kFirstWords))
      why = " is altered, or of a newer format than this cujit reads";
    return absl::DataLossError(path + why);
  }
  constexpr uint64_t kEndSize = sizeof(format::BlockHead) + sizeof(format::Summary);
  const absl::StatusOr<Block> end =
      reader.ReadBlock(std::max(reader.size_, kFirstBlock + kEndSize) - kEndSize);
  if (!end.ok() && !absl::IsDataLoss(end.status())) return end.status();
  if (!end.ok() || end->type != format::kEnd || end->next != reader.size_ ||
      end->body.size() != sizeof reader.summary_)
    return absl::DataLossError(path + " is cut short, or its end has been altered");
  std::memcpy(&reader.summary_, end->body.data(), sizeof reader.summary_);
  return reader;
}

absl::Status ExportReader::Damaged(uint64_t offset) const {
  return absl::DataLossError(absl::StrCat(path_, " has been altered at or after byte ", offset));
}

absl::StatusOr<std::string> ExportReader::ReadAt(uint64_t offset, uint64_t size) const {
  if (offset > size_ || size > size_ - offset) return Damaged(offset);
  std::string bytes(size, '\0');
  for (size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pread(file_.get(), bytes.data() + done, size - done, static_cast<off_t>(offset + done)));
    if (count < 0) return ErrnoError("cannot read " + path_);
    if (count == 0) return Damaged(offset);
    done += count;
  }
  return bytes;
}

absl::StatusOr<ExportReader::Block> ExportReader::ReadBlock(uint64_t offset) const {
  format::BlockHead head = {.type = format::kEnd};
  CUJIT_ASSIGN_OR_RETURN(std::string bytes, ReadAt(offset, sizeof head));
  std::memcpy(&head, bytes.data(), sizeof head);
  if (head.type < format::kRecords || head.type > format::kEnd) return Damaged(offset);
  CUJIT_ASSIGN_OR_RETURN(bytes, ReadAt(offset + sizeof head, head.size));
  if (head.checksum != format::ChecksumOf(head.type, offset, bytes)) return Damaged(offset);
  return Block{head.type, std::move(bytes), offset + sizeof head + head.size};
}

absl::StatusOr<v1::CacheRecords> ExportReader::RecordsOf(const Block& block) const {
  v1::CacheRecords records;
  if (block.type != format::kRecords) return records;
  const uint64_t offset = block.next - block.body.size();
  // Its two errors are the largest numbers.
  const uint64_t size = ZSTD_getFrameContentSize(block.body.data(), block.body.size());
  if (size > INT_MAX) return Damaged(offset);
  const auto plain = std::make_unique_for_overwrite<char[]>(size);
  if (ZSTD_decompress(plain.get(), size, block.body.data(), block.body.size()) != size ||
      !records.ParseFromArray(plain.get(), static_cast<int>(size)))
    return Damaged(offset);
  return records;
}

absl::StatusOr<std::vector<std::vector<format::IndexRow>>> ExportReader::ReadIndex() const {
  std::vector<std::vector<format::IndexRow>> index;
  for (uint64_t offset = summary_.last_index_offset; offset != 0;) {
    CUJIT_ASSIGN_OR_RETURN(const Block block, ReadBlock(offset));
    uint64_t previous = offset;
    if (block.type == format::kIndex && block.body.size() >= sizeof previous)
      std::memcpy(&previous, block.body.data(), sizeof previous);
    if (previous >= offset) return Damaged(offset);
    auto& rows = index.emplace_back((block.body.size() - sizeof previous) / sizeof index[0][0]);
    block.body.copy(reinterpret_cast<char*>(rows.data()), rows.size() * sizeof rows[0],
                    sizeof previous);
    offset = previous;
  }
  return index;
}

}  // namespace cujit::cache
