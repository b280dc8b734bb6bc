#include "base/kernel_names.h"

#include <gtest/gtest.h>

namespace cujit {
namespace {

using namespace std::string_view_literals;

TEST(KernelNames, AFileNameThatAProgramHasMadeUpIsNone) {
  EXPECT_EQ(ChosenFileName("/a/b/decade.cu"), "decade.cu");
  EXPECT_EQ(ChosenFileName("/tmp/x/0123456789abcdef0123456789abcdef01234567.cubin.cu"), "");
  EXPECT_EQ(ChosenFileName("default_program"), "");
  EXPECT_EQ(ChosenFileName("<unnamed>"), "");
}

TEST(KernelNames, TheFirstKernelIsFoundInEachFormOfCode) {
  EXPECT_EQ(
      FirstKernelIn("__device__ int f(); __global__ void __launch_bounds__((2 * 64))\n k (){}"),
      "k");
  EXPECT_EQ(FirstKernelIn(".visible .entry _Z5scaleIfEvPT_(\n.param"), "scale");
  EXPECT_EQ(FirstKernelIn("\0.text.f\0.nv.constant0._ZN4math4axpyB2v1Ev\0"sv), "math::axpy");
  EXPECT_EQ(FirstKernelIn("__device__ int f() { return 1; }"), "f");
  EXPECT_EQ(FirstKernelIn("#include \"all.h\""), "");
}

TEST(KernelNames, ASymbolThatIsCutShortStaysAsItIs) {
  EXPECT_EQ(FirstKernelIn(".entry _Z99k"), "_Z99k");
  EXPECT_EQ(FirstKernelIn(".entry _ZN"), "_ZN");
  EXPECT_EQ(FirstKernelIn(".entry _Z99999999999999999999999k"), "_Z99999999999999999999999k");
}

}  // namespace
}  // namespace cujit
