"""Exposes the pinned conda-forge environment as a C++ toolchain and libraries."""

_TRIPLE = "x86_64-conda-linux-gnu"

def _absl_libs(ctx, prefix):
    # Abseil comes as some ninety libraries; --as-needed keeps the ones a program calls.
    names = [file.basename for file in ctx.path(prefix + "/lib").readdir(watch = "no")]
    return sorted([
        "-l" + name.removeprefix("lib").removesuffix(".so")
        for name in names
        if name.startswith("libabsl_") and name.endswith(".so") and "test" not in name
    ])

def _impl(ctx):
    prefix = ctx.getenv("CUJIT_BUILD_ENV") or fail("CUJIT_BUILD_ENV is not set: run ./bazelw")
    for tool in ["protoc", "grpc_cpp_plugin", "clang-tidy"]:
        ctx.symlink(ctx.path(prefix + "/bin/" + tool).realpath, "bin/" + tool)

    # The sanitizers know a symbolizer by its file name, and the environment has no llvm-symbolizer.
    ctx.symlink("%s/bin/%s-addr2line" % (prefix, _TRIPLE), "bin/addr2line")
    ctx.symlink(Label("//bazel:prebuilt_abi.h"), "prebuilt_abi.h")

    # CLI11 is header-only; compiling its bodies once keeps them out of the files that use it.
    bodies = sorted([file.basename for file in ctx.path(prefix + "/include/CLI/impl").readdir(watch = "no")])
    ctx.file("cli11.cc", "".join(["#include <CLI/impl/%s>\n" % name for name in bodies]))
    ctx.file("defs.bzl", "PREFIX = %r\nTRIPLE = %r\n" % (prefix, _TRIPLE))
    ctx.template("BUILD.bazel", Label("//bazel:env.BUILD.tpl"), {
        "%{absl_libs}": repr(_absl_libs(ctx, prefix)),
        "%{prefix}": prefix,
        "%{triple}": _TRIPLE,
    })

conda_env = repository_rule(_impl, configure = True)
