// The shared memory in which the processes of a compile (tracer.c) tell the launcher (trace.cc)
// what they do. It has a TraceHeader, and then one TraceEvent after another.
#ifndef CUJIT_CLIENT_LAUNCHER_TRACE_LOG_H_
#define CUJIT_CLIENT_LAUNCHER_TRACE_LOG_H_

#include <stdint.h>
#include <sys/stat.h>

// Its descriptor, a colon, and the compile's scratch folder.
#define CUJIT_TRACE_VARIABLE "CUJIT_TRACE"
// Or this, for a preprocessor that runs beside the compile. It logs nothing, and opens no pipe.
#define CUJIT_TRACE_ASIDE "aside"
// In the scratch folder: the compile's TMPDIR, and where some files go that it removes from there.
#define CUJIT_TEMPORARY_FOLDER "/tmp"
#define CUJIT_KEPT_FOLDER "/kept"

// Only the pages in use take memory.
enum { kTraceSize = 256 << 20, kTraceMagic = 0x74726163 };

struct TraceHeader {
  uint64_t magic;
  // The bytes that writers have claimed. It can pass the end.
  uint64_t used;
};

enum TraceKind {
  kTraceStarted,     // A program has started. `other` is its first argument.
  kTraceExecuting,   // A program is about to be started,
  kTraceExecFailed,  // or was not after all.
  kTraceLoaded,      // The program, or a shared library of its.
  kTraceRead,
  kTraceListed,
  kTraceFound,     // stat or access.
  kTraceDated,     // ptxas has taken a source's time and size for the line table.
  kTraceLinkRead,  // readlink or lstat.
  kTraceResolved,  // realpath. `other` is the result.
  kTraceWritten,
  kTraceRemoved,
  kTraceVariable,  // getenv.
  kTraceClock,     // A preprocessor has asked for the date.
  kTraceUnknown    // Anything that the launcher cannot account for.
};

// Two strings follow it, each with a NUL: `path` and `other`.
struct TraceEvent {
  // With the strings and padding. It is written last, so 0 means that the event is not whole yet.
  uint32_t size;
  uint16_t kind;
  uint16_t error;
  // Of a file or folder that was opened.
  uint64_t version;
};

// Differs for each file, and after each change to one.
static inline uint64_t VersionOfFile(const struct stat* info) {
  const uint64_t facts[] = {info->st_dev,
                            info->st_ino,
                            (uint64_t)info->st_size,
                            (uint64_t)info->st_mtim.tv_sec,
                            (uint64_t)info->st_mtim.tv_nsec,
                            (uint64_t)info->st_ctim.tv_sec,
                            (uint64_t)info->st_ctim.tv_nsec};
  uint64_t version = 0;
  for (unsigned i = 0; i < sizeof facts / sizeof *facts; ++i) {
    version = (version ^ facts[i]) * 0x9e3779b97f4a7c15U;
    version ^= version >> 32;
  }
  return version;
}

#endif  // CUJIT_CLIENT_LAUNCHER_TRACE_LOG_H_
