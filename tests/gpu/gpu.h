#ifndef CUJIT_TESTS_GPU_GPU_H_
#define CUJIT_TESTS_GPU_GPU_H_

#include <string>
#include <vector>

namespace cujit::testing {

// Why kernels cannot run here; empty if they can.
std::string WhyNoGpu();

// Loads `image` on the first GPU and runs `kernel(float* data)` with one thread for each number.
std::vector<float> Launch(const std::string& image, const std::string& kernel,
                          std::vector<float> data);

// Of the first GPU, whoever uses it.
size_t FreeGpuBytes();

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_GPU_GPU_H_
