// Preloaded into every process of a compile that the launcher runs. It stands before the C
// library's functions that look at files, read the environment or start programs, and logs each
// call (trace_log.h). A process that it is not loaded into shows as a start that is missing.

// NOLINTBEGIN(*-reserved-*,bugprone-macro-parentheses,bugprone-easily-swappable-*)
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "client/launcher/trace_log.h"

static struct TraceHeader* trace;
static char scratch[PATH_MAX];
static int is_preprocessor;
static int is_ptxas;
static int is_aside;

static char* Variable(const char* name) {
  const size_t size = strlen(name);
  for (char** row = environ; row != NULL && *row != NULL; ++row) {
    if (strncmp(*row, name, size) == 0 && (*row)[size] == '=') return *row + size + 1;
  }
  return NULL;
}

// Other libraries' constructors may come before this one's, so the first event opens the log.
static void OpenLog(void) {
  static int tried;
  if (tried) return;
  tried = 1;
  char* setting = Variable(CUJIT_TRACE_VARIABLE);
  is_aside = setting != NULL && strcmp(setting, CUJIT_TRACE_ASIDE) == 0;
  if (setting == NULL || is_aside) return;
  const int fd = (int)strtol(setting, &setting, 10);
  snprintf(scratch, sizeof scratch, "%s", *setting == ':' ? setting + 1 : "");
  uint64_t magic = 0;
  if (pread(fd, &magic, sizeof magic, 0) < 0 || magic != kTraceMagic) return;
  void* memory = mmap(NULL, kTraceSize, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (memory != MAP_FAILED) trace = memory;
}

// Safe between vfork and exec.
static void Log(enum TraceKind kind, int error, uint64_t version, const char* path,
                const char* other) {
  const int saved = errno;
  OpenLog();
  errno = saved;
  if (trace == NULL || path == NULL) return;
  const size_t path_size = strlen(path) + 1;
  const size_t other_size = strlen(other) + 1;
  const size_t size = (sizeof(struct TraceEvent) + path_size + other_size + 7) & ~(size_t)7;
  const uint64_t start = __atomic_fetch_add(&trace->used, size, __ATOMIC_RELAXED);
  if (start + size > kTraceSize) return;
  struct TraceEvent* event = (struct TraceEvent*)((char*)trace + start);
  event->kind = kind;
  event->error = error;
  event->version = version;
  memcpy(mempcpy(event + 1, path, path_size), other, other_size);
  __atomic_store_n(&event->size, size, __ATOMIC_RELEASE);
}

static void LogAt(enum TraceKind kind, int failed, int folder, const char* path) {
  if (path == NULL || *path == '\0') return;  // It is about the descriptor.
  Log(folder == AT_FDCWD || *path == '/' ? kind : kTraceUnknown, failed ? errno : 0, 0, path, "");
}

static int IsScratch(const char* path) {
  const size_t size = strlen(scratch);
  return size > 0 && strncmp(path, scratch, size) == 0 && path[size] == '/';
}

// A second write within one tick of the clock leaves the same times. So it waits for the tick of
// the last write to pass, after which any change shows.
static uint64_t SettledVersion(int folder, const char* path) {
  enum { kMostMilliseconds = 20 };
  struct stat info;
  for (int waited = 0;; ++waited) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (syscall(SYS_newfstatat, folder, path, &info, AT_EMPTY_PATH) != 0) return 0;
    const long long age =
        (now.tv_sec - info.st_ctim.tv_sec) * 1000000000LL + now.tv_nsec - info.st_ctim.tv_nsec;
    if (age > 0 || age < -kMostMilliseconds * 1000000LL || waited == kMostMilliseconds ||
        !S_ISREG(info.st_mode))
      return VersionOfFile(&info);
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  }
}

// What is in a pipe is for the compile itself.
static void BeforeOpen(int folder, const char* path) {
  struct stat info;
  if (is_aside && syscall(SYS_newfstatat, folder, path, &info, 0) == 0 && S_ISFIFO(info.st_mode))
    _exit(1);
}

static void LogOpen(int fd, int folder, const char* path, int writes) {
  if (path == NULL || IsScratch(path)) return;
  const int saved = errno;
  if (fd < 0 || writes || (folder != AT_FDCWD && *path != '/')) {
    LogAt(writes && fd >= 0 ? kTraceWritten : kTraceFound, fd < 0, folder, path);
  } else {
    Log(kTraceRead, 0, SettledVersion(fd, ""), path, "");
  }
  errno = saved;
}

static void LogOpenByFlags(int fd, int folder, const char* path, int flags) {
  LogOpen(fd, folder, path, (flags & O_ACCMODE) != O_RDONLY || (flags & O_CREAT) != 0);
}

static void LogStream(FILE* stream, const char* path, const char* mode) {
  LogOpen(stream == NULL ? -1 : fileno(stream), AT_FDCWD, path,
          *mode != 'r' || strchr(mode, '+') != NULL);
}

static int LogObject(struct dl_phdr_info* object, size_t size, void* unused) {
  (void)size, (void)unused;
  if (strchr(object->dlpi_name, '/') != NULL)
    Log(kTraceLoaded, 0, SettledVersion(AT_FDCWD, object->dlpi_name), object->dlpi_name, "");
  return 0;
}

// dlopen itself cannot be wrapped: where it searches depends on who calls it.
__attribute__((destructor)) static void LogObjects(void) { dl_iterate_phdr(LogObject, NULL); }

__attribute__((constructor)) static void Start(int count, char** arguments) {
  char program[PATH_MAX] = "";
  syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof program - 1);
  const char* name = basename(program);
  is_preprocessor = strncmp(name, "cc1", 3) == 0 || strstr(name, "clang") != NULL;
  is_ptxas = strncmp(name, "ptxas", 5) == 0;
  Log(kTraceStarted, 0, 0, program, count > 1 ? arguments[1] : "");
  Log(kTraceLoaded, 0, SettledVersion(AT_FDCWD, "/proc/self/exe"), program, "");
  // What this one finds out from the driver is in the key.
  if (strcmp(name, "__nvcc_device_query") == 0) trace = NULL;
  LogObjects();
}

// Newer C libraries keep the __xstat family only under the version that old programs ask for.
static void* Next(const char* name) {
  const int saved = errno;
  void* function = dlsym(RTLD_NEXT, name);
  if (function == NULL) function = dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5");
  if (function == NULL) function = dlvsym(RTLD_NEXT, name, "GLIBC_2.17");
  errno = saved;
  return function;
}

// Each wrapper has another name in C, so that no declaration in a header gets in its way.
#define DEFINE(type, name, parameters)                                                 \
  __attribute__((visibility("default"))) type Traced_##name parameters __asm__(#name); \
  type Traced_##name parameters

// Runs `before`, the real function, and then `after`, which sees its `result`.
#define WRAP(type, name, parameters, arguments, before, after) \
  DEFINE(type, name, parameters) {                             \
    static type(*real) parameters;                             \
    if (real == NULL) real = (type(*) parameters)Next(#name);  \
    before;                                                    \
    type result = real arguments;                              \
    after;                                                     \
    return result;                                             \
  }

// Opening. The mode of open() is always passed on, since reading a register does no harm.

#define WRAP_OPEN(name)                                                         \
  WRAP(int, name, (const char* path, int flags, int mode), (path, flags, mode), \
       BeforeOpen(AT_FDCWD, path), LogOpenByFlags(result, AT_FDCWD, path, flags))
#define WRAP_OPENAT(name)                                              \
  WRAP(int, name, (int folder, const char* path, int flags, int mode), \
       (folder, path, flags, mode), BeforeOpen(folder, path),          \
       LogOpenByFlags(result, folder, path, flags))
#define WRAP_STREAMS(suffix)                                                       \
  WRAP(FILE*, fopen##suffix, (const char* path, const char* mode), (path, mode),   \
       BeforeOpen(AT_FDCWD, path), LogStream(result, path, mode))                  \
  WRAP(FILE*, freopen##suffix, (const char* path, const char* mode, FILE* stream), \
       (path, mode, stream), , LogStream(result, path, mode))                      \
  WRAP(int, creat##suffix, (const char* path, int mode), (path, mode), ,           \
       LogOpen(result, AT_FDCWD, path, 1))
WRAP_OPEN(open)
WRAP_OPEN(open64)
WRAP_OPEN(__open_2)
WRAP_OPEN(__open64_2)
WRAP_OPENAT(openat)
WRAP_OPENAT(openat64)
WRAP_OPENAT(__openat_2)
WRAP_OPENAT(__openat64_2)
WRAP_STREAMS()
WRAP_STREAMS(64)
WRAP(DIR*, opendir, (const char* path), (path), ,
     result == NULL ? LogAt(kTraceFound, 1, AT_FDCWD, path)
                    : Log(kTraceListed, 0, SettledVersion(dirfd(result), ""), path, ""))

// Looking.

static void LogStatus(int result, int folder, const char* path, int flags) {
  LogAt((flags & AT_SYMLINK_NOFOLLOW) != 0 ? kTraceLinkRead : kTraceFound, result, folder, path);
  if (is_ptxas && result == 0) Log(kTraceDated, 0, SettledVersion(folder, path), path, "");
}

static void LogResolved(const char* path, const char* result) {
  Log(result == NULL ? kTraceFound : kTraceResolved, result == NULL ? errno : 0, 0, path,
      result == NULL ? "" : result);
}

#define WRAP_STAT(name, suffix, flags)                                    \
  WRAP(int, name##suffix, (const char* path, void* info), (path, info), , \
       LogStatus(result, AT_FDCWD, path, flags))
#define WRAP_OLD_STAT(name, suffix, flags)                                                      \
  WRAP(int, name##suffix, (int version, const char* path, void* info), (version, path, info), , \
       LogStatus(result, AT_FDCWD, path, flags))
#define WRAP_STATS(suffix)                                                          \
  WRAP_STAT(stat, suffix, 0)                                                        \
  WRAP_STAT(lstat, suffix, AT_SYMLINK_NOFOLLOW)                                     \
  WRAP_OLD_STAT(__xstat, suffix, 0)                                                 \
  WRAP_OLD_STAT(__lxstat, suffix, AT_SYMLINK_NOFOLLOW)                              \
  WRAP(int, fstatat##suffix, (int folder, const char* path, void* info, int flags), \
       (folder, path, info, flags), , LogStatus(result, folder, path, flags))       \
  WRAP(int, __fxstatat##suffix,                                                     \
       (int version, int folder, const char* path, void* info, int flags),          \
       (version, folder, path, info, flags), , LogStatus(result, folder, path, flags))
#define WRAP_ACCESS(name)                                       \
  WRAP(int, name, (const char* path, int mode), (path, mode), , \
       LogStatus(result, AT_FDCWD, path, 0))
WRAP_STATS()
WRAP_STATS(64)
WRAP_ACCESS(access)
WRAP_ACCESS(eaccess)
WRAP_ACCESS(euidaccess)
WRAP(int, faccessat, (int folder, const char* path, int mode, int flags),
     (folder, path, mode, flags), , LogStatus(result, folder, path, flags))
WRAP(int, statx, (int folder, const char* path, int flags, unsigned mask, void* info),
     (folder, path, flags, mask, info), , LogStatus(result, folder, path, flags))
WRAP(ssize_t, readlink, (const char* path, char* text, size_t size), (path, text, size), ,
     LogAt(kTraceLinkRead, result < 0, AT_FDCWD, path))
WRAP(ssize_t, readlinkat, (int folder, const char* path, char* text, size_t size),
     (folder, path, text, size), , LogAt(kTraceLinkRead, result < 0, folder, path))
WRAP(ssize_t, __readlink_chk, (const char* path, char* text, size_t size, size_t room),
     (path, text, size, room), , LogAt(kTraceLinkRead, result < 0, AT_FDCWD, path))
WRAP(char*, realpath, (const char* path, char* text), (path, text), , LogResolved(path, result))
WRAP(char*, __realpath_chk, (const char* path, char* text, size_t room), (path, text, room), ,
     LogResolved(path, result))
WRAP(char*, canonicalize_file_name, (const char* path), (path), , LogResolved(path, result))

// Changing.

// The launcher looks for the names of folders in preprocessed text and PTX, and reads module IDs.
static int KeepIfWanted(const char* path) {
  const char* suffix = strrchr(path, '.');
  if (!IsScratch(path) || suffix == NULL ||
      (strcmp(suffix, ".ii") != 0 && strcmp(suffix, ".ptx") != 0 &&
       strcmp(suffix, ".module_id") != 0))
    return 0;
  char kept[2 * PATH_MAX];
  snprintf(kept, sizeof kept, "%s" CUJIT_KEPT_FOLDER "/%s", scratch, basename(path));
  if (syscall(SYS_renameat2, AT_FDCWD, path, AT_FDCWD, kept, 0) == 0) return 1;
  if (errno != ENOENT) Log(kTraceUnknown, 0, 0, basename(path), "");
  return 0;
}

static void LogChange(enum TraceKind kind, int result, int folder, const char* path) {
  if (result == 0) LogAt(kind, 0, folder, path);
}

#define WRAP_REMOVAL(name)                                                      \
  WRAP(int, name, (const char* path), (path), if (KeepIfWanted(path)) return 0, \
       LogChange(kTraceRemoved, result, AT_FDCWD, path))
#define WRAP_LINK(name)                                             \
  WRAP(int, name, (const char* from, const char* to), (from, to), , \
       LogChange(kTraceUnknown, result, AT_FDCWD, to))
WRAP_REMOVAL(unlink)
WRAP_REMOVAL(remove)
WRAP_LINK(link)
WRAP_LINK(symlink)
WRAP(int, unlinkat, (int folder, const char* path, int flags), (folder, path, flags), ,
     LogChange(kTraceRemoved, result, folder, path))
WRAP(int, rename, (const char* from, const char* to), (from, to), ,
     (LogChange(kTraceRemoved, result, AT_FDCWD, from),
      LogChange(kTraceWritten, result, AT_FDCWD, to)))
WRAP(int, mkdir, (const char* path, int mode), (path, mode), ,
     LogChange(kTraceUnknown, result, AT_FDCWD, path))
WRAP(int, chdir, (const char* path), (path), , LogChange(kTraceUnknown, result, AT_FDCWD, "."))

// Starting programs.

static void LogExec(enum TraceKind kind, int error, const char* path) {
  Log(kind, error, 0, path, "");
}

// The program that execvp will find under that name. `found` has room for a path.
static const char* SearchPath(const char* name, char* found) {
  const char* folder = Variable("PATH");
  if (folder == NULL || name == NULL || strchr(name, '/') != NULL) return name;
  for (;; ++folder) {
    const int size = (int)strcspn(folder, ":");
    snprintf(found, PATH_MAX, "%.*s/%s", size == 0 ? 1 : size, size == 0 ? "." : folder, name);
    if (syscall(SYS_faccessat, AT_FDCWD, found, X_OK) == 0) return found;
    LogAt(kTraceFound, 1, AT_FDCWD, found);
    folder += size;
    if (*folder == '\0') return name;
  }
}

#define BEFORE_EXEC(searches)                                      \
  char found[PATH_MAX];                                            \
  const char* program = searches ? SearchPath(path, found) : path; \
  LogExec(kTraceExecuting, 0, program)
#define WRAP_EXEC(name, searches, parameters, arguments)        \
  WRAP(int, name, parameters, arguments, BEFORE_EXEC(searches), \
       LogExec(kTraceExecFailed, errno, program))
#define WRAP_SPAWN(name, searches)                                                            \
  WRAP(int, name,                                                                             \
       (void* pid, const char* path, void* actions, void* options, char** argv, char** envp), \
       (pid, path, actions, options, argv, envp), BEFORE_EXEC(searches),                      \
       if (result != 0) LogExec(kTraceExecFailed, result, program))
WRAP_EXEC(execv, 0, (const char* path, char** argv), (path, argv))
WRAP_EXEC(execvp, 1, (const char* path, char** argv), (path, argv))
WRAP_EXEC(execve, 0, (const char* path, char** argv, char** envp), (path, argv, envp))
WRAP_EXEC(execvpe, 1, (const char* path, char** argv, char** envp), (path, argv, envp))
WRAP_SPAWN(posix_spawn, 0)
WRAP_SPAWN(posix_spawnp, 1)
WRAP(int, system, (const char* command), (command), LogExec(kTraceExecuting, 0, "/bin/sh"), )
WRAP(FILE*, popen, (const char* command, const char* mode), (command, mode),
     LogExec(kTraceExecuting, 0, "/bin/sh"), )
WRAP(int, dlclose, (void* library), (library), LogObjects(), )

// The environment and the clock.

DEFINE(char*, getenv, (const char* name)) {
  Log(kTraceVariable, 0, 0, name, "");
  return Variable(name);
}

DEFINE(char*, secure_getenv, (const char* name)) { return Traced_getenv(name); }

// gcc and clang turn a time into a date only for __DATE__, __TIME__ and __TIMESTAMP__.
static void LogClock(void) {
  if (is_preprocessor) Log(kTraceClock, 0, 0, "", "");
}

WRAP(void*, localtime, (const void* time), (time), LogClock(), )
WRAP(void*, gmtime, (const void* time), (time), LogClock(), )
WRAP(void*, localtime_r, (const void* time, void* date), (time, date), LogClock(), )
WRAP(void*, gmtime_r, (const void* time, void* date), (time, date), LogClock(), )
// NOLINTEND(*-reserved-*,bugprone-macro-parentheses,bugprone-easily-swappable-*)
