#include "server/worker/link_check.h"

#include <fnmatch.h>

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "server/formats/module.h"

namespace cujit::worker {
namespace {

using formats::Symbol;

// Of the images that the linker takes from `bytes`, as far as they can be read.
absl::StatusOr<std::vector<Symbol>> SymbolsOf(std::string_view bytes, const Job& job) {
  CUJIT_ASSIGN_OR_RETURN(const formats::Target target, formats::Target::Parse(job.arch()));
  CUJIT_ASSIGN_OR_RETURN(const formats::Module module, formats::ReadModule(bytes));
  std::vector<Symbol> all;
  for (const formats::Part& part : module.parts) {
    const formats::Image* image = formats::ChooseImage(part, target, HasFlag(job, "-lto"));
    if (image == nullptr) continue;
    CUJIT_ASSIGN_OR_RETURN(const std::vector<Symbol> symbols, formats::ReadSymbols(*image));
    all.insert(all.end(), symbols.begin(), symbols.end());
  }
  return all;
}

bool IsExported(const Symbol& symbol) {
  return symbol.binding == Symbol::kGlobal || symbol.binding == Symbol::kWeak;
}

std::string FindLostKernel(const Job& job, const absl::flat_hash_set<std::string_view>& kernels) {
  bool pruned = false;
  for (std::string_view flag : job.flags()) {
    if (!absl::ConsumePrefix(&flag, "-kernels-used=")) continue;
    pruned = true;
    const std::string pattern = absl::StrCat("*", flag, "*");
    if (std::ranges::none_of(kernels, [&](std::string_view kernel) {
          return fnmatch(pattern.c_str(), std::string(kernel).c_str(), 0) == 0;
        })) {
      return absl::StrCat("kernels_used names '", flag, "', which matches no kernel");
    }
  }
  for (const JobInput& input : job.inputs()) {
    if (pruned || input.library()) continue;
    for (const Symbol& symbol : SymbolsOf(input.data(), job).value_or(std::vector<Symbol>())) {
      if (symbol.type == Symbol::kKernel && IsExported(symbol) && !kernels.contains(symbol.name)) {
        return absl::StrCat("the linker lost the kernel '", symbol.name, "' of ", input.name());
      }
    }
  }
  return "";
}

}  // namespace

std::string_view LineWith(std::string_view text, std::string_view marker) {
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::StrContainsIgnoreCase(line, marker)) return absl::StripAsciiWhitespace(line);
  }
  return {};
}

bool HasFlag(const Job& job, std::string_view flag) {
  return std::ranges::find(job.flags(), flag) != job.flags().end();
}

std::string FindFalseSuccess(const Job& job, std::string_view errors, std::string_view notes,
                             std::string_view output) {
  for (const std::string_view marker : {"error ", "error:", "fatal "}) {
    if (const std::string_view line = LineWith(errors, marker); !line.empty()) {
      return absl::StrCat("the inputs do not link: ", line);
    }
  }
  // With LTO the assembler defines such a variable itself.
  if (const std::string_view line = LineWith(notes, "Unresolved extern variable"); !line.empty()) {
    const std::vector<std::string_view> pieces = absl::StrSplit(line, '\'');
    return absl::StrCat("no input defines the variable '", pieces.size() > 1 ? pieces[1] : line,
                        "'");
  }
  if (output.empty()) return "the linker gave no output";
  const absl::StatusOr<std::vector<Symbol>> symbols = SymbolsOf(output, job);
  if (!symbols.ok())
    return absl::StrCat("the linker's output is unusable: ", symbols.status().message());

  // nvJitLink does notice an undefined symbol when it makes a cubin, and knows best which of them
  // the driver provides.
  const bool check_undefined =
      !job.partial() && (job.backend() == v1::BACKEND_DRIVER || job.output() == v1::KIND_PTX);
  absl::flat_hash_set<std::string_view> kernels;
  bool has_variable = false;
  for (const Symbol& symbol : *symbols) {
    if (check_undefined && formats::IsUnresolved(symbol))
      return absl::StrCat("no input defines '", symbol.name, "'");
    if (symbol.type == Symbol::kKernel) kernels.insert(symbol.name);
    has_variable |= symbol.type == Symbol::kVariable && IsExported(symbol) &&
                    !symbol.name.starts_with("__nv") && !symbol.name.starts_with(".nv");
  }
  if (std::string lost = FindLostKernel(job, kernels); !lost.empty()) return lost;
  if (!job.partial() && kernels.empty() && !has_variable) {
    return absl::StrCat(
        "the result of linking ", job.inputs(0).name(),
        job.inputs_size() > 1 ? " and the rest" : "",
        " has no kernel, so the linker kept nothing. Link it with the code that calls it.");
  }
  return "";
}

std::string PtxUsingFunctionsOutsideLto(const Job& job) {
  std::string uses;
  absl::flat_hash_set<std::string> seen;
  for (const JobInput& input : job.inputs()) {
    if (input.library()) continue;
    for (const Symbol& symbol : SymbolsOf(input.data(), job).value_or(std::vector<Symbol>())) {
      if (symbol.type != Symbol::kFunction || symbol.binding != Symbol::kGlobal ||
          !seen.insert(symbol.name).second)
        continue;
      absl::StrAppend(&uses, ".extern .func ", symbol.name,
                      "();\n.visible .global .u64 __cujit_use_", seen.size(), " = ", symbol.name,
                      ";\n");
    }
  }
  return uses.empty() ? "" : ".version 7.0\n.target sm_50\n.address_size 64\n" + uses;
}

}  // namespace cujit::worker
