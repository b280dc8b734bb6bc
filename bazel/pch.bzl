"""bazel/common_headers.h, precompiled with the flags of the configuration that asks for it."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    compiled = ctx.actions.declare_file(ctx.label.name + ".h.gch")
    ctx.actions.write(header, '#include "%s"\n' % ctx.file._source.path)
    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        quote_include_directories = depset(["."]),
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
        use_pic = True,
    )
    flags = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = "c++-compile",
        variables = variables,
    )
    inputs = depset([header, ctx.file._source], transitive = [toolchain.all_files])
    ctx.actions.run(
        executable = toolchain.compiler_executable,
        arguments = flags + ["-x", "c++-header", header.path, "-o", compiled.path],
        inputs = inputs,
        outputs = [compiled],
        # Clang records the absolute path of each source, and this one is right in every sandbox.
        env = {"PWD": "/proc/self/cwd"} if toolchain.compiler == "clang" else {},
        mnemonic = "CppPrecompile",
    )
    return [DefaultInfo(files = depset([compiled], transitive = [inputs]))]

precompiled_headers = rule(
    _impl,
    attrs = {
        "copts": attr.string_list(),
        "_source": attr.label(default = "//bazel:common_headers.h", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)

def using(name, copts = []):
    """The attributes with which a cc_library starts from //bazel:NAME."""
    return {
        "additional_compiler_inputs": ["//bazel:" + name],
        "copts": copts + ["-Winvalid-pch", "-include", "$(BINDIR)/bazel/%s.h" % name],
    }
