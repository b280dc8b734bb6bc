#ifndef CUJIT_TESTS_SUPPORT_CUPY_H_
#define CUJIT_TESTS_SUPPORT_CUPY_H_

#include <string>
#include <vector>

// Requests of the shape that CuPy sends, on its real headers.
namespace cujit::testing {

std::vector<std::string> CupyFlags();

// Another for each number: mostly elementwise kernels over several types, and some reductions.
std::string CupyKernel(int number);

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_CUPY_H_
