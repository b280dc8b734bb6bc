// Links that the vendor's linker gets wrong or cannot do alone.

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "tests/support/daemon.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

constexpr char kOtherCallee[] = R"(extern "C" __device__ float twice(float x) { return 3 * x; })";
constexpr char kUsesVariable[] = R"(
extern __device__ int counter;
extern "C" __global__ void bump() { ++counter; })";

std::string IrEscaped(const std::string& bytes) {
  std::string text;
  for (const unsigned char byte : bytes) absl::StrAppendFormat(&text, "\\%02X", byte);
  return text;
}

class Link : public ::testing::Test {
 protected:
  // Shows that nvJitLink reports success, and that cujit names the fault instead, twice.
  void ExpectCaught(const Strings& inputs, const Strings& flags, const std::string& fault,
                    const std::string& options = "") {
    NamedTexts named;
    for (const std::string& input : inputs) named.emplace_back("input", input);
    EXPECT_EQ(DirectNvJitLink(named, flags).code, 0);
    for (int i = 0; i < 2; ++i)
      EXPECT_TRUE(IsRejected(daemon.Compile(Request(inputs, options)), fault));
  }

  void ExpectSelfContained(const v1::CompileRequest& request, const Strings& kernels) {
    const v1::Image image = daemon.Inspect(daemon.Make(request));
    EXPECT_EQ(KernelsOf(image), kernels);
    EXPECT_TRUE(image.unresolved_symbols().empty());
    EXPECT_FALSE(image.linkable());
  }

  Daemon daemon;
};

TEST_F(Link, AFunctionOrKernelDefinedTwiceIsNamed) {
  ExpectCaught({MakePtx(kCaller), MakePtx(kCallee), MakePtx(kOtherCallee)}, {"-arch=sm_90"},
               "twice");
  ExpectCaught({MakePtx(kCaller), MakeRelocatable(kCallee), MakeRelocatable(kOtherCallee)},
               {"-arch=sm_90"}, "twice");
  ExpectCaught({MakePtx(Numbered(1)), MakePtx(Numbered(2))}, {"-arch=sm_90"}, "put");
  EXPECT_TRUE(IsRejected(
      daemon.Compile(Request({MakeLtoIr(kCaller), MakeLtoIr(kCallee), MakeLtoIr(kOtherCallee)})),
      "twice"));
}

TEST_F(Link, ADuplicateBetweenLtoIrAndOtherCodeIsNamed) {
  const Strings flags = {"-arch=sm_90", "-lto"};
  ExpectCaught({MakeLtoIr(kCaller), MakeLtoIr(kCallee), MakePtx(kOtherCallee)}, flags, "twice");
  ExpectCaught({MakeLtoIr(kCaller), MakeLtoIr(kCallee), MakeRelocatable(kOtherCallee)}, flags,
               "twice");
  ExpectCaught({MakePtx(kCaller), MakeLtoIr(kCallee), MakePtx(kOtherCallee)}, flags, "twice");
  ExpectCaught({MakeLtoIr(Numbered(1)), MakePtx(Numbered(2))}, flags, "put");
  ExpectCaught({MakeLtoIr(kSaxpy), MakeLtoIr("__device__ int spare = 1;"),
                MakePtx("__device__ int spare = 2;")},
               flags, "spare");
  EXPECT_TRUE(IsRejected(daemon.Compile(Request({kCaller, kCallee, MakePtx(kOtherCallee)},
                                                "link_time_optimization: true")),
                         "twice"));
}

TEST_F(Link, AKernelThatAnLtoLinkDropsIsNamed) {
  // libNVVM's own LTO-IR, which does not mark its kernel as used.
  ExpectCaught({MakeLtoIr(kSaxpy), DirectNvvmLtoIr(TestData("exp.ll"))}, {"-arch=sm_90", "-lto"},
               "lost the kernel 'exp_in_place'");
}

TEST_F(Link, TheSameIsFoundInALargeInputThatIsListedOnlyOnce) {
  std::string table = "__device__ unsigned char table[] = {";
  for (const unsigned char byte : Noise(300'000, 1)) table += std::to_string(byte) + ",";
  const std::string library = MakeLtoIr(table + "};" + kCallee);
  const std::string with_a_kernel =
      DirectNvvmLtoIr(TestData("exp.ll") + "@table = addrspace(1) global [300000 x i8] c\"" +
                      IrEscaped(Noise(300'000, 2)) + "\"\n");
  ASSERT_GT(std::min(library.size(), with_a_kernel.size()), 256U << 10);

  ExpectSelfContained(Request({MakeLtoIr(kCaller), library}), {"apply"});
  const uint64_t workers = daemon.Stats().workers().started();
  ExpectSelfContained(Request({library, MakeLtoIr(kCaller)}), {"apply"});
  EXPECT_EQ(daemon.Stats().workers().started(), workers + 1);
  const Strings flags = {"-arch=sm_90", "-lto"};
  ExpectCaught({MakeLtoIr(kCaller), library, MakePtx(kOtherCallee)}, flags, "twice");
  for (const std::string& other : {std::string(kSaxpy), Numbered(1)})
    ExpectCaught({MakeLtoIr(other), with_a_kernel}, flags, "lost the kernel 'exp_in_place'");
}

TEST_F(Link, InlineFunctionsMayBeDefinedTwice) {
  const std::string shared =
      "template <int N> __noinline__ __device__ int get() { return N + clock(); }\n";
  const std::string a = shared + "extern \"C\" __global__ void a(int* x) { *x = get<1>(); }";
  const std::string b = shared + "extern \"C\" __global__ void b(int* x) { *x = get<1>(); }";
  ExpectSelfContained(Request({MakePtx(a), MakePtx(b)}), {"a", "b"});
  ExpectSelfContained(Request({MakeLtoIr(a), MakePtx(b)}), {"a", "b"});
}

TEST_F(Link, LtoIrAndPtxMayCallEachOther) {
  ExpectSelfContained(Request({MakeLtoIr(kCaller), MakePtx(kCallee)}), {"apply"});
  ExpectSelfContained(Request({MakePtx(kCaller), MakeLtoIr(kCallee)}), {"apply"});
}

TEST_F(Link, AnInputThatIsNotRelocatableIsNamed) {
  ExpectCaught({MakePtx(Numbered(1)), MakeCubin(kSaxpy)}, {"-arch=sm_90"},
               "in2 is not relocatable");
  for (const char* file : {"finished.fatbin", "finished.o"}) {
    const std::string arch = std::string(file).ends_with(".o") ? "90" : "80";
    EXPECT_TRUE(IsRejected(daemon.Compile(Request({MakePtx(Numbered(1), arch), TestData(file)},
                                                  "arch: '" + arch + "'")),
                           "in2 is not relocatable"));
  }
}

TEST_F(Link, AnUndefinedSymbolIsNamed) {
  ExpectCaught({MakeLtoIr(kUsesVariable)}, {"-arch=sm_90", "-lto"}, "counter");
  ExpectCaught({MakeLtoIr(kCaller)}, {"-arch=sm_90", "-lto", "-ptx"}, "twice", "ptx: true");
  for (const std::string& caller :
       {MakePtx(kCaller), MakeLtoIr(kCaller), MakeRelocatable(kCaller)}) {
    EXPECT_TRUE(IsRejected(daemon.Compile(Request({caller})), "twice"));
  }
  EXPECT_TRUE(IsRejected(daemon.Compile(Request({MakePtx(kUsesVariable)})), "counter"));
}

TEST_F(Link, WhatTheDriverProvidesIsNotUndefined) {
  const std::string source =
      R"(extern "C" __global__ void talk(int** p) { *p = new int; assert(*p); printf("hi"); delete p[1]; })";
  ExpectSelfContained(Request({MakePtx(source)}), {"talk"});
  EXPECT_TRUE(Succeeds(daemon.Compile(Request({MakeLtoIr(source)}, "ptx: true"))));
}

TEST_F(Link, AnEmptyResultIsNoSuccess) {
  ExpectCaught({MakeLtoIr(kCallee)}, {"-arch=sm_90", "-lto"}, "has no kernel");
  ExpectCaught({MakeLtoIr(kSaxpy)}, {"-arch=sm_90", "-lto", "-kernels-used=saxpi"},
               "'saxpi', which matches no kernel", "kernels_used: 'saxpi'");
  ExpectSelfContained(Request({MakeLtoIr(kSaxpy), MakeLtoIr(Numbered(1))}, "kernels_used: 'put'"),
                      {"put"});
}

TEST_F(Link, AnInputThatTheLinkerRefusesFailsTheLink) {
  EXPECT_TRUE(
      IsRejected(daemon.Compile(Request({MakePtx(kSaxpy), MakePtx(kCallee) + "nonsense"})), "in2"));
}

TEST_F(Link, CodeForOneChipIsNotPassedOffAsCodeForAnother) {
  ExpectCaught({MakeLtoIr(kSaxpy, "90a")}, {"-arch=sm_90", "-lto"},
               "for sm_90a, which cannot be used for sm_90");
  ExpectCaught({MakeLtoIr(kSaxpy, "90a")}, {"-arch=sm_100", "-lto"}, "sm_90a", "arch: 'sm_100'");
  ExpectCaught({MakeRelocatable(kSaxpy, "90a")}, {"-arch=sm_90"}, "sm_90a");
  EXPECT_TRUE(
      IsRejected(daemon.Compile(Request({MakePtx(kSaxpy, "100f")}, "arch: 'sm_120'")), "sm_100f"));
  ExpectSelfContained(Request({MakeLtoIr(kSaxpy, "90a")}, "arch: 'sm_90a'"), {"saxpy"});
}

TEST_F(Link, FamilyCodeServesEveryLaterChipOfItsFamily) {
  for (const char* arch : {"arch: 'sm_120'", "arch: 'sm_121'", "arch: 'sm_121a'"}) {
    ExpectSelfContained(Request({MakePtx(kSaxpy, "120f")}, arch), {"saxpy"});
    ExpectSelfContained(Request({MakeRelocatable(kSaxpy, "120f")}, arch), {"saxpy"});
  }
  daemon.scratch().Write("k.cubin", MakeRelocatable(kSaxpy, "100f"));
  daemon.scratch().Write("k.ptx", MakePtx(kSaxpy, "80"));
  const Outcome packed =
      Execute({.arguments = {Pinned("fatbinary"), "--create=k.fatbin", "-64", "--device-c",
                             "--image3=kind=elf,sm=100f,file=k.cubin",
                             "--image3=kind=ptx,sm=80,file=k.ptx"},
               .folder = daemon.scratch().path()});
  ASSERT_EQ(packed.status, 0) << packed.err;
  ExpectSelfContained(Request({Slurp(daemon.scratch() / "k.fatbin")}, "arch: 'sm_100'"), {"saxpy"});
}

TEST_F(Link, WhatTheDriverProvidesIsNotUndefinedInPtx) {
  const std::string source = R"(
extern "C" __global__ void k(cudaGraphDeviceNode_t node) { cudaGraphKernelNodeSetEnabled(node, true); })";
  const std::string ptx = daemon.Make(Request({MakeLtoIr(source)}, "", "output: KIND_PTX"));
  EXPECT_TRUE(Contains(ptx, "cudaGraphKernelNodeSetEnabled"));
  EXPECT_TRUE(daemon.Inspect(ptx).unresolved_symbols().empty());
}

TEST_F(Link, AWrongSignatureIsShownAsCpp) {
  const Strings inputs = {
      "__device__ float udf(float, float); __global__ void k(float* x) { *x = udf(1, 2); }",
      "__device__ float udf(float x) { return x; }"};
  for (const char* options : {"", "link_time_optimization: true"})
    EXPECT_TRUE(IsRejected(daemon.Compile(Request(inputs, options)), "is udf(float, float)"));
}

TEST_F(Link, WhatIsPrunedHasNoLoweredNameAndWhatIsToBeKeptMustExist) {
  const std::string source = R"(
__device__ int kept_variable;
__device__ int spare_variable;
template <int N> __global__ void put(int* x) { *x = N; })";
  for (const std::string lto : {"", " link_time_optimization: true"}) {
    const auto compile = [&](const std::string& variable) {
      v1::CompileRequest request =
          Request({source, kCallee},
                  absl::StrFormat("kernels_used: 'putILi1' variables_used: '%s'%s", variable, lto));
      for (const char* name : {"put<1>", "put<2>", "&kept_variable"})
        request.mutable_inputs(0)->add_name_expressions(name);
      return daemon.Compile(request);
    };
    const Reply reply = compile("kept");
    ASSERT_TRUE(Succeeds(reply));
    Strings expressions;
    for (const v1::LoweredName& name : reply->lowered_names())
      expressions.push_back(name.symbol().empty() ? "" : name.expression());
    EXPECT_EQ(expressions, (Strings{"put<1>", "", "&kept_variable"}));
    EXPECT_TRUE(IsRejected(compile("misspelt"), "'misspelt', which matches no variable"));
  }
}

// Its header does not tell it from plain sm_100 code, but the assembler knows the instructions.
TEST_F(Link, FamilyLtoIrLinksForAnotherFamilyOnlyIfItUsesNothingOfItsOwn) {
  ExpectSelfContained(Request({MakeLtoIr(kSaxpy, "100f")}, "arch: 'sm_120'"), {"saxpy"});
  const std::string source =
      R"(extern "C" __global__ void k() { asm volatile("tcgen05.fence::before_thread_sync;"); })";

  EXPECT_TRUE(IsRejected(daemon.Compile(Request({MakeLtoIr(source, "100f")}, "arch: 'sm_120'")),
                         "tcgen05"));
}

TEST_F(Link, PtxCutShortByANulIsRefused) {
  const std::string ptx = MakePtx(kSaxpy);
  const size_t kernel = ptx.find(".visible");
  EXPECT_TRUE(
      IsRejected(daemon.Compile(Request({ptx.substr(0, kernel) + '\0' + ptx.substr(kernel)})),
                 "NUL byte on line"));
}

TEST_F(Link, PtxThatCallsLibdeviceGetsJustWhatItCalls) {
  const std::string ptx = TestData("needs_libdevice.ptx");
  EXPECT_NE(DirectNvJitLink({{"input", ptx}}, {"-arch=sm_90"}).code, 0);
  for (const char* arch : {"arch: 'sm_80'", "arch: 'sm_100'", "arch: 'sm_120'"})
    ExpectSelfContained(Request({ptx}, arch), {"exp_in_place"});
  const Reply reply = daemon.Compile(Request({ptx}));
  ASSERT_TRUE(Succeeds(reply));
  const std::string pulled = daemon.client().GetArtifact(reply->steps(0).digest())->binary();
  EXPECT_TRUE(Contains(pulled, "__nv_expf"));
  EXPECT_FALSE(Contains(pulled, "__nv_sinf"));
  EXPECT_FALSE(daemon.Make(Request({ptx}, "ftz: true")) == reply->binary());
  EXPECT_TRUE(daemon.Make(Request({ptx}, "", "libraries { name: 'device' }")) == reply->binary());

  ExpectSelfContained(Request({ptx, MakeLtoIr(kSaxpy)}), {"exp_in_place", "saxpy"});
  EXPECT_TRUE(IsRejected(daemon.Compile(Request({ptx}, "use_libdevice: false")), "__nv_expf"));
  EXPECT_TRUE(IsRejected(
      daemon.Compile(Request({absl::StrReplaceAll(ptx, {{"__nv_expf", "__nv_nothing"}})})),
      "__nv_nothing"));
}

TEST_F(Link, NvvmIrIsAnInputAsTextAndAsBitcode) {
  for (const std::string& ir : {TestData("exp.ll"), TestData("exp.bc")}) {
    for (const char* options : {"", "arch: 'sm_100'", "link_time_optimization: true",
                                "link_time_optimization: true arch: 'sm_100'"}) {
      SCOPED_TRACE(options);
      ExpectSelfContained(Request({ir}, options), {"exp_in_place"});
    }
    const Reply ptx = daemon.Compile(Request({ir}, "", "output: KIND_PTX"));
    ASSERT_TRUE(Succeeds(ptx));
    EXPECT_EQ(ptx->backend(), v1::BACKEND_NVVM);
    // Left to itself, an LTO link would drop this kernel.
    ExpectSelfContained(Request({daemon.Make(Request({ir}, "", "output: KIND_LTOIR")), kSaxpy}),
                        {"exp_in_place", "saxpy"});
  }
  EXPECT_TRUE(IsRejected(daemon.Compile(Request({TestData("exp.ll") + "nonsense"})),
                         "in1 does not compile"));
}

TEST_F(Link, TheDeviceRuntimeIsALibrary) {
  const std::string source = R"(
extern "C" __global__ void child() {}
extern "C" __global__ void parent() { child<<<1, 1>>>(); })";
  const v1::Image image =
      daemon.Inspect(daemon.Make(Request({source}, "", "libraries { name: 'cudadevrt' }")));
  EXPECT_EQ(std::ranges::count(KernelsOf(image), "parent"), 1);
  EXPECT_TRUE(image.unresolved_symbols().empty());
  EXPECT_TRUE(IsMistake(daemon.Compile(Request({source}, "", "libraries { name: '../secret' }")),
                        "The names are device, "));
}

}  // namespace
}  // namespace cujit::testing
