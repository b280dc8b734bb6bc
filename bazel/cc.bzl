"""The project's two kinds of C++ target, named after their files."""

load("@env//:defs.bzl", "PREFIX")

def module(name, deps = [], **kwargs):
    """A library of NAME.h and, where it exists, NAME.cc."""
    native.cc_library(
        name = name,
        srcs = native.glob([name + ".cc"], allow_empty = True),
        hdrs = [name + ".h"],
        deps = deps,
        **kwargs
    )

def gtest(name, deps = [], srcs = None, size = "medium", env = {}, **kwargs):
    """A GoogleTest program, by default of NAME.cc, that is told where the pinned toolkit is."""
    native.cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        size = size,
        copts = ["-O0"],  # Halves the time to build; the code under test stays optimised.
        env = {"CUJIT_TEST_TOOLKIT": PREFIX} | env,
        deps = deps + ["@env//:gtest_main"],
        **kwargs
    )
