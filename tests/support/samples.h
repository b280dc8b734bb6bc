#ifndef CUJIT_TESTS_SUPPORT_SAMPLES_H_
#define CUJIT_TESTS_SUPPORT_SAMPLES_H_

#include <string>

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

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_SAMPLES_H_
