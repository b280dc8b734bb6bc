// One half-precision matrix product from CUTLASS, as a JIT would generate it.

#include <cutlass/gemm/device/gemm.h>

using Half = cutlass::half_t;
using Gemm =
    cutlass::gemm::device::Gemm<Half, cutlass::layout::RowMajor, Half, cutlass::layout::ColumnMajor,
                                Half, cutlass::layout::RowMajor, float,
                                cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80>;

template __global__ void cutlass::Kernel<Gemm::GemmKernel>(Gemm::GemmKernel::Params);
