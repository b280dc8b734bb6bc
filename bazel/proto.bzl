"""C++ libraries from .proto files, with the pinned environment's protoc."""

load(":pch.bzl", "using")

_ProtoInfo = provider("The .proto files a library may import.", fields = ["files"])

def _generate_impl(ctx):
    files = depset(ctx.files.srcs, transitive = [dep[_ProtoInfo].files for dep in ctx.attr.imports])
    root = ctx.attr.root or "."
    out = ctx.bin_dir.path + "/" + root
    arguments = ["-I" + root] + (["-Iproto"] if ctx.attr.imports else []) + ["--cpp_out=" + out]
    if ctx.attr.grpc:
        arguments += ["--grpc_out=" + out, "--plugin=protoc-gen-grpc=" + ctx.file._plugin.path]
    ctx.actions.run(
        executable = ctx.file._protoc,
        tools = [ctx.file._plugin],
        inputs = files,
        outputs = ctx.outputs.outs,
        arguments = arguments + [src.path for src in ctx.files.srcs],
        mnemonic = "Protoc",
    )
    return [_ProtoInfo(files = files)]

_generate = rule(_generate_impl, attrs = {
    "grpc": attr.bool(),
    "imports": attr.label_list(providers = [_ProtoInfo]),
    "outs": attr.output_list(),
    "root": attr.string(),
    "srcs": attr.label_list(allow_files = [".proto"]),
    "_plugin": attr.label(default = "@env//:bin/grpc_cpp_plugin", allow_single_file = True, cfg = "exec"),
    "_protoc": attr.label(default = "@env//:bin/protoc", allow_single_file = True, cfg = "exec"),
})

def cc_proto(name, srcs, deps = [], grpc = False, import_root_is_package = False, **kwargs):
    """A cc_library of the code generated from `srcs`.

    Args:
      name: the library's name.
      srcs: .proto files.
      deps: the cc_proto libraries they import.
      grpc: whether to generate their services too.
      import_root_is_package: whether their names start at this package, not at the workspace.
      **kwargs: passed to the cc_library.
    """
    stems = [src.removesuffix(".proto") + kind for src in srcs for kind in [".pb"] + ([".grpc.pb"] if grpc else [])]
    _generate(
        name = name + "_generated",
        srcs = srcs,
        outs = [stem + suffix for stem in stems for suffix in [".cc", ".h"]],
        grpc = grpc,
        imports = [dep + "_generated" for dep in deps],
        root = native.package_name() if import_root_is_package else "",
        visibility = ["//visibility:public"],
    )
    native.cc_library(
        name = name,
        srcs = [stem + ".cc" for stem in stems],
        hdrs = [stem + ".h" for stem in stems],
        includes = ["."] if import_root_is_package else [],
        deps = deps + ["@env//:grpc" if grpc else "@env//:protobuf"],
        **(kwargs | using("for_protos", ["-w"]))
    )
