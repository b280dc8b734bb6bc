"""Calls nvJitLink or libNVVM, and prints all that it tells.

usage: calls.py LIBRARY STEP...    The steps are taken in order, and each prints its result code:
  create=OPTIONS       a new handle; OPTIONS are separated by spaces
  add=TYPE:FILE        nvJitLinkAddData; `file` is nvJitLinkAddFile, `unnamed` has a null name
  module=FILE          nvvmAddModuleToProgram; `lazy` is nvvmLazyAddModuleToProgram
  verify=OPTIONS  compile=OPTIONS  complete  destroy
  get=NAME             the size and the bytes of GetNAME
  logs                 every log
  call=FUNCTION        any function, with no arguments that mean anything
  remove=FILE
"""

import ctypes
import hashlib
import os
import re
import sys
from pathlib import Path

library = ctypes.CDLL(sys.argv[1])
prefix = "nvvm" if "libnvvm" in sys.argv[1] else "nvJitLink"
handle = ctypes.c_void_p()
kept = []
TYPES = {"cubin": 1, "ptx": 2, "ltoir": 3, "fatbin": 4, "object": 5, "library": 6, "any": 10}


def call(name, *arguments):
    # As nvJitLink.h does, where the library is too old for the plain names or has both.
    for spelling in (f"__{prefix}{name}_12_0", prefix + name):
        if hasattr(library, spelling):
            return getattr(library, spelling)(*arguments)
    raise AttributeError(name)


def options(text):
    words = [word.encode() for word in text.split()]
    return len(words), keep((ctypes.c_char_p * len(words))(*words))


def keep(data):
    """The libraries hold on to the pointers that they are given."""
    kept.append(data)
    return data


def content(path):
    data = keep(Path(path).read_bytes())
    return data, ctypes.c_size_t(len(data))


def get(name):
    size = ctypes.c_size_t()
    if code := call(f"Get{name}Size", handle, ctypes.byref(size)):
        return code
    # With some more, to show how far the library writes.
    data = ctypes.create_string_buffer(b"#" * (size.value + 4))
    code = call(f"Get{name}", handle, data)
    if not name.endswith("Log"):
        return code, size.value, hashlib.sha256(data.raw).hexdigest()
    timed = b"time = " in data.raw
    return code, timed or size.value, re.sub(rb"time = [0-9.]+", b"", data.raw)


def take(step, value):
    kind, _, path = value.partition(":")
    match step:
        case "create" if prefix == "nvvm":
            return call("CreateProgram", ctypes.byref(handle))
        case "create":
            return call("Create", ctypes.byref(handle), *options(value))
        case "add" | "unnamed":
            name = keep(path.encode()) if step == "add" else None
            return call("AddData", handle, TYPES[kind], *content(path), name)
        case "file":
            return call("AddFile", handle, TYPES[kind], keep(path.encode()))
        case "module":
            return call("AddModuleToProgram", handle, *content(value), b"")
        case "lazy":
            return call("LazyAddModuleToProgram", handle, *content(value), None)
        case "verify" | "compile":
            return call(f"{step.title()}Program", handle, *options(value))
        case "complete":
            return call("Complete", handle)
        case "destroy":
            name = "DestroyProgram" if prefix == "nvvm" else "Destroy"
            return call(name, ctypes.byref(handle)), handle.value
        case "get":
            return get(value)
        case "logs":
            return get("ProgramLog") if prefix == "nvvm" else (get("ErrorLog"), get("InfoLog"))
        case "call":
            return bool(getattr(library, value)(0))
        case "remove":
            return os.remove(value)
    raise ValueError(step)


for argument in sys.argv[2:]:
    name, _, rest = argument.partition("=")
    print(name, take(name, rest), flush=True)
