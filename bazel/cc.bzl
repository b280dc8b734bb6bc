"""The project's two kinds of C++ target, named after their files."""

load("@env//:defs.bzl", "PREFIX")

def module(name, deps = [], srcs = [], **kwargs):
    """A library of NAME.h and, where it exists, NAME.cc, with any further `srcs`."""
    native.cc_library(
        name = name,
        srcs = native.glob([name + ".cc"], allow_empty = True) + srcs,
        hdrs = [name + ".h"],
        deps = deps,
        **kwargs
    )

def gtest(name, deps = [], srcs = None, size = "medium", env = {}, again = {}, **kwargs):
    """A GoogleTest program, by default of NAME.cc, that is told where the pinned toolkit is.

    Args:
      name: the test's name.
      deps: its libraries.
      srcs: its files.
      size: as for cc_test.
      env: further variables.
      again: for each SUFFIX, the variables with which NAME_SUFFIX runs the same tests again.
      **kwargs: passed to each cc_test.
    """
    native.cc_library(
        name = name + "_code",
        testonly = True,
        srcs = srcs or [name + ".cc"],
        copts = ["-O0"],  # Halves the time to build; the code under test stays optimised.
        deps = deps + ["@env//:gtest_main"],
        alwayslink = True,
    )
    for suffix, more in ({"": {}} | again).items():
        native.cc_test(
            name = name + ("_" + suffix if suffix else ""),
            size = size,
            env = {"CUJIT_TEST_TOOLKIT": PREFIX} | env | more,
            deps = [name + "_code"],
            **kwargs
        )
