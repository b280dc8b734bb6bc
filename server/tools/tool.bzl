"""The two libraries that every tool's folder has."""

load("//bazel:pch.bzl", "using")

def tool(tool_deps = [], backend_deps = []):
    """Makes `tool`, of tool.cc, for the daemon, and `backend`, of backend.cc, for the worker.

    Args:
      tool_deps: what tool.cc needs besides executors::WorkerTool.
      backend_deps: what backend.cc needs besides worker::Backend and its helpers.
    """
    native.cc_library(
        name = "tool",
        srcs = ["tool.cc"],
        visibility = ["//server/tools:__pkg__"],
        deps = tool_deps + ["//server/executors:worker_executor"],
        **using("for_code")
    )
    native.cc_library(
        name = "backend",
        srcs = ["backend.cc"],
        visibility = ["//server/tools:__pkg__"],
        deps = backend_deps + [
            "//server/worker:backend",
            "//server/worker:console",
            "//server/worker:shared_library",
        ],
        **using("for_code")
    )
