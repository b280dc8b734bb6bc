// A program that knows nothing of cujit: has NVRTC compile ./kernel.cu, and prints the cubin.

#include <nvrtc.h>

#include <fstream>
#include <iostream>
#include <iterator>
#include <string>

int main() {
  std::ifstream file("kernel.cu");
  const std::string source(std::istreambuf_iterator<char>(file), {});
  const char* flags[] = {"-arch=sm_90", "-I."};
  nvrtcProgram program = nullptr;
  size_t size = 0;
  nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  if (!file || nvrtcCompileProgram(program, std::size(flags), flags) != NVRTC_SUCCESS) {
    std::cerr << "kernel.cu does not compile\n";
    return 1;
  }
  nvrtcGetCUBINSize(program, &size);
  std::string cubin(size, '\0');
  nvrtcGetCUBIN(program, cubin.data());
  std::cout << cubin;
  return 0;
}
