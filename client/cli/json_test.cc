#include "client/cli/json.h"

#include <gtest/gtest.h>

#include "cujit/v1/compile.pb.h"
#include "cujit/v1/files.pb.h"

namespace cujit::cli {
namespace {

TEST(Json, KeepsNamesAndZerosAndLeavesBinariesOut) {
  v1::GetArtifactResponse reply;
  reply.set_binary("bytes");
  reply.set_size(uint64_t{1} << 40);
  EXPECT_EQ(
      ToJson(reply),
      "{\n  \"digest\": \"\",\n  \"kind\": \"KIND_UNSPECIFIED\",\n  \"size\": 1099511627776\n}\n");
}

TEST(Json, BytesAreTextWhateverTheyHold) {
  v1::FileQuery query;
  query.add_paths("caf\xc3\xa9 caf\xe9 \"q\"\n");
  EXPECT_EQ(ToJson(query),
            "{\n  \"paths\": [\n    \"caf\xc3\xa9 caf\xef\xbf\xbd \\\"q\\\"\\n\"\n  ],\n  "
            "\"known_paths\": [],\n  \"known_stamps\": []\n}\n");
}

}  // namespace
}  // namespace cujit::cli
