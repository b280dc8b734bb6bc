"""Fetches the packages of requirements.txt when the Python tests first need them."""

def _impl(ctx):
    ctx.watch(Label("//client/python:tests/requirements.txt"))
    ctx.getenv("CUJIT_BUILD_ENV")
    ctx.report_progress("Installing the Python packages that tests use")
    result = ctx.execute([ctx.path(Label("//client/python:tests/fetch.sh"))], timeout = 3600)
    if result.return_code != 0:
        fail("client/python/tests/fetch.sh failed:\n" + result.stderr)
    ctx.file("defs.bzl", "PYTHON = %r\n" % result.stdout.strip())
    ctx.file("BUILD.bazel")

test_python = repository_rule(_impl, configure = True)
