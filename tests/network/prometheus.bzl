"""Fetches Prometheus's own parser when a test first needs it."""

def _impl(ctx):
    script = Label("//tests/network:fetch.sh")
    ctx.watch(script)
    ctx.getenv("CUJIT_BUILD_ENV")
    result = ctx.execute([ctx.path(script)])
    if result.return_code != 0:
        fail("tests/network/fetch.sh failed:\n" + result.stderr)
    ctx.file("defs.bzl", "PROMETHEUS_CLIENT = %r\n" % result.stdout.strip())
    ctx.file("BUILD.bazel")

prometheus_client = repository_rule(_impl, configure = True)
