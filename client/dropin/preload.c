// What `cujit run` preloads into every process of a job. It waits for the loader to load one of
// NVIDIA's compiler libraries, and only then loads the drop-in and hands that library to it. It
// defines none of their names and needs no library itself, so it changes what no process binds.
// If the process is itself a compiler, it becomes the launcher (client/launcher) instead. If it is
// a Python that loads a framework, it starts the hook for that (client/frameworks).
//
// It learns of each library through __gmon_start__, a relic of gprof: the start-up code in every
// shared library calls that function, if something defines it, just before the library's
// constructors. The loader's own interface for this, LD_AUDIT, would stop every program that starts
// with more than 1.6 KiB of static thread-local storage, as with jemalloc or ThreadSanitizer.

// NOLINTBEGIN(*-reserved-*): these names are the C library's and the sanitizer's.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <linux/limits.h>
#include <stddef.h>
#include <unistd.h>

#include "client/frameworks/attach.h"
#include "client/launcher/compiler_names.h"

// Each is null in a process that lacks it.
void __asan_init(void);
extern void* __libc_stack_end;
#pragma weak __asan_init
#pragma weak __libc_stack_end
#pragma weak _r_debug
#pragma weak dlerror
#pragma weak dlopen
#pragma weak dlsym
#pragma weak execve

static const char* own_path;
enum { kMostArguments = 1 << 14 };
// The libraries that have given up their names to AddressSanitizer: see NoteOwnPath.
enum { kMostNameless = 3 };
static struct {
  struct link_map* object;
  char* name;
} nameless[kMostNameless];

// The loaded object that lies nearest below the address, and so the one that holds it.
static struct link_map* ObjectAt(ElfW(Addr) address) {
  struct link_map* nearest = NULL;
  if (&_r_debug == NULL) return NULL;
  for (struct link_map* object = _r_debug.r_map; object != NULL; object = object->l_next) {
    if (object->l_addr <= address && (nearest == NULL || object->l_addr > nearest->l_addr))
      nearest = object;
  }
  return nearest;
}

static const char* SonameOf(const struct link_map* object) {
  ElfW(Addr) strings = 0;
  ElfW(Addr) offset = 0;
  for (const ElfW(Dyn)* entry = object->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
    if (entry->d_tag == DT_SONAME) offset = entry->d_un.d_val;
  }
  if (strings < object->l_addr) strings += object->l_addr;
  return offset == 0 ? "" : (const char*)(strings + offset);  // NOLINT(performance-no-int-to-ptr)
}

static int StartsWith(const char* text, const char* start) {
  for (; *start != '\0'; ++start, ++text) {
    if (*text != *start) return 0;
  }
  return 1;
}

// The path of a file in this one's folder. Good until the next call.
static char* Beside(const char* name) {
  static char path[PATH_MAX + NAME_MAX];
  char* end = path;
  for (size_t i = 0; i < PATH_MAX && own_path[i] != '\0'; ++i) {
    path[i] = own_path[i];
    if (path[i] == '/') end = path + i + 1;
  }
  for (; *name != '\0'; ++name) *end++ = *name;
  *end = '\0';
  return path;
}

// Returns unless the process is a compiler that no launcher has started. The C library has not been
// set up yet, so it reads what the kernel has left on the stack.
static void BecomeLauncherIfCompiler(void) {
  if (&__libc_stack_end == NULL || execve == NULL || own_path == NULL) return;
  const size_t count = *(const size_t*)__libc_stack_end;
  char** arguments = (char**)__libc_stack_end + 1;
  if (count == 0 || count > kMostArguments || *ToolOfProgram(arguments[0]) == '\0') return;
  char** environment = arguments + count + 1;
  char** row = environment;
  for (; *row != NULL; ++row) {
    if (StartsWith(*row, CUJIT_LAUNCHED_VARIABLE "=")) return;
  }
  char* program = NULL;
  for (const ElfW(auxv_t)* fact = (const void*)(row + 1); fact->a_type != AT_NULL; ++fact) {
    // The loader was run as a command, perhaps with options that would be lost.
    if (fact->a_type == AT_BASE && fact->a_un.a_val == 0) return;
    if (fact->a_type == AT_EXECFN)
      program = (char*)fact->a_un.a_val;  // NOLINT(performance-no-int-to-ptr)
  }
  if (program == NULL || *ToolOfProgram(program) == '\0') return;
  char* words[count + 3];
  words[0] = Beside("cujit-launcher");
  words[1] = program;
  for (size_t i = 0; i <= count; ++i) words[i + 2] = arguments[i];
  execve(words[0], words, environment);
}

// The loader calls it with its lock held.
__attribute__((visibility("default"))) void __gmon_start__(void) {
  struct link_map* object = ObjectAt((ElfW(Addr))__builtin_return_address(0));
  if (object == NULL || own_path == NULL || dlopen == NULL) return;
  if (IsOfAFramework(object->l_name)) AddPythonFinder(Beside("frameworks/start.py"));
  const char* name = SonameOf(object);
  if (!StartsWith(name, "libnvrtc") && !StartsWith(name, "libnvJitLink") &&
      !StartsWith(name, "libnvvm"))
    return;
  for (int i = 0; i < kMostNameless && nameless[i].object != NULL; ++i)
    nameless[i].object->l_name = nameless[i].name;
  void* drop_in = dlopen(Beside("libcujit_dropin.so"), RTLD_NOW | RTLD_LOCAL);
  void (*attach)(const struct link_map*) = drop_in == NULL ? NULL : dlsym(drop_in, "cujit_attach");
  if (attach != NULL) attach(object);
  dlerror();  // The program must find none that is not its own.
}

static void Nothing(void) {}

// AddressSanitizer stops a program if any library comes before its own, for fear that it defines
// malloc. It does not count one that has no name. So there this one gives up its name, as do the
// two of `--nvrtc` that follow it, until a compiler library starts. That has to be sooner than any
// constructor, and the resolver of an indirect function runs during relocation.
static void (*NoteOwnPath(void))(void) {
  struct link_map* object = ObjectAt((ElfW(Addr))Nothing);
  if (object != NULL) own_path = object->l_name;
  BecomeLauncherIfCompiler();  // Most of a compiler's own start is still to come.
  for (int i = 0; __asan_init != NULL && i < kMostNameless && object != NULL; ++i) {
    if (i > 0 && !StartsWith(SonameOf(object), "libnvrtc")) break;
    nameless[i].object = object;
    nameless[i].name = object->l_name;
    object->l_name = "";
    object = object->l_next;
  }
  return Nothing;
}

// Hidden, since Clang would export it were it static.
void Resolved(void) __attribute__((ifunc("NoteOwnPath"), visibility("hidden")));

__attribute__((constructor)) static void Start(void) { Resolved(); }
// NOLINTEND(*-reserved-*)
