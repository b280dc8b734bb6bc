// Has the daemon compile a kernel for this node's GPU, loads it with the driver API, and runs it.

#include <cuda.h>

#include <array>
#include <cstdlib>
#include <iostream>

#include "client/cpp/client.h"

namespace {

constexpr char kSource[] = R"(
template <typename T>
__global__ void scale(T factor, T* data) { data[threadIdx.x] *= factor; }
)";

void Check(CUresult result, const char* what) {
  if (result == CUDA_SUCCESS) return;
  const char* name = "unknown error";
  cuGetErrorName(result, &name);
  std::cerr << what << ": " << name << "\n";
  std::exit(1);
}

}  // namespace

int main() {
  // With no arch in its options, a request is for the node's GPU.
  cujit::v1::CompileRequest request;
  cujit::v1::Input& input = *request.add_inputs();
  input.set_data(kSource);
  input.add_name_expressions("scale<float>");

  const absl::StatusOr<cujit::v1::CompileResponse> reply = cujit::Client().Compile(request);
  if (!reply.ok()) {
    std::cerr << reply.status().message() << "\n";
    return 1;
  }
  if (!reply->success()) {
    std::cerr << reply->log() << reply->error() << "\n";
    return 1;
  }

  CUdevice device = 0;
  CUcontext context = nullptr;
  Check(cuInit(0), "cuInit");
  Check(cuDeviceGet(&device, 0), "cuDeviceGet");
  Check(cuDevicePrimaryCtxRetain(&context, device), "cuDevicePrimaryCtxRetain");
  Check(cuCtxSetCurrent(context), "cuCtxSetCurrent");

  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  Check(cuModuleLoadData(&module, reply->binary().data()), "cuModuleLoadData");
  Check(cuModuleGetFunction(&kernel, module, reply->lowered_names(0).symbol().c_str()),
        "cuModuleGetFunction");

  std::array<float, 4> numbers = {1, 2, 3, 4};
  float factor = 2.5;
  CUdeviceptr data = 0;
  void* arguments[] = {&factor, &data};
  Check(cuMemAlloc(&data, sizeof numbers), "cuMemAlloc");
  Check(cuMemcpyHtoD(data, numbers.data(), sizeof numbers), "cuMemcpyHtoD");
  Check(cuLaunchKernel(kernel, 1, 1, 1, numbers.size(), 1, 1, 0, nullptr, arguments, nullptr),
        "cuLaunchKernel");
  Check(cuMemcpyDtoH(numbers.data(), data, sizeof numbers), "cuMemcpyDtoH");

  for (const float number : numbers) std::cout << number << "\n";
  return 0;
}
