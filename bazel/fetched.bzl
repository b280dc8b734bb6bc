"""Packages that tests use, which a script installs in the build cache when they are first needed."""

def _impl(ctx):
    for file in [ctx.attr.script] + ctx.attr.pins:
        ctx.watch(file)
    ctx.getenv("CUJIT_BUILD_ENV")
    ctx.report_progress("Installing packages for tests with %s" % ctx.attr.script)
    result = ctx.execute([ctx.path(ctx.attr.script)], timeout = 3600)
    if result.return_code != 0:
        fail("%s failed:\n%s" % (ctx.attr.script, result.stderr))
    ctx.file("defs.bzl", "%s = %r\n" % (ctx.attr.constant, result.stdout.strip()))
    ctx.file("BUILD.bazel")

fetched = repository_rule(
    _impl,
    attrs = {
        "constant": attr.string(doc = "The name that defs.bzl gives to the path which the script prints."),
        "pins": attr.label_list(doc = "The files that the script reads."),
        "script": attr.label(),
    },
    configure = True,
)
