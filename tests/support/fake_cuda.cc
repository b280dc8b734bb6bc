// A libcuda.so.1 for machines with no GPU. The file beside it, libcuda.so.1.conf, holds its
// version and its GPUs' targets, as "13000 90 90". It notes each start and each context in
// libcuda.so.1.log. Its linker is the pinned nvJitLink, without LTO.

#include <cuda.h>
#include <dlfcn.h>
#include <nvJitLink.h>

#include <fcntl.h>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

struct CUlinkState_st {
  nvJitLinkHandle link = nullptr;
  char* errors = nullptr;
  std::string arch;
  std::string cubin;
};

namespace {

std::string Beside(const char* suffix) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&Beside), &self);
  return std::string(self.dli_fname) + suffix;
}

const std::vector<int>& Settings() {
  static const std::vector<int> numbers = [] {
    std::ifstream file(Beside(".conf"));
    return std::vector<int>(std::istream_iterator<int>(file), {});
  }();
  return numbers;
}

// Opened at loading, before a worker gives up its files.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const int kLog = openat(AT_FDCWD, Beside(".log").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);

void Note(const char* event) { dprintf(kLog, "%s\n", event); }

CUresult Verdict(CUlinkState state, nvJitLinkResult result) {
  if (result == NVJITLINK_SUCCESS) return CUDA_SUCCESS;
  nvJitLinkGetErrorLog(state->link, state->errors);
  return CUDA_ERROR_UNKNOWN;
}

bool has_context = false;

}  // namespace

CUresult cuInit(unsigned /*flags*/) {
  Note("init");
  return Settings().size() > 1 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* version) {
  *version = Settings().at(0);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_UNKNOWN";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = static_cast<int>(Settings().size()) - 1;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  std::snprintf(name, length, "Fake GPU %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const int sm = Settings().at(device + 1);
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? sm / 10 : sm % 10;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  Note("context");
  *context = reinterpret_cast<CUcontext>(&has_context);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  has_context = context != nullptr;
  return CUDA_SUCCESS;
}

CUresult cuLinkCreate(unsigned count, CUjit_option* keys, void** values, CUlinkState* state) {
  if (!has_context) return CUDA_ERROR_INVALID_CONTEXT;
  *state = new CUlinkState_st;
  std::string& arch = (*state)->arch;
  for (unsigned i = 0; i < count; ++i) {
    if (keys[i] == CU_JIT_ERROR_LOG_BUFFER) (*state)->errors = static_cast<char*>(values[i]);
    if (keys[i] == CU_JIT_TARGET)
      arch = "-arch=sm_" + std::to_string(reinterpret_cast<uintptr_t>(values[i]));
  }
  const char* flags[] = {arch.c_str(), "-no-cache"};
  return Verdict(*state, nvJitLinkCreate(&(*state)->link, 2, flags));
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType /*type*/, void* data, size_t size,
                       const char* name, unsigned /*count*/, CUjit_option* /*keys*/,
                       void** /*values*/) {
  return Verdict(state, nvJitLinkAddData(state->link, NVJITLINK_INPUT_ANY, data, size, name));
}

CUresult cuLinkComplete(CUlinkState state, void** cubin, size_t* size) {
  if (const CUresult result = Verdict(state, nvJitLinkComplete(state->link));
      result != CUDA_SUCCESS)
    return result;
  nvJitLinkGetLinkedCubinSize(state->link, size);
  state->cubin.resize(*size);
  *cubin = state->cubin.data();
  return Verdict(state, nvJitLinkGetLinkedCubin(state->link, *cubin));
}

CUresult cuLinkDestroy(CUlinkState state) {
  nvJitLinkDestroy(&state->link);
  delete state;
  return CUDA_SUCCESS;
}
