// gcc and clang: one C or C++ source to one object, or sources to a shared library.

#include <algorithm>

#include "client/common/system.h"
#include "client/launcher/tools.h"

namespace cujit::launcher {
namespace {

// Each takes its value in the same word or the next. A name comes before any that it starts with.
constexpr Options kOptions[] = {
    {Role::kOutput, "o"},
    {Role::kDependencyFile, "MF"},
    {Role::kTarget, "MT MQ"},
    {Role::kFolder, "I L isystem iquote idirafter"},
    {Role::kFile, "include-pch include imacros"},
    {Role::kValue, "D U l x z Xlinker isysroot -sysroot= -sysroot -param= -param target B"}};

constexpr std::string_view kNoCompile =
    "-E -S -M -MM -v -V -### --version --help -dumpversion -dumpfullversion -dumpmachine "
    "-fsyntax-only";
constexpr std::string_view kSourceSuffixes = ".c .cc .cpp .cxx .c++ .C";

bool StartsWithAny(std::string_view flag, std::string_view starts) {
  return std::ranges::any_of(common::Split(starts, ' '),
                             [&](const std::string& start) { return flag.starts_with(start); });
}

// The row of the option that a word starts with, and the length of that option.
std::optional<std::pair<Role, size_t>> FindOption(std::string_view word) {
  for (const Options& row : kOptions) {
    for (const std::string& name : common::Split(row.names, ' ')) {
      if (word.substr(1).starts_with(name)) return std::pair(row.role, name.size() + 1);
    }
  }
  return std::nullopt;
}

Reading ReadHostCompiler(const Program& program, LineBreaks line_breaks) {
  Invocation invocation{.line_breaks = line_breaks};
  Words& preprocess = invocation.preprocess_arguments;
  Words words(program.words.begin() + 1, program.words.end());
  const auto has = [&](std::string_view flags) {
    return std::ranges::any_of(words, [&](const auto& word) { return IsAmong(word, flags); });
  };
  std::optional<std::string> refused;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string word = words[i];
    if (word.starts_with('@')) {
      AddOption(invocation, Role::kOptionsFile, "@", word.substr(1), /*two_words=*/false);
      if (!InsertOptionsFile(word.substr(1), words, i + 1)) return RefuseWord(word);
    } else if (!word.starts_with('-')) {
      const bool is_source = IsAmong(SuffixOf(word), kSourceSuffixes);
      AddInput(invocation, word, is_source);
      if (is_source) preprocess.push_back(word);
      if (!is_source && !IsAmong(SuffixOf(word), ".o .a .so")) refused = word;
    } else if (const auto option = FindOption(word)) {
      const auto [role, length] = *option;
      const bool two_words = length == word.size();
      if (two_words && ++i == words.size()) return RefuseWord(word);
      const std::string value = two_words ? words[i] : word.substr(length);
      AddOption(invocation, role, word.substr(0, length), value, two_words);
      if (word.starts_with("-x") && !IsAmong(value, "c c++")) refused = "-x " + value;
      if (role == Role::kOutput || role == Role::kDependencyFile || role == Role::kTarget) continue;
      preprocess.push_back(word);
      if (two_words) preprocess.push_back(value);
    } else {
      invocation.arguments.push_back({word});
      if (!NoteHostFlag(word, invocation)) refused = word;
      if (!word.starts_with("-M") && word != "-c") preprocess.push_back(word);
    }
  }
  if (has(kNoCompile) ||
      (has("-c") ? invocation.sources.size() != 1
                 : !has("-shared") || invocation.sources.empty() || invocation.output.empty()))
    return dropin::Refusal{dropin::kNotACompile};
  if (refused) return RefuseWord(*refused);
  // These name further outputs, or change the command line.
  for (const char* variable : {"DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES", "GCC_COMPARE_DEBUG",
                               "CCC_OVERRIDE_OPTIONS"}) {
    if (!common::Variable(variable).empty())
      return dropin::Refusal{dropin::kEnvironment, std::string(variable) + " is set"};
  }
  NameOutputs(invocation, ".o", has("-MD -MMD"));
  preprocess.insert(preprocess.end(), {"-E", "-w"});
  return invocation;
}

}  // namespace

bool NoteHostFlag(std::string_view flag, Invocation& invocation) {
  const auto has = [&](std::string_view part) { return flag.find(part) != std::string_view::npos; };
  // These write further files, run other code, or print what differs each time.
  if (StartsWithAny(flag,
                    "-fprofile -fauto-profile -ftest-coverage -fcoverage -fcs-profile -fplugin "
                    "-fpass-plugin -fmodule -fdump -ftime -fmem-report -fopt-info -fsave "
                    "-fstack-usage -fcallgraph -fcompare-debug -fdirectives-only -fproc-stat "
                    "-gsplit-dwarf -mllvm") ||
      (flag.starts_with("-Wp,") &&
       (!StartsWithAny(flag, "-Wp,-D -Wp,-U") || flag.find(',', 4) != std::string_view::npos)))
    return false;
  invocation.depends_on_processor |= has("=native");
  invocation.records_places |=
      (flag.starts_with("-g") && flag != "-g0") || has("-prefix-map") ||
      StartsWithAny(flag, "-flto -frecord -fsanitize -fembed -funique-internal -Wa,");
  return StartsWithAny(flag,
                       "-f -m -W -O -g -std= --std= -stdlib= -static- -nostd --target= "
                       "--gcc-toolchain= -pedantic") ||
         IsAmong(flag,
                 "-c -shared -MD -MMD -MP -pthread -pipe -w -s -ansi -rdynamic -nodefaultlibs "
                 "-nostartfiles -Qunused-arguments -no-canonical-prefixes") ||
         FindOption(flag).value_or(std::pair(Role::kOutput, 0)).first == Role::kValue ||
         StartsWithAny(flag, "-I -L -i");
}

Reading ReadGcc(const Program& program) { return ReadHostCompiler(program, LineBreaks::kGcc); }
Reading ReadClang(const Program& program) { return ReadHostCompiler(program, LineBreaks::kClang); }

}  // namespace cujit::launcher
