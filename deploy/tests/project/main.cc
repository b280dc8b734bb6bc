// Has the daemon compile ./kernel.cu, and prints the cubin.

#include <fstream>
#include <iostream>
#include <iterator>

#include "client/cpp/client.h"

int main() {
  std::ifstream file("kernel.cu");
  cujit::v1::CompileRequest request;
  cujit::v1::Input& input = *request.add_inputs();
  input.set_name("kernel.cu");
  input.set_data(std::string(std::istreambuf_iterator<char>(file), {}));
  request.mutable_options()->set_arch("sm_90");

  const auto reply = cujit::Client().Compile(request);
  if (!reply.ok() || !reply->success()) {
    std::cerr << (reply.ok() ? reply->DebugString() : reply.status().ToString()) << "\n";
    return 1;
  }
  std::cout << reply->binary();
  return 0;
}
