#ifndef CUJIT_CLIENT_DROPIN_HANDLE_H_
#define CUJIT_CLIENT_DROPIN_HANDLE_H_

#include <algorithm>
#include <memory>

#include "client/dropin/library.h"

namespace cujit::dropin {

// What the program holds in place of an nvrtcProgram, an nvJitLinkHandle or an nvvmProgram. It
// notes the program's calls, and answers them from the daemon for as long as they follow the usual
// course. Like the real one, it is for one thread at a time.
class Handle {
 public:
  virtual ~Handle() = default;

  // The value to give the program. Null, with the handle not taken, if too many are open.
  static void* Publish(std::unique_ptr<Handle>& handle);
  // Null for any other value, such as a handle of the real library's.
  static Handle* Find(Word value);
  template <typename T>
  static T* As(void* value) {
    return dynamic_cast<T*>(Find(reinterpret_cast<Word>(value)));
  }
  // The handler of the function that destroys one.
  static Reply Destroy(const Function& function, void** value);

  // Has the real library make the calls that it was spared, and gives its handle. It then answers
  // every later call.
  virtual void* TakeOver() = 0;
};

// Whether a list of strings that a program has passed has that many, and none is null.
inline bool IsWhole(const char* const* list, int count) {
  return count == 0 ||
         (count > 0 && list != nullptr && std::count(list, list + count, nullptr) == 0);
}

inline std::vector<const char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers(strings.size());
  std::ranges::transform(strings, pointers.begin(), &std::string::c_str);
  return pointers;
}

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_HANDLE_H_
