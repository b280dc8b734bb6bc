// The fuzz target for the files that `cujit run --record` writes.

#include <xxhash.h>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "client/cli/recorder.h"
#include "tests/fuzz/fuzz_target.h"

namespace cujit::fuzz {
namespace {

bool ReadRecording(std::string_view bytes) {
  const absl::StatusOr<cli::Recording> recording = cli::Recording::Parse(bytes);
  CHECK(recording.ok() || absl::IsDataLoss(recording.status()));
  if (!recording.ok()) return false;
  for (const v1::RecordedCompile& compile : recording->compiles) {
    for (const v1::RecordedFile& file : compile.files())
      CHECK_LE(file.content(), recording->contents.size());
  }
  return !recording->cut_short;
}

}  // namespace

FuzzTarget RecordingTarget(const testing::Scratch& folder) {
  v1::RecordedCompile compile;
  v1::CompileRequest& request = *compile.mutable_request();
  request.add_inputs()->set_data("#include <a.h>");
  request.mutable_verbatim()->add_flags("-arch=sm_90");
  v1::File header;
  header.set_type(v1::FILE_TYPE_REGULAR);
  header.set_data("int a;");
  cli::Recorder::Create(folder / "recording").value()->Add(compile, {{"a.h", header}, {"b.h", {}}});
  const std::string whole = testing::Slurp(folder / "recording");
  v1::RecordingItem item;
  *item.mutable_compile() = cli::Recording::Parse(whole)->compiles.at(0);
  // A checksum would stop nearly every input, so each is also read as an item with a correct one.
  return {{whole, item.SerializeAsString()}, [whole](std::string_view input) {
            const bool as_item = ReadRecording(
                absl::StrCat(whole, BytesOf(static_cast<uint32_t>(input.size())),
                             BytesOf(XXH3_64bits(input.data(), input.size())), input));
            return ReadRecording(input) || as_item;
          }};
}

}  // namespace cujit::fuzz
