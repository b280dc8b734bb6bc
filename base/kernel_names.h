// Finds a name by which a person knows some GPU code. These only search bytes, so they are safe on
// anything, and what they give is a guess that no result may depend on.
#ifndef CUJIT_BASE_KERNEL_NAMES_H_
#define CUJIT_BASE_KERNEL_NAMES_H_

#include <string>
#include <string_view>

namespace cujit {

// The last name in the path. Empty for one that a program has made up, such as "default_program",
// "<unnamed>" or a hash.
std::string_view ChosenFileName(std::string_view path);

// The first kernel in some CUDA C++, PTX or cubin, without its parameters. For a source with none,
// its first device function. Empty if neither shows.
std::string FirstKernelIn(std::string_view code);

}  // namespace cujit

#endif  // CUJIT_BASE_KERNEL_NAMES_H_
