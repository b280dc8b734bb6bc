#ifndef CUJIT_TESTS_SUPPORT_SAMPLES_H_
#define CUJIT_TESTS_SUPPORT_SAMPLES_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace cujit::testing {

inline constexpr char kSaxpy[] = R"(
extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
})";

// Together: x = 2 * x.
inline constexpr char kCaller[] = R"(
extern "C" __device__ float twice(float);
extern "C" __global__ void apply(float* x) { x[threadIdx.x] = twice(x[threadIdx.x]); })";
inline constexpr char kCallee[] = R"(extern "C" __device__ float twice(float x) { return 2 * x; })";

// With 32 registers, `spills` and `calls` spill, and `indexes` has a stack for another reason.
inline constexpr char kResourceful[] = R"(
__constant__ float table[100];
template <typename T> __device__ __forceinline__ void churn(T* x, int n) {
  T a[40];
  _Pragma("unroll") for (int i = 0; i < 40; ++i) a[i] = x[i * n];
  for (int r = 0; r < n; ++r) _Pragma("unroll") for (int i = 0; i < 40; ++i) a[i] = a[i] * a[(i + 7) % 40] + r;
  _Pragma("unroll") for (int i = 0; i < 40; ++i) x[i * n] = a[i];
}
extern "C" __device__ __noinline__ void helper(float* x, int n) { churn(x, n); }
extern "C" __global__ void spills(double* x, int n) { churn(x, n); }
extern "C" __global__ void calls(float* x, int n) { helper(x, n); helper(x + 9, n + 1); }
extern "C" __global__ void indexes(float* x, int n) {
  float a[64] = {};
  a[n] = table[n];
  *x = a[int(*x)];
}
extern "C" __global__ void shares(float* x, int n) {
  __shared__ float tile[300];
  tile[threadIdx.x] = x[n];
  __syncthreads();
  *x = tile[n];
})";

// Expands 2^40 macros: it ends only when it is killed.
inline std::string Runaway(const std::string& comment = "") {
  std::string source = "// " + comment + "\n#define M0\n";
  for (int i = 1; i <= 40; ++i) {
    const std::string last = " M" + std::to_string(i - 1);
    source.append("#define M").append(std::to_string(i)).append(last).append(last).append("\n");
  }
  return source + "M40\n";
}

// Another kernel for each number.
inline std::string Numbered(int number) {
  return "extern \"C\" __global__ void put(int* x) { *x = " + std::to_string(number) + "; }";
}

// A header that gives VALUE that number.
inline std::string Value(int64_t number) {
  return "#define VALUE " + std::to_string(number) + "\n";
}

// With its byte order mark.
inline std::string Utf16(std::string_view ascii, bool big_endian = false) {
  std::string wide = big_endian ? "\xfe\xff" : "\xff\xfe";
  for (const char c : ascii) wide += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return wide;
}

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_SAMPLES_H_
