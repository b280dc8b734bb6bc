#include "tests/support/cupy.h"

#include "absl/strings/substitute.h"
#include "tests/support/paths.h"

namespace cujit::testing {
namespace {

constexpr char kOpening[] = R"(#include <cupy/complex.cuh>
#include <cupy/carray.cuh>
#include <cupy/atomics.cuh>
#include <cupy/math_constants.h>

typedef $0 T;
)";

constexpr char kElementwise[] = R"(
extern "C" __global__ void elementwise_$0(const CArray<T, $1, false, true> in, CArray<T, $1, true, true> out, CIndexer<$1, true> indexer) {
  CUPY_FOR(i, indexer.size()) {
    indexer.set(i);
    const T x = in[indexer.get()];
    out[indexer.get()] = $2;
  }
})";

constexpr char kReduction[] = R"(
extern "C" __global__ void reduction_$0(const CArray<T, $1, false, true> in, CArray<T, 1, true, true> out, CIndexer<$1, true> indexer) {
  __shared__ alignas(T) char room[512 * sizeof(T)];
  T* sums = reinterpret_cast<T*>(room);
  T sum = T(0);
  CUPY_FOR(i, indexer.size()) {
    indexer.set(i);
    const T x = in[indexer.get()];
    sum += $2;
  }
  sums[threadIdx.x] = sum;
  for (unsigned half = 256; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) out[static_cast<ptrdiff_t>(blockIdx.x)] = sums[0];
})";

}  // namespace

std::vector<std::string> CupyFlags() {
  const std::string include = "-I" + SitePackages("python") + "/cupy/_core/include";
  return {include + "/cupy/_cccl/cub",
          include + "/cupy/_cccl/thrust",
          include + "/cupy/_cccl/libcudacxx",
          include,
          "-I" + PinnedHeaders(),
          "--std=c++17",
          "-ftz=true",
          "-arch=sm_90",
          "--device-as-default-execution-space"};
}

std::string CupyKernel(int number) {
  constexpr const char* kTypes[] = {"float", "double", "complex<float>"};
  constexpr const char* kOperations[] = {"x + x",    "x * x",  "exp(x)", "sqrt(x)",
                                         "T(1) / x", "sin(x)", "x"};
  return absl::Substitute(kOpening, kTypes[number % 3]) +
         absl::Substitute(number % 5 == 4 ? kReduction : kElementwise, number, 1 + number % 2,
                          kOperations[number % 7]);
}

}  // namespace cujit::testing
