"""The two libraries that every tool's folder has."""

load("//bazel:pch.bzl", "using")

def tool(name, tool_deps = [], backend_deps = []):
    """Makes NAME, of tool.cc, for the daemon, and NAME_backend, of backend.cc, for the worker.

    Args:
      name: the tool's name, which is also its folder's.
      tool_deps: what tool.cc needs besides executors::WorkerTool.
      backend_deps: what backend.cc needs besides worker::Backend and its helpers.
    """
    native.cc_library(
        name = name,
        srcs = ["tool.cc"],
        visibility = ["//server/tools:__pkg__"],
        deps = tool_deps + ["//server/executors:worker_executor"],
        **using("for_code")
    )
    native.cc_library(
        name = name + "_backend",
        srcs = ["backend.cc"],
        visibility = ["//server/tools:__pkg__"],
        deps = backend_deps + [
            "//server/worker:backend",
            "//server/worker:console",
            "//server/worker:shared_library",
        ],
        **using("for_code")
    )
