"""clang-tidy as a cached build action: `./bazelw build --config=lint //...`."""

load("@env//:defs.bzl", "PREFIX", "TRIPLE")

_STANDARDS = {"c": "-std=gnu17", "cc": "-std=c++20"}

_FLAGS = [
    "-DNDEBUG",
    "-Wthread-safety",
    "--target=" + TRIPLE,
    "--sysroot=%s/%s/sysroot" % (PREFIX, TRIPLE),
    "--gcc-toolchain=" + PREFIX,
    "-isystem%s/include" % PREFIX,
    "-isystem%s/targets/x86_64-linux/include" % PREFIX,
    "-isystem%s/nvvm/include" % PREFIX,
]

def _impl(target, ctx):
    if CcInfo not in target or target.label.workspace_name:
        return []
    context = target[CcInfo].compilation_context
    flags = (_FLAGS +
             ["-D" + define for define in context.defines.to_list() + context.local_defines.to_list()] +
             ["-iquote" + path for path in context.quote_includes.to_list()] +
             ["-isystem" + path for path in context.system_includes.to_list()])
    stamps = []
    for src in getattr(ctx.rule.files, "srcs", []):
        if not src.is_source or src.extension not in _STANDARDS:
            continue
        stamp = ctx.actions.declare_file("%s.%s.tidy" % (target.label.name, src.basename))
        ctx.actions.run_shell(
            inputs = depset([src, ctx.file._config], transitive = [context.headers]),
            tools = [ctx.file._tidy],
            outputs = [stamp],
            command = '"$@" >"%s" 2>&1 || { cat "%s"; exit 1; }' % (stamp.path, stamp.path),
            arguments = [ctx.file._tidy.path, "--quiet", "--config-file=" + ctx.file._config.path, src.path, "--", _STANDARDS[src.extension]] + flags,
            mnemonic = "ClangTidy",
            progress_message = "Linting " + src.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(_impl, attrs = {
    "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
    "_tidy": attr.label(default = "@env//:bin/clang-tidy", allow_single_file = True, cfg = "exec"),
})
