#include "server/formats/nvvm_ir.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace cujit::formats {

bool LooksLikeBitcode(std::string_view bytes) {
  return bytes.starts_with("BC\xc0\xde") || bytes.starts_with("\xde\xc0\x17\x0b");
}

bool LooksLikeIrText(std::string_view text) {
  for (text = absl::StripLeadingAsciiWhitespace(text); text.starts_with(';');) {
    text = absl::StripLeadingAsciiWhitespace(text.substr(std::min(text.find('\n'), text.size())));
  }
  constexpr std::string_view kOpenings[] = {"source_filename",
                                            "target triple",
                                            "target datalayout",
                                            "define ",
                                            "declare ",
                                            "@",
                                            "%",
                                            "!"};
  return std::ranges::any_of(kOpenings, [&](auto opening) { return text.starts_with(opening); });
}

std::string IrKeeping(const std::vector<std::string>& functions) {
  std::string ir =
      "target datalayout = \"e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-"
      "f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64\"\n"
      "target triple = \"nvptx64-nvidia-cuda\"\n"
      "!nvvmir.version = !{!0}\n"
      "!0 = !{i32 2, i32 0}\n";
  if (functions.empty()) return ir;
  // The signatures do not matter. Typed pointers are read for every target; `ptr` is not.
  std::vector<std::string> uses;
  for (const std::string& name : functions) {
    absl::StrAppend(&ir, "declare void @\"", name, "\"()\n");
    uses.push_back(absl::StrCat("i8* bitcast (void ()* @\"", name, "\" to i8*)"));
  }
  return absl::StrCat(ir, "@llvm.used = appending global [", uses.size(), " x i8*] [",
                      absl::StrJoin(uses, ", "), "], section \"llvm.metadata\"\n");
}

bool IrKeeps(std::string_view ir, std::string_view function) {
  const size_t start = LooksLikeBitcode(ir) ? std::string_view::npos : ir.find("\n@llvm.used ");
  if (start == std::string_view::npos) return false;
  const std::string_view line = ir.substr(start, ir.find('\n', start + 1) - start);
  return std::ranges::any_of(std::string_view(" ,]"), [&](char after) {
    return absl::StrContains(line, absl::StrCat("@", function, std::string(1, after)));
  });
}

}  // namespace cujit::formats
