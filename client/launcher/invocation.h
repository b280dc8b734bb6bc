// A compiler's command line, as far as caching needs to understand it.
#ifndef CUJIT_CLIENT_LAUNCHER_INVOCATION_H_
#define CUJIT_CLIENT_LAUNCHER_INVOCATION_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/common/system.h"

namespace cujit::launcher {

using Words = std::vector<std::string>;

// One word of the command line: "-I/a" has the option "-I" and the path "/a".
struct Argument {
  std::string option;
  std::string path;
};

// How a compiler breaks the lines of a dependency file.
enum class LineBreaks { kAfterEachName, kGcc, kClang };

struct Invocation {
  // With what option files and variables add.
  std::vector<Argument> arguments;
  Words sources;
  // The objects and libraries among the inputs.
  Words linked;
  Words option_files;
  std::string output;
  // Empty if there is none.
  std::string dependency_file;
  bool names_its_target = false;
  LineBreaks line_breaks = LineBreaks::kAfterEachName;

  // What may be elsewhere next time: folders, and files whose own names may differ too.
  Words folders;
  Words files;
  // The output holds paths in a form that cannot be searched for, as debug information does.
  bool records_places = false;
  // Its device code is linked with that of other objects.
  bool relocatable = false;
  bool depends_on_processor = false;

  bool preprocesses = true;
  // With these the compiler prints the preprocessed text. Empty if the compile leaves it anyway.
  Words preprocess_arguments;
  // A program that prints what `native` means on this machine.
  std::string gpu_query;
};

// The program that was asked for.
struct Program {
  // As it was executed, and with links resolved.
  std::string path;
  std::string real_path;
  // argv, from the program's name on.
  Words words;
};

// What an option is to the cache.
enum class Role {
  kFlag,            // Has no value.
  kValue,           // Has one that is no path.
  kFolder,          // Names a folder that is searched.
  kFile,            // Names a file that is read.
  kOutput,          // Names the output,
  kDependencyFile,  // the dependency file,
  kTarget,          // or the target in it.
  kOptionsFile      // Names a file with further arguments.
};

// A row of a tool's table. `names` has spaces between them, and no leading dashes.
struct Options {
  Role role;
  std::string_view names;
};

// Whether `names`, with spaces between them, has that name.
bool IsAmong(std::string_view name, std::string_view names);

// Adds an option with its value. If they were two words, so are they in the arguments.
void AddOption(Invocation& invocation, Role role, std::string_view option, std::string_view value,
               bool two_words);
// Adds a file that is compiled or linked.
void AddInput(Invocation& invocation, const std::string& path, bool is_source);
// Names the outputs that no option has, as compilers do: "k" + `suffix` for the source "a/k.cu".
void NameOutputs(Invocation& invocation, std::string_view suffix, bool writes_dependencies);

// As a shell would, with quotes and backslashes.
Words SplitWords(std::string_view text);
// Nothing if it is not a plain file of text.
std::optional<std::string> ReadOptionsFile(const std::string& path);
// Puts the words of an option file before `words[index]`. False if it is not a plain file.
bool InsertOptionsFile(const std::string& path, Words& words, size_t index);

using common::LastName;
// With its dot. Empty if there is none.
std::string_view SuffixOf(std::string_view path);

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_INVOCATION_H_
