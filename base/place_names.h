// Finding out whether the name of a folder has a part in a compile. Pure, and with no library but
// C++'s own.
#ifndef CUJIT_BASE_PLACE_NAMES_H_
#define CUJIT_BASE_PLACE_NAMES_H_

#include <string_view>

namespace cujit {

// Whether a path has only characters that no compiler quotes or escapes, and is spelled simply.
bool IsPlainPath(std::string_view path);

// Faster than find() in a long text.
bool Contains(std::string_view text, std::string_view part);

// Where the text next has the path, other than as the start of a longer name. Otherwise npos.
size_t FindPath(std::string_view text, std::string_view path, size_t from = 0);

// Whether it has it at all. PTX spells a string as a list of numbers.
bool NamesPath(std::string_view text, std::string_view path);
bool NamesPathAsPtx(std::string_view text, std::string_view path);

// Whether the token from `start` to `end` in some C++ is only printed: it is all of an argument to
// printf, to the function behind assert or to their like, or is sent to a stream. Such a string is
// whole in the output if it is there at all, whereas sizeof(__FILE__) leaves no trace.
bool IsOnlyPrinted(std::string_view code, size_t start, size_t end);

}  // namespace cujit

#endif  // CUJIT_BASE_PLACE_NAMES_H_
