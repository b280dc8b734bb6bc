#include "server/formats/include_prefix.h"

#include <gtest/gtest.h>

#include "absl/strings/str_replace.h"

namespace cujit::formats {
namespace {

TEST(IncludePrefixes, EndWhereTheBarsAre) {
  for (const std::string marked :
       {"#include <a>\n|# include \"b\" // why\r\n|int x;\n#include <c>\n",
        "/* #include <no>\n*/ // and \\\n#include <no>\n#include <a>\n|",
        "#define A \\\n 1\n#include <a>\n|#define B\n",
        "#if A\n#include <a>\n#else\n#include <b>\n#endif\n|",
        "#ifndef GUARD\n#include <a>\nint x;\n#endif\n", "#include <a>\n|#line 7\n#include <b>\n",
        "#include <a> /* runs\n on */\n", "#include <a>", "/* never closed",
        "#endif\n#include <a>\n", ""}) {
    std::string found = absl::StrReplaceAll(marked, {{"|", ""}});
    size_t bars = 0;
    for (const size_t size : IncludePrefixes(std::string(found))) found.insert(size + bars++, "|");
    EXPECT_EQ(found, marked);
  }
}

}  // namespace
}  // namespace cujit::formats
