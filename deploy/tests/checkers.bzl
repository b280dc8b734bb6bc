"""Fetches the packages of checkers.txt when a test first needs them."""

def _impl(ctx):
    ctx.watch(Label("//deploy/tests:checkers.txt"))
    ctx.getenv("CUJIT_BUILD_ENV")
    ctx.report_progress("Installing what the deployment tests check with")
    result = ctx.execute([ctx.path(Label("//deploy/tests:fetch.sh"))], timeout = 1800)
    if result.return_code != 0:
        fail("deploy/tests/fetch.sh failed:\n" + result.stderr)
    ctx.file("defs.bzl", "CHECKERS = %r\n" % result.stdout.strip())
    ctx.file("BUILD.bazel")

deploy_checkers = repository_rule(_impl, configure = True)
