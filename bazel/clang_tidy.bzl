"""clang-tidy as a cached build action: `./bazelw build --config=lint //...`."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "use_cpp_toolchain")
load(":flags.bzl", "compile_flags")

# .clang-tidy makes errors of these. The first does the work of bugprone-reserved-identifier, which
# walks every system header and so would double the time. Clang's -Wall and -Wextra lack the others.
_WARNINGS = ["-Wreserved-identifier", "-Wconditional-uninitialized", "-Wimplicit-fallthrough", "-Wtype-limits"]

def _impl(target, ctx):
    if CcInfo not in target or target.label.workspace_name:
        return []
    context = target[CcInfo].compilation_context
    copts = [flag.replace("$(BINDIR)", ctx.bin_dir.path) for flag in getattr(ctx.rule.attr, "copts", [])]
    precompiled = getattr(ctx.rule.files, "additional_compiler_inputs", [])
    stamps = []
    for src in getattr(ctx.rule.files, "srcs", []):
        if not src.is_source or src.extension not in ["c", "cc"]:
            continue
        flags = compile_flags(ctx, context, copts + _WARNINGS, cpp = src.extension == "cc")
        stamp = ctx.actions.declare_file("%s.%s.tidy" % (target.label.name, src.basename))
        ctx.actions.run_shell(
            inputs = depset([src, ctx.file._config] + precompiled, transitive = [context.headers]),
            tools = [ctx.file._tidy],
            outputs = [stamp],
            command = '"$@" >"%s" 2>&1 || { cat "%s"; exit 1; }' % (stamp.path, stamp.path),
            arguments = [ctx.file._tidy.path, "--quiet", "--config-file=" + ctx.file._config.path, src.path, "--"] + flags + ["-Wno-error"],
            mnemonic = "ClangTidy",
            progress_message = "Linting " + src.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    _impl,
    attrs = {
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_tidy": attr.label(default = "@env//:bin/clang-tidy", allow_single_file = True, cfg = "exec"),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
