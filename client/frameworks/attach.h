#ifndef CUJIT_CLIENT_FRAMEWORKS_ATTACH_H_
#define CUJIT_CLIENT_FRAMEWORKS_ATTACH_H_

#pragma GCC visibility push(hidden)

// Whether that file is an extension module which importing Triton, PyTorch or JAX always loads.
int IsOfAFramework(const char* path);

// Puts a module first in sys.meta_path, which executes that file when the next import comes. Only
// the first call in a Python counts. The caller must hold the loader's lock.
void AddPythonFinder(const char* script);

#pragma GCC visibility pop

#endif  // CUJIT_CLIENT_FRAMEWORKS_ATTACH_H_
