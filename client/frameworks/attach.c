// The part of libcujit_preload.so that starts the hook in Python. It needs no PYTHONPATH and no
// sitecustomize, so it leaves those to the user, works under `python -I`, and costs nothing in a
// Python that imports no framework. Like preload.c, it is linked with no library.

#define _GNU_SOURCE  // NOLINT(*-reserved-*)
#include "client/frameworks/attach.h"

#include <dlfcn.h>
#include <stddef.h>

#pragma weak dlerror
#pragma weak dlsym

// From Python's stable ABI.
enum { kFileInput = 257, kTakesAnyArguments = 3 };
struct Method {
  const char* name;
  void* (*function)(void* module, void* arguments, void* keywords);
  int flags;
  const char* doc;
};

#define CUJIT_PYTHON_FUNCTIONS(X)                                      \
  X(int, Py_IsInitialized, (void))                                     \
  X(int, PyGILState_Check, (void))                                     \
  X(void*, PySys_GetObject, (const char*))                             \
  X(void*, PyModule_New, (const char*))                                \
  X(int, PyModule_AddFunctions, (void*, struct Method*))               \
  X(int, PyModule_AddObject, (void*, const char*, void*))              \
  X(void*, PyModule_GetDict, (void*))                                  \
  X(void*, PyUnicode_DecodeFSDefault, (const char*))                   \
  X(int, PyList_Insert, (void*, ptrdiff_t, void*))                     \
  X(void*, PyRun_StringFlags, (const char*, int, void*, void*, void*)) \
  X(void, PyErr_Clear, (void))

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CUJIT_DECLARE(result, name, parameters) static result(*name) parameters;
CUJIT_PYTHON_FUNCTIONS(CUJIT_DECLARE)

static int FindPython(void) {
  int found = dlsym != NULL;
#define CUJIT_FIND(result, name, parameters) found = found && ((name) = dlsym(RTLD_DEFAULT, #name));
  CUJIT_PYTHON_FUNCTIONS(CUJIT_FIND)
  if (dlerror != NULL) dlerror();  // The program must find none that is not its own.
  return found;
}

static int Has(const char* text, const char* part) {
  for (; *text != '\0'; ++text) {
    size_t i = 0;
    while (part[i] != '\0' && part[i] == text[i]) ++i;
    if (part[i] == '\0') return 1;
  }
  return 0;
}

int IsOfAFramework(const char* path) {
  return Has(path, "/triton/_C/") || Has(path, "/torch/_C.") || Has(path, "/jaxlib/");
}

// The finder's first find_spec, which finds nothing. The script defines the one for later imports.
static void* RunScript(void* finder, void* arguments, void* keywords) {
  (void)arguments, (void)keywords;
  void* globals = PyModule_GetDict(finder);
  return PyRun_StringFlags(
      "def find_spec(*arguments, **keywords): pass\n"
      "try:\n"
      "    with open(__file__, 'rb') as script:\n"
      "        exec(compile(script.read(), __file__, 'exec'))\n"
      "except Exception:\n"
      "    pass\n",
      kFileInput, globals, globals, NULL);
}

// No Python code may run yet. It could pass Python's lock to a thread that then waits for the
// loader's.
void AddPythonFinder(const char* script) {
  static struct Method methods[2] = {{"find_spec", RunScript, kTakesAnyArguments, NULL}};
  static void* finder;
  if (finder != NULL || !FindPython() || !Py_IsInitialized() || !PyGILState_Check()) return;
  void* finders = PySys_GetObject("meta_path");
  finder = PyModule_New("cujit");
  if (finders == NULL || finder == NULL || PyModule_AddFunctions(finder, methods) != 0 ||
      PyModule_AddObject(finder, "__file__", PyUnicode_DecodeFSDefault(script)) != 0 ||
      PyList_Insert(finders, 0, finder) != 0)
    PyErr_Clear();
}
