"""bazel/common_headers.h, precompiled with the flags of the configuration that asks for it."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load(":flags.bzl", "compile_flags")

_FOR_CODE = ["-DCUJIT_WITH_LIBRARIES", "-DCUJIT_WITH_API"]

# Each precompiled header, and the flags of it and its users.
KINDS = {
    "for_bare_code": [],
    "for_benchmarks": _FOR_CODE + ["-DCUJIT_WITH_GTEST"],
    "for_code": _FOR_CODE,
    "for_protos": ["-DCUJIT_WITH_LIBRARIES"],
    # No optimisation halves the time to build; the code under test stays optimised.
    "for_tests": _FOR_CODE + ["-DCUJIT_WITH_GTEST", "-O0"],
}

def _impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    context = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps]).compilation_context
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    compiled = ctx.actions.declare_file(ctx.label.name + ".h.pch")
    ctx.actions.write(header, '#include "%s"\n' % ctx.file._source.path)
    inputs = depset([header, ctx.file._source], transitive = [toolchain.all_files, context.headers])
    ctx.actions.run(
        executable = toolchain.compiler_executable,
        arguments = compile_flags(ctx, context, ctx.attr.copts) + [
            "-iquote.",
            "-fpch-instantiate-templates",
            # It may come from the disk cache, so it must not record its sources' times.
            "-Xclang=-fno-pch-timestamp",
            "-xc++-header",
            header.path,
            "-o",
            compiled.path,
        ],
        inputs = inputs,
        outputs = [compiled],
        # Clang records the absolute path of each source, and this one is right in every sandbox.
        env = {"PWD": "/proc/self/cwd"},
        mnemonic = "CppPrecompile",
    )
    return [DefaultInfo(files = depset([compiled], transitive = [inputs]))]

precompiled_headers = rule(
    _impl,
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo], doc = "The libraries whose headers it holds."),
        "_source": attr.label(default = "//bazel:common_headers.h", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)

def using(name, copts = []):
    """The attributes with which a cc_library starts from //bazel:NAME."""
    return {
        "additional_compiler_inputs": ["//bazel:" + name],
        "copts": KINDS[name] + copts + ["-include-pch", "$(BINDIR)/bazel/%s.h.pch" % name],
    }
