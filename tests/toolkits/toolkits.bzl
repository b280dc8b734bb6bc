"""Fetches the toolkits of toolkits.txt when a test first needs them."""

def _impl(ctx):
    ctx.watch(Label("//tests/toolkits:toolkits.txt"))
    ctx.getenv("CUJIT_BUILD_ENV")
    ctx.report_progress("Installing the toolkits that tests use (3 GB)")
    result = ctx.execute([ctx.path(Label("//tests/toolkits:fetch.sh"))], timeout = 3600)
    if result.return_code != 0:
        fail("tests/toolkits/fetch.sh failed:\n" + result.stderr)
    ctx.file("defs.bzl", "TOOLKITS = %r\n" % result.stdout.strip())
    ctx.file("BUILD.bazel")

test_toolkits = repository_rule(_impl, configure = True)
