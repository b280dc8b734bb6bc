#include "client/dropin/library.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstddef>

#include "client/common/system.h"
#include "client/dropin/dispatch.h"
#include "client/dropin/patch.h"

namespace cujit::dropin {
namespace {

using namespace std::string_view_literals;

// Keeps every Library within reach, so that no checker takes one for a leak.
const Library* last_attached = nullptr;

// nvJitLinkCreate for __nvJitLinkCreate_12_4.
std::string_view PlainName(std::string_view name) {
  const size_t release = name.find('_', 2);
  const bool is_alias = name.starts_with("__") && release != std::string_view::npos &&
                        name.find_first_not_of("_0123456789", release) == std::string_view::npos;
  return is_alias ? name.substr(2, release - 2) : name;
}

// movabs $function, %r11; jmp *(%r11)
std::string StubOf(const Function& function) {
  const auto address = reinterpret_cast<Word>(&function);
  return std::string("\x49\xbb")
      .append(reinterpret_cast<const char*>(&address), sizeof address)
      .append("\x41\xff\x23");
}

// Calls its third argument with the first two: push %rax; call *%rdx; pop %rcx; ret
constexpr std::string_view kCaller = "\x50\xff\xd2\x59\xc3"sv;

}  // namespace

bool Library::Attach(const Tool& tool, const link_map& map) {
  const std::optional<LoadedObject> object = LoadedObject::Of(map);
  if (!object || object->BuildId().empty()) return false;
  const std::string folder = map.l_name[0] == '/' ? "" : common::RealPath(".") + "/";
  Library& library = *new Library(tool, folder + map.l_name, object->BuildId());
  library.earlier_ = std::exchange(last_attached, &library);
  Patch patch(*object);
  std::map<std::string_view, Word> stubs;
  for (Elf64_Sym* symbol : object->ExportedFunctions()) {
    const std::string_view name = PlainName(object->NameOf(*symbol));
    // Some releases export a few functions of their C++ runtime.
    if (name.find(tool.stem.substr("lib"sv.size())) > "__"sv.size()) continue;
    const Word real = library.real_.emplace(name, object->base() + symbol->st_value).first->second;
    const auto row = std::ranges::find(tool.functions, name, &Tool::Row::name);
    const bool documented = row != tool.functions.end();
    if (documented && row->handler == nullptr) continue;
    Word& stub = stubs[name];
    if (stub == 0) {
      stub = patch.AddCode(StubOf(library.functions_.emplace_back(Function{
          cujit_enter, library, std::string(name), real, documented ? row->handler : nullptr})));
    }
    patch.Redirect(*symbol, stub);
  }
  library.caller_inside_ = patch.AddCode(kCaller);
  return patch.Apply();
}

void* Library::OpenAsItWould(const char* name) const {
  return At<void*(const char*, int, decltype(&dlopen))>(caller_inside_)(name, RTLD_NOW, dlopen);
}

Refusal Library::CheckEnvironment() const {
  for (const char* name : tool_.variables) {
    if (!common::Variable(name).empty()) return {kEnvironment, std::string(name) + " is set"};
  }
  return {};
}

}  // namespace cujit::dropin
