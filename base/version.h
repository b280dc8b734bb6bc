#ifndef CUJIT_BASE_VERSION_H_
#define CUJIT_BASE_VERSION_H_

namespace cujit {

inline constexpr char kVersion[] = "0.1.0";

}  // namespace cujit

#endif  // CUJIT_BASE_VERSION_H_
