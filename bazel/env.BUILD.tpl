load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")

package(default_visibility = ["//visibility:public"])

P = "%{prefix}"

exports_files(glob(["bin/*"]))

filegroup(name = "empty")

TOOLS = {t: P + "/bin/%{triple}-" + t for t in ["ar", "cpp", "dwp", "gcov", "ld", "nm", "objcopy", "objdump", "strip"]} | {"gcc": P + "/bin/clang-22", "llvm-cov": "/bin/false"}

# Clang builds everything, in about half of GCC's time, and clang-tidy can start from its precompiled
# headers. It uses GCC's standard library, linker and sysroot, as the prebuilt libraries do.
LIKE_GCC = ["--target=%{triple}", "--sysroot=" + P + "/%{triple}/sysroot", "--gcc-toolchain=" + P]

cc_toolchain_config(
    name = "clang_config",
    abi_libc_version = "2.28",
    abi_version = "gcc",
    # NDEBUG in every mode: the prebuilt Abseil lacks Mutex::Dtor, and layouts must match the libraries.
    compile_flags = ["-DNDEBUG", "-Wall", "-fstack-protector-strong", "-isystem", P + "/include", "-isystem", P + "/targets/x86_64-linux/include", "-isystem", P + "/nvvm/include"],
    compiler = "clang",
    cpu = "k8",
    # The second is where Clang finds the sources of a precompiled header (bazel/pch.bzl).
    cxx_builtin_include_directories = [P, "/proc/self/cwd"],
    # Clang 18 changed the symbols of some templates, and the prebuilt libraries have GCC's older ones.
    cxx_flags = ["-std=c++20", "-fclang-abi-compat=17"],
    dbg_compile_flags = ["-g"],
    host_system_name = "local",
    link_flags = LIKE_GCC + ["-L" + P + "/lib", "-Wl,-rpath," + P + "/lib", "-Wl,-rpath-link," + P + "/lib", "-Wl,--as-needed", "-Wl,-z,relro,-z,now"],
    link_libs = ["-lstdc++", "-lm"],
    opt_compile_flags = ["-O2", "-ffunction-sections", "-fdata-sections"],
    opt_link_flags = ["-Wl,--gc-sections"],
    target_libc = "glibc",
    target_system_name = "local",
    tool_paths = TOOLS,
    toolchain_identifier = "conda-clang",
    unfiltered_compile_flags = LIKE_GCC,
)

cc_toolchain(
    name = "clang_cc",
    all_files = "prebuilt_abi.h",
    compiler_files = "prebuilt_abi.h",
    dwp_files = ":empty",
    linker_files = ":empty",
    objcopy_files = ":empty",
    strip_files = ":empty",
    toolchain_config = "clang_config",
)

toolchain(
    name = "clang",
    toolchain = "clang_cc",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)

cc_library(name = "absl", linkopts = %{absl_libs} + ["-pthread"])
cc_library(name = "protobuf", linkopts = ["-lprotobuf", "-lutf8_validity"], deps = [":absl"])
cc_library(name = "grpc", linkopts = ["-lgrpc++", "-lgrpc", "-lgpr"], deps = [":protobuf"])
cc_library(name = "grpc_reflection", linkopts = ["-lgrpc++_reflection"], deps = [":grpc"])
cc_library(name = "rocksdb", linkopts = ["-lrocksdb"])
cc_library(name = "xxhash", linkopts = ["-lxxhash"])
cc_library(name = "decompressors", linkopts = ["-lzstd", "-llz4"])
cc_library(name = "zstd", linkopts = ["-lzstd"])
cc_library(name = "crypto", linkopts = ["-lcrypto"])
cc_library(name = "cli11", srcs = ["cli11.cc"], copts = ["-Os"], defines = ["CLI11_COMPILE"])
cc_library(name = "dl", linkopts = ["-ldl"])
cc_library(name = "seccomp", linkopts = ["-lseccomp"])
cc_library(name = "hiredis", linkopts = ["-lhiredis", "-lssl", "-lcrypto"])
cc_library(name = "aws_s3", linkopts = ["-laws-cpp-sdk-s3", "-laws-cpp-sdk-core", "-laws-crt-cpp"])
cc_library(name = "prometheus", linkopts = ["-lprometheus-cpp-pull", "-lprometheus-cpp-core"])
cc_library(name = "iconv", linkopts = ["-liconv"])
cc_library(name = "gtest", linkopts = ["-lgmock", "-lgtest", "-pthread"])
cc_library(name = "gtest_main", linkopts = ["-lgtest_main"], deps = [":gtest"])

# For tests and benchmarks only: the product opens these at run time, in a worker.
cc_library(name = "cuda_compilers", linkopts = ["-lnvrtc", "-lnvJitLink", "-L" + P + "/nvvm/lib64", "-Wl,-rpath," + P + "/nvvm/lib64", "-lnvvm"])
cc_library(name = "cuda_driver", linkopts = ["-L" + P + "/targets/x86_64-linux/lib/stubs", "-lcuda"])
