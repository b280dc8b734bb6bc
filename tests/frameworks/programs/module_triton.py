"""usage: module_triton.py NAME

Has Triton build and load a C module, as it does to reach the driver.
"""

import sys

from triton.runtime.build import compile_module_from_src

name = sys.argv[1]
source = f"""#include <Python.h>
static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "{name}"}};
PyMODINIT_FUNC PyInit_{name}(void) {{ return PyModule_Create(&module); }}
"""
print(compile_module_from_src(source, name).__name__)
