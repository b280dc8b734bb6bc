// An ordinary program linked with -lnvrtc, which prints all that NVRTC tells it.
//
// usage: caller STEP...    The steps are taken in order:
//   name=NAME  flag=FLAG  expression=TEXT  header=FILE   add to what later compiles are given
//   compile=FILE       create, compile, print every output's size and hash and the log, destroy
//   twice=FILE         the same, with a second compile and some mistaken calls on the program
//   undocumented=FILE  the same, but created by __nvrtcCPEx
//   threads=FILE       the same on eight threads at once
//   facts              the version and the targets
//   loaded             how many libnvrtc files, and whether libcuda, are mapped, and the threads
//   fork=N             N children take the remaining steps too
//   close              close every descriptor above 2, and open others in their place
//   chdir=FOLDER
//   say=FILE  await=FILE   create that file; wait until it exists
// The exit status is 1 if a compile has failed.

#include <dlfcn.h>
#include <fcntl.h>
#include <nvrtc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kMost = 64, kThreads = 8 };

struct List {
  const char* items[kMost];
  int count;
};

static const char* name = NULL;
static struct List flags, expressions, header_names, header_texts;
static atomic_int status = 0;

static void Add(struct List* list, const char* item) { list->items[list->count++ % kMost] = item; }

static char* Slurp(const char* path) {
  FILE* file = fopen(path, "r");
  char* text = NULL;
  size_t size = 0;
  if (file == NULL || getdelim(&text, &size, '\0', file) < 0) exit(2);
  fclose(file);
  return text;
}

static void PrintOutput(FILE* out, const char* label, nvrtcProgram program,
                        nvrtcResult (*get_size)(nvrtcProgram, size_t*),
                        nvrtcResult (*get)(nvrtcProgram, char*)) {
  size_t size = 0;
  const nvrtcResult sized = get_size(program, &size);
  char* bytes = calloc(size + 1, 1);
  const nvrtcResult got = get(program, bytes);
  unsigned long hash = 0;
  for (size_t i = 0; i <= size; ++i) hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001b3UL;
  fprintf(out, "%s %d %d %zu %lx %s\n", label, sized, got, size, hash,
          get == nvrtcGetProgramLog ? bytes : "");
  free(bytes);
}

static void PrintResults(FILE* out, nvrtcProgram program) {
  PrintOutput(out, "cubin", program, nvrtcGetCUBINSize, nvrtcGetCUBIN);
  PrintOutput(out, "ptx", program, nvrtcGetPTXSize, nvrtcGetPTX);
  PrintOutput(out, "ltoir", program, nvrtcGetLTOIRSize, nvrtcGetLTOIR);
  PrintOutput(out, "optix", program, nvrtcGetOptiXIRSize, nvrtcGetOptiXIR);
  PrintOutput(out, "log", program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
  for (int i = 0; i < expressions.count; ++i) {
    const char* symbol = "";
    const nvrtcResult result = nvrtcGetLoweredName(program, expressions.items[i], &symbol);
    fprintf(out, "name %d %s\n", result, symbol);
  }
}

static void Misuse(FILE* out, nvrtcProgram program) {
  const char* symbol = "";
  fprintf(out, "pch %d\n", nvrtcGetPCHCreateStatus(program));
  size_t size = 1;
  const nvrtcResult sized = nvrtcGetPCHHeapSizeRequired(program, &size);
  fprintf(out, "heap %d %zu\n", sized, size);
  fprintf(out, "unknown name %d\n", nvrtcGetLoweredName(program, "unknown", &symbol));
  fprintf(out, "late name %d\n", nvrtcAddNameExpression(program, "late"));
  fprintf(out, "no size %d\n", nvrtcGetPTXSize(program, NULL));
  fprintf(out, "no program %d\n", nvrtcCompileProgram(NULL, 0, NULL));
  fprintf(out, "no source %d\n", nvrtcCreateProgram(&program, NULL, NULL, 0, NULL, NULL));
}

enum Manner { kPlain, kTwice, kUndocumented };

// Its lines go out in one write, so that threads and children do not mix theirs.
static void Compile(const char* path, enum Manner manner) {
  char* lines = NULL;
  size_t size = 0;
  FILE* out = open_memstream(&lines, &size);
  char* source = Slurp(path);
  nvrtcProgram program = NULL;
  nvrtcResult (*create_with_more)(nvrtcProgram*, const char*, const char*, int, const char* const*,
                                  const char* const*, int, void*, void*) =
      dlsym(dlopen(NULL, RTLD_NOW), "__nvrtcCPEx");
  fprintf(out, "create %d\n",
          manner == kUndocumented
              ? create_with_more(&program, source, name, 0, NULL, NULL, 0, NULL, NULL)
              : nvrtcCreateProgram(&program, source, name, header_names.count, header_texts.items,
                                   header_names.items));
  free(source);
  for (int i = 0; i < expressions.count; ++i)
    fprintf(out, "add %d\n", nvrtcAddNameExpression(program, expressions.items[i]));
  for (int round = 0; round <= (manner == kTwice); ++round) {
    const nvrtcResult result = nvrtcCompileProgram(program, flags.count, flags.items);
    if (result != NVRTC_SUCCESS) status = 1;
    fprintf(out, "compile %d %s\n", result, nvrtcGetErrorString(result));
    PrintResults(out, program);
    if (manner == kTwice && round == 0) {
      Misuse(out, program);
      PrintResults(out, program);
    }
  }
  const nvrtcResult destroyed = nvrtcDestroyProgram(&program);
  fprintf(out, "destroy %d %d\n", destroyed, program == NULL);
  fclose(out);
  if (write(STDOUT_FILENO, lines, size) < 0) exit(2);
  free(lines);
}

static void* CompileOnThread(void* path) {
  Compile(path, kPlain);
  return NULL;
}

static void CompileOnThreads(char* path) {
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, CompileOnThread, path);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
}

static void PrintFacts(void) {
  int major = 0;
  int minor = 0;
  int count = 0;
  int archs[kMost] = {0};
  nvrtcVersion(&major, &minor);
  nvrtcGetNumSupportedArchs(&count);
  nvrtcGetSupportedArchs(archs);
  dprintf(STDOUT_FILENO, "version %d.%d\n", major, minor);
  for (int i = 0; i < count; ++i) dprintf(STDOUT_FILENO, "arch %d\n", archs[i]);
}

static void PrintLoaded(void) {
  char* maps = Slurp("/proc/self/maps");
  char* process = Slurp("/proc/self/status");
  const int driver = strstr(maps, "libcuda.") != NULL;
  int copies = 0;
  for (const char* line = strtok(maps, "\n"); line != NULL; line = strtok(NULL, "\n"))
    copies += strstr(line, "libnvrtc.so") != NULL && strstr(line, "p 00000000 ") != NULL;
  dprintf(STDOUT_FILENO, "libnvrtc %d, libcuda %d, threads %ld\n", copies, driver,
          strtol(strstr(process, "Threads:") + strlen("Threads:"), NULL, 10));
  free(maps);
  free(process);
}

static void ReplaceDescriptors(void) {
  for (int fd = 3; fd < 256; ++fd) close(fd);
  for (int fd = 3; fd < 32; ++fd) dup(STDOUT_FILENO) < 0 ? exit(2) : (void)0;
}

static void Take(const char* step, char* value) {
  if (strcmp(step, "name") == 0) name = value;
  if (strcmp(step, "flag") == 0) Add(&flags, value);
  if (strcmp(step, "expression") == 0) Add(&expressions, value);
  if (strcmp(step, "header") == 0) {
    Add(&header_names, strrchr(value, '/') == NULL ? value : strrchr(value, '/') + 1);
    Add(&header_texts, Slurp(value));
  }
  if (strcmp(step, "compile") == 0) Compile(value, kPlain);
  if (strcmp(step, "twice") == 0) Compile(value, kTwice);
  if (strcmp(step, "undocumented") == 0) Compile(value, kUndocumented);
  if (strcmp(step, "threads") == 0) CompileOnThreads(value);
  if (strcmp(step, "facts") == 0) PrintFacts();
  if (strcmp(step, "loaded") == 0) PrintLoaded();
  if (strcmp(step, "chdir") == 0 && chdir(value) != 0) exit(2);
  if (strcmp(step, "close") == 0) ReplaceDescriptors();
  if (strcmp(step, "say") == 0) close(creat(value, 0600));
  while (strcmp(step, "await") == 0 && access(value, F_OK) != 0) usleep(2000);
  for (long left = strcmp(step, "fork") == 0 ? strtol(value, NULL, 10) : 0;
       left > 0 && fork() != 0;)
    --left;
}

int main(int argc, char** argv) {
  // So that the writes of children follow one another.
  fcntl(STDOUT_FILENO, F_SETFL, O_APPEND);
  for (int i = 1; i < argc; ++i) {
    char* value = argv[i] + strcspn(argv[i], "=");
    if (*value == '=') *value++ = '\0';
    Take(argv[i], value);
  }
  for (int ended = 0; wait(&ended) > 0;) status |= ended != 0;
  return status;
}
