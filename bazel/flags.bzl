"""The compiler's command line, for the actions that Bazel's own C++ rules do not make."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")

def compile_flags(ctx, context, copts, cpp = True):
    """The flags with which Bazel compiles a file, without its input and output.

    Args:
      ctx: of a rule or an aspect that has the C++ toolchain and fragment.
      context: the CompilationContext of the file's target.
      copts: that target's own flags.
      cpp: whether the file is C++, and not C.

    Returns:
      A list of strings.
    """
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    return cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = "c++-compile" if cpp else "c-compile",
        variables = cc_common.create_compile_variables(
            cc_toolchain = toolchain,
            feature_configuration = features,
            preprocessor_defines = depset(transitive = [context.defines, context.local_defines]),
            quote_include_directories = context.quote_includes,
            system_include_directories = context.system_includes,
            user_compile_flags = ctx.fragments.cpp.copts + copts,
            use_pic = True,
        ),
    )
