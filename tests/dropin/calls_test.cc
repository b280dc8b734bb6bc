// A program gets from the drop-in exactly what it gets from its own nvJitLink and libNVVM.

#include <dlfcn.h>

#include <list>

#include "tests/dropin/programs.h"
#include "tests/support/oracle.h"
#include "tests/support/raw_call.h"

namespace cujit::testing {
namespace {

class Calls : public Programs {
 protected:
  explicit Calls(Daemon::Options options = {}) : Programs(std::move(options)) {}

  static Words Program(const std::string& library, Words steps) {
    steps.insert(steps.begin(), {Pinned("python"), Runfile("tests/dropin/calls.py"), library});
    return steps;
  }
  // It must be served as a miss, and then as a hit.
  std::string ExpectServed(const Words& program) const {
    SCOPED_TRACE(::testing::PrintToString(Words(program.begin() + 3, program.end())));
    const uint64_t before = daemon.Stats().compiles();
    ExpectSame(program);
    const uint64_t compiles = daemon.Stats().compiles();
    EXPECT_GT(compiles, before);
    std::string out = ExpectSame(program);
    EXPECT_EQ(daemon.Stats().compiles(), compiles);
    EXPECT_EQ(Fallbacks(), "");
    return out;
  }
  // Has the NVRTC beside the linker make a file, so that it is of no newer release.
  void Make(const std::string& nvrtc, const std::string& name, const std::string& source,
            Strings flags) const {
    flags.emplace_back(name.ends_with(".ptx") ? "-arch=compute_80" : "-arch=sm_80");
    flags.emplace_back(name.ends_with(".ltoir") ? "-dlto" : "-rdc=true");
    const Direct made = InAProcessOfItsOwn([&] {
      void* const library = dlopen(nvrtc.c_str(), RTLD_NOW);
      CHECK(library != nullptr) << dlerror();
      return DirectNvrtc(
          {.source = source, .flags = flags, .name = "source.cu", .library = library});
    });
    ASSERT_EQ(made.code, 0) << made.log;
    files.Write(name, made.output);
  }
  void MakeInputs(const std::string& nvrtc) const {
    for (const std::string kind : {".ptx", ".ltoir", ".cubin"}) {
      Make(nvrtc, "caller" + kind, kCaller, {});
      Make(nvrtc, "callee" + kind, kCallee, {});
    }
    Make(nvrtc, "whole.ptx", kSaxpy, {});
  }

  const std::string linker = PinnedToolkit() + "/lib/libnvJitLink.so.13";
  const std::string nvrtc = PinnedToolkit() + "/lib/libnvrtc.so.13";
  const std::string nvvm = PinnedToolkit() + "/nvvm/lib64/libnvvm.so.4";
  const std::string libdevice = PinnedToolkit() + "/nvvm/libdevice/libdevice.10.bc";
  const Words lto_link = {"create=-arch=sm_90 -lto",
                          "add=ltoir:caller.ltoir",
                          "add=ltoir:callee.ltoir",
                          "complete",
                          "get=LinkedCubin",
                          "logs",
                          "destroy"};
};

struct Release {
  std::string linker;
  std::string nvrtc;
};

class EachLinker : public Calls, public ::testing::WithParamInterface<int> {
 protected:
  Release release =
      std::vector<Release>{{linker, nvrtc},
                           {OtherToolkit("conda-12.0/lib/libnvJitLink.so.12"),
                            OtherToolkit("conda-12.0/lib/libnvrtc.so.12")},
                           {InWheel("pip-12.9", "nvjitlink/lib/libnvJitLink.so.12"),
                            OtherToolkit("conda-12.4/lib/libnvrtc.so.12")},
                           {InWheel("pip-13.5", "cu13/lib/libnvJitLink.so.13"), nvrtc}}[GetParam()];
};

TEST_P(EachLinker, GivesTheSameBytesLogsAndCodesFromEachCall) {
  MakeInputs(release.nvrtc);
  const std::vector<Words> links = {
      {"create=-arch=sm_90 -lto", "add=ltoir:caller.ltoir", "logs", "unnamed=ltoir:callee.ltoir"},
      {"create=-arch=sm_80 -Xptxas=-v", "unnamed=ptx:whole.ptx", "logs"},
      {"create=-arch=sm_80", "add=ptx:caller.ptx", "logs", "add=ptx:callee.ptx", "logs"},
      {"create=-arch=sm_80", "add=cubin:caller.cubin", "file=ptx:callee.ptx"},
      {"create=-arch=sm_80 -O0", "file=ptx:caller.ptx", "file=cubin:callee.cubin"},
      {"create=-arch=sm_90 -lto", "file=ltoir:caller.ltoir", "add=ptx:callee.ptx"}};
  for (Words steps : links) {
    steps.insert(steps.end(), {"complete", "get=LinkedCubin", "logs", "destroy"});
    EXPECT_TRUE(Contains(ExpectServed(Program(release.linker, steps)), "complete 0\nget (0, "));
  }
  ExpectServed(Program(release.linker, {"create=-arch=sm_90 -lto -ptx", "add=ltoir:caller.ltoir",
                                        "add=ltoir:callee.ltoir", "complete", "get=LinkedPtx"}));
}

// XLA learns the newest PTX version that way.
TEST_P(EachLinker, GivesAnErrorFromTheVeryCallThatHasIt) {
  files.Write("probe.ptx", ".version 99.99");
  EXPECT_TRUE(Contains(
      ExpectServed(Program(release.linker,
                           {"create=-arch=sm_90", "unnamed=ptx:probe.ptx", "logs", "destroy"})),
      "unnamed 4\n"));
  MakeInputs(release.nvrtc);
  for (const Words& steps : std::vector<Words>{
           {"create=-arch=sm_90 -oops", "logs"},
           {"create=-arch=sm_80", "add=ltoir:caller.ltoir", "logs"},
           {"create=-arch=sm_80", "add=ptx:caller.ptx", "complete", "logs"},
           {"create=-arch=sm_80", "add=ptx:whole.ptx", "add=ptx:probe.ptx", "logs"},
           {"create=-arch=sm_80", "add=ptx:whole.ptx", "file=ptx:absent.ptx", "logs"},
           {"create=-arch=sm_80", "file=ptx:probe.ptx", "logs"},
           {"create=-arch=sm_80", "add=ptx:callee.ptx", "add=ptx:callee.ptx", "complete", "logs"},
           {"create=-arch=sm_80 -lto", "add=ltoir:caller.ltoir", "complete", "logs",
            "get=LinkedCubin"}}) {
    for (int round = 0; round < 2; ++round) ExpectSame(Program(release.linker, steps));
  }
}

INSTANTIATE_TEST_SUITE_P(Releases, EachLinker, ::testing::Range(0, 4));

TEST_F(Calls, ContainersAreServedAsDataAndAsFiles) {
  MakeInputs(nvrtc);
  const std::string data = Runfile("tests/data/");
  for (const std::string& input :
       {"fatbin:" + data + "callee.fatbin", "object:" + data + "callee.o",
        "library:" + data + "libcallee.a", "any:" + data + "callee.fatbin"}) {
    ExpectServed(Program(linker, {"create=-arch=sm_90 -verbose", "add=any:caller.ptx",
                                  "add=" + input, "complete", "get=LinkedCubin", "logs"}));
    ExpectServed(Program(linker, {"create=-arch=sm_90 -verbose -O0", "file=any:caller.ptx",
                                  "file=" + input, "complete", "get=LinkedCubin", "logs"}));
  }
}

TEST_F(Calls, LineInformationIsThatOfTheProgramsOwnFolder) {
  Make(nvrtc, "k.ltoir", kSaxpy, {"-lineinfo"});
  Make(nvrtc, "k.ptx", kSaxpy, {"-lineinfo"});
  for (const std::string flag : {"", " -lineinfo", " -g"}) {
    ExpectServed(Program(linker, {"create=-arch=sm_90 -lto" + flag, "add=ltoir:k.ltoir", "complete",
                                  "get=LinkedCubin"}));
    ExpectServed(Program(
        linker, {"create=-arch=sm_90" + flag, "add=ptx:k.ptx", "complete", "get=LinkedCubin"}));
  }
}

TEST_F(Calls, EightProcessesLinkOnce) {
  MakeInputs(nvrtc);
  environment.emplace_back("CUJIT_QUEUE_MS=0");
  const Words with_ptx = {"create=-arch=sm_90 -no-cache", "unnamed=ptx:whole.ptx", "complete",
                          "get=LinkedCubin"};
  for (const Words& program : {Program(linker, lto_link), Program(linker, with_ptx)}) {
    std::list<Child> copies;
    for (int i = 0; i < 8; ++i) copies.emplace_back(Served(program));
    const Outcome plain = Execute(Plain(program));
    for (Child& copy : copies) EXPECT_EQ(copy.Wait().out, plain.out);
  }
  EXPECT_EQ(OneLine(daemon.Stats().tools(0)).substr(0, 29), "tool: \"nvjitlink\" compiles: 2");
  EXPECT_EQ(daemon.Stats().requests(), 16);
}

TEST_F(Calls, TheRealLibraryCatchesUpForACallOffTheUsualCourse) {
  MakeInputs(nvrtc);
  const Words program =
      Program(linker, {"create=-arch=sm_80", "file=ptx:whole.ptx", "remove=whole.ptx", "complete",
                       "get=LinkedCubin", "get=LinkedPtx", "get=LinkedCubin", "logs"});
  const Outcome served = Execute(Served(program));
  Make(nvrtc, "whole.ptx", kSaxpy, {});
  ExpectSame(served, program, /*messages=*/0);
  EXPECT_EQ(Fallbacks(), "unusual_call: 1");
}

TEST_F(Calls, WhatAHitCouldNotDoIsLeftToTheRealLibrary) {
  MakeInputs(nvrtc);
  const Words traced =
      Program(linker, {"create=-arch=sm_80 -Xptxas=--version", "add=ptx:whole.ptx"});
  for (int round = 0; round < 2; ++round) EXPECT_TRUE(Contains(ExpectSame(traced), "ptxas"));
  EXPECT_EQ(daemon.Stats().compiles(), 1);
  environment.emplace_back("NVVM_IR_VER_CHK=0");
  ExpectSame(Program(linker, lto_link));
  EXPECT_EQ(Fallbacks(), "flags: 2 environment: 1");
}

TEST_F(Calls, NoLinkLeavesAnOptionToAnother) {
  const std::string source =
      "extern \"C\" __global__ void k(int* a, int* b) { for (int i = 0; i < 8; ++i) b[i] = a[i]; }";
  Make(nvrtc, "restricted.ltoir", source, {"-restrict"});
  Make(nvrtc, "plain.ltoir", source, {});
  for (const std::string name : {"restricted", "plain"})
    ExpectServed(Program(linker, {"create=-arch=sm_90 -lto", "add=ltoir:" + name + ".ltoir",
                                  "complete", "get=LinkedCubin"}));
}

TEST_F(Calls, ALinkWithoutOneOfItsInputsIsNeverStored) {
  MakeInputs(nvrtc);
  files.Write("broken.ptx", ".version 99.99");
  ExpectSame(Program(linker, {"create=-arch=sm_80", "add=ptx:broken.ptx", "add=ptx:whole.ptx",
                              "complete", "get=LinkedCubin"}));
  EXPECT_EQ(Fallbacks(), "compile_failed: 1");
}

TEST_F(Calls, LinksThatAreLeftOpenShareNoWorkerIfTheyCouldChangeEachOther) {
  MakeInputs(nvrtc);
  for (const std::string name : {"caller", "callee"})
    ExpectServed(Program(linker, {"create=-arch=sm_80 -lto", "add=ptx:" + name + ".ptx"}));
  EXPECT_EQ(daemon.Stats().workers().started(), 2);
}

TEST_F(Calls, TheDaemonRefusesByNameCallsThatNoProgramCouldHaveMade) {
  const auto refusal = [&](const std::function<void(v1::LibraryCalls&)>& spoil) {
    v1::CompileWithFilesRequest opening;
    v1::LibraryCalls& calls = *opening.mutable_look_up()->mutable_calls();
    calls.set_tool("nvjitlink");
    calls.add_calls()->set_function(v1::LibraryCall::FUNCTION_FINISH);
    spoil(calls);
    return std::string(RawCall::Open(daemon.local_socket(), opening)->Receive().status().message());
  };
  EXPECT_TRUE(Contains(refusal([](auto& calls) { calls.set_tool("nvrtc"); }), "nvjitlink or nvvm"));
  EXPECT_TRUE(Contains(refusal([](auto& calls) { calls.clear_calls(); }), "holds no call"));
  EXPECT_TRUE(Contains(refusal([](auto& calls) { calls.add_calls(); }), "no call may follow"));
  EXPECT_TRUE(Contains(refusal([](auto& calls) {
                         v1::LibraryCall& call = *calls.mutable_calls(0);
                         call.set_function(v1::LibraryCall::FUNCTION_ADD);
                         call.set_input_type(/*NVJITLINK_INPUT_FATBIN*/ 4);
                         call.set_data(Slurp(Runfile("tests/data/callee.fatbin")).substr(0, 200));
                       }),
                       "fatbin"));
  EXPECT_EQ(daemon.Stats().compiles(), 0);
}

TEST_F(Calls, AfterAnUndocumentedCallHandlesAreTheRealLibrarys) {
  ExpectSame(Program(nvvm, {"call=__nvvmHandle", "create", "module=" + Runfile("tests/data/exp.ll"),
                            "compile=-arch=compute_80", "get=CompiledResult", "destroy"}));
  EXPECT_EQ(Fallbacks(), "undocumented: 1");
  EXPECT_EQ(daemon.Stats().requests(), 0);
  EXPECT_TRUE(Contains(daemon.Run({"stats"}).out, "__nvvmHandle: 1"));
}

// The calls are those of numba-cuda.
TEST_F(Calls, EachLibnvvmGivesTheSameBytesLogsAndCodes) {
  files.Write("broken.ll", "define oops");
  const std::string module = "module=" + Runfile("tests/data/exp.ll");
  for (const std::string& library : {nvvm, OtherToolkit("conda-12.4/nvvm/lib64/libnvvm.so.4"),
                                     InWheel("pip-12.9", "cuda_nvcc/nvvm/lib64/libnvvm.so"),
                                     InWheel("pip-13.5", "cu13/lib/libnvvm.so.4")}) {
    for (const std::string flags : {"-arch=compute_80", "-arch=compute_80 -gen-lto", "-g -opt=0"}) {
      EXPECT_TRUE(
          Contains(ExpectServed(Program(
                       library, {"create", module, "verify=" + flags, "logs", "lazy=" + libdevice,
                                 "compile=" + flags, "get=CompiledResult", "logs", "destroy"})),
                   "compile 0\nget (0, "));
    }
    ExpectServed(
        Program(library, {"create", "module=broken.ll", "verify=", "logs", "compile=", "logs"}));
    ExpectServed(Program(library, {"create", module, "compile=-oops", "logs"}));
  }
}

TEST_F(Calls, CudaCoresLinkerAndCudaBindingsAreServed) {
  environment = {"PYTHONPATH=" + SitePackages("python"), "PYTHONDONTWRITEBYTECODE=1",
                 "CONDA_PREFIX=" + PinnedToolkit()};
  ExpectServed({Pinned("python"), Runfile("tests/dropin/linker.py"), Runfile("tests/data/exp.ll")});
  EXPECT_EQ(daemon.Stats().tools_size(), 3);
}

TEST_F(Calls, ARecordingWarmsThem) {
  MakeInputs(nvrtc);
  const std::vector<Words> programs = {
      Program(linker, lto_link),
      Program(linker,
              {"create=-arch=sm_80", "add=ptx:caller.ptx", "add=ptx:callee.ptx", "complete"}),
      Program(nvvm, {"create", "module=" + Runfile("tests/data/exp.ll"),
                     "compile=", "get=CompiledResult"})};
  for (const Words& program : programs) {
    ExpectSame(Execute(Served(program, {"--record", "saved"})), program, /*messages=*/0);
    ASSERT_TRUE(daemon.client().Clear().ok());
    const Outcome warmed = daemon.Run({"warm", "saved"});
    EXPECT_TRUE(warmed.out.ends_with(" compiled, 0 already cached, 0 failed\n"))
        << warmed.out << warmed.err;
    const uint64_t compiles = daemon.Stats().compiles();
    EXPECT_TRUE(Execute(Served(program, {"--summary"})).err.starts_with("cujit: 0 compiled, "));
    EXPECT_EQ(daemon.Stats().compiles(), compiles);
  }
}

class CallsOfALibraryThatTheDaemonLacks : public Calls {
 protected:
  CallsOfALibraryThatTheDaemonLacks() : Calls({.toolkits = {}}) {}
};

TEST_F(CallsOfALibraryThatTheDaemonLacks, AreLeasedAndCached) {
  MakeInputs(nvrtc);
  environment.push_back("CUJIT_ADDRESS=unix:" + daemon.socket());
  const Words program = Program(linker, lto_link);
  Command command = Served(program);
  command.arguments.insert(command.arguments.begin(), {"unshare", "--mount", "--map-current-user"});
  for (int round = 0; round < 2; ++round) {
    const Outcome outcome = Execute(command);
    if (outcome.err.starts_with("unshare"))
      GTEST_SKIP() << "no mount namespace can be made here: " << outcome.err;
    ExpectSame(outcome, program, /*messages=*/0);
  }
  EXPECT_EQ(daemon.Stats().leases().handed_in(), 1);
  EXPECT_EQ(daemon.Stats().hits(), 1);
}

}  // namespace
}  // namespace cujit::testing
