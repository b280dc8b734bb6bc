#ifndef CUJIT_SERVER_FORMATS_INCLUDE_PREFIX_H_
#define CUJIT_SERVER_FORMATS_INCLUDE_PREFIX_H_

#include <string_view>
#include <vector>

namespace cujit::formats {

// The lengths, rising, of the beginnings of some CUDA C++ that could be precompiled: each has only
// comments and plain directives, and ends with a line that includes a header or that closes a
// conditional which does. It stops at anything it is not sure of.
std::vector<size_t> IncludePrefixes(std::string_view source);

}  // namespace cujit::formats

#endif  // CUJIT_SERVER_FORMATS_INCLUDE_PREFIX_H_
