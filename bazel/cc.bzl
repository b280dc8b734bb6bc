"""The project's kinds of C++ target, named after their files."""

load("@env//:defs.bzl", "PREFIX")
load(":pch.bzl", "using")

def module(name, deps = [], srcs = [], bare = False, **kwargs):
    """A library of NAME.h and, where it exists, NAME.cc.

    Args:
      name: the library's name.
      deps: its libraries.
      srcs: any further files.
      bare: whether it must be compiled without a sight of Abseil and Protobuf.
      **kwargs: passed to the cc_library.
    """
    native.cc_library(
        name = name,
        srcs = native.glob([name + ".cc"], allow_empty = True) + srcs,
        hdrs = [name + ".h"],
        deps = deps,
        **(kwargs | using("for_bare_code" if bare else "for_code"))
    )

def program(name, srcs, deps, headers = "for_code", **kwargs):
    """A cc_binary whose sources start from those precompiled headers, as only a library's can."""
    native.cc_library(name = name + "_code", srcs = srcs, deps = deps, alwayslink = True, **using(headers))
    native.cc_binary(name = name, deps = [name + "_code"], **kwargs)

def testing_code(name, srcs, deps, **kwargs):
    """A library of test code, which is all linked into what depends on it."""
    native.cc_library(
        name = name,
        testonly = True,
        srcs = srcs,
        deps = deps + ["@env//:gtest", "@env//:protobuf"],
        alwayslink = True,
        **(kwargs | using("for_tests"))
    )

def gtest(name, deps = [], srcs = None, size = "medium", env = {}, again = {}, fast = False, **kwargs):
    """A GoogleTest program, by default of NAME.cc, that is told where the pinned toolkit is.

    Args:
      name: the test's name.
      deps: its libraries.
      srcs: its files.
      size: as for cc_test.
      env: further variables.
      again: for each SUFFIX, the variables with which NAME_SUFFIX runs the same tests again.
      fast: whether --config=fast runs it, as it does every unit test.
      **kwargs: passed to each cc_test.
    """
    testing_code(name + "_code", srcs or [name + ".cc"], deps + ["@env//:gtest_main"])
    is_unit_test = not native.package_name().startswith("tests")
    tags = kwargs.pop("tags", [])
    for suffix, more in ({"": {}} | again).items():
        native.cc_test(
            name = name + ("_" + suffix if suffix else ""),
            size = size,
            tags = tags + (["fast"] if (fast or is_unit_test) and not suffix else []),
            env = {"CUJIT_TEST_TOOLKIT": PREFIX} | env | more,
            deps = [name + "_code"],
            **kwargs
        )
