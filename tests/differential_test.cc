// A miss, a hit from memory and a hit from disk each equal a direct call of the vendor library.

#include "tests/support/daemon.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

constexpr char kMath[] = R"(
extern "C" __global__ void math(float* x, double* y) {
  const int i = threadIdx.x;
  x[i] = sqrtf(x[i]) / sinf(x[i + 1]) * x[i + 2] + expf(x[i + 3]);
  y[i] = pow(y[i], 1.5) + lgamma(y[i + 1]);
})";
constexpr char kTemplates[] = R"(
template <typename T, int N> struct Tile { T v[N]; };
template <typename T, int N> __global__ void total(const Tile<T, N>* in, T* out) {
  T sum{};
  for (const T& v : in[threadIdx.x].v) sum += v;
  out[threadIdx.x] = sum;
}
namespace table { __device__ int calls; template <int N> __constant__ float weights[N] = {N}; })";
constexpr char kCubReduce[] = R"(
#include <cub/block/block_reduce.cuh>
extern "C" __global__ void reduce(const float* in, float* out) {
  using Reduce = cub::BlockReduce<float, 128>;
  __shared__ Reduce::TempStorage storage;
  const float sum = Reduce(storage).Sum(in[threadIdx.x]);
  if (threadIdx.x == 0) *out = sum;
})";
constexpr char kCubSort[] = R"(
#include <cub/block/block_radix_sort.cuh>
template <typename Key> __global__ void sort(Key* keys) {
  using Sort = cub::BlockRadixSort<Key, 64, 2>;
  __shared__ typename Sort::TempStorage storage;
  Key mine[2] = {keys[2 * threadIdx.x], keys[2 * threadIdx.x + 1]};
  Sort(storage).Sort(mine);
  keys[2 * threadIdx.x] = mine[0];
  keys[2 * threadIdx.x + 1] = mine[1];
})";
constexpr char kHalf[] = R"(
#include <cuda_fp16.h>
extern "C" __global__ void axpy(__half2 a, const __half2* x, __half2* y) {
  y[threadIdx.x] = __hfma2(a, x[threadIdx.x], y[threadIdx.x]);
})";
constexpr char kSmallFloats[] = R"(
#include <cuda_bf16.h>
#include <cuda_fp8.h>
extern "C" __global__ void narrow(const __nv_bfloat16* x, __nv_fp8_e4m3* y) { *y = __nv_fp8_e4m3(*x); })";
constexpr char kGroups[] = R"(
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;
extern "C" __global__ void warp_sum(int* x) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  x[threadIdx.x] = cg::reduce(warp, x[threadIdx.x], cg::plus<int>());
})";
constexpr char kComplex[] = R"(
#include <cuda/std/complex>
extern "C" __global__ void rotate(cuda::std::complex<float>* z) { *z = exp(*z) * conj(z[1]); })";
constexpr char kAtomic[] = R"(
#include <cuda/atomic>
extern "C" __global__ void count(int* n) { cuda::atomic_ref<int, cuda::thread_scope_device>(*n).fetch_add(1); })";
constexpr char kTensorCores[] = R"(
#include <mma.h>
using namespace nvcuda::wmma;
extern "C" __global__ void product(const half* a, const half* b, float* c) {
  fragment<matrix_a, 16, 16, 16, half, row_major> fa;
  fragment<matrix_b, 16, 16, 16, half, col_major> fb;
  fragment<accumulator, 16, 16, 16, float> fc;
  fill_fragment(fc, 0.f);
  load_matrix_sync(fa, a, 16);
  load_matrix_sync(fb, b, 16);
  mma_sync(fc, fa, fb, fc);
  store_matrix_sync(c, fc, 16, mem_row_major);
})";
constexpr char kHopperOnly[] = R"(
extern "C" __global__ void fence() { asm volatile("wgmma.fence.sync.aligned;"); })";
constexpr char kPlaces[] = R"(
namespace { __device__ int hidden; }
extern "C" __global__ void talk(int* x) {
  assert(*x > 0);
  printf("%s:%d %d\n", __FILE__, __LINE__, hidden += *x);
})";
constexpr char kShared[] = R"(
extern __shared__ float tile[];
extern "C" __global__ void __launch_bounds__(256) flip(float* x, int n) {
  tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = tile[n - 1 - threadIdx.x];
})";
constexpr char kConcepts[] = R"(
template <typename T> concept Addable = requires(T a) { a + a; };
template <Addable T> __device__ T both(T a) { return a + a; }
extern "C" __global__ void run(int* x) { *x = both(*x); })";
constexpr char kVirtual[] = R"(
struct Shape { __device__ virtual float area() const = 0; };
struct Square : Shape { float side; __device__ float area() const override { return side * side; } };
extern "C" __global__ void make(Shape** s) { *s = new Square; }
extern "C" __global__ void measure(Shape** s, float* out) { *out = (*s)->area(); })";
constexpr char kWarns[] = "extern \"C\" __global__ void idle() { int unused; /* caf\xe9 */ }";
constexpr char kUsesHeaders[] = R"(
#include "outer.h"
extern "C" __global__ void put(int* x) { *x = kValue * SCALE; })";

struct Case {
  std::string name;
  std::vector<std::string> sources;
  std::string options;
  // NVRTC's.
  Strings flags;
  // nvJitLink's, if the sources are linked.
  Strings link_flags;
  Strings name_expressions;
  NamedTexts headers;
  std::string rest;
};

void PrintTo(const Case& c, std::ostream* out) { *out << c.name; }

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const Strings kTotals = {"total<float, 8>", "total<long long, 3>", "&table::calls",
                         "&table::weights<4>"};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const Case kCases[] = {
    {"Saxpy", {kSaxpy}, "", {"-arch=sm_90"}},
    {"Turing", {kSaxpy}, "arch: 'sm_75'", {"-arch=sm_75"}},
    {"Blackwell", {kMath}, "arch: 'sm_120'", {"-arch=sm_120"}},
    {"Family", {kMath}, "arch: 'sm_100f'", {"-arch=sm_100f"}},
    {"HopperOnly", {kHopperOnly}, "arch: 'sm_90a'", {"-arch=sm_90a"}},
    {"Ptx", {kMath}, "arch: 'compute_80'", {"-arch=compute_80"}, {}, {}, {}, "output: KIND_PTX"},
    {"FastMath", {kMath}, "use_fast_math: true", {"-arch=sm_90", "-use_fast_math"}},
    {"ExactMath",
     {kMath},
     "fma: false ftz: true prec_div: false",
     {"-arch=sm_90", "-fmad=false", "-ftz=true", "-prec-div=false"}},
    {"FewRegisters", {kMath}, "max_register_count: 24", {"-arch=sm_90", "-maxrregcount=24"}},
    {"RawFlags",
     {kMath},
     "extra_flags: ['-ftz=true', '-std', 'c++14']",
     {"-arch=sm_90", "-ftz=true", "-std=c++14"}},
    {"Templates", {kTemplates}, "", {"-arch=sm_90"}, {}, kTotals},
    {"TemplatesAsPtx",
     {kTemplates},
     "arch: 'compute_90'",
     {"-arch=compute_90"},
     {},
     kTotals,
     {},
     "output: KIND_PTX"},
    {"Concepts", {kConcepts}, "std: 'c++20'", {"-arch=sm_90", "-std=c++20"}},
    {"VirtualCalls", {kVirtual}, "", {"-arch=sm_90"}},
    {"SharedMemory", {kShared}, "restrict: true", {"-arch=sm_90", "-restrict"}},
    {"Warning", {kWarns}, "", {"-arch=sm_90"}},
    {"AssertAndPrintf", {kPlaces}, "", {"-arch=sm_90"}},
    {"LineInfo", {kPlaces}, "lineinfo: true", {"-arch=sm_90", "-lineinfo"}},
    {"Debug", {kMath}, "debug: true", {"-arch=sm_90", "-G"}},
    {"Headers",
     {kUsesHeaders},
     "define_macro: 'SCALE=3'",
     {"-arch=sm_90", "-DSCALE=3"},
     {},
     {},
     {{"outer.h", "#include <sub/inner.h>\n"}, {"sub/inner.h", "constexpr int kValue = 7;\n"}}},
    {"HeadersWithLineInfo",
     {kUsesHeaders},
     "define_macro: 'SCALE=f()' lineinfo: true",
     {"-arch=sm_90", "-DSCALE=f()", "-lineinfo"},
     {},
     {},
     {{"outer.h", "constexpr int kValue = 7;\n__device__ int f() { return clock(); }\n"}}},
    {"CubReduce", {kCubReduce}, "", {"-arch=sm_90"}},
    {"CubSort",
     {kCubSort},  // With only template kernels, NVRTC puts a random number in its internal symbols.
     "arch: 'sm_80' frandom_seed: '1'",
     {"-arch=sm_80", "-frandom-seed=1"},
     {},
     {"sort<int>", "sort<float>"}},
    {"Half", {kHalf}, "", {"-arch=sm_90"}},
    {"SmallFloats", {kSmallFloats}, "arch: 'sm_89'", {"-arch=sm_89"}},
    {"CooperativeGroups", {kGroups}, "", {"-arch=sm_90"}},
    {"Complex", {kComplex}, "", {"-arch=sm_90"}},
    {"Atomic", {kAtomic}, "arch: 'sm_86'", {"-arch=sm_86"}},
    {"TensorCores", {kTensorCores}, "", {"-arch=sm_90"}},
    {"Relocatable", {kCaller}, "relocatable_device_code: true", {"-arch=sm_90", "-rdc=true"}},
    {"LtoIr", {kMath}, "", {"-arch=sm_90", "-dlto"}, {}, {}, {}, "output: KIND_LTOIR"},
    {"LinkedSources", {kCaller, kCallee}, "", {"-arch=sm_90", "-rdc=true"}, {"-arch=sm_90"}},
    {"LtoOfOne",
     {kMath},
     "link_time_optimization: true",
     {"-arch=sm_90", "-dlto"},
     {"-arch=sm_90", "-lto"}},
    {"LtoOfTwo",
     {kCaller, kCallee},
     "link_time_optimization: true",
     {"-arch=sm_90", "-dlto"},
     {"-arch=sm_90", "-lto"}},
    {"LtoWithHalf",
     {kHalf, kCaller, kCallee},
     "link_time_optimization: true arch: 'sm_100'",
     {"-arch=sm_100", "-dlto"},
     {"-arch=sm_100", "-lto"}},
    {"LtoWithMathOptions",
     {kMath},
     "link_time_optimization: true ftz: true fma: false",
     {"-arch=sm_90", "-dlto", "-ftz=true", "-fmad=false"},
     {"-arch=sm_90", "-lto", "-ftz=1", "-fma=0"}},
    {"LtoToPtx",
     {kCaller, kCallee},
     "link_time_optimization: true",
     {"-arch=sm_90", "-dlto"},
     {"-arch=sm_90", "-lto", "-ptx"},
     {},
     {},
     "output: KIND_PTX"},
};

Direct Oracle(const Case& c, const v1::CompileRequest& request) {
  Direct all;
  NamedTexts outputs;
  for (const v1::Input& input : request.inputs()) {
    const Direct one = InAProcessOfItsOwn([&] {
      return DirectNvrtc({input.data(), c.flags, input.name(), c.headers, c.name_expressions});
    });
    EXPECT_EQ(one.code, 0) << one.log;
    all = {one.code, one.output, all.log + one.log, one.lowered_names};
    outputs.emplace_back(input.name(), one.output);
  }
  if (c.link_flags.empty()) return all;
  const Direct linked = InAProcessOfItsOwn([&] { return DirectNvJitLink(outputs, c.link_flags); });
  EXPECT_EQ(linked.code, 0) << linked.log;
  return {linked.code, linked.output, all.log + linked.log, all.lowered_names};
}

class Differential : public ::testing::TestWithParam<Case> {
 protected:
  static void SetUpTestSuite() {
    from_memory.emplace();
    from_disk.emplace(Daemon::Options{.flags = {"--memory-cache=0"}});
  }
  static void TearDownTestSuite() {
    if (GetEnv("CUJIT_TEST_FLAG") == "--eager-pch") {
      EXPECT_GT(from_memory->Stats().pch().used(), 0);
    }
    from_memory.reset();
    from_disk.reset();
  }

  static void ExpectEqual(const Reply& reply, const Direct& direct, v1::CacheOutcome outcome) {
    ASSERT_TRUE(Succeeds(reply));
    EXPECT_EQ(reply->cache(), outcome);
    EXPECT_TRUE(reply->binary() == direct.output)
        << reply->size() << " and " << direct.output.size() << " bytes";
    EXPECT_EQ(reply->log(), direct.log);
    Strings symbols;
    for (const v1::LoweredName& name : reply->lowered_names()) symbols.push_back(name.symbol());
    EXPECT_EQ(symbols, direct.lowered_names);
  }

  // They serve every case, so workers are reused as they are in life.
  inline static std::optional<Daemon> from_memory;
  inline static std::optional<Daemon> from_disk;
};

TEST_P(Differential, MissAndHitEqualADirectCall) {
  const Case& c = GetParam();
  v1::CompileRequest request = Request(c.sources, c.options, c.rest);
  for (v1::Input& input : *request.mutable_inputs()) {
    input.set_name(c.name + "_" + input.name() + ".cu");
    input.mutable_name_expressions()->Assign(c.name_expressions.begin(), c.name_expressions.end());
    for (const auto& [name, text] : c.headers) {
      v1::Header& header = *input.add_headers();
      header.set_name(name);
      header.set_data(text);
    }
  }
  const Direct direct = Oracle(c, request);
  ASSERT_FALSE(direct.output.empty());

  // One by each of the two calls.
  for (const bool stream : {false, true}) {
    const Client& client = (stream ? from_disk : from_memory)->client();
    ExpectEqual(client.Compile(request, {.local_files = stream}), direct, v1::CACHE_OUTCOME_MISS);
    ExpectEqual(client.Compile(request, {.local_files = stream}), direct, v1::CACHE_OUTCOME_HIT);
  }
}

INSTANTIATE_TEST_SUITE_P(All, Differential, ::testing::ValuesIn(kCases),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace cujit::testing
